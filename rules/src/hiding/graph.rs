//! Which fields give which others away. One graph serves every role.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::Unclassified;
use crate::pattern::{all_fields_named, fields_named, split_member};
use crate::policy::{Link, Policy, View};
use crate::schema::{Field, FieldId, Kind, LABEL, Model, ModelId, Schema};
use crate::shipped::Shipped;

pub(crate) const UNDESCRIBED: &str =
    "is not described to the firewall's login, so its sources are unknown: grant that login its group";

#[derive(Debug, Clone)]
pub(super) struct Edge {
    pub to: FieldId,
    pub why: Arc<str>,
    pub basis: Basis,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    Derived,
    /// Text that may hold a copy. A role may scrub it instead, and may write it on a new record.
    FreeText,
    /// Nothing shows where the value comes from. A role may scrub it instead.
    Unproven,
}

#[derive(Debug, Default)]
pub(crate) struct Graph {
    pub(super) edges: HashMap<FieldId, Vec<Edge>>,
    /// A link from many fields to many is kept once, and `triggers` says which fields set it off.
    pub(super) links: Vec<Vec<Edge>>,
    pub(super) triggers: HashMap<FieldId, Vec<usize>>,
    /// Fields that may give anything away: known copies, and those whose sources are unknown.
    pub(super) suspects: Vec<Edge>,
    /// For each model, what derives from fields that it lacks. If it lost them to a new name, they still do.
    pub(super) from_missing: HashMap<ModelId, Vec<Edge>>,
    pub(crate) unclassified: Unclassified,
    /// The related fields that show each field.
    pub(crate) views_of: HashMap<FieldId, Vec<FieldId>>,
}

impl Graph {
    pub fn new(schema: &Schema, shipped: &Shipped, policy: &Policy) -> Self {
        let mut graph = Self::default();
        let (tables, version) = (&shipped.tables, schema.version());
        let cleared = [&tables.cleared.fields, &policy.cleared.fields].map(|names| all_fields_named(schema, names));
        let cleared: HashSet<FieldId> = cleared.iter().flatten().map(|field| field.id).collect();
        let mut accounted = cleared.clone();
        graph.add_declared(schema, shipped);
        graph.add_inverses(schema);
        for link in tables.link.iter().chain(&policy.link).filter(|link| link.versions.include(version)) {
            accounted.extend(graph.add_link(schema, link));
        }
        for view in tables.view.iter().chain(&policy.view).filter(|view| view.versions.include(version)) {
            accounted.extend(graph.add_view(schema, view));
        }
        graph.add_outdated(schema, policy);
        let with_records = schema.models().filter(|model| !model.mixin);
        for field in with_records.flat_map(|model| schema.fields(model)).filter(|it| !accounted.contains(&it.id)) {
            if let Some(why) = unproven(schema, field) {
                graph.suspects.push(Edge { to: field.id, why: why.into(), basis: Basis::Unproven });
            }
        }
        graph.unclassified = Unclassified::new(schema, shipped, policy, &cleared, &accounted);
        graph
    }

    fn add(&mut self, from: FieldId, to: FieldId, why: &Arc<str>) {
        if from != to {
            self.edges.entry(from).or_default().push(Edge { to, why: why.clone(), basis: Basis::Derived });
        }
    }

    fn add_declared(&mut self, schema: &Schema, shipped: &Shipped) {
        let mut excepted = HashSet::default();
        for exception in shipped.tables.exception.iter().filter(|it| it.versions.include(schema.version())) {
            let sources = all_fields_named(schema, &exception.despite);
            for field in all_fields_named(schema, &exception.fields) {
                excepted.extend(sources.iter().map(|source| (source.id, field.id)));
            }
        }
        let (related, computed, coded): (Arc<str>, Arc<str>, Arc<str>) =
            ("is related to it".into(), "is computed from it".into(), "has code that names it".into());
        for field in schema.all_fields() {
            let paths = field.related.iter().map(|path| (path, &related));
            for (path, why) in paths.chain(field.depends.iter().map(|path| (path, &computed))) {
                let mut holder = Some(&schema[field.model]);
                for name in path.split('.') {
                    let Some(source) = holder.and_then(|model| schema.field(model, name)) else { break };
                    if !excepted.contains(&(source.id, field.id)) {
                        self.add(source.id, field.id, why);
                    }
                    holder = schema.target(source);
                }
            }
            for source in named_in_code(schema, field) {
                self.add(source, field.id, &coded);
            }
            if let Some(source) = schema.source(field) {
                self.views_of.entry(source.id).or_default().push(field.id);
            }
        }
    }

    fn add_inverses(&mut self, schema: &Schema) {
        let why: Arc<str> = "is the other side of that relation".into();
        let mut sides = HashMap::<&str, Vec<FieldId>>::default();
        for field in schema.all_fields() {
            if let Some(inverse) = inverse_of(schema, field) {
                self.add(inverse.id, field.id, &why);
            } else if let (Kind::Many2many, true, Some(table)) = (field.kind, field.stored, &field.inverse) {
                sides.entry(table).or_default().push(field.id);
            }
        }
        let mut pairs: Vec<_> = sides.into_values().collect();
        pairs.sort();
        for fields in pairs {
            for (one, other) in fields.iter().zip(fields.iter().cycle().skip(1)) {
                self.add(*one, *other, &why);
            }
        }
    }

