//! Keeps each policy that has been in force on record.

use std::time::Duration;

use odoo_firewall_rules::Policy;
use odoo_firewall_store::{Event, Result, Store};

use super::entries::{policy_change, policy_rejection};
use crate::policy::{Reload, Standing, revision};

const LAST_RECORDED: &str = "policy_revision";
const TIME_BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// Whether this is the policy that was last in force on the store.
pub async fn standing(store: &Store, policy: &Policy) -> Result<Standing> {
    let is_last = store.setting(LAST_RECORDED).await? == Some(revision(policy));
    Ok(if is_last { Standing::Accepted } else { Standing::New })
}

/// Records the policy that a server starts with, if it was changed while none ran.
pub async fn record_start(store: &Store, policy: &Policy) -> Result<()> {
    let (previous, revision) = (store.setting(LAST_RECORDED).await?, revision(policy));
    if previous.as_ref() != Some(&revision) {
        store.record(policy_change(policy, previous)).await?;
        store.set_setting(LAST_RECORDED, &revision).await?;
    }
    Ok(())
}

/// A policy that hides more must not wait for a store that is away, so its entry is saved in the background.
pub fn record_reload(store: &Store, in_force: &Policy, reload: Reload) {
    let event = match reload {
        Reload::Applied { previous } if previous.text() != in_force.text() => {
            policy_change(in_force, Some(revision(&previous)))
        }
        Reload::Rejected { message } => policy_rejection(in_force, message),
        Reload::Applied { .. } | Reload::Waiting => return,
    };
    tokio::spawn(record_until_saved(store.clone(), event));
}

async fn record_until_saved(store: Store, event: Event) {
    while store.record(event.clone()).await.is_err() {
        tokio::time::sleep(TIME_BETWEEN_TRIES).await;
    }
    // If this fails, the next start merely records the same policy again.
    let _ = store.set_setting(LAST_RECORDED, &event.policy_revision).await;
}
