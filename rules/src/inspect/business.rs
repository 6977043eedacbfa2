//! Business methods. Their signatures are unknown, so they run only if listed, and always count as writes.

use serde_json::{Map, Value};

use super::arguments::ids_in;
use super::path::is_word;
use super::{Checked, Inspection};
use crate::call::{Call, Style};
use crate::permit::Action;
use crate::refusal::{Code, Quoted, Refusal};
use crate::reply::Shape;
use crate::role::Rule;

impl Inspection<'_> {
    pub(super) fn business(&mut self, call: &mut Call) -> Checked<(Rule, Shape)> {
        let (role, model) = (self.role, self.model);
        if !is_word(&call.method) || role.common.is_closed(model, &call.method) {
            let message = format!(
                "No role may call {} on {}: the firewall cannot inspect it. Use `search_read`, `write` or another \
                 generic method.",
                Quoted(&call.method),
                model.name
            );
            return Err(Refusal::new(Code::MethodNotAllowed, message));
        }
        let given_ids = if call.style == Style::Named { call.kwargs.get("ids") } else { call.args.first() };
        let ids = given_ids.and_then(ids_in);
        let by_position = call.args.iter().skip(usize::from(ids.is_some())).enumerate();
        let is_argument =
            |name: &str| name != "context" && !(name == "ids" && call.style == Style::Named && ids.is_some());
        let by_name = call.kwargs.iter().filter(|(name, _)| is_argument(name));
        let arguments: Map<_, _> = by_position
            .map(|(position, value)| (position.to_string(), value.clone()))
            .chain(by_name.map(|(name, value)| (name.clone(), value.clone())))
            .collect();
        let rule = self.may_call(&call.method, !arguments.is_empty())?.cloned().unwrap_or_default();
        self.call_context(call, false)?;
        let ids = ids.unwrap_or_default();
        if ids.is_empty() {
            self.unfiltered(model, "tell which records a method with no ids works on")?;
        }
        self.own_records(ids.clone())?;
        let write = self.note_write(model, Action::Method(call.method.clone()), ids, None)?;
        for (name, value) in &arguments {
            if let Some(field) = self.schema.field(model, name).filter(|field| role.hides(field)) {
                self.usable(field, "passed to a method")?;
            }
            self.unknown_argument(value, write)?;
        }
        self.set_values(write, arguments);
        let shape = if role.grants.gives_full_result(model, &call.method) {
            Shape::Any
        } else if role.grants.everything.is_some() && !role.could_give_secret(model) {
            Shape::WithoutSecrets
        } else {
            Shape::Reduced
        };
        Ok((rule, shape))
    }

    /// An object's keys are taken for fields to write, and a text for a path to read.
    fn unknown_argument(&mut self, value: &Value, write: Option<usize>) -> Checked {
        let (role, schema, model) = (self.role, self.schema, self.model);
        match value {
            Value::String(text) => {
                schema.path(model, text).into_iter().flatten().try_for_each(|it| self.usable(it, "passed to a method"))
            }
            Value::Array(items) => self.deeper(|it| items.iter().try_for_each(|item| it.unknown_argument(item, write))),
            Value::Object(members) => members.iter().try_for_each(|(name, value)| match schema.field(model, name) {
                Some(field) => self.value(field, value, write, false),
                None => {
                    // The values may be meant for any other model.
                    let named_hidden = schema.namesakes(name).find(|field| role.hides(field));
                    named_hidden.map_or(Ok(()), |field| self.usable(field, "passed to a method"))?;
                    self.deeper(|it| it.unknown_argument(value, write))
                }
            }),
            _ => Ok(()),
        }
    }
}
