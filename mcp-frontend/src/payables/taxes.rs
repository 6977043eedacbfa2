//! Purchase taxes: which one an invoice's tax is booked under.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::json;

use super::records::{self, Link, decimal};
use crate::failure::Outcome;
use crate::firewall::Caller;

#[derive(Deserialize)]
pub struct Tax {
    pub id: i64,
    pub name: String,
    active: bool,
    type_tax_use: String,
    amount_type: String,
    #[serde(deserialize_with = "decimal")]
    amount: Decimal,
    price_include: bool,
    company_id: Link,
    sequence: i64,
}

impl Tax {
    fn rate(&self) -> Decimal {
        if self.amount_type == "percent" { self.amount / Decimal::ONE_HUNDRED } else { Decimal::ZERO }
    }
}

#[derive(Default)]
pub struct Taxes(Vec<Tax>);

impl Taxes {
    /// Those of one company: the order's, or else the caller's own.
    pub async fn load(caller: &Caller, company: Option<i64>) -> Outcome<Self> {
        let fields =
            ["name", "active", "type_tax_use", "amount_type", "amount", "price_include", "company_id", "sequence"];
        let domain = json!([["type_tax_use", "!=", "sale"], ["active", "in", [true, false]]]);
        let mut taxes: Vec<Tax> = records::all(caller, records::search("account.tax", domain, &fields)).await?;
        if taxes.iter().any(|tax| taxes.first().is_some_and(|first| first.company_id.id != tax.company_id.id)) {
            let company = match company {
                Some(company) => company,
                None => own_company(caller).await?,
            };
            // A branch has no taxes of its own: it uses its parent's.
            if taxes.iter().any(|tax| tax.company_id.id == company) {
                taxes.retain(|tax| tax.company_id.id == company);
            }
        }
        Ok(Self(taxes))
    }

    /// The tax whose rate comes closest to `tax / net`. Among equals, the first in Odoo's own order.
    pub fn nearest(&self, net: Decimal, tax: Decimal) -> Option<&Tax> {
        let usable =
            self.0.iter().filter(|each| each.active && each.type_tax_use == "purchase" && each.rate() > Decimal::ZERO);
        usable.min_by_key(|each| ((net * each.rate() - tax).abs(), each.price_include, each.sequence))
    }

    pub fn among(&self, ids: &[i64]) -> impl Iterator<Item = &Tax> {
        self.0.iter().filter(move |tax| ids.contains(&tax.id))
    }

    pub fn rate(&self, ids: &[i64]) -> Decimal {
        self.among(ids).map(Tax::rate).sum()
    }

    /// Whether these taxes give any amount. A group does, through its members.
    pub fn are_charged(&self, ids: &[i64]) -> bool {
        self.among(ids).any(|tax| tax.amount_type == "group" || !tax.amount.is_zero())
    }

    /// A unit price under these taxes, as a multiple of the net price.
    pub fn price_factor(&self, ids: &[i64]) -> Decimal {
        Decimal::ONE + self.among(ids).filter(|tax| tax.price_include).map(Tax::rate).sum::<Decimal>()
    }
}

async fn own_company(caller: &Caller) -> Outcome<i64> {
    #[derive(Deserialize)]
    struct User {
        company_id: Link,
    }
    let me = records::search("res.users", json!([["id", "=", caller.identity().await?.uid]]), &["company_id"]);
    Ok(records::all::<User>(caller, me).await?.first().map_or(0, |user| user.company_id.id))
}
