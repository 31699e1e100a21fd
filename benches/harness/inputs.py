"""Seeded input files, and the rows that they must give."""

import json
import math
import os
import random
import string
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import ClassVar, Self

from .context import CACHE, Options

SEED: int = 1
HOT_KEYS: int = 100_000
WORDS_PER_LINE: int = 10
LINES_PER_FILE: int = 125_000
# Files draw whole lines from a pool, which is ten times quicker than drawing words. The pool holds even the rarest
# word about eight times.
POOL_LINES: int = 1_000_000
CHECK_LINES_PER_FILE: int = 5_000


@dataclass(frozen=True, kw_only=True)
class Files(ABC):
    """A folder of equal files. Of two that differ only in `files`, the smaller is a prefix of the larger."""

    RECORDS_PER_LINE: ClassVar[int] = WORDS_PER_LINE
    files: int = 1
    lines_per_file: int = LINES_PER_FILE

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def content(self, number: int, dice: random.Random) -> bytes: ...

    def about(self, records: float, options: Options) -> Self:
        """That many records times --scale, in files that the workers can share equally."""
        files = options.evenly(records / self.RECORDS_PER_LINE / self.lines_per_file * max(1, options.scale))
        return replace(self, files=files, lines_per_file=max(1, round(self.lines_per_file * min(1, options.scale))))

    def small(self, options: Options) -> Self:
        """The input on which results are compared."""
        return replace(self, files=2 * options.workers, lines_per_file=min(self.lines_per_file, CHECK_LINES_PER_FILE))

    @property
    def lines(self) -> int:
        return self.files * self.lines_per_file

    @property
    def records(self) -> int:
        return self.lines * self.RECORDS_PER_LINE

    def folder(self) -> Path:
        """Generates the files unless they are in the cache."""
        home = CACHE / f"{self.name}-{SEED}-{self.lines_per_file}"
        folder = home / f"first-{self.files}"
        folder.mkdir(parents=True, exist_ok=True)
        for number in range(self.files):
            part = home / f"part-{number:05}.txt"
            if not part.exists():
                unfinished = home / f"unfinished-{os.getpid()}"
                unfinished.write_bytes(self.content(number, random.Random(f"{SEED}-{number}")))
                unfinished.rename(part)
            if not (folder / part.name).exists():
                os.link(part, folder / part.name)
        return folder

    def read(self) -> Iterator[str]:
        return (line for path in sorted(self.folder().iterdir()) for line in path.read_text().splitlines())

    def totals(self) -> Counter[str]:
        return Counter(word for line in self.read() for word in line.replace(",", " ").split())

    def running_counts(self, before: int = 0) -> Iterator[str]:
        """The rows that a word count must give, if it has seen each word `before` times."""
        return (f"{word},{before + count + 1}" for word, total in self.totals().items() for count in range(total))


@dataclass(frozen=True, kw_only=True)
class Words(Files):
    """Words that follow Zipf's law. The likeliest has 8% of the input, or `hottest` percent if that is set."""

    letters: tuple[int, int] = (2, 14)
    hottest: int = 0
    # How many files' worth of lines the pool holds.
    pool_files: int = POOL_LINES // LINES_PER_FILE

    @property
    def name(self) -> str:
        traits = (*self.letters, self.hottest, self.pool_files)
        usual = self == Words(files=self.files, lines_per_file=self.lines_per_file)
        return "words" if usual else f"words-{'-'.join(map(str, traits))}"

    def content(self, number: int, dice: random.Random) -> bytes:
        pool = word_lines(self.lines_per_file * self.pool_files, self.letters, self.hottest)
        return b"".join(dice.choices(pool, k=self.lines_per_file))


@cache
def word_lines(lines: int, letters: tuple[int, int], hottest: int) -> list[bytes]:
    dice = random.Random(SEED)
    distinct: dict[str, None] = {}
    while len(distinct) < HOT_KEYS:
        distinct["".join(dice.choices(string.ascii_lowercase, k=dice.randint(*letters)))] = None
    vocabulary = list(distinct)
    weights = [1 / rank for rank in range(1, HOT_KEYS + 1)]
    if hottest:
        weights[0] = sum(weights[1:]) * hottest / (100 - hottest)
    odds = list(accumulate(weights))
    return [
        (dice.choice(" ,").join(dice.choices(vocabulary, cum_weights=odds, k=WORDS_PER_LINE)) + "\n").encode()
        for _ in range(lines)
    ]


