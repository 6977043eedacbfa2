//! Whether the action is installed. `install` and `uninstall` run in another process, so Odoo is asked.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use super::{ACTION_MODEL, MODULE, external_name};
use crate::odoo::{Account, OdooError};

const TRUSTED_WHEN_FOUND: Duration = Duration::from_secs(30);
const TRUSTED_WHEN_ABSENT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Locator {
    last: Mutex<Option<(Instant, Option<i64>)>>,
    swept_in_hour: AtomicI64,
}

impl Locator {
    /// The action's id, by a recent look.
    pub async fn find(&self, account: &Account) -> Result<Option<i64>, OdooError> {
        let trusted = |id: Option<i64>| if id.is_some() { TRUSTED_WHEN_FOUND } else { TRUSTED_WHEN_ABSENT };
        self.look_unless(account, |at, id| at.elapsed() < trusted(id)).await
    }

    /// As `find`, but it believes no earlier look that found nothing.
    pub async fn find_unless_absent(&self, account: &Account) -> Result<Option<i64>, OdooError> {
        let now = Instant::now();
        self.look_unless(account, |at, id| at >= now || id.is_some() && at.elapsed() < TRUSTED_WHEN_FOUND).await
    }

    /// True for one call an hour, which then deletes the expired receipts.
    pub fn sweep_is_due(&self) -> bool {
        let hour = chrono::Utc::now().timestamp() / 3600;
        self.swept_in_hour.swap(hour, Ordering::Relaxed) != hour
    }

    /// The action's id, by a look that starts no earlier than now.
    pub async fn find_anew(&self, account: &Account) -> Result<Option<i64>, OdooError> {
        let now = Instant::now();
        self.look_unless(account, |at, _| at >= now).await
    }

    async fn look_unless(
        &self,
        account: &Account,
        is_fresh: impl Fn(Instant, Option<i64>) -> bool,
    ) -> Result<Option<i64>, OdooError> {
        let mut last = self.last.lock().await;
        if let Some((_, id)) = last.filter(|(at, id)| is_fresh(*at, *id)) {
            return Ok(id);
        }
        let started = Instant::now();
        let id = match installed(account).await {
            // Any other fault than a refusal may pass, and a write must not go without its receipt meanwhile.
            Err(OdooError::Fault(fault)) if fault.status == 403 => {
                tracing::warn!(error = fault.name, "the firewall's login cannot look for the server action");
                None
            }
            other => other?,
        };
        *last = Some((started, id));
        Ok(id)
    }
}

/// The id of this release's action.
pub async fn installed(account: &Account) -> Result<Option<i64>, OdooError> {
    #[derive(Deserialize)]
    struct Row {
        res_id: i64,
    }
    let domain = json!([["module", "=", MODULE], ["name", "=", external_name()], ["model", "=", ACTION_MODEL]]);
    let rows: Vec<Row> = account.call("ir.model.data", "search_read", json!([domain, ["res_id"]]), json!({})).await?;
    Ok(rows.first().map(|row| row.res_id))
}
