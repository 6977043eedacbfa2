//! From a few named fields to everything that would give them away.

mod drift;
mod graph;
pub(crate) mod messages;
mod scrub;
mod unclassified;

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub(crate) use self::drift::Closed;
use self::graph::{Basis, Edge};
pub(crate) use self::graph::{Graph, UNDESCRIBED, inverse_of};
pub(crate) use self::scrub::{REDACTED, Scrubs, compile_scrubs, partial_copies};
pub(crate) use self::unclassified::Unclassified;
use crate::pattern::{all_fields_named, fields_named};
use crate::policy::{Policy, RolePolicy};
use crate::schema::{Field, FieldId, LABEL, ModelId, Schema};
use crate::shipped::Shipped;

/// Why one field is hidden.
#[derive(Debug, Clone)]
pub(crate) struct Cause {
    pub why: Arc<str>,
    pub because_of: Option<FieldId>,
    pub origin: Origin,
    /// Hidden only since its text may hold a copy, so writing it on a new record gives nothing away.
    pub free_text: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// A password, key or token, or derived from one. No role sees it.
    Secret,
    /// Named by the role's `hide` or `packs`.
    Rule,
    Derived,
}

/// The fields hidden from one role.
#[derive(Debug, Clone, Default)]
pub(crate) struct Hidden {
    causes: HashMap<FieldId, Cause>,
    /// In the order found, so each comes after its cause.
    found: Vec<FieldId>,
}

impl Hidden {
    /// What no role sees.
    pub fn secrets(schema: &Schema, shipped: &Shipped, policy: &Policy, graph: &Graph, closed: &[Closed]) -> Self {
        let mut spread = Spread::new(schema, graph, Self::default(), Origin::Secret);
        let why = "is a password, key or token".into();
        spread.hide_all(&shipped.secrets.hide, &why);
        spread.hide_all(&policy.secrets, &why);
        spread.hide_models(closed);
        spread.finish()
    }

    /// Adds the fields that only look like secrets, unless the role reveals them by their exact name.
    pub fn with_lookalikes(&self, role: &RolePolicy, schema: &Schema, graph: &Graph) -> Self {
        let mut spread = Spread::new(schema, graph, self.clone(), Origin::Secret);
        let exact: Vec<_> = role.reveal.iter().filter(|name| !name.contains('*')).collect();
        spread.revealed = all_fields_named(schema, &exact).iter().map(|field| field.id).collect();
        let why = "has a name that marks it as a secret: if it is none, list it under [cleared]".into();
        for field in &graph.unclassified.secrets {
            spread.hide(*field, &why, None, false);
        }
        spread.finish()
    }

    pub fn for_role(
        self,
        role: &RolePolicy,
        scrubs: &Scrubs,
        filtered: &HashSet<ModelId>,
        closed: &[Closed],
        (schema, shipped, graph): (&Schema, &Shipped, &Graph),
    ) -> Self {
        let mut spread = Spread::new(schema, graph, self, Origin::Rule);
        spread.revealed = all_fields_named(schema, &role.reveal).iter().map(|field| field.id).collect();
        spread.scrubbed = scrubs.keys().copied().collect();
        for name in &role.hide {
            let why = format!("is named by hide = \"{}\"", &**name).into();
            for field in fields_named(schema, name) {
                if schema.full_name(field) == **name {
                    spread.revealed.remove(&field.id);
                }
                spread.seed(field, &why);
            }
        }
        for (name, pack) in role.packs.iter().filter_map(|name| shipped.packs.get_key_value(&**name)) {
            spread.hide_all(&pack.hide, &format!("is in the pack {name}").into());
        }
        let mut scrubbed: Vec<_> = scrubs.keys().copied().collect();
        scrubbed.sort();
        spread.origin = Origin::Derived;
        spread.queue.extend(scrubbed);
        spread.run();
        spread.hide_models(closed);
        spread.run();
        spread.beyond_filters(filtered);
        if role.hides_anything() {
            graph.suspects.iter().for_each(|edge| spread.follow(None, edge));
        }
        spread.hide_namesakes_in_views();
        spread.finish()
    }

    pub fn cause(&self, field: FieldId) -> Option<&Cause> {
        self.causes.get(&field)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FieldId, &Cause)> {
        self.found.iter().filter_map(|field| Some((*field, self.causes.get(field)?)))
    }
}

/// A walk through the graph to its fixpoint, breadth first so that explanations are short.
struct Spread<'a> {
    schema: &'a Schema,
    graph: &'a Graph,
    hidden: Hidden,
    /// Of the fields that are found now.
    origin: Origin,
    revealed: HashSet<FieldId>,
    scrubbed: HashSet<FieldId>,
    followed_links: HashSet<usize>,
    queue: VecDeque<FieldId>,
}

impl<'a> Spread<'a> {
    fn new(schema: &'a Schema, graph: &'a Graph, hidden: Hidden, origin: Origin) -> Self {
        let (revealed, scrubbed, followed_links, queue) = Default::default();
        Self { schema, graph, hidden, origin, revealed, scrubbed, followed_links, queue }
    }

    /// Packs name their sources themselves, since one version's private field is another's view of a public one.
    fn hide_all(&mut self, names: &[impl AsRef<str>], why: &Arc<str>) {
        for field in all_fields_named(self.schema, names) {
            self.hide(field.id, why, None, false);
        }
    }

