//! What a result should look like, and what must change in it.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use regex::Regex;

use crate::schema::ModelId;

#[derive(Debug, Clone, Default)]
pub(crate) enum Shape {
    #[default]
    Any,
    List(Count, Box<Shape>),
    Tuple(Vec<Shape>),
    /// The values of an object's members as a list, in their order.
    Columns(Box<Object>),
    Object(Box<Object>),
    /// An object with a key for each row.
    Keyed,
    /// An id, an `[id, label]` pair or a nested record.
    One(Box<Relation>),
    /// A list of ids or of nested records.
    Many(Box<Relation>),
    /// A record's own hidden label.
    Label(ModelId),
    /// An id that was exported in place of a hidden label.
    IdForLabel(ModelId),
    Scrubbed(Arc<Regex>),
    /// A member that is blanked if its record is a private one.
    Private(Box<Shape>),
    /// A member that only the firewall asked for.
    Dropped,
    /// Anything, with each text treated like an error's.
    Messages,
    /// Anything, less what could be a password, a key or a token.
    WithoutSecrets,
    /// Booleans and ids, and nothing else.
    Reduced,
    /// Values in the form that `write` takes, or a list of such. Only the reply tells their keys.
    Values(ModelId),
    /// An object keyed by field name, or a list of such names.
    FieldNames(ModelId),
    /// A list of objects that each name a `model`.
    Models,
}

/// Which row limit a list's items count towards.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Count {
    Not,
    Rows,
    Nested,
}

#[derive(Debug, Clone)]
pub(crate) struct Relation {
    pub model: ModelId,
    pub label_hidden: bool,
    pub filtered: bool,
    /// The model's own order would give a hidden field away.
    pub by_id: bool,
    pub record: Option<Object>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Object {
    pub members: Vec<Member>,
    /// Otherwise a key that is not among the members is dropped.
    pub keeps_others: bool,
    /// Some models add fields that were not asked for. Those of this model stay if they are visible.
    pub extras_of: Option<ModelId>,
    positions: OnceLock<HashMap<String, usize>>,
}

#[derive(Debug, Clone)]
pub(crate) struct Member {
    /// The key as Odoo writes it, in quotes and with its colon.
    pub spelling: String,
    pub shape: Shape,
}

impl Member {
    pub fn name(&self) -> &str {
        self.spelling.get(1..self.spelling.len() - 2).unwrap_or_default()
    }
}

impl Shape {
    pub fn list(count: Count, item: impl Into<Self>) -> Self {
        Self::List(count, Box::new(item.into()))
    }
}

impl Object {
    /// A record, which always has its id.
    pub fn record() -> Self {
        Self { members: Vec::with_capacity(16), ..Self::default() }.with("id", Shape::Any)
    }

    pub fn open() -> Self {
        Self { keeps_others: true, ..Self::default() }
    }

    /// The name must need no escaping, as no checked field name or grouping does.
    pub fn push(&mut self, name: &str, shape: Shape) {
        self.members.push(Member { spelling: ["\"", name, "\":"].concat(), shape });
    }

    pub fn with(mut self, name: &str, shape: impl Into<Shape>) -> Self {
        self.push(name, shape.into());
        self
    }

    /// Keys mostly come in the order asked for, so the index is built only when one does not.
    pub fn position(&self, name: &str) -> Option<usize> {
        let index = || self.members.iter().enumerate().rev().map(|(at, it)| (it.name().to_owned(), at)).collect();
        self.positions.get_or_init(index).get(name).copied()
    }
}

impl From<Object> for Shape {
    fn from(object: Object) -> Self {
        Self::Object(Box::new(object))
    }
}
