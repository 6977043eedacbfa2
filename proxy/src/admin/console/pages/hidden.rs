//! A role's hidden fields as trees: each rule, and what it takes along.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use askama::Template;
use odoo_firewall_rules::{HiddenField, Schema};

use super::{PageContext, Problem, Reply};
use crate::admin::console::words::capitalised;

/// A rule with more fields than this starts folded.
const MOST_ROOTS_UNFOLDED: usize = 12;

#[derive(Template)]
#[template(path = "hidden.html")]
struct Hidden<'a> {
    roles: Vec<String>,
    role: &'a str,
    wanted: &'a str,
    rules: Vec<Rule<'a>>,
}

struct Rule<'a> {
    title: String,
    fields: usize,
    models: usize,
    is_open: bool,
    nodes: Vec<Node<'a>>,
}

/// A tree is kept flat, in the order drawn.
struct Node<'a> {
    name: &'a str,
    label: &'a str,
    reason: &'a str,
    /// How many fields it takes along. They follow it.
    below: usize,
    /// How many branches end with it.
    closes: usize,
    is_open: bool,
    is_found: bool,
}

struct Forest<'a> {
    schema: &'a Schema,
    children: HashMap<&'a str, Vec<&'a HiddenField>>,
    /// In lower case.
    wanted: String,
}

pub fn show(context: &PageContext) -> Result<Reply, Problem> {
    let (role, wanted) = (context.chosen_role()?, context.form.get("field").trim());
    let fields: Vec<_> = role.hidden_fields().collect();
    let mut forest = Forest { schema: context.rules.schema(), children: HashMap::new(), wanted: wanted.to_lowercase() };
    let mut roots = BTreeMap::<&str, Vec<_>>::new();
    for field in &fields {
        match &field.because_of {
            Some(cause) => forest.children.entry(cause).or_default().push(field),
            None => roots.entry(&field.reason).or_default().push(field),
        }
    }
    let mut rules: Vec<_> = roots.iter().filter_map(|(reason, roots)| forest.rule(reason, roots)).collect();
    rules.sort_by_key(|rule| (!rule.is_open, Reverse(rule.fields)));
    Ok(context.page("Hidden fields", &Hidden { roles: context.role_names(), role: role.name(), wanted, rules }))
}

impl<'a> Forest<'a> {
    fn rule(&self, reason: &str, roots: &[&'a HiddenField]) -> Option<Rule<'a>> {
        let mut nodes = Vec::new();
        roots.iter().for_each(|root| self.draw(root, &mut nodes));
        let models: HashSet<_> = nodes.iter().filter_map(|node| Some(node.name.rsplit_once('.')?.0)).collect();
        let title = capitalised(reason.strip_prefix("is ").unwrap_or(reason));
        let is_open = !self.wanted.is_empty() || roots.len() <= MOST_ROOTS_UNFOLDED;
        (!nodes.is_empty()).then_some(Rule { title, fields: nodes.len(), models: models.len(), is_open, nodes })
    }

    /// During a search, only the branches that lead to a match stay.
    fn draw(&self, field: &'a HiddenField, nodes: &mut Vec<Node<'a>>) {
        let (name, is_root, is_search) = (field.name.as_str(), field.because_of.is_none(), !self.wanted.is_empty());
        let known = name.rsplit_once('.').and_then(|(model, name)| self.schema.field(self.schema.model(model)?, name));
        let label = known.map_or("", |field| &field.label);
        let is_found = is_search && (name.contains(&self.wanted) || label.to_lowercase().contains(&self.wanted));
        let reason = if is_root { "" } else { &field.reason };
        let position = nodes.len();
        nodes.push(Node { name, label, reason, below: 0, closes: 0, is_open: is_root || is_search, is_found });
        self.children.get(name).into_iter().flatten().for_each(|child| self.draw(child, nodes));
        match nodes.get_mut(position..) {
            Some([node, below @ .., last]) => (node.below, last.closes) = (below.len() + 1, last.closes + 1),
            _ if is_search && !is_found => nodes.truncate(position),
            _ => {}
        }
    }
}
