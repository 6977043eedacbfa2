//! Walks a result along its shape. Hidden fields have mostly left the request; this is the second line.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Plan;
use super::editor::{Editor, id_ahead, member_ahead};
use super::shape::{Count, Object, Relation, Shape};
use crate::hiding::REDACTED;
use crate::json::{Reader, Token};
use crate::records::VisibleRecords;
use crate::refusal::{Code, Refusal};
use crate::schema::ModelId;

pub(super) enum Records<'p> {
    Known(&'p VisibleRecords),
    /// A first pass, which only notes the records to ask Odoo about.
    Wanted(BTreeMap<ModelId, Vec<i64>>),
}

pub(super) struct Filter<'p, 'a> {
    pub plan: &'p Plan,
    pub editor: Editor<'a>,
    pub records: Records<'p>,
    pub rows: u64,
    pub nested_rows: u64,
    /// Records nested under a many2one. They count towards budgets, and the rows above already bound them.
    pub joined_rows: u64,
    pub has_more: bool,
}

pub(super) type Outcome = Result<(), Box<Refusal>>;

impl<'p, 'a> Filter<'p, 'a> {
    pub fn new(plan: &'p Plan, reader: Reader<'a>, records: Records<'p>) -> Self {
        Self { plan, editor: Editor::new(reader), records, rows: 0, nested_rows: 0, joined_rows: 0, has_more: false }
    }

    pub fn value(&mut self, shape: &Shape) -> Outcome {
        match (shape, self.editor.reader.peek()?) {
            (Shape::Any, _) | (_, Token::False | Token::Null) => self.pass(),
            (Shape::Reduced, _) => self.reduced(),
            (Shape::WithoutSecrets, _) => self.without_secrets(),
            (Shape::Messages, _) => self.messages(),
            (Shape::List(count, item), Token::Array) => self.list(*count, item, Token::Array),
            (Shape::Keyed, Token::Object) => self.list(Count::Rows, &Shape::Any, Token::Object),
            (Shape::Tuple(shapes), Token::Array) => self.tuple(shapes.iter()),
            (Shape::Columns(object), Token::Array) => self.tuple(object.members.iter().map(|member| &member.shape)),
            (Shape::Object(object), Token::Object) => self.object(object),
            (Shape::One(relation), Token::Array | Token::Object) => self.one(relation),
            (Shape::Many(relation), Token::Array) => self.many(relation),
            (Shape::IdForLabel(model), _) => match self.editor.reader.clone().skip()?.trim_matches('"').parse() {
                Ok(id) => self.stand_in_label(*model, Some(id)),
                Err(_) => Ok(self.editor.replace("\"\"")?),
            },
            (Shape::Scrubbed(regex), Token::String) => {
                Ok(self.editor.change_text(|text| regex.replace_all(text, REDACTED))?)
            }
            // A translated text, by language.
            (Shape::Scrubbed(_), Token::Object) => self.list(Count::Not, shape, Token::Object),
            (Shape::Values(model), Token::Object) => self.values(*model),
            (Shape::Values(_), Token::Array) => self.list(Count::Rows, shape, Token::Array),
            (Shape::FieldNames(model), within @ (Token::Object | Token::Array)) => self.field_names(*model, within),
            (Shape::Models, Token::Array) => self.models(),
            // A count or a bare id.
            (Shape::List(..) | Shape::One(_), Token::Number) => self.pass(),
            _ => Err(unexpected()),
        }
    }

    #[inline(always)]
    pub fn pass(&mut self) -> Outcome {
        Ok(self.editor.reader.pass()?)
    }

    /// Whether one more row fits.
    pub fn counts(&mut self, count: Count) -> Result<bool, Box<Refusal>> {
        let cap = self.plan.cap;
        let (rows, most, cuts) = match count {
            Count::Not => return Ok(true),
            // Rows that the second pass will drop must not count.
            Count::Nested if matches!(self.records, Records::Wanted(_)) => return Ok(true),
            Count::Nested => (&mut self.nested_rows, self.plan.role.limits.max_rows, cap.cuts),
            Count::Rows => (&mut self.rows, cap.rows, cap.cuts),
        };
        if *rows < most {
            *rows += 1;
            return Ok(true);
        }
        self.has_more = true;
        if cuts { Ok(false) } else { Err(self.plan.role.too_many_rows(count == Count::Nested).into()) }
    }

    pub fn list(&mut self, count: Count, item: &Shape, within: Token) -> Outcome {
        let mut items = self.editor.open()?;
        while self.editor.next(&mut items, within)? {
            if within == Token::Object {
                self.editor.reader.key()?;
            }
            if self.counts(count)? {
                self.editor.keep(&mut items);
                self.value(item)?;
            } else {
                self.editor.drop(&mut items)?;
            }
        }
        Ok(())
    }

