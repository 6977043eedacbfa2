//! Names with wildcards, as policies and packs write them.

use wildmatch::WildMatch;

use crate::schema::{Field, Model, Schema};

#[derive(Debug, Clone)]
pub(crate) enum Pattern {
    Exact(String),
    Wild(WildMatch),
}

impl Pattern {
    pub fn new(text: &str) -> Self {
        if text.contains('*') { Self::Wild(WildMatch::new(text)) } else { Self::Exact(text.to_owned()) }
    }

    pub fn matches(&self, name: &str) -> bool {
        match self {
            Self::Exact(exact) => exact == name,
            Self::Wild(pattern) => pattern.matches(name),
        }
    }

    pub fn is_exact(&self) -> bool {
        matches!(self, Self::Exact(_))
    }

    pub fn models<'s>(&self, schema: &'s Schema) -> Vec<&'s Model> {
        match self {
            Self::Exact(name) => schema.model(name).into_iter().collect(),
            Self::Wild(pattern) => schema.models().filter(|model| pattern.matches(&model.name)).collect(),
        }
    }
}

/// `model.field` or `model.method`. A lone `*` covers both parts.
#[derive(Debug, Clone)]
pub(crate) struct MemberPattern {
    pub model: Pattern,
    pub member: Pattern,
}

impl MemberPattern {
    pub fn new(text: &str) -> Self {
        let (model, member) = split_member(text);
        Self { model: Pattern::new(model), member: Pattern::new(member) }
    }

    pub fn matches(&self, model: &str, member: &str) -> bool {
        self.member.matches(member) && self.model.matches(model)
    }
}

pub(crate) fn split_member(text: &str) -> (&str, &str) {
    text.rsplit_once('.').unwrap_or((text, text))
}

/// The fields that a name covers. On a mixin it covers each model that has the mixin.
pub(crate) fn fields_named<'s>(schema: &'s Schema, name: &str) -> Vec<&'s Field> {
    let (model_name, field_name) = split_member(name);
    let model = schema.model(model_name);
    if let Some(model) = model.filter(|model| !model.mixin && !field_name.contains('*')) {
        return schema.field(model, field_name).into_iter().collect();
    }
    if model.is_none() && !model_name.contains('*') {
        return Vec::new();
    }
    let pattern = MemberPattern::new(name);
    let candidates: Vec<&Field> = match &pattern.member {
        Pattern::Exact(name) => schema.namesakes(name).collect(),
        wild => schema.all_fields().filter(|field| wild.matches(&field.name)).collect(),
    };
    let covers = |field: &&Field| match model {
        Some(mixin) if mixin.mixin => {
            schema.field(mixin, &field.name).is_some() && has_mixin(schema, &schema[field.model], mixin)
        }
        _ => pattern.model.matches(&schema[field.model].name),
    };
    candidates.into_iter().filter(covers).collect()
}

pub(crate) fn all_fields_named<'s>(schema: &'s Schema, names: &[impl AsRef<str>]) -> Vec<&'s Field> {
    names.iter().flat_map(|name| fields_named(schema, name.as_ref())).collect()
}

/// Odoo does not tell which mixins a model has, so having all of one's fields has to do.
fn has_mixin(schema: &Schema, model: &Model, mixin: &Model) -> bool {
    schema.fields(mixin).all(|field| schema.field(model, &field.name).is_some())
}
