//! Decides each step of a batch before any has run.

use odoo_firewall_rules::{Call, Code, Permit, Refusal};

use crate::call::RequestContext;
use crate::protocol::Failure;
use crate::write::job::{Job, creates_one};
use crate::write::references::{Placeholders, substitute};

const MOST_STEPS: usize = 1000;

pub struct Checked {
    pub permits: Vec<Permit>,
    placeholders: Placeholders,
}

impl Checked {
    pub async fn decide(request: &mut RequestContext, operations: &[Call]) -> Result<Self, Failure> {
        if operations.len() > MOST_STEPS {
            let message = format!("A batch has at most {MOST_STEPS} operations. Split it, or create records by lists.");
            return Err(Failure::refused(Code::TooLarge, message));
        }
        let mut checked = Self { permits: Vec::new(), placeholders: Placeholders::avoiding(operations) };
        for (step, operation) in operations.iter().enumerate() {
            let permit = checked.decide_next(request, operation).await;
            checked.permits.push(permit.map_err(|failure| Failure { step: Some(step), ..failure })?);
        }
        Ok(checked)
    }

    pub fn job(&self) -> Job<'_> {
        Job { steps: &self.permits, placeholders: self.placeholders }
    }

    async fn decide_next(&self, request: &mut RequestContext, operation: &Call) -> Result<Permit, Failure> {
        let call = substitute(operation, &|step| {
            let is_made = self.permits.get(step).is_some_and(creates_one);
            self.placeholders.id_of(step).filter(|_| is_made).ok_or_else(|| {
                let message =
                    format!(r#"{{"$ref": {step}}} must name an earlier step that creates exactly one record."#);
                Refusal::new(Code::BadRequest, message)
            })
        })?;
        let permit = request.decide(call).await?;
        let writes = permit.writes().iter();
        let records = writes.clone().map(|write| (&write.model, write.ids.as_slice()));
        let sources = writes.map(|write| (&write.model, write.copy_of.as_slice()));
        let checks = permit.record_checks().iter().map(|check| (&check.model, check.ids.as_slice()));
        records.chain(sources).chain(checks).try_for_each(|(model, ids)| self.check_model(model, ids))?;
        Ok(permit)
    }

    /// On another model the new id would name a record that nobody has checked or read beforehand.
    fn check_model(&self, model: &str, ids: &[i64]) -> Result<(), Failure> {
        let made = ids.iter().filter_map(|id| self.placeholders.step_of(*id));
        let mut made = made.filter_map(|step| Some((step, &self.permits.get(step)?.call().model)));
        match made.find(|(_, made)| *made != model) {
            Some((step, made)) => Err(Failure::bad_request(format!(
                r#"{{"$ref": {step}}} is a record of {made}, but stands where one of {model} is needed."#
            ))),
            None => Ok(()),
        }
    }
}