@dataclass(frozen=True, kw_only=True)
class UniformKeys(Files):
    """Words from `user000` to `user999`, with that many `digits`, all equally likely."""

    digits: int

    @property
    def name(self) -> str:
        return f"uniform-{self.digits}"

    def content(self, number: int, dice: random.Random) -> bytes:
        # Fills in one digit of all the words at a time, which is far quicker than making words.
        word, count = b"user" + bytes(self.digits), self.lines_per_file * WORDS_PER_LINE
        text = bytearray(b" ".join([word] * WORDS_PER_LINE) + b"\n") * self.lines_per_file
        for place in range(len(b"user"), len(word)):
            digits = dice.randbytes(count * 11 // 10 + 100).translate(
                (b"0123456789" * 26)[:256], bytes(range(250, 256))
            )
            text[place :: len(word) + 1] = digits[:count]
        return bytes(text)


@dataclass(frozen=True, kw_only=True)
class EachKey(Files):
    """Each word of `UniformKeys` once, in a scattered order, and followed by `padding` random letters."""

    digits: int
    padding: int = 0

    @staticmethod
    def of(keys: float, options: Options, padding: int = 0) -> "EachKey":
        """About that many keys times --scale, as a power of ten."""
        digits = max(3, round(math.log10(keys * options.scale)))
        return EachKey(digits=digits, padding=padding, files=10, lines_per_file=10**digits // 10 // WORDS_PER_LINE)

    @property
    def name(self) -> str:
        return f"each-{self.digits}-{self.padding}"

    def content(self, number: int, dice: random.Random) -> bytes:
        count, keys, width = self.lines_per_file * WORDS_PER_LINE, 10**self.digits, self.padding
        letters = dice.randbytes(count * width).translate(string.ascii_letters.encode().ljust(64, b"x") * 4)
        # The factor shares no divisor with ten, so no key comes twice.
        words = [
            b"user%0*d%b" % (self.digits, (number * count + n) * 6_180_339 % keys, letters[n * width : (n + 1) * width])
            for n in range(count)
        ]
        return b"".join(b" ".join(words[n : n + WORDS_PER_LINE]) + b"\n" for n in range(0, count, WORDS_PER_LINE))


@dataclass(frozen=True, kw_only=True)
class Orders(Files):
    """JSON Lines of eight fields, one of them a note of up to `note_words` words."""

    RECORDS_PER_LINE: ClassVar[int] = 1
    note_words: int = 6

    @property
    def name(self) -> str:
        return f"orders-{self.note_words}"

    def content(self, number: int, dice: random.Random) -> bytes:
        return b"".join(dice.choices(order_lines(self.lines_per_file, self.note_words), k=self.lines_per_file))

    def invoices(self) -> Iterator[str]:
        for order in map(json.loads, self.read()):
            if order["paid"]:
                kept = {name: order[name] for name in ("time", "customer", "product")}
                total = order["quantity"] * order["cents"]
                yield json_line({"order": order["id"], **kept, "total": total, "note": order["note"]})


def json_line(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@cache
def order_lines(lines: int, note_words: int) -> list[bytes]:
    dice = random.Random(SEED)
    # A few words need escapes, or more than ASCII.
    words = ["leave", "at", "the", "back", "door", "before", "noon", "gift", "call", "first"] * 10 + ['"rush"', "café"]
    orders = (
        {
            "id": dice.randrange(10**9),
            "time": 1_700_000_000_000 + dice.randrange(10**9),
            "customer": f"customer-{dice.randrange(10**6)}",
            "product": f"sku-{dice.randrange(10**5)}",
            "quantity": dice.randint(1, 9),
            "cents": dice.randint(100, 100_000),
            "paid": dice.random() < 0.9,
            "note": " ".join(dice.choices(words, k=dice.randint(0, note_words))),
        }
        for _ in range(lines)
    )
    return [f"{json_line(order)}\n".encode() for order in orders]