    fn tuple<'s>(&mut self, mut shapes: impl Iterator<Item = &'s Shape>) -> Outcome {
        self.editor.reader.open()?;
        while self.editor.reader.next_item()? {
            self.value(shapes.next().ok_or_else(unexpected)?)?;
        }
        Ok(())
    }

    fn object(&mut self, object: &Object) -> Outcome {
        let start = self.editor.reader.clone();
        let mut items = self.editor.open()?;
        let mut expected = 0;
        while self.editor.next(&mut items, Token::Object)? {
            let position = match object.members.get(expected) {
                Some(member) if self.editor.reader.takes_key(&member.spelling) => Some(expected),
                _ => {
                    let key = self.editor.reader.key()?.decoded();
                    let position = object.position(&key);
                    if position.is_none()
                        && let Some(field) = object.extras_of.and_then(|model| self.visible_extra(model, &key))
                    {
                        self.editor.keep(&mut items);
                        self.field_value(field)?;
                        continue;
                    }
                    position
                }
            };
            expected = position.map_or(expected, |position| position + 1);
            let shape = position.and_then(|position| object.members.get(position)).map(|member| &member.shape);
            if shape.map_or(!object.keeps_others, |shape| matches!(shape, Shape::Dropped)) {
                self.editor.drop(&mut items)?;
                continue;
            }
            self.editor.keep(&mut items);
            match shape {
                None | Some(Shape::Any) => self.pass()?,
                Some(Shape::Label(model)) => self.stand_in_label(*model, id_ahead(start.clone()))?,
                Some(Shape::Private(shape)) => self.private(shape, start.clone())?,
                Some(shape) => self.value(shape)?,
            }
        }
        Ok(())
    }

    /// A record that does not show its marker counts as private.
    #[cold]
    fn private(&mut self, shape: &Shape, record: Reader) -> Outcome {
        let facts = &self.plan.role.common.facts.private_records;
        let marker = member_ahead(record, &facts.marker).and_then(|mut marker| marker.skip().ok());
        match self.editor.reader.peek()? {
            _ if marker.is_some_and(|marker| marker.trim_matches('"') != facts.value) => self.value(shape),
            Token::String => Ok(self.editor.change_text(|_| REDACTED.into())?),
            _ => Ok(self.editor.replace("false")?),
        }
    }

    /// The id stays even for a record outside the filter: it is a value of the record that points there.
    pub fn one(&mut self, relation: &Relation) -> Outcome {
        let id = id_ahead(self.editor.reader.clone());
        let outside = relation.filtered && !self.is_inside(relation.model, id);
        if self.editor.reader.peek()? == Token::Array {
            return match id {
                _ if !(outside || relation.label_hidden) => self.pass(),
                Some(id) => Ok(self.editor.replace(&format!("[{id}, {}]", self.label(relation.model, Some(id))))?),
                None => Err(unexpected()),
            };
        }
        match &relation.record {
            Some(record) if !outside => {
                self.joined_rows += 1;
                self.object(record)
            }
            _ => self.bare_record(id),
        }
    }

    fn many(&mut self, relation: &Relation) -> Outcome {
        if relation.by_id && relation.record.is_none() {
            let ids = serde_json::from_str::<Vec<i64>>(self.editor.reader.clone().skip()?);
            let mut ids = ids.map_err(|_| unexpected())?;
            ids.retain(|id| !relation.filtered || self.is_inside(relation.model, Some(*id)));
            ids.sort_unstable();
            return Ok(self.editor.replace(&Value::from(ids).to_string())?);
        }
        let mut items = self.editor.open()?;
        while self.editor.next(&mut items, Token::Array)? {
            let start = self.editor.reader.clone();
            if relation.filtered && !self.is_inside(relation.model, id_ahead(start.clone())) {
                self.editor.drop(&mut items)?;
                continue;
            }
            self.editor.keep(&mut items);
            match (self.editor.reader.peek()?, &relation.record) {
                (Token::Number, _) => self.pass()?,
                (Token::Object, Some(record)) if self.counts(Count::Nested)? => self.object(record)?,
                (Token::Object, _) => self.bare_record(id_ahead(start))?,
                _ => return Err(unexpected()),
            }
        }
        Ok(())
    }

    fn is_inside(&mut self, model: ModelId, id: Option<i64>) -> bool {
        match (&mut self.records, id) {
            (_, None) => false,
            (Records::Known(visible), Some(id)) => visible.contains(&self.plan.role.schema()[model].name, id),
            (Records::Wanted(wanted), Some(id)) => {
                wanted.entry(model).or_default().push(id);
                true
            }
        }
    }

    /// As Odoo gives a nested record past a specification's `limit`.
    fn bare_record(&mut self, id: Option<i64>) -> Outcome {
        let id = id.map_or("false".to_owned(), |id| id.to_string());
        Ok(self.editor.replace(&format!("{{\"id\": {id}}}"))?)
    }

    pub fn stand_in_label(&mut self, model: ModelId, id: Option<i64>) -> Outcome {
        Ok(self.editor.replace(&self.label(model, id))?)
    }

    /// Odoo's own label for a record that has no name, as JSON.
    fn label(&self, model: ModelId, id: Option<i64>) -> String {
        let model = &self.plan.role.schema()[model].name;
        Value::from(id.map_or_else(|| model.clone(), |id| format!("{model},{id}"))).to_string()
    }
}

impl From<crate::json::Malformed> for Box<Refusal> {
    #[cold]
    fn from(error: crate::json::Malformed) -> Self {
        Box::new(error.into())
    }
}

pub(super) fn unexpected() -> Box<Refusal> {
    let message = "Odoo's answer does not have this method's usual shape, so it cannot be checked and is withheld. \
                   An addon may have changed the method: use `read` or `search_read`.";
    Refusal::new(Code::UpstreamUnavailable, message).into()
}
