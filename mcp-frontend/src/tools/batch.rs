//! `batch_execute`: several calls in one request. The firewall gives the transaction and resolves `$ref`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Output;
use super::execute::Remarks;
use crate::budget;
use crate::failure::{Failure, Outcome};
use crate::firewall::{Answer, Caller, ErrorBody, Operation, Sending};
use crate::input::operation::Spelled;
use crate::input::review::explain;

/// Even in the longest batch, a step has room for the ids that it made.
const LEAST_STEP_BUDGET: usize = 64;

#[derive(Deserialize)]
pub struct Arguments {
    operations: Vec<Spelled>,
    atomic: bool,
    idempotency_key: Option<String>,
    preview: bool,
}

#[derive(Serialize)]
struct Request<'a> {
    operations: &'a [Operation],
    atomic: bool,
    preview: bool,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Reply {
    results: Vec<Value>,
    errors: Vec<Option<ErrorBody>>,
    has_more: Vec<bool>,
    hidden_fields: Vec<Vec<String>>,
    preview: Option<Value>,
}

/// The keys that a failure has too. No step of a batch that failed whole counts as done.
pub fn failure_shape(total: usize) -> Output {
    summary(Vec::new(), total, 0, total).with("success", false)
}

fn summary(results: Vec<Value>, total: usize, successful: usize, failed: usize) -> Output {
    Output::default()
        .with("success", failed == 0)
        .with("results", results)
        .with("total_operations", total)
        .with("successful_operations", successful)
        .with("failed_operations", failed)
        .with("error", Value::Null)
}

pub async fn batch_execute(caller: &Caller, arguments: Arguments, budget: usize) -> Output {
    let total = arguments.operations.len();
    run(caller, arguments, budget)
        .await
        .unwrap_or_else(|failure| failure_shape(total).failed(&failure).noting("failed_step", failure.step))
}

async fn run(caller: &Caller, arguments: Arguments, budget: usize) -> Outcome<Output> {
    let (mut operations, mut remarks) = (Vec::new(), Vec::new());
    for (step, spelled) in arguments.operations.into_iter().enumerate() {
        let mut operation = Operation::try_from(spelled).map_err(|failure| at(step, failure))?;
        remarks.push(Remarks::prepare(caller, &mut operation).await);
        operations.push(operation);
    }
    let sending = Sending {
        may_write: !arguments.preview && operations.iter().any(Operation::may_write),
        idempotency_key: arguments.idempotency_key.as_deref(),
    };
    let request = Request { operations: &operations, atomic: arguments.atomic, preview: arguments.preview };
    let answer: Answer<Reply> = match caller.post("batch", &request, sending).await {
        Ok(answer) => answer,
        Err(failure) => match failure.step.and_then(|step| operations.get(step)) {
            Some(operation) => return Err(explain(caller, operation, failure).await),
            None => return Err(failure),
        },
    };
    let (mut reply, total) = (answer.body, operations.len());
    if let Some(preview) = reply.preview {
        return Ok(summary(Vec::new(), total, 0, 0).with_fitted("preview", preview, budget));
    }
    if reply.results.len() != total {
        return Err(sending.lost(format!("The reply has {} results for {total} steps.", reply.results.len())));
    }

    let step_budget = largest_share(&reply.results, budget);
    let (mut errors, mut hidden) = (reply.errors.into_iter(), reply.hidden_fields.into_iter());
    let (mut notes, mut failures) = (Vec::<Value>::new(), Vec::new());
    for (step, ((result, remarks), operation)) in reply.results.iter_mut().zip(remarks).zip(&operations).enumerate() {
        let cut = budget::fit(result, step_budget);
        let has_more = reply.has_more.get(step) == Some(&true) || cut.as_ref().is_some_and(|cut| cut.rows > 0);
        let note = Output::default().noting("has_more", has_more).noting_cut(cut, step_budget);
        let mut note = remarks.add_to(note, hidden.next().unwrap_or_default());
        if let Some(error) = errors.next().flatten() {
            let failure = explain(caller, operation, error.into()).await;
            note = note.failed(&failure);
            failures.push(at(step, failure));
        }
        if !note.is_empty() {
            notes.push(note.with("step", step).into());
        }
    }
    let output = summary(reply.results, total, total - failures.len(), failures.len());
    let output = output.noting("notes", notes).noting("replayed", answer.replayed);
    Ok(match failures.into_iter().next() {
        Some(first) => output.failed(&first.adding("The steps that succeeded stay done: do not send them again.")),
        None => output,
    })
}

fn at(step: usize, failure: Failure) -> Failure {
    Failure { message: format!("Step {step}: {}", failure.message), step: Some(step), ..failure }
}

/// The most that one result may take, when the small ones are kept whole and the large ones share the rest.
fn largest_share(results: &[Value], budget: usize) -> usize {
    let mut sizes: Vec<_> = results.iter().map(budget::size).collect();
    sizes.sort_unstable();
    let mut left = budget;
    for (index, size) in sizes.iter().enumerate() {
        let share = left / (sizes.len() - index);
        if *size > share {
            return share.max(LEAST_STEP_BUDGET);
        }
        left -= size;
    }
    budget
}
