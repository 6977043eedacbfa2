//! Takes hidden values out of what is stored or shown.

use std::collections::HashSet;

use odoo_firewall_rules::{Action, Field, Kind, Role, Rules, Visibility, Write};
use serde_json::{Map, Value};

use super::values::split_column;

pub const MASKED: &str = "[masked]";
const LABEL: &str = "display_name";

/// The methods whose arguments are values of another model's record.
const ARGUMENTS_BELONG_TO: [(&str, &str); 1] = [("message_post", "mail.message")];
/// Odoo copies the words of a file here.
const FILE_TEXT: (&str, &str) = ("ir.attachment", "index_content");
const SECRET_ARGUMENTS: [&str; 5] = ["pass", "pwd", "secret", "token", "key"];

#[derive(Clone, Copy)]
pub struct Mask<'a> {
    rules: &'a Rules,
    viewer: Option<&'a Role>,
    /// The record may be a private one, such as a home address, whatever its values say.
    may_be_private: bool,
}

impl<'a> Mask<'a> {
    /// Masks what any role hides.
    pub fn for_store(rules: &'a Rules) -> Self {
        Self { rules, viewer: None, may_be_private: false }
    }

    /// Masks what this role may not see in full.
    pub fn for_role(rules: &'a Rules, role: &'a Role) -> Self {
        Self { rules, viewer: Some(role), may_be_private: false }
    }

    pub fn private_if(self, may_be_private: bool) -> Self {
        Self { may_be_private, ..self }
    }

    /// The field that marks this model's private records, and its value.
    pub fn private_marker(self, model: &str) -> Option<(&'static str, &'static str)> {
        self.roles().find_map(|role| role.private_marker(model))
    }

    pub fn marks_private(self, model: &str, values: &Map<String, Value>) -> bool {
        self.private_marker(model).is_some_and(|(marker, value)| values.get(marker).is_some_and(|it| it == value))
    }

    fn roles(self) -> impl Iterator<Item = &'a Role> {
        let all = self.rules.roles().map(|role| &**role).filter(move |_| self.is_for_store());
        self.viewer.into_iter().chain(all)
    }

    pub fn is_for_store(self) -> bool {
        self.viewer.is_none()
    }

    pub fn hides(self, model: &str, field: &str) -> bool {
        let Some(role) = self.viewer else { return self.rules.masks(model, field) };
        let lists_filtered_records = self.relation(model, field).is_some_and(|(field, target)| {
            field.kind.is_to_many() && (role.filter(target).is_some() || !role.can_read(target))
        });
        !role.can_read(model) || role.visibility(model, field) != Visibility::Visible || lists_filtered_records
    }

    pub fn hides_label(self, model: &str) -> bool {
        self.hides(model, LABEL) || self.viewer.is_some_and(|role| role.filter(model).is_some())
    }

    /// The values that a write sends.
    pub fn sent(self, write: &Write) -> Map<String, Value> {
        let mut shown = match &write.action {
            Action::Method(name) => self.arguments(&write.model, name, &write.values),
            _ => self.record(&write.model, &write.values),
        };
        // `name_create` writes one text to a visible field and a hidden one.
        let masked = write.values.iter().filter(|(name, _)| shown.get(*name).is_some_and(|value| value == MASKED));
        let texts: HashSet<&str> = masked.filter_map(|(_, value)| value.as_str()).collect();
        let copies = shown.values_mut().filter(|value| value.as_str().is_some_and(|text| texts.contains(text)));
        copies.for_each(|value| *value = MASKED.into());
        shown
    }

    /// Values as they are written, or as a read gives them.
    pub fn record(self, model: &str, values: &Map<String, Value>) -> Map<String, Value> {
        let mask = self.private_if(self.may_be_private || self.marks_private(model, values));
        values.iter().map(|(column, value)| (column.clone(), mask.cell(model, column, value))).collect()
    }

    fn cell(self, model: &str, column: &str, value: &Value) -> Value {
        let (name, rest) = split_column(column);
        if name == "id" || name.is_empty() {
            return value.clone();
        }
        if self.hides(model, name) || self.may_be_private && self.roles().any(|role| role.keeps_private(model, name)) {
            return MASKED.into();
        }
        match (self.relation(model, name), value) {
            (Some((_, target)), _) if !rest.is_empty() => self.cell(target, rest, value),
            (Some((_, target)), _) => self.related(target, value),
            (None, _) if self.holds_file(model, name) => without_content(value),
            (None, _) => value.clone(),
        }
    }

    fn holds_file(self, model: &str, name: &str) -> bool {
        (model, name) == FILE_TEXT || self.field(model, name).is_some_and(|field| field.kind == Kind::Binary)
    }

    /// Ids stay. Text is a label, and an object is a record: in a command, or read by a specification.
    fn related(self, target: &str, value: &Value) -> Value {
        match value {
            Value::String(_) if self.hides_label(target) => MASKED.into(),
            Value::Array(items) => items.iter().map(|item| self.related(target, item)).collect(),
            // A line's own entry among the changes tells whether it is private.
            Value::Object(values) => self.private_if(true).record(target, values).into(),
            _ => value.clone(),
        }
    }

    fn arguments(self, model: &str, method: &str, arguments: &Map<String, Value>) -> Map<String, Value> {
        let owner = ARGUMENTS_BELONG_TO.iter().find(|(name, _)| *name == method).map_or(model, |(_, owner)| owner);
        let shown = |name: &str, value: &Value| {
            let is_unnamed = name.parse::<usize>().is_ok();
            let is_secret = SECRET_ARGUMENTS.iter().any(|word| name.to_lowercase().contains(word));
            match value {
                _ if self.field(owner, name).is_some() => self.cell(owner, name, value),
                Value::Null | Value::Bool(_) => value.clone(),
                _ if is_unnamed || is_secret => MASKED.into(),
                Value::Object(values) => self.record(owner, values).into(),
                Value::Array(items) if !items.iter().all(Value::is_number) => MASKED.into(),
                _ => value.clone(),
            }
        };
        arguments.iter().map(|(name, value)| (name.clone(), shown(name, value))).collect()
    }

    fn field(self, model: &str, name: &str) -> Option<&'a Field> {
        let schema = self.rules.schema();
        schema.field(schema.model(model)?, name)
    }

    fn relation(self, model: &str, name: &str) -> Option<(&'a Field, &'a str)> {
        let field = self.field(model, name)?;
        Some((field, &self.rules.schema().target(field)?.name))
    }
}

/// A binary is a text or, from saas~19.5, an object with its `content`, its `size` or both.
fn without_content(binary: &Value) -> Value {
    let text = binary.get("content").unwrap_or(binary).as_str();
    match (binary.get("size").and_then(Value::as_u64), text) {
        (_, Some(text)) => format!("[binary, {} characters]", text.len()).into(),
        (Some(bytes), None) => format!("[binary, {bytes} bytes]").into(),
        (None, None) if binary.is_object() || binary.is_array() => "[binary]".into(),
        (None, None) => binary.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_form_of_a_binary_keeps_its_content() {
        for (binary, shown) in [
            (json!("QUJD"), json!("[binary, 4 characters]")),
            (json!({"filename": "a.txt", "content": "QUJD", "size": 3}), json!("[binary, 4 characters]")),
            (json!({"size": 3, "checksum": "3c01"}), json!("[binary, 3 bytes]")),
            (json!({"content": ["QUJD"], "size": "QUJD"}), json!("[binary]")),
            (json!(["QUJD"]), json!("[binary]")),
            (json!(false), json!(false)),
        ] {
            assert_eq!(without_content(&binary), shown, "{binary}");
        }
    }
}
