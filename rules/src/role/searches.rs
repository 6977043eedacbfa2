//! Which models' text searches would look at something that the role may not see.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::Role;
use crate::hiding::Origin;
use crate::policy::{Query, Search};
use crate::schema::{Field, Kind, LABEL, Model, ModelId, Schema};

/// Odoo's choice of a record's name when a model makes none.
const NAME_FIELDS: [&str; 2] = ["name", "x_name"];

#[derive(Debug, Clone, Default)]
pub(crate) struct TextSearch {
    pub paths: Vec<String>,
    pub parses: BTreeMap<String, String>,
    pub query: Option<Query>,
    /// The paths come from a pack or the policy, not from Odoo's default.
    pub listed: bool,
    pub custom: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rewrite {
    /// An addon that no pack knows could have added a hidden field to the search. Spelling it out is exact otherwise.
    Precaution,
    Needed,
}

pub(super) fn text_searches<'a>(
    schema: &Schema,
    listed: impl Iterator<Item = &'a Search>,
) -> HashMap<ModelId, TextSearch> {
    let by_default = |model: &Model| {
        let only_source = schema.field(model, LABEL).map(|label| label.depends.as_slice()).filter(|it| it.len() == 1);
        let name = NAME_FIELDS.into_iter().chain(only_source.into_iter().flatten().map(String::as_str));
        let paths = name.filter(|name| schema.field(model, name).is_some()).take(1).map(str::to_owned).collect();
        (model.id, TextSearch { paths, ..TextSearch::default() })
    };
    let mut searches: HashMap<_, _> = schema.models().map(by_default).collect();
    for search in listed.filter(|search| search.versions.include(schema.version())) {
        let Some(model) = schema.model(&search.model) else { continue };
        let paths = search.fields.iter().filter(|path| schema.path(model, path).is_some());
        let (paths, parses) = (paths.map(|path| path.to_string()).collect(), search.parses.clone());
        searches.insert(
            model.id,
            TextSearch { paths, parses, query: search.query.clone(), listed: true, custom: search.custom },
        );
    }
    searches
}

impl Role {
    pub(crate) fn rewrite_of(&self, model: &Model) -> Option<Rewrite> {
        self.rewrites.get(&model.id).copied()
    }

    /// The paths that a text search on the model looks at, each with its fields.
    pub(crate) fn search_paths(&self, model: &Model) -> impl Iterator<Item = (&str, Vec<&Field>)> {
        let paths = self.common.searches.get(&model.id).into_iter().flat_map(|search| &search.paths);
        paths.filter_map(move |path| Some((path.as_str(), self.schema().path(model, path)?)))
    }

    /// A search through a relation is as unsafe as the search that it leads to, so this runs to a fixpoint.
    pub(super) fn find_rewrites(&self) -> HashMap<ModelId, Rewrite> {
        let schema = self.schema();
        let is_unsafe =
            |field: &&Field| !self.sees_whole(field) || schema.target(field).is_some_and(|it| self.is_filtered(it));
        let mut leads_from = HashMap::<ModelId, Vec<ModelId>>::default();
        let (mut needed, mut see_private) = (Vec::new(), Vec::new());
        for model in schema.models() {
            for (_, fields) in self.search_paths(model) {
                if fields.iter().any(is_unsafe) {
                    needed.push(model.id);
                } else if fields.iter().any(|field| self.is_private(field)) {
                    see_private.push(model.id);
                } else if let Some(target) = fields.last().and_then(|field| field.target) {
                    leads_from.entry(target).or_default().push(model.id);
                }
            }
        }
        let spread = |mut needed: Vec<ModelId>, rewrites: &mut HashMap<ModelId, Rewrite>| {
            while let Some(model) = needed.pop() {
                if rewrites.insert(model, Rewrite::Needed).is_none() {
                    needed.extend(leads_from.get(&model).into_iter().flatten());
                }
            }
        };
        let mut rewrites = HashMap::default();
        spread(needed, &mut rewrites);
        let at_risk = |(model, search): &(&ModelId, &TextSearch)| {
            let tempts = |field: &Field| match field.kind {
                Kind::Text => {
                    field.stored && self.hidden.cause(field.id).is_some_and(|cause| cause.origin != Origin::Secret)
                }
                Kind::Many2one if self.guards && !search.listed && !field.name.ends_with("_uid") => {
                    field.target.is_some_and(|target| rewrites.contains_key(&target))
                }
                _ => false,
            };
            !search.custom && !search.paths.is_empty() && schema.fields(&schema[**model]).any(tempts)
        };
        let precautions: Vec<_> = self.common.searches.iter().filter(at_risk).map(|(model, _)| *model).collect();
        // Last, or a few private records would make a precaution of each model that has a contact.
        spread(see_private, &mut rewrites);
        for model in precautions.into_iter().chain(self.private.as_ref().map(|private| private.model)) {
            rewrites.entry(model).or_insert(Rewrite::Precaution);
        }
        rewrites
    }
}
