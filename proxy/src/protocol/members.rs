//! Takes typed members out of a request's object.

use serde_json::{Map, Value};

use super::quoted;
use crate::protocol::Failure;

/// An object whose members are taken one by one. A member that is `null` counts as absent.
pub(super) struct Members {
    /// What messages call the object, such as "the body".
    place: &'static str,
    members: Map<String, Value>,
}

impl Members {
    pub(super) fn of(place: &'static str, value: Value) -> Result<Self, Failure> {
        match value {
            Value::Object(members) => Ok(Self { place, members }),
            _ => Err(Failure::bad_request(format!("Expected one JSON object as {place}."))),
        }
    }

    /// Names the arguments of an RPC method by their position.
    pub(super) fn by_position(names: &[&str], arguments: impl IntoIterator<Item = Value>) -> Self {
        let members = names.iter().map(|name| (*name).to_owned()).zip(arguments).collect();
        Self { place: "the arguments", members }
    }

    pub(super) fn take(&mut self, name: &str) -> Option<Value> {
        self.members.swap_remove(name).filter(|value| !value.is_null())
    }

    pub(super) fn text(&mut self, name: &str) -> Result<String, Failure> {
        match self.take(name) {
            Some(Value::String(text)) => Ok(text),
            _ => Err(self.expected(name, "text")),
        }
    }

    pub(super) fn list(&mut self, name: &str) -> Result<Vec<Value>, Failure> {
        match self.take(name) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok(items),
            Some(_) => Err(self.expected(name, "a list")),
        }
    }

    pub(super) fn object(&mut self, name: &str) -> Result<Map<String, Value>, Failure> {
        keywords(self.take(name)).ok_or_else(|| self.expected(name, "an object"))
    }

    pub(super) fn flag(&mut self, name: &str, default: bool) -> Result<bool, Failure> {
        self.take(name).map_or(Ok(default), |value| value.as_bool().ok_or_else(|| self.expected(name, "true or false")))
    }

    pub(super) fn into_map(self) -> Map<String, Value> {
        self.members
    }

    /// Refuses what is left: a misspelt `preview` must not run the write.
    pub(super) fn finish(self) -> Result<(), Failure> {
        match self.members.keys().next() {
            None => Ok(()),
            Some(name) => Err(Failure::bad_request(format!(
                "{} has no meaning in {}. Check its spelling.",
                quoted(name),
                self.place
            ))),
        }
    }

    fn expected(&self, name: &str, kind: &str) -> Failure {
        Failure::bad_request(format!("Expected {kind} as `{name}` in {}.", self.place))
    }
}

/// Keyword arguments. PHP cannot tell an empty object from an empty list, and Odoo takes either.
pub(super) fn keywords(value: Option<Value>) -> Option<Map<String, Value>> {
    match value {
        Some(Value::Object(members)) => Some(members),
        None | Some(Value::Null) => Some(Map::new()),
        Some(Value::Array(items)) if items.is_empty() => Some(Map::new()),
        Some(_) => None,
    }
}
