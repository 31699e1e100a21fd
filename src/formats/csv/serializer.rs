//! Serializes a record as one row. Nested tuples and structs are flattened into consecutive columns.

use serde::ser::{Impossible, SerializeSeq, SerializeStruct, SerializeTuple, SerializeTupleStruct};
use serde::{Serialize, Serializer};

use super::error::CsvError;
use super::parser::is_padding;

type SerializeResult = Result<(), CsvError>;

/// Appends `record` to `output` as one row, without a line terminator.
#[inline]
pub(super) fn write_row<T: Serialize + ?Sized>(record: &T, separator: u8, output: &mut Vec<u8>) -> Result<(), String> {
    let start = output.len();
    RowSerializer::<false>::serialize_record(record, separator, output)?;
    if output[start..].iter().all(|byte| *byte == separator) {
        // Readers skip blank rows, so the first of the empty values is quoted.
        output.splice(start..start, *b"\"\"");
    }
    Ok(())
}

/// Appends the header row for `record` to `output`: `column_names` if they are given, or else the record's field names.
pub(super) fn write_header<T: Serialize>(
    record: &T,
    column_names: Option<&[&str]>,
    separator: u8,
    output: &mut Vec<u8>,
) -> Result<(), String> {
    let start = output.len();
    let RowSerializer { column_count, has_unnamed_column, .. } =
        RowSerializer::<true>::serialize_record(record, separator, output)?;
    match column_names {
        Some(names) if names.len() == column_count => {
            output.truncate(start);
            write_row(names, separator, output)
        }
        Some(names) => {
            Err(format!("the record has {column_count} values, but `with_columns` has {} names", names.len()))
        }
        None if has_unnamed_column => {
            Err("a tuple has no field names for the header row; use `Csv.with_columns(&[..])`".to_owned())
        }
        None => Ok(()),
    }
}

/// Writes each value followed by a separator. With `IS_HEADER`, it writes the value's field name instead of the value.
struct RowSerializer<'a, const IS_HEADER: bool> {
    output: &'a mut Vec<u8>,
    separator: u8,
    /// The name of the struct field that is being serialized.
    field_name: Option<&'static str>,
    column_count: usize,
    has_unnamed_column: bool,
}

impl<'a, const IS_HEADER: bool> RowSerializer<'a, IS_HEADER> {
    /// Appends `record` to `output`, and returns the serializer in its final state.
    #[inline]
    fn serialize_record<T: Serialize + ?Sized>(
        record: &T,
        separator: u8,
        output: &'a mut Vec<u8>,
    ) -> Result<Self, String> {
        let mut serializer = Self { output, separator, field_name: None, column_count: 0, has_unnamed_column: false };
        record.serialize(&mut serializer).map_err(|error| error.to_string())?;
        if serializer.column_count > 0 {
            // Remove the separator after the last value.
            serializer.output.pop();
        }
        Ok(serializer)
    }

    #[inline]
    fn write_value(&mut self, mut value: &[u8]) -> SerializeResult {
        if IS_HEADER {
            self.has_unnamed_column |= self.field_name.is_none();
            value = self.field_name.take().unwrap_or_default().as_bytes();
        }
        let separator = self.separator;
        // The operators do not short-circuit, which keeps the loop free of branches.
        let is_special = |byte: u8| (byte == separator) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        let is_padding_byte = |byte: Option<&u8>| byte.is_some_and(|byte| is_padding(*byte, separator));
        let needs_quotes = value.iter().fold(false, |has_special, byte| has_special | is_special(*byte))
            | is_padding_byte(value.first())
            | is_padding_byte(value.last());
        if needs_quotes {
            self.write_quoted_value(value);
        } else {
            self.output.extend_from_slice(value);
        }
        self.finish_column()
    }

    fn write_quoted_value(&mut self, value: &[u8]) {
        self.output.push(b'"');
        for chunk in value.split_inclusive(|byte| *byte == b'"') {
            self.output.extend_from_slice(chunk);
            if chunk.ends_with(b"\"") {
                self.output.push(b'"');
            }
        }
        self.output.push(b'"');
    }

    #[inline]
    fn write_number(&mut self, digits: &str) -> SerializeResult {
        // A number never contains one of the common separators, so it needs quotes only with another one, such as `.`.
        if IS_HEADER || !matches!(self.separator, b',' | b';' | b'\t' | b'|') {
            return self.write_value(digits.as_bytes());
        }
        self.output.extend_from_slice(digits.as_bytes());
        self.finish_column()
    }

