//! The values of the plan's high-water marks.

use std::collections::BTreeMap;

use super::watermark_tracker::to_optional_timestamp;
use crate::checkpoint::WatermarkState;
use crate::dataflow::Plan;

/// The maximum that any worker of any run has reported for each mark, by mark index.
///
/// The checkpoint format stores a mark among the watermarks, as an entry that has only `drained_until`.
pub struct HighWaterMarks(Vec<i64>);

impl HighWaterMarks {
    pub fn new(plan: &Plan, restored: &BTreeMap<String, WatermarkState>) -> Self {
        let restored_values = plan.high_water_marks.iter().map(|name| restored.get(name)?.drained_until);
        Self(restored_values.map(|value| value.unwrap_or(i64::MIN)).collect())
    }

    pub fn values(&self) -> &[i64] {
        &self.0
    }

    /// Raises the mark at `mark_index` to at least `value`.
    pub fn raise_mark(&mut self, mark_index: usize, value: i64) {
        self.0[mark_index] = self.0[mark_index].max(value);
    }

    /// Returns the name and the stored form of each mark.
    pub fn snapshot_all(&self, plan: &Plan) -> impl Iterator<Item = (String, WatermarkState)> {
        plan.high_water_marks.iter().zip(&self.0).map(|(name, value)| {
            (name.clone(), WatermarkState { drained_until: to_optional_timestamp(*value), ..WatermarkState::default() })
        })
    }
}
