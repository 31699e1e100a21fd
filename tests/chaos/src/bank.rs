//! Moves money between accounts. `harness/chaos/model.py` computes the expected output.
//!
//! A transfer debits the payer at its timestamp. Its credit is kept in state until a timer fires. Each account applies
//! its postings in timestamp order, so a lost or duplicated posting changes every later balance.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use stream_job::prelude::*;

const INITIAL_BALANCE_CENTS: i64 = 1_000_000;
const CLEARING_DELAY_MILLIS: i64 = 300;
const MAX_OUT_OF_ORDERNESS: Duration = Duration::from_millis(50);
const STATEMENT_PERIOD: Duration = Duration::from_millis(100);

#[derive(JobConfig)]
struct Config {
    /// Rows of id, time, payer, payee and cents. A row without cents only advances the watermark.
    transfers: Input,
    /// The output for the ledger entries.
    ledger: Output,
    /// A second output for the same entries.
    archive: Output,
    /// The output for the entry count and the sum of each account and period.
    statements: Output,
}

#[derive(Serialize, Deserialize)]
struct Transfer {
    id: u64,
    time: i64,
    payer: u32,
    payee: u32,
    cents: i64,
}

/// The debit or the credit of a transfer.
#[derive(Serialize, Deserialize)]
struct Posting {
    transfer: u64,
    time: i64,
    account: u32,
    cents: i64,
}

/// A posting with the balance that results from it.
#[derive(Clone, Serialize, Deserialize)]
struct Entry {
    account: u32,
    time: i64,
    transfer: u64,
    cents: i64,
    balance: i64,
}

#[stream_job(name = "bank")]
fn main(job: &Job, config: &Config) {
    let watermarks = WatermarkStrategy::for_bounded_out_of_orderness(MAX_OUT_OF_ORDERNESS);
    let transfers = job
        .source("transfers", &config.transfers, Csv.without_header())
        .assign_timestamps_and_watermarks(|transfer: &Transfer| transfer.time, watermarks)
        .filter(|transfer| transfer.cents > 0);

    let (entries, copies) = apply_postings(split_transfers(transfers)).fork();
    let (ledger, archive) = copies.fork();
    ledger.sink("ledger", &config.ledger, Csv);
    archive.sink("archive", &config.archive, Csv);

    let (statements, progress) = entries
        .key_by(|entry| entry.account)
        .window(TumblingEventTimeWindows::of(STATEMENT_PERIOD))
        .fold("periods", |(count, cents): &mut (u64, i64), entry| {
            *count += 1;
            *cents += entry.cents;
        })
        .map(|(account, window, (count, cents))| (account, window.start, count, cents))
        .fork();
    statements.sink("statements", &config.statements, Csv.rolling("1mb", "1s"));
    progress
        .map(|(_, start, ..)| start)
        .window_all(TumblingEventTimeWindows::of(STATEMENT_PERIOD))
        .aggregate("closed", Count)
        .map(|((), window, _)| format!("closed the period at {}", window.start))
        .sink("progress", &Output::Stdout, Lines);
}

/// Emits the debit of each transfer immediately, and its credit `CLEARING_DELAY_MILLIS` later in event time.
fn split_transfers(transfers: Stream<Transfer>) -> Stream<Posting> {
    let mut clearing = transfers.key_by(|transfer| transfer.payer).process("clearing");
    let pending_credits = clearing.map_state::<i64, Vec<Posting>>("pending-credits");
    clearing
        .on_timer(move |timer, ctx, out| out.extend(pending_credits.remove(ctx, &timer.time).unwrap_or_default()))
        .process_element(move |Transfer { id, time, payer, payee, cents }, ctx, out| {
            out.push(Posting { transfer: id, time, account: payer, cents: -cents });
            let credit_time = time + CLEARING_DELAY_MILLIS;
            let credit = Posting { transfer: id, time: credit_time, account: payee, cents };
            pending_credits.modify(ctx, &credit_time, |credits| credits.get_or_insert_default().push(credit));
            ctx.register_event_time_timer(credit_time);
        })
}

/// Applies each account's postings to its balance, ordered by timestamp and transfer id.
fn apply_postings(postings: Stream<Posting>) -> Stream<Entry> {
    let mut accounts = postings.key_by(|posting| posting.account).process("accounts");
    let balances = accounts.value_state::<i64>("balance");
    let pending_postings = accounts.list_state::<Posting>("pending-postings");
    accounts
        .on_timer(move |timer, ctx, out| {
            let (mut due_postings, future_postings): (Vec<_>, _) =
                pending_postings.take(ctx).into_iter().partition(|posting| posting.time <= timer.time);
            pending_postings.add_all(ctx, future_postings);
            due_postings.sort_by_key(|posting| (posting.time, posting.transfer));
            for Posting { transfer, time, account, cents } in due_postings {
                let balance = balances.value(ctx).unwrap_or(INITIAL_BALANCE_CENTS) + cents;
                balances.update(ctx, balance);
                out.push(Entry { account, time, transfer, cents, balance });
            }
        })
        .process_element(move |posting, ctx, _out| {
            ctx.register_event_time_timer(posting.time);
            pending_postings.add(ctx, posting);
        })
}
