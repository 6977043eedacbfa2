//! Keeps the fields of private records from a call. Reads and filters go on without them, and the rest is refused.

use serde_json::{Value, json};

use super::arguments::Arguments;
use super::domain::{join, prepend};
use super::path::Path;
use super::{Checked, Inspection};
use crate::hiding::inverse_of;
use crate::method::Takes;
use crate::records::RecordCheck;
use crate::refusal::Refusal;
use crate::reply::{Object, Shape};
use crate::schema::{Field, Kind, Model};
use crate::watch::Grant;

impl<'a> Inspection<'a> {
    /// Has the reply's filter blank the private fields. It goes by the marker, so Odoo is asked for that too.
    pub(super) fn blank_private(&mut self, record: &mut Object, names: &mut Value) {
        let Some(private) = self.role.private.as_ref().filter(|private| private.model == self.model.id) else { return };
        let mut has_any = false;
        for member in &mut record.members {
            if self.schema.field(self.model, member.name()).is_some_and(|field| self.role.is_private(field)) {
                member.shape = Shape::Private(std::mem::take(&mut member.shape).into());
                has_any = true;
            }
        }
        let marker = private.facts.marker.as_str();
        if has_any {
            self.remark(|| Grant::AllFields(private.facts.link.clone()), "Private contacts would be blanked.");
        }
        if let Some(names) = names.as_array_mut().filter(|names| has_any && names.iter().all(|name| name != marker)) {
            names.push(marker.into());
            record.push(marker, Shape::Dropped);
        }
    }

    /// What must hold beside a condition on this path, so that no private record matches by a private field.
    pub(super) fn guard_for_private(&mut self, model: &Model, path: &Path<'a>) -> Option<Value> {
        let (private, relations) = (self.role.private.as_ref()?, self.way_to_private(path)?);
        if relations.iter().all(|field| field.kind == Kind::Many2one) {
            return Some(private.condition(relations, "!="));
        }
        // Along a to-many field, two conditions need not speak of the same record.
        self.reaching_no_private(model, Vec::new(), relations);
        None
    }

    /// For a path that a call sorts, groups or computes by.
    pub(super) fn without_private(&mut self, path: &Path<'a>) {
        match (self.way_to_private(path), &self.role.private) {
            (Some([]), Some(private)) if !self.private_fields.iter().any(|field| field.id == path.last.id) => {
                self.private_fields.extend(path.fields().find(|field| private.fields.contains(&field.id)));
            }
            (Some([_, ..]), _) => self.shows_no_private(path),
            _ => {}
        }
    }

    /// Refuses a call whose domain takes in a private record with a value in a field that it sorts or groups by. The
    /// domain leaves such records out too, in case one comes to match after Odoo was asked.
    pub(super) fn sorts_no_private(&mut self, arguments: &mut Arguments) -> Checked {
        let (role, model) = (self.role, self.model);
        let Some(private) = role.private.as_ref().filter(|_| !self.private_fields.is_empty()) else { return Ok(()) };
        let Some(domain) = arguments.method.parameters().enumerate().find(|(_, it)| it.takes == Takes::Domain) else {
            return Ok(());
        };
        let have_values = self.private_fields.iter().map(|field| vec![has_value(field)]).collect();
        let sorted = join("&", vec![vec![private.condition(&[], "=")], join("|", have_values)]);
        let context = arguments.call.kwargs.get("context").filter(|it| it.is_object()).cloned().unwrap_or(json!({}));
        arguments.walk(domain, |domain, _| {
            let taken_in = sorted.iter().chain(domain.as_array().into_iter().flatten()).cloned().collect();
            let check = RecordCheck::new(&model.name, Vec::new(), taken_in, None).repeating_search(context);
            self.findings.record_checks.push(check.forbidding(role.sorts_private_record()));
            let others = self.private_fields.iter().flat_map(|field| match field.stored {
                true => vec!["|".into(), private.condition(&[], "!="), json!([field.name, "=", false])],
                false => vec![private.condition(&[], "!=")],
            });
            prepend(others.collect(), domain);
            Ok(())
        })
    }

    /// For a name that Odoo itself compares with these private fields. A refusal that went by the text would confirm a
    /// guess, so this asks whether any private record has such a value. `no_address`: the whole value is compared, with
    /// texts that hold no "@".
    pub(super) fn looks_up_no_private(&mut self, fields: &[&Field], no_address: bool) {
        let Some(private) = &self.role.private else { return };
        for field in fields {
            let mut domain = vec![private.condition(&[], "="), has_value(field)];
            domain.extend((no_address && field.stored).then(|| json!([field.name, "not like", "@"])));
            self.no_record_matches(&self.schema[private.model], Vec::new(), domain, self.role.names_private_record());
        }
    }

