//! A placeholder source and sink, for plans that run only in a test.

use std::marker::PhantomData;

use crate::error::{Error, Result};
use crate::io::{ConnectorContext, Sink, SinkWriter, Source, SourceOutput, SourceReader, Supply};
use crate::stream::{Job, Stream};

impl Job {
    /// Adds a source without an input or a format, for a [`TestJob`](super::TestJob) to feed.
    pub fn test_source<T: Send + 'static>(&self, name: &str) -> Stream<T> {
        self.add_source(name, NullConnector(PhantomData))
    }
}

impl<T: Send + 'static> Stream<T> {
    /// Adds a sink without an output or a format, for a [`TestJob`](super::TestJob) to read.
    pub fn test_sink(self, name: &str) {
        self.add_sink(name, NullConnector(PhantomData));
    }
}

/// A source and sink that fails when it is opened. The harness replaces it before that happens.
#[derive(Default)]
pub(crate) struct NullConnector<T>(PhantomData<fn(T) -> T>);

fn reject_use_outside_test<T>() -> Result<T> {
    Err(Error::settings("`test_source` and `test_sink` work only in a `TestJob`; use `source` and `sink`"))
}

impl<T: Send + 'static> Source for NullConnector<T> {
    type Record = T;
    type Position = ();
    type Reader = Self;

    fn open(&self, _: &ConnectorContext, _: Vec<()>) -> Result<Self> {
        reject_use_outside_test()
    }
}

impl<T> SourceReader for NullConnector<T> {
    type Record = T;
    type Position = ();

    fn read(&mut self, _: &mut SourceOutput<T>) -> Result<Supply> {
        reject_use_outside_test()
    }

    fn positions(&mut self) -> Result<Vec<()>> {
        reject_use_outside_test()
    }
}

impl<T: 'static> Sink<T> for NullConnector<T> {
    fn writer(&self, _: &ConnectorContext) -> Result<Box<dyn SinkWriter<T>>> {
        reject_use_outside_test()
    }
}
