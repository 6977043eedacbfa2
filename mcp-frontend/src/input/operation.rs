//! Builds an Odoo call from `model`, `method`, `args_json` and `kwargs_json`.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::domain::{self, is_condition, is_term};
use super::literal::unpack;
use crate::failure::{Failure, Outcome};
use crate::firewall::Operation;

#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Domain,
    Fields,
    Order,
    Values,
}

impl Part {
    fn names(self) -> &'static [&'static str] {
        match self {
            // Odoo 14 calls the domain `args`.
            Self::Domain => &["domain", "args"],
            Self::Fields => &["fields"],
            Self::Order => &["order"],
            Self::Values => &["vals", "vals_list"],
        }
    }
}

type Positions = &'static [(Part, usize)];

const DOMAIN_FIRST: Positions = &[(Part::Domain, 0)];

/// The generic methods that only read, and where their parts stand.
const READS: &[(&str, Positions)] = &[
    ("search_read", &[(Part::Domain, 0), (Part::Fields, 1), (Part::Order, 4)]),
    ("search", &[(Part::Domain, 0), (Part::Order, 3)]),
    ("read", &[(Part::Fields, 1)]),
    ("search_count", DOMAIN_FIRST),
    ("read_group", DOMAIN_FIRST),
    ("formatted_read_group", DOMAIN_FIRST),
    ("formatted_read_grouping_sets", DOMAIN_FIRST),
    ("web_search_read", DOMAIN_FIRST),
    ("web_read_group", DOMAIN_FIRST),
    ("name_search", &[(Part::Domain, 1)]),
    ("web_name_search", &[(Part::Domain, 2)]),
    ("web_read", &[]),
    ("fields_get", &[]),
    ("default_get", &[]),
    ("name_get", &[]),
    ("export_data", &[]),
];

const WRITES: &[(&str, Positions)] =
    &[("create", &[(Part::Values, 0)]), ("write", &[(Part::Values, 1)]), ("web_save", &[(Part::Values, 1)])];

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
        READS.iter().all(|(method, _)| *method != self.method)
    }

    pub fn position(&self, part: Part) -> Option<usize> {
        let (_, positions) = READS.iter().chain(WRITES).find(|(method, _)| *method == self.method)?;
        positions.iter().find(|(known, _)| *known == part).map(|(_, position)| *position)
    }

    pub fn part(&self, part: Part) -> Option<&Value> {
        self.args.get(self.position(part)?).or_else(|| part.names().iter().find_map(|name| self.kwargs.get(*name)))
    }

    pub fn part_mut(&mut self, part: Part) -> Option<&mut Value> {
        let position = self.position(part)?;
        let mut named = self.kwargs.iter_mut().filter(|(name, _)| part.names().contains(&name.as_str()));
        self.args.get_mut(position).or_else(|| named.next().map(|(_, value)| value))
    }
}
