"""The word count on Bytewax and Pathway, with recovery on. `word-count` has stream-job's figure."""

from collections.abc import Iterator
from contextlib import ExitStack

from ..context import Options
from ..engines import Python
from ..inputs import Files, Words
from ..race import Contestant, on_files


def field(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    bytewax = Python(library="bytewax", python_version="3.12", processes=options.workers)
    pathway = Python(library="pathway", python_version="3.14")
    yield on_files("hot keys", "bytewax", bytewax, Words().about(5e6, options), options)
    yield on_files("hot keys", "pathway", pathway, Words().about(5e6, options), options, last_counts)


def last_counts(files: Files) -> Iterator[str]:
    """Pathway gives a word's count once for each batch, so only the last can be compared."""
    return (f"{word},{total}" for word, total in files.totals().items())
