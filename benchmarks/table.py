"""One line of the result."""

from collections.abc import Sequence
from typing import NamedTuple


class Row(NamedTuple):
    """One run's figure beside its baseline from the same run. `limit` is on their ratio, or on the figure."""

    work: str
    unit: str
    figure: float
    baseline: float | None = None
    against: str = ""
    limit: float | None = None
    atLeast: bool = False


def percentile(values: Sequence[float], share: float) -> float:
    return sorted(values)[min(len(values) - 1, int(len(values) * share))]