    /// For a path from the call's own records, whose values cannot be told apart in the reply.
    pub(super) fn shows_no_private(&mut self, path: &Path<'a>) {
        if let Some(relations) = self.way_to_private(path) {
            self.reaching_no_private(self.model, self.findings.ids.clone(), relations);
        }
    }

    /// For records whose fields Odoo would copy, or that would stop being private. Odoo copies as superuser, from
    /// records that the caller's search does not find, so each must be found, and found not to be private.
    pub(super) fn none_private(&mut self, model: &Model, ids: &[i64]) {
        if !ids.is_empty()
            && let Some(check) = self.check_for_open_records(model, false)
        {
            check.ids.extend(ids);
        }
    }

    /// The same for a record that an import names by its external id.
    pub(super) fn external_id_not_private(&mut self, model: &Model, external_id: &str) {
        if let Some(check) = self.check_for_open_records(model, true) {
            check.external_ids.push(external_id.to_owned());
        }
    }

    /// The same for a record that Odoo searches for as the caller. The same import could give its name to any record.
    pub(super) fn none_private_by_name(&mut self, model: &Model) {
        if let Some(private) = self.role.private.as_ref().filter(|private| private.model == model.id) {
            let domain = vec![private.condition(&[], "=")];
            self.no_record_matches(model, Vec::new(), domain, self.role.names_private_record());
        }
    }

    fn check_for_open_records(&mut self, model: &Model, by_external_id: bool) -> Option<&mut RecordCheck> {
        let domain = vec![self.role.private.as_ref().filter(|it| it.model == model.id)?.condition(&[], "!=")];
        let checks = &mut self.findings.record_checks;
        let fits = |it: &RecordCheck| it.asks(&model.name, &domain, false) && it.ids.is_empty() == by_external_id;
        let position = checks.iter().position(fits).unwrap_or(checks.len());
        if position == checks.len() {
            let check = RecordCheck::new(&model.name, Vec::new(), domain, self.companies.clone());
            checks.push(check.or_else(self.role.reaches_private_record()));
        }
        checks.get_mut(position)
    }

    pub(super) fn is_copying_link(&self, link: &Field) -> bool {
        self.role.private.as_ref().is_some_and(|private| private.copying_links.contains(&link.id))
    }

    /// Whether writing this field would open a private record, or give it lines that copy its fields.
    pub(super) fn exposes_holder(&self, field: &Field) -> bool {
        self.role.private.as_ref().is_some_and(|private| {
            field.name == private.facts.marker
                || inverse_of(self.schema, field).is_some_and(|link| self.is_copying_link(link))
        })
    }

    pub(super) fn copies_no_private(&mut self, link: &Field, ids: &[i64]) {
        if let Some(target) = self.schema.target(link).filter(|_| self.is_copying_link(link)) {
            self.none_private(target, ids);
        }
    }

    /// The relations before the path's first private field, if it has one.
    fn way_to_private<'p>(&self, path: &'p Path<'a>) -> Option<&'p [&'a Field]> {
        let private = self.role.private.as_ref()?;
        path.relations.get(..path.fields().position(|field| private.fields.contains(&field.id))?)
    }

    /// Odoo is asked first. With no ids, the question is about the whole model.
    fn reaching_no_private(&mut self, model: &Model, ids: Vec<i64>, relations: &[&Field]) {
        let Some(private) = &self.role.private else { return };
        let domain = vec![private.condition(relations, "=")];
        self.no_record_matches(model, ids, domain, self.role.reaches_private_record());
    }

    fn no_record_matches(&mut self, model: &Model, ids: Vec<i64>, domain: Vec<Value>, refusal: Refusal) {
        let mut checks = self.findings.record_checks.iter_mut();
        match checks.find(|check| check.asks(&model.name, &domain, true) && check.ids.is_empty() == ids.is_empty()) {
            Some(check) => check.ids.extend(ids),
            None => {
                let check = RecordCheck::new(&model.name, ids, domain, self.companies.clone());
                self.findings.record_checks.push(check.forbidding(refusal));
            }
        }
    }
}

/// Odoo cannot be asked about a field that it does not store, so that counts as filled.
fn has_value(field: &Field) -> Value {
    json!([if field.stored { field.name.as_str() } else { "id" }, "!=", false])
}
