//! The compiled rules that calls are decided by, replaced as a whole when the policy or Odoo's schema changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use arc_swap::{ArcSwap, ArcSwapOption};
use odoo_firewall_rules::{Policy, PolicyError, Rules, Schema};
use odoo_firewall_store::Store;
use tokio::sync::Mutex;

use super::fingerprint::{Fingerprint, Query};
use super::{crawl, drift, logins, methods, rights};
use crate::odoo::{Account, is_transient};

/// However many clients misspell names, Odoo is asked about its schema no more often than this.
const TIME_BETWEEN_CHECKS: Duration = Duration::from_secs(2);
/// How long a call that names something new waits for the schema to be read.
const PATIENCE_WITH_CRAWL: Duration = Duration::from_secs(30);
/// How long a reload that names no new login waits for Odoo to confirm the old ones.
const PATIENCE_WITH_OLD_LOGINS: Duration = Duration::from_millis(500);

pub struct LiveRules {
    account: Account,
    store: Store,
    current: ArcSwap<Rules>,
    /// Whoever replaces the rules holds this lock.
    replacing: Mutex<()>,
    last_check: Mutex<Check>,
    confirmed_at: ArcSwap<Instant>,
    /// Why the rules are behind Odoo, or may be.
    behind: ArcSwapOption<Behind>,
    /// A client has called since the last check.
    is_in_use: AtomicBool,
}

struct Behind {
    cause: String,
    is_odoo_away: bool,
}

struct Check {
    fingerprint: Fingerprint,
    at: Option<Instant>,
}

/// Whether a policy has been in force on this store before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// A name that Odoo lacks may be misspelt.
    New,
    /// A name that Odoo lacks has vanished since.
    Accepted,
}

impl LiveRules {
    /// A policy that does not fit Odoo gives an error whose cause is a `PolicyError`.
    pub async fn load(account: Account, store: Store, policy: Arc<Policy>, standing: Standing) -> anyhow::Result<Self> {
        let fingerprint = Fingerprint::take(&account).await?;
        let schema = read_schema(&account, &store, &fingerprint).await?;
        let rules = compile(policy, schema, standing).await?;
        if let Some(error) = unusable(&rules) {
            return Err(error.clone().into());
        }
        check_logins(&account, &rules).await?;
        methods::check_approvals(&account, &rules).await?;
        report(&rules);
        Ok(Self {
            account,
            store,
            current: ArcSwap::from_pointee(rules),
            replacing: Mutex::default(),
            last_check: Mutex::new(Check { fingerprint, at: None }),
            confirmed_at: ArcSwap::from_pointee(Instant::now()),
            behind: ArcSwapOption::empty(),
            is_in_use: AtomicBool::new(false),
        })
    }

    pub fn current(&self) -> Arc<Rules> {
        self.current.load_full()
    }

    /// The rules to decide a client's call by. There are none for a version whose schema has not been read.
    pub fn for_call(&self) -> Option<Arc<Rules>> {
        if !self.is_in_use.load(Ordering::Relaxed) {
            self.is_in_use.store(true, Ordering::Relaxed);
        }
        Some(self.current()).filter(|rules| rules.schema().version() == self.account.odoo.version())
    }

    /// Why the firewall is not ready, as far as the rules go. Anyone may ask, so it names nothing in the policy.
    pub fn problem(&self) -> Option<String> {
        let (rules, version) = (self.current(), self.account.odoo.version());
        if let Err(error) = self.account.odoo.require_known_version() {
            Some(error.to_string())
        } else if let Some(problem) = self.account.key_problem() {
            Some(problem.to_owned())
        } else if let Some(behind) = self.behind.load_full() {
            let state = if behind.is_odoo_away { "waiting for Odoo" } else { "Odoo's schema is no longer followed" };
            Some(format!("{state}: {}", behind.cause))
        } else if rules.schema().version() != version {
            Some(format!("Odoo is now version {version}, and its schema is being read"))
        } else {
            unusable(&rules).map(|_| "the policy no longer fits Odoo's schema; the log says how".to_owned())
        }
    }

