//! Validates TOML and `.properties` blocks with the profile resolver.

use stream_job::prelude::*;
use stream_job::settings::{Launch, ProfileResolver};

use super::assert_no_page_errors;
use super::page::{CodeBlock, Page};

#[derive(JobConfig)]
#[expect(dead_code, reason = "the fields are resolved and never read")]
struct Config {
    input: Option<Input>,
    output: Option<Output>,
}

fn find_block_errors(block: &CodeBlock) -> Vec<String> {
    // Replaces each `${...}` reference, including file references, with one variable whose value is valid as a bucket
    // name, a host name and a credential.
    let mut source = block.code.clone();
    for (reference, _) in block.code.split("${").skip(1).filter_map(|rest| rest.split_once('}')) {
        source = source.replace(&format!("${{{reference}}}"), "${ANY}");
    }
    let launch = Launch::default().variable("ANY", "example-value");

    let resolver = ProfileResolver::new("job").set_in("default", "path", "/checkpoints");
    let resolver = if source.lines().any(|line| line.starts_with('[')) {
        resolver.profiles("page.toml", &source)
    } else {
        resolver.profile("prod", &format!("page.{}", block.info_string), &source)
    };
    let mut errors: Vec<String> = resolver.verify().iter().map(ToString::to_string).collect();
    for profile in resolver.profile_names() {
        if let Err(error) = resolver.resolve::<Config>(&launch.clone().flag("profile", profile)) {
            errors.push(error.to_string());
        }
    }
    errors.iter().map(|error| format!("{}: {error}", block.location)).collect()
}

fn find_profile_errors(page: &Page) -> Vec<String> {
    let blocks = page.blocks.iter().filter(|block| block.has_language("toml") || block.has_language("properties"));
    blocks.flat_map(find_block_errors).collect()
}

#[test]
fn all_profile_blocks_resolve() {
    assert_no_page_errors(find_profile_errors);
}

#[test]
fn detects_invalid_profile_blocks() {
    for block in ["toml\n[prod]\nintervall = '3s'", "toml\n[local]\ninput = 'kafka://'", "properties\ninterval=3000"] {
        assert!(!find_profile_errors(&Page::parse("page", &format!("```{block}\n```"))).is_empty(), "{block}");
    }
}
