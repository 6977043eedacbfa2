//! Searching by name. Odoo looks at several fields, hidden ones too, so the search is spelt out over the visible ones.

use serde_json::{Value, json};

use super::domain::{Condition, join};
use super::path::Path;
use super::{Checked, Inspection, malformed};
use crate::condition::{as_list, is_falsy};
use crate::method::Access;
use crate::policy::Query;
use crate::role::Rewrite;
use crate::schema::{Field, Kind, LABEL, Model};
use crate::watch::Grant;

impl<'a> Inspection<'a> {
    /// The text of a `name_search` moves into its domain, and an empty text stays behind.
    pub(super) fn search_text(&mut self, text: &mut Value, operator: Option<&Value>) -> Checked {
        let model = self.model;
        self.in_own_order(model)?;
        let operator =
            operator.map_or(Some("ilike"), Value::as_str).ok_or_else(|| malformed("`operator`", "a text"))?;
        let operator = self.operator(operator)?;
        if operator.ends_with("any") || operator.ends_with("_of") {
            return Err(malformed("A name search's `operator`", "one that compares text"));
        }
        let value = if text.is_null() { &"".into() } else { &*text };
        let condition = Condition { path: "", operator, value };
        if self.role.rewrite_of(model).is_some() && !matches_everything(&condition) {
            self.searched = self.spelt_out(model, model, &condition)?;
            if !self.text_only_ranks(model, &condition) {
                self.text_moved = true;
                *text = "".into();
            }
        }
        Ok(())
    }

    /// Odoo's own search finds all that the spelt-out one does, so both can run, and the answer is ranked as Odoo's.
    fn text_only_ranks(&self, model: &Model, condition: &Condition) -> bool {
        let mut fields = self.role.search_paths(model).map(|(_, fields)| fields);
        self.query_of(model).is_some_and(|query| serves(query, condition))
            || fields.any(|fields| self.finds_by_whole_copy(&fields, condition))
    }

    /// Odoo looks for a whole login first, which is safe where the text is no address.
    fn finds_by_whole_copy(&self, fields: &[&Field], condition: &Condition) -> bool {
        let whole = Condition { operator: "=", ..*condition };
        condition.negated().is_none() && matches!(fields, [only] if self.names_no_copy(only, &whole))
    }

    pub(super) fn search_operator(&mut self, operator: &mut Value) -> Checked {
        if self.text_moved {
            *operator = "ilike".into();
        }
        Ok(())
    }

    /// A condition on `display_name`, here or at the end of a path.
    pub(super) fn label_search(&mut self, model: &Model, path: &Path, it: &Condition) -> Checked<Option<Vec<Value>>> {
        let named = &self.schema[path.last.model];
        if self.role.rewrite_of(named).is_none() || matches_everything(it) {
            return Ok(None);
        }
        match it.path.rsplit_once('.') {
            Some((prefix, last)) if self.has_any() => {
                self.any_of(model, vec![json!([prefix, "any", [[last, it.operator, it.value]]])], false).map(Some)
            }
            prefix => self.spelt_out(model, named, &Condition { path: prefix.map_or("", |it| it.0), ..*it }).map(Some),
        }
    }

    /// Any text on a relation is a name search, with `=` and in a list of ids too.
    pub(super) fn relation_search(
        &mut self,
        model: &Model,
        field: &Field,
        target: &Model,
        condition: &Condition,
    ) -> Checked<Option<Vec<Value>>> {
        let Condition { path, operator, value } = *condition;
        if matches_everything(condition) {
            if field.kind.is_to_many() {
                self.unfiltered(target, "test a to-many field this way")?;
            }
            return Ok(None);
        }
        self.may_search(target)?;
        if self.role.rewrite_of(target).is_none() && !self.role.is_filtered(target) {
            return Ok(None);
        }
        let (texts, ids): (Vec<_>, Vec<_>) = as_list(value).iter().cloned().partition(Value::is_string);
        let has_ids = value.is_array() && !ids.is_empty();
        let value = if has_ids { &texts.into() } else { value };
        let negative = condition.negated().is_some();
        let label_is_searched = self.schema.field(target, LABEL).is_some_and(|it| it.searchable && !it.stored);
        let nests = self.has_any() && label_is_searched;
        let mut expression = if nests {
            let by_name = json!([[LABEL, condition.negated().unwrap_or(operator), value]]);
            self.any_of(model, vec![json!([path, if negative { "not any" } else { "any" }, by_name])], false)?
        } else if negative && field.kind.is_to_many() {
            return Err(malformed("On this Odoo, a negative text search on a to-many field", "given as ids"));
        } else {
            self.spelt_out(model, target, &Condition { path, operator, value })?
        };
        // A negative search also finds the records that point nowhere.
        if negative && !nests {
            expression = join("|", vec![vec![json!([path, "=", false])], expression]);
        }
        if has_ids {
            let by_id = self.any_of(model, vec![json!([path, operator, ids])], false)?;
            expression = join(if negative { "&" } else { "|" }, vec![expression, by_id]);
        }
        Ok(Some(expression))
    }

