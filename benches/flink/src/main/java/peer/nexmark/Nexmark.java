package peer.nexmark;

import static org.apache.flink.api.common.typeinfo.Types.LONG;
import static org.apache.flink.api.common.typeinfo.Types.STRING;
import static org.apache.flink.api.common.typeinfo.Types.TUPLE;

import java.time.Duration;
import java.util.Set;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.JoinFunction;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.tuple.Tuple4;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.EventTimeSessionWindows;
import org.apache.flink.streaming.api.windowing.assigners.SlidingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;
import peer.Peer;

/** The queries of benches/README.md. Only the fields that a query needs are shuffled, as Flink's fast tuples. */
public final class Nexmark {
    private static final Duration WINDOW = Duration.ofSeconds(10);
    private static final Duration SLIDE = Duration.ofSeconds(2);
    private static final Duration DISORDER = Duration.ofSeconds(4);
    private static final Set<String> LOCAL_STATES = Set.of("OR", "ID", "CA");

    public static void main(String[] args) {
        Peer peer = new Peer(args);
        long count = peer.records();
        int subtasks = peer.env.getParallelism();
        DataStream<Event> events = peer.read(new EventNumbers(count),
                number -> Event.number(EventNumbers.interleave(number, count, subtasks)),
                TypeInformation.of(Event.class));
        switch (peer.flag("query")) {
            case "q1" -> peer.sink(bidsInEuros(events));
            case "q2" -> peer.sink(selectedBids(events));
            case "q3" -> peer.sink(localSellers(events));
            case "q5" -> peer.sink(hottestAuction(inEventTime(events)));
            case "q7" -> peer.sink(highestBid(inEventTime(events)));
            case "q8" -> peer.sink(newSellers(inEventTime(events)));
            case "q11" -> peer.sink(sessions(inEventTime(events)));
            default -> throw new IllegalArgumentException("no query " + peer.flag("query"));
        }
        peer.run();
    }

    private static DataStream<Event> inEventTime(DataStream<Event> events) {
        return events.assignTimestampsAndWatermarks(WatermarkStrategy.<Event>forBoundedOutOfOrderness(DISORDER)
                .withTimestampAssigner((event, previous) -> event.time));
    }

    private static DataStream<Tuple4<Long, Long, Long, Long>> bidsInEuros(DataStream<Event> events) {
        return select(events, TUPLE(LONG, LONG, LONG, LONG), (event, out) -> {
            if (event.bid != null) {
                out.collect(Tuple4.of(event.bid.auction, event.bid.bidder, event.bid.price * 908 / 1000, event.time));
            }
        });
    }

    private static DataStream<Tuple2<Long, Long>> selectedBids(DataStream<Event> events) {
        return select(events, TUPLE(LONG, LONG), (event, out) -> {
            if (event.bid != null && event.bid.auction % 123 == 0) {
                out.collect(Tuple2.of(event.bid.auction, event.bid.price));
            }
        });
    }

    private static DataStream<? extends Tuple> localSellers(DataStream<Event> events) {
        DataStream<Tuple4<Long, String, String, String>> people = select(events, SellerJoin.PERSON, (event, out) -> {
            if (event.person != null && LOCAL_STATES.contains(event.person.state)) {
                out.collect(Tuple4.of(event.person.id, event.person.name, event.person.city, event.person.state));
            }
        });
        DataStream<Tuple2<Long, Long>> auctions = select(events, TUPLE(LONG, LONG), (event, out) -> {
            if (event.auction != null && event.auction.category == 10) {
                out.collect(Tuple2.of(event.auction.seller, event.auction.id));
            }
        });
        return people.connect(auctions)
                .keyBy(person -> person.f0, auction -> auction.f0, LONG)
                .process(new SellerJoin());
    }

    private static DataStream<Tuple3<Long, Long, Long>> hottestAuction(DataStream<Event> events) {
        DataStream<Long> auctions = select(events, LONG, (event, out) -> {
            if (event.bid != null) {
                out.collect(event.bid.auction);
            }
        });
        // A window's rows carry its last millisecond, so each tumbling window below holds those of one sliding window.
        return auctions.keyBy(auction -> auction, LONG)
                .window(SlidingEventTimeWindows.of(WINDOW, SLIDE))
                .aggregate(new Count(), new AuctionRow())
                .keyBy(counted -> counted.f0, LONG)
                .window(TumblingEventTimeWindows.of(SLIDE))
                .reduce((a, b) -> (a.f2.equals(b.f2) ? a.f1 > b.f1 : a.f2 > b.f2) ? a : b);
    }

