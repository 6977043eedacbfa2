//! Reads Odoo's records into typed rows. Money leaves floating point here, and returns to it only to be sent.

use rust_decimal::{Decimal, RoundingStrategy};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::failure::{Failure, Outcome};
use crate::firewall::{Caller, Operation};

const PAGE: usize = 500;
const MAX_ROWS: usize = 20_000;

pub fn search(model: &str, domain: Value, fields: &[&str]) -> Operation {
    Operation::new(model, "search_read", [domain]).with("fields", fields)
}

/// One page, and whether the role's limit cut it short. A check cannot do without a field, so a hidden one fails it.
pub async fn page<T: DeserializeOwned>(caller: &Caller, search: &Operation) -> Outcome<(Vec<T>, bool)> {
    let answer = caller.read::<Value>(search).await?;
    let rows = serde_json::from_value(answer.body).map_err(|error| match answer.hidden_fields.join(", ") {
        hidden if hidden.is_empty() => Failure::new("odoo_error", format!("{} cannot be read: {error}.", search.model)),
        hidden => {
            Failure::new("field_hidden", format!("This tool needs {hidden} of {}, which the role hides.", search.model))
        }
    })?;
    Ok((rows, answer.has_more))
}

/// Every match, in order of id. Sums and duplicate checks would be wrong on a part.
pub async fn all<T: DeserializeOwned>(caller: &Caller, search: Operation) -> Outcome<Vec<T>> {
    let (mut search, mut rows) = (search.with("order", "id").with("limit", PAGE), Vec::new());
    while rows.len() < MAX_ROWS {
        search = search.with("offset", rows.len());
        let (found, cut_short) = page(caller, &search).await?;
        let last = found.is_empty() || (found.len() < PAGE && !cut_short);
        rows.extend(found);
        if last {
            return Ok(rows);
        }
    }
    Err(Failure::new("too_many_rows", format!("More than {MAX_ROWS} records of {} match.", search.model)))
}

/// Makes text match itself in a `like` condition.
pub fn literally(text: &str) -> String {
    text.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_")
}

/// A many2one. An empty one has the id 0.
#[derive(Default, Clone)]
pub struct Link {
    pub id: i64,
    pub label: String,
}

impl Link {
    pub fn value(&self) -> Value {
        if self.id == 0 { false.into() } else { self.id.into() }
    }
}

impl<'de> Deserialize<'de> for Link {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let pair = Value::deserialize(deserializer)?;
        let label = pair.get(1).and_then(Value::as_str).unwrap_or_default().to_owned();
        Ok(Self { id: pair.get(0).and_then(Value::as_i64).unwrap_or_default(), label })
    }
}

/// Odoo sends `false` for empty text.
pub fn text<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Value::deserialize(deserializer)?.as_str().unwrap_or_default().to_owned())
}

/// Eight places keep every digit that Odoo means, and drop the noise of its floats.
pub fn decimal<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Decimal, D::Error> {
    let number = Value::deserialize(deserializer)?.as_f64().unwrap_or_default();
    if number.abs() >= 1e14 {
        return Err(D::Error::custom("a number is too large to compute with"));
    }
    Ok(round(number.to_string().parse().map_err(D::Error::custom)?, 8).normalize())
}

/// Halves round away from zero, as in Odoo.
pub fn round(amount: Decimal, places: u32) -> Decimal {
    amount.round_dp_with_strategy(places, RoundingStrategy::MidpointAwayFromZero)
}

pub fn number(amount: Decimal) -> Value {
    amount.to_string().parse::<f64>().ok().into()
}

/// With at least two places, and never fewer than the amount has.
pub fn money(amount: Decimal) -> String {
    let amount = amount.normalize();
    format!("{amount:.places$}", places = amount.scale().max(2) as usize)
}
