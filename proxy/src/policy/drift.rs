//! Says where the rules no longer fit Odoo.

use odoo_firewall_rules::{Role, Rules};

/// A sentence for each model that is closed to the role.
pub fn closed_models(role: &Role) -> impl Iterator<Item = String> {
    role.closed_models().into_iter().map(|(model, why)| {
        format!(
            "{model} is closed to the role `{}`: {why}. Upgrade the firewall, or hide the model's fields by name in \
             place of that rule",
            role.name()
        )
    })
}

pub(super) fn log(rules: &Rules) {
    for role in rules.roles() {
        match role.mismatch() {
            Some(error) => tracing::error!(
                "all calls are refused for the role `{}`, which no longer fits Odoo's schema; correct it: {error}",
                role.name()
            ),
            None => closed_models(role).for_each(|sentence| tracing::error!("{sentence}")),
        }
    }
    if let Some(error) = rules.shared_mismatch() {
        tracing::error!("an entry of the policy no longer fits Odoo's schema; correct it: {error}");
    }
}
