//! Free text that a role reads with some of it blanked out.

use std::sync::Arc;

use foldhash::HashMap;
use regex::Regex;

use super::{Graph, Hidden};
use crate::nearest::did_you_mean;
use crate::pattern::{all_fields_named, fields_named};
use crate::policy::{Policy, PolicyError, RolePolicy};
use crate::schema::{FieldId, Kind, Schema};
use crate::shipped::Shipped;

/// What stands in for scrubbed text.
pub(crate) const REDACTED: &str = "[redacted]";

pub(crate) type Scrubs = HashMap<FieldId, Arc<Regex>>;

pub(crate) fn compile_scrubs(
    role: &RolePolicy,
    policy: &Policy,
    schema: &Schema,
    shipped: &Shipped,
    graph: &Graph,
) -> Result<Scrubs, PolicyError> {
    let ready = &shipped.odoo.patterns;
    let mut sources = HashMap::<FieldId, (usize, Vec<String>)>::default();
    for scrub in &role.scrub {
        let mut patterns = Vec::new();
        for name in &scrub.patterns {
            patterns.push(ready.get(&**name).cloned().ok_or_else(|| {
                let hint = did_you_mean(name, ready.keys().map(String::as_str));
                policy.error(name.offset, format!("there is no ready pattern `{}`.{hint}", &**name))
            })?);
        }
        for regex in &scrub.regex {
            let error = |problem: String| policy.error(regex.span().start, problem);
            if Regex::new(regex.get_ref()).map_err(|problem| error(problem.to_string()))?.is_match("") {
                return Err(error("this regex matches the empty text. Make it match at least one character.".into()));
            }
            patterns.push(regex.get_ref().clone());
        }
        for name in &scrub.fields {
            let fields = fields_named(schema, name);
            let texts: Vec<_> = fields.iter().filter(|it| it.kind == Kind::Text).collect();
            if texts.is_empty() && !fields.is_empty() || patterns.is_empty() {
                let message = format!("to scrub `{}`, it must be a text field, with `patterns` or `regex`.", &**name);
                return Err(policy.error(name.offset, message));
            }
            for field in texts.iter().flat_map(|field| graph.same_value(schema, field)) {
                sources.entry(field).or_insert((name.offset, Vec::new())).1.extend(patterns.iter().cloned());
            }
        }
    }
    // A role's own patterns come on top of the shipped ones that guard secrets.
    for copy in shipped.odoo.partial_copies.iter().filter(|copy| shipped.secrets.hide.contains(&copy.of)) {
        for field in all_fields_named(schema, &copy.fields).iter().flat_map(|field| graph.same_value(schema, field)) {
            sources.entry(field).and_modify(|(_, patterns)| patterns.push(copy.regex.clone()));
        }
    }
    let mut compiled = HashMap::<String, Arc<Regex>>::default();
    let mut scrubs = Scrubs::default();
    for (field, (offset, mut patterns)) in sources {
        patterns.dedup();
        let source = any_of(&patterns);
        let regex = match compiled.get(&source) {
            Some(regex) => regex.clone(),
            None => Arc::new(Regex::new(&source).map_err(|error| policy.error(offset, error.to_string()))?),
        };
        compiled.insert(source, regex.clone());
        scrubs.insert(field, regex);
    }
    Ok(scrubs)
}

/// The fields to scrub since some of their values copy a field that the role hides.
pub(crate) fn partial_copies(
    role: &RolePolicy,
    hidden: &Hidden,
    schema: &Schema,
    shipped: &'static Shipped,
    graph: &Graph,
) -> Scrubs {
    let revealed = all_fields_named(schema, &role.reveal);
    let mut scrubs = Scrubs::default();
    for copy in &shipped.odoo.partial_copies {
        let regex = || Some(Arc::new(Regex::new(&copy.regex).ok()?));
        if fields_named(schema, &copy.of).iter().any(|source| hidden.cause(source.id).is_some())
            && let Some(regex) = copy.compiled.get_or_init(regex)
        {
            let fields = all_fields_named(schema, &copy.fields).into_iter();
            let fields = fields.filter(|field| revealed.iter().all(|other| other.id != field.id));
            scrubs.extend(fields.flat_map(|field| graph.same_value(schema, field)).map(|field| (field, regex.clone())));
        }
    }
    scrubs
}

pub(super) fn any_of<'p>(patterns: impl IntoIterator<Item = &'p String>) -> String {
    patterns.into_iter().map(|pattern| format!("(?:{pattern})")).collect::<Vec<_>>().join("|")
}
