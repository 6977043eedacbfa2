//! `install` and `uninstall`: the server action behind atomic batches and receipts.

use std::process::ExitCode;

use anyhow::anyhow;

use super::options::{OdooOptions, PolicyOptions};
use crate::odoo::{Account, Fault, OdooError};
use crate::write::action;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    odoo: OdooOptions,
    // The action is the same under every policy. The flag is taken so that one set of flags serves all commands.
    #[command(flatten)]
    policy: PolicyOptions,
}

pub async fn install(args: Args) -> anyhow::Result<ExitCode> {
    args.policy.load()?;
    let account = args.odoo.connect().await?;
    let id = action::install(&account).await.map_err(|error| explained(&account, error))?;
    println!("Installed the server action (ir.actions.server {id}) in {}.", args.odoo.database);
    println!("Atomic batches and receipts work from now on, with no restart.");
    Ok(ExitCode::SUCCESS)
}

pub async fn uninstall(args: Args) -> anyhow::Result<ExitCode> {
    let account = args.odoo.connect().await?;
    let removed = action::uninstall(&account).await.map_err(|error| explained(&account, error))?;
    match removed.actions {
        0 => println!("The server action is not installed in {}.", args.odoo.database),
        _ => println!("Removed the server action and {} receipts from {}.", removed.receipts, args.odoo.database),
    }
    Ok(ExitCode::SUCCESS)
}

fn explained(account: &Account, error: OdooError) -> anyhow::Error {
    match error {
        OdooError::Fault(fault) if fault.name == Fault::ACCESS_ERROR => {
            anyhow!("{:?} may not change server actions; run this once with an administrator's login", account.login)
        }
        error => error.into(),
    }
}
