//! The server action that `install` stores in Odoo. It runs several calls in one transaction, and keeps a keyed
//! write's receipt in that same transaction.

mod install;
mod locator;
mod request;

pub use install::{install, uninstall};
pub use locator::{Locator, installed};
pub(super) use request::{ActionRequest, Report, Stop};

use odoo_firewall_rules::transactional_names;

/// The module of the action's and the receipts' external ids. No addon has this name, so no upgrade removes them.
const MODULE: &str = "__odoo_firewall__";
const ACTION_MODEL: &str = "ir.actions.server";

fn code() -> String {
    let methods: String =
        transactional_names().iter().map(|name| format!("    \"{name}\": lambda it: it.{name},\n")).collect();
    include_str!("code.py")
        .replace("$MODULE", MODULE)
        .replace("$RECEIPT_DAYS", &odoo_firewall_store::KEY_DAYS.to_string())
        .replace("    # $METHODS\n", &methods)
}

/// The action's external id names its code, so that a firewall never runs the action of another release.
fn external_name() -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, code().as_bytes());
    format!("action_{:.16}", hex::encode(digest))
}
