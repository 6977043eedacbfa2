//! A repeat of a keyed write gets the first answer, and never runs the write again.

use odoo_firewall_rules::{Code, Permit, Returns};
use odoo_firewall_store::{Conclusion, Entry, Key, Outcome, Prior};
use serde_json::{Value, json};

use super::action::{ActionRequest, Report};
use super::answers::{self, Stored, StoredResult};
use super::job::{Job, creates};
use super::lookup::Lookup;
use super::results::{self, StepResult};
use super::store_failure;
use crate::call::RequestContext;
use crate::odoo::OdooError;
use crate::protocol::limits::KEY_LENGTH;
use crate::protocol::{Failure, FirstCall};

const ANSWER_LOST: &str = "The answer to the first call with this idempotency key was lost";

/// The member of an entry's details that names the server action through which the write was sent.
pub const ACTION_DETAIL: &str = "server_action";

/// What makes two requests the same write.
pub struct IdempotencyKey {
    pub key: Option<String>,
    pub fingerprint: String,
}

impl IdempotencyKey {
    pub fn key(&self) -> Option<Key> {
        Some(Key { key: self.key.clone()?, fingerprint: self.fingerprint.clone(), receipted: false })
    }

    /// What became of an earlier call with this key.
    pub async fn prior(&self, request: &RequestContext) -> Result<Option<Prior>, Failure> {
        let Some(key) = self.key() else { return Ok(None) };
        request.app.store.prior(&request.identity.login, &key).await.map_err(store_failure)
    }
}

/// The request's key, from its header or from the context of its calls.
pub fn key_of(request: &RequestContext, permits: &[Permit]) -> Result<Option<String>, Failure> {
    let mut keys =
        request.idempotency_key.as_deref().into_iter().chain(permits.iter().filter_map(Permit::idempotency_key));
    let Some(key) = keys.next() else { return Ok(None) };
    if keys.any(|other| other != key) {
        return Err(Failure::bad_request("The request has two different idempotency keys. Send one."));
    }
    if key.trim().is_empty() || key.chars().count() > KEY_LENGTH {
        return Err(Failure::bad_request(format!("An idempotency key has 1 to {KEY_LENGTH} characters. Use a UUID.")));
    }
    Ok(Some(key.to_owned()))
}

/// Nobody without the store's secret can name another call's receipt. The action adds the caller's uid.
pub fn receipt_name(request: &RequestContext, key: &Key) -> String {
    let parts = json!([request.identity.login, key.key, key.fingerprint]).to_string();
    request.app.store.keyed_hash("receipt", parts.as_bytes())
}

/// The results that the key's first call had, or none if that call turns out not to have run.
pub async fn repeat(
    job: Job<'_>,
    key: &Key,
    prior: Prior,
    lookup: &Lookup<'_>,
) -> Result<Option<Vec<StepResult>>, Failure> {
    let (entry, stored) = match prior {
        Prior::InProgress => return Err(in_progress()),
        Prior::Reused(first) => return Err(key_reused(&first)),
        Prior::Unknown { entry, receipted: false } => return Err(outcome_unknown(entry, ANSWER_LOST, false)),
        Prior::Unknown { entry, receipted: true } => match recover(job, key, entry, lookup).await? {
            Some(stored) => (entry, stored),
            None => return Ok(None),
        },
        Prior::Done { entry, answer } => {
            // Odoo sees nothing of a replay, so it has not checked the caller's key.
            lookup.request.reconfirm().await?;
            let stored = answer.and_then(|answer| serde_json::from_str(&answer).ok());
            (entry, stored.map_or_else(|| settled_by_hand(job, entry), Ok)?)
        }
    };
    replay(job, key, entry, stored, lookup).await.map(Some)
}

