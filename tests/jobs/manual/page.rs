//! Extracts the code blocks, links and anchors of a Markdown page.

use std::path::Path;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn get_repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Reads the file at `path`, which is relative to the repository root, and normalizes its line endings.
pub fn read_repository_file(path: &str) -> String {
    let content = std::fs::read_to_string(get_repository_root().join(path));
    content.unwrap_or_else(|error| panic!("cannot read {path}: {error}")).replace("\r\n", "\n")
}

#[derive(Default)]
pub struct Page {
    pub path: String,
    pub blocks: Vec<CodeBlock>,
    pub links: Vec<String>,
    pub anchors: Vec<String>,
}

pub struct CodeBlock {
    /// The path of the page and the line number, as `path:line`.
    pub location: String,
    /// The text after the opening fence, such as `rust,no_run`.
    pub info_string: String,
    pub code: String,
}

impl CodeBlock {
    pub fn has_language(&self, language: &str) -> bool {
        self.info_string.split([',', ' ']).next() == Some(language)
    }
}

impl Page {
    /// Reads the pages in the repository root and in `docs/`.
    pub fn read_all() -> Vec<Self> {
        let mut pages = Vec::new();
        for directory in ["", "docs/"] {
            for entry in std::fs::read_dir(get_repository_root().join(directory)).unwrap() {
                let path = format!("{directory}{}", entry.unwrap().file_name().display());
                if path.ends_with(".md") {
                    pages.push(Self::read(&path));
                }
            }
        }
        pages
    }

    pub fn read(path: &str) -> Self {
        Self::parse(path, &read_repository_file(path))
    }

    pub fn parse(path: &str, markdown: &str) -> Self {
        let mut page = Self { path: path.to_owned(), ..Self::default() };
        // The content of the current heading or code block.
        let mut content = String::new();
        for (event, range) in Parser::new_ext(markdown, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Text(fragment) | Event::Code(fragment) => content += &fragment,
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => content.clear(),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(format_anchor(&content)),
                Event::Start(Tag::CodeBlock(kind)) => {
                    let location = format!("{path}:{}", markdown[..range.start].matches('\n').count() + 1);
                    let info_string = match kind {
                        CodeBlockKind::Fenced(info_string) => info_string.into_string(),
                        CodeBlockKind::Indented => String::new(),
                    };
                    page.blocks.push(CodeBlock { location, info_string, code: String::new() });
                    content.clear();
                }
                Event::End(TagEnd::CodeBlock) => page.blocks.last_mut().unwrap().code = std::mem::take(&mut content),
                _ => {}
            }
        }
        page
    }

    /// Returns the code of each block in `language`.
    pub fn collect_code(&self, language: &str) -> Vec<&str> {
        self.blocks.iter().filter(|block| block.has_language(language)).map(|block| &*block.code).collect()
    }
}

/// Returns the anchor that GitHub generates for `heading`.
fn format_anchor(heading: &str) -> String {
    let is_removed = |character: char| !character.is_alphanumeric() && character != '-' && character != '_';
    heading.to_lowercase().replace(' ', "-").replace(is_removed, "")
}
