//! Inspects a watched role's call as if it were enforced, but notes each objection and goes on.

use serde_json::Value;

use super::Inspection;
use crate::call::Call;
use crate::condition::negated;
use crate::permit::{Caller, Findings};
use crate::records::RecordCheck;
use crate::role::Role;
use crate::watch::{Grant, Observation};

impl Role {
    /// Adds what this role would have said to the findings of the stand-in that let the call pass.
    pub(super) fn observe(&self, mut call: Call, caller: Caller, passed: &mut Findings) {
        let Ok(mut inspection) = Inspection::new(self, &call, caller) else { return };
        inspection.watching = true;
        if let Err(refusal) = inspection.run(&mut call) {
            let grant = Grant::Other(format!("{}.{}", call.model, call.method));
            inspection.findings.observations.push(Observation { grant, objection: Some(refusal.to_string()) });
        }
        let Findings { mut observations, record_checks, .. } = inspection.findings;
        observations.sort_by(|one, other| one.grant.cmp(&other.grant));
        observations.dedup();
        passed.observations = observations;
        let trial = |mut check: RecordCheck| {
            let grant = if self.filter(&check.model).is_some() { Grant::Unfiltered } else { Grant::Other };
            let grant = grant(check.model.clone());
            check.tidy();
            (check.for_existing_records(), grant)
        };
        passed.trials = record_checks.into_iter().map(trial).collect();
    }
}

impl Inspection<'_> {
    /// Notes a change that is no refusal.
    pub(super) fn remark(&mut self, grant: impl FnOnce() -> Grant, change: &str) {
        if self.watching {
            let grant = grant();
            let objection = match &grant {
                Grant::Other(name) | Grant::AllFields(name) | Grant::Reveal(name) => format!("{name}: {change}"),
                _ => change.to_owned(),
            };
            self.findings.observations.push(Observation { grant, objection: Some(objection) });
        }
    }

    /// Has Odoo asked whether the call's domain matches a record that the role's filter would leave out.
    pub(super) fn try_filter(&mut self, domain: &Value) {
        let (role, model) = (self.role, self.model);
        let Some(filter) = role.filters.get(&model.id).filter(|_| self.watching) else { return };
        let searched = domain.as_array().into_iter().flatten().chain(&self.searched).cloned();
        let outside = negated(filter).into_iter().chain(searched).collect();
        let message = format!("A search matches {} records outside the filter, which would be left out.", model.name);
        let check = RecordCheck::new(&model.name, Vec::new(), outside, self.companies.clone());
        self.findings.record_checks.push(check.forbidding(role.filter_refusal(model, message)));
    }
}
