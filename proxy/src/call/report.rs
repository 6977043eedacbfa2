//! What the log, the metrics and the audit are told about one request. It is filled in as the request goes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use odoo_firewall_rules::{Code, Role};

use super::{AppState, Metrics, RequestContext};
use crate::audit::Actor;
use crate::auth::Identity;
use crate::protocol::{Cause, Failure, Origin};

const LONGEST_LOGGED_NAME: usize = 100;

pub struct Report {
    pub origin: Origin,
    started: Instant,
    pub identity: Option<Arc<Identity>>,
    role: Option<Arc<Role>>,
    /// Of a single call.
    pub model: String,
    pub method: String,
    pub is_write: bool,
}

impl Report {
    pub fn new(origin: Origin) -> Self {
        let (identity, role, model, method) = Default::default();
        Self { origin, started: Instant::now(), identity, role, model, method, is_write: false }
    }

    /// Finds the role of a caller whom Odoo has confirmed.
    pub fn context_of(&mut self, app: &Arc<AppState>, identity: Arc<Identity>) -> Result<RequestContext, Failure> {
        self.identity = Some(Arc::clone(&identity));
        let request = RequestContext::new(Arc::clone(app), self.origin, identity)?;
        self.role = Some(Arc::clone(&request.role));
        Ok(request)
    }

    pub fn record_refusal(&self, app: &AppState, failure: &Failure) {
        if let Cause::Refused(refusal) = &failure.cause
            && !failure.recorded
        {
            let (rules, identity, role) = (app.rules.current(), self.identity.as_deref(), self.role.as_deref());
            let actor = Actor { origin: &self.origin, policy: rules.policy(), identity, role };
            app.store.record_refusal(actor.refusal(&self.model, &self.method, refusal));
        }
    }

    /// A read that went well is logged only at the level `debug`.
    pub fn finish(self, app: &AppState, metrics: &Metrics, failure: Option<&Failure>, in_odoo: Duration) {
        let code = failure.and_then(Failure::code);
        let decision = code.map_or(if self.is_write { "write" } else { "read" }, Code::as_str);
        let login = self.identity.as_ref().map_or("", |identity| &identity.login);
        app.store.count_call(login, decision);
        if let Some(failure) = failure {
            self.record_refusal(app, failure);
        }

        let decision = if failure.is_some() && code.is_none() { "odoo_error" } else { decision };
        let (role, time) = (self.role.as_ref().map_or("", |role| role.name()), self.started.elapsed());
        metrics.count_call(role, decision, time, in_odoo);
        let Origin { id, address, .. } = self.origin;
        macro_rules! log {
            ($level:ident) => {
                tracing::$level!(
                    request_id = %id, %address, login, role, decision, model = clipped(&self.model),
                    method = clipped(&self.method), ms = time.as_micros() as f64 / 1e3, "call"
                )
            };
        }
        if decision == "read" { log!(debug) } else { log!(info) }
    }
}

/// A client chose this name, and may have made it megabytes long.
fn clipped(name: &str) -> &str {
    name.get(..name.floor_char_boundary(LONGEST_LOGGED_NAME)).unwrap_or_default()
}
