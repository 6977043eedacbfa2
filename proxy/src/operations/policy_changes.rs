//! Puts a changed policy in force, and each change on record.

use std::sync::Arc;
use std::time::Duration;

use odoo_firewall_rules::Policy;
use odoo_firewall_store::{Event, Kind, Outcome, Store};
use serde_json::{Map, json};

use super::files::Watch;
use crate::front::Firewall;
use crate::odoo::is_passing;
use crate::pipeline::policy_revision;
use crate::schema::Standing;

const LAST_RECORDED: &str = "policy_revision";
const TIME_BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// Whether this is the policy that was last in force on the store.
pub async fn standing(store: &Store, policy: &Policy) -> odoo_firewall_store::Result<Standing> {
    let is_last = store.setting(LAST_RECORDED).await? == Some(policy_revision(policy));
    Ok(if is_last { Standing::Accepted } else { Standing::New })
}

/// Records the policy that a server starts with, if it was changed while none ran.
pub async fn record_start(store: &Store, policy: &Policy) -> odoo_firewall_store::Result<()> {
    let (previous, revision) = (store.setting(LAST_RECORDED).await?, policy_revision(policy));
    if previous.as_ref() != Some(&revision) {
        store.record(change(policy, previous)).await?;
        store.set_setting(LAST_RECORDED, &revision).await?;
    }
    Ok(())
}

/// Runs for ever. `load` reads the policy's file.
pub async fn follow(firewall: Arc<Firewall>, mut file: Watch, load: impl Fn() -> anyhow::Result<Arc<Policy>>) {
    loop {
        file.changed().await;
        let mut outcome = reload(&firewall, &load).await;
        if let Err(error) = &outcome
            && is_passing(error)
        {
            firewall.metrics.policy_applied.set(0);
            tracing::warn!("the changed policy waits for Odoo, to check its names: {error:#}");
        }
        while outcome.as_ref().is_err_and(is_passing) {
            tokio::time::sleep(TIME_BETWEEN_TRIES).await;
            outcome = reload(&firewall, &load).await;
        }
        firewall.metrics.policy_applied.set(outcome.is_ok().into());
        if let Err(error) = outcome {
            let message = format!("the policy was not reloaded, and the old one stays: {error:#}");
            tracing::error!("{message}");
            let policy_revision = policy_revision(firewall.gateway.rules.current().policy());
            let (kind, outcome) = (Kind::Policy, Outcome::Failed);
            let event = Event { kind, outcome, message, policy_revision, ..Event::default() };
            tokio::spawn(record_in_the_end(firewall.gateway.store.clone(), event));
        }
    }
}

async fn reload(firewall: &Firewall, load: &impl Fn() -> anyhow::Result<Arc<Policy>>) -> anyhow::Result<()> {
    let (policy, gateway) = (load()?, &firewall.gateway);
    let previous = policy_revision(gateway.rules.current().policy());
    gateway.rules.adopt(Arc::clone(&policy)).await?;
    let revision = policy_revision(&policy);
    tracing::info!(revision, previous, "the policy was reloaded");
    if revision != previous {
        tokio::spawn(record_in_the_end(gateway.store.clone(), change(&policy, Some(previous))));
        let rules = Arc::clone(&gateway.rules);
        tokio::spawn(async move { rules.name_unknown_calls().await });
    }
    Ok(())
}

fn change(policy: &Policy, previous: Option<String>) -> Event {
    let policy_revision = policy_revision(policy);
    let message = match &previous {
        Some(previous) => format!("policy {policy_revision} replaces {previous}"),
        None => format!("policy {policy_revision} is the first in force"),
    };
    let details = Map::from_iter([("text".to_owned(), json!(policy.text()))]);
    Event { kind: Kind::Policy, message, policy_revision, details, ..Event::default() }
}

/// A policy that hides more must not wait for a store that is away, so its entry does.
async fn record_in_the_end(store: Store, event: Event) {
    while store.record(event.clone()).await.is_err() {
        tokio::time::sleep(TIME_BETWEEN_TRIES).await;
    }
    // If this fails, the next start merely records the same policy again.
    let _ = store.set_setting(LAST_RECORDED, &event.policy_revision).await;
}
