//! The segment label, in which the writer passes a file's partition directory and header to the publisher.
//!
//! The header is not staged with the records, because a segment may accumulate over many checkpoints and its file needs
//! the header only once. Checkpoints store labels, so their encoding must not change.

/// Returns the label of a file that starts with `header`. `partition_directory` is empty or ends with `/`.
pub(super) fn encode_label(partition_directory: &str, header: &[u8]) -> String {
    let mut label = partition_directory.to_owned();
    if !header.is_empty() {
        label.push('\n');
        // Each byte becomes one character, because a header need not be valid UTF-8.
        label.extend(header.iter().copied().map(char::from));
    }
    label
}

/// Returns the partition directory and the header that [`encode_label`] stored in `label`.
pub(super) fn decode_label(label: &str) -> (&str, Vec<u8>) {
    let (partition_directory, header) = label.split_once('\n').unwrap_or((label, ""));
    (partition_directory, header.chars().map(|character| character as u8).collect())
}