    /// The time since Odoo last confirmed the schema.
    pub fn schema_age(&self) -> Duration {
        self.confirmed_at.load().elapsed()
    }

    /// The rules for Odoo's schema as it is now, unless that was checked a moment ago or takes long to read.
    pub async fn refreshed(self: &Arc<Self>) -> Arc<Rules> {
        let rules = Arc::clone(self);
        let checking = tokio::spawn(async move { rules.check(None).await });
        let _ = tokio::time::timeout(PATIENCE_WITH_CRAWL, checking).await;
        self.current()
    }

    /// Runs for ever. A module can change what a known field derives from, which no client's call would show.
    pub async fn follow(&self, interval: Duration) {
        self.name_missing_groups().await;
        self.name_unknown_calls().await;
        for query in Query::ROTATION.into_iter().cycle() {
            self.pause(interval).await;
            // Hosted Odoo counts calls, so an idle firewall makes only one.
            let is_idle = !self.is_in_use.swap(false, Ordering::Relaxed) && self.problem().is_none();
            self.check(is_idle.then_some(query)).await;
        }
    }

    /// Ends early while Odoo is away, so that the firewall is ready soon after it is back.
    async fn pause(&self, interval: Duration) {
        let started = Instant::now();
        loop {
            tokio::time::sleep(TIME_BETWEEN_CHECKS.min(interval.saturating_sub(started.elapsed()))).await;
            if started.elapsed() >= interval || self.behind.load().as_ref().is_some_and(|it| it.is_odoo_away) {
                return;
            }
        }
    }

    /// Follows Odoo's schema. With a query, only if that one shows a change.
    async fn check(&self, query: Option<Query>) {
        let mut check = self.last_check.lock().await;
        if check.at.is_some_and(|at| at.elapsed() < TIME_BETWEEN_CHECKS) {
            return;
        }
        // A failure is logged, and kept for `problem`.
        let _ = self.follow_schema(&mut check, query).await;
        check.at = Some(Instant::now());
    }

    /// Puts another policy in force. After an error, the old one still is.
    pub async fn adopt(&self, policy: Arc<Policy>) -> anyhow::Result<()> {
        match self.adopt_on_known_schema(Arc::clone(&policy)).await {
            // It may name a field that is new in Odoo.
            Err(error) if error.is::<PolicyError>() => {
                self.follow_schema(&mut *self.last_check.lock().await, None).await?;
                self.adopt_on_known_schema(policy).await
            }
            outcome => outcome,
        }
    }

    async fn adopt_on_known_schema(&self, policy: Arc<Policy>) -> anyhow::Result<()> {
        let _replacing = self.replacing.lock().await;
        let old = self.current();
        let new = compile(policy, Arc::clone(old.schema()), Standing::New).await?;
        // An entry that is in force has been checked, and Odoo may be away now.
        if !new.policy().approves_like(old.policy()) {
            methods::check_approvals(&self.account, &new).await?;
        }
        let checking = check_logins(&self.account, &new);
        let vetted = logins::named(old.policy());
        let is_vetted = old.policy().has_default_role()
            && logins::named(new.policy()).keys().all(|login| vetted.contains_key(login));
        if is_vetted || !new.policy().has_default_role() {
            // Hiding one more field must not wait for a busy Odoo.
            let outcome = tokio::time::timeout(PATIENCE_WITH_OLD_LOGINS, checking).await.unwrap_or(Ok(()));
            outcome.or_else(|error| if error.is::<PolicyError>() { Err(error) } else { Ok(()) })?;
        } else {
            checking.await?;
        }
        report(&new);
        self.current.store(Arc::new(new));
        Ok(())
    }

