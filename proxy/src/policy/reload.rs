//! Puts a changed policy file in force.

use std::sync::Arc;
use std::time::Duration;

use odoo_firewall_rules::Policy;
use ring::digest::{SHA256, digest};

use super::{LiveRules, Watch};
use crate::odoo::is_transient;

const TIME_BETWEEN_TRIES: Duration = Duration::from_secs(1);

/// What became of a change to the policy file.
pub enum Reload {
    /// Odoo is away, so the policy's names cannot be checked yet.
    Waiting,
    Applied {
        previous: Arc<Policy>,
    },
    Rejected {
        message: String,
    },
}

/// The start of the policy file's SHA-256, so that `sha256sum` finds the file that an entry was decided by.
pub fn revision(policy: &Policy) -> String {
    digest(&SHA256, policy.text().as_bytes()).as_ref().iter().take(6).map(|byte| format!("{byte:02x}")).collect()
}

/// Runs for ever. `load` reads the file.
pub async fn follow_file(
    rules: &Arc<LiveRules>,
    mut file: Watch,
    load: impl Fn() -> anyhow::Result<Arc<Policy>>,
    report: impl Fn(Reload),
) {
    loop {
        file.changed().await;
        let previous = Arc::clone(rules.current().policy());
        let adopt = async || rules.adopt(load()?).await;
        let mut outcome = adopt().await;
        if let Err(error) = &outcome
            && is_transient(error)
        {
            report(Reload::Waiting);
            tracing::warn!("the changed policy waits for Odoo, to check its names: {error:#}");
        }
        while outcome.as_ref().is_err_and(is_transient) {
            tokio::time::sleep(TIME_BETWEEN_TRIES).await;
            outcome = adopt().await;
        }
        if let Err(error) = outcome {
            let message = format!("the policy was not reloaded, and the old one stays: {error:#}");
            tracing::error!("{message}");
            report(Reload::Rejected { message });
            continue;
        }
        tracing::info!(
            revision = revision(rules.current().policy()),
            previous = revision(&previous),
            "the policy was reloaded"
        );
        report(Reload::Applied { previous });
        let rules = Arc::clone(rules);
        tokio::spawn(async move { rules.name_unknown_calls().await });
    }
}
