"""Trying a run's planner in the run's own environment, beside a random policy."""

from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np
from tqdm import tqdm

from acf_jax.control.episodes import Episode, Moment, Task, attempt, tally
from acf_jax.control.planner import Planner
from acf_jax.control.world_tasks import world_tasks
from acf_jax.errors import require
from acf_jax.report.formats import formatted
from acf_jax.worlds import builtin

BANDS = np.array([1, 3, 6, 11, 21, 41])  # the least distance of each row of the table
UNKNOWN = 45  # the distance that is allowed for, where a goal's is not known


def draw_tasks(
    config: dict[str, Any], planner: Planner, count: int, seed: int
) -> tuple[list[Task], str]:
    """Tasks for a run, and what judges them."""
    args = config["args"]
    require(
        args["data"] is None,
        "this run was trained on --data, so it has no environment to plan in: "
        "call common.load_planner(run)(image, goal_image) in your own",
    )
    if args["env"] in builtin.WORLDS:
        return world_tasks(builtin.make(args["env"]), count, seed, args["noise"]), "the true state"
    from acf_jax.control.gym_tasks import World, gym_tasks

    world = World(config)
    judge = "the true state" if world.names else "the whole frame, as no true state is known"
    return gym_tasks(world, count, seed, 1 if planner.counts is None else 5), judge


def with_goal(task: Task, planner: Planner, goal: dict[str, float]) -> Task:
    """From the task's start to some values of the variables, which must then judge it."""

    def play() -> Generator[Moment, int, None]:
        episode, action = task.play(), None
        while moments := list(map(episode.send, [action])):  # pyright: ignore[reportArgumentType]
            action = yield Moment(seen := moments[0].observation, planner.read(seen))

    return Task(play, Moment(goal, planner.goal(goal)), UNKNOWN, planner.arrived)


def run_tasks(
    tasks: list[Task], planner: Planner, seed: int
) -> tuple[list[Episode], list[Episode]]:
    """The planner's episodes, and a random policy's."""
    draw = partial(np.random.default_rng(seed).integers, planner.search.model.roots.shape[1])
    planned = [
        attempt(task, lambda now, goal: planner(now.observation, goal.observation))
        for task in tqdm(tasks, unit="task", leave=False, disable=None)
    ]
    blind = (task._replace(play=task.blind or task.play) for task in tasks)
    return planned, [attempt(task, lambda *_: [int(draw())]) for task in blind]


def summary(planned: list[Episode], random: list[Episode], judge: str, by_distance: bool) -> str:
    def row(name: str, chosen: np.ndarray) -> list[str]:
        ours, theirs = (
            tally([each[n] for n in np.flatnonzero(chosen)]) for each in (planned, random)
        )
        steps = f"{ours['steps']:.1f}" if ours["success"] else "–"
        return [
            name,
            str(ours["tasks"]),
            f"{ours['success']:.0%}",
            f"{theirs['success']:.0%}",
            steps,
        ]

    bands = np.searchsorted(BANDS, [episode.shortest for episode in planned], "right") - 1
    names = [f"{a}–{b - 1}" for a, b in zip(BANDS, BANDS[1:], strict=False)] + [f"{BANDS[-1]}+"]
    table = [["distance", "tasks", "planner", "random policy", "planner's steps"]]
    table += [row(names[band], bands == band) for band in np.unique(bands) if by_distance]
    result = tally(planned)
    solved = f"{result['success'] * len(planned):.0f} of {len(planned)} tasks"
    heading = f"success rate {result['success']:.0%}: {solved}, by {judge}"
    return f"{heading}\n{formatted([*table, row('all', bands >= 0)])}"
