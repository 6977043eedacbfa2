//! `init`: prints the built-in policy.

use std::io::Write;
use std::process::ExitCode;

use odoo_firewall_rules::BUILT_IN_POLICY;

#[derive(clap::Args)]
pub struct Args {}

pub async fn run(_: Args) -> anyhow::Result<ExitCode> {
    std::io::stdout().write_all(BUILT_IN_POLICY.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
