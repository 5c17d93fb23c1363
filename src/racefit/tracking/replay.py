"""The trajectories that a trial's seed stands for. This follows page/motion.js draw for draw."""

import cmath
import math
from collections.abc import Iterator

import pandas as pd

from racefit.tracking.plan import SEEDS
from racefit.tracking.settings import Procedure


def trajectories(seed: int, procedure: Procedure) -> pd.DataFrame:
    """Each dot's centre on each frame, in pixels right of and below the middle of the area."""
    dots, timing = procedure.dots, procedure.timing
    uniform = _mulberry32(seed)
    limit = dots.area_radius - dots.diameter / 2
    frames = math.ceil((timing.encoding + timing.tracking) * dots.frame_rate)
    rows = []
    for dot in range(dots.count):
        place = cmath.rect(limit * math.sqrt(next(uniform)), math.tau * next(uniform))
        heading = cmath.rect(1, math.tau * next(uniform))
        rows.append((0, dot, place.real, place.imag))
        for frame in range(1, frames):
            heading *= cmath.rect(1, math.radians(dots.max_turn) * (2 * next(uniform) - 1))
            place, heading = _travel(place, heading, dots.step, limit)
            rows.append((frame, dot, place.real, place.imag))
    table = pd.DataFrame(sorted(rows), columns=["frame", "dot", "x", "y"])
    table.insert(1, "time", table["frame"] / dots.frame_rate)
    return table


def _travel(place: complex, heading: complex, distance: float, limit: float) -> tuple[complex, complex]:
    while True:
        along = (place / heading).real
        to_edge = math.sqrt(max(0, along**2 + limit**2 - abs(place) ** 2)) - along
        if distance <= to_edge:
            return place + distance * heading, heading
        place += to_edge * heading
        distance -= to_edge
        heading = cmath.rect(1, 2 * cmath.phase(place) + math.pi - cmath.phase(heading))


def _mulberry32(state: int) -> Iterator[float]:
    """Tommy Ettinger's generator (public domain)."""
    while True:
        state = (state + 0x6D2B79F5) % SEEDS
        mixed = (state ^ state >> 15) * (state | 1) % SEEDS
        mixed ^= (mixed + (mixed ^ mixed >> 7) * (mixed | 61)) % SEEDS
        yield (mixed ^ mixed >> 14) / SEEDS
