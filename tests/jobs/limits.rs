//! Records, state and names are accepted at their limits and rejected beyond them.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stream_job::ErrorKind;
use stream_job::io::{Block, Decode, Decoded};
use stream_job::prelude::*;
use stream_job::testing::TestJob;

use crate::support::{BACKENDS, Sandbox};

const MIB: usize = 1 << 20;

/// A recursive type. Each node adds one level of nesting.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct ListNode {
    link: u8,
    next: Option<Box<ListNode>>,
}

#[track_caller]
fn assert_contains(message: impl ToString, fragments: &[&str]) {
    let message = message.to_string();
    for fragment in fragments {
        assert!(message.contains(fragment), "the message does not contain {fragment:?}:\n{message}");
    }
}

/// Decodes `row` as line 2 of the file `in`. The error contains the position and the cause.
fn decode_row<T>(format: impl Decode<T>, header: &str, row: &str) -> Result<T, String> {
    let block = Block { file: "in".into(), line: 2, header: header.into(), bytes: row.into(), offset: 0 };
    let mut batch = Decoded::default();
    format.decode_block(&block, &mut batch)?;
    batch.records.pop().ok_or_else(|| format!("{}: {}", batch.bad_records[0].position, batch.bad_records[0].cause))
}

fn get_decode_error<T: Debug>(format: impl Decode<T>, header: &str, row: &str) -> String {
    decode_row(format, header, row).unwrap_err()
}

#[test]
fn stops_decompressing_at_record_size_limit() {
    let sandbox = Sandbox::new();
    let compress = |bytes: &[u8]| zstd::encode_all(bytes, 1).unwrap();
    // The second line decompresses to 100 GiB.
    sandbox.append_file("bomb", [compress(b"first\n"), compress(&vec![b'x'; MIB]).repeat(100 << 10)].concat());
    let fragments = ["bomb, line 2: the record is longer than the limit of 64 MiB", "split or remove it"];
    sandbox.run_job("word_count", &["--input", "bomb"]).assert_exit(1, &fragments);
}

#[test]
fn limits_zstd_window_size() {
    let run_with_window_log = |window_log: u32| {
        let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
        encoder.window_log(window_log).unwrap();
        encoder.write_all(b"word\n").unwrap();
        let sandbox = Sandbox::new();
        sandbox.append_file("in.zst", encoder.finish().unwrap());
        sandbox.run_job("word_count", &["--input", "in.zst"])
    };
    assert_eq!(run_with_window_log(27).assert_exit(0, &[]).stdout, "word,1\n");
    run_with_window_log(28).assert_exit(1, &["in.zst needs a zstd window above the limit of 128 MiB", "--long=27"]);
}

#[test]
fn limits_json_nesting_depth() {
    let nest_arrays = |depth: usize| "[".repeat(depth) + &"]".repeat(depth);
    assert!(decode_row::<Value>(Json, "", &nest_arrays(127)).is_ok());
    for depth in [128, 100_000] {
        let json = nest_arrays(depth);
        assert_contains(get_decode_error::<Value>(Json, "", &json), &["in, line 2", "limit of 127 levels", "flatten"]);
        assert_contains(Decode::<Value>::decode(&Json, json.as_bytes()).unwrap_err(), &["limit of 127 levels"]);
    }
    let with_deep_ignored_field = format!(r#"{{"link":1,"other":{}}}"#, nest_arrays(100_000));
    assert_eq!(decode_row::<ListNode>(Json, "", &with_deep_ignored_field).unwrap().link, 1);
}

#[test]
fn limits_csv_column_count_and_header_size() {
    let build_row =
        |column_count: usize| (0..column_count).map(|index| index.to_string()).collect::<Vec<_>>().join(",");
    assert_eq!(decode_row::<Vec<u32>>(Csv, "", &build_row(65_536)).unwrap().len(), 65_536);
    let oversized_row = build_row(65_537);
    let error = get_decode_error::<Vec<u32>>(Csv, "", &oversized_row);
    assert_contains(error, &["in, line 2", "limit of 65,536 values"]);
    let error = get_decode_error::<BTreeMap<String, u32>>(Csv, &oversized_row, "1");
    assert_contains(error, &["header row", "limit of 65,536 values"]);
    let error = get_decode_error::<ListNode>(Csv, &"LINK,".repeat(65_535), "1");
    assert_contains(error, &["two columns named \"link\""]);
    let error = get_decode_error::<ListNode>(Csv, &"x".repeat(4 * MIB + 1), "1");
    assert_contains(error, &["header row", "limit of 4 MiB"]);
}

#[test]
fn limits_csv_nesting_depth() {
    assert!(decode_row::<ListNode>(Csv.without_header(), "", &"1,".repeat(127)).is_ok());
    for node_count in [128, 60_000] {
        let error = get_decode_error::<ListNode>(Csv.without_header(), "", &"1,".repeat(node_count));
        assert_contains(error, &["limit of 127 levels"]);
    }
}

#[test]
fn truncates_long_value_in_error_message() {
    let message = get_decode_error::<u8>(Json, "", &format!("{:?}", "订".repeat(100_000)));
    assert!(message.len() < 1100);
    assert_contains(message, &["invalid type: string", "expected u8"]);
}

#[test]
fn fails_checkpoint_of_state_nested_too_deeply_to_restore() {
    let job = TestJob::new(|job| {
        let insert_node =
            |head: &mut ListNode, link| head.next = Some(Box::new(ListNode { link, next: head.next.take() }));
        job.test_source::<u8>("links").key_by(|_| 0).fold("chains", insert_node).map(|_| ()).test_sink("out");
    });
    for backend in BACKENDS {
        let mut harness = job.clone().backend(*backend).start();
        harness.feed("links", 1..=255u8).checkpoint().crash().restore();
        let head: ListNode = harness.state("chains", 0).unwrap();
        assert_eq!(std::iter::successors(Some(&head), |node| node.next.as_deref()).count(), 256);
        let error = harness.fails(|harness| harness.feed("links", [0u8]).checkpoint());
        assert_eq!(error.kind(), ErrorKind::Input);
        assert_contains(error, &["the state `chains`", "limit of 256 levels", "keep it flat"]);
    }
}

#[test]
#[ignore = "takes 1 GiB of memory"]
fn limits_state_size_per_key() {
    /// Serializes as the given number of zero bytes.
    #[derive(Clone, Default, Deserialize)]
    struct Zeros(usize);

    impl Serialize for Zeros {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            serializer.serialize_bytes(&vec![0; self.0])
        }
    }

    let job = TestJob::new(|job| {
        let add_zeros = |zeros: &mut Zeros, byte_count| zeros.0 += byte_count;
        job.test_source::<usize>("counts").key_by(|_| 0).fold("zeros", add_zeros).test_sink("out");
    });
    let error = job.start().fails(|harness| harness.feed("counts", [1024 * MIB]).checkpoint());
    assert_contains(error, &["the state `zeros`", "limit of 1 GiB", "spread it over more keys"]);
}

#[test]
fn limits_operator_name_length() {
    let start_with_name_length = |name_bytes| {
        TestJob::new(move |job| job.test_source::<u8>("in").test_sink(&"x".repeat(name_bytes))).try_start()
    };
    assert!(start_with_name_length(200).is_ok());
    assert_contains(start_with_name_length(201).err().unwrap(), &["cannot name a sink", "1 to 200 bytes"]);
}
