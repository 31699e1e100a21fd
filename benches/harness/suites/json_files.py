"""Orders in JSON files become invoices in JSON files, exactly once."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

from ..context import Options
from ..engines import Engine, Flink, Product
from ..inputs import Orders
from ..process import Sample
from ..race import Contestant, on_files

ORDERS: int = 16_000_000
PRODUCT: Product = Product(binary="workloads", flags={"work": "orders"})


def field(options: Options, _stack: ExitStack) -> Iterator[Contestant]:
    orders = Orders().about(ORDERS, options)
    yield contestant("json", "stream-job/fs", PRODUCT, orders, options)
    yield contestant("json", "flink/fs", Flink(main_class="Orders"), orders, options)


def contestant(work: str, name: str, engine: Engine, orders: Orders, options: Options) -> Contestant:
    """Counts bytes of input as its records, so that orders of any width compare."""
    by_order = on_files(work, name, engine, orders, options, Orders.invoices, output="invoices")

    def time() -> Sample:
        sample, size = by_order.time(), sum(file.stat().st_size for file in orders.folder().iterdir())
        return replace(sample, records=sample.records / orders.records * size)

    return replace(by_order, time=time)
