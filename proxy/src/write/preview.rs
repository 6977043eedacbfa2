//! What a write would do. A preview only reads: a rollback would not undo a sent mail or a used number.

use odoo_firewall_rules::Code;
use odoo_firewall_store::Change;
use serde_json::{Value, json};

use super::business_keys::Claims;
use super::changes;
use super::job::Job;
use super::lookup::Lookup;
use super::masking::Mask;
use crate::call::RequestContext;
use crate::protocol::{Cause, Failure};

/// `obstacle` is why the job could not be sent, if the caller knows a reason.
pub async fn of(request: &RequestContext, job: Job<'_>, obstacle: Option<Failure>) -> Result<Value, Failure> {
    job.check_records(request).await?;
    let mut lookup = Lookup::new(request, job.style());
    let changes = changes::describe(job, &mut lookup, Mask::for_role(&request.rules, &request.role)).await?;
    let duplicate = Claims::of(job, &mut lookup).await?.duplicate(&mut lookup).await?;
    let held = job.approval().map(|rule| {
        Failure::refused(Code::ApprovalRequired, format!("A person must approve this before it runs ({rule})."))
    });
    let (decision, message) = match obstacle.or(duplicate).or(held).map(|failure| failure.cause) {
        Some(Cause::Refused(refusal)) => (refusal.code.as_str(), Some(refusal.message)),
        Some(Cause::Odoo(fault)) => return Err(Cause::Odoo(fault).into()),
        None => ("allowed", None),
    };
    let writes = job.writes().into_iter().zip(changes).map(|(planned, change)| {
        let Change { model, action, ids, before, values, parent } = change;
        let parent = parent.map(|(write, field)| json!({"write": write, "field": field}));
        json!({
            "step": planned.step,
            "model": model,
            "action": action,
            "ids": ids,
            "current": before,
            "values": values,
            "parent": parent,
            "rule": planned.permit.rule(),
        })
    });
    Ok(json!({"decision": decision, "message": message, "writes": Value::from_iter(writes)}))
}