    /// For a place where Odoo looks a name up and no domain can stand instead. Gives the private fields that it reads.
    pub(super) fn lookup_by_name(&mut self, model: &Model) -> Checked<Vec<&'a Field>> {
        self.may_search(model)?;
        self.unfiltered(model, "look a name up")?;
        let (role, mut private) = (self.role, Vec::new());
        if role.rewrite_of(model) != Some(Rewrite::Needed) {
            return Ok(private);
        }
        let purpose = "searched, as it is when a record is given by its name in place of its id";
        for (_, fields) in role.search_paths(model) {
            for field in &fields {
                self.usable(field, purpose)?;
            }
            private.extend(fields.iter().copied().filter(|field| role.is_private(field)));
            if let Some(target) = fields.last().and_then(|field| self.schema.target(field)) {
                private.extend(self.deeper(|it| it.lookup_by_name(target))?);
            }
        }
        Ok(private)
    }

    /// A relation shows its label to a role that cannot read its model, but a search may look at more than that.
    fn may_search(&mut self, model: &Model) -> Checked {
        let mut paths = self.role.search_paths(model);
        let only_a_name = paths.next().is_none_or(|(_, fields)| matches!(fields[..], [it] if it.target.is_none()));
        if only_a_name
            && paths.next().is_none()
            && self.role.rewrite_of(model).is_none()
            && !self.role.is_filtered(model)
        {
            return Ok(());
        }
        self.may(Access::Read, model).map(drop)
    }

    fn query_of(&self, model: &Model) -> Option<&'a Query> {
        self.role.common.searches.get(&model.id)?.query.as_ref()
    }

    /// The condition on each visible search field of `named`, which `condition.path` leads to from `model`.
    fn spelt_out(&mut self, model: &Model, named: &Model, condition: &Condition) -> Checked<Vec<Value>> {
        let role = self.role;
        let (mut terms, mut withheld) = (Vec::new(), None);
        let query = self.query_of(named);
        let needs_relations = condition.negated().is_some()
            && self.schema.version() >= role.common.facts.negative_search_needs_relations_since;
        let only = query.filter(|query| !serves(query, condition)).map(|query| query.otherwise.as_str());
        let paths = role.search_paths(named).filter(|_| only.is_none());
        for (path, fields) in paths.chain(only.and_then(|path| Some((path, role.schema().path(named, path)?)))) {
            let code_query = query.filter(|query| query.codes.iter().any(|code| code == path));
            let takes_text = |it: &&Field| it.target.is_some() || matches!(it.kind, Kind::Text | Kind::Selection);
            let path = if condition.path.is_empty() { path.to_owned() } else { format!("{}.{path}", condition.path) };
            if let Some(hidden) = fields.iter().find(|field| !role.sees_whole(field)) {
                withheld = Some(*hidden);
                if self.finds_by_whole_copy(&fields, condition) {
                    terms.push(json!([path, if condition.value.is_array() { "in" } else { "=" }, condition.value]));
                }
            } else if needs_relations && fields.last().is_some_and(|field| field.target.is_some()) {
                terms.push(json!([format!("{path}.{LABEL}"), condition.operator, condition.value]));
            } else if let Some(query) = code_query {
                terms.extend(as_code(&path, condition, query));
            } else if condition.operator.ends_with("like") || fields.last().is_some_and(takes_text) {
                terms.push(json!([path, condition.operator, condition.value]));
            }
        }
        if terms.is_empty() {
            if let Some(field) = withheld {
                self.usable(field, "searched, and a search by name looks at nothing else")?;
            }
            return Ok(vec![json!([0, "=", 1])]);
        }
        if withheld.is_some() {
            self.remark(|| Grant::AllFields(named.name.clone()), "A search by name would skip hidden fields.");
        }
        Ok(join(if condition.negated().is_some() { "&" } else { "|" }, self.each_checked(model, terms)?))
    }
}

fn serves(query: &Query, condition: &Condition) -> bool {
    condition.value.as_str().is_some_and(|text| !text.is_empty())
        && query.operators.iter().any(|operator| operator == condition.operator)
}

fn as_code(path: &str, condition: &Condition, query: &Query) -> Option<Value> {
    let stays = |letter: &char| letter.is_ascii_alphanumeric() || query.code_punctuation.contains(*letter);
    let code: String = condition.value.as_str()?.chars().filter(stays).collect();
    (!code.is_empty()).then(|| json!([path, format!("={}", condition.operator.trim_start_matches('=')), code]))
}

/// Odoo answers these without looking at any field.
fn matches_everything(condition: &Condition) -> bool {
    is_falsy(condition.value)
        && (condition.operator == "=?" || !condition.operator.contains('=') && condition.operator.ends_with("like"))
}
