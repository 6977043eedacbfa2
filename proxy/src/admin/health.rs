//! Whether calls can be served, and the figures that say how well.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::time::timeout;

use super::odoo_watch::OdooWatch;
use crate::call::{AppState, Lifecycle, Metrics};

/// However often it is probed, Odoo and the store are asked no more often than this.
const TRUSTED_FOR: Duration = Duration::from_millis(500);
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct Health {
    lifecycle: Arc<Lifecycle>,
    metrics: Arc<Metrics>,
    looks: Mutex<Looks>,
}

#[derive(Default)]
struct Looks {
    last: Option<(Instant, Result<(), String>)>,
    odoo: OdooWatch,
}

impl Health {
    pub(super) fn new(lifecycle: Arc<Lifecycle>, metrics: Arc<Metrics>) -> Self {
        Self { lifecycle, metrics, looks: Mutex::default() }
    }

    /// An error says why calls cannot be served.
    pub(super) async fn readiness(&self) -> Result<(), String> {
        if self.lifecycle.is_stopping() {
            return Err("stopping".to_owned());
        }
        let app = self.lifecycle.app.get().ok_or_else(|| self.lifecycle.waits_for.load().to_string())?;
        if let Some(problem) = app.rules.problem() {
            return Err(problem);
        }
        let Looks { last, odoo } = &mut *self.looks.lock().await;
        if let Some((at, found)) = last.as_ref()
            && at.elapsed() < TRUSTED_FOR
            && (found.is_err() || app.store.failure().is_none() && app.odoo.is_answering())
        {
            return found.clone();
        }
        let found = tokio::try_join!(odoo.look(app), store_answers(app)).map(drop);
        *last = Some((Instant::now(), found.clone()));
        found
    }

    pub(super) async fn metrics(&self) -> prometheus::Result<String> {
        let metrics = &self.metrics;
        metrics.ready.set(self.readiness().await.is_ok().into());
        metrics.in_flight.set(self.lifecycle.in_flight().try_into().unwrap_or(i64::MAX));
        if let Some(app) = self.lifecycle.app.get() {
            let AppState { store, rules, .. } = &**app;
            metrics.store_lag.set(store.lag().as_secs_f64());
            metrics.schema_age.set(rules.schema_age().as_secs_f64());
            metrics.show_drift(&rules.current());
            let counting = async { tokio::try_join!(store.count_unknown_outcomes(), store.count_waiting_approvals()) };
            if let Ok(Ok((unknown, waiting))) = timeout(PATIENCE, counting).await {
                metrics.unknown_outcomes.set(unknown);
                metrics.waiting_approvals.set(waiting);
            }
        }
        metrics.text()
    }
}

async fn store_answers(app: &AppState) -> Result<(), String> {
    match timeout(PATIENCE, app.store.ping()).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err("the store does not answer".to_owned()),
    }
}
