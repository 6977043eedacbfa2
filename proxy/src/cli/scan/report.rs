//! Turns what a scan has seen into links for the policy.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Arc;

use odoo_firewall_rules::{Policy, Role, Rules, Schema};
use serde_json::json;

use super::samples::Sighting;

/// A link that hides this many fields closes one that much else is built on, such as every contact's email.
const WIDE_LINK: usize = 12;

/// For each visible field, the hidden values that it shows.
pub(super) type Finds = BTreeMap<String, BTreeSet<Sighting>>;

/// The output can be appended to the policy file as it is.
///
/// A value that is also in a basic field, such as a company's name, was most likely entered twice. Its other sightings
/// are then copies of that field, and no link would be right for any of them.
pub(super) fn print(out: &mut impl Write, finds: &Finds, rules: &Rules, role: &Role) -> anyhow::Result<()> {
    let (mut narrow, mut entered_twice) = (Vec::new(), BTreeSet::new());
    let role_name = json!(role.name());
    for (name, sightings) in finds.iter().filter(|(name, _)| !goes_with_another(name, finds, rules.schema())) {
        if !is_wide(&link(name, sightings.iter()), rules, role)? {
            narrow.push((name, sightings));
            continue;
        }
        let values: BTreeSet<_> = sightings.iter().map(|sighting| &sighting.value).collect();
        let sources = Vec::from_iter(sources(sightings.iter())).join(", ");
        writeln!(out, "\n# The role {role_name} reads {} of the values of {sources} in {name} too.", values.len())?;
        writeln!(
            out,
            "# A link would hide that field on every record, and much else. Correct those records, or hide it."
        )?;
        entered_twice.extend(values);
    }
    for (name, sightings) in narrow {
        let mut copies = sightings.iter().filter(|sighting| !entered_twice.contains(&sighting.value)).peekable();
        if copies.peek().is_some() {
            writeln!(
                out,
                "\n# The role {role_name} reads hidden values in {name}. Scrub it, hide it, or keep this link."
            )?;
            writeln!(out, "{}", link(name, copies))?;
        }
    }
    Ok(())
}

fn sources<'s>(sightings: impl Iterator<Item = &'s Sighting>) -> BTreeSet<&'s str> {
    sightings.map(|sighting| sighting.source.as_str()).collect()
}

fn link<'s>(name: &str, sightings: impl Iterator<Item = &'s Sighting>) -> String {
    format!(
        "[[link]]\nfrom = {}\nto = {}\nwhy = \"was seen to hold its values\"",
        json!(sources(sightings)),
        json!([name])
    )
}

/// Whether the link would hide a label, or very many fields.
fn is_wide(link: &str, rules: &Rules, role: &Role) -> anyhow::Result<bool> {
    let policy = Policy::parse(&format!("{}\n{link}", rules.policy().text()))?;
    let linked = Rules::compile(Arc::new(policy), Arc::clone(rules.schema()))?;
    let before: BTreeSet<_> = role.hidden_fields().map(|field| field.name).collect();
    let after = linked.role(role.name()).into_iter().flat_map(|role| role.hidden_fields());
    let added: Vec<_> = after.map(|field| field.name).filter(|name| !before.contains(name)).collect();
    Ok(added.len() >= WIDE_LINK || added.iter().any(|name| name.ends_with(".display_name")))
}

/// Whether hiding another of the finds hides this one too.
fn goes_with_another(name: &str, finds: &Finds, schema: &Schema) -> bool {
    let found = name.rsplit_once('.').and_then(|(model, field)| {
        let model = schema.model(model)?;
        Some((model, schema.field(model, field)?))
    });
    found.is_some_and(|(model, field)| {
        let paths = field.related.iter().chain(field.depends.iter().filter(|_| !field.stored));
        let mut sources = paths.filter_map(|path| schema.path(model, path)?.pop()).map(|it| schema.full_name(it));
        sources.any(|source| source != name && finds.contains_key(&source))
    })
}
