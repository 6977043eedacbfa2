//! Orders. A many2one sorts by its target's own order, so that order is checked too.

use serde_json::Value;

use super::path::is_word;
use super::{Checked, Inspection, malformed};
use crate::condition::is_falsy;
use crate::schema::{Field, Kind, Model};

/// What a sort would tell the caller about.
#[derive(Clone, Copy)]
pub(super) enum GivesAway<'a> {
    Field(&'a Field),
    Records(&'a Model),
}

/// One comma-separated part of an order.
pub(super) struct Term<'t> {
    /// A field or a path, without any `:function`.
    pub path: &'t str,
    pub has_function: bool,
}

pub(super) fn terms(order: &Value) -> Checked<Vec<Term<'_>>> {
    let wrong = || malformed("An order", "a text such as \"name desc, id\"");
    if is_falsy(order) {
        return Ok(Vec::new());
    }
    order.as_str().ok_or_else(wrong)?.split(',').map(|text| term(text).ok_or_else(wrong)).collect()
}

fn term(text: &str) -> Option<Term<'_>> {
    let mut words = text.split_ascii_whitespace();
    let first = words.next()?;
    let (path, function) = first.split_once(':').map_or((first, None), |(path, function)| (path, Some(function)));
    let is_keyword =
        |word: &str| ["asc", "desc", "nulls", "first", "last"].iter().any(|it| it.eq_ignore_ascii_case(word));
    (path.split('.').all(is_word) && function.is_none_or(is_word) && words.all(is_keyword))
        .then_some(Term { path, has_function: function.is_some() })
}

impl<'a> Inspection<'a> {
    /// With no order given, the model's own stays unless it rests on something hidden. Then those terms go.
    pub(super) fn own_order(&mut self, order: &mut Value) -> Checked {
        let model = self.model;
        if is_falsy(order) && self.own_order_gives_away(model).is_some() {
            let is_safe = |text: &&str| self.term_gives_away(model, text, true, &mut Vec::new()).is_none();
            let safe: Vec<_> = model.order.split(',').filter(is_safe).map(str::trim).chain(["id"]).collect();
            *order = safe.join(", ").into();
            return Ok(());
        }
        self.order(model, order)?;
        if let Some(given) = order.as_str().filter(|_| self.tie_breaker(model).is_some()) {
            *order = format!("{given}, id").into();
        }
        Ok(())
    }

    /// A hidden field that decides the order of the model's rows where they tie.
    fn tie_breaker(&self, model: &Model) -> Option<&'a Field> {
        self.role.common.facts.hash_ordered_views.contains(&model.name).then_some(())?;
        self.schema.fields(&self.schema[model.id]).find(|field| field.stored && self.role.hides(field))
    }

    pub(super) fn order(&mut self, model: &Model, order: &Value) -> Checked {
        terms(order)?.iter().try_for_each(|term| self.sorted_by(model, term.path))
    }

    pub(super) fn sorted_by(&mut self, model: &Model, path: &str) -> Checked {
        let by_own_column = path.strip_suffix(".id");
        let path = self.plain_path(model, by_own_column.unwrap_or(path), "sorted on")?;
        match self.relation_gives_away(path.last, false, &mut Vec::new()) {
            Some(reason) if by_own_column.is_none() => self.refuse_sorting(reason),
            _ => Ok(()),
        }
    }

    /// For a method that lists records in the model's own order and takes no other.
    pub(super) fn in_own_order(&mut self, model: &Model) -> Checked {
        self.own_order_gives_away(model).map_or(Ok(()), |reason| self.refuse_sorting(reason))
    }

    pub(super) fn own_order_gives_away(&self, model: &Model) -> Option<GivesAway<'a>> {
        let texts = model.order.split(',').filter(|_| self.role.guards);
        let by_term = texts.into_iter().find_map(|text| self.term_gives_away(model, text, true, &mut Vec::new()));
        by_term.or_else(|| self.tie_breaker(model).map(GivesAway::Field))
    }

    fn refuse_sorting(&mut self, reason: GivesAway) -> Checked {
        match reason {
            GivesAway::Field(field) => self.usable(field, "sorted on, as this call would through a model's own order"),
            GivesAway::Records(model) => self.unfiltered(model, "sort or group by them"),
        }
    }

    /// A filtered model's own order is trusted to stay among the records that its filter allows.
    fn term_gives_away(
        &self,
        model: &Model,
        text: &str,
        own: bool,
        seen: &mut Vec<&'a Field>,
    ) -> Option<GivesAway<'a>> {
        let name = text.split_ascii_whitespace().next()?.trim_matches('"');
        let field = self.schema.field(model, name.split('.').next()?)?;
        if self.role.hides(field) || !(self.role.sees_whole(field) || self.role.partial_copies.contains(&field.id)) {
            return Some(GivesAway::Field(field));
        }
        self.relation_gives_away(field, own && self.role.is_filtered(model), seen).filter(|_| !name.ends_with(".id"))
    }

    fn relation_gives_away(&self, field: &'a Field, trusted: bool, seen: &mut Vec<&'a Field>) -> Option<GivesAway<'a>> {
        let target = self.schema.target(field).filter(|target| field.kind == Kind::Many2one && target.order != "id")?;
        if seen.iter().any(|other| other.id == field.id) {
            return None;
        }
        if !trusted && self.role.is_filtered(target) {
            return Some(GivesAway::Records(target));
        }
        seen.push(field);
        target.order.split(',').find_map(|text| self.term_gives_away(target, text, trusted, seen))
    }
}
