"""What can be read from a sample, and printing it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from .process import Sample
from .results import Measurement


@dataclass(frozen=True)
class Metric:
    of: Callable[[Sample], float]
    text: Callable[[float], str]
    more_is_better: bool = False


def figure(value: float) -> str:
    """Three significant digits, or all before the point."""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


RATE: Metric = Metric(lambda run: run.records / run.seconds, lambda rate: f"{figure(rate / 1e6)}M/s", True)
BYTE_RATE: Metric = Metric(RATE.of, lambda rate: f"{figure(rate / 1e6)} MB/s", True)
CPU: Metric = Metric(lambda run: run.cpu_seconds / run.records, lambda seconds: f"{figure(seconds * 1e9)} ns")
CORES: Metric = Metric(lambda run: run.cpu_seconds / run.seconds, lambda share: f"{share:.2%} of a core")
MEMORY: Metric = Metric(lambda run: run.peak_bytes, lambda size: f"{size / 2**20:,.0f} MiB")
TIME: Metric = Metric(lambda run: run.seconds, duration)
LATENCY: Metric = Metric(lambda run: (run.latency or {})["99"], duration)


def in_brief(sample: Sample) -> str:
    if sample.latency:
        percentiles = ", ".join(f"p{percent} {duration(seconds)}" for percent, seconds in sample.latency.items())
        return f"{percentiles} at {RATE.text(RATE.of(sample))}"
    metrics = (RATE, CPU, TIME) if sample.records else (CORES, TIME) if sample.cpu_seconds else (TIME,)
    return ", ".join(metric.text(metric.of(sample)) for metric in metrics)


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows)]
    print()
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths)) + " |")
    print(flush=True)


def show(measurements: Mapping[str, Measurement]) -> None:
    """Prints the medians and ranges of whatever has a throughput."""
    rows = [
        [
            key,
            *(metric.text(of.median(metric.of)) for metric in (TIME, RATE, CPU, MEMORY)),
            " to ".join(RATE.text(end(map(RATE.of, of.samples))) for end in (min, max)),
        ]
        for key, of in measurements.items()
        if of.samples[0].records and not of.samples[0].latency
    ]
    if rows:
        table(["Contestant", "Timed", "Records", "CPU for each", "Peak memory", "Range"], rows)
