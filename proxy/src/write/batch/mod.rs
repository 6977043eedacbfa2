//! `/firewall/v1/batch`: every step is checked, and then they run as one transaction or one by one.

mod checked;
mod one_by_one;
mod report;

use odoo_firewall_rules::Code;
use serde_json::json;

use self::checked::Checked;
use self::report::Report;
pub use self::report::Room;
use super::approvals::Gate;
use super::idempotency::IdempotencyKey;
use super::job::is_write;
use super::perform::Performed;
use super::{Writes, fingerprint, idempotency, preview};
use crate::call::RequestContext;
use crate::protocol::Batch;
use crate::protocol::{Answer, Failure};

impl Writes {
    pub async fn batch(&self, mut request: RequestContext, batch: Batch) -> Result<Answer, Failure> {
        let checked = Checked::decide(&mut request, &batch.operations).await?;
        let is_transaction = match batch.atomic {
            true => self.needs_transaction(&request, &checked).await,
            false => Ok(false),
        };
        if batch.preview {
            let obstacle = match is_transaction {
                Ok(true) => self.action_for(&request, checked.job(), false).await.err(),
                other => other.err(),
            };
            return Ok(Answer::of(&json!({"preview": preview::of(&request, checked.job(), obstacle).await?})));
        }
        let key = match checked.permits.iter().any(is_write) {
            true => idempotency::key_of(&request, &checked.permits)?,
            false => None,
        };
        let fingerprint = fingerprint::of_batch(&request.app.store, &batch.operations, batch.atomic);
        let idempotency_key = IdempotencyKey { key, fingerprint };
        if is_transaction? {
            let report = self.as_one(&request, &checked, &idempotency_key).await;
            // Nothing ran if the action has just been removed, and a batch with one write can do without it.
            let was_refused = report.as_ref().is_err_and(|failure| failure.code() == Some(Code::BadRequest));
            if !was_refused || self.needs_transaction(&request, &checked).await? {
                return Ok(report?.answer(batch.atomic));
            }
        }
        Ok(self.one_by_one(&mut request, &batch, &checked, &idempotency_key).await?.answer(batch.atomic))
    }

    /// A batch with one write is atomic by itself, but only the action can undo that write when a later read fails.
    async fn needs_transaction(&self, request: &RequestContext, checked: &Checked) -> Result<bool, Failure> {
        let permits = &checked.permits;
        let writes = permits.iter().filter(|permit| is_write(permit)).count();
        if writes == 0 || permits.len() == 1 {
            return Ok(false);
        }
        if let Some((step, permit)) = permits.iter().enumerate().find(|(_, permit)| !permit.is_transactional()) {
            let message = format!(
                "{}.{} is not known to leave its transaction open, so it cannot be part of an atomic batch. \
                 Send it alone, or send the batch with \"atomic\": false.",
                permit.call().model,
                permit.call().method
            );
            return Err(Failure { step: Some(step), ..Failure::refused(Code::MethodNotAllowed, message) });
        }
        let installed = self.action.find_unless_absent(&request.app.account);
        Ok(writes > 1 || installed.await.map_err(|error| Failure::upstream(&error))?.is_some())
    }

    async fn as_one(
        &self,
        request: &RequestContext,
        checked: &Checked,
        idempotency_key: &IdempotencyKey,
    ) -> Result<Report, Failure> {
        match self.perform(request, checked.job(), idempotency_key, &mut Gate::Ask).await? {
            Performed::Results(results) => {
                let mut report = Report::for_user(request.identity.credential.uid);
                for (permit, result) in checked.permits.iter().zip(results) {
                    report.push(&self.batch_room, is_write(permit), result.answer(request, permit).await);
                }
                Ok(report)
            }
            Performed::NotLoaded { step, report } => Err(Failure {
                step: Some(step),
                ..report::not_loaded(request, checked.permits.get(step), &report).await
            }),
        }
    }
}
