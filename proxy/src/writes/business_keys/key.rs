//! A record's business key, from its values.
//!
//! A record that the job creates has no id yet. It goes by a negative one, made from the position of its write.

use odoo_firewall_rules::{Action, Field, Kind, Model, Schema, Unique, domain_holds};
use serde_json::{Value, json};

use crate::odoo::OdooError;
use crate::writes::job::{Job, Planned};
use crate::writes::lookup::{Lookup, Row};
use crate::writes::values::{id_in, root};

/// One value for each part of the rule's key: an id, or text without case and outer spaces.
pub type Key = Vec<Value>;

pub struct Rule<'a> {
    pub unique: &'a Unique,
    pub schema: &'a Schema,
    pub model: &'a Model,
    /// The model's own fields on which the key and being live depend.
    pub fields: Vec<&'a str>,
    /// The field at the end of each part of the key.
    parts: Vec<&'a Field>,
}

impl<'a> Rule<'a> {
    /// None where Odoo lacks the model or a field of the key.
    pub fn new(unique: &'a Unique, schema: &'a Schema) -> Option<Self> {
        let model = schema.model(&unique.model)?;
        let parts = unique.key.iter().map(|path| schema.path(model, path)?.pop()).collect::<Option<_>>()?;
        let mut fields: Vec<&str> = unique.field_paths().into_iter().map(root).collect();
        fields.sort_unstable();
        fields.dedup();
        fields.retain(|name| schema.field(model, name).is_some());
        Some(Self { unique, schema, model, fields, parts })
    }

    pub fn key_in_words(&self) -> String {
        self.parts.iter().map(|field| field.label.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// A record counts unless its values say that it does not.
    pub fn is_live(&self, values: &Row) -> bool {
        domain_holds(&self.unique.live, values) != Some(false)
    }

    pub fn names_new_record(&self, key: &Key) -> bool {
        self.parts.iter().zip(key).any(|(field, part)| field.kind == Kind::Many2one && part.as_i64() < Some(0))
    }

    /// The rule's fields in a row as Odoo reads it.
    pub fn normalised(&self, row: &Row) -> Row {
        let value = |name: &str| Some(normalised(self.schema.field(self.model, name)?, row.get(name)?));
        self.fields.iter().filter_map(|name| Some((name.to_string(), value(name)?))).collect()
    }

    /// One term of a domain that finds at least the records with this key. Text is compared exactly afterwards,
    /// because `ilike` has wildcards, and folds other letters than ASCII only in some databases.
    pub fn candidates(&self, key: &Key) -> Vec<Value> {
        let conditions =
            self.unique.key.iter().zip(&self.parts).zip(key).map(|((path, field), part)| match part.as_str() {
                Some(text) if field.kind == Kind::Text => {
                    let pieces = text.split(|letter: char| !letter.is_ascii() || "\\%_".contains(letter));
                    let pattern = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("%");
                    json!([path, "ilike", format!("%{pattern}")])
                }
                _ => json!([path, "=", part]),
            });
        std::iter::repeat_n("&".into(), key.len().saturating_sub(1)).chain(conditions).collect()
    }
}

/// A value as Odoo would store it. Nothing is false.
pub fn normalised(field: &Field, value: &Value) -> Value {
    match (field.kind, value) {
        (_, Value::Null) => false.into(),
        (Kind::Many2one, _) => id_in(value).filter(|id| *id != 0).map_or(false.into(), Value::from),
        (Kind::Text, Value::Number(number)) => number.to_string().into(),
        (Kind::Text, Value::Bool(true)) => "True".into(),
        _ => value.clone(),
    }
}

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
    /// None if a part is empty.
    pub async fn key(&mut self, values: &Row) -> Result<Option<Key>, OdooError> {
        let unique = self.rule.unique;
        let is_settled_empty =
            |path: &String| !unique.fallbacks.contains_key(path) && values.get(root(path)).is_none_or(is_empty);
        if unique.key.iter().any(is_settled_empty) {
            return Ok(None);
        }
        let mut key = Key::new();
        for (path, field) in unique.key.iter().zip(&self.rule.parts) {
            let mut part = Value::Null;
            for source in [path].into_iter().chain(unique.fallbacks.get(path).into_iter().flatten()) {
                part = self.follow(values, source).await?;
                if !is_empty(&part) {
                    break;
                }
            }
            key.push(match part {
                _ if is_empty(&part) => return Ok(None),
                Value::String(text) if field.kind == Kind::Text => text.trim().to_lowercase().into(),
                Value::Number(number) if field.kind == Kind::Number => number.as_f64().into(),
                other => other,
            });
        }
        Ok(Some(key))
    }

    /// The id by which a record goes here, for an id in a call.
    pub fn own_id(&self, id: i64) -> i64 {
        let creates = |step| move |planned: &Planned| planned.step == step && planned.write.action == Action::Create;
        let position = self.job.placeholders.step_of(id).and_then(|step| self.planned.iter().position(creates(step)));
        position.map_or(id, new_id)
    }

    pub fn written(&self, field: &Field, value: &Value) -> Value {
        match normalised(field, value) {
            Value::Number(id) if field.kind == Kind::Many2one => id.as_i64().map(|id| self.own_id(id)).into(),
            other => other,
        }
    }

    async fn follow(&mut self, values: &Row, path: &str) -> Result<Value, OdooError> {
        if path == Unique::CURRENT_COMPANY {
            return match values.get(Unique::CURRENT_COMPANY) {
                Some(company) => Ok(company.clone()),
                None => self.value("res.users", self.lookup.exchange.identity.credential.uid, "company_id").await,
            };
        }
        let schema = self.rule.schema;
        let fields = schema.path(self.rule.model, path).unwrap_or_default();
        let mut value = values.get(root(path)).cloned().unwrap_or_default();
        for (relation, field) in fields.iter().zip(fields.iter().skip(1)) {
            let (Some(model), Some(id)) = (schema.target(relation), value.as_i64()) else { return Ok(Value::Null) };
            value = self.value(&model.name, id, &field.name).await?;
        }
        Ok(value)
    }

    pub async fn value(&mut self, model: &str, id: i64, name: &str) -> Result<Value, OdooError> {
        let schema = self.rule.schema;
        let Some(field) = schema.model(model).and_then(|model| schema.field(model, name)) else {
            return Ok(Value::Null);
        };
        if let Ok(position) = usize::try_from(-1 - id) {
            let Some(planned) = self.planned.get(position).filter(|planned| planned.write.model == model) else {
                return Ok(Value::Null);
            };
            return Ok(match planned.write.values.get(name) {
                Some(value) => self.written(field, value),
                None => self.parents(planned, name).first().copied().into(),
            });
        }
        self.lookup.fetch(model, &[id], &[name]).await?;
        Ok(self
            .lookup
            .row(model, id)
            .and_then(|row| row.get(name))
            .map_or(Value::Null, |value| normalised(field, value)))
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