    #[inline]
    fn finish_column(&mut self) -> SerializeResult {
        self.output.push(self.separator);
        self.column_count += 1;
        Ok(())
    }
}

fn create_unsupported_type_error(type_description: &str) -> CsvError {
    CsvError::new(format_args!(
        "{type_description} has no fixed columns; convert it to a struct or a tuple, or use `Json`"
    ))
}

macro_rules! serialize_numbers {
    ($buffer:ty: $($method:ident $number:ty),*) => {$(
        #[inline]
        fn $method(self, number: $number) -> SerializeResult {
            self.write_number(<$buffer>::new().format(number))
        }
    )*};
}

impl<const IS_HEADER: bool> Serializer for &mut RowSerializer<'_, IS_HEADER> {
    type Ok = ();
    type Error = CsvError;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeStruct = Self;
    type SerializeTupleVariant = Impossible<(), CsvError>;
    type SerializeStructVariant = Impossible<(), CsvError>;
    type SerializeMap = Impossible<(), CsvError>;

    serialize_numbers! {
        itoa::Buffer:
        serialize_i8 i8, serialize_i16 i16, serialize_i32 i32, serialize_i64 i64, serialize_i128 i128,
        serialize_u8 u8, serialize_u16 u16, serialize_u32 u32, serialize_u64 u64, serialize_u128 u128
    }
    serialize_numbers! { zmij::Buffer: serialize_f32 f32, serialize_f64 f64 }

    fn serialize_bool(self, value: bool) -> SerializeResult {
        self.serialize_str(if value { "true" } else { "false" })
    }

    fn serialize_char(self, value: char) -> SerializeResult {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> SerializeResult {
        self.write_value(value.as_bytes())
    }

    fn serialize_bytes(self, bytes: &[u8]) -> SerializeResult {
        self.write_value(bytes)
    }

    fn serialize_none(self) -> SerializeResult {
        self.write_value(b"")
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> SerializeResult {
        value.serialize(self)
    }

    fn serialize_unit(self) -> SerializeResult {
        self.write_value(b"")
    }

    fn serialize_unit_struct(self, _: &'static str) -> SerializeResult {
        self.write_value(b"")
    }

    fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> SerializeResult {
        self.serialize_str(variant)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &'static str, value: &T) -> SerializeResult {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: &T,
    ) -> SerializeResult {
        Err(create_unsupported_type_error("an enum with data"))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, CsvError> {
        Ok(self)
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Self, CsvError> {
        Ok(self)
    }

    fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self, CsvError> {
        Ok(self)
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Self, CsvError> {
        Ok(self)
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeTupleVariant, CsvError> {
        Err(create_unsupported_type_error("an enum with data"))
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        _: usize,
    ) -> Result<Self::SerializeStructVariant, CsvError> {
        Err(create_unsupported_type_error("an enum with data"))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap, CsvError> {
        Err(create_unsupported_type_error("a map, or a struct with `#[serde(flatten)]`,"))
    }
}

macro_rules! impl_sequence_traits {
    ($($trait_name:ident $method:ident),*) => {$(
        impl<const IS_HEADER: bool> $trait_name for &mut RowSerializer<'_, IS_HEADER> {
            type Ok = ();
            type Error = CsvError;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> SerializeResult {
                value.serialize(&mut **self)
            }

            #[inline]
            fn end(self) -> SerializeResult {
                Ok(())
            }
        }
    )*};
}

impl_sequence_traits! {
    SerializeSeq serialize_element, SerializeTuple serialize_element, SerializeTupleStruct serialize_field
}

impl<const IS_HEADER: bool> SerializeStruct for &mut RowSerializer<'_, IS_HEADER> {
    type Ok = ();
    type Error = CsvError;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> SerializeResult {
        self.field_name = Some(name);
        value.serialize(&mut **self)
    }

    /// Writes an empty value for a skipped field, so that the following fields stay in their columns.
    fn skip_field(&mut self, name: &'static str) -> SerializeResult {
        SerializeStruct::serialize_field(self, name, &())
    }

    fn end(self) -> SerializeResult {
        Ok(())
    }
}
