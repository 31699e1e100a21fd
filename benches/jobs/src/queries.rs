//! The queries. Each has the same plan as its counterpart in `benches/flink`, and shuffles only the fields it needs.

use std::time::Duration;

use stream_job::prelude::*;

use crate::events::Event;

const WINDOW_SIZE: Duration = Duration::from_secs(10);
const WINDOW_SLIDE: Duration = Duration::from_secs(2);
const MAX_OUT_OF_ORDERNESS: Duration = Duration::from_secs(4);

fn assign_event_time(events: Stream<Event>) -> Stream<Event> {
    events.assign_timestamps_and_watermarks(
        |event| event.time,
        WatermarkStrategy::for_bounded_out_of_orderness(MAX_OUT_OF_ORDERNESS),
    )
}

/// q1: converts the price of each bid to euros.
pub fn convert_bids_to_euros(events: Stream<Event>) -> Stream<(u64, u64, u64, i64)> {
    events.filter_map(|event| event.bid().map(|bid| (bid.auction, bid.bidder, bid.price * 908 / 1000, event.time)))
}

/// q2: selects the bids of every 123rd auction.
pub fn select_bids(events: Stream<Event>) -> Stream<(u64, u64)> {
    events.filter_map(|event| event.bid().filter(|bid| bid.auction % 123 == 0).map(|bid| (bid.auction, bid.price)))
}

/// q3: joins the auctions of one category with their sellers in three states.
pub fn join_local_sellers(events: Stream<Event>) -> Stream<(Text, Text, Text, u64)> {
    let (people, auctions) = events.filter(|event| event.bid().is_none()).fork();
    let people = people
        .filter_map(Event::into_person)
        .filter(|person| matches!(person.state.as_str(), "OR" | "ID" | "CA"))
        .map(|person| (person.id, [person.name, person.city, person.state]))
        .key_by(|(id, _)| *id);
    let auctions = auctions
        .filter_map(|event| event.auction().filter(|auction| auction.category == 10))
        .map(|auction| (auction.seller, auction.id))
        .key_by(|(seller, _)| *seller);

    let mut join = people.connect(auctions).process("sellers");
    let seller = join.value_state("seller");
    let pending_auctions = join.list_state("waiting");
    let build_row = |[name, city, state]: [Text; 3], auction: u64| (name, city, state, auction);
    join.process_elements(
        move |(_, person), ctx, out| {
            out.extend(pending_auctions.take(ctx).into_iter().map(|auction| build_row(person.clone(), auction)));
            seller.update(ctx, person);
        },
        move |(_, auction), ctx, out| match seller.value(ctx) {
            Some(person) => out.push(build_row(person, auction)),
            None => pending_auctions.add(ctx, auction),
        },
    )
}

/// q5: finds the auction with the most bids in each sliding window.
pub fn find_hottest_auction(events: Stream<Event>) -> Stream<(i64, u64, u64)> {
    assign_event_time(events)
        .filter_map(|event| event.bid().map(|bid| bid.auction))
        .key_by(|auction| *auction)
        .window(SlidingEventTimeWindows::of(WINDOW_SIZE, WINDOW_SLIDE))
        .aggregate("bids", Count)
        .map(|(auction, window, bids)| (window.start, bids, auction))
        // A result's timestamp is its window's last millisecond, so each tumbling window covers one sliding window.
        .key_by(|(start, ..)| *start)
        .window(TumblingEventTimeWindows::of(WINDOW_SLIDE))
        .reduce("hottest", Ord::max)
        .map(|(_, _, (start, bids, auction))| (start, auction, bids))
}

/// q7: finds the highest bid in each tumbling window.
pub fn find_highest_bid(events: Stream<Event>) -> Stream<(u64, i64, u64, u64)> {
    assign_event_time(events)
        .filter_map(|event| event.bid().map(|bid| (bid.price, event.time, bid.auction, bid.bidder)))
        // Pre-aggregate by auction, because one window over all bids would run on one worker.
        .key_by(|(_, _, auction, _)| *auction)
        .window(TumblingEventTimeWindows::of(WINDOW_SIZE))
        .reduce("highest by auction", Ord::max)
        .map(|(_, _, bid)| bid)
        .window_all(TumblingEventTimeWindows::of(WINDOW_SIZE))
        .reduce("highest", Ord::max)
        .map(|(_, _, bid)| bid)
}

/// q8: finds the people who registered and opened an auction in the same window.
pub fn find_new_sellers(events: Stream<Event>) -> Stream<(u64, Text, u64)> {
    let (people, auctions) = assign_event_time(events).filter(|event| event.bid().is_none()).fork();
    let people = people.filter_map(|event| event.into_person().map(|person| (person.id, person.name)));
    let auctions = auctions.filter_map(|event| event.auction().map(|auction| (auction.seller, auction.reserve)));
    people
        .key_by(|(id, _)| *id)
        .join(auctions.key_by(|(seller, _)| *seller))
        .window(TumblingEventTimeWindows::of(WINDOW_SIZE))
        .apply("new sellers", |(id, name), (_, reserve)| (*id, name.clone(), *reserve))
}

/// q11: counts the bids in each bidder's sessions.
pub fn count_session_bids(events: Stream<Event>) -> Stream<(u64, u64, i64, i64)> {
    assign_event_time(events)
        .filter_map(|event| event.bid().map(|bid| bid.bidder))
        .key_by(|bidder| *bidder)
        .window(EventTimeSessionWindows::with_gap(WINDOW_SIZE))
        .aggregate("sessions", Count)
        .map(|(bidder, session, bids)| (bidder, bids, session.start, session.end))
}
