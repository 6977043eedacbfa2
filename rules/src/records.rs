//! Questions about record filters that only Odoo can answer.

use foldhash::{HashMap, HashSet};
use serde_json::{Map, Value, json};

use crate::call::{Call, Style};
use crate::condition::{Leaf, negated};
use crate::refusal::{Code, Refusal};

/// Which of these records match a domain? All of them must, unless it describes forbidden ones.
#[derive(Debug, Clone, PartialEq)]
pub struct RecordCheck {
    pub model: String,
    /// Sorted, with no repeats. A check for forbidden records that has none is about the whole model.
    pub ids: Vec<i64>,
    /// Records that an import names by external id. The check is about them alone, and needs their ids filled in.
    pub external_ids: Vec<String>,
    filter: Vec<Value>,
    companies: Option<Value>,
    /// The call's own context, if the check repeats the call's search.
    search_context: Option<Box<Value>>,
    forbids: bool,
    /// The answer if the check fails, unless it is about a role's filter.
    refusal: Option<Box<Refusal>>,
}

impl RecordCheck {
    pub(crate) fn new(model: &str, ids: Vec<i64>, filter: Vec<Value>, companies: Option<Value>) -> Self {
        let (model, external_ids) = (model.to_owned(), Vec::new());
        let mut check =
            Self { model, ids, external_ids, filter, companies, search_context: None, forbids: false, refusal: None };
        check.tidy();
        check
    }

    pub(crate) fn or_else(self, refusal: Refusal) -> Self {
        Self { refusal: Some(refusal.into()), ..self }
    }

    pub(crate) fn forbidding(self, refusal: Refusal) -> Self {
        Self { forbids: true, ..self.or_else(refusal) }
    }

    /// For a search that is itself narrowed to leave the forbidden records out, so that no later write can add one.
    pub(crate) fn repeating_search(self, context: Value) -> Self {
        Self { search_context: Some(context.into()), ..self }
    }

    /// The same check, but one that an id which does not exist passes.
    pub(crate) fn for_existing_records(self) -> Self {
        if self.forbids {
            return self;
        }
        Self { filter: negated(&self.filter), forbids: true, ..self }
    }

    /// Refuses if a write between this check and its call could point a relation at a forbidden record.
    pub fn require_unaffected_by_writes(&self) -> Result<(), Refusal> {
        let follows_relation = self.filter.iter().filter_map(Leaf::of).any(|leaf| leaf.path.contains('.'));
        if self.forbids && follows_relation && self.search_context.is_none() { Err(self.refusal()) } else { Ok(()) }
    }

    /// Drops the other ids, and says whether anything is left to ask.
    pub fn keep_ids(&mut self, wanted: impl Fn(i64) -> bool) -> bool {
        let is_about_all = self.ids.is_empty();
        self.ids.retain(|id| wanted(*id));
        is_about_all || !self.ids.is_empty()
    }

    pub(crate) fn tidy(&mut self) {
        self.ids.sort_unstable();
        self.ids.dedup();
    }

    pub(crate) fn asks(&self, model: &str, filter: &[Value], forbids: bool) -> bool {
        self.model == model && self.filter == filter && self.forbids == forbids
    }

    /// A `search` to run as the caller. It gives ids that match.
    pub fn call(&self, style: Style) -> Call {
        let among = (!self.forbids || !self.ids.is_empty()).then(|| json!(["id", "in", self.ids]));
        let domain = self.filter.iter().cloned().chain(among).collect();
        let mut context = Map::from_iter([("active_test".to_owned(), false.into())]);
        context.extend(self.companies.clone().map(|companies| ("allowed_company_ids".to_owned(), companies)));
        let context = self.search_context.as_deref().cloned().unwrap_or(context.into());
        let (mut args, mut kwargs) = (Vec::new(), Map::from_iter([("context".to_owned(), context)]));
        kwargs.extend(self.forbids.then(|| ("limit".to_owned(), 1.into())));
        match style {
            Style::Positional => args.push(domain),
            Style::Named => kwargs.extend([("domain".to_owned(), domain)]),
        }
        Call { model: self.model.clone(), method: "search".to_owned(), args, kwargs, style }
    }

    /// `found` is the result of [`RecordCheck::call`], sorted.
    pub fn verdict(&self, found: &[i64]) -> Result<(), Refusal> {
        let passes =
            if self.forbids { found.is_empty() } else { self.ids.iter().all(|id| found.binary_search(id).is_ok()) };
        if passes { Ok(()) } else { Err(self.refusal()) }
    }

    /// The same for a record outside the filter as for one that does not exist.
    fn refusal(&self) -> Refusal {
        if let Some(refusal) = &self.refusal {
            return Refusal::clone(refusal);
        }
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
