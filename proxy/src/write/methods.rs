//! The methods that the server action holds: those known to run in one transaction.

use std::collections::BTreeSet;

use odoo_firewall_rules::{Call, Permit};

/// What a method's result is made of, which decides how it is kept and rebuilt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Returns {
    /// The ids of the new records.
    Created,
    /// An id and its label.
    Labelled,
    /// Records, read by the call's specification.
    Records,
    /// The report of an import.
    Loaded,
    /// Booleans and ids.
    Plain,
}

struct Generic {
    name: &'static str,
    takes_ids: bool,
    returns: Returns,
}

const fn on_model(name: &'static str, returns: Returns) -> Generic {
    Generic { name, takes_ids: false, returns }
}

const fn on_records(name: &'static str, returns: Returns) -> Generic {
    Generic { name, takes_ids: true, returns }
}

const GENERIC: &[Generic] = &[
    on_model("create", Returns::Created),
    on_model("name_create", Returns::Labelled),
    on_model("load", Returns::Loaded),
    on_records("copy", Returns::Plain),
    on_records("write", Returns::Plain),
    on_records("unlink", Returns::Plain),
    on_records("web_unlink", Returns::Plain),
    on_records("update_field_translations", Returns::Plain),
    on_records("web_override_translations", Returns::Plain),
    on_records("web_save", Returns::Records),
    on_records("web_save_multi", Returns::Records),
    on_records("web_resequence", Returns::Records),
    // Reads, for the steps of a batch.
    on_records("read", Returns::Plain),
    on_records("web_read", Returns::Plain),
    on_records("name_get", Returns::Plain),
    on_records("export_data", Returns::Plain),
    on_model("search", Returns::Plain),
    on_model("search_count", Returns::Plain),
    on_model("search_read", Returns::Plain),
    on_model("web_search_read", Returns::Plain),
    on_model("name_search", Returns::Plain),
    on_model("read_group", Returns::Plain),
    on_model("formatted_read_group", Returns::Plain),
    on_model("web_read_group", Returns::Plain),
    on_model("default_get", Returns::Plain),
    on_model("fields_get", Returns::Plain),
];

struct Business {
    model: &'static str,
    name: &'static str,
    committing_arguments: &'static str,
}

fn business_methods() -> impl Iterator<Item = Business> {
    include_str!("transactional_methods.txt").lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
        let (method, committing_arguments) = line.split_once(' ').unwrap_or((line, ""));
        let (model, name) = method.rsplit_once('.')?;
        Some(Business { model, name, committing_arguments })
    })
}

fn generic(call: &Call) -> Option<&'static Generic> {
    GENERIC.iter().find(|method| method.name == call.method)
}

pub fn returns(call: &Call) -> Returns {
    generic(call).map_or(Returns::Plain, |method| method.returns)
}

pub fn takes_ids(call: &Call) -> bool {
    generic(call).is_none_or(|method| method.takes_ids)
}

/// Whether the call never commits midway, so that an error from it means that nothing was written.
pub fn is_transactional(permit: &Permit) -> bool {
    let call = permit.call();
    let is_given = |argument: &str| {
        let mut given = permit.writes().iter().filter_map(|write| write.values.get(argument));
        // An argument by position has no name to check.
        call.args.len() > 1 || given.any(|value| value.as_array().is_some_and(|items| !items.is_empty()))
    };
    generic(call).is_some()
        || business_methods().any(|method| {
            method.name == call.method
                && (method.model == "*" || method.model == call.model)
                && !method.committing_arguments.split_whitespace().any(is_given)
        })
}

/// The business methods among them, as `model.method`.
pub fn transactional_methods() -> impl Iterator<Item = String> {
    business_methods().map(|method| format!("{}.{}", method.model, method.name))
}

pub fn transactional_names() -> BTreeSet<&'static str> {
    GENERIC.iter().map(|method| method.name).chain(business_methods().map(|method| method.name)).collect()
}
