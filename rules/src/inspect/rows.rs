//! Row limits. A script that asked for everything gets all of it or an error, never a part.

use serde_json::Value;

use super::arguments::Arguments;
use super::{Checked, Inspection, malformed};
use crate::condition::is_falsy;
use crate::method::Takes;
use crate::policy::Limits;
use crate::watch::Grant;

impl Inspection<'_> {
    /// Asks Odoo for one row more than the client may get, which tells whether there are more.
    pub(super) fn limit(&mut self, limit: &mut Value, others: &Arguments) -> Checked {
        let Limits { default_rows, max_rows, .. } = self.role.limits;
        if !is_falsy(others.of(Takes::CountOnly)) {
            return Ok(());
        }
        let is_absent = others.given(Takes::Limit).is_none();
        let asked = match &*limit {
            _ if is_absent => others.method.default_limit,
            none if is_falsy(none) => None,
            Value::String(digits) => Some(digits.parse().map_err(|_| not_a_limit())?).filter(|rows| *rows > 0),
            number => Some(number.as_u64().or_else(|| whole(number)).ok_or_else(not_a_limit)?),
        };
        // A loop that pages by `limit` would take a shorter page for the last one.
        self.cap.cuts &= self.caller.paging || asked.is_none();
        self.cap.rows = match asked {
            Some(rows) if rows <= max_rows && !self.caller.paging => return Ok(()),
            Some(rows) => rows.min(max_rows),
            None if self.cap.cuts && (limit.is_null() || *limit == false) => default_rows.min(max_rows),
            None => max_rows,
        };
        let filters_late = || self.role.common.facts.filtered_after_limit.contains(&self.model.name);
        if self.cap.rows < Limits::UNBOUNDED && (self.cap.cuts || !filters_late()) {
            *limit = (self.cap.rows + 1).into();
        }
        Ok(())
    }

    /// The ids that the method works on.
    pub(super) fn own_records(&mut self, ids: Vec<i64>) -> Checked {
        let (role, count) = (self.role, ids.len() as u64);
        if count > role.limits.max_rows {
            self.object(Grant::Rows(count), role.too_many_rows(false))?;
        }
        if let Some(catalogue) = role.catalogues.get(&self.model.id) {
            self.matching(self.model, ids.clone(), catalogue);
        }
        if role.is_filtered(self.model) {
            self.inside(self.model, ids.clone());
        }
        self.findings.ids = ids;
        Ok(())
    }
}

/// Some clients have only floats.
fn whole(number: &Value) -> Option<u64> {
    number.as_f64().filter(|rows| rows.fract() == 0.0 && *rows > 0.0).map(|rows| rows as u64)
}

fn not_a_limit() -> crate::Refusal {
    malformed("`limit`", "a whole number, 0 or more")
}
