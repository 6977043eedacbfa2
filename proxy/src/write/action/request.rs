//! What the firewall tells the action, and what it hears back. `code.py` is the other side.

use odoo_firewall_rules::{Permit, Returns, Style};
use serde::Deserialize;
use serde_json::{Value, json};

use super::ACTION_MODEL;
use crate::odoo::{Fault, OdooError};
use crate::write::job::Job;
use crate::write::lookup::Lookup;

const MARK: &str = "Exception: odoo-firewall: ";
const CONSTRAINT_ERROR: &str = "odoo.exceptions.ValidationError";

pub struct ActionRequest<'a> {
    pub action: i64,
    /// With none, the action only looks for the receipt, after waiting for a call that is still writing it.
    pub job: Option<Job<'a>>,
    pub receipt: Option<&'a str>,
    /// Where the action notes the step that failed, if the error cannot carry it. A note is kept like a receipt.
    pub note: Option<&'a str>,
    /// Also delete the expired receipts.
    pub sweep: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    Results(Vec<Value>),
    /// An earlier call has committed, and this is its receipt. It is empty if a method committed midway.
    Receipt(String),
    NoReceipt,
    /// `load` reports a failure as a result. Everything was rolled back.
    NotLoaded {
        step: usize,
        result: Value,
    },
}

/// Where an error arose. The action says so in the traceback, and leaves the error itself as it is.
pub enum Stop {
    Step(usize),
    AfterCommit,
    /// Before the steps, or in a database constraint on Odoo 14, which drops that part of the traceback.
    Unmarked,
}

impl Stop {
    pub fn of(fault: &Fault) -> Self {
        match fault.debug.lines().find_map(|line| line.strip_prefix(MARK)) {
            Some(mark) => {
                mark.strip_prefix("step ").and_then(|step| step.parse().ok()).map_or(Self::AfterCommit, Self::Step)
            }
            None => Self::Unmarked,
        }
    }
}

impl<'a> ActionRequest<'a> {
    pub fn for_receipt(action: i64, receipt: &'a str) -> Self {
        Self { action, job: None, receipt: Some(receipt), note: None, sweep: false }
    }

    /// The step to blame for an error that has no mark.
    pub async fn noted_step(&self, fault: &Fault, lookup: &Lookup<'_>) -> Option<usize> {
        let note = self.note.filter(|_| fault.name == CONSTRAINT_ERROR)?;
        match Self::for_receipt(self.action, note).send(lookup).await {
            Ok(Report::Receipt(step)) => step.parse().ok(),
            _ => None,
        }
    }

    pub async fn send(&self, lookup: &Lookup<'_>) -> Result<Report, OdooError> {
        let steps = self.job.map(steps).unwrap_or_default();
        let version = lookup.request.rules.schema().version().major;
        let order = json!({"version": version, "steps": steps, "receipt": self.receipt, "note": self.note, "sweep": self.sweep});
        lookup
            .ask(ACTION_MODEL, "run", ("ids", json!([self.action])), json!({"context": {"odoo_firewall": order}}))
            .await
    }
}

/// Odoo creates many records at once several times faster than one by one, so neighbouring creates of one model
/// join a group unless one refers to another.
fn steps(job: Job) -> Vec<Value> {
    let mut group: Option<(usize, &Permit)> = None;
    let mut steps = Vec::with_capacity(job.steps.len());
    for (index, permit) in job.steps.iter().enumerate() {
        let mut step = bound(permit);
        let references = job.placeholders.locate(&step);
        let is_create = permit.returns() == Returns::Created;
        let joins = is_create
            && group.is_some_and(|(start, first)| {
                first.call().model == permit.call().model
                    && first.context() == permit.context()
                    && references.iter().all(|(_, source)| *source < start)
            });
        if !joins {
            group = is_create.then_some((index, permit));
        }
        if let Value::Object(step) = &mut step {
            step.extend([("references".to_owned(), json!(references)), ("joins".to_owned(), joins.into())]);
        }
        steps.push(step);
    }
    steps
}

/// Takes the records and the context out of the arguments, as Odoo's dispatcher does.
fn bound(permit: &Permit) -> Value {
    let call = permit.call();
    let (mut args, mut kwargs) = (call.args.clone(), call.kwargs.clone());
    let context = kwargs.shift_remove("context").filter(Value::is_object).unwrap_or_else(|| json!({}));
    let ids = match call.style {
        Style::Named => kwargs.shift_remove("ids"),
        Style::Positional => (permit.takes_ids() && !args.is_empty()).then(|| args.remove(0)),
    };
    if permit.returns() == Returns::Created {
        let values = args.pop().or_else(|| kwargs.shift_remove("vals_list")).unwrap_or_default();
        args = vec![if values.is_array() { values } else { json!([values]) }];
    }
    json!({
        "model": call.model,
        "method": call.method,
        "ids": ids.unwrap_or_else(|| json!([])),
        "args": args,
        "kwargs": kwargs,
        "context": context,
        "reads": permit.writes().is_empty(),
    })
}
