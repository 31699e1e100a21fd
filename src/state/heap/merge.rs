//! A k-way merge of sorted runs, with a tournament tree.

use std::cmp::Reverse;

use super::sorted_run_file::SortedRunReader;
use crate::checkpoint::LocalFile;
use crate::error::Result;
use crate::state::key;

/// The sort prefix of a reader's current key, and the reader's index.
type Candidate = (u64, usize);

/// The candidate of a reader that has no more entries. It sorts after all others.
const EXHAUSTED: Candidate = (u64::MAX, usize::MAX);
/// The index of the tree's root. The children of the node `i` are `2 * i` and `2 * i + 1`.
const ROOT_INDEX: usize = 1;

/// Visits each key of `runs` once, in key order, with its latest value or `None` for a tombstone. `runs` must be
/// ordered oldest first.
pub fn merge_runs<'a>(
    runs: impl Iterator<Item = &'a LocalFile>,
    mut visit: impl FnMut(&[u8], Option<&[u8]>) -> Result<()>,
) -> Result<()> {
    let mut readers = runs.map(SortedRunReader::open).collect::<Result<Vec<_>>>()?;
    // The leaves are the readers, and each inner node holds the smaller candidate of its two children.
    let mut tree = vec![EXHAUSTED; 2 * readers.len().next_power_of_two()];
    for reader_index in 0..readers.len() {
        advance_reader(&mut tree, &mut readers, reader_index)?;
    }
    // The last visited key if an older sorted run may have it too, and otherwise empty.
    let mut last_key = Vec::new();
    while let Some(reader) = readers.get(tree[ROOT_INDEX].1) {
        let (sort_prefix, reader_index) = tree[ROOT_INDEX];
        if last_key.is_empty() || last_key != reader.key() {
            visit(reader.key(), reader.value())?;
            last_key.clear();
            if sibling_nodes(tree.len(), reader_index).any(|node| tree[node].0 == sort_prefix) {
                last_key.extend_from_slice(reader.key());
            }
        }
        advance_reader(&mut tree, &mut readers, reader_index)?;
    }
    Ok(())
}

/// Returns the sibling of each node on the path from the leaf of `reader_index` to the root.
#[inline]
fn sibling_nodes(node_count: usize, reader_index: usize) -> impl Iterator<Item = usize> {
    (0..node_count.ilog2() - 1).map(move |level| ((node_count / 2 + reader_index) >> level) ^ 1)
}

/// Advances one reader to its next entry, and updates the path from its leaf to the root.
#[inline]
fn advance_reader(tree: &mut [Candidate], readers: &mut [SortedRunReader], reader_index: usize) -> Result<()> {
    let reader = &mut readers[reader_index];
    let mut winner = if reader.advance()? { (key::sort_prefix(reader.key()), reader_index) } else { EXHAUSTED };
    for node in sibling_nodes(tree.len(), reader_index) {
        tree[node ^ 1] = winner;
        let sibling = tree[node];
        winner = if sibling.0 == winner.0 {
            break_tie(readers, winner, sibling)
        } else {
            std::hint::select_unpredictable(sibling.0 < winner.0, sibling, winner)
        };
    }
    tree[ROOT_INDEX] = winner;
    Ok(())
}

/// Returns the candidate with the smaller full key. If the keys are equal, returns that of the later sorted run.
fn break_tie(readers: &[SortedRunReader], left: Candidate, right: Candidate) -> Candidate {
    std::cmp::min_by_key(left, right, |candidate| {
        let reader_index = candidate.1;
        (*candidate == EXHAUSTED, readers.get(reader_index).map(SortedRunReader::key), Reverse(reader_index))
    })
}
