//! Domains: each condition's path and operator, sub-domains, and the role's record filters.

use serde_json::{Value, json};

use super::path::Path;
use super::{Checked, Inspection, malformed};
use crate::condition::{Leaf, as_list, conjuncts, is_falsy, is_whole};
use crate::method::Access;
use crate::refusal::{Quoted, Refusal};
use crate::schema::{Field, Kind, LABEL, Model};

const ACCESS: &str = "access";

/// A condition whose operator is known and in its plainest spelling.
pub(super) struct Condition<'c> {
    pub path: &'c str,
    pub operator: &'c str,
    pub value: &'c Value,
}

impl Condition<'_> {
    /// The operator that this one negates, if it does.
    pub fn negated(&self) -> Option<&str> {
        if self.operator == "!=" { Some("=") } else { self.operator.strip_prefix("not ") }
    }
}

impl<'a> Inspection<'a> {
    pub(super) fn own_domain(&mut self, domain: &mut Value) -> Checked {
        let (role, model) = (self.role, self.model);
        self.domain(model, domain)?;
        self.try_filter(domain);
        let narrowing = role.filters.get(&model.id).into_iter().chain(role.catalogues.get(&model.id)).flatten();
        prepend(narrowing.cloned().chain(std::mem::take(&mut self.searched)).collect(), domain);
        Ok(())
    }

    /// A domain, or an object of them.
    pub(super) fn side_domain(&mut self, domains: &mut Value) -> Checked {
        match domains {
            Value::Object(domains) => domains.values_mut().try_for_each(|domain| self.domain(self.model, domain)),
            domain => self.domain(self.model, domain),
        }
    }

    pub(super) fn domain(&mut self, model: &Model, domain: &mut Value) -> Checked {
        let terms = match domain {
            Value::Null | Value::Bool(_) => return Ok(()),
            Value::Array(terms) if is_whole(terms) => terms,
            _ => return Err(not_a_domain()),
        };
        let mut replacements = Vec::new();
        for (index, term) in terms.iter_mut().enumerate() {
            replacements.extend(self.replacement(model, term)?.map(|expression| (index, expression)));
        }
        // Most domains need no change, and a long one would take longer to copy than to check.
        if !replacements.is_empty() {
            let mut replacements = replacements.into_iter().peekable();
            for (index, term) in std::mem::take(terms).into_iter().enumerate() {
                match replacements.next_if(|(replaced, _)| *replaced == index) {
                    Some((_, expression)) => terms.extend(expression),
                    None => terms.push(term),
                }
            }
        }
        Ok(())
    }

    /// Checks a condition that the firewall wrote, and gives it as one expression.
    fn expression(&mut self, model: &Model, mut term: Value) -> Checked<Vec<Value>> {
        Ok(self.deeper(|it| it.replacement(model, &mut term))?.unwrap_or_else(|| vec![term]))
    }

    /// Checks a term, and gives the one expression that must take its place, if it cannot stay.
    fn replacement(&mut self, model: &Model, term: &mut Value) -> Checked<Option<Vec<Value>>> {
        if term.is_string() || is_constant(term) {
            return self.count_parts(1).map(|()| None);
        }
        let Some([Value::String(path), Value::String(operator), value]) = term.as_array_mut().map(Vec::as_mut_slice)
        else {
            return Err(not_a_domain());
        };
        let is_access = operator == ACCESS && self.schema.version() >= self.role.common.facts.access_operator_since;
        let operator = if is_access { ACCESS } else { self.operator(operator)? };
        let fields = self.path(model, path, "filtered on")?;
        let replacement = if let Some(hop) = self.first_filtered_hop(&fields) {
            Some(self.through_filter(hop, &fields, &Condition { path, operator, value })?)
        } else if operator.ends_with("any") {
            self.deeper(|it| it.sub_domain(&fields, value))?;
            None
        } else if is_access {
            self.access(&fields, value)?;
            None
        } else {
            self.comparison(model, &fields, &Condition { path, operator, value })?
        };
        Ok(match self.guard_for_private(model, &fields) {
            Some(guard) => Some(join("&", vec![vec![guard], replacement.unwrap_or_else(|| vec![term.take()])])),
            None => replacement,
        })
    }

