//! What neither a pack nor the policy has classified, and is hidden until one does.

use foldhash::HashSet;

use crate::pattern::Pattern;
use crate::policy::Policy;
use crate::schema::{Field, FieldId, Kind, LABEL, Model, ModelId, Schema};
use crate::shipped::Shipped;

#[derive(Debug, Default)]
pub(crate) struct Unclassified {
    /// The SQL views, and the models that look like one, that no `[[view]]` describes.
    pub views: Vec<ModelId>,
    /// The columns of any view whose sources nothing names.
    pub columns: Vec<FieldId>,
    /// Fields whose name marks them as a secret.
    pub secrets: Vec<FieldId>,
}

impl Unclassified {
    /// `accounted` holds the fields that are cleared, and those whose sources are named.
    pub(super) fn new(
        schema: &Schema,
        shipped: &Shipped,
        policy: &Policy,
        cleared: &HashSet<FieldId>,
        accounted: &HashSet<FieldId>,
    ) -> Self {
        let views = shipped.tables.view.iter().chain(&policy.view);
        let listed: HashSet<&str> =
            views.filter(|view| view.versions.include(schema.version())).map(|view| &*view.model).collect();
        let tables = shipped.tables.cleared.models.iter().chain(&policy.cleared.models);
        let tables: Vec<_> = tables.map(|name| Pattern::new(name)).collect();
        let secret_names: Vec<_> = shipped.secrets.lookalikes.iter().map(|name| Pattern::new(name)).collect();

        let is_listed = |model: &Model| listed.contains(model.name.as_str());
        let is_unlisted_view =
            |model: &Model| model.view && !is_listed(model) && !tables.iter().any(|it| it.matches(&model.name));
        let is_column = |field: &&Field| field.stored && field.name != "id" && field.name != LABEL;
        let looks_secret = |field: &&Field| {
            // A `key` or a `value` is whatever its model is named for.
            let is_vague = matches!(field.name.trim_start_matches("x_"), "key" | "value");
            let name = if is_vague { schema[field.model].name.replace('.', "_") } else { field.name.to_lowercase() };
            matches!(field.kind, Kind::Text | Kind::Binary | Kind::Other)
                && secret_names.iter().any(|pattern| pattern.matches(&name))
        };

        let mut found = Self::default();
        for model in schema.models().filter(|model| !model.mixin) {
            // A related field is hidden along with its source.
            let own_fields = || schema.fields(model).filter(|field| schema.source(field).is_none());
            let is_unlisted = is_unlisted_view(model);
            found.views.extend(is_unlisted.then_some(model.id));
            if is_unlisted || is_listed(model) {
                found
                    .columns
                    .extend(own_fields().filter(is_column).map(|it| it.id).filter(|it| !accounted.contains(it)));
            }
            found.secrets.extend(own_fields().filter(looks_secret).map(|it| it.id).filter(|it| !cleared.contains(it)));
        }
        found
    }
}
