//! Tests of the file source on a temporary local directory.

mod data_loss;
mod fixture;
mod properties;
mod reading;
mod scheduling;
mod tracking;
