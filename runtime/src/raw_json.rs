//! JSON values that stay as text until someone wants them, so that large inputs are read quickly.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde::de::value::StrDeserializer;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A field that may be absent, null, or of any type.
#[derive(Clone, Copy, Default)]
pub struct Raw<'a>(Option<&'a RawValue>);

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Deserialize::deserialize(deserializer).map(|raw| Raw(Some(raw)))
    }
}

impl<'a> Raw<'a> {
    pub fn json(self) -> &'a str {
        self.0.map_or("null", RawValue::get)
    }

    /// True even if the value is null.
    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.json() == "true"
    }

    pub fn is_text(self, text: &str) -> bool {
        self.text().is_some_and(|own| own == text)
    }

    pub fn is_set(self) -> bool {
        self.json() != "null"
    }

    pub fn text(self) -> Option<Cow<'a, str>> {
        let inner = self.json().strip_prefix('"')?.strip_suffix('"')?;
        if inner.as_bytes().contains(&b'\\') {
            self.parse().map(Cow::Owned)
        } else {
            Some(Cow::Borrowed(inner))
        }
    }

    pub fn string(self) -> Option<String> {
        self.text().map(Cow::into_owned)
    }

    /// The start of a string, at least `bytes` long if it has that many. The rest is never decoded.
    pub fn string_start(self, bytes: usize) -> String {
        /// A surrogate pair, as in `\ud83d\ude00`.
        const LONGEST_ESCAPE: usize = 12;
        let json = self.json();
        // An escape takes up to six bytes of JSON for one byte of text.
        let enough = bytes * 6 + 2 * LONGEST_ESCAPE;
        if json.len() <= enough || !json.starts_with('"') {
            return self.string().unwrap_or_default();
        }
        // A cut in the middle of an escape does not parse, so it moves back until it does.
        (0..=LONGEST_ESCAPE)
            .map(|back| &json[..json.floor_char_boundary(enough - back)])
            .find_map(|start| serde_json::from_str(&format!("{start}\"")).ok())
            .unwrap_or_default()
    }

    /// The variant of an enum that this text names. It is quicker than `parse`.
    pub fn variant<T: DeserializeOwned>(self) -> Option<T> {
        T::deserialize(StrDeserializer::<serde::de::value::Error>::new(
            &self.text()?,
        ))
        .ok()
    }

    pub fn parse<T: Deserialize<'a>>(self) -> Option<T> {
        serde_json::from_str(self.json()).ok()
    }
}

/// Declares a struct for a JSON object whose fields are all optional and may have any type. Other
/// programs change their output between versions, and one odd field must not cost the whole object.
///
/// A field with a type is read in the same pass as its object, which is faster than parsing it later.
/// If it has another type, the whole object fails.
macro_rules! lenient {
    ($visibility:vis $name:ident { $($(#[$attribute:meta])* $field:ident $(: $type:ty)?),* $(,)? }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default)]
        $visibility struct $name<'a> {
            $(#[serde(borrow)] $(#[$attribute])* pub $field: lenient!(@type 'a $($type)?)),*
        }
    };
    (@type $lifetime:lifetime) => { $crate::raw_json::Raw<$lifetime> };
    (@type $lifetime:lifetime $type:ty) => { Option<$type> };
}

pub(crate) use lenient;
