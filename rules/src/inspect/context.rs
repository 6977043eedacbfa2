//! The context. Odoo reads hundreds of keys, and some put hidden values into labels, so only known ones pass.

use serde_json::{Map, Value};

use super::arguments::ids_in;
use super::{Checked, Inspection, malformed};
use crate::call::Call;
use crate::condition::{as_list, is_falsy};
use crate::refusal::{Code, Quoted, Refusal};
use crate::watch::Grant;

const IDEMPOTENCY_KEY: &str = "idempotency_key";
const MAX_KEYS: usize = 100;
const COMPANIES: &str = "allowed_company_ids";
const DEFAULT_PREFIX: &str = "default_";

impl Inspection<'_> {
    /// A business method could hand defaults to any model, so only a generic one `takes_defaults`.
    pub(super) fn call_context(&mut self, call: &mut Call, takes_defaults: bool) -> Checked {
        let Some(context) = call.kwargs.get_mut("context").filter(|context| !is_falsy(context)) else { return Ok(()) };
        let context = as_context(context)?;
        self.findings.idempotency_key = match context.shift_remove(IDEMPOTENCY_KEY) {
            Some(Value::String(key)) => Some(key),
            None | Some(Value::Null | Value::Bool(false)) => None,
            Some(_) => return Err(malformed("The context's `idempotency_key`", "a string")),
        };
        if context.len() > MAX_KEYS {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("The context has more than {MAX_KEYS} keys. Send fewer."),
            ));
        }
        self.companies = context.get(COMPANIES).cloned();
        for (key, value) in context {
            match key.strip_prefix(DEFAULT_PREFIX).filter(|_| takes_defaults) {
                // Odoo hands defaults to each record that the call creates, of whichever model.
                Some(_) if as_list(value).iter().any(changes_a_line) => {
                    let message =
                        format!("The context's {} may hold ids, but no lines. Pass them as values.", Quoted(key));
                    return Err(Refusal::bad_request(message));
                }
                Some(field) => drop(self.defaults.insert(field.to_owned(), value.clone())),
                None => self.context_key(key, value)?,
            }
        }
        Ok(())
    }

    pub(super) fn nested_context(&mut self, context: &mut Value) -> Checked {
        as_context(context)?.iter().try_for_each(|(key, value)| self.context_key(key, value))
    }

    /// Checks the defaults that no creation has taken up: Odoo may still use them, or hand them to other models.
    pub(super) fn unused_defaults(&mut self) -> Checked {
        for (name, value) in std::mem::take(&mut self.defaults) {
            let was_taken = self.findings.writes.iter().any(|write| write.values.get(&name) == Some(&value));
            match self.schema.field(self.model, &name) {
                _ if was_taken => {}
                Some(field) => self.draft_value(field, &value)?,
                None => self.context_key(&format!("{DEFAULT_PREFIX}{name}"), &value)?,
            }
        }
        Ok(())
    }

    fn context_key(&mut self, key: &str, value: &Value) -> Checked {
        let role = self.role;
        if key == COMPANIES && ids_in(value).is_none() {
            return Err(malformed("The context's `allowed_company_ids`", "a list of ids"));
        }
        if role.common.facts.context_keys.iter().any(|known| known == key) {
            return Ok(());
        }
        let is_allowed = role.grants.allows_context(key);
        self.require(
            is_allowed,
            || Grant::Context(key.to_owned()).guarded_unless(is_allowed || !role.guards),
            || {
                let message = format!(
                    "Role `{}` may not use the context key {}. Remove it, or ask the firewall's operator to add it \
                     to the role's `context`.",
                    role.name,
                    Quoted(key)
                );
                role.refusal(Code::BadRequest, "context", message)
            },
        )
    }
}

fn changes_a_line(command: &Value) -> bool {
    command.is_array() && !matches!(command.get(0).and_then(Value::as_u64), Some(4..=6))
}

fn as_context(context: &mut Value) -> Checked<&mut Map<String, Value>> {
    context.as_object_mut().ok_or_else(|| malformed("A context", "an object"))
}
