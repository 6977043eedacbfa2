//! `store`: back a store up, move it to another engine, or put a restored one to use.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use chrono::Utc;
use indicatif::{ProgressBar, ProgressFinish};
use odoo_firewall_store::{Access, Options, Store, Suspended, Token};

use super::options::{StoreOptions, trimmed};
use crate::auth::token::REVOCATION_DELAY;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Copy the store, as of one moment, into a new SQLite file. `serve` may keep running
    Backup {
        /// The file to create
        file: PathBuf,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Copy the store into an empty PostgreSQL database, and verify it there. Stop `serve` first
    Move {
        /// The new store
        #[arg(long, value_name = "postgres://…", value_parser = trimmed)]
        to: String,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Run this after pg_restore or putting back a copied file, before `serve`. Approvals lapse, and tokens and
    /// sessions go off. A file from this release's `store backup` does not need it
    Restored {
        #[command(flatten)]
        by: Operator,
        #[command(flatten)]
        store: StoreOptions,
    },
    /// Turn tokens or sessions on again after a restore. With none named, list the suspended tokens
    Confirm {
        #[command(flatten)]
        what: Confirmation,
        #[command(flatten)]
        by: Operator,
        #[command(flatten)]
        store: StoreOptions,
    },
}

#[derive(clap::Args)]
struct Confirmation {
    /// The ids of tokens that were not revoked after the backup was made
    #[arg(value_name = "ID", value_parser = trimmed, conflicts_with = "all_tokens")]
    ids: Vec<String>,
    /// Every suspended token. First revoke those that were revoked after the backup was made
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    all_tokens: bool,
    /// The API's web sessions, including any that logged out after the backup was made
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    sessions: bool,
}

/// Who the audit names for what a command does.
#[derive(Clone, clap::Args)]
pub struct Operator {
    /// Your name, for the audit
    #[arg(long, value_name = "NAME", default_value = system_user(), value_parser = trimmed)]
    pub operator: String,
}

fn system_user() -> &'static str {
    std::env::var("USER").ok().filter(|name| !name.trim().is_empty()).map_or("operator", |name| name.leak())
}

pub async fn run(Args { action }: Args) -> anyhow::Result<ExitCode> {
    match action {
        Action::Backup { file, store } => back_up(&store.open().await?, &file).await?,
        Action::Move { to, store } => move_store(&store, &to).await?,
        Action::Restored { by, store } => mark_restored(&store.open().await?, &by.operator).await?,
        Action::Confirm { what, by, store } => confirm(&store.open().await?, what, &by.operator).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn back_up(source: &Store, file: &Path) -> anyhow::Result<()> {
    ensure!(!file.to_string_lossy().contains("://"), "a backup is a file; to fill a database, use `store move`");
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    // The backup gets its name only once it is whole.
    let partial = file.with_added_extension(format!("partial-{}", std::process::id()));
    if let Err(error) = copy(source, partial.to_str().context("the file's name must be UTF-8")?, Purpose::Backup).await
    {
        let _ = std::fs::remove_file(&partial);
        return Err(error);
    }
    std::fs::rename(&partial, file)?;
    println!("Backed up {} to {}.", source.name(), file.display());
    Ok(source.close().await?)
}

async fn move_store(options: &StoreOptions, to: &str) -> anyhow::Result<()> {
    // Opening it exclusively would create a missing store, but shuts out a running one.
    options.open().await?.close().await?;
    let source = Store::open(&options.store, options.options(Access::Exclusive)?).await?;
    let copied = async {
        source.require_no_other_server().await?;
        copy(&source, to, Purpose::Move).await
    }
    .await;
    source.close().await?;
    copied?;
    let target = Store::open(to, options.options(Access::Existing)?).await?;
    let head = target.verify(None, |_, _| {}).await?.head;
    println!("Copied {} to {}, where the audit verifies up to head {head}.", source.name(), target.name());
    println!("Start `serve` with the new --store. The old store is no longer needed.");
    Ok(target.close().await?)
}

enum Purpose {
    Backup,
    Move,
}

async fn copy(source: &Store, location: &str, purpose: Purpose) -> anyhow::Result<()> {
    let target = Store::open(location, Options { access: Access::Create, ..Options::default() }).await?;
    let bar = ProgressBar::new_spinner().with_message("copying").with_finish(ProgressFinish::AndClear);
    let progress = |rows| bar.inc(rows as u64);
    let copied = match purpose {
        Purpose::Backup => source.back_up_into(&target, progress).await,
        Purpose::Move => source.copy_into(&target, progress).await,
    };
    Ok(copied.and(target.close().await)?)
}

async fn mark_restored(store: &Store, by: &str) -> anyhow::Result<()> {
    let Suspended { approvals, tokens } = store.mark_restored(by).await?;
    store.close().await?;
    // After this wait, no running server accepts the tokens any more.
    tokio::time::sleep(REVOCATION_DELAY).await;
    println!("Approvals lapsed: {approvals}. Tokens suspended: {tokens}. All sessions are off.");
    println!("Run `odoo-firewall store confirm` to see the tokens, and turn on those that should work.");
    Ok(())
}

async fn confirm(store: &Store, what: Confirmation, by: &str) -> anyhow::Result<()> {
    let mut suspended = store.stopped_tokens().await?;
    suspended.retain(|token| token.revoked_at.is_none() && token.expires_at.is_none_or(|end| end > Utc::now()));
    let mut ids: Vec<_> = if what.all_tokens { suspended.iter().map(|it| it.id.clone()).collect() } else { what.ids };
    ids.sort();
    ids.dedup();
    if !ids.is_empty() {
        store.confirm_tokens(&ids, by).await?;
        // After this wait, every running server accepts them.
        tokio::time::sleep(REVOCATION_DELAY).await;
        println!("Tokens confirmed: {}.", ids.len());
    }
    if what.sessions {
        let were_off = store.confirm_sessions(by).await?;
        println!("{}", if were_off { "Sessions are on again." } else { "Sessions were not off." });
    }
    store.close().await?;
    suspended.retain(|token| !ids.contains(&token.id));
    Ok(list_suspended(&suspended)?)
}

fn list_suspended(tokens: &[Token]) -> std::io::Result<()> {
    let mut output = std::io::stdout().lock();
    if tokens.is_empty() {
        return writeln!(output, "No token is suspended.");
    }
    writeln!(
        output,
        "These tokens are suspended. Confirm each with `store confirm ID`, or end it with `token revoke ID`."
    )?;
    for Token { id, login, label, .. } in tokens {
        writeln!(output, "{id}  {:<20}  {}", login.escape_debug().to_string(), label.escape_debug())?;
    }
    Ok(())
}
