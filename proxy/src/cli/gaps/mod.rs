//! `gaps`: what an Odoo has that neither the shipped data nor the policy classifies.

mod code;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::process::ExitCode;

use odoo_firewall_rules::{Gap, Version};
use serde_json::json;

use super::roles::{RoleOptions, Roles};
use crate::odoo::OdooError;

#[derive(clap::Args)]
#[command(mut_arg("role", |role| role.hide(true)))]
pub struct Args {
    #[command(flatten)]
    roles: RoleOptions,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Roles { account, rules, .. } = args.roles.compile().await?;
    let mut is_complete = true;
    let mut unchecked = |what: &str, need: &str| {
        eprintln!("error: {what} were not checked. Run this with {need}.");
        is_complete = false;
    };
    let code = match code::of_models(&account).await {
        Err(error) if matches!(error.downcast_ref(), Some(OdooError::Fault(fault)) if fault.status == 403) => {
            unchecked("name searches", "a --login in the group Settings, which may store a server action");
            Default::default()
        }
        other => other?,
    };
    let methods = if rules.schema().version() < Version::FIRST_WITH_JSON2 {
        eprintln!("Methods were not checked: Odoo lists them only from version 19.");
        BTreeSet::new()
    } else {
        match code::generic_methods(&account).await {
            Err(OdooError::Fault(_) | OdooError::Foreign(_)) => {
                unchecked("methods", "the API key of a --login that may read Odoo's /doc");
                BTreeSet::new()
            }
            other => other?,
        }
    };

    let gaps = rules.gaps(&code, &methods)?;
    let mut out = io::stdout().lock();
    gaps.iter().try_for_each(|gap| print(&mut out, gap))?;
    let (count, database, version) = (gaps.len(), account.odoo.database(), rules.schema().version());
    let part = if is_complete { "" } else { " in what was checked" };
    eprintln!("Gaps in {database} on Odoo {version}: {count}{part}.");
    Ok(if gaps.is_empty() && is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Each gap comes with the policy entry that closes it. Only someone who has read the addon can complete that.
fn print(out: &mut impl Write, gap: &Gap) -> io::Result<()> {
    match gap {
        Gap::View { model, columns } => {
            writeln!(out, "view {model}: name the source of each column, or clear the model if it is no SQL view")?;
            writeln!(out, "    [[view]]\n    model = {}", json!(model))?;
            columns.iter().try_for_each(|column| writeln!(out, "    columns.{column} = [\"MODEL.FIELD\"]"))
        }
        Gap::Search { model, declared, has_own_code } => {
            let advice = match has_own_code {
                true => "it has code of its own: add each field that the code looks at",
                false => "it looks at other fields than its name",
            };
            writeln!(out, "search {model}: {advice}")?;
            writeln!(out, "    [[search]]\n    model = {}\n    fields = {}", json!(model), json!(declared))?;
            has_own_code.then(|| writeln!(out, "    custom = true")).unwrap_or(Ok(()))
        }
        Gap::Secret(field) => {
            writeln!(out, "secret {field}: it is hidden for its name. Add it to `secrets`, or clear it if it is none")?;
            writeln!(out, "    secrets = [{}]", json!(field))
        }
        Gap::Method(method) => {
            writeln!(
                out,
                "method {method}: every model has it, so a wildcard in `call` can grant it. Clear it if that is safe"
            )?;
            writeln!(out, "    cleared.methods = [{}]", json!(method))
        }
    }
}
