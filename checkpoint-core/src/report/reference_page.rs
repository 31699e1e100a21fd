//! Renders `docs/settings.md`.

use super::format::format_default;
use crate::key;
use crate::options::SETTINGS;
use crate::restart::RestartStrategy;

const INTRODUCTION: &str = r#"# Settings

<!-- Generated from checkpoint-core/src/options/. Update it with `UPDATE_DOCS=1 cargo test -p checkpoint-core`. -->

This page lists every built-in setting. [Configuration](configuration.md) explains profiles, secrets and the order of
precedence. If you know a setting by its Flink name, look it up under [Flink's keys](#flinks-keys).

A setting has the same name wherever you set it. For example, each of these sets `rocksdb.log_size`:

| Where | Syntax |
|---|---|
| The `#[stream_job]` attribute | `rocksdb(log_size = "8mb")` or `rocksdb.log_size = "8mb"` |
| A profile file or `--config` file | `rocksdb.log_size = "8mb"` |
"#;

const REFERENCE_SECTION: &str = r#"
## Reference

A default that starts with `$` is the value of that environment variable. A setting of the type `secret` is masked in
all output, and cannot be written literally in a flag, the attribute or a profile file.

| Setting | Type | Default | Description |
|---|---|---|---|
"#;

const UNITS_SECTION: &str = r#"
## Durations and sizes

A duration or a size is an integer followed by a unit, with or without a space between them. Units are case-insensitive,
and zero needs no unit.

| Type | Units |
|---|---|
| Duration | The units are `ns`, `µs`, `ms`, `s`, `min` or `m`, `h` and `d`. Flink's long forms, such as `seconds`, and ISO 8601 durations, such as `PT1M30S`, are also accepted. |
| Size | The units are `b`, `kb`, `mb`, `gb` and `tb`, which are powers of 1024. `kb` may also be written `k`, `KiB` or `kibibytes`, and likewise for the larger units. |

This is Flink's syntax, with two differences. Units such as `KiB` are accepted. A number without a unit is an error,
except in a Flink configuration file, where it means milliseconds or bytes.
"#;

const RESTART_STRATEGIES_SECTION: &str = r#"
## Restart strategies

The setting `restart` takes one of the four strategies below. In the attribute, write the strategy without quotes. In a
file, an environment variable or a flag, write the same text as a string. An omitted argument has the value shown here.

"#;

const RESTART_STRATEGY_DESCRIPTIONS: &str = r#"
- `none` never restarts the job, so the process exits at the first failure.
- `fixed_delay` restarts the job up to `attempts` times, and waits for `delay` before each restart. Unlike in Flink, the
  count is reset when the job has run for `reset_after` without a failure. `reset_after = "never"` gives Flink's
  behavior.
- `failure_rate` restarts the job after `delay`, unless more than `failures` failures occur in a window of length
  `within`. Unlike in Flink, the window counts only running time. In Flink, long delays can fill the window, so that the
  limit is never reached.
- `exponential_delay` restarts the job with exponential backoff. The delay starts at `initial` and is multiplied by
  `multiplier` after each failure, up to `max`. `jitter` is the fraction by which each delay varies at random. The delay
  returns to `initial` when the job has run for `reset_after` without a failure. The number of consecutive restarts is
  unlimited unless you add the argument `attempts`.
"#;

const FLINK_KEYS_SECTION: &str = r#"
## Flink's keys

The flag `--flink-conf` reads the keys below from a `flink-conf.yaml` or `config.yaml`. If the file has several keys for
one setting, the key that is listed first takes precedence. The arguments of a restart strategy come from the keys that
start with `restart-strategy.`, and have Flink's defaults. Flink's `parallelism.default` is not read; set `workers`
instead.

| Setting | Keys in Flink 1.10 to 2.x |
|---|---|
"#;

/// Renders the reference page of the built-in settings, in Markdown.
pub fn render_reference_page() -> String {
    let mut page = INTRODUCTION.to_owned();
    page += &format!("| An environment variable | `{}=8mb` |\n", key::to_variable_name("rocksdb.log_size"));
    page += &format!("| A command-line flag | `{} 8mb` |\n", key::to_flag_name("rocksdb.log_size"));

    page += REFERENCE_SECTION;
    for setting in SETTINGS {
        let value_type = setting.value_type.label().to_lowercase();
        let default = format_default(setting).unwrap_or_default();
        page += &format!("| `{}` | {value_type} | {default} | {} |\n", setting.name, setting.help);
    }

    page += UNITS_SECTION;

    page += RESTART_STRATEGIES_SECTION;
    page += "```text\n";
    for strategy in RestartStrategy::with_default_arguments() {
        page += &format!("{strategy}\n");
    }
    page += "```\n";
    page += RESTART_STRATEGY_DESCRIPTIONS;

    page += FLINK_KEYS_SECTION;
    for setting in SETTINGS.iter().filter(|setting| !setting.flink_keys.is_empty()) {
        let flink_keys: Vec<String> = setting.flink_keys.iter().map(|(key, _)| format!("`{key}`")).collect();
        page += &format!("| `{}` | {} |\n", setting.name, flink_keys.join(", "));
    }
    page
}
