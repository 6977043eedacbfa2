//! One write from start to end: the key, the checks, the intent, Odoo, the outcome.

use odoo_firewall_rules::{Code, Permit};
use odoo_firewall_store::{Begun, Intent, Key, Pending, Prior};
use serde_json::Value;

use super::approvals::Gate;
use super::business_keys::{self, Guard};
use super::idempotency::{self, ACTION_DETAIL, IdempotencyKey};
use super::job::Job;
use super::lookup::Lookup;
use super::masking::Mask;
use super::results::{self, StepResult};
use super::sending::{self, Ending};
use super::{Writes, changes, store_failure};
use crate::call::RequestContext;
use crate::odoo::OdooError;
use crate::protocol::Failure;

pub enum Performed {
    Results(Vec<StepResult>),
    NotLoaded { step: usize, report: Value },
}

enum Start {
    Started { pending: Pending, action: Option<i64> },
    Repeat(Prior),
}

impl Writes {
    pub(super) async fn perform(
        &self,
        request: &RequestContext,
        job: Job<'_>,
        idempotency_key: &IdempotencyKey,
        gate: &mut Gate,
    ) -> Result<Performed, Failure> {
        // A round ends without an answer only when it has learnt that an earlier attempt did not run.
        const ROUNDS: usize = 3;
        let key = idempotency_key.key();
        for _ in 0..ROUNDS {
            let mut lookup = Lookup::new(request, job.style());
            let performed = match (self.start(job, idempotency_key, gate, &mut lookup).await?, &key) {
                (Start::Started { pending, action }, _) => {
                    let ending = self.finish(job, key.as_ref(), pending, action, &lookup).await;
                    // A write that did not run has its approval back.
                    if !matches!(ending, Ok(None)) {
                        gate.spend();
                    }
                    ending?
                }
                (Start::Repeat(prior), Some(key)) => {
                    idempotency::repeat(job, key, prior, &lookup).await?.map(Performed::Results)
                }
                (Start::Repeat(_), None) => None,
            };
            if let Some(performed) = performed {
                return Ok(performed);
            }
        }
        Err(idempotency::in_progress())
    }

    /// A repeat skips every check, since the first call may have deleted the record or used up the approval. For the
    /// same reason a failed check may only mean that a racing repeat came first.
    async fn start(
        &self,
        job: Job<'_>,
        idempotency_key: &IdempotencyKey,
        gate: &Gate,
        lookup: &mut Lookup<'_>,
    ) -> Result<Start, Failure> {
        let request = lookup.request;
        if let Some(prior) = idempotency_key.prior(request).await? {
            return Ok(Start::Repeat(prior));
        }
        let mut guard = Guard::new(request);
        let start = self.begin(job, idempotency_key, gate, lookup, &mut guard).await;
        if !matches!(start, Ok(Start::Started { .. })) {
            guard.release().await;
        }
        match start {
            Err(failure) => idempotency_key.prior(request).await.ok().flatten().map(Start::Repeat).ok_or(failure),
            started => started,
        }
    }

    async fn begin(
        &self,
        job: Job<'_>,
        idempotency_key: &IdempotencyKey,
        gate: &Gate,
        lookup: &mut Lookup<'_>,
        guard: &mut Guard<'_>,
    ) -> Result<Start, Failure> {
        let request = lookup.request;
        if idempotency_key.key.is_none() {
            job.steps
                .iter()
                .filter(|step| !step.writes().is_empty())
                .try_for_each(|step| request.require_no_recent_timeout(step))?;
        }
        job.check_records(request).await?;
        guard.take_turns(job, lookup).await?;
        let (action, changes) = tokio::try_join!(
            self.action_for(request, job, idempotency_key.key.is_some()),
            changes::describe(job, lookup, Mask::for_store(&request.rules)),
        )?;
        let mut event = job.event(request, changes);
        guard.take_keys(job, lookup).await?;
        let approval = self.pass(gate, job, &event, &idempotency_key.fingerprint, request).await?;
        request.charge(job.steps)?;

        event.details.extend(action.map(|action| (ACTION_DETAIL.to_owned(), action.into())));
        let key = idempotency_key.key().map(|key| Key { receipted: action.is_some(), ..key });
        let intent = Intent { event, key, approval, leases: guard.leases() };
        match request.app.store.begin(intent).await.map_err(store_failure)? {
            Begun::Started(pending) => Ok(Start::Started { pending, action }),
            Begun::Prior(prior) => Ok(Start::Repeat(prior)),
            Begun::LeaseLost => Err(business_keys::busy()),
            Begun::ApprovalGone => Err(Failure::refused(
                Code::ApprovalRequired,
                "The approval for this call has just been used or withdrawn. Send the call again to ask for a new one.",
            )),
        }
    }

