//! How Odoo, the store and the audit's chain are doing.

use std::time::Duration;

use odoo_firewall_store::Error;

use super::Visit;
use crate::console::chain_check::ChainCheck;
use crate::console::words::{capitalised, count, relative};

/// A slow Odoo must not make the page slow.
const ODOO_PATIENCE: Duration = Duration::from_millis(60);
const SLOW_COMMIT: Duration = Duration::from_secs(1);

pub struct Part {
    pub name: &'static str,
    pub state: &'static str,
    pub tone: &'static str,
    pub detail: String,
}

pub async fn parts(visit: &Visit<'_>, chain: &ChainCheck) -> [Part; 3] {
    let (odoo, chain) = tokio::join!(odoo(visit), audit_chain(visit, chain));
    [odoo, store(visit), chain]
}

async fn odoo(visit: &Visit<'_>) -> Part {
    let account = &visit.gateway.account;
    let about = format!("Version {}, database {}", account.version, account.odoo.database());
    let (state, tone, detail) =
        match tokio::time::timeout(ODOO_PATIENCE, account.odoo.service("common", "version", &[(); 0], None)).await {
            Ok(Ok(_)) => ("Answering", "good", about),
            Ok(Err(error)) => ("Not answering", "bad", capitalised(&error.to_string())),
            Err(_) => ("Busy", "warn", format!("No answer within {} ms. {about}", ODOO_PATIENCE.as_millis())),
        };
    Part { name: "Odoo", state, tone, detail }
}

fn store(visit: &Visit) -> Part {
    let lag = visit.store.lag();
    let (state, tone, detail) = match visit.store.failure() {
        Some(error) => ("Not writable", "bad", format!("Writes are refused: {error}")),
        None if lag.is_zero() => ("Ready", "good", "No entry since the start".to_owned()),
        None => {
            let (state, tone) = if lag < SLOW_COMMIT { ("Writing", "good") } else { ("Slow", "warn") };
            (state, tone, format!("The last entry was on disk in {:.1} ms", lag.as_secs_f64() * 1000.0))
        }
    };
    Part { name: "Store", state, tone, detail }
}

async fn audit_chain(visit: &Visit<'_>, chain: &ChainCheck) -> Part {
    let (state, tone, detail) = match chain.latest(visit.store).await {
        None => ("Checking", "plain", "Reload in a moment".to_owned()),
        Some((time, Ok(found))) => {
            let links = count(found.head.id - found.pruned_through);
            ("Intact", "good", format!("{links} links verified {}", relative(time)))
        }
        Some((_, Err(Error::Tampered(finding)))) => ("Broken", "bad", capitalised(&finding.to_string())),
        Some((_, Err(error))) => ("Not checked", "warn", capitalised(&error.to_string())),
    };
    Part { name: "Audit chain", state, tone, detail }
}
