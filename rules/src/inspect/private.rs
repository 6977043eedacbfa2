//! Keeps the fields of private records from a call. Reads and searches go on without them, and the rest is refused.

use serde_json::{Value, json};

use super::arguments::Arguments;
use super::domain::prepend;
use super::path::Path;
use super::{Checked, Inspection};
use crate::method::Takes;
use crate::records::RecordCheck;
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

    /// Leaves out the private records that have a value in a field which the call sorts or groups by.
    pub(super) fn leave_out_private(&mut self, arguments: &mut Arguments) -> Checked {
        let Some(private) = &self.role.private else { return Ok(()) };
        let Some(domain) = arguments.method.parameters().enumerate().find(|(_, it)| it.takes == Takes::Domain) else {
            return Ok(());
        };
        let terms = self.private_fields.iter().flat_map(|field| match field.stored {
            true => vec!["|".into(), private.condition(&[], "!="), json!([field.name, "=", false])],
            false => vec![private.condition(&[], "!=")],
        });
        arguments.walk(domain, |domain, _| {
            prepend(terms.collect(), domain);
            Ok(())
        })
    }

    /// For a path from the call's own records, whose values cannot be told apart in the reply.
    pub(super) fn shows_no_private(&mut self, path: &Path<'a>) {
        if let Some(relations) = self.way_to_private(path) {
            self.reaching_no_private(self.model, self.findings.ids.clone(), relations);
        }
    }

    /// For records whose fields Odoo would copy, or that would stop being private.
    pub(super) fn none_private(&mut self, model: &Model, ids: &[i64]) {
        if !ids.is_empty() && self.role.private.as_ref().is_some_and(|private| private.model == model.id) {
            self.reaching_no_private(model, ids.to_vec(), &[]);
        }
    }

    pub(super) fn marker_stays(&mut self, model: &Model, ids: &[i64], is_written: impl Fn(&str) -> bool) {
        if self.role.private.as_ref().is_some_and(|private| is_written(&private.facts.marker)) {
            self.none_private(model, ids);
        }
    }

    pub(super) fn copies_no_private(&mut self, link: &Field, ids: &[i64]) {
        if let Some(private) = self.role.private.as_ref().filter(|private| private.copying_links.contains(&link.id)) {
            self.none_private(&self.schema[private.model], ids);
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
        let mut checks = self.findings.record_checks.iter_mut();
        match checks.find(|check| check.asks(&model.name, &domain, true) && check.ids.is_empty() == ids.is_empty()) {
            Some(check) => check.ids.extend(ids),
            None => {
                let check = RecordCheck::new(&model.name, ids, domain, self.companies.clone());
                self.findings.record_checks.push(check.forbidding(self.role.reaches_private_record()));
            }
        }
    }
}
