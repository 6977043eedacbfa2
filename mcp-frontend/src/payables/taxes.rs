//! Purchase taxes: which one an invoice's tax is booked under.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::json;

use super::draft::BILL;
use super::orders::Order;
use super::records::{self, Link, decimal, text};
use crate::failure::Outcome;
use crate::firewall::Caller;

/// Where documents have this field, it says whether their prices include each tax that does not say so itself.
pub const MODE: &str = "document_tax_mode";
const INCLUDED: &str = "tax_included";
const EXCLUDED: &str = "tax_excluded";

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
pub struct Taxes {
    all: Vec<Tax>,
    /// The bill's [`MODE`]. Each tax's `price_include` is the one under it.
    pub mode: Option<String>,
}

impl Taxes {
    /// Those of one company: the order's, or else the caller's own.
    pub async fn load(caller: &Caller, order: Option<&Order>) -> Outcome<Self> {
        let fields =
            ["name", "active", "type_tax_use", "amount_type", "amount", "price_include", "company_id", "sequence"];
        let domain = json!([["type_tax_use", "!=", "sale"], ["active", "in", [true, false]]]);
        let mut taxes: Vec<Tax> = records::all(caller, records::search("account.tax", domain, &fields)).await?;
        if taxes.iter().any(|tax| taxes.first().is_some_and(|first| first.company_id.id != tax.company_id.id)) {
            let company = match order {
                Some(order) => order.company_id.id,
                None => own_company(caller).await?,
            };
            // A branch has no taxes of its own: it uses its parent's.
            if taxes.iter().any(|tax| tax.company_id.id == company) {
                taxes.retain(|tax| tax.company_id.id == company);
            }
        }
        let mode = mode_of_bill(caller, order).await?;
        if let Some(mode) = &mode {
            follow_mode(caller, &mut taxes, mode).await?;
        }
        Ok(Self { all: taxes, mode })
    }

    /// The tax whose rate comes closest to `tax / net`. Among equals, the first in Odoo's own order.
    pub fn nearest(&self, net: Decimal, tax: Decimal) -> Option<&Tax> {
        let usable = self
            .all
            .iter()
            .filter(|each| each.active && each.type_tax_use == "purchase" && each.rate() > Decimal::ZERO);
        usable.min_by_key(|each| ((net * each.rate() - tax).abs(), each.price_include, each.sequence))
    }

    pub fn among(&self, ids: &[i64]) -> impl Iterator<Item = &Tax> {
        self.all.iter().filter(move |tax| ids.contains(&tax.id))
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

/// A bill takes its order's mode along with its prices. Without an order, its prices are net.
async fn mode_of_bill(caller: &Caller, order: Option<&Order>) -> Outcome<Option<String>> {
    #[derive(Deserialize)]
    struct Document {
        #[serde(deserialize_with = "text")]
        document_tax_mode: String,
    }
    const ORDER: &str = "purchase.order";
    if !caller.fields(BILL).await?.knows(MODE) {
        return Ok(None);
    }
    let Some(order) = order else { return Ok(Some(EXCLUDED.to_owned())) };
    if !caller.fields(ORDER).await?.knows(MODE) {
        return Ok(None);
    }
    let found: Vec<Document> =
        records::all(caller, records::search(ORDER, json!([["id", "=", order.id]]), &[MODE])).await?;
    Ok(found.into_iter().map(|order| order.document_tax_mode).find(|mode| !mode.is_empty()))
}

async fn follow_mode(caller: &Caller, taxes: &mut [Tax], mode: &str) -> Outcome<()> {
    #[derive(Deserialize)]
    struct Fixed {
        id: i64,
        #[serde(deserialize_with = "text")]
        price_include_override: String,
    }
    let domain = json!([["price_include_override", "!=", false], ["active", "in", [true, false]]]);
    let fixed: Vec<Fixed> =
        records::all(caller, records::search("account.tax", domain, &["price_include_override"])).await?;
    for tax in taxes {
        let own = fixed.iter().find(|fixed| fixed.id == tax.id && !fixed.price_include_override.is_empty());
        tax.price_include = own.map_or(mode, |own| &own.price_include_override) == INCLUDED;
    }
    Ok(())
}

async fn own_company(caller: &Caller) -> Outcome<i64> {
    #[derive(Deserialize)]
    struct User {
        company_id: Link,
    }
    let me = records::search("res.users", json!([["id", "=", caller.identity().await?.uid]]), &["company_id"]);
    Ok(records::all::<User>(caller, me).await?.first().map_or(0, |user| user.company_id.id))
}
