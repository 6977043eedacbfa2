//! Purchase orders, and what is still open on them. Odoo has no field for that amount.

use std::collections::HashMap;

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::records::{self, Link, decimal, literally, money, number, round, text};
use crate::failure::{Failure, Outcome};
use crate::firewall::{Caller, Operation};
use crate::tools::Output;
use crate::tools::search::iso_instant;

const CONFIRMED: [&str; 2] = ["purchase", "done"];
/// How many orders one call looks through for those of a computed status.
const SCAN: usize = 200;

#[derive(Deserialize)]
pub struct Order {
    pub id: i64,
    pub name: String,
    pub state: String,
    pub partner_id: Link,
    pub currency_id: Link,
    pub company_id: Link,
    #[serde(deserialize_with = "text")]
    date_order: String,
    #[serde(deserialize_with = "decimal")]
    amount_untaxed: Decimal,
    #[serde(deserialize_with = "decimal")]
    amount_total: Decimal,
    #[serde(skip)]
    pub lines: Vec<Line>,
}

#[derive(Deserialize, Default, Clone)]
pub struct Line {
    pub id: i64,
    pub order_id: Link,
    #[serde(deserialize_with = "text")]
    pub name: String,
    pub product_id: Link,
    #[serde(alias = "product_uom", alias = "uom_id")]
    pub product_uom_id: Link,
    #[serde(alias = "taxes_id")]
    pub tax_ids: Vec<i64>,
    #[serde(deserialize_with = "decimal")]
    pub product_qty: Decimal,
    #[serde(deserialize_with = "decimal")]
    pub qty_received: Decimal,
    #[serde(deserialize_with = "decimal")]
    pub qty_invoiced: Decimal,
    #[serde(deserialize_with = "decimal")]
    pub price_unit: Decimal,
    #[serde(default, deserialize_with = "decimal")]
    pub discount: Decimal,
    #[serde(deserialize_with = "decimal")]
    pub price_subtotal: Decimal,
    /// The net amount on live bills, less credit notes.
    #[serde(skip)]
    pub billed: Decimal,
}

#[derive(Deserialize)]
struct BillLine {
    move_id: Link,
    purchase_line_id: Link,
    currency_id: Link,
    #[serde(deserialize_with = "decimal")]
    quantity: Decimal,
    #[serde(deserialize_with = "decimal")]
    price_subtotal: Decimal,
    #[serde(deserialize_with = "decimal")]
    balance: Decimal,
    parent_state: String,
}

impl Line {
    pub fn open_quantity(&self) -> Decimal {
        (self.product_qty - self.qty_invoiced).max(Decimal::ZERO)
    }

    /// Net of tax. It is negative for an unbilled discount line.
    pub fn open_amount(&self) -> Decimal {
        let open = self.price_subtotal - self.billed;
        let overbilled = open.is_sign_negative() != self.price_subtotal.is_sign_negative();
        if self.open_quantity().is_zero() || overbilled { Decimal::ZERO } else { open }
    }

    pub fn net_unit_price(&self) -> Decimal {
        self.price_subtotal.checked_div(self.product_qty).unwrap_or_default()
    }
}

impl Order {
    pub fn is_confirmed(&self) -> bool {
        CONFIRMED.contains(&self.state.as_str())
    }

    pub fn open_amount(&self) -> Decimal {
        if self.is_confirmed() { self.lines.iter().map(Line::open_amount).sum() } else { Decimal::ZERO }
    }

    pub fn status(&self) -> &'static str {
        match self.state.as_str() {
            "cancel" => "cancelled",
            _ if !self.is_confirmed() => "draft",
            _ if self.open_amount() > Decimal::ZERO => "open",
            _ => "billed",
        }
    }

    fn summary(&self) -> Output {
        Output::default()
            .with("number", &*self.name)
            .with("vendor_id", self.partner_id.id)
            .with("vendor", &*self.partner_id.label)
            .with("status", self.status())
            .with("date", iso_instant(&self.date_order))
            .with("currency", &*self.currency_id.label)
            .with("net_amount", money(self.amount_untaxed))
            .with("gross_amount", money(self.amount_total))
            .with("open_amount", money(self.open_amount()))
    }
}

fn orders(domain: Value) -> Operation {
    let fields =
        ["name", "state", "partner_id", "currency_id", "company_id", "date_order", "amount_untaxed", "amount_total"];
    records::search("purchase.order", domain, &fields)
}

/// Each company numbers its own orders, so a number can have several.
pub async fn numbered(caller: &Caller, number: &str) -> Outcome<Vec<Order>> {
    records::all(caller, orders(json!([["name", "=ilike", literally(number)]]))).await
}

