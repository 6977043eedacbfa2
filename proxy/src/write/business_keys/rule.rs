//! A `[[unique]]` rule, bound to Odoo's schema.

use odoo_firewall_rules::{Field, Kind, Model, Rules, Schema, Unique, domain_holds};
use serde_json::{Value, json};

use crate::write::lookup::Row;
use crate::write::values::{id_in, root};

/// One value for each part of the rule's key: an id, or text without case and outer spaces.
pub type Key = Vec<Value>;

pub struct Rule<'a> {
    pub unique: &'a Unique,
    pub schema: &'a Schema,
    pub model: &'a Model,
    /// The model's own fields on which the key and being live depend.
    pub fields: Vec<&'a str>,
    /// The field at the end of each part of the key.
    pub parts: Vec<&'a Field>,
}

impl<'a> Rule<'a> {
    pub fn all(rules: &'a Rules) -> impl Iterator<Item = Self> {
        rules.policy().unique.iter().filter_map(|unique| Self::new(unique, rules.schema()))
    }

    /// None where Odoo lacks the model or a field of the key.
    fn new(unique: &'a Unique, schema: &'a Schema) -> Option<Self> {
        let model = schema.model(&unique.model)?;
        let parts = unique.key.iter().map(|path| schema.path(model, path)?.pop()).collect::<Option<_>>()?;
        let mut fields: Vec<&str> = unique.field_paths().into_iter().map(root).collect();
        fields.sort_unstable();
        fields.dedup();
        fields.retain(|name| schema.field(model, name).is_some());
        Some(Self { unique, schema, model, fields, parts })
    }

    pub fn watches(&self, field: &str) -> bool {
        self.fields.contains(&field)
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

    /// One term of a domain that finds at least the records with this key. Text is compared exactly afterwards.
    pub fn candidates(&self, key: &Key) -> Vec<Value> {
        let conditions =
            self.unique.key.iter().zip(&self.parts).zip(key).map(|((path, field), part)| match part.as_str() {
                Some(text) if field.kind == Kind::Text => json!([path, "ilike", pattern(text)]),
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

/// A pattern that matches lower-case text in any case. `ilike` folds other letters than ASCII only in some databases,
/// so those that have a case become wildcards.
fn pattern(text: &str) -> String {
    let is_caseless = |letter: char| letter.is_alphabetic() && !letter.is_lowercase();
    let is_kept = |letter: char| is_caseless(letter) || letter.is_ascii() && !"\\%_".contains(letter);
    // Turkish İ is two characters in lower case.
    let text = text.replace("i\u{307}", "%");
    let pieces: Vec<_> = text.split(|letter| !is_kept(letter)).filter(|piece| !piece.is_empty()).collect();
    format!("%{}", pieces.join("%"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_keeps_all_that_every_database_compares_alike() {
        for (text, expected) in [("Été_5%", "%t%5"), ("请款-7", "%请款-7"), ("İST-1", "%st-1"), ("Счёт 9", "% 9")]
        {
            assert_eq!(pattern(&text.to_lowercase()), expected);
        }
    }
}
