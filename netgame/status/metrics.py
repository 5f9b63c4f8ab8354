"""One scrape, in Prometheus's text format."""

from collections.abc import Iterable, Mapping
from itertools import accumulate

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Metric, ProcessCollector, core, generate_latest
from prometheus_client.utils import floatToGoString

from netgame.cluster.reports import BUCKET_SECONDS, Durations
from netgame.status.site import Answer

PREFIX = "netgame_"

#: One number, or one for each value of a label.
Values = float | Mapping[str, float]


class Scrape:
    """The metrics for one request. Servers keep plain counts, so nothing is added to a tick or a packet."""

    def __init__(self) -> None:
        self._families: list[Metric] = [*ProcessCollector(registry=None).collect()]

    def gauge(self, name: str, meaning: str, values: Values, label: str = "") -> None:
        self._add(core.GaugeMetricFamily(PREFIX + name, meaning, labels=[label] if label else []), values)

    def counter(self, name: str, meaning: str, values: Values, label: str = "") -> None:
        self._add(core.CounterMetricFamily(PREFIX + name, meaning, labels=[label] if label else []), values)

    def summary(self, name: str, meaning: str, count: int, total: float) -> None:
        self._families.append(core.SummaryMetricFamily(PREFIX + name, meaning, count, total))

    def histogram(self, name: str, meaning: str, durations: Durations) -> None:
        buckets = [*zip(map(floatToGoString, BUCKET_SECONDS), accumulate(durations.buckets), strict=True)]
        family = core.HistogramMetricFamily(PREFIX + name, meaning, buckets, durations.totalSeconds)
        self._families.append(family)

    def collect(self) -> Iterable[Metric]:
        return self._families

    def answer(self) -> Answer:
        return Answer(200, CONTENT_TYPE_PLAIN_0_0_4, generate_latest(self))

    def _add(self, family: core.GaugeMetricFamily | core.CounterMetricFamily, values: Values) -> None:
        for label, value in values.items() if isinstance(values, Mapping) else [("", values)]:
            family.add_metric([label], value)
        self._families.append(family)
