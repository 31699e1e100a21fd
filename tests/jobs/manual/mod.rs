//! Checks the README and the manual: every link resolves, and every code block is compiled, validated or run.

mod commands;
mod links;
mod page;
mod profiles;
mod walkthroughs;

use page::{CodeBlock, Page, read_repository_file};

/// The Rust blocks of the tutorial are compiled and tested as `examples/clicks`.
const TUTORIAL_PATH: &str = "docs/tutorial.md";

/// The job of the tutorial, included here so that its test runs.
#[cfg(all(feature = "kafka", feature = "s3"))]
#[path = "../../../examples/clicks/main.rs"]
mod clicks;

/// Calls `find_errors` on every page, and panics with all errors that it returns.
#[track_caller]
fn assert_no_page_errors(find_errors: impl Fn(&Page) -> Vec<String>) {
    let errors: Vec<String> = Page::read_all().iter().flat_map(find_errors).collect();
    assert!(errors.is_empty(), "\n{}\n", errors.join("\n"));
}

fn find_unchecked_blocks(page: &Page) -> Vec<String> {
    let is_doctested = read_repository_file("src/lib.rs").contains(&format!("include_str!(\"../{}\")", page.path));
    let is_walkthrough = ["README.md", TUTORIAL_PATH].contains(&&*page.path);
    let find_error = |block: &CodeBlock| match &*block.info_string {
        "rust" if page.path == TUTORIAL_PATH => None,
        "rust" | "rust,no_run" | "rust,no_run,standalone_crate" => {
            let installs_allocator = block.code.contains("#[stream_job") && block.code.contains("fn main(");
            if !is_doctested {
                Some("the page is not compiled as a doctest; include it in src/lib.rs")
            } else if block.code.lines().any(|line| line.trim_start().starts_with("# ")) {
                Some("the block has a hidden doctest line (`# `), which Markdown viewers display")
            } else if installs_allocator && !block.info_string.ends_with("standalone_crate") {
                Some("a doctest with a global allocator cannot be merged; mark it `rust,no_run,standalone_crate`")
            } else {
                None
            }
        }
        "text output" if is_walkthrough => None,
        "toml" | "properties" | "sh" | "sh no_run" | "text" | "java" => None,
        _ => Some("no test checks blocks with this info string; CONTRIBUTING.md lists the supported ones"),
    };
    page.blocks.iter().filter_map(|block| Some(format!("{}: {}", block.location, find_error(block)?))).collect()
}

#[test]
fn all_code_blocks_have_checked_info_string() {
    assert_no_page_errors(find_unchecked_blocks);
}

#[test]
fn detects_unchecked_code_blocks() {
    for markdown in ["```rust,ignore\n```", "```\n```", "    indented", "```rust\n# use a;\n```", "```yaml\n```"] {
        assert_eq!(find_unchecked_blocks(&Page::parse("README.md", markdown)).len(), 1, "{markdown}");
    }
    assert_eq!(find_unchecked_blocks(&Page::parse("docs/new.md", "```rust\n```")).len(), 1);
}

#[test]
fn readme_and_tutorial_match_example_sources() {
    let read_without_module_docs = |path: &str| read_repository_file(path).split_once("\n\n").unwrap().1.to_owned();
    let readme = Page::read("README.md");
    let tutorial = Page::read(TUTORIAL_PATH);
    assert_eq!(readme.collect_code("rust").join("\n"), read_without_module_docs("examples/word_count.rs"));
    assert_eq!(tutorial.collect_code("rust").join("\n"), read_without_module_docs("examples/clicks/main.rs"));
    assert_eq!(tutorial.collect_code("toml").join("\n"), read_repository_file("examples/clicks/clicks.toml"));
}

#[test]
fn readme_matches_compile_error_snapshot() {
    let test_case = "tests/ui/path/mistyped_scheme";
    let error = read_repository_file(&format!("checkpoint-macros/{test_case}.stderr")).replace(test_case, "src/main");
    assert!(Page::read("README.md").collect_code("text").contains(&&*error), "expected this block:\n{error}");
}
