//! The vendor's invoice as the agent gave it, and the bills in Odoo that carry its reference.

use chrono::NaiveDate;
use rust_decimal::Decimal;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::json;

use super::records::{self, Link, decimal, literally, money, text};
use crate::failure::Outcome;
use crate::firewall::Caller;

#[derive(Deserialize)]
pub struct Invoice {
    pub vendor_tax_id: String,
    pub reference: String,
    #[serde(deserialize_with = "date")]
    pub document_date: NaiveDate,
    #[serde(deserialize_with = "exact")]
    pub gross_amount: Decimal,
    #[serde(deserialize_with = "exact")]
    pub tax_amount: Decimal,
    pub currency: String,
    pub purchase_order: Option<String>,
    pub confirm: bool,
}

fn exact<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Decimal, D::Error> {
    let amount = Decimal::from_str_exact(&String::deserialize(deserializer)?);
    amount.map(|amount| amount.normalize()).map_err(|_| D::Error::custom("an amount has too many digits"))
}

fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<NaiveDate, D::Error> {
    let given = String::deserialize(deserializer)?;
    given.parse().map_err(|_| D::Error::custom(format!("document_date {given} is no day of the calendar (YYYY-MM-DD)")))
}

impl Invoice {
    pub fn net_amount(&self) -> Decimal {
        self.gross_amount - self.tax_amount
    }

    /// Goes into the bill's notes. It marks a draft as this invoice's even before its tax has been set.
    pub fn note(&self) -> String {
        format!("Entered from an invoice of {} with tax of {}.", money(self.gross_amount), money(self.tax_amount))
    }

    pub fn describe(&self) -> String {
        let order = self.purchase_order.as_deref().unwrap_or_default();
        values(self.gross_amount, self.tax_amount, &self.currency, &self.document_date.to_string(), order)
    }

    /// Whether the bill is this invoice, posted or on its way.
    pub fn is_entered_as(&self, bill: &Bill) -> bool {
        let order = self.purchase_order.as_deref().unwrap_or_default();
        (self.has_amounts_of(bill) || self.is_drafted_as(bill))
            && bill.invoice_date == self.document_date.to_string()
            && bill.currency_id.label.eq_ignore_ascii_case(&self.currency)
            && same_text(&bill.invoice_origin, order)
    }

    pub fn has_amounts_of(&self, bill: &Bill) -> bool {
        (bill.amount_total, bill.amount_tax) == (self.gross_amount, self.tax_amount)
    }

    pub fn is_drafted_as(&self, bill: &Bill) -> bool {
        let off_by = (bill.amount_total - bill.amount_tax - self.net_amount()).abs();
        bill.state == "draft" && bill.narration.contains(&self.note()) && off_by <= Decimal::ONE
    }
}

#[derive(Deserialize)]
pub struct Bill {
    pub id: i64,
    #[serde(deserialize_with = "text")]
    pub name: String,
    #[serde(rename = "ref", deserialize_with = "text")]
    reference: String,
    pub state: String,
    #[serde(deserialize_with = "text")]
    invoice_date: String,
    #[serde(deserialize_with = "text")]
    invoice_origin: String,
    #[serde(deserialize_with = "text")]
    narration: String,
    currency_id: Link,
    #[serde(deserialize_with = "decimal")]
    pub amount_total: Decimal,
    #[serde(deserialize_with = "decimal")]
    pub amount_tax: Decimal,
}

impl Bill {
    pub fn label(&self) -> String {
        let name = if self.state == "posted" { &self.name } else { "Draft bill" };
        format!("{name} (id {})", self.id)
    }

    pub fn describe(&self) -> String {
        values(self.amount_total, self.amount_tax, &self.currency_id.label, &self.invoice_date, &self.invoice_origin)
    }
}

fn values(gross: Decimal, tax: Decimal, currency: &str, date: &str, order: &str) -> String {
    let order = if order.is_empty() { "no order".to_owned() } else { format!("order {order}") };
    format!("gross {} {}, tax {}, date {date}, {order}", money(gross), currency.to_uppercase(), money(tax))
}

fn same_text(left: &str, right: &str) -> bool {
    left.trim().to_lowercase() == right.trim().to_lowercase()
}

/// Cancelled ones too, oldest first. A bill may be on any contact of the vendor, with any case and outer spaces.
pub async fn bills(caller: &Caller, vendors: &[i64], reference: &str) -> Outcome<Vec<Bill>> {
    let domain = json!([
        ["move_type", "=", "in_invoice"],
        ["commercial_partner_id", "in", vendors],
        ["ref", "ilike", literally(reference)]
    ]);
    let fields = [
        "name",
        "ref",
        "state",
        "invoice_date",
        "invoice_origin",
        "narration",
        "currency_id",
        "amount_total",
        "amount_tax",
    ];
    let mut bills: Vec<Bill> = records::all(caller, records::search("account.move", domain, &fields)).await?;
    bills.retain(|bill| same_text(&bill.reference, reference));
    Ok(bills)
}