    /// Several steps need the action. One needs it only for a receipt.
    pub(super) async fn action_for(
        &self,
        request: &RequestContext,
        job: Job<'_>,
        keyed: bool,
    ) -> Result<Option<i64>, Failure> {
        let account = &request.app.account;
        let upstream = |error| Failure::upstream(&error);
        if job.steps.len() == 1 {
            let wants_receipt = keyed && job.steps.iter().all(Permit::is_transactional);
            return if wants_receipt { self.action.find(account).await.map_err(upstream) } else { Ok(None) };
        }
        match self.action.find_unless_absent(account).await.map_err(upstream)? {
            Some(action) => Ok(Some(action)),
            None => Err(Failure::bad_request(
                "An atomic batch of several writes needs the firewall's server action in Odoo. \
                 Have the operator run `odoo-firewall install`, or send the batch with \"atomic\": false.",
            )),
        }
    }

    /// Gives none if the server action was gone, and so nothing ran.
    async fn finish(
        &self,
        job: Job<'_>,
        key: Option<&Key>,
        pending: Pending,
        action: Option<i64>,
        lookup: &Lookup<'_>,
    ) -> Result<Option<Performed>, Failure> {
        let request = lookup.request;
        let receipt = key.filter(|_| action.is_some()).map(|key| idempotency::receipt_name(request, key));
        let mut ending = match (action, job.steps) {
            (None, [permit]) => sending::directly(request, permit).await,
            (None, _) => Ending::Error { step: None, error: OdooError::NotSent("The server action is missing".into()) },
            (Some(action), _) => {
                sending::through_action(job, action, receipt.as_deref(), self.action.sweep_is_due(), lookup).await
            }
        };
        let is_gone = matches!(ending, Ending::Error { step: None, error: OdooError::Fault(_) })
            && self.action.find_anew(&request.app.account).await.is_ok_and(|now| now != action);
        if is_gone {
            ending = Ending::Error { step: None, error: OdooError::NotSent("The server action was removed".into()) };
        }

        let entry = pending.id();
        if let Err(error) = pending.finish(sending::conclusion(job, &ending, request)).await {
            tracing::error!(entry, %error, "a write's outcome is not saved yet; the store keeps trying");
        }
        let recorded = |failure| Failure { recorded: true, ..failure };
        Ok(Some(match ending {
            _ if is_gone => return Ok(None),
            Ending::Results(values) => {
                let steps = job.steps.iter().zip(values);
                Performed::Results(steps.map(|(permit, value)| StepResult::fresh(permit, value)).collect())
            }
            Ending::Receipt(kept) => Performed::Results(results::rebuild(job, kept, lookup).await),
            Ending::NotLoaded { step, report } => Performed::NotLoaded { step, report },
            Ending::Error { error, .. } if !error.is_unsent() && !matches!(error, OdooError::Fault(_)) => {
                let cause = error.to_string();
                tracing::warn!(entry, cause, "the outcome of a write is unknown");
                return Err(recorded(idempotency::outcome_unknown(entry, &cause, receipt.is_some())));
            }
            Ending::Error { step, error } => return Err(recorded(job.failure(request, step, error))),
        }))
    }
}
