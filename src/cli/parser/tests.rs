use std::ffi::OsString;

use checkpoint_core::{ConfigReader, Field, FieldKind, JobConfig, ProfileResolver};

use super::{Action, parse_arguments};
use crate::cli::invocation::Invocation;
use crate::cli::program::Program;
use crate::{ErrorKind, Result};

const COMMAND_NAMES: [&str; 10] =
    ["config", "check", "checkpoints", "savepoint", "schema", "restore", "reset", "state", "completions", "help"];

const fn define_field(key: &'static str, kind: FieldKind, help: &'static str) -> Field {
    Field { key, help, kind, is_option: true, default: None, has_type_default: false, range: None, nested: &[] }
}

struct TestConfig;

impl JobConfig for TestConfig {
    const FIELDS: &'static [Field] = &[
        Field { is_option: false, ..define_field("shop", FieldKind::Text, "The shop's\nname.") },
        Field { default: Some("HIDDEN"), ..define_field("token", FieldKind::Secret, "") },
        Field { is_option: false, default: Some("-1"), ..define_field("start_offset", FieldKind::I64, "") },
        Field { is_option: false, has_type_default: true, ..define_field("labels", FieldKind::Other, "") },
        define_field("_unused", FieldKind::Text, ""),
        // The name of a flag of several commands.
        define_field("format", FieldKind::Text, ""),
        // Reserved names, which the resolver rejects.
        define_field("interval", FieldKind::Text, ""),
        define_field("follow", FieldKind::Bool, ""),
    ];

    fn read(_: &mut ConfigReader<'_>) -> Option<Self> {
        Some(Self)
    }
}

fn create_program() -> Program {
    Program::new(ProfileResolver::new("orders"), |_, _: &TestConfig| ()).about("Sums orders.").version("1.2.3")
}

/// Parses `line`, in which spaces separate the arguments and `~` is a space within an argument.
fn parse_line<'a>(program: &'a Program, line: &str) -> Result<Action<'a>> {
    let arguments = line.split(' ').filter(|argument| !argument.is_empty()).map(|argument| argument.replace('~', " "));
    parse_arguments(program, ["bin/job".to_owned()].into_iter().chain(arguments).map(OsString::from))
}

#[track_caller]
fn parse_invocation<'a>(program: &'a Program, line: &str) -> Invocation<'a> {
    let Action::Execute(_, invocation) = parse_line(program, line).unwrap() else { panic!("`{line}` prints text") };
    invocation
}

#[track_caller]
fn parse_printed_text(line: &str) -> String {
    let Action::Print(text) = parse_line(&create_program(), line).unwrap() else { panic!("`{line}` prints nothing") };
    text
}

#[track_caller]
fn parse_error_message(line: &str) -> String {
    let Err(error) = parse_line(&create_program(), line) else { panic!("`{line}` was accepted") };
    assert_eq!(error.kind(), ErrorKind::Settings, "{line}");
    error.to_string()
}

#[test]
fn collects_settings_in_every_spelling() {
    let program = create_program();
    for (line, expected) in [
        ("--interval 3s --workers=2", "interval=3s workers=2"),
        ("--MIN_PAUSE 1s --Flink_Conf=a=b", "min-pause=1s flink-conf=a=b"),
        ("--keep 1 --shop a config --keep 2", "keep=1 shop=a keep=2"),
        ("--keep 1 --shop a --keep 2", "keep=1 shop=a keep=2"),
        ("--path checkpoints --shop run check", "path=checkpoints shop=run"),
        ("--start-offset -7 --shop -p --name=--x --labels=", "start-offset=-7 shop=-p name=--x labels="),
        ("--incremental --status.public no", "incremental=true status.public=no"),
        ("--incremental config --status.public", "incremental=true status.public=true"),
        (
            "--kafka.client.linger.ms 5 check --Kafka.Client.Linger.Ms=6",
            "kafka.client.linger.ms=5 kafka.client.linger.ms=6",
        ),
        ("check --kafka.for.orders.acks -1", "kafka.for.orders.acks=-1"),
        ("--labels.Team a --fs.checkpoint.path b --_unused c", "labels.Team=a fs.checkpoint.path=b _unused=c"),
        ("--format csv config --format json", "format=csv"),
    ] {
        let flags = parse_invocation(&program, line).setting_flags;
        let actual: Vec<String> = flags.iter().map(|(name, value)| format!("{name}={value}")).collect();
        assert_eq!(actual.join(" "), expected, "{line}");
    }
}

