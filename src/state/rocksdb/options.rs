//! RocksDB's options: Flink's presets, limited by the memory budget.

use checkpoint_core::RocksDbPreset;
use rocksdb::{BlockBasedIndexType, BlockBasedOptions, DBCompressionType, LiveFile, Options};

use super::memory::{CACHE_MEMORY_PERCENT, compute_worker_bytes, get_block_cache};
use crate::state::context::StateContext;

const MIB: u64 = 1 << 20;

fn has_bloom_filters(preset: RocksDbPreset) -> bool {
    preset == RocksDbPreset::SpinningDiskOptimizedHighMem
}

/// Estimates the block cache memory that the index and the filter of `file` occupy.
pub fn estimate_index_bytes(context: &StateContext, file: &LiveFile) -> usize {
    let has_filter = has_bloom_filters(context.policy.rocksdb.preset);
    let filter_bytes = if has_filter { file.num_entries as usize * 3 / 2 } else { 0 };
    filter_bytes + file.size / 100
}

/// Builds the options of a worker's database.
pub fn build_options(context: &StateContext) -> Options {
    let settings = &context.policy.rocksdb;
    let preset = settings.preset;
    let is_high_memory = preset == RocksDbPreset::SpinningDiskOptimizedHighMem;
    // By default every SST file records the host name, which a shared savepoint would disclose.
    let mut options = Options::default().get_options_from_string("db_host_id=").unwrap_or_default();
    options.create_if_missing(true);
    options.set_max_background_jobs(if preset == RocksDbPreset::Default { 2 } else { 4 });
    options.set_level_compaction_dynamic_level_bytes(is_high_memory || preset == RocksDbPreset::SpinningDiskOptimized);
    // A small budget produces small files. Compacting a few of them into a large level would rewrite it repeatedly.
    let max_base_level_bytes = (4 * compute_worker_bytes(context, CACHE_MEMORY_PERCENT) as u64).max(4 * MIB);
    let base_level_bytes = max_base_level_bytes.min(if is_high_memory { 1024 * MIB } else { 256 * MIB });
    options.set_max_bytes_for_level_base(base_level_bytes);
    // Every file stays open, so files must be large to limit the number of descriptors.
    options.set_target_file_size_base((base_level_bytes / 4).max(64 * MIB));
    options.set_compression_type(DBCompressionType::Lz4);

    let mut table_options = BlockBasedOptions::default();
    table_options.set_block_cache(&get_block_cache(context).cache);
    // Keys are ordered by hash, so reads have no locality that a larger block could exploit.
    table_options.set_block_size(4 << 10);
    if has_bloom_filters(preset) {
        table_options.set_bloom_filter(10.0, false);
        table_options.set_partition_filters(true);
    }
    // Indexes and filters count against the budget. They are partitioned, so that a large one is never loaded whole.
    table_options.set_cache_index_and_filter_blocks(true);
    table_options.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    options.set_block_based_table_factory(&table_options);

    options.set_max_log_file_size(usize::try_from(settings.log_size_bytes).unwrap_or(usize::MAX));
    options.set_keep_log_file_num(settings.log_count);
    options.set_stats_dump_period_sec(0);
    // Every checkpoint uploads RocksDB's `MANIFEST` file, so it must stay small.
    options.set_max_manifest_file_size(256 << 10);
    options.set_manifest_preallocation_size(0);
    options
}
