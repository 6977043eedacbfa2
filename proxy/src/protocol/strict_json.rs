//! JSON with one possible reading: no repeated keys, no NaN, and bounded depth and size.

use std::fmt;

use odoo_firewall_rules::Code;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::quoted;
use crate::protocol::Failure;
use crate::protocol::limits::{NESTING, VALUES};

/// Past this many values, it pays to give back the spare capacity of each list and object.
const MANY_VALUES: usize = 100;

/// Counts the values of one request against the limits.
#[derive(Default)]
pub(super) struct Tally {
    values: usize,
}

impl Tally {
    /// Counts a value that stands inside `depth` lists or objects.
    pub(super) fn count(&mut self, depth: usize) -> Result<(), Failure> {
        self.values += 1;
        let message = if depth > NESTING {
            format!("The request nests more than {NESTING} levels deep. Flatten it.")
        } else if self.values > VALUES {
            format!("The request holds more than {VALUES} values. Split it into smaller calls.")
        } else {
            return Ok(());
        };
        Err(Failure::refused(Code::TooLarge, message))
    }

    pub(super) fn list(&self, mut items: Vec<Value>) -> Value {
        if self.values > MANY_VALUES {
            items.shrink_to_fit();
        }
        Value::Array(items)
    }

    pub(super) fn object(&self, members: Map<String, Value>) -> Value {
        Value::Object(if self.values > MANY_VALUES { members.into_iter().collect() } else { members })
    }
}

pub fn parse(body: &[u8]) -> Result<Value, Failure> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let mut deserializer = serde_json::Deserializer::from_slice(body);
    let (mut tally, mut over_limit) = (Tally::default(), None);
    let parsed = Strict { tally: &mut tally, over_limit: &mut over_limit, depth: 0 }.deserialize(&mut deserializer);
    parsed.and_then(|value| deserializer.end().map(|()| value)).map_err(|error| {
        over_limit.unwrap_or_else(|| Failure::bad_request(format!("The body is not valid JSON in UTF-8: {error}.")))
    })
}

struct Strict<'a> {
    tally: &'a mut Tally,
    over_limit: &'a mut Option<Failure>,
    depth: usize,
}

impl Strict<'_> {
    fn inner(&mut self) -> Strict<'_> {
        Strict { tally: self.tally, over_limit: self.over_limit, depth: self.depth + 1 }
    }
}

impl<'de> DeserializeSeed<'de> for Strict<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        if let Err(failure) = self.tally.count(self.depth) {
            *self.over_limit = Some(failure);
            return Err(Error::custom("over a limit"));
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict<'_> {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = source.next_element_seed(self.inner())? {
            items.push(item);
        }
        Ok(self.tally.list(items))
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut source: A) -> Result<Value, A::Error> {
        let mut members = Map::new();
        while let Some(key) = source.next_key::<String>()? {
            match members.entry(key) {
                serde_json::map::Entry::Vacant(slot) => slot.insert(source.next_value_seed(self.inner())?),
                serde_json::map::Entry::Occupied(taken) => {
                    return Err(Error::custom(format!("the key {} appears twice", quoted(taken.key()))));
                }
            };
        }
        Ok(self.tally.object(members))
    }
}
