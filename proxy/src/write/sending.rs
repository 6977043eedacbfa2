//! Sends a job to Odoo once, and concludes from the answer what became of it.

use odoo_firewall_rules::{Permit, Returns};
use odoo_firewall_store::{Conclusion, Outcome};
use serde_json::Value;

use super::action::{ActionRequest, Report, Stop};
use super::answers::{self, Stored, StoredResult, shaped};
use super::job::Job;
use super::lookup::Lookup;
use super::masking::{MASKED, Mask};
use super::proof;
use super::values::any_leaf;
use crate::call::RequestContext;
use crate::odoo::{Fault, OdooError};

pub enum Ending {
    Results(Vec<Value>),
    /// An earlier call with this key had committed.
    Receipt(Vec<StoredResult>),
    NotLoaded {
        step: usize,
        report: Value,
    },
    Error {
        step: Option<usize>,
        error: OdooError,
    },
}

pub async fn directly(request: &RequestContext, permit: &Permit) -> Ending {
    let result = async { proof::committed(request, permit, request.send(permit).await?.parse()?).await };
    match result.await {
        Ok(report) if permit.returns() == Returns::Loaded && report.get("ids") == Some(&false.into()) => {
            Ending::NotLoaded { step: 0, report }
        }
        Ok(result) => Ending::Results(vec![result]),
        Err(error) => Ending::Error { step: Some(0), error: proof::rolled_back(error) },
    }
}

pub async fn through_action(
    job: Job<'_>,
    action: i64,
    receipt: Option<&str>,
    sweep: bool,
    lookup: &Lookup<'_>,
) -> Ending {
    let RequestContext { app, origin, .. } = lookup.request;
    let note = (job.steps.len() > 1).then(|| app.store.keyed_hash("note", origin.id.to_string().as_bytes()));
    let action_request = ActionRequest { action, job: Some(job), receipt, note: note.as_deref(), sweep };
    let unknown = |why: &str| Ending::Error { step: None, error: OdooError::Unknown(why.to_owned()) };
    let midway = || unknown("A method committed part of its work and then failed");
    match action_request.send(lookup).await {
        Ok(Report::Results(results)) if results.len() == job.steps.len() => {
            Ending::Results(job.steps.iter().zip(results).map(|(permit, result)| shaped(permit, result)).collect())
        }
        Ok(Report::Results(_) | Report::NoReceipt) => unknown("The server action's answer does not fit the call"),
        Ok(Report::Receipt(text)) => StoredResult::from_receipt(&text).map_or_else(midway, Ending::Receipt),
        Ok(Report::NotLoaded { step, result }) => Ending::NotLoaded { step, report: result },
        Err(OdooError::Fault(fault)) => match Stop::of(&fault) {
            Stop::Step(step) => Ending::Error { step: Some(step), error: OdooError::Fault(fault) },
            Stop::Unmarked => {
                let step = action_request.noted_step(&fault, lookup).await;
                Ending::Error { step, error: proof::rolled_back(OdooError::Fault(fault)) }
            }
            Stop::AfterCommit => midway(),
        },
        Err(error) => {
            if error.is_timeout() {
                job.steps.iter().for_each(|step| lookup.request.note_timeout(step));
            }
            Ending::Error { step: None, error }
        }
    }
}

/// What the store learns of the ending. It holds no hidden value.
pub fn conclusion(job: Job, ending: &Ending, request: &RequestContext) -> Conclusion {
    let mask = Mask::for_store(&request.rules);
    match ending {
        Ending::Results(results) => {
            let kept = job.steps.iter().zip(results).map(|(permit, result)| StoredResult::of(permit, result, mask));
            answers::committed(job, kept.collect()).0
        }
        Ending::Receipt(kept) => Conclusion {
            message: "an earlier attempt had committed, as its receipt shows".into(),
            ..answers::committed(job, kept.clone()).0
        },
        Ending::NotLoaded { .. } => Conclusion::new(Outcome::Failed, "Odoo refused the rows, and loaded none"),
        Ending::Error { error: error @ OdooError::Fault(fault), step } => {
            let fault = storable(fault, job, request);
            let at = job.named_step(*step).map(|step| format!("step {step}: ")).unwrap_or_default();
            let never_ran = error.is_access_denied() || fault.name.starts_with("werkzeug.");
            let is_rolled_back = never_ran || job.steps.iter().all(Permit::is_transactional);
            let doubt = if is_rolled_back { "" } else { " (this method may commit part of its work before it fails)" };
            let failed = Conclusion::new(Outcome::Failed, &format!("{at}{}: {}{doubt}", fault.name, fault.message));
            Conclusion { answer: (!is_rolled_back).then(|| Stored::Fault(fault).to_text()), ..failed }
        }
        Ending::Error { error, .. } if error.is_unsent() => Conclusion::new(Outcome::NotSent, &error.to_string()),
        Ending::Error { error, .. } => Conclusion::new(Outcome::Unknown, &error.to_string()),
    }
}

/// Odoo's messages quote values, both those sent and those of the record.
fn storable(fault: &Fault, job: Job, request: &RequestContext) -> Fault {
    let mask = Mask::for_store(&request.rules).private_if(true);
    let sends_hidden = job
        .steps
        .iter()
        .flat_map(Permit::writes)
        .any(|write| any_leaf(&mask.sent(write).into(), &|leaf| leaf == MASKED));
    let is_for_all = request.rules.roles().all(|role| role.error_message(&fault.name, &fault.message) == fault.message);
    let message = match is_for_all && !sends_hidden {
        true => fault.message.clone(),
        false => "Odoo's message is not kept, because it may quote a hidden value.".to_owned(),
    };
    Fault { message, debug: String::new(), ..fault.clone() }
}
