//! Tests of CSV decoding, encoding and framing.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Csv;
use super::parser::{RowParser, find_complete_rows_length};
use crate::Text;
use crate::io::{Block, Decode, Decoded, Encode, count_lines};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Order {
    order_id: u32,
    city: Text,
    price: Option<f64>,
    paid: bool,
}

fn create_orders() -> [Order; 2] {
    [
        Order { order_id: 1, city: "Rome, IT".into(), price: Some(1250.0), paid: true },
        Order { order_id: 2, city: "Zürich".into(), price: None, paid: false },
    ]
}

/// Returns the records of `file`, and the error errors of its bad records followed by any fatal error.
fn decode_file<T: DeserializeOwned>(format: Csv, file: &str) -> (Vec<T>, Vec<String>) {
    let header_length = Decode::<T>::framing(&format).header_length(file.as_bytes()).unwrap_or(file.len());
    let (header, bytes) = file.as_bytes().split_at(header_length);
    let line = count_lines(header) + 1;
    let block = Block { file: "a".into(), offset: 0, line, header: header.into(), bytes: bytes.into() };
    let mut output = Decoded::default();
    let fatal_error = format.decode_block(&block, &mut output).err();
    let row_errors = output.bad_records.iter().map(|record| format!("{}: {}", record.position, record.cause));
    (output.records, row_errors.chain(fatal_error).collect())
}

fn collect_errors<T: DeserializeOwned>(file: &str) -> Vec<String> {
    decode_file::<T>(Csv, file).1
}

/// Returns the header row, if any, and the row of `record`.
fn encode_record<T: Serialize>(format: Csv, record: T) -> Result<String, String> {
    let mut output = Vec::new();
    format.header(&record, &mut output)?;
    if !output.is_empty() {
        output.push(b'\n');
    }
    format.encode(&record, &mut output)?;
    Ok(String::from_utf8(output).unwrap())
}

#[test]
fn decodes_spreadsheet_export_variants_identically() {
    for file in [
        "order_id,city,price,paid\n1,\"Rome, IT\",1250,true\n2,Zürich,,false\n",
        "Order ID ;CITY;Price;Paid\r\n1;Rome, IT;1.25E3;TRUE\r\n\r\n  \r\n2;Zürich;;False\r\n;;;",
        "\npaid\tnote\tcity\tprice\torderId\ryes\t5\" nail\tRome, IT\t1250\t1.0\rno\t\tZürich\t\t2\r",
        "order_id, city, price, paid,\n1, \"Rome, IT\" , 1250, true,\n2,  Zürich , , false\n",
        "sep=:\n\"\":\"order_id\":\"city\":\"price\":\"paid\"\n0:\"1\":\"Rome, IT\":\"1250\":\"1\"\n\"\":\"\"\n1:2:Zürich:\"\":0\n",
    ] {
        assert_eq!(decode_file::<Order>(Csv, file), (create_orders().to_vec(), Vec::new()), "{file}");
    }
    assert_eq!(
        decode_file::<Order>(Csv.without_header(), "1,\"Rome, IT\",1250,true\n2,Zürich,,false").0,
        create_orders()
    );
    assert_eq!(decode_file::<(Text, (u8, char))>(Csv.with_header(), "a;b;c\nx;1;y").0, [("x".into(), (1, 'y'))]);
}

