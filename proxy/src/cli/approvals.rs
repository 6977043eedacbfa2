//! `approvals`: see the calls that wait for a person, and decide them.

use std::io::Write;
use std::process::ExitCode;

use odoo_firewall_store::{Approval, Store, Verdict};

use super::options::StoreOptions;
use super::store::Operator;
use crate::audit::{describe, printable};

const TIME: &str = "%Y-%m-%d %H:%M UTC";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the waiting calls, each with its exact change, newest first
    List {
        /// Also list those that are decided, used or expired
        #[arg(long)]
        all: bool,
        /// How many to list
        #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        limit: u32,
        /// Print JSON Lines
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Let the caller send that call once
    Approve(Decision),
    /// Refuse a call, or withdraw an approval that is not used yet
    Reject(Decision),
}

#[derive(clap::Args)]
struct Decision {
    /// The id that `approvals list` or the refusal gave
    id: String,
    /// Why, for the audit. The caller sees the reason for a rejection
    #[arg(long, default_value = "", hide_default_value = true)]
    reason: String,
    #[command(flatten)]
    by: Operator,
    #[command(flatten)]
    store: StoreOptions,
}

pub async fn run(Args { action }: Args) -> anyhow::Result<ExitCode> {
    let (Action::List { store, .. } | Action::Approve(Decision { store, .. }) | Action::Reject(Decision { store, .. })) =
        &action;
    let store = store.open().await?;
    let result = match action {
        Action::List { all, limit, json, .. } => list(&store, all, limit as usize, json).await,
        Action::Approve(decision) => decide(&store, Verdict::Approve, &decision).await,
        Action::Reject(decision) => decide(&store, Verdict::Reject, &decision).await,
    };
    let closed = store.close().await;
    result.and(closed.map_err(Into::into)).map(|()| ExitCode::SUCCESS)
}

async fn list(store: &Store, all: bool, limit: usize, json: bool) -> anyhow::Result<()> {
    let approvals = store.approvals(!all, limit + 1).await?;
    for approval in approvals.iter().take(limit) {
        let text = if json { serde_json::to_string(approval)? } else { in_words(approval) };
        writeln!(std::io::stdout(), "{text}")?;
    }
    if approvals.is_empty() {
        eprintln!("No call waits for approval.");
    } else if approvals.len() > limit {
        eprintln!("There are older ones: raise --limit.");
    }
    Ok(())
}

async fn decide(store: &Store, verdict: Verdict, Decision { id, reason, by, .. }: &Decision) -> anyhow::Result<()> {
    let approval = store.decide_approval(&id.trim().to_lowercase(), verdict, &by.operator, reason).await?;
    Ok(write!(std::io::stdout(), "{}", in_words(&approval))?)
}

fn in_words(Approval { id, state, event, requested_at, expires_at, decided_by, reason, .. }: &Approval) -> String {
    let by = if decided_by.is_empty() { String::new() } else { format!(", decided by {decided_by}") };
    let because = if reason.is_empty() { String::new() } else { format!(": {reason}") };
    let heading = [
        format!("{id}  {state}{by}{because}"),
        format!("{} (role {}) asks for {}.{}", event.login, event.role, event.model, event.method),
        format!("asked {}, expires {}, held by {}", requested_at.format(TIME), expires_at.format(TIME), event.rule),
    ];
    let changes = describe(event);
    let lines = heading.iter().map(|line| printable(line)).chain(changes.lines().map(str::to_owned));
    lines.collect::<Vec<_>>().join("\n  ") + "\n"
}
