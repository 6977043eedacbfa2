//! Where a new record takes values from that its call does not give: defaults, a copy's source, a business method.

use std::collections::HashSet;

use odoo_firewall_rules::Unique;
use serde_json::{Value, json};

use super::key::Reader;
use super::rule::Rule;
use crate::odoo::OdooError;
use crate::write::job::{Planned, context};
use crate::write::lookup::Row;
use crate::write::values::root;

/// The fields that have a plain default. What stands in the fallbacks has none: Odoo computes it from other values.
pub fn defaulted<'a>(rule: &Rule<'a>) -> Vec<&'a str> {
    let computed = rule.unique.fallbacks.iter().filter(|(path, _)| root(path) == *path);
    let computed: Vec<&str> =
        computed.flat_map(|(name, sources)| sources.iter().chain([name])).map(|path| root(path)).collect();
    rule.fields.iter().copied().filter(|name| !computed.contains(name)).collect()
}

pub async fn odoos_defaults(reader: &mut Reader<'_, '_>, planned: &Planned<'_>) -> Result<Row, OdooError> {
    let (rule, others) = (reader.rule, json!({"context": context(planned.permit)}));
    let asked = reader.lookup.ask_once(&rule.model.name, "default_get", ("fields", json!(defaulted(rule))), others);
    Ok(asked.await?.as_object().map(|defaults| rule.normalised(defaults)).unwrap_or_default())
}

/// The caller's current company, if the call chooses one.
pub fn chosen_company(planned: &Planned) -> Option<(String, Value)> {
    let company = planned.permit.context()?.get("allowed_company_ids")?.get(0)?;
    Some((Unique::CURRENT_COMPANY.to_owned(), company.clone()))
}

/// The rule's fields that `copy` takes from its source.
pub async fn copied_fields(reader: &Reader<'_, '_>) -> Result<Vec<String>, OdooError> {
    let (rule, account) = (reader.rule, &reader.lookup.request.app.account);
    let domain = json!([["model", "=", rule.model.name], ["name", "in", rule.fields], ["copied", "=", true]]);
    let copied: Vec<Row> = account.call("ir.model.fields", "search_read", json!([domain, ["name"]]), json!({})).await?;
    Ok(copied.iter().filter_map(|field| Some(field.get("name")?.as_str()?.to_owned())).collect())
}

/// The records that a business method would create. Those that would be alike count as one, as Odoo merges them.
pub async fn created_by(reader: &Reader<'_, '_>, planned: &Planned<'_>, method: &str) -> Result<Vec<Row>, OdooError> {
    let (rule, write) = (reader.rule, planned.write);
    let mut created = Vec::new();
    for creator in &rule.unique.creators {
        let is_called = creator.model == write.model && creator.names.iter().any(|name| name == method);
        if !is_called || !creator.versions.include(rule.schema.version()) {
            continue;
        }
        let domain = creator.when.iter().cloned().chain([json!(["id", "in", reader.job.real_ids(&write.ids)])]);
        let (domain, fields): (Value, Vec<&str>) =
            (domain.collect(), creator.copies.values().map(String::as_str).collect());
        for source in reader.lookup.search(&write.model, domain, &fields, &Row::new()).await? {
            let copies = creator.copies.iter().filter_map(|(to, from)| Some((to.clone(), source.get(from)?.clone())));
            created.push(rule.normalised(&copies.chain(creator.sets.clone()).collect()));
        }
    }
    let mut seen = HashSet::new();
    created.retain(|values| seen.insert(values.clone()));
    Ok(created)
}
