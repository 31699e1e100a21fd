//! Nexmark's events, each computed from its sequence number.

use stream_job::Text;

const STATES: [&str; 6] = ["AZ", "CA", "ID", "OR", "WA", "WY"];
const FIRST_ID: u64 = 1000;

#[derive(Clone)]
pub struct Event {
    pub time: i64,
    pub kind: EventKind,
}

#[derive(Clone)]
pub enum EventKind {
    Person(Box<Person>),
    Auction(Auction),
    Bid(Bid),
}

#[derive(Clone)]
pub struct Person {
    pub id: u64,
    pub name: Text,
    pub city: Text,
    pub state: Text,
}

#[derive(Clone, Copy)]
pub struct Auction {
    pub id: u64,
    pub seller: u64,
    pub category: u64,
    pub reserve: u64,
}

#[derive(Clone, Copy)]
pub struct Bid {
    pub auction: u64,
    pub bidder: u64,
    pub price: u64,
}

impl Event {
    /// Returns the event with the given sequence number. Each group of 50 has 1 person, 3 auctions and 46 bids.
    #[inline]
    pub fn generate(sequence: u64) -> Self {
        let group_index = sequence / 50;
        let offset = sequence % 50;
        let kind = match offset {
            0 => EventKind::Person(Box::new(Person {
                id: FIRST_ID + group_index,
                name: format!("person-{}", FIRST_ID + group_index).into(),
                city: format!("city-{}", draw_random(sequence, 0) % 100).into(),
                state: STATES[draw_random(sequence, 1) as usize % STATES.len()].into(),
            })),
            1..=3 => EventKind::Auction(Auction {
                id: FIRST_ID + 3 * group_index + offset - 1,
                seller: choose_id(sequence, 0, group_index, 4, 1000),
                category: 10 + u64::from(draw_random(sequence, 2) % 5),
                reserve: 100 + u64::from(draw_random(sequence, 3) % 1_000_000),
            }),
            _ => EventKind::Bid(Bid {
                auction: choose_id(sequence, 0, 3 * group_index + 2, 2, 100),
                bidder: choose_id(sequence, 2, group_index, 4, 1000),
                price: 100 + u64::from(draw_random(sequence, 4) % 1_000_000),
            }),
        };
        Self { time: 1_700_000_000_000 + (sequence / 10) as i64, kind }
    }

    pub fn into_person(self) -> Option<Person> {
        if let EventKind::Person(person) = self.kind { Some(*person) } else { None }
    }

    pub fn auction(&self) -> Option<Auction> {
        if let EventKind::Auction(auction) = self.kind { Some(auction) } else { None }
    }

    pub fn bid(&self) -> Option<Bid> {
        if let EventKind::Bid(bid) = self.kind { Some(bid) } else { None }
    }
}

/// Returns the current hot id or, with probability `1 / hot_ratio`, one of the latest `active_count` ids.
#[inline]
fn choose_id(sequence: u64, draw_index: u64, latest_index: u64, hot_ratio: u32, active_count: u64) -> u64 {
    if !draw_random(sequence, draw_index).is_multiple_of(hot_ratio) {
        return FIRST_ID + latest_index / 100 * 100;
    }
    FIRST_ID + latest_index
        - u64::from(draw_random(sequence, draw_index + 1) % active_count.min(latest_index + 1) as u32)
}

/// Returns the event's pseudorandom number at `draw_index`: the top 31 bits of SplitMix64.
#[inline]
fn draw_random(sequence: u64, draw_index: u64) -> u32 {
    let z = (8 * sequence + draw_index + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    (z >> 33) as u32
}
