//! Runs each step of a batch as a call of its own, with its own audit entry and receipt.

use odoo_firewall_rules::{Call, Code, Permit, Refusal};
use odoo_firewall_store::Prior;
use serde_json::json;

use super::checked::Checked;
use super::report::{self, Report};
use crate::call::RequestContext;
use crate::protocol::{Answer, Batch, Cause, Failure};
use crate::write::approvals::Gate;
use crate::write::idempotency::{IdempotencyKey, key_reused};
use crate::write::job::{Job, is_write};
use crate::write::lookup::Lookup;
use crate::write::masking::Mask;
use crate::write::perform::Performed;
use crate::write::references::substitute;
use crate::write::results::StepResult;
use crate::write::{Writes, changes, fingerprint};

/// These say that the batch as a whole is a repeat, or may not be.
const ABOUT_THE_KEY: [Code; 2] = [Code::KeyReused, Code::InProgress];
/// After these, going on would run steps out of their order when the batch is sent again.
const FATAL: [Code; 3] = [Code::OutcomeUnknown, Code::UpstreamUnavailable, Code::AuditUnavailable];

struct Progress {
    gate: Gate,
    /// The id that each step so far created.
    made: Vec<Option<i64>>,
    has_written: bool,
}

impl Writes {
    pub(super) async fn one_by_one(
        &self,
        request: &mut RequestContext,
        batch: &Batch,
        checked: &Checked,
        whole: &IdempotencyKey,
    ) -> Result<Report, Failure> {
        let parts = parts(request, checked, whole);
        let mut progress = Progress { gate: Gate::Ask, made: Vec::new(), has_written: false };
        let mut is_repeat = false;
        // The refusal of a lone step is an atomic batch's own, so nothing needs to come earlier.
        if !batch.atomic || parts.len() > 1 {
            match first_prior(request, &parts).await? {
                Some(Prior::Reused(first)) => return Err(key_reused(&first)),
                // If its write has run, it may have deleted what an earlier step reads.
                Some(prior) => is_repeat = matches!(prior, Prior::Done { .. } | Prior::Unknown { .. }),
                None => progress.gate = self.clear_beforehand(request, checked.job(), whole).await?,
            }
        }
        let mut report = Report::for_user(request.identity.credential.uid);
        for (step, ((operation, permit), part)) in batch.operations.iter().zip(&checked.permits).zip(&parts).enumerate()
        {
            let outcome = self.step(request, operation, permit, part, &mut progress).await;
            progress.made.resize(step + 1, None);
            let code = outcome.as_ref().err().and_then(Failure::code);
            let is = |codes: &[Code]| code.is_some_and(|code| codes.contains(&code));
            let is_fatal = is(&FATAL) || is(&ABOUT_THE_KEY);
            let fails_all = batch.atomic && (is_write(permit) || is_fatal || !is_repeat) || is(&ABOUT_THE_KEY);
            match outcome {
                Err(failure) if !progress.has_written && fails_all => {
                    return Err(Failure { step: Some(step), ..failure });
                }
                Err(failure) => {
                    record_refusal(request, operation, &failure);
                    report.push(&self.batch_room, is_write(permit), Err(failure));
                }
                answer => report.push(&self.batch_room, is_write(permit), answer),
            }
            if let Some(code) = code.filter(|_| is_fatal) {
                let message = format!("This step was not run, because step {step} ended with {}.", code.as_str());
                (step + 1..parts.len())
                    .for_each(|_| report.push(&self.batch_room, false, Err(Failure::bad_request(message.clone()))));
                break;
            }
        }
        Ok(report)
    }

    /// The checks that need Odoo or a person, for all the steps. A repeat has passed them already.
    async fn clear_beforehand(
        &self,
        request: &RequestContext,
        job: Job<'_>,
        whole: &IdempotencyKey,
    ) -> Result<Gate, Failure> {
        job.check_records(request).await?;
        if job.approval().is_none() {
            return Ok(Gate::Ask);
        }
        let mut lookup = Lookup::new(request, job.style());
        let shown = job.event(request, changes::describe(job, &mut lookup, Mask::for_store(&request.rules)).await?);
        Ok(self.pass(&Gate::Ask, job, &shown, &whole.fingerprint, request).await?.map_or(Gate::Ask, Gate::Approved))
    }

    async fn step(
        &self,
        request: &mut RequestContext,
        operation: &Call,
        permit: &Permit,
        idempotency_key: &IdempotencyKey,
        progress: &mut Progress,
    ) -> Result<Answer, Failure> {
        let call = substitute(operation, &|step| {
            let message = || format!("This step was not run, because step {step}, to which it refers, failed.");
            progress.made.get(step).copied().flatten().ok_or_else(|| Refusal::new(Code::BadRequest, message()))
        })?;
        let with_real_ids = if call == *operation { None } else { Some(request.decide(call).await?) };
        let permit = with_real_ids.as_ref().unwrap_or(permit);
        if !is_write(permit) {
            return request.read(permit).await;
        }
        match self.perform(request, Job::single(permit), idempotency_key, &mut progress.gate).await? {
            Performed::Results(results) => {
                progress.has_written = true;
                let result = StepResult::only(results)?;
                progress.made.push(result.made);
                result.answer(request, permit).await
            }
            Performed::NotLoaded { report, .. } => Err(report::not_loaded(request, Some(permit), &report).await),
        }
    }
}

/// What became of the first step that has been sent before, if one has.
async fn first_prior(request: &RequestContext, parts: &[IdempotencyKey]) -> Result<Option<Prior>, Failure> {
    for part in parts {
        if let Some(prior) = part.prior(request).await? {
            return Ok(Some(prior));
        }
    }
    Ok(None)
}

/// The batch itself succeeds, so nobody else records the refusal of a step.
fn record_refusal(request: &RequestContext, operation: &Call, failure: &Failure) {
    if let (Cause::Refused(refusal), false) = (&failure.cause, failure.recorded) {
        request.app.store.record_refusal(request.actor().refusal(&operation.model, &operation.method, refusal));
    }
}

/// The first write takes the client's key itself, so that a reuse of it for another call shows.
fn parts(request: &RequestContext, checked: &Checked, whole: &IdempotencyKey) -> Vec<IdempotencyKey> {
    let first_write = checked.permits.iter().position(is_write);
    let part = |(step, permit): (usize, &Permit)| {
        let own = |key: &String| if Some(step) == first_write { key.clone() } else { format!("{key} (step {step})") };
        let fingerprint = fingerprint::of(&request.app.store, json!([whole.fingerprint, step]));
        IdempotencyKey { key: whole.key.as_ref().filter(|_| is_write(permit)).map(own), fingerprint }
    };
    checked.permits.iter().enumerate().map(part).collect()
}
