//! `[[link]]`, `[[view]]`, `[[search]]` and `[cleared]`: what Odoo does not declare. Packs and policies write them alike.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Name;
use crate::version::Versions;

/// The fields in `to` give away those in `from`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Link {
    pub from: Vec<Name>,
    pub to: Vec<Name>,
    pub why: Option<String>,
    #[serde(default)]
    pub versions: Versions,
    /// Each model's `from` reaches only its own `to`.
    #[serde(default)]
    pub within_model: bool,
    /// A role that scrubs the field may read it.
    #[serde(default)]
    pub free_text: bool,
}

impl Link {
    /// In `from`: anything that a role hides, secrets aside.
    pub const ANYTHING: &str = "*";
}

/// A model on an SQL view. Its columns look like plain stored fields.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct View {
    pub model: Name,
    /// Each column derives from the field of the same name on these models.
    #[serde(default)]
    pub mirrors: Vec<Name>,
    /// The further sources of each column. A column that has none, such as a counter, lists none.
    #[serde(default)]
    pub columns: BTreeMap<String, Vec<Name>>,
    #[serde(default)]
    pub versions: Versions,
}

/// What looks as if it could give a hidden value away, and was found not to.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Cleared {
    /// Computed text with no declared sources, names that look like a secret's, and columns of views.
    pub fields: Vec<Name>,
    /// Models that look like SQL views, and are none.
    pub models: Vec<Name>,
    /// Methods that every model has, and that are safe to treat as business methods.
    pub methods: Vec<Name>,
}

/// The fields that a text search on a model looks at.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Search {
    pub model: Name,
    pub fields: Vec<Name>,
    #[serde(default)]
    pub versions: Versions,
    /// The model's code does more than look at each field in turn.
    #[serde(default)]
    pub custom: bool,
    /// `name_create` writes each of these fields when the name contains the given text.
    #[serde(default)]
    pub parses: BTreeMap<String, String>,
    pub query: Option<Query>,
}

/// A search that the model runs in SQL of its own, which also ranks the matches.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Query {
    /// It serves a text with one of these. Any other search looks at the field `otherwise` alone.
    pub operators: Vec<String>,
    pub otherwise: String,
    /// These must equal the text's letters and digits.
    pub codes: Vec<String>,
    /// Further characters that stay in a code.
    #[serde(default)]
    pub code_punctuation: String,
}
