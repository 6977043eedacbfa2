//! `store`: back a store up, or move it to another engine.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish};
use odoo_firewall_store::{Access, Options, Store};

use super::options::{StoreOptions, trimmed};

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
    }
    Ok(ExitCode::SUCCESS)
}

async fn back_up(source: &Store, file: &Path) -> anyhow::Result<()> {
    ensure!(!file.to_string_lossy().contains("://"), "a backup is a file; to fill a database, use `store move`");
    ensure!(!file.exists(), "{} exists already; name a new file", file.display());
    // The backup gets its name only once it is whole.
    let partial = file.with_added_extension(format!("partial-{}", std::process::id()));
    if let Err(error) = copy(source, partial.to_str().context("the file's name must be UTF-8")?).await {
        let _ = std::fs::remove_file(&partial);
        return Err(error);
    }
    std::fs::rename(&partial, file)?;
    println!("Backed up {} to {}.", source.name(), file.display());
    Ok(source.close().await?)
}

async fn move_store(options: &StoreOptions, to: &str) -> anyhow::Result<()> {
    // Opening it as a server would create a missing store, but shuts out a running one.
    options.open().await?.close().await?;
    let source = Store::open(&options.store, options.options(Access::Serve)?).await?;
    let copied = async {
        source.require_no_other_server().await?;
        copy(&source, to).await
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

async fn copy(source: &Store, location: &str) -> anyhow::Result<()> {
    let target = Store::open(location, Options { access: Access::Create, ..Options::default() }).await?;
    let bar = ProgressBar::new_spinner().with_message("copying").with_finish(ProgressFinish::AndClear);
    let copied = source.copy_into(&target, |rows| bar.inc(rows as u64)).await;
    Ok(copied.and(target.close().await)?)
}
