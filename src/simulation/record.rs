//! The records of the simulated job, and the names of its source and sinks.

use serde::{Deserialize, Serialize};

use crate::checkpoint::Manifest;

pub const SOURCE_NAME: &str = "numbers";
pub const FILE_SINK_NAME: &str = "files";
#[cfg(feature = "kafka")]
pub const KAFKA_SINK_NAME: &str = "topic";
/// A record's key is its number modulo this count.
pub const KEY_COUNT: u8 = 3;

/// One record. It also serves as the source position from which that record is read next.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Record {
    /// Incremented by each `reset` and `restore`, after which it is correct to write the same numbers again.
    pub generation: u8,
    pub number: u8,
}

impl Record {
    /// Returns the first record that a run reads after it restores `manifest`.
    pub fn from_source_position(manifest: &Manifest) -> Self {
        let position = manifest.sources.get(SOURCE_NAME).and_then(|positions| positions.first());
        position.map_or_else(Self::default, |position| serde_json::from_str(position.get()).unwrap())
    }

    pub fn key(self) -> u8 {
        self.number % KEY_COUNT
    }

    pub fn to_bytes(self) -> [u8; 2] {
        [self.generation, self.number]
    }

    /// Decodes a concatenation of results of [`Self::to_bytes`].
    pub fn decode_all(bytes: &[u8]) -> impl Iterator<Item = Self> {
        bytes.chunks(2).map(|pair| Self { generation: pair[0], number: pair[1] })
    }
}
