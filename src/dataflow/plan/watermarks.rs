//! Adds watermarks to a plan, and derives the names under which checkpoints store them.

use super::graph::Plan;
use super::planned_watermark::{PlannedWatermark, WatermarkKind};

impl Plan {
    /// Adds a watermark, and returns its index.
    pub fn add_watermark(&mut self, kind: WatermarkKind) -> usize {
        let index = self.watermarks.len();
        let mut untimed_sources = Vec::new();
        if let WatermarkKind::Merged(inputs) = &kind {
            untimed_sources.extend(inputs.iter().flat_map(|input| &self.watermarks[*input].untimed_sources));
            untimed_sources.sort_unstable();
            untimed_sources.dedup();
            let input_groups = inputs.map(|input| self.watermarks[input].alignment_group);
            for watermark in &mut self.watermarks {
                if input_groups.contains(&watermark.alignment_group) {
                    watermark.alignment_group = index;
                }
            }
        }
        self.watermarks.push(PlannedWatermark {
            name: String::new(),
            kind,
            alignment_group: index,
            untimed_sources,
            is_private: false,
        });
        self.watermarks[index].name = self.build_watermark_names(str::to_owned).swap_remove(index);
        index
    }

    /// Returns the names of the stateful operators that use the watermark `watermark_index`.
    pub fn list_dependent_operators(&self, watermark_index: usize) -> Vec<String> {
        let has_state = |name: &String| self.states.iter().any(|state| state.name.split('/').next() == Some(name));
        let consumers = self.nodes.iter().filter(|node| node.properties.watermark_index == Some(watermark_index));
        consumers.filter_map(|node| node.name.clone()).filter(has_state).collect()
    }

    /// Adds a watermark that has the value of the watermark `input_index`, but is drained only after `untimed_sources`
    /// have finished too. Returns its index.
    pub fn add_derived_watermark(&mut self, name: String, input_index: usize, untimed_sources: Vec<usize>) -> usize {
        let index = self.add_watermark(WatermarkKind::Merged([input_index; 2]));
        let watermark = &mut self.watermarks[index];
        watermark.name = name;
        watermark.is_private = true;
        watermark.untimed_sources.extend(untimed_sources);
        index
    }

    /// Returns the name of each watermark, after applying `map_name` to the names of sources and operators.
    pub fn build_watermark_names(&self, map_name: impl Fn(&str) -> String) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        for watermark in &self.watermarks {
            let (mut input_names, separator): (Vec<_>, _) = match &watermark.kind {
                WatermarkKind::Assigned { sources, .. } => {
                    (sources.iter().map(|source| map_name(&self.sources[*source].name)).collect(), " + ")
                }
                WatermarkKind::Merged(inputs) => (inputs.iter().map(|input| names[*input].clone()).collect(), " & "),
            };
            input_names.sort_unstable();
            let mut name = match watermark.name.split_once('/') {
                Some((operator_name, purpose)) if watermark.is_private => {
                    format!("{}/{purpose}", map_name(operator_name))
                }
                _ => input_names.join(separator),
            };
            while names.contains(&name) {
                name.push('\'');
            }
            names.push(name);
        }
        names
    }
}
