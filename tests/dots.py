"""A white dot on a 10×10 grid, in 48×48 frames, with each `quirk` that environments have."""

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)])
SIMULATOR = {}


def mask(place):
    image = np.zeros((48, 48), bool)
    image[4 + 4 * place[0] :, 4 + 4 * place[1] :][:4, :4] = True
    return image


def picture(place):
    return mask(place)[..., None].repeat(3, -1).astype(np.uint8) * 255


def box(shape, high=255, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


RGB = box((48, 48, 3))
VIEWS = {
    "goal first": (
        spaces.Dict([("desired_goal", RGB), ("observation", RGB)]),
        lambda p: {"desired_goal": picture((5, 5)), "observation": picture(p)},
    ),
    "nine channels first": (box((9, 48, 48)), lambda p: np.tile(picture(p), 3).transpose(2, 0, 1)),
    "grey": (box((48, 48)), lambda p: picture(p)[..., 0]),
    "unit floats": (box((48, 48, 3), 1, np.float32), lambda p: picture(p) / np.float32(255)),
    "metres": (
        box((48, 48, 1), 10, np.float32),
        lambda p: np.float32(2.5 + 1.5 * mask(p)[..., None]),
    ),
    "depth buffer": (box((48, 48), 1, np.float32), lambda p: np.float32(0.9942 + 8e-4 * mask(p))),
    "millimetres": (box((48, 48), 65535, np.uint16), lambda p: np.uint16(900 + 70 * mask(p))),
    "no picture": (box((2,), 9, np.float32), np.float32),
}


class Dot(gymnasium.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}

    def __init__(self, quirk="", render_mode=None):
        self.quirk, self.render_mode = quirk, render_mode
        self.observation_space, self.view = VIEWS.get(quirk, (RGB, picture))
        whole = quirk == "integer box"
        self.action_space = spaces.Box(-1, 1, (2,), np.int64) if whole else spaces.Discrete(5)
        self.world = SIMULATOR if quirk == "one simulator" else {}

    def show(self):
        row, column = place = self.world["place"]
        factors = {"row": row, "column": column}
        factors |= {"colour": "white"} if self.quirk == "text factor" else {}
        factors |= {"column": np.nan} if self.quirk == "unseen" and row < 3 else {}
        if self.quirk == "blinks" and self.time % 4 in (0, 3):
            return 0 * picture(place), {"factors": factors}
        return self.view(place), {"factors": factors}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        draw = np.random.randint if self.quirk == "global randomness" else self.np_random.integers
        self.world["place"], self.time = draw(10, size=2), 0
        return self.show()

    def step(self, action):
        assert self.action_space.contains(action)
        move = action if self.quirk == "integer box" else MOVES[action] * (self.quirk != "frozen")
        self.world["place"], self.time = np.clip(self.world["place"] + move, 0, 9), self.time + 1
        won = self.quirk == "corner" and not self.world["place"].any()
        over = self.time == 30
        observation, info = self.reset() if over and self.quirk == "resets itself" else self.show()
        if self.quirk == "four values":
            return observation, 0.0, over, info
        return observation, float(won), won, over, info

    def render(self):
        return None


gymnasium.register("Dot-v0", Dot)
