//! The `universal` and `read` toolsets.

pub mod batch;
pub mod catalog;
pub mod describe;
pub mod execute;
mod read_partial;
pub mod search;

use rmcp::model::{CallToolResult, ContentBlock};
use serde_json::{Map, Value};

use crate::budget::{self, Cut};
use crate::failure::Failure;

/// A tool's structured result. Unlike `json!`, it moves its values in rather than copy them.
#[derive(Default)]
pub struct Output(Map<String, Value>);

impl Output {
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    /// Adds the value only when it says something: not null, false or an empty list.
    pub fn noting(self, key: &str, value: impl Into<Value>) -> Self {
        match value.into() {
            Value::Null | Value::Bool(false) => self,
            Value::Array(items) if items.is_empty() => self,
            value => self.with(key, value),
        }
    }

    pub fn noting_cut(self, cut: Option<Cut>, budget: usize) -> Self {
        self.noting("cut", cut.map(|cut| cut.describe(budget)))
    }

    pub fn with_fitted(self, key: &str, mut value: Value, budget: usize) -> Self {
        let cut = budget::fit(&mut value, budget);
        self.with(key, value).noting_cut(cut, budget)
    }

    pub fn failed(self, failure: &Failure) -> Self {
        self.with("error", failure.to_string()).with("code", &*failure.code).with("next_step", failure.next_step())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// As `CallToolResult::structured` would, but that writes the text through `Display`, a few bytes at a time.
impl From<Output> for CallToolResult {
    fn from(output: Output) -> Self {
        let result = if output.0.contains_key("code") { Self::error } else { Self::success };
        let value = Value::from(output);
        let mut result = result(vec![ContentBlock::text(serde_json::to_string(&value).unwrap_or_default())]);
        result.structured_content = Some(value);
        result
    }
}

impl From<Output> for Value {
    fn from(output: Output) -> Self {
        Self::Object(output.0)
    }
}
