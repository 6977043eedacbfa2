//! Models that have changed under a rule. A field that is missing may live on under a name that no rule knows.

use super::graph::model_that_lacks;
use crate::schema::{ModelId, Schema};
use crate::shipped::Pack;

/// A model that a role may not use, and why.
#[derive(Debug, Clone)]
pub(crate) struct Closed {
    pub model: ModelId,
    pub why: String,
}

impl Closed {
    /// The model of a hidden `model.field`, if it no longer has that field.
    pub fn for_lack_of(name: &str, hider: &str, schema: &Schema) -> Option<Self> {
        Some(Self { model: model_that_lacks(schema, name)?.id, why: format!("it lacks {name}, which {hider} hides") })
    }
}

impl Pack {
    /// The models that lack a field which this pack must find.
    pub(crate) fn drift(&self, name: &str, schema: &Schema) -> Vec<Closed> {
        let mut closed = Vec::new();
        for required in self.requires.iter().filter(|required| required.versions.include(schema.version())) {
            let Some(model) = schema.model(&required.model) else { continue };
            let is_missing = |names: &&String| names.split('|').all(|name| schema.field(model, name).is_none());
            let missing: Vec<_> = required.fields.iter().filter(is_missing).map(|it| it.replace('|', " or ")).collect();
            if !missing.is_empty() {
                let why = format!("it lacks {}, which the pack {name} must hide", missing.join(", "));
                closed.push(Closed { model: model.id, why });
            }
        }
        closed
    }
}
