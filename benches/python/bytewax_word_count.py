"""The running word count on Bytewax. Each worker is a process, since threads would share the interpreter's lock."""

import time
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
from bytewax.connectors.files import DirSink, DirSource
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main
from peer import FLAGS, INTERVAL_SECONDS, meter, split


class Count(op.StatefulBatchLogic[None, int, int]):
    """Bytewax's quickest stateful operator, which is called once for each key of a batch."""

    def __init__(self, saved: int | None) -> None:
        self.count: int = saved or 0

    def on_batch(self, values: list[None]) -> tuple[range, bool]:
        self.count += len(values)
        return range(self.count - len(values) + 1, self.count + 1), self.RETAIN

    def snapshot(self) -> int:
        return self.count


class Discard(DynamicSink[object], StatelessSinkPartition[object]):
    def build(self, step_id: str, worker_index: int, worker_count: int) -> "Discard":
        return self

    def write_batch(self, items: list[object]) -> None:
        pass


def dataflow() -> Dataflow:
    flow = Dataflow("word_count")
    lines = op.input("lines", flow, DirSource(Path(FLAGS["input"]), batch_size=10_000))
    words = op.flat_map_batch("words", lines, lambda batch: [(word, None) for line in batch for word in split(line)])
    counts = op.stateful_batch("counts", words, Count)
    if FLAGS["output"] == "discard":
        op.output("rows", counts, Discard())
    else:
        Path(FLAGS["output"]).mkdir(exist_ok=True)
        rows = op.map("text", counts, lambda row: (row[0], f"{row[0]},{row[1]}"))
        op.output("rows", rows, DirSink(Path(FLAGS["output"]), file_count=2))
    return flow


def main() -> None:
    hosts = FLAGS["cluster.hosts"].split(",") if "cluster.hosts" in FLAGS else None
    index, recovery = int(FLAGS.get("cluster.index", 0)), Path(FLAGS["path"])
    if index == 0:
        unfinished = recovery.with_suffix(".new")
        unfinished.mkdir()
        init_db_dir(unfinished, len(hosts) if hosts else 1)
        unfinished.rename(recovery)
    while not recovery.exists():
        time.sleep(0.01)
    with meter():
        cli_main(
            dataflow(),
            process_id=index if hosts else None,
            addresses=hosts,
            epoch_interval=timedelta(seconds=INTERVAL_SECONDS),
            recovery_config=RecoveryConfig(recovery),
        )


main()
