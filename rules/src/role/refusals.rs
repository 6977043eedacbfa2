//! A role's refusals: each names the cause, the next step and the deciding rule.

use super::Role;
use crate::refusal::{Code, Quoted, Refusal};
use crate::schema::{Field, Model};
use crate::shipped::PrivateRecordFacts;

impl Role {
    /// `key` is `read`, `write` or `delete`.
    pub(crate) fn model_not_allowed(&self, model: &Model, key: &str) -> Refusal {
        if let Some(refusal) = self.model_closed(model) {
            return refusal;
        }
        let exact = if self.common.is_ordinary(model) { "" } else { ", by its exact name since no pattern covers it" };
        let message = format!(
            "Role `{}` may not {key} {}. Ask the firewall's operator to add it to the role's `{key}`{exact}.",
            self.name, model.name
        );
        self.refusal(Code::ModelNotAllowed, key, message)
    }

    pub(crate) fn method_not_allowed(&self, model: &Model, method: &str) -> Refusal {
        if let Some(refusal) = self.model_closed(model) {
            return refusal;
        }
        let only_ids = self.grants.call(&self.common, model, method, false).is_some();
        let message = format!(
            "Role `{}` may not call {} on {}{}. Ask the firewall's operator to name it in full in the role's `call`.",
            self.name,
            Quoted(method),
            model.name,
            if only_ids { " with more than ids" } else { "" },
        );
        self.refusal(Code::MethodNotAllowed, "call", message)
    }

    fn model_closed(&self, model: &Model) -> Option<Refusal> {
        let (why, model) = (self.grants.closed.get(&model.id)?, &model.name);
        let message = format!("{model} is closed to role `{}`: {why}. Tell the firewall's operator.", self.name);
        Some(Refusal::new(Code::ModelNotAllowed, message).by_rule(format!("{model} is closed")))
    }

    /// `purpose` continues "so it cannot be".
    pub(crate) fn field_hidden(&self, field: &Field, purpose: &str) -> Refusal {
        let name = self.schema().full_name(field);
        let chain = self.explain(&self.schema()[field.model].name, &field.name);
        let state = match chain.first() {
            None => "scrubbed for".to_owned(),
            Some(root) if root.name == name => "hidden from".to_owned(),
            Some(root) => format!("hidden, along with {}, from", root.name),
        };
        let message = format!("{name} is {state} role `{}`, so it cannot be {purpose}. Leave it out.", self.name);
        match chain.first() {
            Some(root) => Refusal::new(Code::FieldHidden, message).by_rule(format!("{} {}", root.name, root.reason)),
            None => self.refusal(Code::FieldHidden, "scrub", message),
        }
    }

    /// `doing` continues "the firewall cannot".
    pub(crate) fn filter_cannot_follow(&self, model: &Model, doing: &str) -> Refusal {
        let message = format!(
            "Role `{}` sees only some {} records, and the firewall cannot {doing} within that filter. \
             Search that model first, and use its ids.",
            self.name, model.name
        );
        self.filter_refusal(model, message)
    }

    pub(crate) fn filter_refusal(&self, model: &Model, message: String) -> Refusal {
        self.refusal(Code::RecordNotAllowed, &format!("filters.\"{}\"", model.name), message)
    }

    pub(crate) fn reaches_private_record(&self) -> Refusal {
        self.private_refusal("Leave out these fields, or such contacts and any that this login cannot find")
    }

    pub(crate) fn names_private_record(&self) -> Refusal {
        self.private_refusal("Give each contact by its id, not by its name")
    }

    pub(crate) fn sorts_private_record(&self) -> Refusal {
        let PrivateRecordFacts { marker, value, .. } = &self.common.facts.private_records;
        self.private_refusal(&format!(
            "Add [\"{marker}\", \"!=\", \"{value}\"] to the domain, or sort and group by other fields"
        ))
    }

    fn private_refusal(&self, advice: &str) -> Refusal {
        let PrivateRecordFacts { link, marker, value, .. } = &self.common.facts.private_records;
        let message = format!(
            "This call could show the address, phone or email of a contact whose {marker} is \"{value}\". Those are \
             hidden, along with {link}, from role `{}`. {advice}.",
            self.name
        );
        Refusal::new(Code::FieldHidden, message).by_rule(format!("{link} is hidden"))
    }

    pub(crate) fn too_many_rows(&self, nested: bool) -> Refusal {
        let (rows, advice) = if nested {
            ("nested rows", "Ask for fewer records, or read the lines from their own model")
        } else {
            ("rows", "Narrow the call, or page through it with `limit` and `offset`")
        };
        let (most, role) = (self.limits.max_rows, &self.name);
        let message = format!("This call covers more than {most} {rows}, the `max_rows` of role `{role}`. {advice}.");
        self.refusal(Code::TooManyRows, "limits.max_rows", message)
    }

    pub(crate) fn refusal(&self, code: Code, key: &str, message: String) -> Refusal {
        Refusal::new(code, message).by_rule(format!("roles.{}.{key}", self.name))
    }
}
