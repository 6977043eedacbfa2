//! Finds vendors. Contacts share their company's tax number, so only commercial partners count.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::records::{self, literally, text};
use crate::failure::Outcome;
use crate::firewall::{Caller, Operation};
use crate::tools::Output;

const MAX_VENDORS: usize = 10;

#[derive(Deserialize)]
pub struct Query {
    query: String,
}

#[derive(Deserialize, Serialize, Clone)]
pub struct Vendor {
    pub id: i64,
    #[serde(deserialize_with = "text")]
    pub name: String,
    #[serde(rename(deserialize = "vat"), deserialize_with = "text")]
    pub tax_id: String,
}

/// `supplier_rank` is no test of a vendor: it is 0 until the first bill is posted.
fn partners(conditions: Vec<Value>) -> Operation {
    let commercial = [json!("|"), json!(["parent_id", "=", false]), json!(["is_company", "=", true])];
    records::search("res.partner", commercial.into_iter().chain(conditions).collect(), &["name", "vat"])
}

pub async fn search_vendors(caller: &Caller, Query { query }: Query) -> Outcome<Output> {
    let part = literally(&query);
    let by_text = partners(vec![json!("|"), json!(["name", "ilike", part]), json!(["vat", "ilike", part])]);
    let by_text = by_text.with("limit", MAX_VENDORS + 1).with("order", "name, id");
    let (mut vendors, cut_short): (Vec<Vendor>, _) = records::page(caller, &by_text).await?;
    if vendors.is_empty() {
        vendors = with_tax_id(caller, &query).await?;
    }
    let has_more = cut_short || vendors.len() > MAX_VENDORS;
    vendors.truncate(MAX_VENDORS);
    Ok(Output::default().with("vendors", json!(vendors)).with("has_more", has_more))
}

/// Spaces, punctuation and letter case do not count, on the invoice or in Odoo.
pub async fn with_tax_id(caller: &Caller, tax_id: &str) -> Outcome<Vec<Vendor>> {
    let bare = |text: &str| text.to_uppercase().chars().filter(|part| part.is_alphanumeric()).collect::<String>();
    let wanted = bare(tax_id);
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let pattern: String = wanted.chars().flat_map(|part| [part, '%']).collect();
    let mut vendors: Vec<Vendor> = records::all(caller, partners(vec![json!(["vat", "ilike", pattern])])).await?;
    vendors.retain(|vendor| bare(&vendor.tax_id) == wanted);
    Ok(vendors)
}
