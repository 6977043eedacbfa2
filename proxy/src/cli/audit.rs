//! `audit`: read, check and look after the record.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Context;
use chrono::{DateTime, Utc};
use indicatif::{ProgressBar, ProgressFinish};
use odoo_firewall_store::{Anchor, Entry, Page, Store};

use super::options::StoreOptions;
use super::store::Operator;
use crate::audit::{self, Export, Format, Search, Settlement, printable};

const TIME: &str = "%Y-%m-%d %H:%M:%S";
const WIDEST_CELL: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the newest entries
    List {
        /// How many to list
        #[arg(long, default_value_t = 50, value_parser = clap::value_parser!(u32).range(1..=100_000))]
        limit: u32,
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Show one entry, with the values before and the values sent
    Show {
        /// The entry, as `audit list` numbers it
        id: i64,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Print entries as JSON Lines or CSV, oldest first
    Export {
        /// How to write the entries
        #[arg(long, value_enum, default_value = "jsonl", ignore_case = true)]
        format: Format,
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Check that no entry was changed, removed or reordered, and print the head
    Verify {
        /// A head that an earlier run printed. The chain must still pass through it
        #[arg(long, value_name = "ID:HASH")]
        head: Option<Anchor>,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Remove old entries, and keep the rest verifiable
    Prune {
        /// Remove what is older than this: a date, a time, or an age such as 400d
        #[arg(long, value_name = "TIME", value_parser = audit::moment)]
        before: DateTime<Utc>,
        #[command(flatten)]
        by: Operator,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Record what became of a write whose outcome is unknown, after looking in Odoo
    Settle {
        /// The entry, as `audit list --outcome unknown` numbers it
        id: i64,
        /// What you found in Odoo
        #[arg(value_enum, ignore_case = true)]
        outcome: Settlement,
        /// How you know
        #[arg(long, default_value = "", hide_default_value = true)]
        reason: String,
        #[command(flatten)]
        by: Operator,
        #[command(flatten)]
        store: StoreOptions,
    },
}

pub async fn run(Args { action }: Args) -> anyhow::Result<ExitCode> {
    let (Action::List { store, .. }
    | Action::Show { store, .. }
    | Action::Export { store, .. }
    | Action::Verify { store, .. }
    | Action::Prune { store, .. }
    | Action::Settle { store, .. }) = &action;
    let store = store.open().await?;
    let result = perform(action, &store, &mut std::io::stdout()).await;
    let closed = store.close().await;
    result.and(closed.map_err(Into::into)).map(|()| ExitCode::SUCCESS)
}

async fn perform(action: Action, store: &Store, out: &mut impl Write) -> anyhow::Result<()> {
    match action {
        Action::List { limit, search, .. } => {
            let mut entries = store.entries(&search.filter()?, Page::Before(None), limit as usize + 1).await?;
            let has_more = entries.len() > limit as usize;
            entries.truncate(limit as usize);
            list(&entries, out)?;
            if has_more {
                eprintln!("There are older entries: raise --limit, narrow the filters, or use `audit export`.");
            }
        }
        Action::Show { id, json, .. } => {
            let entry = store.entry(id).await?.with_context(|| format!("there is no entry {id}; see `audit list`"))?;
            if json { writeln!(out, "{}", serde_json::to_string_pretty(&entry)?) } else { show(&entry, out) }?;
        }
        Action::Export { format, search, .. } => {
            let mut export = Export::new(store.clone(), search.filter()?, format);
            while let Some(piece) = export.next(|_| {}).await? {
                out.write_all(&piece)?;
            }
        }
        Action::Verify { head, .. } => {
            let found = store.verify(head.as_ref(), progress()).await?;
            writeln!(out, "The audit is intact: {} links checked.", found.head.id - found.pruned_through)?;
            if found.pruned_through > 0 {
                writeln!(out, "Entries up to {} were pruned.", found.pruned_through)?;
            }
            match found.keyed_from {
                Some(first) => writeln!(out, "The key has sealed it since entry {first}.")?,
                None => {
                    writeln!(out, "It has no key (FIREWALL_AUDIT_KEY), so only a head kept elsewhere shows a rewrite.")?
                }
            }
            writeln!(out, "head {}", found.head)?;
        }
        Action::Prune { before, by, .. } => {
            let pruned = store.prune(before, &by.operator, progress()).await?;
            writeln!(out, "Removed {} links from before {} UTC.", pruned.links, before.format(TIME))?;
            if let Some(id) = pruned.stopped_at {
                writeln!(out, "Kept entry {id} and all later ones: its outcome is not known. See `audit show {id}`.")?;
            }
        }
        Action::Settle { id, outcome, reason, by, .. } => {
            audit::settle(store, id, outcome, &by.operator, &reason).await?;
            writeln!(out, "Settled entry {id}.")?;
        }
    }
    Ok(())
}

/// It draws only on a terminal.
fn progress() -> impl FnMut(i64, i64) {
    let bar = ProgressBar::new(0).with_finish(ProgressFinish::AndClear);
    move |done, total| {
        bar.set_length(total.unsigned_abs());
        bar.set_position(done.unsigned_abs());
    }
}

fn list(entries: &[Entry], out: &mut impl Write) -> std::io::Result<()> {
    if entries.is_empty() {
        return writeln!(out, "No entries.");
    }
    let mut rows =
        vec![["ID", "TIME (UTC)", "OUTCOME", "LOGIN", "MODEL", "METHOD", "RECORDS", "NOTE"].map(String::from)];
    rows.extend(entries.iter().map(|Entry { id, time, event, .. }| {
        let (id, time, outcome) = (id.to_string(), time.format(TIME).to_string(), event.outcome.to_string());
        let note = if event.code.is_empty() { &event.message } else { &event.code };
        [&id, &time, &outcome, &event.login, &event.model, &event.method, &audit::records(&event.ids), note]
            .map(|cell| printable(cell).chars().take(WIDEST_CELL).collect())
    }));
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    rows.iter().try_for_each(|row| {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(out, "{}", cells.join("  ").trim_end())
    })
}

fn show(entry: &Entry, out: &mut impl Write) -> std::io::Result<()> {
    let Entry { id, time, event, .. } = entry;
    writeln!(out, "Entry {id}: {}, {}, at {} UTC", event.kind, event.outcome, time.format(TIME))?;
    let notes = [("message", event.message.clone()), ("approval", event.approval.clone())];
    for (name, value) in audit::facts(entry).into_iter().chain(notes).filter(|(_, value)| !value.is_empty()) {
        writeln!(out, "{name:<16} {}", printable(&value))?;
    }
    if event.writes.is_empty() { Ok(()) } else { write!(out, "\n{}", audit::describe(event)) }
}