/// With `before_bill`, that bill and later drafts are not counted: of two that race for an order, the first wins.
pub async fn load_lines(caller: &Caller, orders: &mut [Order], before_bill: Option<i64>) -> Outcome<()> {
    const MODEL: &str = "purchase.order.line";
    let ids: Vec<_> = orders.iter().map(|order| order.id).collect();
    let known = caller.fields(MODEL).await?;
    let renamed: [&[&str]; 3] = [&["product_uom_id", "product_uom", "uom_id"], &["tax_ids", "taxes_id"], &["discount"]];
    let mut fields = vec!["order_id", "name", "product_id", "product_qty", "qty_received", "qty_invoiced"];
    fields.extend(["price_unit", "price_subtotal"]);
    fields.extend(renamed.iter().filter_map(|names| names.iter().copied().find(|name| known.knows(name))));
    let lines = records::search(MODEL, json!([["order_id", "in", ids], ["display_type", "=", false]]), &fields);
    let billed = records::search(
        "account.move.line",
        json!([["purchase_line_id.order_id", "in", ids], ["parent_state", "!=", "cancel"]]),
        &["move_id", "purchase_line_id", "currency_id", "quantity", "price_subtotal", "balance", "parent_state"],
    );
    // In this order: a bill that arrives between the two reads then lowers what is open, and never raises it.
    let lines: Vec<Line> = records::all(caller, lines).await?;
    let mut bill_lines: HashMap<i64, Vec<BillLine>> = HashMap::new();
    for bill_line in records::all::<BillLine>(caller, billed).await? {
        bill_lines.entry(bill_line.purchase_line_id.id).or_default().push(bill_line);
    }

    let mut orders: HashMap<_, _> = orders.iter_mut().map(|order| (order.id, order)).collect();
    for mut line in lines {
        let Some(order) = orders.get_mut(&line.order_id.id) else { continue };
        for bill_line in bill_lines.remove(&line.id).unwrap_or_default() {
            // A credit note has the same subtotal as a bill, on the other side of the ledger.
            let is_credit = (bill_line.balance < Decimal::ZERO) != (bill_line.price_subtotal < Decimal::ZERO);
            let sign = if is_credit { Decimal::NEGATIVE_ONE } else { Decimal::ONE };
            let (own, is_draft) = (bill_line.move_id.id, bill_line.parent_state == "draft");
            if before_bill.is_some_and(|bill| own == bill || own > bill && is_draft) {
                line.qty_invoiced -= sign * bill_line.quantity;
            } else if [0, order.currency_id.id].contains(&bill_line.currency_id.id) {
                line.billed += sign * bill_line.price_subtotal;
            } else {
                line.billed += sign * round(bill_line.quantity.saturating_mul(line.net_unit_price()), 2);
            }
        }
        order.lines.push(line);
    }
    Ok(())
}

#[derive(Deserialize)]
pub struct Listing {
    vendor_id: i64,
    status: String,
    limit: usize,
    offset: usize,
}

pub async fn list_purchase_orders(caller: &Caller, listing: Listing) -> Outcome<Output> {
    let (state, computed) = match listing.status.as_str() {
        "all" => (json!(["state", "!=", false]), false),
        "cancelled" => (json!(["state", "=", "cancel"]), false),
        "draft" => (json!(["state", "in", ["draft", "sent", "to approve"]]), false),
        status => (json!(["state", "in", CONFIRMED]), status != "confirmed"),
    };
    let scanned = if computed { SCAN } else { listing.limit + 1 };
    let search = orders(json!([["partner_id.commercial_partner_id", "=", listing.vendor_id], state]));
    let search = search.with("order", "id desc").with("offset", listing.offset).with("limit", scanned);
    let (mut found, cut_short): (Vec<Order>, _) = records::page(caller, &search).await?;
    load_lines(caller, &mut found, None).await?;

    let mut matching = found.iter().enumerate().filter(|(_, order)| !computed || order.status() == listing.status);
    let page: Vec<Value> = matching.by_ref().take(listing.limit).map(|(_, order)| order.summary().into()).collect();
    let unscanned = (cut_short || found.len() == scanned).then_some(found.len());
    let next = matching.next().map(|(position, _)| position).or(unscanned);
    Ok(Output::default().with("orders", page).with("next_offset", next.map(|position| listing.offset + position)))
}

#[derive(Deserialize)]
pub struct Lookup {
    number: String,
}

pub async fn get_purchase_order(caller: &Caller, lookup: Lookup, budget: usize) -> Outcome<Output> {
    let mut found = numbered(caller, &lookup.number).await?;
    load_lines(caller, &mut found, None).await?;
    let [order] = found.as_slice() else {
        let message = format!("{} purchase orders have the number {}.", found.len(), lookup.number);
        return Err(Failure::new("not_found", message).adding("list_purchase_orders shows those of a vendor."));
    };
    let line = |line: &Line| {
        json!({
            "description": line.name,
            "quantity": number(line.product_qty),
            "quantity_received": number(line.qty_received),
            "quantity_billed": number(line.qty_invoiced),
            "unit_price": money(line.price_unit),
            "discount_percent": number(line.discount),
            "net_amount": money(line.price_subtotal),
            "open_amount": money(if order.is_confirmed() { line.open_amount() } else { Decimal::ZERO }),
        })
    };
    Ok(order.summary().with_fitted("lines", order.lines.iter().map(line).collect(), budget))
}
