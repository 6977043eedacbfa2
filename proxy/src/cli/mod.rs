//! The command line: one file for each command.

pub mod options;

mod approvals;
mod audit;
mod check;
mod doctor;
mod explain;
mod gaps;
mod init;
mod install;
mod key_changes;
mod logs;
mod roles;
mod scan;
mod serve;
mod store;
mod suggest;
mod token;
mod variables;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

const AFTER_HELP: &str = "\
Each flag is also a variable: --admin-listen is FIREWALL_ADMIN_LISTEN. Secrets come only from FIREWALL_ODOO_KEY,
FIREWALL_CLIENT_KEY and FIREWALL_AUDIT_KEY, or from the file that the same name with _FILE points at.

The exit status is 1 on an error or a finding, and 2 when the command line cannot be read.";

/// A reverse proxy and policy firewall in front of Odoo.
#[derive(Parser)]
#[command(name = "odoo-firewall", version, after_help = AFTER_HELP)]
enum Command {
    /// Run the firewall in front of an Odoo
    Serve(Box<serve::Args>),
    /// Print the built-in policy, as a start for your own
    Init(init::Args),
    /// Validate a policy against Odoo, and show what each rule hides
    Check(check::Args),
    /// Show why a field is hidden
    Explain(explain::Args),
    /// Look for hidden values in what a role can still read
    Scan(scan::Args),
    /// List the SQL views, name searches, methods and secret-looking fields that nothing classifies
    Gaps(gaps::Args),
    /// Check a set-up, and say how to mend each finding
    Doctor(doctor::Args),
    /// Print the smallest policy that allows what watched roles did
    Suggest(suggest::Args),
    /// Create, list and revoke the tokens that clients hold in place of Odoo's keys
    Token(token::Args),
    /// Store the server action behind atomic batches and receipts in Odoo
    Install(install::Args),
    /// Remove that server action and its receipts from Odoo
    Uninstall(install::Args),
    /// List, approve and reject the calls that wait for a person
    Approvals(approvals::Args),
    /// Read, export, verify and prune the audit
    Audit(audit::Args),
    /// Back up or move the store
    Store(store::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell that will load the script
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Serve(args) => serve::run(*args).await,
            Self::Init(args) => init::run(args).await,
            Self::Check(args) => check::run(args).await,
            Self::Explain(args) => explain::run(args).await,
            Self::Scan(args) => scan::run(args).await,
            Self::Gaps(args) => gaps::run(args).await,
            Self::Doctor(args) => doctor::run(args).await,
            Self::Suggest(args) => suggest::run(args).await,
            Self::Token(args) => token::run(args).await,
            Self::Install(args) => install::install(args).await,
            Self::Uninstall(args) => install::uninstall(args).await,
            Self::Approvals(args) => approvals::run(args).await,
            Self::Audit(args) => audit::run(args).await,
            Self::Store(args) => store::run(args).await,
            Self::Completions { shell } => print_completions(shell),
        }
    }
}

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    match run() {
        Ok(status) => status,
        Err(error) if reader_left(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> anyhow::Result<ExitCode> {
    let parser = variables::for_each_flag(Command::command());
    variables::tidy(&parser)?;
    let command = Command::from_arg_matches(&parser.get_matches()).unwrap_or_else(|error| error.exit());
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?.block_on(command.run())
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "odoo-firewall", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}

/// Output that is piped into `head` ends like this.
fn reader_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
