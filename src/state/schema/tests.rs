use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};

use super::*;
use crate::checkpoint::{Schema, Type};
use crate::state::Data;
use crate::text::Text;

/// Defines types that derive `Serialize` and `Deserialize`.
macro_rules! serde_types {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize)] $item)* };
}

serde_types! {
    struct Order { id: u64, note: Option<String>, kind: Kind }
    enum Kind { Free, Paid { cents: u32 }, Split(u8, bool) }
    struct ExtendedOrder { kind: MoreKinds, #[serde(default)] rank: u8, extra: Option<u8>, note: Option<Text>, id: Id }
    enum MoreKinds { Gift, Split(u8, bool), Paid { cents: u32 }, Free }
    struct Id(u64);
    struct AliasedOrder { #[serde(alias = "id", alias = "z")] number: u64, note: Option<String>, kind: Kind }
    struct UnaliasedOrder { number: u64, note: Option<String>, kind: Kind }
    struct RenamedOrder { id: u64, remark: Option<String>, kind: Kind }
    struct OrderWithNewFields { id: u64, note: Option<String>, kind: Kind, day: NaiveDate, rank: u8 }
    struct ReducedOrder { id: u64, note: Option<String>, kind: FewerKinds }
    enum FewerKinds { Paid { cents: i64 }, Split(bool, u8) }
    enum Tree<T> { Pair(Box<Tree<T>>, Box<Tree<T>>, T), Leaf }
    struct Dynamic<T> { any: serde_json::Value, #[serde(flatten)] flattened: T }
    struct WithDynamicField<T> { dynamic: Dynamic<Order>, fixed: T }
    enum Two { A, C }
    enum TwoWithAlias { #[serde(alias = "B")] A, C }
    enum TwoRenamed { #[serde(alias = "A")] Z, #[serde(other)] C }
    enum Three { A, B, C }
    struct Note { note: Option<String> }
    struct Remark { remark: Option<String> }
}

/// Returns the schema of `T`, after checking that it survives a JSON round trip.
fn trace_schema<T: Data>() -> Schema {
    let schema = TracedSchema::of::<T>().schema;
    assert_eq!(serde_json::from_str::<Schema>(&serde_json::to_string(&schema).unwrap()).unwrap(), schema);
    schema
}

fn compare_values<Old: Data, New: Data>() -> String {
    find_value_differences(&trace_schema::<Old>(), &trace_schema::<New>()).join("\n")
}

fn compare_keys<Old: Data, New: Data>() -> String {
    find_key_differences(&trace_schema::<Old>(), &trace_schema::<New>()).join("\n")
}

#[test]
fn accepts_lossless_changes() {
    assert_eq!(compare_values::<Order, ExtendedOrder>(), "");
    assert_eq!(compare_values::<Order, AliasedOrder>(), "");
    assert_eq!(compare_values::<AliasedOrder, UnaliasedOrder>(), "");
    assert_eq!(compare_values::<HashMap<Text, Vec<Order>>, BTreeMap<String, Vec<ExtendedOrder>>>(), "");
    assert_eq!(compare_keys::<(String, u64), (Text, Id)>(), "");
}

#[test]
fn reports_field_of_each_incompatible_change() {
    let cases = [
        (compare_values::<Order, RenamedOrder>(), "the field `note` was removed"),
        (compare_values::<AliasedOrder, Order>(), "the field `number` was removed"),
        (compare_values::<Order, OrderWithNewFields>(), "the field `rank` is new and needs"),
        (compare_values::<Order, ReducedOrder>(), "the variant `kind.Free` was removed"),
        (compare_values::<Order, ReducedOrder>(), "`kind.Paid.cents` was `u32` and is now `i64`"),
        (compare_values::<Order, ReducedOrder>(), "`kind.Split.0` was `u8` and is now `bool`"),
        (compare_values::<Vec<u8>, BTreeSet<u8>>(), "its type was `list of u8` and is now `set of u8`"),
        (compare_values::<NaiveDate, DateTime<Utc>>(), "`NaiveDate as string` and is now `DateTime as string`"),
        (compare_values::<(DateTime<Utc>, u8), (DateTime<Utc>, i8)>(), "`1` was `u8`"),
        (compare_values::<BTreeMap<NaiveDate, u8>, BTreeMap<NaiveDate, i8>>(), "`[]` was `u8`"),
        (compare_values::<Tree<u8>, Tree<i8>>(), "`Pair.2` was `u8`"),
        (compare_values::<WithDynamicField<u8>, WithDynamicField<i8>>(), "`fixed` was `u8`"),
        (compare_keys::<Kind, MoreKinds>(), "the variant `Free` has moved"),
        (compare_keys::<Order, OrderWithNewFields>(), "the field `day` is new"),
    ];
    for (differences, expected) in cases {
        assert!(differences.contains(expected), "{expected:?} is not in {differences:?}");
    }
}

#[test]
fn treats_variant_alias_as_same_variant() {
    assert_eq!(compare_keys::<TwoWithAlias, Three>(), "the variant `B` has moved\nthe variant `C` has moved");
    assert_eq!(compare_keys::<Three, TwoWithAlias>(), "the variant `B` has moved\nthe variant `C` has moved");
    assert_eq!([compare_keys::<Two, TwoWithAlias>(), compare_keys::<Two, TwoRenamed>()], ["", ""]);
    assert_eq!([compare_values::<TwoWithAlias, Three>(), compare_values::<Three, TwoWithAlias>()], ["", ""]);
    assert!(compare_values::<TwoRenamed, Two>().contains("the variant `Z` was removed"));
}

#[test]
fn traces_only_dynamic_types_as_opaque() {
    let is_opaque = |schema: Schema| schema.contains_type(&|nested| *nested == Type::Opaque);
    assert!(is_opaque(trace_schema::<WithDynamicField<u8>>()));
    assert!(!is_opaque(trace_schema::<(Tree<OrderWithNewFields>, std::time::Duration, std::net::IpAddr, u8)>()));
}

#[test]
fn rejects_invalid_key_and_value_types() {
    assert!(TracedSchema::of::<(u8, HashMap<u8, u8>)>().validate_as_key().is_some());
    assert!(TracedSchema::of::<Dynamic<Note>>().validate_as_key().is_some());
    assert!(TracedSchema::of::<(BTreeSet<NaiveDate>, Order)>().validate_as_key().is_none());
    assert!(TracedSchema::of::<Vec<Option<()>>>().validate_as_value().is_some());
    assert!(TracedSchema::of::<Option<(Option<u8>,)>>().validate_as_value().is_none());
}

#[test]
fn detects_data_loss_in_stored_values_of_opaque_type() {
    let value = Dynamic { any: 1.into(), flattened: Note { note: Some("fragile".into()) } };
    let encoded = rmp_serde::to_vec_named(&value).unwrap();
    let convert_to = |layout: ValueLayout| {
        let conversions = Conversions([(0, Some(Conversion::new_lossless("orders", &layout)))].into());
        conversions.apply(0, &encoded, &mut Vec::new()).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(convert_to(ValueLayout::of::<serde_json::Value>()), Ok(()));
    assert_eq!(
        convert_to(ValueLayout::of::<Dynamic<Remark>>()).unwrap_err(),
        "`orders`: this build would lose the stored field `note`"
    );
}