    /// Odoo folds an operator's case after some of its own checks, so this folds first.
    pub(super) fn operator(&self, operator: &str) -> Checked<&'static str> {
        let known = self.role.common.facts.operators.iter().find(|known| known.eq_ignore_ascii_case(operator));
        match known.map(String::as_str) {
            Some("==") => Ok("="),
            Some("<>") => Ok("!="),
            Some(known) => Ok(known),
            None => Err(Refusal::bad_request(format!(
                "{} is no domain operator. Use one of: {}.",
                Quoted(operator),
                self.role.common.facts.operators.join(", ")
            ))),
        }
    }

    fn sub_domain(&mut self, path: &Path<'a>, domain: &mut Value) -> Checked {
        self.usable(path.last, "filtered on")?;
        if path.last.name == "id" {
            let model = &self.schema[path.last.model];
            self.may(Access::Read, model)?;
            return self.domain(model, domain);
        }
        let target = self.target(path.last)?;
        if !is_falsy(domain) {
            self.may(Access::Read, target)?;
        }
        self.domain(target, domain)?;
        if let Some(filter) = self.role.filters.get(&target.id).filter(|_| *domain != false) {
            prepend(filter.clone(), domain);
        }
        Ok(())
    }

    /// Asks of the record that a field points to what `has_access` would.
    fn access(&mut self, path: &Path<'a>, operation: &Value) -> Checked {
        let field = path.last;
        self.usable(field, "filtered on")?;
        let is_operation = matches!(operation.as_str(), Some("read" | "write" | "create" | "unlink"));
        if !is_operation || field.name != "id" && field.kind != Kind::Many2one {
            return Err(malformed("An `access` condition", "on a many2one or `id`, for read, write, create or unlink"));
        }
        if field.name == "id" {
            return self.may(Access::Read, &self.schema[field.model]).map(drop);
        }
        let target = self.target(field)?;
        self.may(Access::Read, target)?;
        self.unfiltered(target, "test the access to them")
    }

    fn comparison(&mut self, model: &Model, path: &Path<'a>, condition: &Condition) -> Checked<Option<Vec<Value>>> {
        let field = path.last;
        if as_list(condition.value).iter().any(|value| value.is_array() || value.is_object()) {
            return Err(malformed("A condition's value", "a text, a number, a boolean, or a flat list of them"));
        }
        if field.name == LABEL && !field.stored && field.searchable {
            return self.label_search(model, path, condition);
        }
        if !self.names_no_copy(field, condition) {
            self.usable(field, "filtered on")?;
        }
        if path.has_suffix {
            return Ok(None);
        }
        if condition.operator.ends_with("_of") {
            return self.hierarchy(field, condition.value).map(|()| None);
        }
        let Some(target) = self.schema.target(field) else { return Ok(None) };
        if condition.operator.ends_with("like") || as_list(condition.value).iter().any(Value::is_string) {
            return self.relation_search(model, field, target, condition);
        }
        if field.kind.is_to_many() && self.role.is_filtered(target) {
            return self.membership(model, target, condition).map(Some);
        }
        Ok(None)
    }

    /// Equality with a text that scrubbing would leave alone tells no more than reading the field does.
    pub(super) fn names_no_copy(&self, field: &Field, condition: &Condition) -> bool {
        let role = self.role;
        let Some(copies) = role.scrubs.get(&field.id).filter(|_| role.partial_copies.contains(&field.id)) else {
            return false;
        };
        !role.hides(field)
            && matches!(condition.negated().unwrap_or(condition.operator), "=" | "in")
            && as_list(condition.value).iter().all(|value| value.as_str().is_none_or(|text| !copies.is_match(text)))
    }

    /// `child_of` and `parent_of` follow the parent field, and look a text up by name.
    fn hierarchy(&mut self, field: &Field, value: &Value) -> Checked {
        let model = if field.name == "id" { &self.schema[field.model] } else { self.target(field)? };
        self.unfiltered(model, "follow a hierarchy")?;
        if let Some(parent) = self.schema.field(model, "parent_id") {
            self.usable(parent, "followed")?;
        }
        if as_list(value).iter().any(Value::is_string) {
            let private = self.lookup_by_name(model)?;
            self.looks_up_no_private(&private, false);
        }
        Ok(())
    }

    fn first_filtered_hop(&self, path: &Path) -> Option<usize> {
        let is_filtered = |field: &&Field| self.schema.target(field).is_some_and(|it| self.role.is_filtered(it));
        path.relations.iter().position(is_filtered)
    }

    /// `a.b.c = x`, where the model behind `b` is filtered, may match only through records inside that filter.
    fn through_filter(&mut self, hop: usize, path: &Path<'a>, condition: &Condition) -> Checked<Vec<Value>> {
        let relations = path.relations.get(..=hop).unwrap_or_default();
        let prefix = relations.iter().map(|field| field.name.as_str()).collect::<Vec<_>>().join(".");
        let target = self.target(relations.last().ok_or_else(not_a_domain)?)?;
        let rest = condition.path.get(prefix.len() + 1..).unwrap_or_default();
        let mut inner = self.role.filters.get(&target.id).cloned().unwrap_or_default();
        inner.extend(self.expression(target, json!([rest, condition.operator, condition.value]))?);
        if self.has_any() {
            return Ok(vec![json!([prefix, "any", inner])]);
        }
        // Without `any`, two conditions speak of the same record only along many2one fields.
        if relations.iter().any(|field| field.kind != Kind::Many2one) {
            self.unfiltered(target, "follow a to-many field on this version of Odoo")?;
        }
        let parts = conjuncts(&inner).ok_or_else(not_a_domain)?;
        let prefixed = |term: &Value| match Leaf::of(term) {
            Some(leaf) => json!([format!("{prefix}.{}", leaf.path), leaf.operator, leaf.value]),
            None => term.clone(),
        };
        Ok(join("&", parts.into_iter().map(|part| part.iter().map(prefixed).collect()).collect()))
    }

    /// Whether a to-many field has certain records, or any: only those inside the filter count.
    fn membership(&mut self, model: &Model, target: &Model, condition: &Condition) -> Checked<Vec<Value>> {
        let is_equality = matches!(condition.negated().unwrap_or(condition.operator), "=" | "in");
        if !self.has_any() || !is_equality {
            self.unfiltered(target, "test a to-many field this way")?;
        }
        let (empty, ids): (Vec<_>, Vec<_>) = as_list(condition.value).iter().partition(|id| is_falsy(id));
        let mut parts = vec![json!([condition.path, "any", [["id", "in", ids]]])];
        parts.extend(empty.first().map(|_| json!([condition.path, "not any", []])));
        self.any_of(model, parts, condition.negated().is_some())
    }

    /// Checks conditions that the firewall wrote, and joins them into one expression.
    pub(super) fn any_of(&mut self, model: &Model, terms: Vec<Value>, negate: bool) -> Checked<Vec<Value>> {
        let expression = join("|", self.each_checked(model, terms)?);
        Ok(negate.then(|| "!".into()).into_iter().chain(expression).collect())
    }

    pub(super) fn each_checked(&mut self, model: &Model, terms: Vec<Value>) -> Checked<Vec<Vec<Value>>> {
        terms.into_iter().map(|term| self.expression(model, term)).collect()
    }

    pub(super) fn has_any(&self) -> bool {
        self.schema.version() >= self.role.common.facts.any_since
    }
}

pub(super) fn join(operator: &str, expressions: Vec<Vec<Value>>) -> Vec<Value> {
    let operators = std::iter::repeat_n(operator.into(), expressions.len().saturating_sub(1));
    operators.chain(expressions.into_iter().flatten()).collect()
}

/// Both must hold. The domain is known to be whole, so none of its operators can take a filter as an operand.
pub(super) fn prepend(mut terms: Vec<Value>, domain: &mut Value) {
    if !terms.is_empty() {
        terms.extend(domain.as_array_mut().into_iter().flat_map(std::mem::take));
        *domain = terms.into();
    }
}

/// Odoo's spellings of "always" and "never".
fn is_constant(term: &Value) -> bool {
    matches!(term.as_array().map(Vec::as_slice), Some([left, operator, right]) if (*left == 0 || *left == 1) && *operator == "=" && *right == 1)
}

pub(super) fn not_a_domain() -> Refusal {
    malformed("A domain", "a list of [field, operator, value], in which each \"&\", \"|\" and \"!\" has its operands")
}
