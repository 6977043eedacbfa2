//! Holds a call until a person has approved it.

use chrono::SecondsFormat;
use odoo_firewall_rules::{Code, Refusal};
use odoo_firewall_store::{Approval, ApprovalState, Event};
use serde_json::json;

use super::job::Job;
use super::{Writes, fingerprint, store_failure};
use crate::call::RequestContext;
use crate::protocol::Failure;

/// Where a request stands with its approval. One approval covers all the steps of a batch.
pub enum Gate {
    Ask,
    Approved(String),
    Spent,
}

impl Gate {
    pub fn spend(&mut self) {
        if matches!(self, Self::Approved(_)) {
            *self = Self::Spent;
        }
    }
}

impl Writes {
    /// Gives the approval that the write must use up, if it needs one. `shown` is the change that the approver sees.
    pub(super) async fn pass(
        &self,
        gate: &Gate,
        job: Job<'_>,
        shown: &Event,
        fingerprint: &str,
        request: &RequestContext,
    ) -> Result<Option<String>, Failure> {
        let rule = match (gate, job.approval()) {
            (Gate::Approved(id), _) => return Ok(Some(id.clone())),
            (Gate::Ask, Some(rule)) => rule,
            (Gate::Ask, None) | (Gate::Spent, _) => return Ok(None),
        };
        let store = &request.app.store;
        let digest = fingerprint::of(store, json!(shown.writes));
        let event = Event { rule: rule.to_owned(), ..shown.clone() };
        let approval = store.hold(event, fingerprint, &digest, self.approval_life).await.map_err(store_failure)?;
        if approval.state == ApprovalState::Approved {
            return Ok(Some(approval.id));
        }
        if approval.is_new {
            // Nobody may be listening.
            let _ = self.waiting.send(approval.clone());
        }
        let refusal = Refusal::new(Code::ApprovalRequired, explanation(&approval)).by_rule(rule);
        Err(Failure { recorded: approval.is_new, approval_id: Some(approval.id), ..refusal.into() })
    }
}

fn explanation(Approval { id, state, expires_at, decided_by, reason, .. }: &Approval) -> String {
    if *state == ApprovalState::Rejected {
        let because = if reason.is_empty() { String::new() } else { format!(" ({reason})") };
        return format!("Approval {id} for this call was rejected by {decided_by}{because}. Do not send it again.");
    }
    format!(
        "This call needs a person's approval, and has not run. Ask an approver to approve {id} in the console or with \
         `odoo-firewall approvals approve {id}`, then send the same call again before {}.",
        expires_at.to_rfc3339_opts(SecondsFormat::Secs, true)
    )
}
