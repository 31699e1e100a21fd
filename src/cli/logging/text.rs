//! The text log format.
//!
//! The fields of this crate's events repeat values that their messages contain, so only the messages are printed.
//! Events from the job's code and from other libraries are printed with their fields.

use std::fmt::{self, Debug};
use std::io::Write;

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::field::{MakeVisitor, VisitFmt, VisitOutput};
use tracing_subscriber::filter::{FilterExt, Targets, filter_fn};
use tracing_subscriber::fmt::format::{DefaultVisitor, Writer};
use tracing_subscriber::{Layer, Registry};

use super::redaction::RedactingWriter;

#[derive(Clone, Copy)]
pub(super) struct TextOptions {
    /// Whether each line includes the event's target, which is usually its module path.
    pub(super) show_target: bool,
    pub(super) use_color: bool,
}

/// Creates a layer that writes each event that passes `filter` to a writer from `make_writer`.
pub(super) fn create_layer<W: Write>(
    make_writer: impl Fn() -> W + Clone + Send + Sync + 'static,
    filter: Targets,
    options: TextOptions,
) -> impl Layer<Registry> {
    let create_fmt_layer = || {
        let make_writer = make_writer.clone();
        tracing_subscriber::fmt::layer()
            .with_target(options.show_target)
            .with_ansi(options.use_color)
            .log_internal_errors(false)
            .with_writer(move || RedactingWriter(make_writer()))
    };
    let create_filter = |is_internal: bool| {
        // Without a level hint here, the combined filter would lose the hint of `filter`.
        filter_fn(move |metadata| is_internal_target(metadata.target()) == is_internal)
            .with_max_level_hint(LevelFilter::TRACE)
            .and(filter.clone())
    };
    let internal_layer = create_fmt_layer().fmt_fields(MessageOnlyFields).with_filter(create_filter(true));
    internal_layer.and_then(create_fmt_layer().with_filter(create_filter(false)))
}

fn is_internal_target(target: &str) -> bool {
    target.split("::").next() == Some(env!("CARGO_CRATE_NAME"))
}

/// Formats the message of an event and omits its other fields.
struct MessageOnlyFields;

impl<'a> MakeVisitor<Writer<'a>> for MessageOnlyFields {
    type Visitor = MessageOnlyVisitor<'a>;

    fn make_visitor(&self, writer: Writer<'a>) -> Self::Visitor {
        MessageOnlyVisitor(DefaultVisitor::new(writer, true))
    }
}

/// Delegates to [`DefaultVisitor`], because that escapes terminal control sequences in the message.
struct MessageOnlyVisitor<'a>(DefaultVisitor<'a>);

impl Visit for MessageOnlyVisitor<'_> {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        if field.name() == "message" {
            self.0.record_debug(field, value);
        }
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }
}

impl VisitOutput<fmt::Result> for MessageOnlyVisitor<'_> {
    fn finish(self) -> fmt::Result {
        self.0.finish()
    }
}

impl VisitFmt for MessageOnlyVisitor<'_> {
    fn writer(&mut self) -> &mut dyn fmt::Write {
        self.0.writer()
    }
}
