//! The results of a transaction that has committed. Whatever fails from here on must not read as if it had not.

use odoo_firewall_rules::{Code, Permit, Returns};
use serde_json::{Value, json};

use super::answers::{StoredResult, ids_only, shaped};
use super::job::{Job, context, created_id, is_write};
use super::lookup::Lookup;
use super::values::ids_in;
use crate::call::RequestContext;
use crate::odoo::{Reply, positional};
use crate::protocol::{Answer, Cause, Failure};

const WITHHELD: &str = "The write was applied, so do not repeat it, but its result is withheld. ";

/// One step's result, not filtered yet.
pub struct StepResult {
    /// The record that the step created, if it created one.
    pub made: Option<i64>,
    value: Result<Value, Failure>,
    replayed: bool,
}

impl StepResult {
    pub fn fresh(permit: &Permit, value: Value) -> Self {
        Self { made: created_id(&ids_only(permit, &value)), value: Ok(value), replayed: false }
    }

    /// For a job of one step.
    pub fn only(mut results: Vec<Self>) -> Result<Self, Failure> {
        results.pop().ok_or_else(|| Failure::refused(Code::UpstreamUnavailable, format!("{WITHHELD}Odoo gave none.")))
    }

    /// What the caller may see of it.
    pub async fn answer(self, request: &RequestContext, permit: &Permit) -> Result<Answer, Failure> {
        let replayed = self.replayed;
        let shown = async {
            let answer = request.filter(permit, Reply::new(self.value?.to_string())).await?;
            if !is_write(permit) {
                request.record_read(permit, Some(&answer)).await?;
            }
            Ok(Answer { replayed, ..answer })
        };
        shown.await.map_err(|mut failure: Failure| {
            match &mut failure.cause {
                Cause::Refused(refusal) => refusal.message.insert_str(0, WITHHELD),
                Cause::Odoo(fault) => fault.message.insert_str(0, WITHHELD),
            }
            Failure { replayed, ..failure }
        })
    }
}

/// The result of each step, as Odoo gave it or would give it now.
pub async fn rebuild(job: Job<'_>, kept: Vec<StoredResult>, lookup: &Lookup<'_>) -> Vec<StepResult> {
    let made: Vec<_> = kept.iter().map(|kept| created_id(&kept.ids_only)).collect();
    let mut results = Vec::with_capacity(kept.len());
    for (permit, StoredResult { ids_only, whole }) in job.steps.iter().zip(kept) {
        let own = created_id(&ids_only);
        let value = match (whole, permit.returns()) {
            (Some(whole), _) => Ok(whole),
            _ if !is_write(permit) => read_again(job, permit, &made, lookup.request).await,
            (_, Returns::Created | Returns::Plain) => Ok(shaped(permit, ids_only)),
            (_, Returns::Loaded) => Ok(json!({"ids": ids_only, "messages": [], "nextrow": 0})),
            (_, Returns::Labelled) => label(permit, &ids_only, lookup).await,
            (_, Returns::Records) => records(permit, &ids_only, lookup).await,
        };
        results.push(StepResult { made: own, value, replayed: true });
    }
    results
}

/// Since the first call, a record may have left the role's filter.
async fn read_again(
    job: Job<'_>,
    permit: &Permit,
    made: &[Option<i64>],
    request: &RequestContext,
) -> Result<Value, Failure> {
    let mut checks = permit.record_checks().to_vec();
    for id in checks.iter_mut().flat_map(|check| &mut check.ids) {
        *id = job.placeholders.step_of(*id).and_then(|step| *made.get(step)?).unwrap_or(*id);
    }
    request.check_records(&checks).await?;
    let call = job.placeholders.resolve(permit.call(), made);
    request.ask(&call).await.and_then(|reply| reply.parse()).map_err(|error| request.failure(&call, error))
}

async fn label(permit: &Permit, ids_only: &Value, lookup: &Lookup<'_>) -> Result<Value, Failure> {
    let rows = read_back(permit, ids_only, "read", ("fields", json!(["display_name"])), lookup).await?;
    Ok(json!([created_id(ids_only), rows.pointer("/0/display_name").unwrap_or(&Value::Bool(false))]))
}

async fn records(permit: &Permit, ids_only: &Value, lookup: &Lookup<'_>) -> Result<Value, Failure> {
    let call = permit.call();
    let position = if call.method == "web_resequence" { 1 } else { 2 };
    let specification = json!(call.kwargs.get("specification").or(call.args.get(position)));
    read_back(permit, ids_only, "web_read", ("specification", specification), lookup).await
}

/// Reads the records that a write gave, unless they have left the role's filter.
async fn read_back(
    permit: &Permit,
    ids_only: &Value,
    method: &str,
    (name, fields): (&str, Value),
    lookup: &Lookup<'_>,
) -> Result<Value, Failure> {
    let (request, model, ids) = (lookup.request, &permit.call().model, ids_in(ids_only));
    if request.role.filter(model).is_some() {
        let read = positional(model, "read", json!([ids, ["id"]]), json!({"context": context(permit)}));
        let read = request.clone().decide(read).await?;
        request.check_records(read.record_checks()).await?;
    }
    let asked = lookup.ask(model, method, ("ids", ids.into()), json!({name: fields, "context": context(permit)}));
    asked.await.map_err(|error| request.failure(permit.call(), error))
}
