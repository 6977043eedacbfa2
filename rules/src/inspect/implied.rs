//! Arguments that stand for written values: each is turned into those values, and checked as they are.

use serde_json::{Map, Value};

use super::arguments::ids_in;
use super::{Checked, Inspection, malformed};
use crate::condition::is_falsy;
use crate::refusal::Refusal;

impl Inspection<'_> {
    pub(super) fn values_per_record(&mut self, records: &Value) -> Checked {
        let ids = self.findings.ids.clone();
        let records = records.as_array().filter(|records| records.len() == ids.len());
        let records = records.ok_or_else(|| malformed("`vals_list`", "a list with one object for each id"))?;
        ids.into_iter().zip(records).try_for_each(|(id, values)| self.changed_values(vec![id], values))
    }

    pub(super) fn copy_values(&mut self, values: &Value) -> Checked {
        let values = if is_falsy(values) { &Map::new().into() } else { values };
        // Odoo does not tell which fields a copy takes from the original, and which from defaults.
        if !self.defaults.is_empty() {
            return Err(Refusal::bad_request("Give a copy's values in its `default` argument, not in the context."));
        }
        self.count_repeated(values, self.findings.ids.len().saturating_sub(1))?;
        for id in self.findings.ids.clone() {
            let write = self.store(self.model, None, values, None)?;
            if let Some(write) = write.and_then(|write| self.findings.writes.get_mut(write)) {
                write.copy_of = Some(id);
            }
        }
        Ok(())
    }

    /// `name_create` may also parse other fields out of the name.
    pub(super) fn new_name(&mut self, name: &Value) -> Checked {
        let text = name.as_str().ok_or_else(|| malformed("`name`", "a text"))?;
        let (model, search) = (self.model, self.role.common.searches.get(&self.model.id));
        let named = self.role.search_paths(model).map(|(path, _)| path).find(|path| !path.contains('.'));
        let own_name = self.schema.field(model, "name").map(|field| field.name.as_str()).or(named);
        let parsed = search.into_iter().flat_map(|it| &it.parses).filter(|(_, mark)| text.contains(mark.as_str()));
        let fields = own_name.into_iter().chain(parsed.map(|(field, _)| field.as_str()));
        self.new_values(&fields.map(|field| (field, name.clone())).collect())
    }

    pub(super) fn sequence(&mut self, field: &Value, start: &Value) -> Checked {
        let field = if field.is_null() { Some("sequence") } else { field.as_str() };
        let field = field.ok_or_else(|| malformed("`field_name`", "a field name"))?;
        let start =
            if start.is_null() { Some(0) } else { start.as_i64().filter(|start| i32::try_from(*start).is_ok()) };
        let numbers = start.ok_or_else(|| malformed("`offset`", "a whole number"))?..;
        let ids = self.findings.ids.clone().into_iter().zip(numbers);
        ids.into_iter().try_for_each(|(id, number)| self.changed_values(vec![id], &Value::from_iter([(field, number)])))
    }

    pub(super) fn translations(&mut self, field: &Value, translations: &Value) -> Checked {
        let field = field.as_str().ok_or_else(|| malformed("`field_name`", "a field name"))?;
        self.changed_values(self.findings.ids.clone(), &Value::from_iter([(field, translations.clone())]))
    }

    pub(super) fn recipients(&mut self, partners: &Value) -> Checked {
        let ids = ids_in(partners).ok_or_else(|| malformed("The recipients", "a list of ids"))?;
        if let Some(model) = self.schema.model("res.partner") {
            self.inside(model, ids);
        }
        Ok(())
    }
}
