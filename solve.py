"""Learn an environment's task from its variables: collect, find them, and learn to act on them.

Discrete variables get a model and value iteration, and any others a dueling DQN with λ-returns.
docs/agents.md describes both. `common.load_agent(run)` loads the result.
"""

import json
import shutil
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int
from tqdm import tqdm
from tyro.conf import OmitArgPrefixes

import acf_sparse
import common
from acf_jax.control import playing
from acf_jax.control.agent import AGENT, Agent, Arrays, best_actions, heads, inputs_for
from acf_jax.control.experience import CLIP, Experience, Rows
from acf_jax.control.model_learner import ModelLearner
from acf_jax.control.perception import Reader
from acf_jax.control.playing import COPIES
from acf_jax.errors import require
from acf_jax.gym import ids
from acf_jax.store import archives, configs, runs
from acf_jax.store.encoders import tabulated
from acf_jax.training.compiling import jit
from acf_jax.variables.memory import along
from acf_jax.worlds import builtin, sources

CHUNK, RANK = 768, 6  # updates towards one set of returns, and numbers in the code of an action
ADAM = optax.scale_by_adam(eps=1e-5)
PROGRESS, RESULT = "progress.npz", "agent.json"
Batch = tuple[Array, ...]
Weights = list[Float[Array, "rows *columns"]]  # three layers, and then the actions' codes


@dataclass(frozen=True)
class Args:
    env: str | None = None
    """a Gymnasium id or module:id, with discrete actions"""
    ckpt: Path | None = None
    """start from a copy of this finished run, of any method, in place of --env"""
    seed: int = 0
    """seeds everything"""
    out: Path | None = None
    """the run folder; None is runs/solve/<env>-seed<N>"""
    resume: bool = False
    """continue the run in --out"""
    figures: bool = True
    """draw the figures and films"""
    steps: int = 100_000
    """environment steps at most, counting those that found the variables"""
    transitions: int | None = None
    """random steps to find the variables in; None is 12,000, or a quarter of --steps if fewer"""
    episodes: int = 200
    """fresh episodes that score the saved agent; fewer if they are long"""
    discount: float = 0.985
    """of the network's returns; the model's is 0.99"""
    short_discount: float = 0.9
    """of a second, less noisy return. The network learns both, and acts by their sum"""
    trace_decay: float = 0.75
    """λ of the network's returns: 0 looks one step ahead, and 1 to the episode's end"""
    regret: float = 0.5
    """λ falls by a factor of e before an action that is this much worse than the best"""
    learning_rate: float = 7e-4
    """Adam's first step size, which falls towards 0"""
    weight_decay: float = 0.1
    """AdamW's"""
    lasso: float = 0.3
    """a group lasso on each input, or the network learns its few rewards by heart"""
    updates: int = 3
    """of the network, for each step"""
    batch_size: int = 96
    """steps in each of the network's updates"""
    read: OmitArgPrefixes[common.ReadOptions] = common.ReadOptions()
    gym: OmitArgPrefixes[common.GymOptions] = acf_sparse.Args.gym


def q_values(
    net: Weights, x: Float[Array, "N D"], outputs: int | None = 2
) -> Float[Array, "N A K"]:
    """The two returns, and then the variables' changes. Actions share advantages by their codes."""
    first, second, last, codes = net
    mixes = jnp.c_[jnp.ones(len(codes)), codes - codes.mean(0)]
    return jnp.einsum("nrk,ar->nak", heads([first, second, last[..., :outputs]], x), mixes)


def loss(net: Weights, batch: Batch) -> Float[Array, ""]:
    """Predicting the changes, beside the returns, teaches it which actions are alike."""
    x, actions, returns, weights, changes = batch
    taken = q_values(net, x, None)[jnp.arange(len(x)), actions]
    errors = optax.huber_loss(taken[:, :2], returns).sum(1)
    return (weights * errors).mean() + optax.huber_loss(taken[:, 2:], changes).mean()


@jit
def estimates(online: Weights, target: Weights, x: Float[Array, "N D"]) -> Float[Array, "N A+1 2"]:
    """The target network's returns for each action, and then for the online network's best."""
    q, best = q_values(target, x), q_values(online, x).sum(-1).argmax(1)
    return jnp.hstack([q, q[jnp.arange(len(x)), best, None]])


