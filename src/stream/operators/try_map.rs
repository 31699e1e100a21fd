//! The `map` operators for functions that can return an error.

use std::fmt::Display;
use std::panic::Location;
use std::sync::Arc;

use crate::dataflow::Batch;
use crate::error::Error;
use crate::stream::{Failed, Stream};

impl<T: Send + 'static> Stream<T> {
    /// Like [`map`](Self::map), but `function` can return an error.
    ///
    /// An error fails the job, as an exception does in Flink, and the restart strategy then applies.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// fn parse_numbers(lines: Stream<Text>) -> Stream<u64> {
    ///     lines.try_map(|line| line.parse())
    /// }
    /// ```
    #[track_caller]
    pub fn try_map<U: Send + 'static, E: Display>(
        self,
        function: impl Fn(T) -> Result<U, E> + Send + Sync + 'static,
    ) -> Stream<U> {
        let function = Arc::new(function);
        let call_site = Location::caller();
        self.add_unary_node("try_map", None, move |_, output_port| {
            let function = Arc::clone(&function);
            let mut output = Batch::default();
            let to_job_error = move |error| {
                Error::job(format!(
                    "{error} (returned by the `try_map` at {call_site}; use `try_map_with_dead_letters` to send such \
                     records to a dead-letter stream)"
                ))
            };
            Ok(move |input: &mut Batch<T>| {
                output.take_metadata(input);
                for record in input.records.drain(..) {
                    output.records.push(function(record).map_err(to_job_error)?);
                }
                output_port.push(&mut output)
            })
        })
    }

    /// Like [`try_map`](Self::try_map), but an error does not fail the job.
    ///
    /// Returns the stream of results and a dead-letter stream, which contains each record for which `function`
    /// returned an error.
    ///
    /// ```
    /// # use stream_job::prelude::*;
    /// # use stream_job::testing::TestJob;
    /// let mut test = TestJob::new(|job| {
    ///     let (numbers, failed) = job.test_source::<&str>("in").try_map_with_dead_letters(|line| line.parse::<u64>());
    ///     numbers.test_sink("numbers");
    ///     failed.map(|failed| failed.record).test_sink("dead-letters");
    /// })
    /// .start();
    /// test.feed("in", ["1", "two"]);
    /// assert_eq!(test.output::<u64>("numbers"), [1]);
    /// assert_eq!(test.output::<&str>("dead-letters"), ["two"]);
    /// ```
    pub fn try_map_with_dead_letters<U: Send + 'static, E: Display>(
        self,
        function: impl Fn(&T) -> Result<U, E> + Send + Sync + 'static,
    ) -> (Stream<U>, Stream<Failed<T>>) {
        let function = Arc::new(function);
        self.unary_with_side_output("try_map", move |output_port, dead_letter_port| {
            let function = Arc::clone(&function);
            let mut output = Batch::default();
            let mut dead_letters = Batch::default();
            move |input: &mut Batch<T>| {
                output.split = input.split;
                dead_letters.split = input.split;
                for (index, record) in input.records.drain(..).enumerate() {
                    let timestamps = match function(&record) {
                        Ok(mapped_record) => {
                            output.records.push(mapped_record);
                            &mut output.timestamps
                        }
                        Err(error) => {
                            dead_letters.records.push(Failed { record, cause: error.to_string() });
                            &mut dead_letters.timestamps
                        }
                    };
                    timestamps.extend(input.timestamps.get(index));
                }
                output_port.push(&mut output)?;
                dead_letter_port.push(&mut dead_letters)
            }
        })
    }
}
