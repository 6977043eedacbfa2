//! `suggest`: turns what watched roles did into a policy.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, ensure};
use odoo_firewall_rules::{Grant, Observation, Protections, suggest};

use super::options::{PolicyOptions, StoreOptions};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    store: StoreOptions,
    /// List what the watched roles would have refused or hidden, instead of printing a policy
    #[arg(long)]
    objections: bool,
    /// Also grant what clients used past a role's hide rules, filters and read-only fields
    #[arg(long)]
    loosen: bool,
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let policy = args.policy.load()?;
    let store = args.store.open().await?;
    let recorded = store.observations().await?;
    store.close().await?;
    ensure!(!recorded.is_empty(), "nothing has been watched; set `watch = true` on a role, and let its clients run");

    let mut grants: BTreeMap<String, BTreeSet<Grant>> = BTreeMap::new();
    let mut objections = BTreeSet::new();
    for (role, json) in recorded {
        let Observation { grant, objection } =
            serde_json::from_str(&json).context("a stored observation is damaged")?;
        objections.extend(objection.map(|objection| format!("{role}: {objection}\n")));
        grants.entry(role).or_default().insert(grant);
    }
    let protections = if args.loosen { Protections::Lift } else { Protections::Keep };
    let text = if args.objections { objections.into_iter().collect() } else { suggest(&policy, &grants, protections) };
    std::io::stdout().write_all(text.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
