//! The `inspect` operator.

use std::sync::Arc;

use crate::dataflow::Batch;
use crate::stream::Stream;

impl<T: Send + 'static> Stream<T> {
    /// Calls `function` on each record, and forwards the record unchanged.
    ///
    /// The side effects of `function` do not wait for a checkpoint, so they can repeat after a restart. See
    /// [`Counter`](crate::Counter) for an example.
    #[doc(alias = "peek")]
    pub fn inspect(self, function: impl Fn(&T) + Send + Sync + 'static) -> Self {
        let function = Arc::new(function);
        self.add_unary_node("inspect", None, move |_, output_port| {
            let function = Arc::clone(&function);
            Ok(move |batch: &mut Batch<T>| {
                for record in &batch.records {
                    function(record);
                }
                output_port.push(batch)
            })
        })
    }
}
