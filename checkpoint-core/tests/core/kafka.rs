//! The rules for librdkafka's properties.

use crate::support::{
    assert_contains_all, create_resolver, expect_error, find_resolved, launch_with_profile, resolve_settings,
};

#[test]
fn rejects_reserved_or_invalid_property() {
    for (name, value, expected) in [
        ("kafka.client.bootstrap.servers", "k1:9092", "URL names the brokers"),
        ("kafka.client.metadata.broker.list", "${BROKERS}", "URL names the brokers"),
        ("kafka.for.out.transactional.id", "a", "derived from the job id"),
        ("kafka.for.in.Auto.Offset.Reset", "latest", "`?start=`"),
        ("kafka.client.enable.auto.commit", "true", "after each checkpoint"),
        ("kafka.for.out.expired.marker", "pubish", "did you mean `publish`?"),
    ] {
        let resolver = create_resolver().set("path", "/data").set(name, value);
        assert_contains_all(&resolver.verify()[0].to_string(), &[expected]);
        let launch = launch_with_profile("prod").variable("BROKERS", "k1:9092");
        assert_contains_all(&expect_error::<()>(&resolver, &launch), &[expected]);
    }
}

#[test]
fn normalizes_allowed_value_of_validated_property() {
    let resolver =
        create_resolver().set("kafka.client.enable.auto.commit", "False").set("kafka.client.expired.marker", "Skip");
    let properties = resolve_settings(&resolver, &launch_with_profile("local")).kafka.client_properties;
    assert_eq!(properties["enable.auto.commit"], "false");
    assert_eq!(properties["expired.marker"], "skip");
}

#[test]
fn treats_misspelled_secret_property_as_secret() {
    let launch_with_property =
        |property: &str| launch_with_profile("local").flag(&format!("kafka.client.{property}"), "CANARY");
    for property in [
        "sasl.pasword",
        "sasl.passwd",
        "ssl.key.passwrod",
        "sasl.oauthbearer.client.secert",
        "sasl.jass.config",
        "ssl.key.pme",
    ] {
        let message = expect_error::<()>(&create_resolver(), &launch_with_property(property));
        assert_contains_all(&message, &["no flag takes a secret"]);
    }
    for property in ["socket.timeout.ms", "security.protocol", "ssl.ca.pem", "ssl.key.location", "sasl.mechanism"] {
        let settings = resolve_settings(&create_resolver(), &launch_with_property(property));
        assert_eq!(settings.kafka.client_properties[property], "CANARY");
    }
}

#[test]
fn masks_sasl_username_only_in_its_own_setting() {
    let resolver = create_resolver().set("path", "/data/orders").set("kafka.client.sasl.username", "${USER}");
    let settings = resolve_settings(&resolver, &launch_with_profile("prod").variable("USER", "orders"));
    assert_eq!(find_resolved(&settings, "kafka.client.sasl.username").value, "******");
    assert_eq!(find_resolved(&settings, "name").value, "orders");
    assert_eq!(find_resolved(&settings, "path").value, "/data/orders");
    assert_eq!(settings.kafka.client_properties["sasl.username"], "orders");
}
