"""Quantities that might be variables: of each thing, of each input and of each latent."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np
from jaxtyping import Float

from acf_jax.slots.things import AREA, BEARING, COLOUR, COLUMNS, PLACE, SEEN, SHAPE, SIZE, THINGS
from acf_jax.variables.joints import circle, hinged, two_links
from acf_jax.variables.levels import chained, clusters, nearest, peaks
from acf_jax.variables.readout import OFF_SCREEN, Readout
from acf_jax.variables.steps import Candidate, Steps

SURE = 1e6  # a score that no other piece of a readout reaches
MOST_INPUTS = 128
Vector = Float[np.ndarray, "2 C+1"]  # two linear functions of the table


class Source:
    """Makes candidates of one thing, or of columns that every frame has."""

    def __init__(self, steps: Steps, first: int | None = None, **about: Any) -> None:
        self.steps, self.first, self.about = steps, first, about
        self.seen = steps.x[:, -1 if first is None else first + SEEN] > 0

    def at(self, columns: list[int]) -> list[int]:
        return [(self.first or 0) + column for column in columns]

    def __getitem__(self, columns: list[int]) -> Float[np.ndarray, "M D"]:
        return self.steps.x[:, self.at(columns)].astype(float)

    @property
    def size(self) -> Float[np.ndarray, " 2"]:
        return np.median(self[SIZE][self.seen], 0)

    def make(self, readout: Readout, reads: str, unseen: float, **more: Any) -> Candidate:
        """With a further piece, of the value `unseen`, for frames that do not show the thing."""
        if self.first is not None:
            choice, value = (np.pad(a, ((0, 1), (0, 0))) for a in (readout.choice, readout.value))
            one = self.steps.x.shape[1] - 1
            choice[-1, [self.first + SEEN, one]], value[-1, one] = (-2 * SURE, SURE), unseen
            readout = Readout(choice, value, turns=readout.turns)
        about = {"reads": reads, "seen": self.seen[self.steps.ends]} | self.about | more
        return Candidate(self.steps, readout, readout(self.steps.x)[self.steps.ends], **about)

    def linear(self, column: int, reads: str) -> Candidate:
        values = self[[column]][self.seen]
        line = self.steps.weights(
            [*self.at([column]), -1], np.c_[1, -values.mean()] / (values.std() or 1)
        )
        return self.make(Readout(0 * line, line), reads, OFF_SCREEN)

    def levels(
        self, columns: list[int], centres: np.ndarray, reads: str, or_absent: bool = False
    ) -> Candidate:
        """The number of the nearest centre. With `or_absent`, being unseen is the last level."""
        count, cycle = len(centres), False
        if reads not in ("row", "column", "input") and count > 1:
            labels = nearest(self[columns], centres)[0][self.steps.ends]
            order, cycle = chained(labels[:, self.seen[self.steps.ends].all(0)], count)
            centres = centres[order]
        scores = np.c_[2 * centres, -(centres**2).sum(1)]
        choice = self.steps.weights([*self.at(columns), -1], scores)
        readout = Readout(choice, self.steps.weights([-1], np.arange(count)[:, None]))
        if or_absent:
            return self.make(readout, reads, count, levels=count + 1, seen=None)
        return self.make(readout, reads, 0, levels=count, period=count if cycle else None)

    def peaks(self, column: int, reach: float) -> np.ndarray | None:
        values, ends = self[[column]][:, 0], self.steps.ends
        moving = self.seen[ends].all(0) & (np.abs(np.diff(values[ends], axis=0)[0]) > reach / 4)
        return peaks(values[self.seen], values[ends[1, moving]], reach)

    def angle(self, *vectors: Vector) -> Candidate:
        """The first vector's direction less the others', with its usual value at π."""
        turns = np.array([vectors[0], *(np.c_[[-1, 1]] * vector for vector in vectors[1:])])
        angles = np.stack([np.arctan2(*(turn @ self.steps.x.T)) for turn in turns]).sum(0)[
            self.seen
        ]
        usual = np.exp(1j * angles).mean()
        turns = np.r_[turns, [self.steps.weights([-1], np.c_[[usual.imag, -usual.real]])]]
        away = np.angle(np.exp(1j * angles) / (usual + 1e-12))
        whole = np.quantile(np.abs(away), 0.999) > 2.5  # or else it never comes round
        value = np.r_[self.steps.weights([-1], -np.pi * (not whole)), 1] / (whole or away.std())
        readout = Readout(0 * value[None], value[None], turns=turns)
        return self.make(readout, "angle", OFF_SCREEN, period=2 * np.pi if whole else None)


def ends(rod: Source, others: list[Source]) -> list[Source]:
    """The shorter things at its ends as it turns. The largest, its hinge, is first."""

    def at_an_end(other: Source) -> bool:
        both, size = rod.seen & other.seen, other.size.max()
        arm = (rod[PLACE] - other[PLACE])[both]
        return size < rod.size.max() and hinged(arm, rod[SIZE][both], size)

    return sorted(filter(at_an_end, others), key=lambda other: -other.about["area"])


def angles(
    thing: Source, others: list[Source], anchor: np.ndarray, slack: float = 0.15
) -> list[Candidate]:
    """The angles that stand for a thing's place, if it swings."""

    def vector(*terms: tuple[list[int], Any]) -> Vector:
        return np.sum([thing.steps.weights(at, np.reshape(w, (2, -1))) for at, w in terms], 0)

    place, own = thing[PLACE][thing.seen], (thing.at(PLACE), np.eye(2))
    if thing not in others or len(np.unique(place.round(), axis=0)) < 12:
        return []
    if len(np.unique(place // 2, axis=0)) > 24:  # a few places fit any curve
        if (centre := circle(place, slack)) is not None:
            return [thing.angle(vector(own, ([-1], -centre)))]
        near = thing[BEARING][thing.seen].any(1).mean() > 0.97
        if near and (fit := two_links((place - anchor)[::4], thing[BEARING][thing.seen][::4])):
            along, shift, stretch = fit
            first = stretch * vector((thing.at(BEARING), np.eye(2)))
            second = stretch * vector(own, ([-1], shift - anchor)) - along * first
            return [thing.angle(first), thing.angle(second, first)]
    hinges = ends(thing, others)[:1]
    return [thing.angle(vector(own, (hinge.at(PLACE), -np.eye(2)))) for hinge in hinges]


def places(thing: Source) -> Iterator[Candidate]:
    """A row and a column, or one of a few sites if that is shorter to list."""
    size, travel = thing.size, thing[PLACE][thing.seen].std(0)
    grids = [thing.peaks(column, 1.6 * reach) for column, reach in zip(PLACE, size, strict=True)]
    if grids[0] is not None and grids[1] is not None:
        crossings = np.array(list(itertools.product(grids[0], grids[1])))
        labels = nearest(thing[PLACE][thing.seen], crossings)[0]
        sites = crossings[np.bincount(labels, minlength=len(crossings)) > 0.004 * len(labels)]
        if 1 < len(sites) <= len(grids[0]) + len(grids[1]):
            before, after = ~thing.seen[thing.steps.ends]  # what is only hidden is soon back
            away = before.mean() > 0.005 and after[before].mean() > 0.75
            yield thing.levels(PLACE, sites, "site", or_absent=away)
            return
    for column, name, grid, far in zip(PLACE, ("row", "column"), grids, travel / size, strict=True):
        if grid is not None:
            yield thing.levels([column], grid[:, None], name)
        elif far > 0.6:
            yield thing.linear(column, name)


def of_things(steps: Steps, latents: int, anchors: Float[np.ndarray, "2 K"]) -> Iterator[Candidate]:
    *things, whole = (Source(steps, latents + k * COLUMNS, thing=k) for k in range(THINGS))
    things = [thing for thing in things if thing.seen.sum() > max(3, 0.01 * len(thing.seen))]
    for thing in things:
        before, after = areas = thing[[AREA]][steps.ends, 0]
        jumps = (np.abs(after - before) > 0.4 * areas.max(0)) & areas.all(0)
        absence = thing.levels([SEEN], np.ones((1, 1)), "absence", or_absent=True)
        unexplained = absence.noise * (1 - thing.seen.mean())
        flicker = jumps.sum() / (areas.all(0).sum() + 1) + unexplained
        thing.about |= {"area": np.median(areas[areas > 0]), "flicker": flicker}
    steady = [t for t in things if t.seen.mean() > 0.97 and t.about["flicker"] < 0.1]
    offers = []
    for thing in things:
        found, anchor = list(places(thing)), anchors[:, thing.about["thing"]]
        on_grid = found and all(place.levels for place in found)
        offers.append((thing, found, [] if on_grid else angles(thing, steady, anchor)))
    whole.about["area"] = np.median(whole[[AREA]])
    # Whatever else shows draws the whole foreground's centre a little off its circle.
    pivoted = whole[BEARING].any(1).mean() > 0.97
    joints = angles(whole, [whole], anchors[:, -1], 0.25) if whole.seen.all() and pivoted else []
    # Slots may cut a jointed body anywhere, and then the whole of it swings more cleanly.
    rivals = sorted([1, 1, *(angle.noise for *_, swings in offers for angle in swings)])
    if sum(joint.noise for joint in joints) < sum(rivals[: len(joints)]):
        yield from joints
        offers = [offer for offer in offers if all(place.static for place in offer[1] + offer[2])]
    # Slots often cut off a rod's tip, which then has no place of its own.
    tips = [tip for rod, _, swings in offers if swings for tip in ends(rod, steady)[1:]]
    for thing, found, swings in offers:
        if swings or thing in tips:
            yield from swings
            continue
        yield from found
        if thing.seen.mean() < 0.995 and all(place.levels for place in found):
            yield thing.levels([SEEN], np.ones((1, 1)), "absence", or_absent=True)
        for columns, name, reach in ((SHAPE, "shape", 0.4), (COLOUR, "colour", 0.1)):
            if (centres := clusters(thing[columns][thing.seen], reach)) is not None:
                yield thing.levels(columns, centres, name)
        for column, name in zip(SIZE, ("height", "width"), strict=True):
            if thing[[column]][thing.seen].std() > 0.8 and not any(p.levels for p in found):
                yield thing.linear(column, name)


def of_columns(steps: Steps, columns: range, reads: str) -> Iterator[Candidate]:
    """Each column that varies, and the angle of each pair that lies on a circle."""
    spread, loose = steps.x[:, columns].std(0), []
    for number in np.flatnonzero(spread > 1e-6 * np.abs(steps.x[:, columns]).max(0)).tolist():
        source = Source(steps, columns=(number,))
        if (centres := source.peaks(columns[number], spread[number] / 5)) is not None:
            yield source.levels([columns[number]], centres[:, None], reads)
        else:
            loose.append(number)
    on_circles = set()
    for pair in itertools.combinations(loose[:32], 2):
        at = [columns[number] for number in pair]
        if (centre := circle(steps.x[::8, at].astype(float))) is not None:
            vector = steps.weights([*at, -1], np.c_[np.eye(2), -centre])
            yield Source(steps, columns=pair, reads=reads).angle(vector)
            on_circles |= set(pair) if reads == "input" else set()
    for number in sorted(set(loose) - on_circles):
        yield Source(steps, columns=(number,)).linear(columns[number], reads)


def is_one_hot(inputs: Float[np.ndarray, "N D"]) -> bool:
    return inputs.shape[1] > 1 and bool((np.count_nonzero(inputs, 1) == 1).all())


def proposals(steps: Steps, latents: int, anchors: np.ndarray | None) -> Iterator[Candidate]:
    """Beside the latents, the table holds things if they have `anchors`, or else any inputs."""
    inputs = steps.x[:, latents:-1]
    if anchors is not None:
        yield from of_things(steps, latents, anchors)
    elif inputs.shape[1] <= MOST_INPUTS and not is_one_hot(inputs):
        yield from of_columns(steps, range(latents, latents + inputs.shape[1]), "input")
    yield from of_columns(steps, range(latents), "latent")
