//! Keeps ids and writes inside a role's record filters.

use serde_json::{Map, Value, json};

use super::{Checked, Inspection};
use crate::condition::{Leaf, conjuncts, domain_holds};
use crate::hiding::inverse_of;
use crate::records::RecordCheck;
use crate::schema::{Field, Kind, Model};
use crate::watch::Grant;

impl<'a> Inspection<'a> {
    /// The records must lie inside the model's filter, if it has one.
    pub(super) fn inside(&mut self, model: &Model, ids: Vec<i64>) {
        // An onchange answers with the fields of the records that its values name.
        if self.drafting {
            self.none_private(model, &ids);
        }
        if let Some(filter) = self.role.filters.get(&model.id) {
            self.matching(model, ids, filter);
        }
    }

    pub(super) fn matching(&mut self, model: &Model, ids: Vec<i64>, domain: &[Value]) {
        if ids.is_empty() {
            return;
        }
        match self.findings.record_checks.iter_mut().find(|check| check.asks(&model.name, domain, false)) {
            Some(check) => check.ids.extend(ids),
            None => {
                let check = RecordCheck::new(&model.name, ids, domain.to_vec(), self.companies.clone());
                self.findings.record_checks.push(check);
            }
        }
    }

    /// Each part of the filter that the write could affect must be shown to hold afterwards.
    pub(super) fn stays_inside(
        &mut self,
        model: &Model,
        values: &Map<String, Value>,
        is_new: bool,
        through: Option<&Field>,
    ) -> Checked {
        let Some(filter) = self.role.filters.get(&model.id) else { return Ok(()) };
        for part in conjuncts(filter).unwrap_or_default() {
            let names: Vec<_> = part.iter().filter_map(|term| Leaf::of(term)?.path.split('.').next()).collect();
            let is_affected = is_new || names.iter().any(|name| self.follows_from(model, name, values));
            if is_affected
                && !domain_holds(part, values).unwrap_or_else(|| self.holds_by_link(model, part, values, through))
            {
                let message = format!(
                    "Role `{}` may write only {} records that stay inside its filter, and these values do not show \
                     that. Set {} to a value that the filter allows.",
                    self.role.name,
                    model.name,
                    names.join(", ")
                );
                self.object(Grant::Unfiltered(model.name.clone()), self.role.filter_refusal(model, message))?;
            }
        }
        Ok(())
    }

    /// Whether the field is written, or computed from one that is.
    fn follows_from(&self, model: &Model, name: &str, values: &Map<String, Value>) -> bool {
        let (mut queue, mut seen) = (vec![name], Vec::new());
        while let Some(name) = queue.pop() {
            if values.contains_key(name) {
                return true;
            }
            if let Some(field) = self.schema.field(model, name).filter(|_| !seen.contains(&name)) {
                queue.extend(field.related.iter().chain(&field.depends).filter_map(|path| path.split('.').next()));
                seen.push(name);
            }
        }
        false
    }

    /// A condition on the record behind a many2one: Odoo is asked about it, or the parent's filter vouches for it.
    fn holds_by_link(
        &mut self,
        model: &Model,
        part: &[Value],
        values: &Map<String, Value>,
        through: Option<&Field>,
    ) -> bool {
        let ([term], schema) = (part, self.schema) else { return false };
        let Some(leaf) = Leaf::of(term) else { return false };
        let (first, rest) = leaf.path.split_once('.').unwrap_or((leaf.path, ""));
        let related = schema.field(model, first).and_then(|field| field.related.as_deref());
        let path = match related.filter(|_| !values.contains_key(first)) {
            Some(related) => [related, rest].join(".").trim_end_matches('.').to_owned(),
            None => leaf.path.to_owned(),
        };
        let (link, rest) = path.split_once('.').unwrap_or((&path, "id"));
        let Some(link) = schema.field(model, link).filter(|field| field.kind == Kind::Many2one) else { return false };
        let Some(target) = schema.target(link) else { return false };
        let beyond = [json!([rest, leaf.operator, leaf.value])];
        if through.and_then(|lines| inverse_of(schema, lines)).is_some_and(|inverse| inverse.id == link.id) {
            let parts = self.role.filters.get(&target.id).and_then(|filter| conjuncts(filter));
            return parts.is_some_and(|parts| parts.contains(&beyond.as_slice()));
        }
        let id = values.get(&link.name).and_then(Value::as_i64).filter(|id| *id != 0);
        id.map(|id| self.matching(target, vec![id], &beyond)).is_some()
    }
}
