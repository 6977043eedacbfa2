//! Whether Odoo serves calls. One that hangs, or a gateway's maintenance page, still takes connections.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use odoo_firewall_rules::Code;
use serde_json::{Value, json};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::health::PATIENCE;
use super::state::State;
use crate::odoo::OdooError;
use crate::pipeline::Gateway;
use crate::wire::Response;

/// An Odoo that is merely busy is no reason to take every replica out of service.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct OdooWatch {
    /// Outlasts a look, which must answer sooner than a busy Odoo does.
    question: Option<JoinHandle<Result<(), String>>>,
    problem: Option<String>,
}

impl OdooWatch {
    pub(super) async fn look(&mut self, gateway: &Arc<Gateway>, state: &State) -> Result<(), String> {
        let question = self.question.get_or_insert_with(|| {
            let is_in_doubt = state.has_missed_odoo.swap(false, Relaxed) || self.problem.is_some();
            tokio::spawn(ask(Arc::clone(gateway), is_in_doubt))
        });
        if let Ok(answer) = timeout(PATIENCE, question).await {
            self.problem = answer.map_err(|error| error.to_string()).flatten().err();
            self.question = None;
        }
        self.problem.as_ref().map_or(Ok(()), |cause| Err(format!("waiting for Odoo: {cause}")))
    }
}

/// Makes the next look ask Odoo, if this response shows that a call got no answer from it.
pub(super) fn note(response: &Response, state: &State) {
    let code = response.headers().get("firewall-error");
    if code.is_some_and(|code| [Code::UpstreamUnavailable, Code::OutcomeUnknown].iter().any(|it| code == it.as_str())) {
        state.has_missed_odoo.store(true, Relaxed);
    }
}

/// Hosted Odoo counts calls, so a read is made only in doubt. Unlike a result in general, it has a known shape.
async fn ask(gateway: Arc<Gateway>, is_in_doubt: bool) -> Result<(), String> {
    let account = &gateway.account;
    let asking = async {
        if !is_in_doubt {
            return account.require_answers().await;
        }
        let own_login = json!([[account.credential().uid], ["login"]]);
        account.call::<Vec<Value>>("res.users", "read", own_login, json!({})).await.map(drop)
    };
    match timeout(LONGEST_SILENCE, asking).await {
        Ok(Ok(()) | Err(OdooError::RateLimited { .. })) => Ok(()),
        // A fault's text can name Odoo's database server, and anyone may ask.
        Ok(Err(OdooError::Fault(fault))) => Err(format!("it fails with {}", fault.name)),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("it has not answered for {} s", LONGEST_SILENCE.as_secs())),
    }
}
