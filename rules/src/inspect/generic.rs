//! A generic method: hands each argument to the walker for its kind, and puts the result's shape together.

use serde_json::Value;

use super::arguments::{Arguments, ids_in};
use super::{Checked, Inspection, malformed};
use crate::call::Call;
use crate::condition::{as_list, is_falsy};
use crate::method::{Access, Gives, Method, Takes};
use crate::permit::Action;
use crate::refusal::{Code, Refusal};
use crate::reply::{Count, Object, Shape};
use crate::role::Rule;

impl Inspection<'_> {
    pub(super) fn generic(&mut self, method: &'static Method, call: &mut Call) -> Checked<Option<(Rule, Shape)>> {
        if let Some(other) = &method.replaced_by {
            let message = format!("Odoo {} has no `{}`. Use `{other}`.", self.schema.version(), method.name);
            return Err(Refusal::new(Code::MethodNotAllowed, message));
        }
        let rule = self.granting_rule(method)?;
        // An onchange is meant to store nothing, but it runs the same code as a write does.
        if method.result.is_onchange() {
            self.may(Access::Write, self.model)?;
        }
        let mut arguments = Arguments::bind(method, call)?;
        if self.caller.readable_fields.is_none()
            && arguments.has(Takes::Fields)
            && is_falsy(arguments.of(Takes::Fields))
        {
            return Ok(None);
        }
        self.call_context(arguments.call, true)?;
        self.own_records(arguments.ids()?)?;
        for parameter in method.parameters().enumerate() {
            arguments.walk(parameter, |value, others| self.argument(parameter.1.takes, value, others))?;
        }
        self.sorts_no_private(&mut arguments)?;
        if matches!(method.result, Gives::Values | Gives::Onchange) || arguments.has(Takes::CopyValues) {
            self.none_private(self.model, &self.findings.ids.clone());
        }
        if !matches!(method.access, Access::Read | Access::Anyone) {
            self.whole_method(&arguments)?;
            // The write has happened by the time that rows are counted, so an error would mislead.
            self.cap.cuts = true;
            self.cap.rows = u64::MAX;
        }
        self.unused_defaults()?;
        Ok(Some((rule, self.result(method))))
    }

    fn argument(&mut self, takes: Takes, value: &mut Value, others: &Arguments) -> Checked {
        let model = self.model;
        match takes {
            Takes::Plain | Takes::DescribedFields => Ok(()),
            // Read by the walker of the argument that each belongs to.
            Takes::CountOnly | Takes::SequenceStart | Takes::ImportRows => Ok(()),
            Takes::Domain => self.own_domain(value),
            Takes::SideDomain => self.side_domain(value),
            Takes::SearchText => self.search_text(value, others.given(Takes::SearchOperator)),
            Takes::SearchOperator => self.search_operator(value),
            Takes::Limit => self.limit(value, others),
            Takes::Order => self.own_order(value),
            Takes::Fields => self.fields_or_all(value),
            Takes::FieldNames => self.field_list(value).map(drop),
            Takes::Field => self.named_fields(value),
            Takes::HierarchyField if others.has(Takes::Order) => self.hierarchy_field(value),
            Takes::HierarchyField => self.in_own_order(model).and_then(|()| self.hierarchy_field(value)),
            Takes::Specification => self.own_specification(value, others.method),
            Takes::OnchangeFields => self.onchange_fields(value),
            Takes::OtherId => {
                let ids = ids_in(value).ok_or_else(|| malformed("`next_id`", "an id"))?;
                self.inside(model, ids);
                Ok(())
            }
            Takes::ExportColumns => self.export_columns(value),
            Takes::Groupings => self.groupings(value, others.method.result),
            Takes::Aggregates => self.aggregates(value),
            Takes::AggregatesOrAll => self.aggregates_or_all(value),
            Takes::Having => self.having(value),
            Takes::GroupOrder => self.group_order(value),
            Takes::ExpandGroups => self.expand_groups(value, others.of(Takes::AggregatesOrAll)),
            Takes::Unfold => self.unfold(value),
            Takes::OpeningInfo => self.opening_info(value),
            Takes::GroupSpecifications => self.group_specifications(value),
            Takes::ProgressBar => self.progress_bar(value),
            Takes::PanelField => self.panel_field(value),
            Takes::PanelDomain => self.panel_domain(value, others.of(Takes::PanelField)),
            Takes::PanelHierarchy => self.panel_hierarchy(value, others.of(Takes::PanelField)),
            Takes::PanelGrouping => self.panel_grouping(value, others.of(Takes::PanelField)),
            Takes::DraftValues => self.draft_values(value),
            Takes::DraftRecords => as_list(value).iter().try_for_each(|values| self.draft_values(values)),
            Takes::NewValues => self.new_values(value),
            Takes::SavedValues if self.findings.ids.is_empty() => self.new_values(value),
            Takes::ChangedValues | Takes::SavedValues => self.changed_values(self.findings.ids.clone(), value),
            Takes::ValuesPerRecord => self.values_per_record(value),
            Takes::CopyValues => self.copy_values(value),
            Takes::NewName => self.new_name(value),
            Takes::SequenceField => self.sequence(value, others.of(Takes::SequenceStart)),
            Takes::Translations => self.translations(others.of(Takes::Field), value),
            Takes::ImportColumns => self.import(value, others.of(Takes::ImportRows)),
            Takes::Recipients => self.recipients(value),
        }
    }

    /// The write of a method whose arguments hold no values.
    fn whole_method(&mut self, arguments: &Arguments) -> Checked {
        let (method, model, ids) = (arguments.method, self.model, self.findings.ids.clone());
        self.hold_method(model, &method.name);
        if method.access == Access::Delete {
            self.note_write(model, Action::Delete, ids, None)?;
        } else if !method.sets.is_empty() {
            let sets = method.sets.iter().filter(|(name, _)| self.schema.field(model, name).is_some());
            self.changed_values(ids, &sets.map(|(name, value)| (name.clone(), value.clone())).collect())?;
        } else if self.findings.writes.is_empty() {
            let values = if method.access == Access::Call { arguments.by_name().collect() } else { Default::default() };
            let write = self.note_write(model, Action::Method(method.name.clone()), ids, None)?;
            self.set_values(write, values);
        }
        Ok(())
    }

    fn result(&mut self, method: &Method) -> Shape {
        let model = self.model;
        let page = |key, rows| Object::default().with(key, rows).with("length", Shape::Any).into();
        let onchange = || Object::default().with("value", Shape::Values(model.id)).with("warning", Shape::Messages);
        match method.result {
            Gives::Plain => Shape::Any,
            Gives::Ids => Shape::list(Count::Rows, Shape::Any),
            Gives::Records => Shape::list(Count::Rows, self.take_record()),
            Gives::Page => page("records", Shape::list(Count::Rows, self.take_record())),
            Gives::Label => self.own_label(),
            Gives::Labels => Shape::list(Count::Rows, self.own_label()),
            Gives::Groups => Shape::list(Count::Rows, self.group()),
            Gives::GroupTuples => Shape::list(Count::Rows, self.group_tuple()),
            Gives::GroupSets => Shape::list(Count::Not, Shape::list(Count::Rows, self.group())),
            Gives::GroupPage => page("groups", Shape::list(Count::Rows, self.group_tree())),
            Gives::ProgressBar => Shape::Keyed,
            Gives::Panel => Object::open().with("values", Shape::list(Count::Rows, self.take_record())).into(),
            Gives::Export => {
                let row = Shape::Tuple(std::mem::take(&mut self.columns));
                Object::default().with("datas", Shape::list(Count::Rows, row)).into()
            }
            Gives::Values => Shape::Values(model.id),
            Gives::Onchange => onchange().into(),
            Gives::Onchanges => Shape::list(Count::Rows, onchange()),
            Gives::FieldNames => Shape::FieldNames(model.id),
            Gives::Models => Shape::Models,
            Gives::Messages => Shape::Messages,
            Gives::Reduced => Shape::Reduced,
        }
    }

    pub(super) fn take_record(&mut self) -> Object {
        self.record.take().unwrap_or_else(Object::record)
    }
}
