//! Which writes wait for a person.

use foldhash::HashMap;
use serde_json::Value;

use super::grants::{Rule, rule};
use crate::pattern::{MemberPattern, fields_named, split_member};
use crate::policy::RolePolicy;
use crate::schema::{Field, FieldId, Kind, Schema};
use crate::shipped::Tables;

#[derive(Debug, Default)]
pub(crate) struct Approvals {
    methods: Vec<(MemberPattern, Rule)>,
    values: HashMap<FieldId, Vec<(&'static Value, Rule)>>,
}

impl Approvals {
    pub(super) fn new(name: &str, role: &RolePolicy, schema: &Schema, tables: &'static Tables) -> Self {
        let mut approvals = Self::default();
        for entry in &role.approve {
            let (held, rule) = (MemberPattern::new(entry), rule(name, "approve", entry));
            let needs_approval = |method: &String| {
                let (model, method) = split_member(method);
                held.matches(model, method)
            };
            for effect in tables.effect.iter().filter(|effect| effect.methods.iter().any(needs_approval)) {
                approvals.methods.extend(effect.methods.iter().map(|it| (MemberPattern::new(it), rule.clone())));
                for (name, value) in &effect.values {
                    for field in fields_named(schema, name) {
                        approvals.values.entry(field.id).or_default().push((value, rule.clone()));
                    }
                }
            }
            // A generic method that only sets a field, as archiving does, is held along with writing that field.
            for method in tables.method.iter().filter(|method| held.member.matches(&method.name)) {
                for (name, value) in &method.sets {
                    for field in schema.namesakes(name).filter(|field| held.model.matches(&schema[field.model].name)) {
                        approvals.values.entry(field.id).or_default().push((value, rule.clone()));
                    }
                }
            }
            approvals.methods.push((held, rule));
        }
        approvals
    }

    pub fn for_method(&self, model: &str, method: &str) -> Option<&Rule> {
        self.methods.iter().find(|(pattern, _)| pattern.matches(model, method)).map(|(_, rule)| rule)
    }

    /// With no value, as for an import that spells values as labels, any held value counts.
    pub fn for_value(&self, field: &Field, value: Option<&Value>) -> Option<&Rule> {
        let covers = |held: &Value| match (held, value) {
            (Value::Bool(true), _) | (_, None) => true,
            // Odoo takes 0 and null for false, and `toggle_active` may end on either value.
            (Value::Bool(false), Some(value)) => *value != true,
            (_, Some(value)) => value == held || field.kind == Kind::Boolean,
        };
        self.values.get(&field.id)?.iter().find(|(held, _)| covers(held)).map(|(_, rule)| rule)
    }
}
