//! A record's business key, from its values.
//!
//! A record that the job creates has no id yet. It goes by a negative one, made from the position of its write.

use odoo_firewall_rules::{Action, Field, Kind, Unique};
use serde_json::Value;

use super::rule::{Key, Rule, normalised};
use crate::odoo::OdooError;
use crate::write::job::{Job, Planned};
use crate::write::lookup::{Lookup, Needs, Row};
use crate::write::values::root;

pub fn new_id(position: usize) -> i64 {
    -1 - i64::try_from(position).unwrap_or(i64::MAX)
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == false || value.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Follows paths through Odoo's records and the job's new ones.
pub struct Reader<'r, 'l> {
    pub rule: &'r Rule<'r>,
    pub job: Job<'r>,
    pub planned: &'r [Planned<'r>],
    pub lookup: &'r mut Lookup<'l>,
}

impl Reader<'_, '_> {
    /// The key of each row, or none where a part is empty. All rows share the reads for each hop of a path.
    pub async fn keys(&mut self, rows: &[Row]) -> Result<Vec<Option<Key>>, OdooError> {
        loop {
            let mut needs = Needs::default();
            let keys = rows.iter().map(|row| self.key(row, &mut needs)).collect();
            if needs.0.is_empty() {
                return Ok(keys);
            }
            self.lookup.fetch(needs).await?;
        }
    }

    /// Right only if it adds nothing to `needs`.
    fn key(&self, values: &Row, needs: &mut Needs) -> Option<Key> {
        let unique = self.rule.unique;
        let is_settled_empty =
            |path: &String| !unique.fallbacks.contains_key(path) && values.get(root(path)).is_none_or(is_empty);
        if unique.key.iter().any(is_settled_empty) {
            return None;
        }
        let part = |(path, field): (&String, &&Field)| {
            let sources = [path].into_iter().chain(unique.fallbacks.get(path).into_iter().flatten());
            let mut found = sources.map(|source| self.follow(values, source, needs));
            Some(match found.find(|value| !value.as_ref().is_some_and(is_empty))?? {
                Value::String(text) if field.kind == Kind::Text => text.trim().to_lowercase().into(),
                Value::Number(number) if field.kind == Kind::Number => number.as_f64().into(),
                other => other,
            })
        };
        // Every part is tried, so that one round of reads serves them all.
        let parts: Vec<Option<Value>> = unique.key.iter().zip(&self.rule.parts).map(part).collect();
        parts.into_iter().collect()
    }

    /// The id by which a record goes here, for an id in a call.
    pub fn own_id(&self, id: i64) -> i64 {
        let Some(step) = self.job.placeholders.step_of(id) else { return id };
        let first = self.planned.partition_point(|planned| planned.step < step);
        let mut from_first = self.planned.iter().enumerate().skip(first);
        from_first.find(|(_, planned)| planned.write.action == Action::Create).map_or(id, |(at, _)| new_id(at))
    }

    pub fn written(&self, field: &Field, value: &Value) -> Value {
        match normalised(field, value) {
            Value::Number(id) if field.kind == Kind::Many2one => id.as_i64().map(|id| self.own_id(id)).into(),
            other => other,
        }
    }

    fn follow(&self, values: &Row, path: &str, needs: &mut Needs) -> Option<Value> {
        if path == Unique::CURRENT_COMPANY {
            let uid = self.lookup.request.identity.credential.uid;
            return values.get(path).cloned().or_else(|| self.value("res.users", uid, "company_id", needs));
        }
        let schema = self.rule.schema;
        let fields = schema.path(self.rule.model, path).unwrap_or_default();
        let mut value = values.get(root(path)).cloned().unwrap_or_default();
        for (relation, field) in fields.iter().zip(fields.iter().skip(1)) {
            let (Some(model), Some(id)) = (schema.target(relation), value.as_i64()) else { return Some(Value::Null) };
            value = self.value(&model.name, id, &field.name, needs)?;
        }
        Some(value)
    }

    /// None if Odoo must be asked first, which `needs` then says.
    fn value(&self, model: &str, id: i64, name: &str, needs: &mut Needs) -> Option<Value> {
        let schema = self.rule.schema;
        let Some(field) = schema.model(model).and_then(|model| schema.field(model, name)) else {
            return Some(Value::Null);
        };
        if let Ok(position) = usize::try_from(-1 - id) {
            let planned = self.planned.get(position).filter(|planned| planned.write.model == model);
            return Some(planned.map_or(Value::Null, |planned| match planned.write.values.get(name) {
                Some(value) => self.written(field, value),
                None => self.parents(planned, name).first().copied().into(),
            }));
        }
        if !self.lookup.knows(model, id, name) {
            needs.add(model, &[id], &[name]);
            return None;
        }
        Some(self.lookup.row(model, id).and_then(|row| row.get(name)).map_or(Value::Null, |it| normalised(field, it)))
    }

    /// The records to which those of a write point through a many2one.
    pub async fn targets(&mut self, position: usize, model: &str, name: &str) -> Result<Vec<i64>, OdooError> {
        let ids = self.ids(position);
        let existing: Vec<i64> = ids.iter().copied().filter(|id| *id > 0).collect();
        self.lookup.fetch(Needs::of(model, &existing, &[name])).await?;
        Ok(ids.iter().filter_map(|id| self.value(model, *id, name, &mut Needs::default())?.as_i64()).collect())
    }

    /// The records that a write is about.
    pub fn ids(&self, position: usize) -> Vec<i64> {
        match self.planned.get(position).filter(|planned| !self.lookup.is_new(planned)) {
            Some(planned) => {
                planned.write.ids.iter().map(|id| self.own_id(*id)).chain(self.lookup.imported(planned)).collect()
            }
            None => vec![new_id(position)],
        }
    }

    /// The records under which a one2many command creates this one, if `name` is the field that points back at them.
    pub fn parents(&self, planned: &Planned, name: &str) -> Vec<i64> {
        let schema = self.rule.schema;
        let points_back = |(position, field): &(usize, &str)| {
            let holder = self.planned.get(*position).and_then(|parent| schema.model(&parent.write.model));
            holder.and_then(|holder| schema.field(holder, field)?.inverse.as_deref()) == Some(name)
        };
        planned.parent.filter(points_back).map(|(position, _)| self.ids(position)).unwrap_or_default()
    }
}
