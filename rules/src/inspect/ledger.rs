//! Notes the writes that a call contains, and whether one of them waits for approval.

use serde_json::{Map, Value};

use super::{Checked, Inspection};
use crate::permit::{Action, Write};
use crate::role::Rule;
use crate::schema::{Field, Kind, Model};

/// The write that carries a nested command, and its field.
pub(super) type Parent<'f> = Option<(usize, &'f Field)>;

impl Inspection<'_> {
    pub(super) fn note_write(
        &mut self,
        model: &Model,
        action: Action,
        ids: Vec<i64>,
        parent: Parent,
    ) -> Checked<Option<usize>> {
        self.count_parts(1)?;
        if self.drafting {
            return Ok(None);
        }
        // Odoo may delete a record's lines with it. Where both models have filters, they are trusted to agree.
        if action == Action::Delete && !self.role.filters.is_empty() && !self.role.is_filtered(model) {
            let schema = self.schema;
            for lines in schema.fields(model).filter(|field| field.kind == Kind::One2many && field.stored) {
                self.unfiltered(self.target(lines)?, "delete a record that may hold others")?;
            }
        }
        self.hold_method(model, action.as_str());
        let parent = parent.map(|(write, field)| (write, field.name.clone()));
        self.findings.writes.push(Write {
            model: model.name.clone(),
            action,
            ids,
            values: Map::new(),
            copy_of: None,
            parent,
        });
        Ok(Some(self.findings.writes.len() - 1))
    }

    pub(super) fn set_values(&mut self, write: Option<usize>, values: Map<String, Value>) {
        if let Some(write) = write.and_then(|write| self.findings.writes.get_mut(write)) {
            write.values = values;
        }
    }

    pub(super) fn hold_method(&mut self, model: &Model, method: &str) {
        self.hold(self.role.approvals.for_method(&model.name, method));
    }

    pub(super) fn hold(&mut self, rule: Option<&Rule>) {
        if self.findings.approval.is_none() {
            self.findings.approval = rule.cloned();
        }
    }

    /// Nothing at all will be stored. A writing call's spare defaults are drafts too, but Odoo may yet store them.
    pub(super) fn stores_nothing(&self) -> bool {
        self.drafting && self.findings.writes.is_empty()
    }
}
