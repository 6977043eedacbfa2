//! The answer to a batch.

use bytes::Bytes;
use odoo_firewall_rules::{Code, Permit};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::limits::MIB;
use crate::odoo::{Fault, Reply};
use crate::outcome::{Answer, Failure};
use crate::pipeline::Exchange;

/// The most that the results of one batch may hold together.
const MOST_BYTES: usize = 32 * MIB;
const SMALL_RESULT: usize = 16 * 1024;

#[derive(Default)]
pub struct Report {
    steps: Vec<Result<Answer, Failure>>,
    bytes: usize,
}

#[derive(Serialize)]
struct Body<'a> {
    results: Vec<Option<&'a RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    errors: Option<Vec<Option<Value>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    has_more: Option<Vec<bool>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden_fields: Option<Vec<&'a [String]>>,
}

impl Report {
    pub fn push(&mut self, step: Result<Answer, Failure>) {
        let step = step.and_then(|answer| {
            // Writes have small results, and theirs must not be lost behind a large read.
            if answer.json.len() > SMALL_RESULT && self.bytes + answer.json.len() > MOST_BYTES {
                let message = format!(
                    "This step ran, but the batch's results are over {} MiB. Read less at a time.",
                    MOST_BYTES / MIB
                );
                return Err(Failure::refused(Code::TooLarge, message));
            }
            self.bytes += answer.json.len();
            // A copy frees the reply's share of the memory for replies, for which the next step may wait.
            Ok(Answer { json: Bytes::copy_from_slice(&answer.json), ..answer })
        });
        self.steps.push(step);
    }

    /// An atomic batch has errors only for results that could not be given although its writes stand.
    pub fn answer(&self, atomic: bool) -> Answer {
        let steps = || self.steps.iter().map(|step| step.as_ref().ok());
        let answers = || steps().flatten();
        let errors = self.steps.iter().map(|step| step.as_ref().err().map(Failure::summary));
        let has_more = answers().any(|answer| answer.has_more);
        let hidden = steps().map(|answer| answer.map(|answer| answer.hidden_fields.as_slice()).unwrap_or_default());
        let body = Body {
            results: steps().map(|answer| serde_json::from_slice(&answer?.json).ok()).collect(),
            errors: (!atomic || self.steps.iter().any(Result::is_err)).then(|| errors.collect()),
            has_more: has_more.then(|| steps().map(|answer| answer.is_some_and(|answer| answer.has_more)).collect()),
            hidden_fields: hidden.clone().any(|fields| !fields.is_empty()).then(|| hidden.collect()),
        };
        let (rows, replayed) = (answers().map(|answer| answer.rows).sum(), answers().any(|answer| answer.replayed));
        Answer { rows, replayed, ..Answer::of(&body) }
    }
}

/// `load` reports its failure as a result. In a batch that is the step's error.
pub async fn not_loaded(exchange: &Exchange, permit: Option<&Permit>, report: &Value) -> Failure {
    let shown = match permit {
        Some(permit) => exchange.filter(permit, Reply::new(report.to_string())).await.ok(),
        None => None,
    };
    let shown: Value = shown.and_then(|answer| serde_json::from_slice(&answer.json).ok()).unwrap_or_default();
    let messages = shown.get("messages").and_then(Value::as_array).into_iter().flatten();
    let texts: Vec<&str> = messages.filter_map(|message| message.get("message")?.as_str()).collect();
    let fault = Fault::named(Fault::USER_ERROR.into(), format!("Odoo loaded no rows. {}", texts.join(" ")));
    Failure { recorded: true, ..fault.into() }
}
