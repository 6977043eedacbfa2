//! Odoo's models and fields, indexed for lookups.

mod snapshot;

use std::ops::{Index, Range};

use foldhash::HashMap;

pub use snapshot::{FieldFacts, ModelFacts, Snapshot};

use crate::version::Version;

/// The field that holds a record's label.
pub(crate) const LABEL: &str = "display_name";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ModelId(usize);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct FieldId(usize);

#[derive(Debug)]
pub struct Schema {
    version: Version,
    models: Vec<Model>,
    fields: Vec<Field>,
    model_ids: HashMap<String, ModelId>,
    namesakes: HashMap<String, Vec<FieldId>>,
}

#[derive(Debug)]
pub struct Model {
    pub name: String,
    pub label: String,
    pub transient: bool,
    pub mixin: bool,
    pub(crate) view: bool,
    pub(crate) id: ModelId,
    pub(crate) order: String,
    field_range: Range<usize>,
    field_ids: HashMap<String, FieldId>,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub label: String,
    pub kind: Kind,
    pub stored: bool,
    pub searchable: bool,
    pub described: bool,
    pub related: Option<String>,
    pub depends: Vec<String>,
    /// As [`FieldFacts::inverse`].
    pub inverse: Option<String>,
    pub(crate) id: FieldId,
    pub(crate) model: ModelId,
    pub(crate) target: Option<ModelId>,
    pub(crate) code: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Boolean,
    Integer,
    /// A float or an amount of money.
    Number,
    /// A char, text or html field.
    Text,
    Selection,
    Date,
    Datetime,
    Binary,
    Many2one,
    One2many,
    Many2many,
    /// A model and an id, so the target model depends on the row.
    Reference,
    /// An id whose model another field names.
    ReferenceId,
    Properties,
    /// JSON, and any type that this release does not know.
    Other,
}

impl Kind {
    fn named(name: &str) -> Self {
        match name {
            "boolean" => Self::Boolean,
            "integer" => Self::Integer,
            "float" | "monetary" => Self::Number,
            "char" | "text" | "html" => Self::Text,
            "selection" => Self::Selection,
            "date" => Self::Date,
            "datetime" => Self::Datetime,
            "binary" => Self::Binary,
            "many2one" => Self::Many2one,
            "one2many" => Self::One2many,
            "many2many" => Self::Many2many,
            "reference" => Self::Reference,
            "many2one_reference" => Self::ReferenceId,
            "properties" => Self::Properties,
            _ => Self::Other,
        }
    }

    pub fn is_to_many(self) -> bool {
        matches!(self, Self::One2many | Self::Many2many)
    }

    pub fn is_relation(self) -> bool {
        self == Self::Many2one || self.is_to_many()
    }
}

impl Schema {
    pub fn new(snapshot: Snapshot) -> Self {
        let model_ids: HashMap<_, _> = snapshot.models.keys().cloned().zip((0..).map(ModelId)).collect();
        let mut namesakes = HashMap::<String, Vec<FieldId>>::default();
        let (mut models, mut fields) = (Vec::new(), Vec::new());
        for (name, facts) in snapshot.models {
            let (model, first_field) = (ModelId(models.len()), fields.len());
            let mut field_ids = HashMap::default();
            for (name, field) in facts.fields {
                let (id, kind) = (FieldId(fields.len()), Kind::named(&field.kind));
                field_ids.insert(name.clone(), id);
                namesakes.entry(name.clone()).or_default().push(id);
                let target = field.relation.filter(|_| kind.is_relation()).and_then(|name| model_ids.get(&name));
                fields.push(Field {
                    name,
                    label: field.label,
                    kind,
                    stored: field.stored,
                    searchable: field.searchable,
                    described: field.described,
                    related: field.related,
                    depends: field.depends,
                    id,
                    model,
                    target: target.copied(),
                    inverse: field.inverse,
                    code: field.code,
                });
            }
            let ModelFacts { label, transient, mixin, view, order, .. } = facts;
            let field_range = first_field..fields.len();
            models.push(Model { name, label, transient, mixin, view, id: model, order, field_range, field_ids });
        }
        Self { version: snapshot.version, models, fields, model_ids, namesakes }
    }

    pub fn version(&self) -> Version {
        self.version
    }

    pub fn models(&self) -> impl Iterator<Item = &Model> {
        self.models.iter()
    }

    pub fn model(&self, name: &str) -> Option<&Model> {
        self.model_ids.get(name).map(|id| &self[*id])
    }

    pub fn fields(&self, model: &Model) -> impl Iterator<Item = &Field> + use<'_> {
        self.fields.get(model.field_range.clone()).unwrap_or_default().iter()
    }

    pub fn field(&self, model: &Model, name: &str) -> Option<&Field> {
        model.field_ids.get(name).map(|id| &self[*id])
    }

    /// The model that a relation points at.
    pub fn target(&self, field: &Field) -> Option<&Model> {
        field.target.map(|id| &self[id])
    }

    /// `model.field`.
    pub fn full_name(&self, field: &Field) -> String {
        format!("{}.{}", self[field.model].name, field.name)
    }

    /// The fields along a dotted path, or `None` if one of them does not exist.
    pub fn path(&self, model: &Model, path: &str) -> Option<Vec<&Field>> {
        let mut fields: Vec<&Field> = Vec::new();
        for name in path.split('.') {
            let holder = match fields.last() {
                Some(relation) => self.target(relation)?,
                None => model,
            };
            fields.push(self.field(holder, name)?);
        }
        Some(fields)
    }

    pub(crate) fn all_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields.iter()
    }

    /// The fields of this name, on any model.
    pub(crate) fn namesakes(&self, name: &str) -> impl Iterator<Item = &Field> + use<'_> {
        self.namesakes.get(name).into_iter().flatten().map(|id| &self[*id])
    }

    /// The field that a related field shows.
    pub(crate) fn source(&self, field: &Field) -> Option<&Field> {
        self.path(&self[field.model], field.related.as_deref()?)?.pop()
    }
}

#[expect(clippy::indexing_slicing, reason = "only this schema makes its ids")]
impl Index<ModelId> for Schema {
    type Output = Model;

    fn index(&self, id: ModelId) -> &Model {
        &self.models[id.0]
    }
}

#[expect(clippy::indexing_slicing, reason = "only this schema makes its ids")]
impl Index<FieldId> for Schema {
    type Output = Field;

    fn index(&self, id: FieldId) -> &Field {
        &self.fields[id.0]
    }
}
