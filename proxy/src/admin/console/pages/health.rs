//! How Odoo, the store and the audit's chain are doing.

use std::sync::Arc;
use std::time::Duration;

use odoo_firewall_store::{Error, Verification};

use super::PageContext;
use crate::admin::console::probe::Probe;
use crate::admin::console::words::{capitalised, count, relative};

const ODOO_PATIENCE: Duration = Duration::from_secs(5);
const SLOW_COMMIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Health {
    odoo: Probe<Result<(), String>>,
    chain: Probe<Result<Verification, Error>>,
}

pub struct Part {
    pub name: &'static str,
    pub state: &'static str,
    pub tone: &'static str,
    pub detail: String,
}

impl Health {
    pub(super) async fn parts(&self, context: &PageContext<'_>) -> [Part; 3] {
        let (odoo, chain) = tokio::join!(self.odoo(context), self.chain(context));
        [odoo, store(context), chain]
    }

    async fn odoo(&self, context: &PageContext<'_>) -> Part {
        let odoo = Arc::clone(&context.app.odoo);
        let check = async move {
            let answer = tokio::time::timeout(ODOO_PATIENCE, odoo.ask_version()).await;
            answer
                .map_err(|_| "it takes too long".to_owned())?
                .map(drop)
                .map_err(|error| error.root_cause().to_string())
        };
        let (state, tone, detail) = match self.odoo.latest(check).await {
            None => not_checked_yet(),
            Some((time, Ok(()))) => {
                ("Answering", "good", format!("Version {}, asked {}", context.app.odoo.version(), relative(time)))
            }
            Some((time, Err(cause))) => ("Not answering", "bad", format!("Asked {}: {cause}", relative(time))),
        };
        Part { name: "Odoo", state, tone, detail }
    }

    async fn chain(&self, context: &PageContext<'_>) -> Part {
        let store = context.store.clone();
        let (state, tone, detail) = match self.chain.latest(async move { store.verify(None, |_, _| {}).await }).await {
            None => not_checked_yet(),
            Some((time, Ok(found))) => {
                let links = count(found.head.id - found.pruned_through);
                ("Intact", "good", format!("{links} links verified {}", relative(time)))
            }
            Some((_, Err(Error::Tampered(finding)))) => ("Broken", "bad", capitalised(&finding.to_string())),
            Some((_, Err(error))) => ("Not checked", "warn", capitalised(&error.to_string())),
        };
        Part { name: "Audit chain", state, tone, detail }
    }
}

fn not_checked_yet() -> (&'static str, &'static str, String) {
    ("Checking", "plain", "Reload in a moment".to_owned())
}

fn store(context: &PageContext) -> Part {
    let lag = context.store.lag();
    let (state, tone, detail) = match context.store.failure() {
        Some(error) => ("Not writable", "bad", format!("Writes are refused: {error}")),
        None if lag.is_zero() => ("Ready", "good", "No entry since the start".to_owned()),
        None => {
            let (state, tone) = if lag < SLOW_COMMIT { ("Writing", "good") } else { ("Slow", "warn") };
            (state, tone, format!("The last entry was on disk in {:.1} ms", lag.as_secs_f64() * 1000.0))
        }
    };
    Part { name: "Store", state, tone, detail }
}
