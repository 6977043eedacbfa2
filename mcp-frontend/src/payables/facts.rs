//! What Odoo holds about an invoice: its vendor, currency, order, earlier bills and taxes.

use serde::Deserialize;
use serde_json::json;

use super::invoice::{Bill, Invoice, bills};
use super::orders::{self, Order};
use super::records::{self, Link};
use super::taxes::Taxes;
use super::vendors::{self, Vendor};
use crate::failure::Outcome;
use crate::firewall::Caller;

#[derive(Deserialize)]
pub struct Currency {
    pub id: i64,
    pub decimal_places: u32,
    pub active: bool,
}

pub struct Facts {
    /// All that have the tax number, or the one among them that the order names.
    pub vendors: Vec<Vendor>,
    pub currency: Option<Currency>,
    pub order: Option<Order>,
    /// The commercial partner of the order's vendor.
    pub order_vendor: i64,
    pub bills: Vec<Bill>,
    pub taxes: Taxes,
}

impl Facts {
    pub async fn gather(caller: &Caller, invoice: &Invoice) -> Outcome<Self> {
        let mut vendors = vendors::with_tax_id(caller, &invoice.vendor_tax_id).await?;
        let ids: Vec<_> = vendors.iter().map(|vendor| vendor.id).collect();
        let bills = bills(caller, &ids, &invoice.reference).await?;
        let named = json!([["name", "=", invoice.currency.to_uppercase()], ["active", "in", [true, false]]]);
        let currency =
            records::all(caller, records::search("res.currency", named, &["decimal_places", "active"])).await?;

        let (mut order, order_vendor) = find_order(caller, invoice, &ids).await?;
        if ids.contains(&order_vendor) {
            vendors.retain(|vendor| vendor.id == order_vendor);
        }
        if order.is_some() {
            let own = bills.iter().find(|bill| bill.state != "cancel" && invoice.is_entered_as(bill));
            orders::load_lines(caller, order.as_mut_slice(), own.map(|bill| bill.id)).await?;
        }
        let taxes = Taxes::load(caller, order.as_ref()).await?;
        Ok(Self { vendors, currency: currency.into_iter().next(), order, order_vendor, bills, taxes })
    }

    /// The oldest bill with this reference that is not cancelled. A posted one comes before any draft.
    pub fn live_bill(&self) -> Option<&Bill> {
        self.bills.iter().filter(|bill| bill.state != "cancel").min_by_key(|bill| bill.state != "posted")
    }

    pub fn places(&self) -> u32 {
        self.currency.as_ref().map_or(2, |currency| currency.decimal_places)
    }
}

/// The order and its commercial partner. Where companies share a number, the vendor's own order is the one meant.
async fn find_order(caller: &Caller, invoice: &Invoice, vendors: &[i64]) -> Outcome<(Option<Order>, i64)> {
    #[derive(Deserialize)]
    struct Partner {
        commercial_partner_id: Link,
    }
    let mut best = (None, 0);
    let Some(number) = &invoice.purchase_order else { return Ok(best) };
    for order in orders::numbered(caller, number).await? {
        let domain = json!([["id", "=", order.partner_id.id], ["active", "in", [true, false]]]);
        let partners =
            records::all::<Partner>(caller, records::search("res.partner", domain, &["commercial_partner_id"]));
        best = (Some(order), partners.await?.first().map_or(0, |partner| partner.commercial_partner_id.id));
        if vendors.contains(&best.1) {
            break;
        }
    }
    Ok(best)
}
