//! Settings that have a short form and a long one.

use std::marker::PhantomData;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};

/// A single value, such as `time: timestamp`, or keys and values that fill a `T`.
///
/// Unlike an untagged enum, it keeps the place and cause of a mistake inside `T`.
#[derive(Debug, Clone, PartialEq)]
pub enum ScalarOr<T> {
    Scalar(String),
    Full(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ScalarOr<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = ScalarOr<T>;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a single value, or keys and values")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok(ScalarOr::Scalar(text.to_owned()))
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
                T::deserialize(MapAccessDeserializer::new(map)).map(ScalarOr::Full)
            }
        }

        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// Implements `Deserialize` for a struct marked `#[serde(remote = "Self")]`, with a short form.
///
/// The second argument is a `fn(String) -> Result<Self, impl Display>`.
#[macro_export]
macro_rules! short_form {
    ($name:ty, $from_scalar:expr) => {
        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                struct Long($name);
                impl<'de> serde::Deserialize<'de> for Long {
                    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                        <$name>::deserialize(deserializer).map(Long)
                    }
                }
                match $crate::yaml::ScalarOr::<Long>::deserialize(deserializer)? {
                    $crate::yaml::ScalarOr::Scalar(text) => {
                        $from_scalar(text).map_err(serde::de::Error::custom)
                    }
                    $crate::yaml::ScalarOr::Full(Long(full)) => Ok(full),
                }
            }
        }
    };
}
