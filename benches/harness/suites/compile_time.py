"""What the macros add to `cargo check`: the word count example, with its attributes and without them."""

import json
import re
import shutil
import time
from pathlib import Path
from statistics import median

from .. import report
from ..context import CACHE, ROOT, BenchError, Options, scratch
from ..process import measure, run
from ..results import Results

PACKAGE: Path = CACHE / "compile"
# One check is over in a fraction of a second, so many are needed to see a difference.
CHECKS_PER_RUN: int = 7
MANIFEST: str = """\
[workspace]

[package]
name = "jobs"
edition = "2024"

[dependencies]
stream-job = {{ path = {root} }}
"""


class CompileTime:
    def prepare(self, options: Options) -> None:
        (PACKAGE / "src/bin").mkdir(parents=True, exist_ok=True)
        (PACKAGE / "Cargo.toml").write_text(MANIFEST.format(root=json.dumps(str(ROOT))))
        shutil.copy(ROOT / "Cargo.lock", PACKAGE)
        for job, source in sources().items():
            (PACKAGE / f"src/bin/{job}.rs").write_text(source)
        run(["cargo", "check", "--target-dir", "target"], PACKAGE)

    def run(self, options: Options, results: Results) -> None:
        figures: dict[str, dict[str, float]] = {}
        for occasion, cold in ("cold", True), ("after an edit", False):
            turns = [
                {job: check(job, source, cold) for job, source in sources().items()}
                for _ in range(options.runs * CHECKS_PER_RUN)
            ]
            figures[occasion] = {
                "plain_seconds": median(turn["plain"] for turn in turns),
                "annotated_seconds": median(turn["annotated"] for turn in turns),
                "added_seconds": median(turn["annotated"] - turn["plain"] for turn in turns),
            }
        once = median(build_macros() for _ in range(options.runs))
        report.table(
            ["cargo check of one job", "Without the macros", "With them", "Added"],
            [[name, *(f"{seconds * 1000:.0f} ms" for seconds in row.values())] for name, row in figures.items()],
        )
        print(f"Building the macros and all that they depend on, once per target folder: {once:.1f} s.")
        results.add_other("compile", {**figures, "macro_build_seconds": once})


def sources() -> dict[str, str]:
    annotated = (ROOT / "examples/word_count.rs").read_text()
    plain = re.sub(r"^ *#\[(stream_job|config|derive)\(.*?\)\]\n", "", annotated, flags=re.MULTILINE | re.DOTALL)
    if "fn main(" not in plain or "#[stream_job" in plain or plain == annotated:
        raise BenchError("cannot take the attributes out of examples/word_count.rs")
    plain = "#![allow(unused)]\n" + plain.replace("fn main(", "fn job(") + "fn main() {}\n"
    return {"plain": plain, "annotated": annotated}


def check(job: str, source: str, cold: bool) -> float:
    """Edits the job's body and checks it; `cold` first removes what the compiler remembers of it."""
    edited, edits = re.subn(
        r"^(fn (main|job)\(.+\{)$", rf"\1 let _edit = {time.time_ns()}_u64;", source, 1, re.MULTILINE
    )
    if edits == 0:
        raise BenchError("cannot find the job's body in examples/word_count.rs")
    (PACKAGE / f"src/bin/{job}.rs").write_text(edited)
    if cold:
        for remembered in PACKAGE.glob(f"target/debug/incremental/{job}-*"):
            shutil.rmtree(remembered)
    return measure([["cargo", "check", "--offline", "--target-dir", "target", "--bin", job]], 1, PACKAGE)[0].seconds


def build_macros() -> float:
    with scratch() as target:
        command = ["cargo", "build", "--offline", "--package", "checkpoint-macros", "--target-dir", str(target)]
        return measure([command], 1, PACKAGE)[0].seconds
