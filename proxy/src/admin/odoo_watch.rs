//! Whether Odoo serves calls. One that hangs, or a gateway's maintenance page, still takes connections.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::health::PATIENCE;
use crate::call::AppState;
use crate::odoo::OdooError;

/// An Odoo that is merely busy is no reason to take every replica out of service.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct OdooWatch {
    /// Outlasts a look, which must answer sooner than a busy Odoo does.
    question: Option<JoinHandle<Result<(), String>>>,
    problem: Option<String>,
}

impl OdooWatch {
    pub(super) async fn look(&mut self, app: &Arc<AppState>) -> Result<(), String> {
        let question = self.question.get_or_insert_with(|| tokio::spawn(ask(Arc::clone(app))));
        if let Ok(answer) = timeout(PATIENCE, question).await {
            self.problem = answer.map_err(|error| error.to_string()).flatten().err();
            self.question = None;
        }
        self.problem.as_ref().map_or(Ok(()), |cause| Err(format!("waiting for Odoo: {cause}")))
    }
}

async fn ask(app: Arc<AppState>) -> Result<(), String> {
    match timeout(LONGEST_SILENCE, app.account.require_answers()).await {
        Ok(Ok(()) | Err(OdooError::RateLimited { .. })) => Ok(()),
        // A fault's text can name Odoo's database server, and anyone may ask.
        Ok(Err(OdooError::Fault(fault))) => Err(format!("it fails with {}", fault.name)),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err(format!("it has not answered for {} s", LONGEST_SILENCE.as_secs())),
    }
}