#[test]
fn parses_command_flags_and_positional_arguments() {
    let program = create_program();
    let run = parse_invocation(&program, "--Keep_Windows_Open");
    assert!(run.has_flag("keep-windows-open") && !run.has_flag("fresh"));

    let state = parse_invocation(&program, "state --KEY -7 config --format=JSON");
    assert_eq!(["NAME", "key", "format"].map(|id| state.get_value(id)), [Some("config"), Some("-7"), Some("JSON")]);
    assert_eq!(parse_invocation(&program, "restore -- --Min_Pause").get_value("PATH"), Some("--Min_Pause"));
}

#[test]
fn lists_commands_and_settings_in_root_help() {
    let help = parse_printed_text("--help");
    let single_line = help.split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in [
        "orders: Sums orders.",
        "Usage: job [OPTIONS] [COMMAND]",
        "--shop <TEXT> The shop's name. [required]",
        "--start-offset <NUMBER> [default: -1]",
        "--token <REFERENCE> [secret: set STREAM_JOB_TOKEN]",
        "--incremental [<BOOL>]",
        "--kafka.client.* <TEXT>",
        "[default: $AWS_REGION or $AWS_DEFAULT_REGION]",
        "Profiles: local, prod",
    ] {
        assert!(single_line.contains(expected), "`{expected}` is not in:\n{help}");
    }
    for name in COMMAND_NAMES {
        assert!(help.lines().any(|line| line.split_whitespace().next() == Some(name)), "{help}");
    }
    assert!(help.matches("[required]").count() == 1 && !help.contains("HIDDEN"), "{help}");
    for line in ["-h", "help", "help --profile prod", "--bogus --help", "--interval -h", "--kafka.client.acks 1 -h"] {
        assert_eq!(parse_printed_text(line), help, "{line}");
    }
}

#[test]
fn prints_help_for_each_command() {
    for name in COMMAND_NAMES {
        let help = parse_printed_text(&format!("help {name}"));
        assert!(help.contains(&format!("Usage: job {name} ")) && help.contains("--profile <NAME>"), "{help}");
        assert!(!help.contains("--interval") && !help.contains("--follow"), "{help}");
        for line in [format!("{name} --help"), format!("--keep 1 {name} --bogus -h")] {
            assert_eq!(parse_printed_text(&line), help, "{line}");
        }
    }
    assert!(parse_printed_text("reset --help").contains("--delete"));
}

#[test]
fn prints_version_despite_other_arguments() {
    for line in ["--version", "restore -V", "--bogus --version"] {
        assert_eq!(parse_printed_text(line), concat!("orders 1.2.3 (stream-job ", env!("CARGO_PKG_VERSION"), ")\n"));
    }
}

#[test]
fn generates_completions_for_each_shell() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = parse_printed_text(&format!("completions {shell}"));
        for expected in ["savepoint", "verify", "start-offset", "rocksdb.log-size"] {
            assert!(script.contains(expected), "`{expected}` is not in the script for {shell}");
        }
        assert!(!script.contains("kafka.for.") && !script.contains("HIDDEN"), "{shell}");
    }
}

#[test]
fn generates_completions_for_executable_with_space_in_name() {
    let arguments = ["job copy", "completions", "bash"].map(OsString::from);
    assert!(matches!(parse_arguments(&create_program(), arguments), Ok(Action::Print(_))));
}

