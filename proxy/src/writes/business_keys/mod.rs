//! `[[unique]]`: refuses a write that would give a second live record the same business key.
//!
//! Odoo has no constraint for it, so the firewall works out the keys that a write would set, takes a lease on each
//! until the write's outcome is known, and searches for a record that has one already.

mod cells;
mod drafts;
mod key;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use odoo_firewall_rules::{Code, Refusal};
use serde_json::{Value, json};

use self::drafts::Drafts;
use self::key::{Key, Reader, Rule};
use super::job::Job;
use super::lookup::{Lookup, Row};
use super::masking::Mask;
use super::store_failure;
use crate::odoo::OdooError;
use crate::outcome::Failure;
use crate::pipeline::Exchange;

/// Well above Odoo's own limit on a request, for a lease that outlives a lost answer or a crash.
const LEASE_LIFE: Duration = Duration::from_secs(300);
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(800);
const KEYS_IN_A_SEARCH: usize = 100;

/// The keys that a job would set, rule by rule.
pub struct Claims<'a> {
    job: Job<'a>,
    by_rule: Vec<RuleClaims<'a>>,
}

struct RuleClaims<'a> {
    rule: Rule<'a>,
    /// Each key with the step that sets it.
    taken: HashMap<Key, usize>,
    /// A step that sets a key which an earlier write of the job sets too.
    repeated: Option<usize>,
    /// The records that give up their key in this job.
    given_up: Vec<i64>,
}

impl<'a> Claims<'a> {
    pub async fn of<'l: 'a>(job: Job<'a>, lookup: &mut Lookup<'l>) -> Result<Self, Failure> {
        let (exchange, planned) = (lookup.exchange, job.writes());
        let mut by_rule = Vec::new();
        for unique in &exchange.rules.policy().unique {
            let Some(rule) = Rule::new(unique, exchange.rules.schema()) else { continue };
            let mut reader = Reader { rule: &rule, job, planned: &planned, lookup };
            let claims = async { Drafts::of(&mut reader).await?.claims(&mut reader).await };
            let (taken, repeated, given_up) = claims.await.map_err(|error| job.failure(exchange, None, error))?;
            if !taken.is_empty() {
                by_rule.push(RuleClaims { rule, taken, repeated, given_up });
            }
        }
        Ok(Self { job, by_rule })
    }

    pub fn is_empty(&self) -> bool {
        self.by_rule.is_empty()
    }

    /// Takes the leases, which the write's outcome releases. A rival that holds one is waited for.
    pub async fn secure(&self, lookup: &mut Lookup<'_>) -> Result<(), Failure> {
        if self.is_empty() {
            return Ok(());
        }
        let exchange = lookup.exchange;
        let (store, holder) = (&exchange.gateway.store, exchange.origin.id.to_string());
        let keys = self
            .by_rule
            .iter()
            .flat_map(|claims| claims.shared_keys().map(|key| json!([claims.rule.unique.name, key])));
        let names: Vec<String> = keys.map(|key| store.keyed_hash("lease", key.to_string().as_bytes())).collect();
        let (started, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let has_leases = store.take_leases(&names, &holder, LEASE_LIFE).await.map_err(store_failure)?;
            if let Some(duplicate) = self.duplicate(lookup).await? {
                return Err(duplicate);
            }
            if has_leases {
                return Ok(());
            }
            if started.elapsed() > LONGEST_WAIT {
                let message = "Another write with the same business key is still running, or its outcome is unknown. \
                    Try again in a few minutes, or have the operator settle it.";
                return Err(Failure { retry_after: Some(30), ..Failure::refused(Code::InProgress, message) });
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }

    /// The refusal, if a live record has one of the keys.
    pub async fn duplicate(&self, lookup: &mut Lookup<'_>) -> Result<Option<Failure>, Failure> {
        let exchange = lookup.exchange;
        for claims in &self.by_rule {
            let unique = claims.rule.unique;
            let same = format!("the same {}", claims.rule.key_in_words());
            let (step, message) = match claims.repeated {
                Some(step) => {
                    (step, format!("This call would leave two {} records with {same}. Send each once.", unique.name))
                }
                None => match claims
                    .holder(self.job, lookup)
                    .await
                    .map_err(|error| self.job.failure(exchange, None, error))?
                {
                    Some((step, row)) => {
                        let first = named(&unique.model, &row, exchange);
                        (
                            step,
                            format!(
                                "A {} with {same} exists already: {first}. Use it, or cancel it first.",
                                unique.name
                            ),
                        )
                    }
                    None => continue,
                },
            };
            let refusal = Refusal::new(Code::Duplicate, message).by_rule(format!("unique: {}", unique.name));
            return Ok(Some(Failure { step: self.job.named_step(Some(step)), ..refusal.into() }));
        }
        Ok(None)
    }
}

impl RuleClaims<'_> {
    /// The keys that other records can have: those that name no record which the job itself creates.
    fn shared_keys(&self) -> impl Iterator<Item = &Key> {
        self.taken.keys().filter(|key| !self.rule.names_new_record(key))
    }

    /// The oldest live record with one of the keys, and the step that would repeat it.
    async fn holder(&self, job: Job<'_>, lookup: &mut Lookup<'_>) -> Result<Option<(usize, Row)>, OdooError> {
        let (rule, keys) = (&self.rule, self.shared_keys().collect::<Vec<_>>());
        let fields: Vec<&str> = rule.fields.iter().copied().chain(["display_name"]).collect();
        for keys in keys.chunks(KEYS_IN_A_SEARCH) {
            let mut domain = rule.unique.live.clone();
            domain.push(json!(["id", "not in", self.given_up]));
            domain.extend(std::iter::repeat_n(Value::from("|"), keys.len() - 1));
            domain.extend(keys.iter().flat_map(|key| rule.candidates(key)));
            for row in lookup.search(&rule.model.name, domain.into(), &fields, &Row::new()).await? {
                let mut reader = Reader { rule, job, planned: &[], lookup };
                let key = reader.key(&rule.normalised(&row)).await?;
                if let Some(step) = key.and_then(|key| self.taken.get(&key)) {
                    return Ok(Some((*step, row)));
                }
            }
        }
        Ok(None)
    }
}

/// The refusal goes to the caller and into the audit, so it has a label only if both may hold it.
fn named(model: &str, row: &Row, exchange: &Exchange) -> String {
    let masks = [Mask::for_store(&exchange.rules), Mask::for_role(&exchange.rules, &exchange.role)];
    let label =
        row.get("display_name").and_then(Value::as_str).filter(|_| !masks.iter().any(|mask| mask.hides_label(model)));
    let id = row.get("id").unwrap_or(&Value::Null);
    label.map_or_else(|| format!("{model} id {id}"), |label| format!("{label} ({model} id {id})"))
}

/// For a write that took leases and then did not start.
pub async fn release(exchange: &Exchange) {
    if let Err(error) = exchange.gateway.store.release_leases(&exchange.origin.id.to_string()).await {
        tracing::warn!(%error, "business keys stay taken until their leases expire");
    }
}
