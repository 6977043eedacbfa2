//! `post_vendor_invoice`: looks at Odoo, takes the one step that is due, and looks again until the bill is posted.
//!
//! Nothing is remembered between calls, so a retry after a crash, and a caller that races, take up the same work.
//! They name each step by the same idempotency key, and the firewall lets only one of them run it.

use std::collections::HashSet;
use std::time::Duration;

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::checks::Check;
use super::consent::{Agreement, Consent, Turn};
use super::draft::{self, BILL};
use super::facts::Facts;
use super::invoice::{Bill, Invoice};
use crate::failure::{Failure, FirstCall, Outcome};
use crate::firewall::{Caller, Operation, Sending};
use crate::tools::Output;

const MAX_STEPS: usize = 25;
const PAUSE: Duration = Duration::from_millis(250);

pub fn failure_shape() -> Output {
    report(None, &[], "")
}

fn report(posted: Option<&Bill>, checks: &[Check], next_step: &str) -> Output {
    Output::default()
        .with("posted", posted.is_some())
        .with("document_number", posted.map(|bill| bill.name.as_str()))
        .with("checks", json!(checks))
        .with("next_step", next_step)
}

/// The answer, if nothing is left to do or nothing may be done.
fn settled(facts: &Facts, checks: &[Check]) -> Option<Output> {
    let failed: Vec<_> = checks.iter().filter(|check| !check.passed).map(|check| check.name).collect();
    if !failed.is_empty() {
        let advice = "Show the user the details. Retry only with values that they have corrected.";
        return Some(report(None, checks, &format!("Blocked by: {}. {advice}", failed.join(", "))));
    }
    let bill = facts.live_bill().filter(|bill| bill.state == "posted")?;
    Some(report(Some(bill), checks, &format!("Done. Tell the user that the invoice is posted as {}.", bill.name)))
}

pub async fn post_vendor_invoice(caller: &Caller, invoice: Invoice, consent: Consent<'_>) -> Outcome<Turn> {
    let facts = Facts::gather(caller, &invoice).await?;
    let checks = facts.checks(&invoice);
    if let Some(answer) = settled(&facts, &checks) {
        return Ok(Turn::Done(answer));
    }
    if !invoice.confirm {
        let next = "Nothing was written. Show the user these checks. If they agree, call again with confirm=true.";
        return Ok(Turn::Done(report(None, &checks, next)));
    }
    let details: Vec<_> = checks.iter().map(|check| check.detail.as_str()).collect();
    let question = format!("Post invoice {} ({})?\n{}", invoice.reference, invoice.describe(), details.join("\n"));
    Ok(match consent.ask(question).await? {
        Agreement::Pending(question) => Turn::Ask(question),
        Agreement::Refused => Turn::Done(report(None, &checks, "The user said no, and nothing was written. Stop.")),
        Agreement::Given => {
            let posting = Posting { caller, invoice: &invoice, spent: HashSet::new(), failed: None };
            Turn::Done(posting.finish().await.unwrap_or_else(|failure| report(None, &checks, "").failed(&failure)))
        }
    })
}

struct Posting<'a> {
    caller: &'a Caller,
    invoice: &'a Invoice,
    /// Keys whose step is over. If the step is due again, as after a deleted draft, it takes the next key.
    spent: HashSet<String>,
    /// The last step, if it failed. That counts only when it is still due, since a rival may have done it.
    failed: Option<(String, Failure)>,
}