@jit
def train_chunk(state: tuple, batches: Batch, args: Args) -> tuple:
    schedule = optax.cosine_decay_schedule(args.learning_rate, args.steps * args.updates)

    def update(state: tuple, batch: Batch) -> tuple[tuple, None]:
        online, target, moments = state
        steps, moments = ADAM.update(jax.grad(loss)(online, batch), moments)
        rate = schedule(optax.tree_utils.tree_get(moments, "count"))
        online = jax.tree.map(lambda w, s: w - rate * (s + args.weight_decay * w), online, steps)
        lengths = jnp.linalg.norm(online[0], axis=1, keepdims=True)
        online[0] *= jnp.maximum(0, 1 - rate * args.lasso / (lengths + 1e-9))
        return (online, optax.incremental_update(online, target, 0.005), moments), None

    return jax.lax.scan(update, state, batches)[0]


class Network:
    """For variables of any kind. It acts by its target network, an average of recent weights."""

    settled = firm = False

    def __init__(self, entries: list, memory: Experience, choices: np.ndarray, args: Args) -> None:
        self.memory, self.args, self.inputs = memory, args, inputs_for(entries, memory, choices)
        room, first = len(memory.values), memory.steps
        width = self.inputs(*memory.history(first[:1], self.inputs.depth)).shape[1]
        self.x, self.known = np.zeros((room, width), np.float32), 0
        rng = np.random.default_rng(args.seed)
        shapes = (1 + width, 128), (129, 128), (129, 1 + RANK, 2 + len(self.inputs.used))
        net = [jnp.array(rng.normal(0, shape[0] ** -0.5, shape)) for shape in shapes]
        net = [*net[:2], 0.01 * net[2], jnp.array(rng.normal(0, RANK**-0.5, (len(choices), RANK)))]
        self.state: Any = net, net, ADAM.init(net)
        # Weight decay draws values to 0, so they count from the usual reward's, in a small unit.
        self.discounts = np.array([args.discount, args.short_discount])
        self.usual = np.median(memory.rewards[first].clip(-CLIP, CLIP)) / (1 - self.discounts)
        plain = memory.returns(np.zeros((memory.size, 2)), self.discounts, 1, 0)
        # In a unit as large as a steady reward's return, actions differ too little to learn from.
        self.unit = np.maximum(np.abs(self.usual) / 5, max(1, plain[first].std(0).max() / 2))
        # Where an episode goes on after an end, each end is a lost life.
        self.death = (memory.actions[memory.following[first[memory.terminals[first]]]] >= 0).any()
        self.rng, self.owed = rng, 1000.0  # updates on the random steps
        self.held, self.left = np.zeros((2, COPIES), int)

    @property
    def policy(self) -> Arrays:
        first, second, last, codes = map(np.asarray, self.state[1])
        both = last[..., 0] + last[..., 1]
        layers = {"layer0": first, "layer1": second}
        layers["layer2"] = np.hstack([both[:, :1], both[:, 1:] @ codes.T])
        return self.inputs._asdict() | layers | {"normed": True}

    def act(self, rows: Rows, progress: float) -> Int[np.ndarray, " copies"]:
        """Each copy explores at its own, falling rate, and holds a random action for a while."""
        rates = np.r_[0, 0, np.geomspace(0.03, 0.5, COPIES - 2)] * max(0, 1 - 2 * progress) ** 2
        for n in np.flatnonzero((self.left <= 0) & (self.rng.random(COPIES) < rates + 0.002)):
            self.held[n] = self.rng.integers(len(self.inputs.choices))
            self.left[n] = min(self.rng.zipf(2), 16)
        self.left -= 1
        best = best_actions(self.policy, *self.memory.history(rows, self.inputs.depth))
        return np.where(self.left >= 0, self.held, best)

    def learn(self, steps: int) -> None:
        """Each round works out every step's λ-returns, and replays those with large errors most."""
        memory, args, size = self.memory, self.args, self.memory.size
        self.owed += steps * args.updates
        while self.owed >= CHUNK:
            new, self.known = np.arange(self.known, size), size - 1  # never empty
            self.x[new] = self.inputs(*memory.history(new, self.inputs.depth))
            pieces = (self.x[start : start + 1024] for start in range(0, size, 1024))
            q = np.concatenate([estimates(*self.state[:2], x) for x in pieces])[:size]
            # What followed a clearly worse action says little about the step before it.
            regret = q[:, :-1].sum(-1).max(1) - q[np.arange(size), memory.actions[:size]].sum(-1)
            decay = args.trace_decay * np.exp(-regret[memory.following[:size], None] / args.regret)
            values, ending = self.usual + self.unit * q[:, -1], -self.unit * self.death
            returns = memory.returns(values, self.discounts, decay, ending)
            returns = (returns - self.usual) / self.unit
            known = memory.steps
            errors = np.abs((returns[known] - q[known, memory.actions[known]]).sum(1))
            chances = (errors / (errors.mean() + 1e-9) + 0.05) ** 0.6
            picks = self.rng.choice(len(known), (CHUNK, args.batch_size), p=chances / chances.sum())
            rows = known[picks]
            batches = self.x[rows], memory.actions[rows], returns[rows], chances[picks] ** -0.5
            changes = self.x[memory.following[rows], self.inputs.last_change]
            self.state = train_chunk(self.state, (*batches, changes), args)
            self.owed -= CHUNK


