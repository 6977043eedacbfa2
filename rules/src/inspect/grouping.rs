//! Groupings, aggregates, and what else the `read_group` family takes.

use serde_json::Value;

use super::arguments::names_in;
use super::domain::not_a_domain;
use super::order::terms;
use super::path::is_word;
use super::{Checked, Inspection, MAX_DEPTH, malformed, too_deep};
use crate::condition::{Leaf, as_list, is_falsy};
use crate::method::Gives;
use crate::refusal::{Code, Refusal};
use crate::reply::{Count, Object, Shape};
use crate::schema::Kind;

const COUNT: &str = "__count";
/// PostgreSQL selects no more columns than this.
const MAX_COLUMNS: usize = 1664;

/// What the arguments have said about the groups of the result.
#[derive(Default)]
pub(super) struct Groups {
    keys: Vec<(String, Shape)>,
    aggregates: Vec<(String, Shape)>,
    /// Each grouping and then each aggregate, as often as it was asked for.
    columns: Object,
    /// By grouping: the fields to read of the record that a group stands for.
    key_records: Vec<(String, Shape)>,
}

impl Inspection<'_> {
    /// One grouping, a list of them, or a list of such lists.
    pub(super) fn groupings(&mut self, groupings: &Value, result: Gives) -> Checked {
        for set in as_list(groupings) {
            for grouping in names_in(set, "The groupings")? {
                let shape = self.grouping(grouping, result == Gives::ProgressBar)?;
                self.groups.columns.push(grouping, shape.clone());
                if self.groups.keys.iter().all(|(key, _)| key != grouping) {
                    self.groups.keys.push((grouping.to_owned(), shape));
                } else if result == Gives::GroupPage {
                    return Err(malformed("The groupings", "different from each other"));
                }
                if self.groups.keys.len() > MAX_DEPTH {
                    return Err(too_deep());
                }
            }
        }
        Ok(())
    }

    /// A label that becomes a key of the result cannot be replaced there.
    fn grouping(&mut self, grouping: &str, label_is_key: bool) -> Checked<Shape> {
        let (path, granularity) = grouping.split_once(':').map_or((grouping, None), |(path, rest)| (path, Some(rest)));
        let field = self.plain_path(self.model, path, "grouped by")?.last;
        // Odoo 14 ignores a granularity on other fields, and then puts their labels under another key.
        let is_dated = matches!(field.kind, Kind::Date | Kind::Datetime | Kind::Properties);
        if granularity.is_some_and(|granularity| !(is_dated && is_word(granularity))) {
            return Err(malformed("A grouping", "a field, with a granularity if it is a date, such as \"date:month\""));
        }
        // Groups come in the order of their keys.
        self.sorted_by(self.model, path)?;
        let labelled = if field.name == "id" { Some(&self.schema[field.model]) } else { self.schema.target(field) };
        let Some(labelled) = labelled else { return Ok(Shape::Any) };
        if label_is_key || field.kind.is_to_many() {
            self.unfiltered(labelled, "group by them")?;
        }
        if let Some(label) = self.role.masked_label(labelled).filter(|_| label_is_key) {
            self.usable(label, "grouped by")?;
        }
        Ok(self.related(Kind::Many2one, labelled, None))
    }

    /// Before 17, no aggregates meant one for each stored number.
    pub(super) fn aggregates_or_all(&mut self, aggregates: &mut Value) -> Checked {
        if is_falsy(aggregates) {
            let numbers = self.schema.fields(self.model).filter(|it| matches!(it.kind, Kind::Integer | Kind::Number));
            let visible = numbers.filter(|field| field.stored && self.role.sees_whole(field));
            *aggregates = visible.map(|field| field.name.as_str()).chain([COUNT]).collect();
        }
        self.aggregates(aggregates)
    }

    pub(super) fn aggregates(&mut self, aggregates: &Value) -> Checked {
        let aggregates = names_in(aggregates, "The aggregates")?;
        require_few(aggregates.len(), "aggregates")?;
        for aggregate in aggregates {
            let (name, function) = self.aggregate(aggregate)?;
            // One of these holds a whole column.
            let is_column = function.is_some_and(|it| it.to_lowercase().starts_with("array_agg") || it == "recordset");
            let shape = if is_column { Shape::list(Count::Nested, Shape::Any) } else { Shape::Any };
            self.groups.columns.push(aggregate, shape.clone());
            if function.is_some() {
                let spellings = [aggregate.to_owned(), aggregate.replace(":recordset", ":array_agg"), name.to_owned()];
                self.groups.aggregates.extend(spellings.map(|spelling| (spelling, shape.clone())));
            }
        }
        Ok(())
    }

    /// Checks `field`, `field:function` or `alias:function(field)`, and gives the name and the function.
    fn aggregate<'t>(&mut self, aggregate: &'t str) -> Checked<(&'t str, Option<&'t str>)> {
        let (name, call) = aggregate.split_once(':').map_or((aggregate, None), |(name, call)| (name, Some(call)));
        let inner = call.and_then(|call| call.strip_suffix(')')?.split_once('('));
        let (function, field) = inner.map_or((call, name), |(function, field)| (Some(function), field));
        if !(is_word(name) && is_word(field) && function.is_none_or(is_word)) {
            return Err(malformed("An aggregate", "such as \"amount:sum\" or \"total:sum(amount)\""));
        }
        if aggregate == COUNT {
            return Ok((name, None));
        }
        let field = self.plain_path(self.model, field, "aggregated")?.last;
        if field.kind.is_to_many() && function.is_some() {
            self.unfiltered(self.target(field)?, "aggregate them")?;
        }
        // An order could otherwise name the hidden field and pass as the alias.
        if let Some(namesake) = self.schema.field(self.model, name) {
            self.usable(namesake, "an aggregate's alias")?;
        }
        Ok((name, function))
    }

    pub(super) fn having(&mut self, having: &Value) -> Checked {
        if is_falsy(having) {
            return Ok(());
        }
        for term in having.as_array().ok_or_else(not_a_domain)?.iter().filter(|term| !term.is_string()) {
            self.aggregate(Leaf::of(term).ok_or_else(not_a_domain)?.path)?;
        }
        Ok(())
    }

    pub(super) fn group_order(&mut self, order: &Value) -> Checked {
        let terms = terms(order)?;
        require_few(terms.len(), "terms in its order")?;
        for term in terms {
            let is_alias = self.groups.aggregates.iter().any(|(name, _)| name == term.path);
            let is_field = self.schema.field(self.model, term.path).is_some();
            if !is_field && is_word(term.path) && (is_alias || term.path.ends_with("_count")) {
                continue;
            }
            if term.has_function {
                self.plain_path(self.model, term.path, "sorted on")?;
            } else {
                self.sorted_by(self.model, term.path)?;
            }
        }
        Ok(())
    }

    /// Before 17, `expand` added each group's records, with the aggregates as their fields.
    pub(super) fn expand_groups(&mut self, expand: &Value, aggregates: &Value) -> Checked {
        if !is_falsy(expand) {
            let mut fields = as_list(aggregates).iter().filter(|name| *name != COUNT).cloned().collect();
            let records = Shape::list(Count::Nested, self.field_list(&mut fields)?);
            let page = Object::default().with("records", records).with("length", Shape::Any);
            self.groups.aggregates.push(("__data".to_owned(), page.into()));
        }
        Ok(())
    }

    /// The records of an unfolded group end in the model's own order.
    pub(super) fn unfold(&mut self, unfold: &Value) -> Checked {
        if is_falsy(unfold) { Ok(()) } else { self.in_own_order(self.model) }
    }

    pub(super) fn opening_info(&mut self, groups: &mut Value) -> Checked {
        if is_falsy(groups) {
            return Ok(());
        }
        self.in_own_order(self.model)?;
        let wrong = || malformed("`opening_info`", "a list of objects");
        for group in groups.as_array_mut().ok_or_else(wrong)? {
            for (key, value) in group.as_object_mut().ok_or_else(wrong)? {
                match key.as_str() {
                    "progressbar_domain" => self.domain(self.model, value)?,
                    "groups" => self.deeper(|it| it.opening_info(value))?,
                    "value" | "folded" | "limit" | "offset" => {}
                    _ => return Err(wrong()),
                }
            }
        }
        Ok(())
    }

    pub(super) fn group_specifications(&mut self, specifications: &mut Value) -> Checked {
        if is_falsy(specifications) {
            return Ok(());
        }
        let wrong = || malformed("`groupby_read_specification`", "an object of specifications");
        for (name, specification) in specifications.as_object_mut().ok_or_else(wrong)? {
            let target = self.target(self.field(self.model, name)?)?;
            let record = self.specification(target, specification, &format!("{name}."))?;
            let shape = self.related(Kind::Many2one, target, Some(record));
            self.groups.key_records.push((name.clone(), shape));
        }
        Ok(())
    }

    /// Its `colors` are a list of guesses at the field's values.
    pub(super) fn progress_bar(&mut self, bar: &Value) -> Checked {
        let field = bar.get("field").and_then(Value::as_str);
        self.grouping(field.ok_or_else(|| malformed("`progress_bar`", "an object with a `field`"))?, true).map(drop)
    }

    /// A group's other keys are counts and domains, which repeat what the arguments said.
    pub(super) fn group(&self) -> Object {
        self.group_of(self.groups.keys.iter())
    }

    pub(super) fn group_tuple(&mut self) -> Shape {
        Shape::Columns(Box::new(std::mem::take(&mut self.groups.columns)))
    }

    fn group_of<'g>(&'g self, keys: impl Iterator<Item = &'g (String, Shape)>) -> Object {
        // An alias may repeat a grouping's name, and must not take the place of its label's treatment.
        let is_key = |name: &String| self.groups.keys.iter().any(|(key, _)| key == name);
        keys.chain(self.groups.aggregates.iter().filter(|(name, _)| !is_key(name)))
            .fold(Object::open(), |group, (name, shape)| group.with(name, shape.clone()))
    }

    /// `web_read_group` nests one level for each grouping, with records at the last.
    pub(super) fn group_tree(&mut self) -> Object {
        let mut below = ("__records", Shape::list(Count::Nested, self.take_record()));
        let mut levels = self.groups.keys.iter().rev().peekable();
        loop {
            let key = levels.next();
            let is_top = levels.peek().is_none();
            let mut group = if is_top { self.group() } else { self.group_of(key.into_iter()) }.with(below.0, below.1);
            let record = self.groups.key_records.iter().find(|(name, _)| key.is_some_and(|key| key.0 == *name));
            if let Some((_, record)) = record {
                group.push("__values", record.clone());
            }
            if is_top {
                return group;
            }
            let page = Object::default().with("groups", Shape::list(Count::Nested, group)).with("length", Shape::Any);
            below = ("__groups", page.into());
        }
    }
}

fn require_few(columns: usize, what: &str) -> Checked {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    Err(Refusal::new(Code::TooLarge, format!("This call has more than {MAX_COLUMNS} {what}. Split it.")))
}
