//! Checks shell blocks without running them: jobs must accept the flags, and scripts, examples and features must exist.

use super::assert_no_page_errors;
use super::page::{Page, get_repository_root, read_repository_file};
use crate::support::{JobProcess, Sandbox, list_files};

/// External programs and shell keywords, whose arguments are not checked.
const EXTERNAL_COMMANDS: &str =
    "cat cd curl docker done echo export for git kill kubectl mkdir openssl printf sleep sort wait";

/// Substitutes for the placeholder `JOB`. It has the config fields `input` and `output` and needs no Cargo features.
const DEFAULT_EXAMPLE: &str = "word_count";

/// The scripts that only launch a program, with the directory that holds the source of that program.
const SCRIPT_SOURCE_DIRECTORIES: [(&str, &str); 3] =
    [("bench", "benches/harness"), ("chaos", "tests/chaos"), ("soak", "tests/chaos")];

/// Splits `script` into simple commands, each a list of tokens without variable assignments and redirections.
fn parse_simple_commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let script = script.replace("\\\n", " ");
    let mut lines = script.lines();
    while let Some(line) = lines.next() {
        let tokens = shlex::split(&line.replace("; ", " ; ")).unwrap_or_else(|| panic!("unclosed quote in: {line}"));
        // Skips the body of a here-document.
        if let Some(delimiter) = tokens.iter().find_map(|token| token.strip_prefix("<<")) {
            lines.find(|line| *line == delimiter);
        }
        for command in tokens.split(|token| ["|", "&", "&&", "||", ";"].contains(&&**token)) {
            let is_redirection = |token: &str| token.trim_start_matches('2').starts_with(['<', '>']);
            let tokens = command.iter().skip_while(|token| token.contains('=') || *token == "do");
            commands.push(tokens.take_while(|token| !is_redirection(token)).cloned().collect());
        }
    }
    commands
}

fn find_script_errors(script: &str) -> Vec<String> {
    let find_error = |tokens: &Vec<String>| check_command(&tokens.iter().map(String::as_str).collect::<Vec<_>>()).err();
    parse_simple_commands(script).iter().filter_map(find_error).collect()
}

fn check_command(tokens: &[&str]) -> Result<(), String> {
    let [program, arguments @ ..] = tokens else { return Ok(()) };
    let (directory, name) = program.rsplit_once('/').unwrap_or(("", program));
    match (name, arguments) {
        _ if directory.ends_with("scripts") => check_script_command(name, arguments),
        ("cargo", _) => check_cargo_command(arguments),
        ("sh" | "bash", ["-c", script]) => find_script_errors(script).pop().map_or(Ok(()), Err),
        ("bash", []) => Ok(()),
        _ if name == "JOB" || is_example(name) => check_job_command(name, arguments),
        _ if EXTERNAL_COMMANDS.split(' ').any(|command| command == name) => Ok(()),
        _ => Err(format!("`{program}` is not an example, a script or one of EXTERNAL_COMMANDS")),
    }
}

fn is_example(name: &str) -> bool {
    let paths = [format!("examples/{name}.rs"), format!("examples/{name}/main.rs")];
    paths.iter().any(|path| get_repository_root().join(path).exists())
}

/// Returns the index of the `--` separator in `arguments`, or their length if there is none.
fn find_separator_index(arguments: &[&str]) -> usize {
    arguments.iter().position(|argument| *argument == "--").unwrap_or(arguments.len())
}