async fn replay(
    job: Job<'_>,
    key: &Key,
    entry: i64,
    stored: Stored,
    lookup: &Lookup<'_>,
) -> Result<Vec<StepResult>, Failure> {
    let request = lookup.request;
    let mut event = job.event(request, Vec::new());
    (event.outcome, event.idempotency_key) = (Outcome::Replayed, key.key.clone());
    event.message = format!("a repeat of entry {entry}");
    request.app.store.record(event).await.map_err(store_failure)?;
    match stored {
        Stored::Results(kept) => Ok(results::rebuild(job, kept, lookup).await),
        Stored::Fault(fault) => Err(Failure { replayed: true, ..job.failure(request, None, OdooError::Fault(fault)) }),
    }
}

/// An operator found that the write was applied. That is the whole answer, unless it made records.
fn settled_by_hand(job: Job, entry: i64) -> Result<Stored, Failure> {
    if job.steps.iter().any(creates) {
        let message = format!(
            "This write was applied (audit entry {entry}), but Odoo's answer was lost. Search for the new record."
        );
        return Err(Failure::refused(Code::Duplicate, message));
    }
    let ids_only = |permit: &Permit| match permit.returns() {
        Returns::Plain => Value::Bool(true),
        _ => permit.ids().into(),
    };
    Ok(Stored::Results(job.steps.iter().map(ids_only).map(StoredResult::from_ids).collect()))
}

/// Settles an unknown outcome by the receipt that the write's own transaction left, or did not leave.
async fn recover(job: Job<'_>, key: &Key, entry: i64, lookup: &Lookup<'_>) -> Result<Option<Stored>, Failure> {
    let store = &lookup.request.app.store;
    let Some(Entry { event, .. }) = store.entry(entry).await.map_err(store_failure)? else {
        return Err(outcome_unknown(entry, ANSWER_LOST, false));
    };
    // `uninstall` deletes the receipts, so only the action that took the write can vouch for it.
    let action = event
        .details
        .get(ACTION_DETAIL)
        .and_then(Value::as_i64)
        .ok_or_else(|| outcome_unknown(entry, ANSWER_LOST, false))?;
    let receipt = receipt_name(lookup.request, key);
    let (conclusion, stored) = match ActionRequest::for_receipt(action, &receipt).send(lookup).await {
        Ok(Report::NoReceipt) => {
            (Conclusion::new(Outcome::NotSent, "Odoo has no receipt, so it did not apply the write"), None)
        }
        Ok(Report::Receipt(text)) => {
            let kept = StoredResult::from_receipt(&text).ok_or_else(|| outcome_unknown(entry, ANSWER_LOST, false))?;
            let (conclusion, stored) = answers::committed(job, kept);
            (conclusion, Some(stored))
        }
        Ok(_) | Err(OdooError::Fault(_)) => return Err(outcome_unknown(entry, ANSWER_LOST, false)),
        Err(error) => return Err(outcome_unknown(entry, &error.to_string(), true)),
    };
    store.settle(entry, conclusion, "its receipt").await.map_err(store_failure)?;
    Ok(stored)
}

pub fn key_reused(first: &Prior) -> Failure {
    let (first, state) = match first {
        Prior::InProgress => (FirstCall::Running, "That call is still running."),
        Prior::Done { .. } => (FirstCall::Finished, "That call has finished."),
        Prior::Unknown { .. } | Prior::Reused(_) => (FirstCall::Unknown, "Its outcome is unknown."),
    };
    let message = format!("Use a new idempotency key for each new write: this one was used for another call. {state}");
    Failure { first_call: Some(first), ..Failure::refused(Code::KeyReused, message) }
}

pub fn in_progress() -> Failure {
    let message = "A call with this idempotency key is still running. Send it again in a moment for its answer.";
    Failure { retry_after: Some(1), ..Failure::refused(Code::InProgress, message) }
}

pub fn outcome_unknown(entry: i64, cause: &str, receipted: bool) -> Failure {
    let next = match receipted {
        true => "Send the same call with the same idempotency key again: it will get the true result.".to_owned(),
        false => format!(
            "Do not send it again. Look in Odoo, and have the operator run \
             `odoo-firewall audit settle {entry} committed` or `failed`."
        ),
    };
    let message = format!("{cause}. Odoo may or may not have applied this write (audit entry {entry}). {next}");
    Failure { retry_after: receipted.then_some(1), ..Failure::refused(Code::OutcomeUnknown, message) }
}
