//! The `Text` type and its standard traits.

use std::any::Any;
use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
// This `Arc` has no weak count, which saves 8 bytes and one atomic operation for each long string.
use triomphe::Arc;

use super::inline::{InlineString, MAX_INLINE_BYTES};

/// An immutable string that holds up to 23 bytes without allocating, and shares longer values between its clones.
///
/// It is faster than `String` for keys and for fields that are sent between workers. It is serialized exactly like a
/// `String`, so a job can switch between the two types and keep its state.
///
/// ```
/// use stream_job::Text;
///
/// let word = Text::from("order");
/// assert!(word.starts_with("ord"));
/// assert_eq!(word, "order");
/// ```
#[derive(Clone)]
pub struct Text(pub(super) Repr);

#[derive(Clone)]
pub(super) enum Repr {
    Inline(InlineString),
    /// Always longer than `MAX_INLINE_BYTES`, so equal strings have the same variant.
    Shared(Arc<str>),
}

impl Text {
    /// Returns the content as a string slice.
    #[inline]
    pub fn as_str(&self) -> &str {
        match &self.0 {
            Repr::Inline(inline) => inline.as_str(),
            Repr::Shared(shared) => shared,
        }
    }

    /// Returns the length, the string and zero padding, or `None` if the string is not stored inline.
    #[inline]
    pub(crate) fn to_padded_bytes(&self) -> Option<[u8; 24]> {
        let Repr::Inline(inline) = &self.0 else { return None };
        Some(inline.to_padded_bytes())
    }
}

/// Returns the content of `value` if it is a `String` or a heap-allocated `Text`. The type checks are resolved at
/// compile time.
#[inline(always)]
pub fn as_heap_str(value: &dyn Any) -> Option<&str> {
    match value.downcast_ref() {
        Some(Text(Repr::Shared(shared))) => Some(shared),
        _ => value.downcast_ref().map(String::as_str),
    }
}

impl Drop for Text {
    /// Moves a long string out before dropping it. Dropping it in place would take the address of every `Text`, which
    /// would prevent the compiler from keeping short strings in registers.
    #[inline]
    fn drop(&mut self) {
        #[inline(never)]
        fn drop_shared(_: Arc<str>) {}

        if let Repr::Shared(shared) = std::mem::replace(&mut self.0, Repr::Inline(InlineString::new(&[]))) {
            drop_shared(shared);
        }
    }
}

impl From<&str> for Text {
    #[inline]
    fn from(string: &str) -> Self {
        Self(if string.len() <= MAX_INLINE_BYTES {
            Repr::Inline(InlineString::new(string.as_bytes()))
        } else {
            Repr::Shared(string.into())
        })
    }
}

impl From<String> for Text {
    fn from(string: String) -> Self {
        Self::from(string.as_str())
    }
}

impl From<Text> for String {
    fn from(text: Text) -> Self {
        text.as_str().to_owned()
    }
}

impl Default for Text {
    fn default() -> Self {
        Self::from("")
    }
}

impl Deref for Text {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self.as_bytes()
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        self
    }
}

impl PartialEq for Text {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (&self.0, &other.0) {
            (Repr::Inline(left), Repr::Inline(right)) => left == right,
            (Repr::Shared(left), Repr::Shared(right)) => left == right,
            _ => false,
        }
    }
}

impl Eq for Text {}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl PartialEq<String> for Text {
    fn eq(&self, other: &String) -> bool {
        self.as_str() == other
    }
}

impl PartialOrd for Text {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Text {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_str().cmp(other)
    }
}

impl Hash for Text {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self.as_str(), formatter)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), formatter)
    }
}

impl Serialize for Text {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Text;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("a string")
            }

            #[inline]
            fn visit_str<E: de::Error>(self, string: &str) -> Result<Text, E> {
                Ok(string.into())
            }
        }

        deserializer.deserialize_str(Visitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_string_behavior_at_every_length() {
        assert_eq!(size_of::<Text>(), 24);
        let mut random = fastrand::Rng::with_seed(1);
        let mut generate_string =
            || (0..random.usize(..30)).map(|_| ['a', 'b', '\0', 'é', '应'][random.usize(..5)]).collect();
        for _ in 0..5000 {
            let left: String = generate_string();
            let right: String = generate_string();
            let left_text = Text::from(left.as_str());
            let right_text = Text::from(right.as_str());
            assert_eq!(left_text.as_str(), left);
            assert_eq!(left_text, left_text.clone());
            assert_eq!(left_text == right_text, left == right);
            assert_eq!(left_text.cmp(&right_text), left.cmp(&right));
        }
    }
}
