"""The transfers, and what the job `bank` must make of them."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random

# As in src/bank.rs.
OPENING_CENTS: int = 1_000_000
CLEARING_MILLIS: int = 300
DISORDER_MILLIS: int = 50
PERIOD_MILLIS: int = 100

ACCOUNTS: int = 200
MILLIS_PER_TRANSFER: int = 10


@dataclass(frozen=True)
class Transfer:
    id: int
    time: int
    payer: int
    payee: int
    cents: int

    def row(self) -> str:
        return f"{self.id},{self.time},{self.payer},{self.payee},{self.cents}"


def transfer(number: int, random: Random) -> Transfer:
    """A few accounts are busy, and most rest for many checkpoints."""
    payer, payee = random.sample(range(8 if random.random() < 0.5 else ACCOUNTS), 2)
    time = number * MILLIS_PER_TRANSFER + random.randrange(DISORDER_MILLIS)
    return Transfer(number, time, payer, payee, random.randint(1, 10_000))


def closing_row(count: int) -> str:
    """Moves the watermark past all that `count` transfers cause."""
    return Transfer(count, count * MILLIS_PER_TRANSFER + 60_000, 0, 0, 0).row()


@dataclass(frozen=True)
class Books:
    #: Rows of account, time, transfer, cents and balance.
    entries: list[str]
    #: Rows of account, start of the period, number of entries and cents.
    statements: list[str]


def books(transfers: list[Transfer]) -> Books:
    debits = [(each.time, each.id, each.payer, -each.cents) for each in transfers]
    credits = [(each.time + CLEARING_MILLIS, each.id, each.payee, each.cents) for each in transfers]
    balances = [OPENING_CENTS] * ACCOUNTS
    periods: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    entries = []
    for time, number, account, cents in sorted(debits + credits):
        balances[account] += cents
        entries.append(f"{account},{time},{number},{cents},{balances[account]}")
        periods[account, time - time % PERIOD_MILLIS].append(cents)
    statements = [f"{account},{start},{len(cents)},{sum(cents)}" for (account, start), cents in periods.items()]
    return Books(entries, statements)


def check(output: str, found: list[str], expected: list[str], has_balances: bool) -> list[str]:
    """What is wrong with an output. In both kinds of row, the fourth column is the cents moved."""
    counts = Counter(found)
    wrong = {
        "repeated": [row for row, count in counts.items() if count > 1],
        "lost": [row for row in expected if row not in counts],
        "unexpected": sorted(counts.keys() - set(expected)),
    }
    problems = [f"{output}: {len(rows)} rows {how}, such as {rows[0]}" for how, rows in wrong.items() if rows]
    try:
        rows = sorted([int(cell) for cell in row.split(",")] for row in found)
        totals = {"the movements": sum(row[3] for row in rows)}
        if has_balances:
            totals["the last balances"] = sum({row[0]: row[4] - OPENING_CENTS for row in rows}.values())
    except (ValueError, IndexError):
        return [*problems, f"{output}: a row is torn"]
    return problems + [f"{output}: {what} are off by {cents} cents" for what, cents in totals.items() if cents]
