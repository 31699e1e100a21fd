//! String concatenation in `const` functions.

const CAPACITY_BYTES: usize = 1024;

/// A fixed-capacity string that can be built at compile time.
#[derive(Clone, Copy)]
pub struct ConstString {
    bytes: [u8; CAPACITY_BYTES],
    length: usize,
}

impl ConstString {
    /// Concatenates `parts`, truncating at a character boundary if they exceed the capacity.
    pub(super) const fn concat(parts: &[&str]) -> Self {
        let mut string = Self { bytes: [0; CAPACITY_BYTES], length: 0 };
        let mut index = 0;
        while index < parts.len() {
            let (_, unused) = string.bytes.split_at_mut(string.length);
            let (part, _) = parts[index].split_at(parts[index].floor_char_boundary(unused.len()));
            let (destination, _) = unused.split_at_mut(part.len());
            destination.copy_from_slice(part.as_bytes());
            string.length += part.len();
            index += 1;
        }
        string
    }

    /// Returns the contents.
    pub const fn as_str(&self) -> &str {
        match str::from_utf8(self.bytes.split_at(self.length).0) {
            Ok(string) => string,
            Err(_) => "",
        }
    }
}