    /// Gives the fields that the link leads to.
    fn add_link(&mut self, schema: &Schema, link: &Link) -> Vec<FieldId> {
        let why: Arc<str> = link.why.as_deref().unwrap_or("is linked to it by the policy").into();
        let targets = all_fields_named(schema, &link.to);
        let basis = if link.free_text { Basis::FreeText } else { Basis::Derived };
        let edge = |field: &&Field| Edge { to: field.id, why: why.clone(), basis };
        let (anything, sources): (Vec<_>, Vec<_>) = link.from.iter().partition(|name| ***name == *Link::ANYTHING);
        if !anything.is_empty() {
            self.suspects.extend(targets.iter().map(edge));
        }
        for model in sources.iter().filter_map(|name| model_that_lacks(schema, name)) {
            self.from_missing.entry(model.id).or_default().extend(targets.iter().map(edge));
        }
        let sources = all_fields_named(schema, &sources);
        if link.within_model {
            let mut by_model = HashMap::<_, Vec<Edge>>::default();
            targets.iter().for_each(|field| by_model.entry(field.model).or_default().push(edge(field)));
            for source in sources {
                self.edges
                    .entry(source.id)
                    .or_default()
                    .extend(by_model.get(&source.model).into_iter().flatten().cloned());
            }
        } else {
            sources.iter().for_each(|source| self.triggers.entry(source.id).or_default().push(self.links.len()));
            self.links.push(targets.iter().map(edge).collect());
        }
        targets.iter().map(|field| field.id).collect()
    }

    /// Gives the stored columns whose sources the entry names.
    fn add_view(&mut self, schema: &Schema, view: &View) -> Vec<FieldId> {
        let Some(model) = schema.model(&view.model) else { return Vec::new() };
        let why: Arc<str> = "shows it through an SQL view".into();
        let mirrors: Vec<_> = view.mirrors.iter().filter_map(|name| schema.model(name)).collect();
        let mut classified = Vec::new();
        for column in schema.fields(model).filter(|field| field.name != "id" && field.name != LABEL) {
            let listed = view.columns.get(&column.name);
            let mut sources: Vec<_> = mirrors.iter().filter_map(|model| schema.field(model, &column.name)).collect();
            if column.stored && (listed.is_some() || !sources.is_empty()) {
                classified.push(column.id);
            }
            for name in listed.into_iter().flatten() {
                sources.extend(fields_named(schema, name));
                if let Some(model) = model_that_lacks(schema, name) {
                    let edge = Edge { to: column.id, why: why.clone(), basis: Basis::Derived };
                    self.from_missing.entry(model.id).or_default().push(edge);
                }
            }
            sources.iter().for_each(|source| self.add(source.id, column.id, &why));
        }
        classified
    }

    /// A policy's link whose names Odoo has lost since it was loaded. Either end may live on under another name.
    fn add_outdated(&mut self, schema: &Schema, policy: &Policy) {
        let why: Arc<str> = "is in a link of the policy that names a field which Odoo no longer has".into();
        let columns = policy.view.iter().flat_map(|view| {
            view.columns.iter().map(|(column, from)| (from, vec![format!("{}.{column}", &*view.model)]))
        });
        let links = policy.link.iter().map(|link| (&link.from, link.to.iter().map(|name| name.to_string()).collect()));
        for (from, to) in links.chain(columns) {
            let edge = |field: &Field| Edge { to: field.id, why: why.clone(), basis: Basis::Derived };
            let renamed = to.iter().filter_map(|name| model_that_lacks(schema, name));
            let mut edges: Vec<_> = renamed.flat_map(|model| schema.fields(model)).map(edge).collect();
            if from.iter().any(|name| **name == *Link::ANYTHING || fields_named(schema, name).is_empty()) {
                edges.extend(all_fields_named(schema, &to).into_iter().map(edge));
                self.suspects.extend(edges);
            } else if !edges.is_empty() {
                for source in all_fields_named(schema, from) {
                    self.edges.entry(source.id).or_default().extend(edges.iter().cloned());
                }
            }
        }
    }
}

/// The model of a `model.field` name, if it exists and has no such field.
pub(super) fn model_that_lacks<'s>(schema: &'s Schema, name: &str) -> Option<&'s Model> {
    schema.model(split_member(name).0).filter(|_| fields_named(schema, name).is_empty())
}

/// The many2one that a one2many lists.
pub(crate) fn inverse_of<'s>(schema: &'s Schema, field: &Field) -> Option<&'s Field> {
    let name = field.inverse.as_deref().filter(|_| field.kind == Kind::One2many)?;
    schema.field(schema.target(field)?, name)
}

/// Why nothing shows where a field's value comes from.
fn unproven(schema: &Schema, field: &Field) -> Option<&'static str> {
    let model = &schema[field.model];
    if field.name == "id" || schema.source(field).is_some() {
        return None;
    }
    if !field.described {
        return Some(UNDESCRIBED);
    }
    if field.depends.iter().any(|path| schema.path(model, path).is_none()) {
        return Some("depends on a field that the schema lacks");
    }
    let carries_text = matches!(field.kind, Kind::Text | Kind::Binary | Kind::Other);
    (carries_text && !field.stored && field.depends.is_empty() && field.code.is_none() && field.name != LABEL)
        .then_some("is computed text that declares no sources")
}

/// A custom field's `depends` may be incomplete, so each field that its code could reach by name counts too.
fn named_in_code(schema: &Schema, field: &Field) -> Vec<FieldId> {
    let Some(code) = &field.code else { return Vec::new() };
    let dotted = || code.split(|letter: char| !letter.is_alphanumeric() && letter != '_' && letter != '.');
    let mut models: Vec<_> = dotted().filter_map(|word| schema.model(word)).collect();
    models.push(&schema[field.model]);
    let (mut seen, mut sources) = (HashSet::default(), Vec::new());
    while let Some(model) = models.pop() {
        if seen.insert(model.id) {
            for source in dotted().flat_map(|word| word.split('.')).filter_map(|word| schema.field(model, word)) {
                sources.push(source.id);
                models.extend(schema.target(source));
            }
        }
    }
    sources
}