#[test]
fn explains_usage_errors() {
    for (line, expected) in [
        ("--keep 1 confg", "argument 3 is not a command\n  help: did you mean `config`?"),
        ("help confg", "invalid value for `COMMAND`\n  help: did you mean `config`?"),
        ("completions zhs", "invalid value for `SHELL`\n  help: did you mean `zsh`?"),
        ("check --format jsno", "invalid value for `--format`\n  help: did you mean `json`?"),
        ("--incremental --frsh", "unknown flag `--frsh`\n  help: did you mean `--fresh`?"),
        ("check --profil x", "did you mean `--profile`?"),
        ("--parallelism 2", "did you mean `workers`?"),
        ("--kafka.acks 1", "`kafka.client.`"),
        ("--keep", "`--keep` needs a value"),
        ("--keep --fresh", "`--keep` needs a value"),
        ("check --format", "`--format` needs a value"),
        ("--fresh=no", "`--fresh` takes no value"),
        ("reset --delete --DELETE", "`--delete` is given twice"),
        ("check --format text --format json", "`--format` is given twice"),
        ("--key 1 state", "the syntax is `JOB state [NAME] [--key KEY] [--format FORMAT]`"),
        ("reset --fresh", "the syntax is `JOB [--fresh] [--follow] [--keep-windows-open]`"),
        ("--follow check", "`check` does not take `--follow`"),
        ("restore", "too few arguments\n  help: the syntax is `JOB restore PATH [--format FORMAT]`"),
        ("--shop a restore a a --keep 1", "too many arguments: argument 5 is unexpected"),
        ("--shop -x -host a", "argument 3 is not a valid flag: a flag starts with two dashes"),
        ("-hV", "invalid command line"),
        ("run", "no command"),
        ("-p 2", "`--workers N`"),
        ("-s a", "`restore PATH`"),
        ("--follow --fromSavepoint a", "`restore PATH`"),
    ] {
        let message = parse_error_message(line);
        assert!(message.contains(expected), "`{line}` gives: {message}");
    }
}

#[test]
fn omits_values_from_every_usage_error() {
    let templates = [
        "@",
        "-@",
        "-- @",
        "-- --@",
        "obs.sk=@",
        "--obs.sk= @",
        "--obs.sk a @",
        "--obs.skk=@",
        "--obs.skk @",
        "--obs.sk~@",
        "--obs.sk:@",
        "--obs.sk --@",
        "--kafka.client.ssl.key.pem -----BEGIN~KEY-----@",
        "-----@",
        "--=@",
        "--fresh=@",
        "--fresh @",
        "--help=@",
        "--delete=@",
        "--obs.sk @ --fresh reset",
        "--obs.sk @ restore",
        "reset @",
        "reset -@",
        "reset -- --@",
        "reset --delete=@",
        "restore a @",
        "state --key @ --key @",
        "check --format @",
        "check --format=@",
        "help @",
        "completions @",
    ];
    for secret in ["hidden", "HIDDEN-7", "hidden/+=", "隐hidden"] {
        for template in templates {
            let line = template.replace('@', secret);
            let message = parse_error_message(&line);
            assert!(!message.to_lowercase().contains("idden"), "`{line}` gives: {message}");
        }
    }
}

#[cfg(unix)]
#[test]
fn rejects_invalid_utf8_without_quoting_it() {
    use std::os::unix::ffi::OsStringExt;

    let arguments = ["job".into(), OsString::from_vec(b"--obs.sk=hidden\xff".to_vec())];
    let error = parse_arguments(&create_program(), arguments).err().unwrap();
    assert_eq!(error.to_string(), "an argument is not valid UTF-8");
}

#[test]
fn fuzz_command_lines() {
    let samples = [
        "--profile prod --interval=3s --incremental --rocksdb.log-size 8mb --follow",
        "--kafka.for.orders.linger.ms 5 restore -- 订单/chk-7",
        "config --incremental false",
    ];
    let program = create_program();
    crate::fuzz::check_text_parser(&samples, |line| parse_line(&program, line).is_ok());
}