    async fn follow_schema(&self, check: &mut Check, query: Option<Query>) -> anyhow::Result<()> {
        let changed = self.change_since(&check.fingerprint, query).await;
        if let Some(fingerprint) = changed.map_err(|error| self.fall_behind(error))? {
            self.move_to(&fingerprint).await.map_err(|error| self.fall_behind(error))?;
            check.fingerprint = fingerprint;
        }
        self.behind.store(None);
        self.confirmed_at.store(Arc::new(Instant::now()));
        Ok(())
    }

    async fn change_since(&self, known: &Fingerprint, query: Option<Query>) -> anyhow::Result<Option<Fingerprint>> {
        if let Some(query) = query
            && known.still_holds(query, &self.account).await?
        {
            return Ok(None);
        }
        Ok(Some(Fingerprint::take(&self.account).await?).filter(|present| present != known))
    }

    async fn move_to(&self, fingerprint: &Fingerprint) -> anyhow::Result<()> {
        if self.account.odoo.version() != self.current().schema().version() {
            // The upgrade may have brought JSON-2.
            self.account.replace_key(&self.account.credential().secret).await?;
        }
        let schema = read_schema(&self.account, &self.store, fingerprint).await?;
        let replacing = self.replacing.lock().await;
        let rules = compile(Arc::clone(self.current().policy()), schema, Standing::Accepted).await?;
        let rules = Arc::new(rules);
        self.current.store(Arc::clone(&rules));
        drop(replacing);
        tracing::info!("Odoo's schema changed");
        report(&rules);
        self.name_missing_groups().await;
        Ok(())
    }

    fn fall_behind(&self, error: anyhow::Error) -> anyhow::Error {
        let cause = format!("{error:#}");
        // The old rules stay safe, as they serve no name that they do not know.
        if self.behind.load().as_ref().is_none_or(|before| before.cause != cause) {
            tracing::warn!("the schema was not refreshed: {cause}");
        }
        self.behind.store(Some(Arc::new(Behind { cause, is_odoo_away: is_transient(&error) })));
        error
    }

    pub async fn name_unknown_calls(&self) {
        match methods::unknown_calls(&self.account, &self.current()).await {
            Ok(sentences) => sentences.iter().for_each(|sentence| tracing::warn!("in the policy, {sentence}")),
            Err(error) => tracing::warn!("the methods that the policy grants were not checked: {error:#}"),
        }
    }

    async fn name_missing_groups(&self) {
        match rights::missing_groups(&self.account, &self.current()).await {
            Ok(sentence) => sentence.into_iter().for_each(|sentence| tracing::warn!("{sentence}")),
            Err(error) => tracing::warn!(%error, "the groups of the firewall's login were not checked"),
        }
    }
}

async fn compile(policy: Arc<Policy>, schema: Arc<Schema>, standing: Standing) -> anyhow::Result<Rules> {
    let compile = if standing == Standing::New { Rules::compile } else { Rules::compile_accepted };
    Ok(tokio::task::spawn_blocking(move || compile(policy, schema)).await??)
}

/// The first role's fault, if no role can serve a call.
fn unusable(rules: &Rules) -> Option<&PolicyError> {
    rules.roles().map(|role| role.mismatch()).collect::<Option<Vec<_>>>()?.into_iter().next()
}

async fn check_logins(account: &Account, rules: &Rules) -> anyhow::Result<()> {
    logins::check_logins(account, rules.policy()).await?.iter().for_each(|remark| tracing::warn!("{remark}"));
    Ok(())
}

fn report(rules: &Rules) {
    drift::log(rules);
    for role in rules.roles().filter(|role| role.watched()) {
        tracing::warn!("the role `{}` is only watched: its calls are recorded, not refused", role.name());
    }
}

async fn read_schema(account: &Account, store: &Store, fingerprint: &Fingerprint) -> anyhow::Result<Arc<Schema>> {
    let snapshot = crawl::snapshot(account, store, fingerprint).await?;
    Ok(Arc::new(tokio::task::spawn_blocking(|| Schema::new(snapshot)).await?))
}