def learn(
    read: Any,
    memory: Experience,
    choices: np.ndarray,
    spent: int,
    args: Args,
    folder: Path | None,
    start: float,
) -> tuple[Agent, list, int]:
    """The update loop. It ends early once there is nothing left to learn."""
    saved = {}
    if folder and (folder / PROGRESS).exists():
        saved = archives.read_arrays(folder / PROGRESS, "an agent's progress")
        kept: Arrays = {name: saved[name] for name in vars(memory)}
        memory = Experience(**kept)
        memory.size = int(saved["first"])
        read.looks = {row.tobytes(): n for n, row in enumerate(saved["distinct"])}
        spent, start = int(saved["spent"]), time.time() - float(saved["seconds"])
    elif not memory.size:  # the learners need random steps to start from
        copies = playing.Copies(read, memory, args.seed)
        for _ in range(min(4000, (args.steps - spent) // 4) // COPIES):
            copies.step(copies.rng.integers(len(choices), size=COPIES), choices)
        spent += len(memory.steps)
        copies.close()
    kind, first = ModelLearner if read.discrete else Network, memory.size
    learner = kind(read.entries, memory, choices, args)
    leaves, structure = jax.tree.flatten(learner.state)
    if saved:
        memory.size = int(saved["size"])
        shapes = [saved[name].shape for name in saved if name.startswith("state")]
        same = sorted(shapes) == sorted(leaf.shape for leaf in leaves)
        require(same, f"{folder} was begun with another network: start from it with --ckpt")
        learner.state = structure.unflatten(saved[f"state{n}"] for n in range(len(leaves)))
    curve, full, wins = saved.get("curve", np.zeros((0, 3))).tolist(), 0, 0
    copies, began, learned = playing.Copies(read, memory, args.seed + spent), spent, spent - COPIES
    with tqdm(desc="learning to act", initial=spent, total=args.steps, unit="step") as bar:
        while spent + COPIES <= args.steps and not (learner.settled or wins > 200):
            if full > 8 - 6 * spent / args.steps:  # the less time to find a better, the sooner
                break
            if not full:  # or the policy that is saved would not be the one that lasted
                learner.learn(spent - learned)
                learned = spent
            ended = copies.step(learner.act(copies.rows, spent / args.steps), choices)
            spent += COPIES
            for total, timed_out in (result for n, result in ended.items() if n < 2):
                curve.append([spent, time.time() - start, total])
                # It lasts until the time runs out, with the best return yet, again and again.
                best = max(0, curve[0][2]) < total >= max(c[2] for c in curve)
                full = (full + 1) * (timed_out and best)
                # Or, where nothing is left to chance, it always gets to the end.
                wins = (wins + 1) * (
                    learner.firm and not timed_out and total > min(c[2] for c in curve)
                )
                bar.set_postfix({"return": f"{np.mean([c[2] for c in curve[-10:]]):.3g}"}, False)
            bar.update(COPIES)
            if folder and (spent - began) % 4000 == 0:
                # With nothing left to chance, a task that is still open has misread states.
                stuck = learner.firm and 0.5 < spent / args.steps < 0.8
                if not read.discrete:
                    read.widen()
                elif (spent - began) % 12_000 == 0 and read.search_again(memory, stuck):
                    learner = kind(read.entries, memory, choices, args)
                arrays = {f"state{n}": a for n, a in enumerate(jax.tree.leaves(learner.state))}
                arrays |= {"first": first, "spent": spent, "seconds": time.time() - start}
                arrays |= {"curve": np.reshape(curve, (-1, 3)), "distinct": read.distinct()}
                archives.save_arrays(folder / PROGRESS, vars(memory) | arrays)
    copies.close()
    learner.owed = np.inf if read.discrete else 0
    learner.learn(0)
    return Agent(learner.policy | {"variables": len(read.entries)}), curve, spent


def find_variables(args: Args, folder: Path) -> list[tuple[common.Transitions, Any]]:
    """Train Sparse ACF in `folder`. Gives the random steps that it took, and their features."""
    count = args.transitions or min(args.gym.default_transitions, args.steps // 4)
    shared = {name: getattr(args, name) for name in ("env", "seed", "figures", "read", "gym")}
    own = acf_sparse.Args(**shared, transitions=count, out=folder, resume=args.resume)
    needed = sum(sources.usual_sizes(runs.checked(own)))
    require(needed < args.steps, f"the variables take {needed:,} steps: raise --steps")
    for run in common.start(own, acf_sparse.__file__, acf_sparse.init, prepare=acf_sparse.prepare):
        while run.training:
            run.log(*acf_sparse.train_chunk(run.state, run.data, run.args, run.chunk))
        run.finish(acf_sparse.loss)
        return [(run.seeds[0].train, run.seeds[0].data.frames), (run.seeds[0].held_out, None)]
    return []


def main(args: Args) -> None:
    start, saved = time.time(), args.ckpt and configs.read_config(args.ckpt.expanduser())
    require((args.env is None) != (args.ckpt is None), "pass --env or --ckpt")
    require(
        args.steps >= 400 and args.episodes > 0, "--steps must be 400 or more, and --episodes 1"
    )
    discounts = all(0 < discount < 1 for discount in (args.discount, args.short_discount))
    require(discounts, "the discounts lie between 0 and 1")
    require(0 <= args.trace_decay <= 1, "--trace-decay must be from 0 to 1")
    require(min(args.updates, args.regret) > 0, "--updates and --regret must be above 0")
    source = saved["args"] if saved else asdict(args) | {"data": None}
    require(
        source["env"] not in (None, *builtin.WORLDS), "solve.py needs a Gymnasium id, with rewards"
    )
    choices = ids.choices(source)
    require(choices is not None, "solve.py needs discrete actions, and these are continuous")
    name = {"method": "solve", "data_name": sources.data_name(source), "args": {"seed": args.seed}}
    usual = Path("runs/solve", f"{name['data_name']}-seed{args.seed}")
    folder = (args.out or (usual if args.resume else runs.fresh_folder(name))).expanduser()
    runs.check_out(folder, args.resume)
    if (folder / RESULT).exists():
        return print(f"{folder} is finished: {playing.summary(folder)}")

    data = []
    if args.ckpt and not (folder / configs.METRICS).exists():
        Reader(args.ckpt.expanduser())  # it must be whole before it is copied
        ignored = shutil.ignore_patterns(".*", "agent.*", "returns.*", PROGRESS)
        shutil.copytree(args.ckpt.expanduser(), folder, ignore=ignored, dirs_exist_ok=True)
    elif not (args.ckpt or (folder / PROGRESS).exists()):
        data = find_variables(args, folder)
    with runs.locked(folder):
        read = Reader(folder)
        spent = ids.PROBED + sum(sources.usual_sizes(read.config["args"]))
        require(spent < args.steps, f"the variables took {spent:,} steps: raise --steps")
        memory = Experience.empty(2 * args.steps + 4 * COPIES, len(read.entries))
        while data:
            table = tabulated(read.encoder, *data.pop())
            values, looks = read.seen(table.frames)
            values[table.source], values[table.target] = along(read.entries, values, table)
            memory.include(table, values, looks)
        fixed = replace(args, ckpt=None, out=None, resume=False)  # runs share a compiled update
        agent, curve, spent = learn(read, memory, choices, spent, fixed, folder, start)
        archives.save_arrays(folder / AGENT, agent.policy)
        settings = json.loads(json.dumps(asdict(args), default=str))
        playing.report(read, agent, curve, {"args": settings, "steps": spent}, start)
        (folder / PROGRESS).unlink(missing_ok=True)
    print(f"{folder}: {playing.summary(folder)}")


if __name__ == "__main__":
    common.command(main, Args)