impl Posting<'_> {
    async fn finish(mut self) -> Outcome<Output> {
        let deadline = Instant::now() + self.caller.timeout();
        while self.spent.len() < MAX_STEPS {
            let facts = Facts::gather(self.caller, self.invoice).await?;
            if let Some(answer) = settled(&facts, &facts.checks(self.invoice)) {
                self.discard_draft(&facts).await;
                return Ok(answer);
            }
            let (step, operation) = match self.next_step(&facts).await {
                Ok(next) => next,
                Err(failure) => return Err(self.give_up(&facts, failure).await),
            };
            if let Some((_, failure)) = self.failed.take().filter(|(failed, _)| *failed == step) {
                return Err(self.give_up(&facts, failure).await);
            }
            self.take(&facts, step, &operation, deadline).await?;
        }
        Err(Failure::new(
            "odoo_rejected",
            "The bill keeps changing in Odoo, or will not take these amounts. It is not posted.",
        ))
    }

    async fn next_step(&self, facts: &Facts) -> Outcome<(String, Operation)> {
        let Some(bill) = facts.live_bill() else {
            // A cancelled bill gives way to a new one, under a new key.
            let cancelled = facts.bills.last().map_or(0, |bill| bill.id);
            return Ok((format!("create-after-{cancelled}"), draft::create(self.invoice, facts)));
        };
        let (step, operation) = if self.invoice.has_amounts_of(bill) {
            ("post", Operation::new(BILL, "action_post", [json!([bill.id])]))
        } else if let Some(rounding) = draft::round_off(self.invoice, bill) {
            ("round", rounding)
        } else {
            ("tax", draft::set_tax(self.caller, self.invoice, bill).await?)
        };
        Ok((format!("{step}-{}", bill.id), operation))
    }

    async fn take(&mut self, facts: &Facts, step: String, operation: &Operation, deadline: Instant) -> Outcome<()> {
        let vendor = facts.vendors.first().map_or(0, |vendor| vendor.id);
        let reference = hex::encode(digest(&SHA256, self.invoice.reference.to_lowercase().as_bytes()));
        let mut keys = (0..).map(|attempt| format!("bill:{vendor}:{reference:.32}:{step}:{attempt}"));
        let key = keys.find(|key| !self.spent.contains(key)).unwrap_or_default();
        let sending = Sending { may_write: true, idempotency_key: Some(&key) };
        let failure = loop {
            match self.caller.post::<Value>("call", operation, sending).await.map_err(by_state_of_first_call) {
                Err(failure) if failure.code == "in_progress" && Instant::now() >= deadline => return Err(failure),
                Err(failure) if failure.code == "in_progress" => sleep(PAUSE).await,
                outcome => break outcome.err(),
            }
        };
        // Posting and setting the tax give the same bill however often they run. Adding a bill or a line does not.
        let repeatable = step.starts_with("post") || step.starts_with("tax");
        match failure {
            Some(failure) if failure.code != "key_reused" && !(repeatable && failure.code == "outcome_unknown") => {
                self.failed = Some((step, failure));
            }
            _ => drop(self.spent.insert(key)),
        }
        Ok(())
    }

    /// A draft that Odoo will not post would block the corrected invoice. One held up by the firewall is kept.
    async fn give_up(&self, facts: &Facts, failure: Failure) -> Failure {
        let Some(bill) = facts.live_bill() else { return failure };
        if failure.is_from_odoo() && self.discard_draft(facts).await {
            return failure.adding("The draft was discarded, so the invoice can be entered again.");
        }
        failure.adding(&format!("{} is kept, and the same call will finish it.", bill.label()))
    }

    /// Only a draft that this tool made is touched. It is cancelled where it cannot be deleted at once.
    async fn discard_draft(&self, facts: &Facts) -> bool {
        let Some(bill) = facts.live_bill().filter(|bill| self.invoice.is_drafted_as(bill)) else { return false };
        if !self.invoice.is_entered_as(bill) {
            return false;
        }
        for method in ["unlink", "button_cancel"] {
            let operation = Operation::new(BILL, method, [json!([bill.id])]);
            let sending = Sending { may_write: true, idempotency_key: None };
            if self.caller.post::<Value>("call", &operation, sending).await.is_ok() {
                return true;
            }
        }
        false
    }
}

/// Other values under a used key are refused alike whatever became of the first call. Only when that has finished
/// does the next look at Odoo show its bill, so only then may the step take a new key.
fn by_state_of_first_call(failure: Failure) -> Failure {
    let (code, state) = match failure.first_call {
        _ if failure.code != "key_reused" => return failure,
        FirstCall::Finished => return failure,
        FirstCall::Running => ("in_progress", "that call is still running"),
        FirstCall::Unknown => ("outcome_unknown", "nobody knows yet whether it was entered"),
    };
    Failure::new(code, format!("This invoice was sent before with other values, and {state}."))
}
