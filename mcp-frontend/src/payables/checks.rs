//! The five checks. Each says which values it compared.

use rust_decimal::Decimal;
use serde::Serialize;

use super::draft::taxed_parts;
use super::facts::Facts;
use super::invoice::Invoice;
use super::records::{money, round};

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub passed: bool,
    pub detail: String,
}

/// What passed, or why not. Both give the values compared.
type Verdict = Result<String, String>;

impl Facts {
    pub fn checks(&self, invoice: &Invoice) -> Vec<Check> {
        let verdicts = [
            ("vendor", self.vendor(invoice)),
            ("amounts", self.amounts(invoice)),
            ("currency", self.currency(invoice)),
            ("duplicate", self.duplicate(invoice)),
            ("purchase_order", self.purchase_order(invoice)),
        ];
        let check = |(name, verdict): (_, Verdict)| {
            let passed = verdict.is_ok();
            let (Ok(detail) | Err(detail)) = verdict;
            Check { name, passed, detail }
        };
        verdicts.map(check).into()
    }

    fn vendor(&self, invoice: &Invoice) -> Verdict {
        let names: Vec<_> =
            self.vendors.iter().take(10).map(|vendor| format!("{} (id {})", vendor.name, vendor.id)).collect();
        match (&invoice.vendor_tax_id, names.as_slice()) {
            (tax_id, [name]) => Ok(format!("Tax number {tax_id} belongs to {name}.")),
            (tax_id, []) => Err(format!("No vendor has the tax number {tax_id}. search_vendors finds one by name.")),
            (tax_id, _) => Err(format!("Tax number {tax_id} belongs to several vendors: {}.", names.join(", "))),
        }
    }

    fn amounts(&self, invoice: &Invoice) -> Verdict {
        let (gross, tax, net, places) = (invoice.gross_amount, invoice.tax_amount, invoice.net_amount(), self.places());
        let sum = format!("Gross {} less tax {} is net {}.", money(gross), money(tax), money(net));
        if gross <= Decimal::ZERO || tax < Decimal::ZERO {
            return Err(format!(
                "{sum} The gross must be above zero and the tax not below; this tool posts no credit notes."
            ));
        }
        if tax > net {
            return Err(format!("{sum} The tax cannot be more than the net amount."));
        }
        if gross.scale().max(tax.scale()) > places {
            return Err(format!("{sum} {} has only {places} decimal places.", invoice.currency.to_uppercase()));
        }
        if tax.is_zero() {
            return Ok(format!("{sum} The bill will carry no tax."));
        }
        let booked = taxed_parts(invoice, self);
        let ids: Vec<_> = booked.iter().flat_map(|(_, ids)| ids).copied().collect();
        if !self.taxes.are_charged(&ids) {
            return Err(format!("{sum} Odoo has no purchase tax to book it under."));
        }
        let names: Vec<_> = self.taxes.among(&ids).map(|tax| tax.name.as_str()).collect();
        let computed = round(booked.iter().map(|(amount, ids)| amount * self.taxes.rate(ids)).sum(), places);
        let booking = format!("{sum} Odoo's tax \"{}\" gives {}", names.join("\", \""), money(computed));
        Ok(if computed == tax {
            booking + "."
        } else {
            format!("{booking}, which DIFFERS: it will be set to {}.", money(tax))
        })
    }

    fn currency(&self, invoice: &Invoice) -> Verdict {
        let code = invoice.currency.to_uppercase();
        match (&self.currency, &self.order) {
            (None, _) => Err(format!("Odoo has no currency {code}.")),
            (Some(currency), Some(order)) if order.currency_id.id != currency.id => {
                Err(format!("The invoice is in {code}, but order {} is in {}.", order.name, order.currency_id.label))
            }
            (Some(currency), _) if !currency.active => Err(format!("{code} is not an active currency in Odoo.")),
            (_, Some(order)) => Ok(format!("The invoice and order {} are both in {code}.", order.name)),
            (_, None) => Ok(format!("{code} is an active currency in Odoo.")),
        }
    }

    fn duplicate(&self, invoice: &Invoice) -> Verdict {
        let reference = &invoice.reference;
        match self.live_bill() {
            None if self.vendors.is_empty() => {
                Ok(format!("Without a vendor there is no bill to compare {reference} with."))
            }
            None => Ok(format!("The vendor has no live bill with the reference {reference}.")),
            Some(bill) if invoice.is_entered_as(bill) => {
                Ok(format!("{} is this same invoice ({}). No second bill is made.", bill.label(), invoice.describe()))
            }
            Some(bill) => Err(format!(
                "{} has the reference {reference} with {}. This invoice has {}.",
                bill.label(),
                bill.describe(),
                invoice.describe()
            )),
        }
    }

    fn purchase_order(&self, invoice: &Invoice) -> Verdict {
        let Some(number) = &invoice.purchase_order else { return Ok("The invoice names no order.".to_owned()) };
        let order = self.order.as_ref().ok_or_else(|| format!("There is no purchase order {number}."))?;
        if self.vendors.iter().all(|vendor| vendor.id != self.order_vendor) {
            let (owner, tax_id) = (&order.partner_id.label, &invoice.vendor_tax_id);
            return Err(format!("Order {number} is with {owner}, not with the vendor of tax number {tax_id}."));
        }
        if let Some(bill) = self.live_bill().filter(|bill| bill.state == "posted" && invoice.is_entered_as(bill)) {
            return Ok(format!("Order {number} was billed with {}.", bill.label()));
        }
        if !order.is_confirmed() {
            return Err(format!("Order {number} is not confirmed: its status is {}.", order.status()));
        }
        let (net, open) = (invoice.net_amount(), order.open_amount());
        let compared = format!("The invoice's net is {}, and order {number} has {} open", money(net), money(open));
        if net > open {
            return Err(format!("{compared}: {} too little.", money(net - open)));
        }
        Ok(format!("{compared}. {} will stay open.", money(open - net)))
    }
}
