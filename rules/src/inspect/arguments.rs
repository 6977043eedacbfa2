//! Binds a call's arguments to a method's parameters, and leaves each where the client put it.
//!
//! A model may override a method with other parameter names, so what came by position goes on by position.

use serde_json::Value;

use super::{Checked, malformed};
use crate::call::{Call, Style};
use crate::condition::{as_list, is_falsy};
use crate::method::{Method, Parameter, Takes};
use crate::nearest::did_you_mean;
use crate::refusal::{Quoted, Refusal};

pub(super) struct Arguments<'c> {
    pub call: &'c mut Call,
    pub method: &'static Method,
    /// Where the first parameter stands in `args`.
    first: usize,
}

impl<'c> Arguments<'c> {
    pub fn bind(method: &'static Method, call: &'c mut Call) -> Checked<Self> {
        let first = usize::from(method.records && call.style == Style::Positional);
        let given = call.args.len().saturating_sub(first);
        if given > method.args.len() {
            let names: Vec<_> = method.args.iter().map(|parameter| parameter.name.as_str()).collect();
            return Err(Refusal::bad_request(format!(
                "`{}` takes {} arguments by position on this Odoo ({}), not {given}. Pass others by name.",
                method.name,
                names.len(),
                names.join(", "),
            )));
        }
        for (name, value) in &call.kwargs {
            let is_ids = name == "ids" && call.style == Style::Named && (method.records || is_falsy(value));
            let problem = match method.parameters().position(|parameter| parameter.name == *name) {
                Some(position) if position < given => "is given both by position and by name. Give it once.".to_owned(),
                None if name != "context" && !is_ids => {
                    let names: Vec<_> = method.parameters().map(|parameter| parameter.name.as_str()).collect();
                    let hint = did_you_mean(name, names.iter().copied());
                    format!("is not one that the firewall inspects. It takes: {}.{hint}", names.join(", "))
                }
                _ => continue,
            };
            return Err(Refusal::bad_request(format!("The argument {} of `{}` {problem}", Quoted(name), method.name)));
        }
        Ok(Self { call, method, first })
    }

    pub fn ids(&self) -> Checked<Vec<i64>> {
        let ids = match self.call.style {
            _ if !self.method.records => None,
            Style::Named => self.call.kwargs.get("ids"),
            Style::Positional => Some(self.call.args.first().ok_or_else(not_ids)?),
        };
        ids.map_or(Ok(Vec::new()), |ids| ids_in(ids).ok_or_else(not_ids))
    }

    /// The argument of one kind, or null.
    pub fn of(&self, takes: Takes) -> &Value {
        self.given(takes).unwrap_or(&Value::Null)
    }

    pub fn given(&self, takes: Takes) -> Option<&Value> {
        let (index, parameter) = self.method.parameters().enumerate().find(|(_, it)| it.takes == takes)?;
        self.call.args.get(self.first + index).or_else(|| self.call.kwargs.get(&parameter.name))
    }

    pub fn has(&self, takes: Takes) -> bool {
        self.method.parameters().any(|parameter| parameter.takes == takes)
    }

    /// Lends one argument to a walker, null if it is absent. What the walker sets is added to the call.
    pub fn walk(
        &mut self,
        (index, parameter): (usize, &Parameter),
        walker: impl FnOnce(&mut Value, &Self) -> Checked,
    ) -> Checked {
        let mut value = self.slot(index, parameter).map(Value::take).unwrap_or_default();
        walker(&mut value, self)?;
        match self.slot(index, parameter) {
            Some(slot) => *slot = value,
            None if value.is_null() => {}
            None => drop(self.call.kwargs.insert(parameter.name.clone(), value)),
        }
        Ok(())
    }

    /// The given arguments by name, for the audit.
    pub fn by_name(&self) -> impl Iterator<Item = (String, Value)> {
        self.method.parameters().enumerate().filter_map(|(index, parameter)| {
            let value = self.call.args.get(self.first + index).or_else(|| self.call.kwargs.get(&parameter.name))?;
            Some((parameter.name.clone(), value.clone()))
        })
    }

    fn slot(&mut self, index: usize, parameter: &Parameter) -> Option<&mut Value> {
        self.call.args.get_mut(self.first + index).or_else(|| self.call.kwargs.get_mut(&parameter.name))
    }
}

/// One id, a list of them, or nothing.
pub(super) fn ids_in(value: &Value) -> Option<Vec<i64>> {
    match value {
        Value::Null | Value::Bool(false) => Some(Vec::new()),
        _ => as_list(value).iter().map(Value::as_i64).collect(),
    }
}

fn not_ids() -> Refusal {
    malformed("The ids, which come first or as `ids`,", "a whole number or a list of whole numbers")
}

/// One name, a list of them, or nothing.
pub(super) fn names_in<'v>(value: &'v Value, argument: &str) -> Checked<Vec<&'v str>> {
    if is_falsy(value) {
        return Ok(Vec::new());
    }
    as_list(value)
        .iter()
        .map(|name| name.as_str().ok_or_else(|| malformed(argument, "a list of field names")))
        .collect()
}