/// Runs the job with a missing config file. A job parses its entire command line before it reads config files, so an
/// error about that file proves that the job accepted `arguments`.
fn check_job_command(name: &str, arguments: &[&str]) -> Result<(), String> {
    let needs_features = read_repository_file("Cargo.toml").contains(&format!("name = \"{name}\"\nrequired-features"));
    let example = if name == "JOB" || needs_features { DEFAULT_EXAMPLE } else { name };
    let sandbox = Sandbox::new();
    let mut command = sandbox.build_command(example, &[]);
    for argument in arguments {
        // A shell variable is replaced with its lowercase name, which is a valid bucket name and host name.
        if argument.contains('$') {
            command.arg(argument.replace(['$', '{', '}', '_'], "").to_lowercase());
        } else {
            command.arg(argument);
        }
    }
    command.env("STREAM_JOB_CONFIG", "missing.toml").env("STREAM_JOB_FLINK_CONF", "missing.yaml");
    let output = JobProcess::spawn(command).wait();
    let is_accepted = output.log.contains("missing.toml") || output.log.contains("missing.yaml");
    if is_accepted || output.exit_code == Some(0) { Ok(()) } else { Err(output.log) }
}

fn check_cargo_command(arguments: &[&str]) -> Result<(), String> {
    let (cargo_arguments, job_arguments) = arguments.split_at(find_separator_index(arguments));
    let get_flag_value = |flag: &str| cargo_arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    let adds_other_crate = matches!(cargo_arguments, ["add", name, ..] if *name != "stream-job");
    if !adds_other_crate && let Some(features) = get_flag_value("--features") {
        for feature in features.split(',') {
            if !read_repository_file("Cargo.toml").contains(&format!("\n{feature} = [")) {
                return Err(format!("the feature `{feature}` does not exist"));
            }
        }
    }
    match get_flag_value("--example").unwrap_or(DEFAULT_EXAMPLE) {
        example if !is_example(example) => Err(format!("the example `{example}` does not exist")),
        example if cargo_arguments.first() == Some(&"run") => {
            check_job_command(example, job_arguments.get(1..).unwrap_or_default())
        }
        _ => Ok(()),
    }
}

fn check_script_command(name: &str, arguments: &[&str]) -> Result<(), String> {
    if !get_repository_root().join("scripts").join(name).is_file() {
        return Err(format!("scripts/{name} does not exist"));
    }
    let (script_arguments, forwarded_arguments) = arguments.split_at(match (name, arguments) {
        ("services", ["--only", _, ..]) => 2,
        ("services" | "dev", _) => 0,
        _ => find_separator_index(arguments),
    });
    let mut source = read_repository_file(&format!("scripts/{name}"));
    for (_, directory) in SCRIPT_SOURCE_DIRECTORIES.iter().filter(|(script, _)| *script == name) {
        for file in list_files(&get_repository_root().join(directory)) {
            if file.ends_with(".py") || file.ends_with(".rs") {
                source += &read_repository_file(&format!("{directory}/{file}"));
            }
        }
    }
    if let Some(flag) = script_arguments.iter().find(|token| token.starts_with("--") && !source.contains(**token)) {
        return Err(format!("scripts/{name} has no flag `{flag}`"));
    }
    match forwarded_arguments.strip_prefix(&["--"]) {
        Some(job_arguments) => check_job_command("JOB", job_arguments),
        None => check_command(forwarded_arguments),
    }
}

fn find_command_errors(page: &Page) -> Vec<String> {
    let mut errors = Vec::new();
    for block in page.blocks.iter().filter(|block| block.has_language("sh")) {
        errors.extend(find_script_errors(&block.code).iter().map(|error| format!("{}: {error}", block.location)));
    }
    errors
}

#[test]
fn all_shell_commands_are_valid() {
    assert_no_page_errors(find_command_errors);
}

#[test]
fn detects_invalid_shell_commands() {
    for script in [
        "A=1 JOB --folow > log &",
        "echo a | target/debug/examples/word_count savepoint",
        "cargo run --example fraud -- --verify",
        "cargo run --example nonexistent",
        "scripts/dev cargo build --features kafka,nonexistent",
        "scripts/services --only s3 sh -c 'orders cheque'",
        "scripts/bench --nonexistent",
        "scripts/bench --runs 1 -- --nonexistent",
        "scripts/nonexistent",
        "nonexistent",
    ] {
        assert_eq!(find_script_errors(script).len(), 1, "{script}");
    }
}
