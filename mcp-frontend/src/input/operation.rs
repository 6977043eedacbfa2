//! Builds an Odoo call from `model`, `method`, `args_json` and `kwargs_json`.

use odoo_firewall_rules::{Part, Signature};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::domain::{self, is_condition, is_term};
use super::literal::unpack;
use crate::failure::{Failure, Outcome};
use crate::firewall::Operation;

#[derive(Deserialize)]
pub struct Spelled {
    model: String,
    method: String,
    args_json: Value,
    kwargs_json: Value,
}

impl TryFrom<Spelled> for Operation {
    type Error = Failure;

    fn try_from(spelled: Spelled) -> Outcome<Self> {
        let mut operation = Self { model: spelled.model, method: spelled.method, args: Vec::new(), kwargs: Map::new() };
        let domain_first = operation.position(Part::Domain) == Some(0);
        operation.args = match unpack("args_json", spelled.args_json)? {
            Value::Array(args) if domain_first && is_a_domain_itself(&args) => vec![args.into()],
            Value::Array(args) => args,
            conditions @ Value::Object(_) if domain_first => vec![conditions],
            _ => return Err(Failure::invalid(r#"args_json must be a list of arguments, like [[7], {"name": "A"}]."#)),
        };
        operation.kwargs = match unpack("kwargs_json", spelled.kwargs_json)? {
            Value::Object(kwargs) => kwargs,
            _ => return Err(Failure::invalid(r#"kwargs_json must be an object, like {"limit": 5}."#)),
        };
        match operation.part_mut(Part::Domain) {
            Some(given) => *given = domain::normalise(given.take())?.into(),
            None if domain_first => operation.args.push(Value::Array(Vec::new())),
            None => {}
        }
        Ok(operation)
    }
}

/// Without this, the second condition of an unwrapped domain would be taken for the field list.
fn is_a_domain_itself(args: &[Value]) -> bool {
    is_condition(args) || (!args.is_empty() && args.iter().all(is_term))
}

impl Operation {
    pub fn may_write(&self) -> bool {
        !Signature(&self.method).only_reads()
    }

    pub fn position(&self, part: Part) -> Option<usize> {
        Signature(&self.method).position(part)
    }

    pub fn part(&self, part: Part) -> Option<&Value> {
        let mut named = self.kwargs.iter().filter(|(name, _)| Signature(&self.method).names(part, name));
        self.args.get(self.position(part)?).or_else(|| named.next().map(|(_, value)| value))
    }

    pub fn part_mut(&mut self, part: Part) -> Option<&mut Value> {
        let position = self.position(part)?;
        let mut named = self.kwargs.iter_mut().filter(|(name, _)| Signature(&self.method).names(part, name));
        self.args.get_mut(position).or_else(|| named.next().map(|(_, value)| value))
    }
}
