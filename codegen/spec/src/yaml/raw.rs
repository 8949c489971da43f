//! YAML values as the parser gives them.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess};
use serde_saphyr::Spanned;

/// A value and its bytes. Aliases can make a million of these, so it keeps less than a [`Spanned`].
pub struct Placed {
    pub value: Raw,
    pub start: u32,
    pub end: u32,
}

impl<'de> Deserialize<'de> for Placed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<Raw>::deserialize(deserializer)?;
        let span = spanned.defined.span();
        let start = span.byte_offset().unwrap_or(0) as u32;
        Ok(Self { value: spanned.value, start, end: start + span.byte_len().unwrap_or(0) as u32 })
    }
}

/// Any YAML value. A derived `untagged` enum would lose the spans.
pub enum Raw {
    Null,
    /// A number or a boolean.
    Verbatim,
    String(String),
    List(Vec<Placed>),
    Map(Vec<(Placed, Placed)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! visit_verbatim {
    ($($method:ident: $ty:ty),*) => {$(
        fn $method<E>(self, _: $ty) -> Result<Raw, E> {
            Ok(Raw::Verbatim)
        }
    )*};
}

impl<'de> de::Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text, a list or a mapping")
    }

    visit_verbatim!(visit_bool: bool, visit_f64: f64);
    visit_verbatim!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128);

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_str<E>(self, value: &str) -> Result<Raw, E> {
        Ok(Raw::String(value.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Raw, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::Map)
    }
}
