//! What the store is told about reads, and about the calls of a watched role.

use odoo_firewall_rules::{Grant, Observation, Permit};
use serde_json::json;

use super::context::RequestContext;
use crate::audit::Actor;
use crate::protocol::{Answer, Failure};

impl RequestContext {
    pub fn actor(&self) -> Actor<'_> {
        Actor {
            origin: &self.origin,
            policy: self.rules.policy(),
            identity: Some(&self.identity),
            role: Some(&self.role),
        }
    }

    /// For a role that asks for it, and for an export that leaves external ids behind. A read that cannot be recorded
    /// is not delivered. `answer` is `None` before the call.
    pub async fn record_read(&self, permit: &Permit, answer: Option<&Answer>) -> Result<(), Failure> {
        if self.role.audits_reads() || !permit.given_external_ids().is_empty() {
            self.app.store.record(self.actor().read(permit, answer)).await.map_err(|error| Failure::store(&error))?;
        }
        Ok(())
    }

    /// A trial that Odoo does not answer stops nothing: watching never breaks a call.
    pub(super) async fn record_observations(&self, permit: &Permit) {
        permit.observations().iter().for_each(|observation| self.observe(observation));
        for (check, grant) in permit.trials() {
            if let Ok(Err(refusal)) = self.verdict(check).await {
                self.observe(&Observation { grant: grant.clone(), objection: Some(refusal.to_string()) });
            }
        }
    }

    /// Only a result shows how many rows a watched call needs.
    pub(super) fn record_rows(&self, answer: &Answer) {
        let (rows, most) = (answer.rows as u64, self.role.limits().max_rows);
        if self.role.watched() && rows > 0 {
            let objection = (rows > most).then(|| format!("[too_many_rows] A result has more than {most} rows."));
            // Rounding keeps the distinct observations few.
            let grant = Grant::Rows(rows.next_multiple_of(10_u64.pow(rows.ilog10())));
            self.observe(&Observation { grant, objection });
        }
    }

    fn observe(&self, observation: &Observation) {
        self.app.store.observe(self.role.name(), json!(observation).to_string());
    }
}
