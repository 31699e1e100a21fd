//! The hash index of a table, which maps key hashes to slot indexes.
//!
//! A probe reads one bucket, whose address depends only on the hash, and selects a lane without a branch. The cache
//! misses of a whole batch of probes can therefore overlap, unlike those of a general-purpose hash table.

use super::allocator::{HugePageAllocator, HugePageVec};
use super::prefetch::{PREFETCH_DISTANCE, prefetch};
use crate::state::key::KeyHash;

/// The number of SIMD lanes in a bucket.
const LANE_COUNT: usize = 8;
/// The maximum average number of slots for each bucket. At this load, one slot in twenty overflows to a later bucket.
const MAX_SLOTS_PER_BUCKET: usize = 6;

/// The lanes are filled from the front, and an empty lane is 0. The low bits of a lane are a slot index plus one, and
/// the high bits are a *tag*, which is a part of the hash.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket([u32; LANE_COUNT]);

/// An open-addressing index with linear probing between buckets. It does not support removal.
pub struct HashIndex {
    buckets: HugePageVec<Bucket>,
    /// The bits of a lane that hold the slot index.
    slot_mask: u32,
}

impl Default for HashIndex {
    fn default() -> Self {
        Self::from_hashes(&[], 0)
    }
}

impl HashIndex {
    /// Builds the index of the slots with the given `hashes`, with capacity for at least `min_capacity` slots.
    pub fn from_hashes(hashes: &[KeyHash], min_capacity: usize) -> Self {
        let bucket_count = min_capacity.max(hashes.len()) / MAX_SLOTS_PER_BUCKET + 1;
        let mut buckets = HugePageVec::new_in(HugePageAllocator);
        buckets.resize(bucket_count, Bucket::default());
        let capacity = bucket_count * MAX_SLOTS_PER_BUCKET;
        let slot_mask = u32::try_from((capacity + 1).next_power_of_two() - 1).unwrap_or(u32::MAX);
        let mut index = Self { buckets, slot_mask };
        for (slot, hash) in hashes.iter().enumerate() {
            index.prefetch_bucket(*hashes.get(slot + PREFETCH_DISTANCE).unwrap_or(hash));
            index.insert(*hash, slot);
        }
        index
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.buckets.len() * MAX_SLOTS_PER_BUCKET
    }

    /// Returns the index of the first bucket to probe for `hash`, and the tag of `hash`.
    #[inline(always)]
    fn bucket_and_tag(&self, hash: KeyHash) -> (usize, u32) {
        let mixed = hash.mix_bits();
        ((((mixed >> 32) * self.buckets.len() as u64) >> 32) as usize, mixed as u32 & !self.slot_mask)
    }

    #[inline(always)]
    fn next_bucket(&self, bucket: usize) -> usize {
        if bucket + 1 == self.buckets.len() { 0 } else { bucket + 1 }
    }

    #[inline(always)]
    pub fn prefetch_bucket(&self, hash: KeyHash) {
        prefetch(self.buckets.as_ptr().wrapping_add(self.bucket_and_tag(hash).0).cast::<u8>());
    }

    /// Returns the probable slot of `hash`, from its first bucket alone. The result is nearly always correct if the key
    /// is present, but it may be another key's slot or out of range.
    #[inline(always)]
    pub fn probe_slot(&self, hash: KeyHash) -> u32 {
        let (bucket, tag) = self.bucket_and_tag(hash);
        let zero_unless_matching = |lane: &u32| lane & u32::from(lane & !self.slot_mask == tag).wrapping_neg();
        let matching_lanes = self.buckets[bucket].0.iter().fold(0, |bits, lane| bits | zero_unless_matching(lane));
        (matching_lanes & self.slot_mask).saturating_sub(1)
    }

    /// Returns the first slot that has the tag of `hash` and satisfies `predicate`.
    #[inline(always)]
    pub fn find_slot(&self, hash: KeyHash, predicate: impl Fn(usize) -> bool) -> Option<usize> {
        let (mut bucket, tag) = self.bucket_and_tag(hash);
        loop {
            let lanes = &self.buckets[bucket].0;
            let has_tag = |lane: u32| (lane & !self.slot_mask == tag) & (lane != 0);
            let mut match_mask =
                (0..LANE_COUNT).fold(0u32, |bits, index| bits | u32::from(has_tag(lanes[index])) << index);
            while match_mask != 0 {
                let slot = (lanes[match_mask.trailing_zeros() as usize % LANE_COUNT] & self.slot_mask) as usize - 1;
                if predicate(slot) {
                    return Some(slot);
                }
                match_mask &= match_mask - 1;
            }
            if lanes[LANE_COUNT - 1] == 0 {
                return None;
            }
            bucket = self.next_bucket(bucket);
        }
    }

    /// Adds `slot`, which must be the next slot index and less than the capacity.
    #[inline]
    pub fn insert(&mut self, hash: KeyHash, slot: usize) {
        let (mut bucket, tag) = self.bucket_and_tag(hash);
        while self.buckets[bucket].0[LANE_COUNT - 1] != 0 {
            bucket = self.next_bucket(bucket);
        }
        let lanes = &mut self.buckets[bucket].0;
        let used_lane_count: u32 = lanes.iter().map(|lane| u32::from(*lane != 0)).sum();
        lanes[used_lane_count as usize] = tag | (slot as u32 + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::KeyHasher;

    #[test]
    fn finds_all_slots_and_probes_most_in_full_index() {
        let mut hasher = KeyHasher::default();
        for (slot_count, slots_per_hash) in [(5, 1), (5, 5), (767, 40), (6000, 1)] {
            let hashes: Vec<_> =
                (0..slot_count).map(|slot: u32| hasher.hash(&(slot / slots_per_hash)).unwrap()).collect();
            let index = HashIndex::from_hashes(&hashes, 0);
            for (slot, hash) in hashes.iter().enumerate() {
                assert_eq!(index.find_slot(*hash, |candidate| candidate == slot), Some(slot));
                assert_eq!(index.find_slot(*hash, |_| false), None);
            }
            let hit_count =
                (0..slot_count).filter(|slot| index.probe_slot(hashes[*slot as usize]) == *slot).count() as u32;
            assert!(slots_per_hash > 1 || hit_count >= slot_count * 9 / 10, "{hit_count} of {slot_count}");
        }
    }
}
