//! Makes concurrent writes take turns: those that set one key, and those that change the key of one record.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use odoo_firewall_rules::Code;
use odoo_firewall_store::{Leases, turn_holder};
use serde_json::{Value, json};

use super::claims::Claims;
use super::reach;
use super::rule::Rule;
use crate::call::RequestContext;
use crate::protocol::Failure;
use crate::write::job::Job;
use crate::write::lookup::Lookup;
use crate::write::store_failure;

/// Until the intent. Shorter than a rival waits, so that it outlasts the lease of a dead server.
const LIFE_WHILE_CHECKING: Duration = Duration::from_secs(8);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// Above Odoo's own limit on a request, for which it may go on after the firewall has stopped waiting.
const LIFE_AFTER_TIMEOUT: Duration = Duration::from_secs(180);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);

/// The leases of one write. Its outcome releases them.
pub struct Guard<'a> {
    request: &'a RequestContext,
    names: HashSet<String>,
}

impl<'a> Guard<'a> {
    pub fn new(request: &'a RequestContext) -> Self {
        Self { request, names: HashSet::new() }
    }

    /// Comes before any read, so that the read of the values before serves the checks too.
    pub async fn take_turns(&mut self, job: Job<'_>, lookup: &mut Lookup<'_>) -> Result<(), Failure> {
        let mut records = Vec::new();
        for rule in Rule::all(&self.request.rules) {
            let model = rule.model.name.as_str();
            records.extend(reach::foresee(&rule, job, &mut lookup.foreseen).into_iter().map(|id| (model, id)));
        }
        self.take_records(records, lookup).await.map(drop)
    }

    /// Refuses a duplicate.
    pub async fn take_keys(&mut self, job: Job<'_>, lookup: &mut Lookup<'_>) -> Result<(), Failure> {
        let mut claims = Claims::of(job, lookup).await?;
        // Some records show only in what was read. They are read again once it is this write's turn.
        while self.take_records(claims.changed(), lookup).await? {
            lookup.forget();
            claims = Claims::of(job, lookup).await?;
        }
        let names = self.new_names("lease", claims.keys());
        self.take(&names, &self.request_id(), Some(&claims), lookup).await
    }

    /// For the write's intent, which confirms them.
    pub fn leases(&self) -> Leases {
        let life = self.request.app.odoo.timeout() + LIFE_AFTER_TIMEOUT;
        Leases { names: self.names.iter().cloned().collect(), life }
    }

    /// For a write that did not start.
    pub async fn release(self) {
        if !self.names.is_empty()
            && let Err(error) = self.request.app.store.release_leases(&self.request_id()).await
        {
            tracing::warn!(%error, "business keys stay taken until their leases expire");
        }
    }

    /// Whether any of the records was new to it.
    async fn take_records(&mut self, records: Vec<(&str, i64)>, lookup: &mut Lookup<'_>) -> Result<bool, Failure> {
        let names = self.new_names("turn", records.into_iter().map(|record| json!(record)).collect());
        self.take(&names, &turn_holder(&self.request_id()), None, lookup).await?;
        Ok(!names.is_empty())
    }

    fn new_names(&mut self, purpose: &str, subjects: Vec<Value>) -> Vec<String> {
        let store = &self.request.app.store;
        let names = subjects.iter().map(|subject| store.keyed_hash(purpose, subject.to_string().as_bytes()));
        names.filter(|name| self.names.insert(name.clone())).collect()
    }

    /// Waits for a rival that holds one of the names, unless the claims turn out to be a duplicate.
    async fn take(
        &self,
        names: &[String],
        holder: &str,
        claims: Option<&Claims<'_>>,
        lookup: &mut Lookup<'_>,
    ) -> Result<(), Failure> {
        let (store, started, mut pause) = (&self.request.app.store, Instant::now(), FIRST_PAUSE);
        loop {
            let has_all = names.is_empty()
                || store.take_leases(names, holder, LIFE_WHILE_CHECKING).await.map_err(store_failure)?;
            if let Some(claims) = claims
                && let Some(duplicate) = claims.duplicate(lookup).await?
            {
                return Err(duplicate);
            }
            if has_all {
                return Ok(());
            }
            if started.elapsed() > LONGEST_WAIT {
                return Err(busy());
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    fn request_id(&self) -> String {
        self.request.origin.id.to_string()
    }
}

pub fn busy() -> Failure {
    let message = "Another write with the same business key is still running, or its outcome is unknown. \
        Try again in a few minutes, or have the operator settle it.";
    Failure { retry_after: Some(30), ..Failure::refused(Code::InProgress, message) }
}
