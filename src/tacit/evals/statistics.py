"""Intervals and repeat measures. The task is the unit throughout, because repeats of a task are not independent."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean
from typing import Literal

import numpy as np

SMALL_CELL = 20
RESAMPLES = 10_000
_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float
    tasks: int
    method: Literal["bootstrap", "Wilson"]


def wilson(share: float, count: int) -> Estimate:
    spread = _Z * _Z / count
    centre = (share + spread / 2) / (1 + spread)
    half = _Z * math.sqrt(share * (1 - share) / count + spread / (4 * count)) / (1 + spread)
    return Estimate(share, min(share, max(0.0, centre - half)), max(share, min(1.0, centre + half)), count, "Wilson")


def bootstrap(values: Sequence[float], seed: int) -> Estimate:
    """The percentile interval of the mean."""
    distinct, counts = np.unique(values, return_counts=True)
    draws = np.random.default_rng(seed).multinomial(len(values), counts / len(values), size=RESAMPLES)
    low, high = np.quantile(draws @ distinct / len(values), (0.025, 0.975))
    return Estimate(fmean(values), float(low), float(high), len(values), "bootstrap")


def rate(task_scores: Sequence[float], seed: int) -> Estimate:
    """A bootstrap claims certainty for few tasks or equal scores, so those get Wilson's interval."""
    if len(task_scores) < SMALL_CELL or len(set(task_scores)) == 1:
        return wilson(fmean(task_scores), len(task_scores))
    return bootstrap(task_scores, seed)


def paired_difference(before: Mapping[str, float], after: Mapping[str, float], seed: int) -> Estimate | None:
    """The mean gain over the tasks that both sides have."""
    shared = before.keys() & after.keys()
    return bootstrap([after[task] - before[task] for task in sorted(shared)], seed) if shared else None


def pass_all(repeats: Sequence[Sequence[bool]], k: int) -> float | None:
    """pass^k: the chance that k tries at a task all pass, over the tasks that have at least k."""
    chances = [math.comb(sum(tries), k) / math.comb(len(tries), k) for tries in repeats if len(tries) >= k]
    return fmean(chances) if chances else None
