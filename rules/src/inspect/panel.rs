//! The search panel, which lists a field's values and searches the model behind it.

use serde_json::Value;

use super::{Checked, Inspection, malformed};
use crate::condition::is_falsy;
use crate::method::Access;
use crate::refusal::Refusal;
use crate::reply::{Object, Shape};
use crate::schema::{Field, LABEL, Model};
use crate::watch::Grant;

impl<'a> Inspection<'a> {
    pub(super) fn panel_field(&mut self, name: &Value) -> Checked {
        let field = self.listed_field(self.model, name)?;
        let mut value = Object::open();
        if let Some(target) = self.schema.target(field) {
            self.may(Access::Read, target)?;
            self.unfiltered(target, "list them in a search panel")?;
            self.in_own_order(target)?;
            if let Some(parent) = self.schema.field(target, "parent_id") {
                self.usable(parent, "followed")?;
            }
            if self.role.masked_label(target).is_some() {
                value.push(LABEL, Shape::Label(target.id));
            }
        }
        self.record = Some(value);
        Ok(())
    }

    /// Odoo follows each value's parents to the top, and never stops where they form a circle.
    pub(super) fn panel_hierarchy(&mut self, hierarchize: &Value, field: &Value) -> Checked {
        let target = self.schema.target(self.listed_field(self.model, field)?);
        let Some(target) = target.filter(|_| hierarchize.is_null() || !is_falsy(hierarchize)) else { return Ok(()) };
        let has = |name| self.schema.field(target, name).is_some();
        // With `parent_path`, Odoo refuses to make a circle.
        if !has("parent_id") || has("parent_path") || self.role.common.facts.acyclic_models.contains(&target.name) {
            return Ok(());
        }
        Err(Refusal::bad_request(format!(
            "The parents of {} can form a circle, on which Odoo never answers this call. Pass `hierarchize` as false.",
            target.name
        )))
    }

    pub(super) fn panel_domain(&mut self, domain: &mut Value, field: &Value) -> Checked {
        if is_falsy(domain) {
            return Ok(());
        }
        let field = self.listed_field(self.model, field)?;
        self.domain(self.target(field)?, domain)
    }

    /// The grouping's value comes back as each entry's `group_name`.
    pub(super) fn panel_grouping(&mut self, grouping: &Value, field: &Value) -> Checked {
        if is_falsy(grouping) {
            return Ok(());
        }
        let field = self.listed_field(self.model, field)?;
        let grouping = self.listed_field(self.target(field)?, grouping)?;
        let Some(target) = self.schema.target(grouping) else { return Ok(()) };
        self.unfiltered(target, "group by them")?;
        self.role.masked_label(target).map_or(Ok(()), |label| self.usable(label, "grouped by"))
    }

    fn listed_field(&mut self, model: &Model, name: &Value) -> Checked<&'a Field> {
        let field = self.field(model, name.as_str().ok_or_else(|| malformed("A search panel's field", "a name"))?)?;
        if self.role.is_private(field) {
            self.object(Grant::Other(self.schema.full_name(field)), self.role.reaches_private_record())?;
        }
        self.usable(field, "listed in a search panel").map(|()| field)
    }
}
