"""Nexmark's events and queries as benches/README.md defines them, computed the plain way. Engines must match this."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

Row = tuple[int | str, ...]

FIRST_ID: int = 1000
STATES: tuple[str, ...] = ("AZ", "CA", "ID", "OR", "WA", "WY")
WINDOW: int = 10_000
SLIDE: int = 2_000


class Person(NamedTuple):
    id: int
    name: str
    city: str
    state: str
    time: int


class Auction(NamedTuple):
    id: int
    seller: int
    category: int
    reserve: int
    time: int


class Bid(NamedTuple):
    auction: int
    bidder: int
    price: int
    time: int


@dataclass(frozen=True)
class Events:
    people: dict[int, Person]
    auctions: list[Auction]
    bids: list[Bid]


def random(n: int, draw: int) -> int:
    z = (8 * n + draw + 1) * 0x9E3779B97F4A7C15 % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z >> 33


def pick(n: int, draw: int, newest: int, odds: int, active: int) -> int:
    if random(n, draw) % odds != 0:
        return FIRST_ID + newest // 100 * 100
    return FIRST_ID + newest - random(n, draw + 1) % min(active, newest + 1)


@cache
def generate(count: int) -> Events:
    events = Events({}, [], [])
    for n in range(count):
        time = 1_700_000_000_000 + n // 10
        turn, place = divmod(n, 50)
        if place == 0:
            key = FIRST_ID + turn
            events.people[key] = Person(
                key, f"person-{key}", f"city-{random(n, 0) % 100}", STATES[random(n, 1) % 6], time
            )
        elif place <= 3:
            key, seller = FIRST_ID + 3 * turn + place - 1, pick(n, 0, turn, 4, 1000)
            events.auctions.append(Auction(key, seller, 10 + random(n, 2) % 5, 100 + random(n, 3) % 1_000_000, time))
        else:
            auction, bidder = pick(n, 0, 3 * turn + 2, 2, 100), pick(n, 2, turn, 4, 1000)
            events.bids.append(Bid(auction, bidder, 100 + random(n, 4) % 1_000_000, time))
    return events


def bids_in_euros(events: Events) -> Iterator[Row]:
    return ((bid.auction, bid.bidder, bid.price * 908 // 1000, bid.time) for bid in events.bids)


def selected_bids(events: Events) -> Iterator[Row]:
    return ((bid.auction, bid.price) for bid in events.bids if bid.auction % 123 == 0)


def local_sellers(events: Events) -> Iterator[Row]:
    for auction in events.auctions:
        seller = events.people[auction.seller]
        if auction.category == 10 and seller.state in ("OR", "ID", "CA"):
            yield seller.name, seller.city, seller.state, auction.id


def hottest_auction(events: Events) -> Iterator[Row]:
    windows: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for bid in events.bids:
        for start in range(bid.time // SLIDE * SLIDE, bid.time - WINDOW, -SLIDE):
            windows[start][bid.auction] += 1
    for start, counts in windows.items():
        count, auction = max((count, auction) for auction, count in counts.items())
        yield start, auction, count


def highest_bid(events: Events) -> Iterator[Row]:
    windows: defaultdict[int, list[Row]] = defaultdict(list)
    for bid in events.bids:
        windows[bid.time // WINDOW].append((bid.price, bid.time, bid.auction, bid.bidder))
    return (max(bids) for bids in windows.values())


def new_sellers(events: Events) -> Iterator[Row]:
    for auction in events.auctions:
        seller = events.people[auction.seller]
        if seller.time // WINDOW == auction.time // WINDOW:
            yield seller.id, seller.name, auction.reserve


def sessions(events: Events) -> Iterator[Row]:
    bidders: defaultdict[int, list[list[int]]] = defaultdict(list)
    for bid in events.bids:
        runs = bidders[bid.bidder]
        if not runs or bid.time - runs[-1][-1] > WINDOW:
            runs.append([])
        runs[-1].append(bid.time)
    return ((bidder, len(run), run[0], run[-1] + WINDOW) for bidder, runs in bidders.items() for run in runs)


QUERIES: dict[str, Callable[[Events], Iterable[Row]]] = {
    "q1": bids_in_euros,
    "q2": selected_bids,
    "q3": local_sellers,
    "q5": hottest_auction,
    "q7": highest_bid,
    "q8": new_sellers,
    "q11": sessions,
}


def rows(query: str, events: int) -> Iterator[str]:
    return (",".join(map(str, row)) for row in QUERIES[query](generate(events)))
