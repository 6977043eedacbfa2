//! One call to an Odoo model, whichever protocol carried it.

use serde_json::{Map, Value};

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub model: String,
    pub method: String,
    pub args: Vec<Value>,
    pub kwargs: Map<String, Value>,
    pub style: Style,
}

/// How Odoo binds the arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// As `execute_kw`: ids come first in `args`, and the context is in `kwargs`.
    Positional,
    /// As JSON-2: `args` is empty, and `kwargs` is the whole body with `ids` and `context`.
    Named,
}
