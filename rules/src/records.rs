//! Questions about record filters that only Odoo can answer.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};

use crate::call::{Call, Style};
use crate::refusal::{Code, Refusal};

/// Which of these records lie inside a filter?
#[derive(Debug, Clone, PartialEq)]
pub struct RecordCheck {
    pub model: String,
    /// Sorted, with no repeats.
    pub ids: Vec<i64>,
    filter: Vec<Value>,
    companies: Option<Value>,
}

impl RecordCheck {
    pub(crate) fn new(model: &str, ids: Vec<i64>, filter: Vec<Value>, companies: Option<Value>) -> Self {
        let mut check = Self { model: model.to_owned(), ids, filter, companies };
        check.tidy();
        check
    }

    pub(crate) fn tidy(&mut self) {
        self.ids.sort_unstable();
        self.ids.dedup();
    }

    pub(crate) fn asks(&self, model: &str, filter: &[Value]) -> bool {
        self.model == model && self.filter == filter
    }

    /// A `search` to run as the caller. It gives the ids that lie inside.
    pub fn call(&self, style: Style) -> Call {
        let domain = self.filter.iter().cloned().chain([json!(["id", "in", self.ids])]).collect();
        let mut context = Map::from_iter([("active_test".to_owned(), false.into())]);
        context.extend(self.companies.clone().map(|companies| ("allowed_company_ids".to_owned(), companies)));
        let (mut args, mut kwargs) = (Vec::new(), Map::from_iter([("context".to_owned(), context.into())]));
        match style {
            Style::Positional => args.push(domain),
            Style::Named => kwargs.extend([("domain".to_owned(), domain)]),
        }
        Call { model: self.model.clone(), method: "search".to_owned(), args, kwargs, style }
    }

    /// The same for a record outside the filter as for one that does not exist.
    pub fn refusal(&self) -> Refusal {
        let message = format!(
            "This call names {} records that do not exist or lie outside the role's filter. Use ids that a search gave.",
            self.model
        );
        Refusal::new(Code::RecordNotAllowed, message).by_rule(format!("filters.\"{}\"", self.model))
    }
}

/// The records that checks found.
#[derive(Debug, Clone, Default)]
pub struct VisibleRecords(HashMap<String, HashSet<i64>>);

impl VisibleRecords {
    pub fn insert(&mut self, model: &str, ids: impl IntoIterator<Item = i64>) {
        self.0.entry(model.to_owned()).or_default().extend(ids);
    }

    pub fn contains(&self, model: &str, id: i64) -> bool {
        self.0.get(model).is_some_and(|ids| ids.contains(&id))
    }
}
