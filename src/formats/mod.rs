//! The built-in formats. [`connectors`](crate::connectors) re-exports them.

mod arrange;
mod csv;
mod json;
mod lines;
mod metadata;
mod text;

pub use arrange::{Arrange, WithFileLayout};
pub use csv::Csv;
pub use json::Json;
pub use lines::Lines;
pub use metadata::{Envelope, MessageOrigin, WithMetadata};
