//! What Odoo says about its models, as plain data that can be stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::version::Version;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub version: Version,
    pub models: BTreeMap<String, ModelFacts>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelFacts {
    pub label: String,
    pub transient: bool,
    /// An abstract model, whose fields other models take on.
    pub mixin: bool,
    /// It has records, and no sign of a table of its own.
    pub view: bool,
    /// Stands for all that these facts were read from, so that they are read again only when it changes.
    pub digest: String,
    pub order: String,
    pub fields: BTreeMap<String, FieldFacts>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct FieldFacts {
    /// Odoo's type name, such as `many2one`.
    pub kind: String,
    pub label: String,
    pub relation: Option<String>,
    /// What pairs this field with the other side of its relation: `relation_field` of a one2many, and
    /// `relation_table` of a many2many.
    pub inverse: Option<String>,
    /// A dotted path.
    pub related: Option<String>,
    pub depends: Vec<String>,
    pub stored: bool,
    pub searchable: bool,
    /// `fields_get` gave this field. If only `ir.model.fields` did, its dependencies are unknown.
    pub described: bool,
    /// The Python code of a custom computed field.
    pub code: Option<String>,
}
