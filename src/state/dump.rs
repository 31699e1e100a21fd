//! Reads the entries of a checkpoint without running the job.

use std::sync::Arc;

use checkpoint_core::CheckpointPolicy;
use serde_json::Value;

use super::context::StateContext;
use super::key::{self, Key};
use super::restore::read_state_files;
use crate::checkpoint::{Manifest, Upload};
use crate::error::{Error, ErrorKind, Result};
use crate::store::Store;

/// [`decode_key_as_json`] for one key type.
pub type DecodeKeyFn = fn(&[u8]) -> Result<(Value, Option<u64>)>;

/// Decodes the `K` at the start of `encoded_key` as JSON. Also returns the page number, if one follows the key.
pub fn decode_key_as_json<K: Key>(encoded_key: &[u8]) -> Result<(Value, Option<u64>)> {
    let (key, suffix) = postcard::take_from_bytes::<K>(encoded_key)
        .map_err(|error| Error::from_source(ErrorKind::Checkpoint, error))?;
    let message_pack = rmp_serde::to_vec_named(&key).map_err(|error| Error::from_source(ErrorKind::Job, error))?;
    Ok((decode_value_as_json(&message_pack)?, postcard::from_bytes(suffix).ok()))
}

/// Decodes a MessagePack value as JSON. A map key that is not a string becomes a string of its JSON, and non-finite
/// numbers become `"NaN"`, `"inf"` and `"-inf"`.
pub fn decode_value_as_json(mut encoded_value: &[u8]) -> Result<Value> {
    let value = rmpv::decode::read_value(&mut encoded_value);
    value.map(convert_to_json).map_err(|error| Error::from_source(ErrorKind::Checkpoint, error))
}

fn convert_to_json(value: rmpv::Value) -> Value {
    let convert_map_key = |key| match convert_to_json(key) {
        Value::String(name) => name,
        other => other.to_string(),
    };
    match value {
        rmpv::Value::Nil => Value::Null,
        rmpv::Value::Boolean(boolean) => boolean.into(),
        rmpv::Value::Integer(number) => number.as_i64().map_or_else(|| number.as_u64().into(), Value::from),
        rmpv::Value::F32(number) if !number.is_finite() => number.to_string().into(),
        rmpv::Value::F64(number) if !number.is_finite() => number.to_string().into(),
        rmpv::Value::F32(number) => number.into(),
        rmpv::Value::F64(number) => number.into(),
        rmpv::Value::String(string) => string.into_str().into(),
        rmpv::Value::Binary(bytes) | rmpv::Value::Ext(_, bytes) => bytes.into(),
        rmpv::Value::Array(items) => items.into_iter().map(convert_to_json).collect(),
        rmpv::Value::Map(entries) => {
            entries.into_iter().map(|(key, value)| (convert_map_key(key), convert_to_json(value))).collect()
        }
    }
}

/// A local copy of a checkpoint's state. All files are fetched first, so that the garbage collection of a running job
/// cannot delete one while the entries are being read.
pub struct StateDump {
    context: StateContext,
    /// The files of each element of `context.restored_state`.
    files: Vec<Vec<Arc<Upload>>>,
}

impl StateDump {
    /// Copies the state files of `manifest` to a new working directory.
    pub fn fetch(policy: &CheckpointPolicy, store: &Arc<dyn Store>, manifest: &Manifest) -> Result<Self> {
        let mut context = StateContext::new(policy.clone(), Arc::clone(store), 1)?;
        context.uploader.close();
        context.restored_state.clone_from(&manifest.key_group_states);
        let files =
            context.restored_state.iter().map(|state| context.fetch_state_files(state)).collect::<Result<_>>()?;
        Ok(Self { context, files })
    }

    /// Calls `visit` with the table id, the encoded key and the encoded value of each entry.
    pub fn for_each_entry(&self, mut visit: impl FnMut(u16, &[u8], &[u8]) -> Result<()>) -> Result<()> {
        for (state, files) in self.context.restored_state.iter().zip(&self.files) {
            read_state_files(&self.context, state, files, &mut |storage_key, value| {
                let (table_id, _, encoded_key) = key::split_storage_key(storage_key)?;
                visit(table_id, encoded_key, value)
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn decodes_non_finite_numbers_as_strings() {
        let encoded = rmp_serde::to_vec(&(f64::NAN, f32::INFINITY, f64::NEG_INFINITY, 0.5)).unwrap();
        assert_eq!(super::decode_value_as_json(&encoded).unwrap().to_string(), r#"["NaN","inf","-inf",0.5]"#);
    }
}
