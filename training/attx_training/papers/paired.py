"""Tests of whether one model beats another over the same folds."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class Comparison(NamedTuple):
    """Two-sided p-values, and the mean difference in standard deviations of the differences."""

    t_test_p: float
    wilcoxon_p: float
    cohens_d: float


def compare_paired(first: Sequence[float], second: Sequence[float]) -> Comparison:
    """Compare paired scores; a positive d favours the second."""
    differences = np.subtract(second, first)
    if not differences.any():
        return Comparison(1.0, 1.0, 0.0)
    mean, spread = differences.mean(), differences.std(ddof=1)
    return Comparison(
        float(stats.ttest_rel(second, first).pvalue),
        float(stats.wilcoxon(differences).pvalue),
        float(mean / spread) if spread else math.copysign(math.inf, mean),
    )
