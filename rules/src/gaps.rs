//! What an Odoo has, and neither the shipped data nor the policy accounts for.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use crate::hiding::UNDESCRIBED;
use crate::pattern::{Pattern, split_member};
use crate::policy::PolicyError;
use crate::role::Visibility;
use crate::rules::Rules;
use crate::schema::{Field, FieldId, Kind, Model};
use crate::shipped::shipped;

/// What a model's Python class says, and Odoo's API does not.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct ModelCode {
    /// Odoo makes no table for it.
    pub is_view: bool,
    /// The paths that it declares for a search by name.
    pub searched: Vec<String>,
    /// It overrides the search by name.
    pub has_own_search: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// An SQL view, or columns of one, with unknown sources.
    View { model: String, columns: Vec<String> },
    /// A search by name that looks at other fields than the firewall takes it to.
    Search { model: String, declared: Vec<String>, has_own_code: bool },
    /// A field whose name marks it as a secret.
    Secret(String),
    /// A public method that every model has.
    Method(String),
}

impl Rules {
    /// `code` goes by the model's name. Without it, or without `generic_methods`, fewer gaps are found.
    pub fn gaps(
        &self,
        code: &BTreeMap<String, ModelCode>,
        generic_methods: &BTreeSet<String>,
    ) -> Result<BTreeSet<Gap>, PolicyError> {
        let (schema, tables) = (self.schema(), &shipped()?.tables);
        let secrets = self.unclassified.secrets.iter().map(|field| Gap::Secret(schema.full_name(&schema[*field])));
        let mut gaps: BTreeSet<_> = secrets.collect();

        let views =
            tables.view.iter().chain(&self.policy().view).filter(|view| view.versions.include(schema.version()));
        let cleared = tables.cleared.models.iter().chain(&self.policy().cleared.models);
        let known: Vec<_> = views.map(|view| &view.model).chain(cleared).map(|name| Pattern::new(name)).collect();
        for model in schema.models().filter(|model| !model.mixin) {
            let code = code.get(&model.name);
            let is_unnoticed = code.is_some_and(|code| code.is_view) && !known.iter().any(|it| it.matches(&model.name));
            // Each custom model is taken for a view until Odoo says otherwise.
            if !model.name.starts_with("x_") || code.is_none_or(|code| code.is_view) {
                gaps.extend(self.view_gap(model, is_unnoticed));
            }
            gaps.extend(code.and_then(|code| self.search_gap(model, code)));
        }

        let cleared: Vec<_> = tables.cleared.methods.iter().chain(&self.policy().cleared.methods).collect();
        let is_known = |method: &&String| {
            self.common.methods.get(method.as_str()).is_some_and(|rows| rows.iter().any(|row| row.model.is_none()))
                || self.common.closed_methods.iter().any(|pattern| pattern.matches("*", method))
                || cleared.iter().any(|name| Pattern::new(split_member(name).1).matches(method))
        };
        gaps.extend(generic_methods.iter().filter(|method| !is_known(method)).cloned().map(Gap::Method));
        Ok(gaps)
    }

    fn view_gap(&self, model: &Model, is_unnoticed: bool) -> Option<Gap> {
        let is_unknown = |field: &&Field| self.unclassified.columns.contains(&field.id);
        let columns: Vec<_> = self.schema().fields(model).filter(is_unknown).map(|it| it.name.clone()).collect();
        let is_gap = is_unnoticed || !columns.is_empty() || self.unclassified.views.contains(&model.id);
        is_gap.then(|| Gap::View { model: model.name.clone(), columns })
    }

    fn search_gap(&self, model: &Model, code: &ModelCode) -> Option<Gap> {
        let known = self.common.searches.get(&model.id)?;
        let exists = |path: &&String| *path != "id" && self.schema().path(model, path).is_some();
        let declared: Vec<_> = code.searched.iter().filter(exists).cloned().collect();
        let is_covered = declared.iter().all(|path| known.paths.contains(path));
        // A search that is marked `custom` is never spelt out as a precaution, so it may list more than it needs.
        let is_exact = known.custom || known.paths.iter().all(|path| declared.contains(path));
        let agrees = if code.has_own_search { known.listed } else { declared.is_empty() || is_covered && is_exact };
        (!agrees).then(|| Gap::Search { model: model.name.clone(), declared, has_own_code: code.has_own_search })
    }

    /// The fields that some role could read, were they described to the firewall's login, and the groups that stock
    /// Odoo asks for on their models.
    pub fn undescribed(&self) -> (usize, BTreeSet<&'static str>) {
        let schema = self.schema();
        let mut fields = BTreeSet::<FieldId>::new();
        for role in self.roles() {
            let lost = role.hidden.iter().filter(|(_, cause)| &*cause.why == UNDESCRIBED).map(|(field, _)| field);
            fields.extend(lost.filter(|field| role.reads(&schema[schema[*field].model])));
        }
        let models: BTreeSet<_> = fields.iter().map(|field| schema[schema[*field].model].name.as_str()).collect();
        let groups = self.common.facts.field_groups.iter();
        let groups = groups.filter(|(_, guarded)| guarded.iter().any(|model| models.contains(model.as_str())));
        (fields.len(), groups.map(|(group, _)| group.as_str()).collect())
    }

    /// For each of a role's packs, the fields that the role sees on the models from which that pack hides some.
    pub fn visible_beside_packs(&self, role: &str) -> Result<BTreeMap<&'static str, Vec<&Field>>, PolicyError> {
        let (Some(section), Some(role)) = (self.policy().roles.get(role), self.role(role)) else {
            return Ok(BTreeMap::new());
        };
        let (schema, packs) = (self.schema(), &shipped()?.packs);
        let visible = |model: &Model| {
            let is_visible = |field: &&Field| role.visibility(&model.name, &field.name) == Visibility::Visible;
            let is_column = |field: &&Field| {
                let is_bookkeeping =
                    field.name == "id" || field.name.starts_with("create_") || field.name.starts_with("write_");
                field.stored && field.kind != Kind::One2many && schema.source(field).is_none() && !is_bookkeeping
            };
            let is_own = |field: &&Field| is_column(field) || field.name.starts_with("x_");
            schema.fields(model).filter(is_own).filter(is_visible).collect::<Vec<_>>()
        };
        let packs = section.packs.iter().filter_map(|name| packs.get_key_value(&**name));
        let beside = packs.map(|(name, pack)| {
            let models: BTreeSet<_> = pack.hide.iter().map(|name| split_member(name).0).collect();
            (*name, models.into_iter().filter_map(|name| schema.model(name)).flat_map(visible).collect())
        });
        Ok(beside.collect())
    }
}
