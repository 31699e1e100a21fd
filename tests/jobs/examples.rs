//! Runs the examples on their sample data.

use crate::support::{Sandbox, assert_running_counts, sort_lines, split_lines, wait_until};

fn get_sample_path(name: &str) -> String {
    format!("{}/examples/data/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn prices_each_order_once_across_runs() {
    let sandbox = Sandbox::new();
    sandbox.append_file("in/orders.jsonl", std::fs::read(get_sample_path("orders.jsonl")).unwrap());
    let products_path = get_sample_path("products.csv");
    let run_job = |worker_count| {
        let flags = ["--orders", "in", "--products", &products_path, "--output", "out", "--rejects", "rejects"];
        sandbox.run_job("priced_orders", &[&flags[..], &["--workers", worker_count]].concat()).assert_exit(0, &[]).log
    };
    let log = run_job("2");
    assert_eq!(log.matches("orders.jsonl, line 4: invalid type").count(), 1, "{log}");
    assert!(log.lines().last().unwrap().contains("1 dead letter in `orders`"), "{log}");
    sandbox.append_file("in/orders.jsonl", "{\"id\": 5, \"product\": \"cup\", \"quantity\": 4}\n");
    sandbox.append_file("in/orders.jsonl", "{\"id\": 6, \"product\": \"tea\", \"quantity\": 1}\n");
    run_job("3");
    assert_eq!(
        sort_lines(sandbox.read_output("out")),
        [
            r#"{"id":1,"product":"tea","name":"Green tea","total_cents":900}"#,
            r#"{"id":2,"product":"pot","name":"Teapot, 1 litre","total_cents":2400}"#,
            r#"{"id":4,"product":"spoon","name":null,"total_cents":null}"#,
            r#"{"id":5,"product":"cup","name":"Cup","total_cents":2200}"#,
            r#"{"id":6,"product":"tea","name":"Green tea","total_cents":450}"#,
        ]
    );
    let dead_letters = sandbox.read_output("rejects");
    let [dead_letter] = &dead_letters[..] else { panic!("expected one dead letter, got {dead_letters:?}") };
    let dead_letter: serde_json::Value = serde_json::from_str(dead_letter).unwrap();
    assert_eq!(dead_letter["raw"], r#"{"id": 3, "product": "cup", "quantity": "a few"}"#);
    assert!(dead_letter["position"].as_str().unwrap().ends_with("orders.jsonl, line 4"), "{dead_letter}");
}

#[test]
fn loads_large_lookup_table_before_first_order() {
    let sandbox = Sandbox::new();
    let rows: String = (0..100_000).map(|id| format!("p{id},a product with a long name,{id}\n")).collect();
    sandbox.append_file("products.csv", format!("id,name,cents\n{rows}"));
    sandbox.append_file("orders.jsonl", r#"{"id": 1, "product": "p99999", "quantity": 1}"#);
    let arguments = ["--orders", "orders.jsonl", "--products", "products.csv", "--workers", "2"];
    let stdout = sandbox.run_job("priced_orders", &arguments).assert_exit(0, &[]).stdout;
    assert!(stdout.contains(r#""total_cents":99999"#), "{stdout}");
}

#[test]
fn detects_fraud_in_event_time_order() {
    let output = Sandbox::new().run_job("fraud", &["--input", &get_sample_path("payments.jsonl")]).assert_exit(0, &[]);
    assert_eq!(
        sort_lines(split_lines(&output.stdout)),
        [
            r#"{"card":"A","tested_at":1700000000000,"used_at":1700000030000,"cents":75000}"#,
            r#"{"card":"D","tested_at":1700000040000,"used_at":1700000045000,"cents":60000}"#,
        ]
    );
}

#[test]
fn partitions_archive_into_one_directory_per_day() {
    let sandbox = Sandbox::new();
    let arguments = ["--input", &get_sample_path("visits.jsonl"), "--output", "out", "--workers", "1"];
    sandbox.run_job("archive", &arguments).assert_exit(0, &[]);
    let header = "time,user,page";
    assert_eq!(
        sandbox.read_output("out/date=2024-01-31"),
        [header, "1706659200000,u1,/", "1706745599999,u2,/prices", "1706700000000,u3,/"]
    );
    assert_eq!(sandbox.read_output("out/date=2024-02-01"), [header, "1706745600000,u1,/docs"]);
    assert_eq!(sandbox.read_output("out/date=2024-02-02"), [header, "1706832000000,u2,\"/search?q=a,b\""]);
    assert_eq!(sandbox.list_output_files("out").len(), 3);
}

#[test]
fn custom_connectors_detect_lost_checkpoints() {
    let sandbox = Sandbox::new();
    let input_path = get_sample_path("meters.txt");
    let run_job = || sandbox.run_job("custom_connectors", &["--file", &input_path, "--folder", "out"]);
    run_job().assert_exit(0, &[]);
    assert_eq!(sort_lines(sandbox.read_output("out")), ["east 1500", "north 12", "north 42", "south 7", "south 8"]);
    std::fs::remove_dir_all(sandbox.path(".checkpoints")).unwrap();
    run_job().assert_exit(1, &["reset"]);
}

#[test]
fn custom_connectors_deliver_exactly_once_across_kills() {
    let sandbox = Sandbox::new();
    let meters: Vec<String> = (0..60_000).map(|index| format!("m{}", index % 97)).collect();
    sandbox.append_file("meters.txt", meters.iter().map(|meter| format!("{meter:8}      1\n")).collect::<String>());
    let build_arguments =
        |worker_count| ["--file", "meters.txt", "--folder", "out", "--interval", "10ms", "--workers", worker_count];
    for worker_count in ["1", "3", "2"] {
        let previous_file_count = sandbox.list_output_files("out").len();
        let mut job = sandbox.start_job("custom_connectors", &build_arguments(worker_count));
        wait_until("the job publishes output or exits", || {
            job.has_exited() || sandbox.list_output_files("out").len() > previous_file_count
        });
        job.kill();
    }
    sandbox.run_job("custom_connectors", &build_arguments("2")).assert_exit(0, &[]);
    let rows: Vec<String> = sandbox.read_output("out").iter().map(|row| row.replace(' ', ",")).collect();
    assert_running_counts(&meters.join(" "), &rows);
}
