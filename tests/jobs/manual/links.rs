//! Checks relative links and their anchors.

use super::assert_no_page_errors;
use super::page::{Page, get_repository_root};

fn find_broken_links(page: &Page) -> Vec<String> {
    let is_broken = |link: &&String| {
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let page_path = get_repository_root().join(&page.path);
        let target_path = if file.is_empty() { page_path } else { page_path.with_file_name(file) };
        let has_anchor = || Page::read(target_path.to_str().unwrap()).anchors.iter().any(|defined| defined == anchor);
        !target_path.exists() || !(anchor.is_empty() || has_anchor())
    };
    let relative_links = page.links.iter().filter(|link| !link.contains("://"));
    relative_links
        .filter(is_broken)
        .map(|link| format!("{}: the target of `{link}` does not exist", page.path))
        .collect()
}

#[test]
fn all_relative_links_resolve() {
    assert_no_page_errors(find_broken_links);
}

#[test]
fn detects_missing_file_or_anchor() {
    let markdown = "[a](missing.md) [b](../README.md#missing) [c](#missing) [d](../README.md#docs)";
    assert_eq!(find_broken_links(&Page::parse("docs/time.md", markdown)).len(), 3);
}

#[test]
fn readme_links_to_every_page() {
    let readme = Page::read("README.md");
    assert_no_page_errors(|page| {
        if page.path.starts_with("docs/") && !readme.links.contains(&page.path) {
            vec![format!("{}: add this page to the table in README.md", page.path)]
        } else {
            Vec::new()
        }
    });
}
