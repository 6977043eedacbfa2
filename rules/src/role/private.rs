//! Records that keep some fields to themselves, although the role sees those fields on all others.

use foldhash::HashSet;
use serde_json::{Value, json};

use super::Role;
use crate::pattern::fields_named;
use crate::schema::{Field, FieldId, Kind, LABEL, ModelId};
use crate::shipped::PrivateRecordFacts;

#[derive(Debug)]
pub(crate) struct PrivateRecords {
    pub facts: &'static PrivateRecordFacts,
    pub model: ModelId,
    pub fields: HashSet<FieldId>,
    /// The many2one fields of models that show or copy those fields of the record that they point at.
    pub copying_links: HashSet<FieldId>,
}

impl PrivateRecords {
    pub(super) fn of(role: &Role) -> Option<Self> {
        let (schema, facts) = (role.schema(), &role.common.facts.private_records);
        let link = fields_named(schema, &facts.link).into_iter().find(|link| role.hides(link))?;
        let model = schema.target(link).filter(|model| schema.field(model, &facts.marker).is_some())?;
        let mut names: Vec<&str> = facts.fields.iter().map(String::as_str).collect();
        let follows = |field: &Field, names: &[&str]| {
            let mut steps = field.related.iter().chain(&field.depends).filter_map(|path| path.split('.').next());
            field.name != LABEL && !names.contains(&field.name.as_str()) && steps.any(|step| names.contains(&step))
        };
        while let Some(derived) = schema.fields(model).find(|field| follows(field, &names)) {
            names.push(&derived.name);
        }
        let fields: HashSet<_> = names.iter().filter_map(|name| Some(schema.field(model, name)?.id)).collect();
        let copies = |field: &Field| {
            facts.fields.contains(&field.name) || schema.source(field).is_some_and(|it| fields.contains(&it.id))
        };
        let links = schema.all_fields().filter(|field| field.kind == Kind::Many2one && field.target == Some(model.id));
        let copying_links =
            links.filter(|link| schema.fields(&schema[link.model]).any(copies)).map(|it| it.id).collect();
        Some(Self { facts, model: model.id, fields, copying_links })
    }

    /// Compares the marker of the record that `relations` lead to.
    pub fn condition(&self, relations: &[&Field], operator: &str) -> Value {
        let names: Vec<_> = relations.iter().map(|field| field.name.as_str()).chain([&*self.facts.marker]).collect();
        json!([names.join("."), operator, self.facts.value])
    }
}

impl Role {
    /// If some records of this model keep fields from the role: the field that marks them, and its value.
    pub fn private_marker(&self, model: &str) -> Option<(&'static str, &'static str)> {
        let facts = self.private.as_ref().filter(|private| self.schema()[private.model].name == model)?.facts;
        Some((&facts.marker, &facts.value))
    }

    /// Whether such records keep this field from the role.
    pub fn keeps_private(&self, model: &str, field: &str) -> bool {
        self.private.is_some() && self.find(model, field).is_some_and(|field| self.is_private(field))
    }

    pub(crate) fn is_private(&self, field: &Field) -> bool {
        self.private.as_ref().is_some_and(|private| private.fields.contains(&field.id))
    }
}
