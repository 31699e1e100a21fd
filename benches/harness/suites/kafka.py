"""The word count from Kafka to Kafka, exactly once."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from ..broker import Topic, broker, topic
from ..context import Options
from ..digest import Digest, digest
from ..engines import Engine, Flink, Product, Task, build_flink
from ..inputs import Words
from ..process import Sample
from ..race import Contestant

MESSAGES: int = 15_000_000
PARTITIONS_PER_WORKER: int = 2


def field(options: Options, stack: ExitStack) -> Iterator[Contestant]:
    timed, small = Words().about(MESSAGES, options), Words().small(options)
    partitions = options.workers * PARTITIONS_PER_WORKER
    address = cache(lambda: stack.enter_context(broker()))

    @cache
    def filled(words: Words) -> Topic:
        source = stack.enter_context(topic(address(), partitions))
        source.load(words)
        return source

    def contestant(name: str, engine: Engine) -> Contestant:
        @contextmanager
        def counting(words: Words) -> Iterator[tuple[Task, Topic]]:
            with topic(address(), partitions) as output:
                # A name of its own, or the job would find an earlier run's offsets and refuse to start empty.
                flags = {"input": f"{filled(words).url}?until=end", "output": output.url, "name": output.name}
                yield Task(flags, words.records), output

        def time() -> Sample:
            with counting(timed) as (task, _):
                return engine.time(task, options)

        def check() -> tuple[Digest, Digest]:
            with counting(small) as (task, output):
                engine.run(task, options)
                return output.digest(), digest(small.running_counts())

        # Flink's build also holds the tool that fills and reads topics.
        return Contestant("kafka", name, lambda: (engine.build(), build_flink(), timed.folder()), time, check)

    yield contestant("stream-job/fs", Product())
    yield contestant("flink/fs", Flink(main_class="KafkaWordCount"))
