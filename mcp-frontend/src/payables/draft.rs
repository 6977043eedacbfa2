//! The writes that make a draft bill with exactly the invoice's amounts.

use rust_decimal::Decimal;
use serde::Deserialize;
use serde_json::{Value, json};

use super::facts::Facts;
use super::invoice::{Bill, Invoice};
use super::lines::{Share, spread};
use super::records::{self, Link, decimal, money, number, round, text};
use super::taxes::MODE;
use crate::failure::{Failure, Outcome};
use crate::firewall::{Caller, Operation};

pub const BILL: &str = "account.move";

/// A line of the bill to be. Without an order there is one, with no share.
struct Part<'a> {
    share: Option<Share<'a>>,
    amount: Decimal,
    tax_ids: Vec<i64>,
}

/// Lines keep the order's taxes, unless the invoice has tax and they have none, or the other way round.
fn parts<'a>(invoice: &Invoice, facts: &'a Facts) -> Vec<Part<'a>> {
    let (net, has_tax) = (invoice.net_amount(), !invoice.tax_amount.is_zero());
    let nearest = facts.taxes.nearest(net, invoice.tax_amount).filter(|_| has_tax);
    let fallback = Vec::from_iter(nearest.map(|tax| tax.id));
    let Some(order) = facts.order.as_ref().filter(|order| net <= order.open_amount()) else {
        return vec![Part { share: None, amount: net, tax_ids: fallback }];
    };
    let shares = spread(&order.lines, net, facts.places());
    let agree = shares.iter().any(|share| facts.taxes.are_charged(&share.line.tax_ids)) == has_tax;
    let part = |share: Share<'a>| {
        let tax_ids = if agree { share.line.tax_ids.clone() } else { fallback.clone() };
        Part { amount: share.amount, tax_ids, share: Some(share) }
    };
    shares.into_iter().map(part).collect()
}

/// Each net amount of the bill, with the taxes on it.
pub fn taxed_parts(invoice: &Invoice, facts: &Facts) -> Vec<(Decimal, Vec<i64>)> {
    parts(invoice, facts).into_iter().map(|part| (part.amount, part.tax_ids)).collect()
}

pub fn create(invoice: &Invoice, facts: &Facts) -> Operation {
    let lines: Vec<_> = parts(invoice, facts).iter().map(|part| json!([0, 0, line(invoice, facts, part)])).collect();
    let mut values = json!({
        "move_type": "in_invoice",
        "partner_id": facts.vendors.first().map(|vendor| vendor.id),
        "ref": invoice.reference,
        "invoice_date": invoice.document_date,
        "currency_id": facts.currency.as_ref().map(|currency| currency.id),
        "invoice_origin": facts.order.as_ref().map_or(json!(false), |order| json!(order.name)),
        "narration": invoice.note(),
        "invoice_line_ids": lines,
    });
    if let (Value::Object(values), Some(mode)) = (&mut values, &facts.taxes.mode) {
        values.insert(MODE.to_owned(), json!(mode));
    }
    let create = Operation::new(BILL, "create", [values]);
    match &facts.order {
        Some(order) => create.with("context", json!({"allowed_company_ids": [order.company_id.id]})),
        None => create,
    }
}

fn line(invoice: &Invoice, facts: &Facts, part: &Part) -> Value {
    let (factor, taxes) = (facts.taxes.price_factor(&part.tax_ids), json!([[6, 0, part.tax_ids]]));
    let Some(Share { line, quantity, at_order_price, .. }) = part.share else {
        let price = number(round(part.amount * factor, facts.places()));
        let name = format!("Invoice {}", invoice.reference);
        return json!({"name": name, "quantity": 1, "price_unit": price, "tax_ids": taxes});
    };
    let (price, discount) = if at_order_price && factor == facts.taxes.price_factor(&line.tax_ids) {
        (line.price_unit, line.discount)
    } else {
        (round((part.amount * factor).checked_div(quantity).unwrap_or_default(), facts.places()), Decimal::ZERO)
    };
    // Odoo takes none of these from `purchase_line_id` by itself.
    json!({
        "purchase_line_id": line.id,
        "name": line.name,
        "product_id": line.product_id.value(),
        "product_uom_id": line.product_uom_id.value(),
        "quantity": number(quantity),
        "price_unit": number(price),
        "discount": number(discount),
        "tax_ids": taxes,
    })
}

/// Odoo may round the sum of the lines where the order rounded each, which leaves a few cents.
pub fn round_off(invoice: &Invoice, bill: &Bill) -> Option<Operation> {
    let missing = invoice.net_amount() - (bill.amount_total - bill.amount_tax);
    let line = json!({"name": "Rounding", "quantity": 1, "price_unit": number(missing), "tax_ids": [[6, 0, []]]});
    (!missing.is_zero()).then(|| write(bill, json!({"invoice_line_ids": [[0, 0, line]]})))
}

#[derive(Deserialize)]
struct Entry {
    id: i64,
    tax_line_id: Link,
    #[serde(deserialize_with = "text")]
    date_maturity: String,
    #[serde(deserialize_with = "decimal")]
    amount_currency: Decimal,
    #[serde(deserialize_with = "decimal")]
    balance: Decimal,
}

/// Odoo computes a tax from its rate. The vendor's figure goes on the tax line, as it would by hand.
pub async fn set_tax(caller: &Caller, invoice: &Invoice, bill: &Bill) -> Outcome<Operation> {
    let fields = ["tax_line_id", "date_maturity", "amount_currency", "balance"];
    let search = records::search("account.move.line", json!([["move_id", "=", bill.id]]), &fields);
    let entries: Vec<Entry> = records::all(caller, search).await?;
    let taxes = || entries.iter().filter(|entry| entry.tax_line_id.id != 0);
    // From these entries and not from `bill`: another caller may have set the tax since that was read.
    let missing = invoice.tax_amount - taxes().map(|entry| entry.amount_currency).sum::<Decimal>();
    let tax = taxes().max_by_key(|entry| entry.amount_currency);
    let payable = entries.iter().rfind(|entry| !entry.date_maturity.is_empty());
    let (Some(tax), Some(payable)) = (tax, payable) else {
        let message = format!("Odoo made no tax line that could carry {}.", money(invoice.tax_amount));
        return Err(Failure::new("odoo_rejected", message));
    };
    if caller.identity().await?.odoo_version >= 16 {
        return Ok(write(
            bill,
            json!({"line_ids": [[1, tax.id, {"amount_currency": number(tax.amount_currency + missing)}]]}),
        ));
    }
    // Earlier versions neither convert the amount nor move the payable line with it.
    let in_books = round(missing * payable.balance.checked_div(payable.amount_currency).unwrap_or(Decimal::ONE), 2);
    let moved = |entry: &Entry, sign: Decimal| {
        let balance = entry.balance + sign * in_books;
        json!([1, entry.id, {
            "amount_currency": number(entry.amount_currency + sign * missing),
            "debit": number(balance.max(Decimal::ZERO)),
            "credit": number((-balance).max(Decimal::ZERO)),
        }])
    };
    Ok(write(bill, json!({"line_ids": [moved(tax, Decimal::ONE), moved(payable, Decimal::NEGATIVE_ONE)]})))
}

fn write(bill: &Bill, values: Value) -> Operation {
    Operation::new(BILL, "write", [json!([bill.id]), values])
}
