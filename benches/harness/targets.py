"""The table of targets: which figures each row compares, and how far apart they should be."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import geometric_mean

from . import report
from .context import INTERVAL_SECONDS
from .report import BYTE_RATE, CORES, CPU, LATENCY, MEMORY, RATE, TIME, Metric
from .results import Measurement, Results
from .suites.nexmark import EVENTS

NAMES: dict[str, str] = {"flink": "Flink", "renoir": "Renoir", "bytewax": "Bytewax", "pathway": "Pathway"}
NEXMARK_MEAN: float = 6
IDLE_CORES: float = 0.01
RUNS: int = 3


@dataclass(frozen=True)
class Row:
    """`ours` and `peer` are keys of measurements. The ratio is how many times better ours is."""

    work: str
    ours: str
    peer: str
    target: float | None
    metric: Metric = RATE

    @property
    def peer_name(self) -> str:
        return NAMES.get(contestant(self.peer).partition("/")[0], "")

    def ratio(self, results: Results) -> float | None:
        if not {self.ours, self.peer} <= results.measurements.keys():
            return None
        ours, peer = (results.measurements[key].median(self.metric.of) for key in (self.ours, self.peer))
        return ours / peer if self.metric.more_is_better else peer / ours


def contestant(key: str) -> str:
    return key.partition(": ")[2]


def against_flink(label: str, work: str, backend: str, target: float, metric: Metric = RATE) -> Row:
    return Row(label, f"{work}: stream-job/{backend}", f"{work}: flink/{backend}", target, metric)


HOT: str = "hot keys: stream-job/fs"
STRINGS: str = "hot keys: stream-job/string"
THROUGHPUT: list[Row] = [
    against_flink("Word count, hot keys, `fs`", "hot keys", "fs", 10),
    Row("Word count, hot keys, `fs`", HOT, "hot keys: renoir", 3),
    Row("Word count, hot keys, `fs`", HOT, "hot keys: bytewax", 5),
    Row("Word count, hot keys, `fs`", HOT, "hot keys: pathway", 5),
    Row("Word count, plain `String`", STRINGS, "hot keys: flink/fs", 5),
    Row("Word count, plain `String`", STRINGS, "hot keys: renoir", 2),
    against_flink("Word count, keys of 40 bytes or more", "long keys", "fs", 5),
    Row("Word count, keys of 40 bytes or more", "long keys: stream-job/fs", "long keys: renoir", 2),
    against_flink("Word count, hot keys, `rocksdb`", "hot keys", "rocksdb", 50),
    against_flink("10M keys, `rocksdb` in 256 MB", "many keys", "rocksdb", 5),
    against_flink("10M keys, `fs`", "many keys", "fs", 5),
    against_flink("JSON files to files", "json", "fs", 5, BYTE_RATE),
    against_flink("Kafka to Kafka", "kafka", "fs", 3),
]
NEXMARK: dict[str, list[Row]] = {
    backend: [
        against_flink(f"Nexmark {query}, `{backend}`", query, backend if backend in EVENTS[query] else "fs", 3)
        for query in EVENTS
    ]
    for backend in ("fs", "rocksdb")
}
COSTS: list[Row] = [
    against_flink("Latency, 99th percentile", "latency", "fs", 2, LATENCY),
    against_flink("Restart to first output, small state", "small restart", "fs", 20, TIME),
    Row("Restart to first output, 1 GB, `fs`", "large restart: stream-job/fs", "large restart: flink/rocksdb", 2, TIME),
    against_flink("Restart to first output, 1 GB, `rocksdb`", "large restart", "rocksdb", 2, TIME),
    against_flink("Peak memory, hot keys, `fs`", "hot keys", "fs", 10, MEMORY),
    against_flink("Peak memory, 10M keys, `fs`", "many keys", "fs", 3, MEMORY),
    against_flink("CPU for each Kafka message", "kafka", "fs", 4, CPU),
]
AGAINST_ITSELF: list[Row] = [
    Row("Two workers against one", HOT, "hot keys: stream-job/one-worker", 1.6),
    Row("Two processes against one of two workers", "hot keys: stream-job/two-processes", HOT, 0.5),
    Row("A 3 s interval against 10 min", HOT, "hot keys: stream-job/rare-checkpoints", 0.95),
]
CLIFFS: list[Row] = [
    Row("One key has 90% of the words", "one hot key: stream-job/fs", HOT, None),
    Row("JSON records of 10 KB", "wide records: stream-job/fs", "json: stream-job/fs", None, BYTE_RATE),
    Row("10,000 small files", "small files: stream-job/fs", HOT, None),
    Row("A million timers against 10,000", "many timers: stream-job/fs", "few timers: stream-job/fs", None),
]
IDLE: str = "idle: stream-job/fs"
ROWS: list[Row] = [*THROUGHPUT, *NEXMARK["fs"], *NEXMARK["rocksdb"], *COSTS, *AGAINST_ITSELF, *CLIFFS]


def contestants() -> set[str]:
    return {contestant(key) for row in ROWS for key in (row.ours, row.peer)}


def nexmark_mean(backend: str, results: Results) -> float | None:
    ratios = [ratio for row in NEXMARK[backend] if (ratio := row.ratio(results))]
    return geometric_mean(ratios) if len(ratios) == len(NEXMARK[backend]) else None


def leads_over_flink(results: Results) -> list[tuple[str, float]]:
    """The ratios of throughput that have been measured."""
    leads = [(row.work, row.ratio(results)) for row in THROUGHPUT if row.peer_name == "Flink"]
    leads += [(f"Nexmark, `{backend}`, geometric mean", nexmark_mean(backend, results)) for backend in NEXMARK]
    return [(work.replace("`", ""), ratio) for work, ratio in leads if ratio]


def value(key: str, metric: Metric, results: Results) -> str:
    return metric.text(results.measurements[key].median(metric.of)) if key in results.measurements else "not run"


def verdict(ratio: float | None, target: float | None) -> list[str]:
    met = "" if ratio is None or target is None else "yes" if ratio >= target else "no"
    return [f"{report.figure(ratio)}×" if ratio else "", f"{target:g}×" if target else "", met]


def cells(row: Row, results: Results) -> list[str]:
    peer = f"{row.peer_name} {value(row.peer, row.metric, results)}".strip()
    return [row.work, value(row.ours, row.metric, results), peer, *verdict(row.ratio(results), row.target)]


def doubts(key: str, of: Measurement) -> Iterator[str]:
    if len(of.samples) < RUNS:
        yield f"{len(of.samples)} of {RUNS} runs"
    if of.scale != 1:
        yield f"scale {of.scale:g}"
    if not of.checked:
        yield "results not compared"
    if of.samples[0].records and of.median(TIME.of) < INTERVAL_SECONDS and contestant(key) != "renoir":
        yield "timed for less than a checkpoint interval"


def show(results: Results) -> None:
    rows = [cells(row, results) for row in THROUGHPUT]
    for backend, queries in NEXMARK.items():
        rows += [cells(row, results) for row in queries]
        mean = verdict(nexmark_mean(backend, results), NEXMARK_MEAN)
        rows.append([f"Nexmark, `{backend}`, geometric mean", "", "", *mean])
    rows += [cells(row, results) for row in [*COSTS, *AGAINST_ITSELF]]
    idle = results.measurements.get(IDLE)
    met = verdict(IDLE_CORES / idle.median(CORES.of) if idle else None, 1)[-1]
    rows.append(["CPU when idle", value(IDLE, CORES, results), "", "", f"under {IDLE_CORES:.0%}", met])
    report.table(["Work", "stream-job", "Peer", "Ratio", "Target", "Met"], rows)
    report.table(["Cliff", "stream-job", "Ordinary form", "Ratio"], [cells(row, results)[:4] for row in CLIFFS])
    if len({of.workers for of in results.measurements.values()}) > 1:
        print("- These figures come from different numbers of workers.")
    for key, of in results.measurements.items():
        if found := ", ".join(doubts(key, of)):
            print(f"- {key}: {found}")
