//! The names of the files in a writer's metadata directory: `<segment id>.<token>.staged` and `.marker`.

use crate::io::SegmentId;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MetadataFileKind {
    /// The complete content of a segment, before it is renamed to its final path.
    Staged,
    /// A commit marker, which records that its segment and all earlier segments of the writer are published.
    CommitMarker,
}

/// The parsed name of a file in a writer's metadata directory. Files are ordered by segment id first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct MetadataFile {
    pub segment_id: SegmentId,
    /// Identifies the call of `publish` that created the file.
    pub token: u64,
    pub kind: MetadataFileKind,
}

impl MetadataFile {
    /// Parses the last component of `path`. Returns `None` for any other file, such as the README.
    pub fn parse(path: &str) -> Option<Self> {
        let (segment_id, suffix) = path.rsplit('/').next()?.split_once('.')?;
        let (token, extension) = suffix.split_once('.')?;
        let kind = match extension {
            "staged" => MetadataFileKind::Staged,
            "marker" => MetadataFileKind::CommitMarker,
            _ => return None,
        };
        Some(Self { segment_id: segment_id.parse().ok()?, token: u64::from_str_radix(token, 16).ok()?, kind })
    }

    /// Returns the path of this file in `directory`.
    pub fn format_path(self, directory: &str) -> String {
        let extension = match self.kind {
            MetadataFileKind::Staged => "staged",
            MetadataFileKind::CommitMarker => "marker",
        };
        format!("{directory}/{}.{:016x}.{extension}", self.segment_id, self.token)
    }

    /// Returns the staged file that has the same segment id and token.
    pub fn to_staged(self) -> Self {
        Self { kind: MetadataFileKind::Staged, ..self }
    }
}

pub(super) fn find_latest_commit_marker(files: &[MetadataFile]) -> Option<MetadataFile> {
    files.iter().filter(|file| file.kind == MetadataFileKind::CommitMarker).max().copied()
}
