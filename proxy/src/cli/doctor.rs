//! `doctor`: checks a set-up, and says how to mend each finding.

use std::fmt::Display;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use odoo_firewall_rules::{Policy, Rules, Schema};
use url::Host;

use super::options::{OdooOptions, PolicyOptions, StoreOptions};
use crate::odoo::{Account, OdooError};
use crate::policy;
use crate::write::action;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    odoo: OdooOptions,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    store: StoreOptions,
}

#[derive(Default)]
struct Report {
    has_failed: bool,
}

impl Report {
    fn ok(&self, subject: &str, finding: impl Display) {
        print_line("ok", subject, finding);
    }

    fn warn(&self, subject: &str, finding: impl Display) {
        print_line("warn", subject, finding);
    }

    fn fail(&mut self, subject: &str, finding: impl Display) {
        self.has_failed = true;
        print_line("FAIL", subject, finding);
    }

    fn require<T>(&mut self, subject: &str, outcome: anyhow::Result<T>) -> Option<T> {
        outcome.map_err(|error| self.fail(subject, error)).ok()
    }
}

/// Odoo's messages can have several lines.
fn print_line(verdict: &str, subject: &str, finding: impl Display) {
    println!("{verdict:5} {subject}: {}", Vec::from_iter(format!("{finding:#}").split_whitespace()).join(" "));
}

pub async fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut report = Report::default();
    check_store(&mut report, &args.store).await;
    let policy = report.require("policy", args.policy.load());
    if let Some(account) = report.require("Odoo", args.odoo.connect().await) {
        check_odoo(&report, &account);
        check_key(&report, &account).await;
        check_database_manager(&report, &account).await;
        check_server_action(&report, &account).await;
        if let Some((schema, policy)) = check_schema(&mut report, &account).await.zip(policy) {
            check_logins(&mut report, &account, &policy).await;
            let rules = Rules::compile(policy, Arc::new(schema)).map_err(|error| args.policy.error(error));
            if let Some(rules) = report.require("policy", rules) {
                check_methods(&mut report, &account, &rules).await;
                check_groups(&report, &account, &rules).await;
                check_roles(&mut report, &rules);
            }
        }
    }
    Ok(if report.has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn check_store(report: &mut Report, options: &StoreOptions) {
    let file = Path::new(&options.store);
    if !options.store.contains("://") && !file.exists() && Path::new(".").join(file).parent().is_some_and(Path::is_dir)
    {
        let finding = format!("{} does not exist. `serve` will create it; if it runs, correct --store", file.display());
        return report.warn("store", finding);
    }
    let counting = async {
        let store = options.open().await?;
        let unknown = store.count_unknown_outcomes().await?;
        store.close().await?;
        Ok((store.name().to_owned(), unknown))
    };
    match report.require("store", counting.await) {
        Some((name, 0)) => report.ok("store", name),
        Some((_, unknown)) => report.warn(
            "store",
            format!(
                "{unknown} writes have an unknown outcome. See `audit list --outcome unknown`, then `audit settle`"
            ),
        ),
        None => {}
    }
}

fn check_odoo(report: &Report, account: &Account) {
    let (version, upstream) = (account.odoo.version(), account.odoo.upstream());
    let found = format!("version {version} at {upstream}, database {}", account.odoo.database());
    if version.was_run() {
        report.ok("Odoo", found);
    } else {
        report.warn("Odoo", format!("{found}. This release was not tested on it; run `gaps` and `scan` first"));
    }
    let is_local = match upstream.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    };
    if upstream.scheme() == "http" && !is_local {
        report.warn("connection", "keys travel to Odoo unencrypted. Use https://, unless that network is private");
    }
}

/// Odoo lists its databases exactly when the manager is switched on.
async fn check_database_manager(report: &Report, account: &Account) {
    const SUBJECT: &str = "database manager";
    match account.odoo.web("/web/database/list").await {
        Ok(_) => report.warn(
            SUBJECT,
            "it is open: whoever reaches Odoo and guesses the master password can download the database. \
             Set `list_db = False` in Odoo's configuration",
        ),
        Err(error) if error.is_access_denied() => report.ok(SUBJECT, "closed"),
        Err(error) => report.warn(SUBJECT, format!("not checked ({error}). See that Odoo has `list_db = False`")),
    }
}

async fn check_server_action(report: &Report, account: &Account) {
    const SUBJECT: &str = "server action";
    match action::installed(account).await {
        Ok(Some(_)) => report.ok(SUBJECT, "installed"),
        Ok(None) => report.warn(
            SUBJECT,
            "not installed for this release, so there are no atomic batches or receipts. Run `odoo-firewall install`",
        ),
        Err(OdooError::Fault(_)) => report.warn(SUBJECT, "not checked. The login must be able to read ir.model.data"),
        Err(error) => report.warn(SUBJECT, format!("not checked ({error})")),
    }
}

async fn check_schema(report: &mut Report, account: &Account) -> Option<Schema> {
    let snapshot = report.require("login", policy::crawl(account).await)?;
    report.ok("login", format!("{} may read the schema", account.login));
    let fields: usize = snapshot.models.values().map(|model| model.fields.len()).sum();
    report.ok("schema", format!("{} models, {fields} fields", snapshot.models.len()));
    Some(Schema::new(snapshot))
}

async fn check_logins(report: &mut Report, account: &Account, policy: &Policy) {
    const SUBJECT: &str = "logins";
    match policy::unknown_logins(account, policy).await {
        Ok(unknown) if unknown.is_empty() => report.ok(SUBJECT, "Odoo has each one that the policy names"),
        Ok(unknown) => {
            for login in unknown {
                report.fail(SUBJECT, format!("{} Correct it, or create that user", login.sentence));
            }
        }
        Err(OdooError::Fault(_)) => report.warn(SUBJECT, format!("not checked. Let {} read users", account.login)),
        Err(error) => report.fail(SUBJECT, error),
    }
}

async fn check_key(report: &Report, account: &Account) {
    match policy::expiring_keys(account).await {
        Ok(expiring) if expiring.is_empty() => report.ok("key", "it does not expire within three weeks"),
        Ok(expiring) => expiring.iter().for_each(|sentence| report.warn("key", sentence)),
        Err(error) => report.warn("key", format!("its end was not checked ({error})")),
    }
}

async fn check_methods(report: &mut Report, account: &Account, rules: &Rules) {
    report.require("policy", policy::check_approvals(account, rules).await);
    for sentence in report.require("policy", policy::unknown_calls(account, rules).await).into_iter().flatten() {
        report.warn("policy", sentence);
    }
}

async fn check_groups(report: &Report, account: &Account, rules: &Rules) {
    match policy::missing_groups(account, rules).await {
        Ok(None) => report.ok("groups", format!("{} has those that the installed apps need", account.login)),
        Ok(Some(sentence)) => report.warn("groups", sentence),
        Err(error) => report.warn("groups", format!("not checked ({error})")),
    }
}

fn check_roles(report: &mut Report, rules: &Rules) {
    let closed: Vec<_> = rules.roles().flat_map(|role| policy::closed_models(role)).collect();
    if closed.is_empty() {
        report.ok("policy", "it fits the schema");
    }
    closed.iter().for_each(|sentence| report.fail("policy", sentence));
    for role in rules.roles().filter(|role| role.watched()) {
        report.warn("policy", format!("the role `{}` refuses nothing. Remove `watch` to enforce it", role.name()));
    }
}
