//! The calls that go to Odoo as one transaction.

use std::collections::BTreeSet;

use odoo_firewall_rules::{Action, Permit, RecordCheck, Returns, Style, Write};
use odoo_firewall_store::{Change, Event};
use serde_json::Value;

use super::references::Placeholders;
use super::values::ids_in;
use crate::call::RequestContext;
use crate::odoo::OdooError;
use crate::protocol::Failure;

/// A single call, or the steps of an atomic batch.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub steps: &'a [Permit],
    pub placeholders: Placeholders,
}

/// A write in its job's list of all writes.
pub struct Planned<'a> {
    pub write: &'a Write,
    pub permit: &'a Permit,
    pub step: usize,
    /// For a nested command: the position in that list of the write that holds it, and the field.
    pub parent: Option<(usize, &'a str)>,
}

impl Planned<'_> {
    pub fn is_imported(&self) -> bool {
        self.permit.returns() == Returns::Loaded
    }

    /// The name in a row of `load` that updates the record of that name, or else creates it.
    pub fn external_id(&self) -> Option<&str> {
        let name = self.write.values.get("id")?.as_str()?;
        (self.is_imported() && self.write.ids.is_empty() && !name.is_empty()).then_some(name)
    }
}

impl<'a> Job<'a> {
    pub fn single(permit: &'a Permit) -> Self {
        Self { steps: std::slice::from_ref(permit), placeholders: Placeholders::default() }
    }

    pub fn writes(self) -> Vec<Planned<'a>> {
        let mut planned = Vec::new();
        for (step, permit) in self.steps.iter().enumerate() {
            let first = planned.len();
            planned.extend(permit.writes().iter().map(|write| {
                let parent = write.parent.as_ref().map(|(index, field)| (first + index, field.as_str()));
                Planned { write, permit, step, parent }
            }));
        }
        planned
    }

    /// The firewall's own calls for this job go the same way as the client's.
    pub fn style(self) -> Style {
        self.steps.first().map_or(Style::Positional, |permit| permit.call().style)
    }

    /// The first `approve` entry that holds one of the steps.
    pub fn approval(self) -> Option<&'a str> {
        self.steps.iter().find_map(Permit::approval)
    }

    pub fn real_ids(self, ids: &[i64]) -> Vec<i64> {
        ids.iter().copied().filter(|id| self.placeholders.is_real(*id)).collect()
    }

    /// Odoo's error as the caller may see it.
    pub fn failure(self, request: &RequestContext, step: Option<usize>, error: OdooError) -> Failure {
        match self.steps.get(step.unwrap_or_default()) {
            Some(permit) => Failure { step: self.named_step(step), ..request.failure(permit.call(), error) },
            None => Failure::upstream(&error),
        }
    }

    /// A single call has no step to name.
    pub fn named_step(self, step: Option<usize>) -> Option<usize> {
        step.filter(|_| self.steps.len() > 1)
    }

    /// Refuses records outside the role's filters. One that an earlier step creates was checked as that step.
    pub async fn check_records(self, request: &RequestContext) -> Result<(), Failure> {
        for (step, permit) in self.steps.iter().enumerate().skip(1) {
            let unaffected = permit.record_checks().iter().try_for_each(RecordCheck::require_unaffected_by_writes);
            unaffected.map_err(|refusal| Failure { step: Some(step), ..refusal.into() })?;
        }
        let by_step: Vec<_> = self.steps.iter().map(|permit| self.real_checks(permit)).collect();
        // Asking for all steps at once is enough, unless one must be blamed.
        if by_step.len() > 1 && request.check_records(&merged(by_step.concat())).await.is_ok() {
            return Ok(());
        }
        for (step, checks) in by_step.iter().enumerate() {
            let checked = request.check_records(checks).await;
            checked.map_err(|failure| Failure { step: self.named_step(Some(step)), ..failure })?;
        }
        Ok(())
    }

    fn real_checks(self, permit: &Permit) -> Vec<RecordCheck> {
        let mut checks = permit.record_checks().to_vec();
        checks.retain_mut(|check| check.keep_ids(|id| self.placeholders.is_real(id)));
        checks
    }

    pub fn event(self, request: &RequestContext, writes: Vec<Change>) -> Event {
        let mut event = Event { writes, ..request.actor().entry() };
        let mut rules: Vec<&str> = Vec::new();
        for permit in self.steps.iter().filter(|permit| is_write(permit)) {
            if rules.is_empty() {
                event.model.clone_from(&permit.call().model);
                event.method.clone_from(&permit.call().method);
                event.ids = self.real_ids(permit.ids());
            }
            if !rules.contains(&permit.rule()) {
                rules.push(permit.rule());
            }
        }
        event.rule = rules.join("; ");
        if self.steps.len() > 1 {
            let steps = self.steps.iter().map(|permit| format!("{}.{}", permit.call().model, permit.call().method));
            event.method = "batch".into();
            event.details.insert("steps".into(), steps.collect());
        }
        event
    }
}

/// One check for all those that differ only in their ids. One with no ids is about a whole model, and stays apart.
fn merged(checks: Vec<RecordCheck>) -> Vec<RecordCheck> {
    let mut groups: Vec<(RecordCheck, BTreeSet<i64>)> = Vec::new();
    for mut check in checks {
        let ids = std::mem::take(&mut check.ids);
        match groups.iter_mut().find(|(alike, all)| *alike == check && all.is_empty() == ids.is_empty()) {
            Some((_, all)) => all.extend(ids),
            None => groups.push((check, ids.into_iter().collect())),
        }
    }
    let with_ids = |(mut check, ids): (RecordCheck, BTreeSet<i64>)| {
        check.ids.extend(ids);
        check
    };
    groups.into_iter().map(with_ids).collect()
}

/// The context to send with a call of the firewall's own.
pub fn context(permit: &Permit) -> Value {
    permit.context().cloned().unwrap_or_default().into()
}

/// As the audit spells it.
pub fn action_name(action: &Action) -> &str {
    match action {
        Action::Create => "create",
        Action::Write => "write",
        Action::Delete => "delete",
        Action::Method(name) => name,
    }
}

pub fn is_write(permit: &Permit) -> bool {
    !permit.writes().is_empty()
}

/// The writes that the call itself names, in the order of the ids in its result.
fn own_writes(permit: &Permit) -> impl Iterator<Item = &Write> {
    permit.writes().iter().filter(|write| write.parent.is_none() && write.model == permit.call().model)
}

/// Whether the result names records whose ids the call does not.
pub fn creates(permit: &Permit) -> bool {
    let call = permit.call();
    let next_id = call.kwargs.get("next_id").or(call.args.get(3)).filter(|_| call.method == "web_save");
    let answers_with_another_record = next_id.is_some_and(Value::is_number);
    let is_new = |write: &Write| write.action == Action::Create || permit.returns() == Returns::Loaded;
    own_writes(permit).any(is_new) && !answers_with_another_record
}

/// Whether `{"$ref": N}` can stand for this step's record.
pub fn creates_one(permit: &Permit) -> bool {
    creates(permit) && own_writes(permit).map(|write| &write.action).eq([&Action::Create])
}

/// The id that a step created, from the ids and booleans of its result.
pub fn created_id(ids_only: &Value) -> Option<i64> {
    ids_in(ids_only).first().copied()
}