    private static DataStream<Tuple4<Long, Long, Long, Long>> highestBid(DataStream<Event> events) {
        TypeInformation<Tuple4<Long, Long, Long, Long>> row = TUPLE(LONG, LONG, LONG, LONG);
        DataStream<Tuple4<Long, Long, Long, Long>> bids = select(events, row, (event, out) -> {
            if (event.bid != null) {
                out.collect(Tuple4.of(event.bid.price, event.time, event.bid.auction, event.bid.bidder));
            }
        });
        // By auction first, since one window over all bids would run on one subtask.
        return bids.keyBy(bid -> bid.f2, LONG)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .reduce(Nexmark::higher)
                .windowAll(TumblingEventTimeWindows.of(WINDOW))
                .reduce(Nexmark::higher);
    }

    private static Tuple4<Long, Long, Long, Long> higher(
            Tuple4<Long, Long, Long, Long> a, Tuple4<Long, Long, Long, Long> b) {
        int order = 0;
        for (int field = 0; order == 0 && field < 4; field++) {
            order = Long.compare(a.getField(field), b.getField(field));
        }
        return order > 0 ? a : b;
    }

    private static DataStream<Tuple3<Long, String, Long>> newSellers(DataStream<Event> events) {
        DataStream<Tuple2<Long, String>> people = select(events, TUPLE(LONG, STRING), (event, out) -> {
            if (event.person != null) {
                out.collect(Tuple2.of(event.person.id, event.person.name));
            }
        });
        DataStream<Tuple2<Long, Long>> auctions = select(events, TUPLE(LONG, LONG), (event, out) -> {
            if (event.auction != null) {
                out.collect(Tuple2.of(event.auction.seller, event.auction.reserve));
            }
        });
        JoinFunction<Tuple2<Long, String>, Tuple2<Long, Long>, Tuple3<Long, String, Long>> row =
                (person, auction) -> Tuple3.of(person.f0, person.f1, auction.f1);
        return people.join(auctions)
                .where(person -> person.f0, LONG)
                .equalTo(auction -> auction.f0, LONG)
                .window(TumblingEventTimeWindows.of(WINDOW))
                .apply(row, TUPLE(LONG, STRING, LONG));
    }

    private static DataStream<Tuple4<Long, Long, Long, Long>> sessions(DataStream<Event> events) {
        DataStream<Long> bidders = select(events, LONG, (event, out) -> {
            if (event.bid != null) {
                out.collect(event.bid.bidder);
            }
        });
        return bidders.keyBy(bidder -> bidder, LONG)
                .window(EventTimeSessionWindows.withGap(WINDOW))
                .aggregate(new Count(), new SessionRow());
    }

    /** Filters and projects in one operator. */
    private static <T> DataStream<T> select(
            DataStream<Event> events, TypeInformation<T> type, FlatMapFunction<Event, T> selection) {
        return events.flatMap(selection, type);
    }

    private static final class AuctionRow implements WindowFunction<Long, Tuple3<Long, Long, Long>, Long, TimeWindow> {
        @Override
        public void apply(
                Long auction, TimeWindow window, Iterable<Long> count, Collector<Tuple3<Long, Long, Long>> out) {
            out.collect(Tuple3.of(window.getStart(), auction, count.iterator().next()));
        }
    }

    private static final class SessionRow
            implements WindowFunction<Long, Tuple4<Long, Long, Long, Long>, Long, TimeWindow> {
        @Override
        public void apply(
                Long bidder, TimeWindow window, Iterable<Long> count, Collector<Tuple4<Long, Long, Long, Long>> out) {
            out.collect(Tuple4.of(bidder, count.iterator().next(), window.getStart(), window.getEnd()));
        }
    }

    private static final class Count implements AggregateFunction<Long, Long, Long> {
        @Override
        public Long createAccumulator() {
            return 0L;
        }

        @Override
        public Long add(Long record, Long count) {
            return count + 1;
        }

        @Override
        public Long merge(Long a, Long b) {
            return a + b;
        }

        @Override
        public Long getResult(Long count) {
            return count;
        }
    }
}