    /// Any field of a closed model may be the missing one, so nothing shows them, through a relation either.
    fn hide_models(&mut self, closed: &[Closed]) {
        let (schema, graph) = (self.schema, self.graph);
        for Closed { model, why } in closed {
            let why = format!("is on the closed model {}: {why}", schema[*model].name).into();
            let copies = graph.from_missing.get(model).into_iter().flatten().map(|edge| edge.to);
            for field in schema.fields(&schema[*model]).map(|field| field.id).chain(copies) {
                self.hide(field, &why, None, false);
            }
        }
    }

    /// One hidden column can lead to the next, so this runs to a fixpoint.
    fn hide_namesakes_in_views(&mut self) {
        let (schema, graph) = (self.schema, self.graph);
        let why = "has its name, in an SQL view whose sources are unknown: describe it in a [[view]]".into();
        loop {
            self.run();
            for column in &graph.unclassified.columns {
                let is_proven = |cause: &Cause| cause.origin != Origin::Derived || cause.because_of.is_some();
                let mut namesakes = schema.namesakes(&schema[*column].name).map(|field| field.id);
                if let Some(hidden) = namesakes.find(|field| self.hidden.cause(*field).is_some_and(is_proven)) {
                    self.hide(*column, &why, Some(hidden), false);
                }
            }
            if self.queue.is_empty() {
                return;
            }
        }
    }

    /// A named field may only be a view of another, which then is the one to hide.
    fn seed(&mut self, field: &Field, why: &Arc<str>) {
        if !self.hide(field.id, why, None, false) && self.revealed.contains(&field.id) {
            return;
        }
        let (mut view, mut seen) = (field, HashSet::default());
        while let Some(source) = self.schema.source(view).or_else(|| inverse_of(self.schema, view)) {
            if !seen.insert(source.id) || self.revealed.contains(&source.id) {
                break;
            }
            self.hide(source.id, &"is where its value comes from".into(), Some(view.id), false);
            view = source;
        }
    }

    fn hide(&mut self, field: FieldId, why: &Arc<str>, because_of: Option<FieldId>, free_text: bool) -> bool {
        if let Some(cause) = self.hidden.causes.get_mut(&field) {
            if cause.free_text && !free_text {
                cause.free_text = false;
                self.queue.push_back(field);
            }
            return false;
        }
        if self.revealed.contains(&field) || self.schema[field].name == "id" {
            return false;
        }
        let origin = if self.origin == Origin::Rule && because_of.is_some() { Origin::Derived } else { self.origin };
        self.hidden.causes.insert(field, Cause { why: why.clone(), because_of, origin, free_text });
        self.hidden.found.push(field);
        self.queue.push_back(field);
        true
    }

    fn follow(&mut self, from: Option<FieldId>, edge: &Edge) {
        let cause = from.and_then(|from| self.hidden.cause(from));
        let only_scrubbed = from.is_some() && cause.is_none();
        let only_free_text = cause.is_some_and(|cause| cause.free_text);
        if !(self.scrubbed.contains(&edge.to) && (edge.basis != Basis::Derived || only_scrubbed || only_free_text)) {
            self.hide(edge.to, &edge.why, from, edge.basis == Basis::FreeText || only_free_text);
        }
    }

    fn follow_links(&mut self, trigger: FieldId, because_of: Option<FieldId>) {
        let graph = self.graph;
        for link in graph.triggers.get(&trigger).into_iter().flatten() {
            if self.followed_links.insert(*link) {
                graph.links.get(*link).into_iter().flatten().for_each(|edge| self.follow(because_of, edge));
            }
        }
    }

    fn run(&mut self) {
        let graph = self.graph;
        while let Some(field) = self.queue.pop_front() {
            graph.edges.get(&field).into_iter().flatten().for_each(|edge| self.follow(Some(field), edge));
            // A label that is a secret belongs to a technical model, which nothing else is named after.
            if !(self.origin == Origin::Secret && self.schema[field].name == LABEL) {
                self.follow_links(field, Some(field));
            }
        }
    }

    /// A related field would show records outside a filter, unless its own model has a filter that covers it.
    fn beyond_filters(&mut self, filtered: &HashSet<ModelId>) {
        if filtered.is_empty() {
            return;
        }
        let schema = self.schema;
        for field in schema.all_fields() {
            if filtered.contains(&field.model) {
                if field.name == LABEL {
                    self.follow_links(field.id, None);
                }
                continue;
            }
            let path = field.related.as_ref().and_then(|path| schema.path(&schema[field.model], path));
            if let Some(beyond) = path.iter().flatten().find(|step| filtered.contains(&step.model)) {
                let (own, other) = (&schema[field.model].name, &schema[beyond.model].name);
                let why = format!("shows {other} whatever its filter, and {own} has no filter of its own");
                self.hide(field.id, &why.into(), None, false);
            }
        }
    }

    fn finish(mut self) -> Hidden {
        self.run();
        self.hidden
    }
}

impl Graph {
    /// A field, its source, and every related field that shows them.
    pub(crate) fn same_value(&self, schema: &Schema, field: &Field) -> HashSet<FieldId> {
        let (mut found, mut queue) = (HashSet::default(), vec![field.id]);
        while let Some(field) = queue.pop() {
            if found.insert(field) {
                queue.extend(schema.source(&schema[field]).map(|source| source.id));
                queue.extend(self.views_of.get(&field).into_iter().flatten());
            }
        }
        found
    }
}
