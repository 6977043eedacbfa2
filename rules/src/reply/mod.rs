//! Filters Odoo's result by the plan that the decision made for it.

mod editor;
mod filter;
mod loose;
mod secrets;
mod shape;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use self::filter::{Filter, Records};
pub(crate) use self::shape::{Count, Object, Relation, Shape};
use crate::json::Reader;
use crate::records::{RecordCheck, VisibleRecords};
use crate::refusal::Refusal;
use crate::role::Role;

#[derive(Debug, Clone)]
pub struct Plan {
    pub(crate) role: Arc<Role>,
    pub(crate) shape: Shape,
    pub(crate) cap: Cap,
    pub(crate) needs_records: bool,
    pub(crate) companies: Option<Value>,
}

/// How many rows a result may have, and whether more are cut or refused.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Cap {
    pub rows: u64,
    pub cuts: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Filtered<'a> {
    /// Borrowed from the reply when nothing had to change.
    pub json: Cow<'a, str>,
    /// Nested records included.
    pub rows: usize,
    pub has_more: bool,
}

impl Plan {
    /// The result can mention records of a filtered model: run [`Plan::records_in`] first.
    pub fn needs_records(&self) -> bool {
        self.needs_records
    }

    pub fn records_in(&self, reader: &mut Reader) -> Result<Vec<RecordCheck>, Refusal> {
        let mut filter = Filter::new(self, reader.clone(), Records::Wanted(BTreeMap::new()));
        filter.value(&self.shape).map_err(|refusal| *refusal)?;
        *reader = filter.editor.reader;
        let Records::Wanted(wanted) = filter.records else { return Ok(Vec::new()) };
        let check = |(model, ids)| {
            let domain = self.role.filters.get(&model)?.clone();
            Some(RecordCheck::new(&self.role.schema()[model].name, ids, domain, self.companies.clone()))
        };
        Ok(wanted.into_iter().filter_map(check).collect())
    }

    /// Reads the value that the reader stands at.
    pub fn filter<'a>(&self, reader: &mut Reader<'a>, visible: &VisibleRecords) -> Result<Filtered<'a>, Refusal> {
        let mut filter = Filter::new(self, reader.clone(), Records::Known(visible));
        filter.value(&self.shape).map_err(|refusal| *refusal)?;
        let rows = usize::try_from(filter.rows + filter.nested_rows + filter.joined_rows).unwrap_or(usize::MAX);
        let json;
        (json, *reader) = filter.editor.finish();
        Ok(Filtered { json, rows, has_more: filter.has_more })
    }

    /// The fields of the records or groups that the result lists.
    pub(crate) fn fields(&self) -> Vec<String> {
        let mut shape = &self.shape;
        loop {
            shape = match shape {
                Shape::List(_, item) => item,
                Shape::Object(object) | Shape::Columns(object) => match object.members.first() {
                    Some(page) if matches!(page.shape, Shape::List(Count::Rows, _)) => &page.shape,
                    _ => {
                        let given = object.members.iter().filter(|member| !matches!(member.shape, Shape::Dropped));
                        return given.map(|member| member.name().to_owned()).collect();
                    }
                },
                _ => return Vec::new(),
            };
        }
    }
}
