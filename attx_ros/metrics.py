"""Precision, recall and the thresholds that trade them."""

from dataclasses import dataclass

import numpy as np

from attx_ros.arrays import Flags, Floats


@dataclass(frozen=True)
class Counts:
    """A two-class confusion matrix."""

    found: int
    false_alarms: int
    missed: int
    clear: int

    @classmethod
    def of(cls, flagged: Flags, cracked: Flags) -> "Counts":
        """Count verdicts against labels."""
        clear, false_alarms, missed, found = np.bincount(2 * cracked + flagged, minlength=4)
        return cls(int(found), int(false_alarms), int(missed), int(clear))

    def figures(self) -> dict[str, float | None]:
        """Return the usual ratios; one with nothing to count is None."""
        ratios = {
            "precision": (self.found, self.found + self.false_alarms),
            "recall": (self.found, self.found + self.missed),
            "f1": (2 * self.found, 2 * self.found + self.false_alarms + self.missed),
            "clear_flagged": (self.false_alarms, self.false_alarms + self.clear),
        }
        shares = {name: round(a / b, 4) if b else None for name, (a, b) in ratios.items()}
        return {"tiles": sum(vars(self).values()), **shares}


def precision_recall(scores: Floats, cracked: Flags) -> tuple[Floats, Floats, Floats]:
    """Return every distinct score, falling, with the precision and recall at or above it."""
    order = np.argsort(-scores)
    last_of_score = np.flatnonzero(np.append(np.diff(scores[order]), 1))
    found = np.cumsum(cracked[order])[last_of_score]
    recall = found / max(int(cracked.sum()), 1)
    return scores[order][last_of_score], found / (last_of_score + 1), recall


def best_f_score(scores: Floats, cracked: Flags, beta: float = 1) -> float:
    """Return the highest F-beta that any threshold gives."""
    _, precision, recall = precision_recall(scores, cracked)
    merit = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-12)
    return float(merit.max())
