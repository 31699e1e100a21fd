"""The word count on Pathway, which gives each word's count once for each batch."""

import os
from pathlib import Path

from peer import FLAGS, INTERVAL_SECONDS, meter, split

# Read when Pathway is imported.
os.environ["PATHWAY_THREADS"] = FLAGS["workers"]

import pathway as pw  # noqa: E402


def main() -> None:
    # Without a licence key and a monitoring server, it sends no telemetry.
    pw.set_license_key(None)
    pw.set_monitoring_config(server_endpoint=None)

    lines = pw.io.fs.read(FLAGS["input"], format="plaintext", mode="static", name="lines")
    words = lines.select(word=pw.apply_with_type(split, list[str], pw.this.data)).flatten(pw.this.word)
    counts = words.groupby(pw.this.word).reduce(pw.this.word, count=pw.reducers.count())
    last: dict[str, int] = {}

    def remember(key: pw.Pointer, row: dict[str, str | int], time: int, is_addition: bool) -> None:
        if is_addition:
            last[str(row["word"])] = int(row["count"])

    if FLAGS["output"] == "discard":
        pw.io.null.write(counts)
    else:
        pw.io.subscribe(counts, remember)
    store = pw.persistence.Backend.filesystem(FLAGS["path"])
    persistence = pw.persistence.Config(store, snapshot_interval_ms=INTERVAL_SECONDS * 1000)
    with meter():
        pw.run(persistence_config=persistence, monitoring_level=pw.MonitoringLevel.NONE, default_logging=False)
    if last:
        Path(FLAGS["output"]).mkdir()
        Path(FLAGS["output"], "counts").write_text("".join(f"{word},{count}\n" for word, count in last.items()))


main()
