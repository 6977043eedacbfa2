//! `execute_method`: one Odoo call, with Odoo's own result.

use odoo_firewall_rules::Part;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Output;
use crate::budget;
use crate::failure::Outcome;
use crate::firewall::{Answer, Caller, Field, Operation, Sending};
use crate::input::operation::Spelled;
use crate::input::review::{explain, review_domain};

#[derive(Deserialize)]
pub struct Arguments {
    #[serde(flatten)]
    call: Spelled,
    idempotency_key: Option<String>,
    preview: bool,
}

#[derive(Serialize)]
struct Request<'a> {
    #[serde(flatten)]
    operation: &'a Operation,
    preview: bool,
}

/// A reply with neither member is not the firewall's, and must not pass for a success.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply {
    Result(Value),
    Preview(Value),
}

/// The keys that a failure has too.
pub fn failure_shape() -> Output {
    Output::default().with("success", false).with("result", Value::Null)
}

pub async fn execute_method(caller: &Caller, arguments: Arguments, budget: usize) -> Outcome<Output> {
    let mut operation = Operation::try_from(arguments.call)?;
    let remarks = Remarks::prepare(caller, &mut operation).await;
    let sending = Sending {
        may_write: operation.may_write() && !arguments.preview,
        idempotency_key: arguments.idempotency_key.as_deref(),
    };
    let request = Request { operation: &operation, preview: arguments.preview };
    let answer: Answer<Reply> = match caller.post("call", &request, sending).await {
        Ok(answer) => answer,
        Err(failure) => return Err(explain(caller, &operation, failure).await),
    };

    let (mut result, preview) = match answer.body {
        Reply::Result(result) => (result, None),
        Reply::Preview(preview) => (Value::Null, Some(preview)),
    };
    let cut = budget::fit(&mut result, budget);
    let has_more = answer.has_more || cut.as_ref().is_some_and(|cut| cut.rows > 0);
    let output = Output::default().with("success", true).with("result", result).with("error", Value::Null);
    let output = output.with("has_more", has_more).noting("replayed", answer.replayed).noting_cut(cut, budget);
    let output = remarks.add_to(output, answer.hidden_fields);
    Ok(match preview {
        Some(preview) => output.with_fitted("preview", preview, budget),
        None => output,
    })
}

/// What the agent should know about one call besides its result.
pub struct Remarks {
    hints: Vec<String>,
    hidden: Vec<String>,
    binaries: Vec<String>,
}

impl Remarks {
    /// Also spells out "all fields" without the binaries, which would cost an agent its whole context.
    pub async fn prepare(caller: &Caller, operation: &mut Operation) -> Self {
        let mut remarks = Self { hints: review_domain(caller, operation).await, hidden: vec![], binaries: vec![] };
        let means_all =
            |given: &Value| matches!(given, Value::Null | Value::Bool(false)) || *given == Value::Array(vec![]);
        if operation.position(Part::Fields).is_some()
            && operation.part(Part::Fields).is_none_or(means_all)
            && let Ok(fields) = caller.fields(&operation.model).await
        {
            let is_binary = |name: &String| fields.fields.get(name).is_some_and(Field::is_binary);
            let (binaries, wanted): (Vec<_>, Vec<_>) = fields.default.iter().cloned().partition(is_binary);
            match operation.part_mut(Part::Fields) {
                Some(given) => *given = wanted.into(),
                None => drop(operation.kwargs.insert("fields".to_owned(), wanted.into())),
            }
            (remarks.hidden, remarks.binaries) = (fields.hidden.clone(), binaries);
        }
        remarks
    }

    pub fn add_to(mut self, output: Output, hidden_by_firewall: Vec<String>) -> Output {
        self.hidden.extend(hidden_by_firewall);
        output.noting("hidden_fields", self.hidden).noting("omitted_fields", self.binaries).noting("hints", self.hints)
    }
}