#[test]
fn reports_cause_of_ambiguous_or_malformed_input() {
    let header = "order_id,city,price,paid\n";
    for (file, expected) in [
        (
            format!("{header}1,\"a\nb\",2,true\n1,a,2,5,true"),
            "a, line 4: the row has 5 values, but the header row has 4",
        ),
        (format!("{header}1,a,2"), "no value for column \"paid\""),
        (format!("{header}1.000,a,2,true"), "in column \"order_id\", \"1.000\" is not an integer"),
        (format!("{header}1,a,\"1,5\",true"), "\"1,5\" is not a number"),
        (format!("{header},a,1,true"), "the value is empty"),
        (format!("{header}1,a,2,\"true\n2,b,3,false\n"), "line 2: a quotation mark opens a value and is never closed"),
        (format!("{header}1,\"a\"b,2,true"), "text follows a quoted value"),
        (format!("Orders\n\n{header}"), "the first row, \"Orders\", contains none of the expected columns"),
        ("order_id,paid\n1,true".into(), "the header has no column `city`"),
        ("order_id,City,CITY\n".into(), "two columns named \"city\""),
        ("order_id,\"city\n1,a\n".into(), "in the header row is never closed"),
    ] {
        let errors = collect_errors::<Order>(&file);
        assert!(errors.len() == 1 && errors[0].contains(expected), "{file}: {errors:?}");
    }
    assert!(
        collect_errors::<(u8, chrono::NaiveDate)>("1,31/01/2024")[0].contains(r#"column 2, "31/01/2024" cannot be"#)
    );
    assert!(collect_errors::<(Text, u8)>("a;1")[0].contains("use `Csv.separator(';')`"));
    assert!(collect_errors::<(Text, u8)>("a,1,2")[0].contains("the row has 3 values, but the record type has 2"));
    assert_eq!(Decode::<(u8, u8)>::decode(&Csv, b"1,2\n3,4").unwrap_err(), "the record has more than one row");
}

#[test]
fn fails_file_on_missing_column_only_if_all_rows_require_it() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(tag = "kind")]
    enum Kind {
        View,
        Sale { cents: u32 },
    }
    #[derive(Debug, PartialEq, Deserialize)]
    struct Dated<T> {
        day: chrono::NaiveDate,
        #[serde(flatten)]
        payload: T,
    }
    // A fatal error stops decoding, so it is the only one. Unlike the error of a row, it has no position prefix.
    let assert_fatal_error = |errors: Vec<String>, column: &str| {
        let expected_prefix = format!("the header has no column `{column}`");
        assert!(errors.len() == 1 && errors[0].starts_with(&expected_prefix), "{errors:?}");
    };
    assert_fatal_error(collect_errors::<Order>("order_id,town,paid\n1,a,true\n2,b,true"), "city");
    assert_fatal_error(collect_errors::<Dated<Order>>("day,order_id,city\n2024-01-31,1,a\n2024-01-31,2,b"), "paid");
    assert_fatal_error(collect_errors::<Dated<Kind>>("date,kind\n2024-01-31,Sale\n2024-01-31,View"), "day");
    assert_fatal_error(collect_errors::<Dated<Kind>>("day,sort\n2024-01-31,Sale\n2024-01-31,View"), "kind");

    let (records, errors) = decode_file::<Dated<Kind>>(Csv, "day,kind\n2024-01-31,Sale\n2024-01-31,View");
    assert_eq!(records.into_iter().map(|record| record.payload).collect::<Vec<_>>(), [Kind::View]);
    assert_eq!(errors, [r#"a, line 2: the header has no column `cents`, only "day, kind""#]);
}

#[test]
fn decodes_all_columns_into_map_and_keeps_codes_as_strings() {
    let rows = decode_file::<BTreeMap<String, serde_json::Value>>(Csv, "a;b;c;d\n007;7;1e5;1.5").0;
    assert_eq!(serde_json::to_string(&rows).unwrap(), r#"[{"a":"007","b":7,"c":"1e5","d":1.5}]"#);
}

#[test]
fn flattens_nested_records_and_keeps_columns_of_skipped_fields() {
    #[derive(Serialize)]
    struct Total {
        order: Order,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<u8>,
        sum: i128,
    }
    let [order, _] = create_orders();
    assert_eq!(encode_record(Csv, ("a\"b", (1, -2.5), " c")).unwrap(), r#""a""b",1,-2.5," c""#);
    assert_eq!(
        encode_record(Csv.separator(';').with_header(), Total { order, note: None, sum: -3 }).unwrap(),
        "order_id;city;price;paid;note;sum\n1;Rome, IT;1250.0;true;;-3"
    );
    assert_eq!(encode_record(Csv.with_columns(&["a,b", "n"]), ("x", 1)).unwrap(), "\"a,b\",n\nx,1");
    assert!(encode_record(Csv.with_columns(&["a"]), ("x", 1)).unwrap_err().contains("the record has 2 values"));
    assert!(encode_record(Csv.with_header(), ("x", 1)).unwrap_err().contains("with_columns"));
    assert!(encode_record(Csv, BTreeMap::from([(1, 2)])).unwrap_err().contains("no fixed columns"));
}

#[test]
fn round_trips_random_rows_with_this_parser_and_csv_crate() {
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let separator = [',', '\t', ' ', '.'][rng.usize(..4)];
        let mut generate_string = || (0..rng.usize(..4)).map(|_| char::from(b"a,\" \t\n\r."[rng.usize(..8)])).collect();
        let record: (String, String) = (generate_string(), generate_string());
        let row = encode_record(Csv.separator(separator), &record).unwrap();
        assert_eq!(
            decode_file::<(String, String)>(Csv.separator(separator), &row).0,
            std::slice::from_ref(&record),
            "{row:?}"
        );
        let mut reference_reader =
            csv::ReaderBuilder::new().has_headers(false).delimiter(separator as u8).from_reader(row.as_bytes());
        assert_eq!(reference_reader.deserialize::<(String, String)>().next().unwrap().unwrap(), record);
    }
}

#[test]
fn finds_same_row_boundaries_in_framing_and_parser() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..20_000 {
        let bytes: Vec<u8> = (0..rng.usize(..16)).map(|_| b"a,\"\" \n\r"[rng.usize(..7)]).collect();
        let boundary = find_complete_rows_length(&bytes[..rng.usize(..=bytes.len())], b',');
        let parse_rows = |bytes| {
            let mut parser = RowParser::new(bytes, b',');
            std::iter::from_fn(|| parser.next_row()).map(|row| &bytes[row.range]).collect::<Vec<&[u8]>>()
        };
        let rows_of_both_blocks = [parse_rows(&bytes[..boundary]), parse_rows(&bytes[boundary..])].concat();
        assert_eq!(rows_of_both_blocks, parse_rows(&bytes), "{}", bytes.escape_ascii());
    }
}
