//! Results whose keys the request does not fix: each is looked up as it comes.

use serde_json::{Map, Value};

use super::editor::{id_ahead, member_ahead};
use super::filter::{Filter, Outcome, unexpected};
use super::shape::{Count, Relation, Shape};
use crate::condition::{as_list, is_falsy};
use crate::json::Token;
use crate::schema::{Field, Kind, LABEL, ModelId};

impl<'p> Filter<'p, '_> {
    pub fn visible_extra(&self, model: ModelId, name: &str) -> Option<&'p Field> {
        let role = &*self.plan.role;
        role.schema().field(&role.schema()[model], name).filter(|field| !role.hides(field) && !field.kind.is_to_many())
    }

    pub fn values(&mut self, model: ModelId) -> Outcome {
        let role = &*self.plan.role;
        let (schema, start) = (role.schema(), self.editor.reader.clone());
        let mut items = self.editor.open()?;
        while self.editor.next(&mut items, Token::Object)? {
            let key = self.editor.reader.key()?.decoded();
            if key == LABEL && role.masked_label(&schema[model]).is_some() {
                self.editor.keep(&mut items);
                self.stand_in_label(model, id_ahead(start.clone()))?;
                continue;
            }
            match schema.field(&schema[model], &key) {
                Some(field) if !role.hides(field) => {
                    self.editor.keep(&mut items);
                    self.field_value(field)?;
                }
                Some(_) => self.editor.drop(&mut items)?,
                None => self.editor.keep_if(role.common.facts.metadata_keys.iter().any(|it| *it == key), &mut items)?,
            }
        }
        Ok(())
    }

    pub fn field_value(&mut self, field: &Field) -> Outcome {
        let role = &*self.plan.role;
        if let Some(regex) = role.scrubs.get(&field.id) {
            return self.value(&Shape::Scrubbed(regex.clone()));
        }
        let Some(target) = role.schema().target(field) else { return self.pass() };
        let filtered = role.is_filtered(target);
        match (field.kind, self.editor.reader.peek()?) {
            (Kind::Many2one, Token::Object) if !filtered => self.values(target.id),
            (Kind::Many2one, Token::Array | Token::Object) => {
                let label_hidden = filtered || role.masked_label(target).is_some();
                self.one(&Relation { model: target.id, label_hidden, filtered: false, by_id: false, record: None })
            }
            (_, Token::Array) if filtered => Err(role.filter_cannot_follow(target, "give lines as commands").into()),
            (_, Token::Array) => self.commands(target.id, role.reads(target)),
            (_, Token::Object | Token::String) => Err(unexpected()),
            _ => self.pass(),
        }
    }

    /// Each command is a list whose last item may be the values of a line.
    fn commands(&mut self, model: ModelId, readable: bool) -> Outcome {
        self.editor.reader.open()?;
        while self.editor.reader.next_item()? {
            match self.editor.reader.peek()? {
                Token::Array => self.commands(model, readable)?,
                Token::Object if readable && self.counts(Count::Nested)? => self.values(model)?,
                Token::Object => self.editor.replace("{}")?,
                _ => self.pass()?,
            }
        }
        Ok(())
    }

    pub fn field_names(&mut self, model: ModelId, within: Token) -> Outcome {
        let role = &*self.plan.role;
        let mut items = self.editor.open()?;
        while self.editor.next(&mut items, within)? {
            let reader = &mut self.editor.reader;
            let name = if within == Token::Object { reader.key()? } else { reader.clone().string()? };
            let field = role.schema().field(&role.schema()[model], &name.decoded());
            self.editor.keep_if(field.is_some_and(|field| !role.hides(field) || field.name == LABEL), &mut items)?;
        }
        Ok(())
    }

    pub fn models(&mut self) -> Outcome {
        let mut items = self.editor.open()?;
        while self.editor.next(&mut items, Token::Array)? {
            let name = member_ahead(self.editor.reader.clone(), "model").ok_or_else(unexpected)?.string()?;
            self.editor.keep_if(self.plan.role.can_read(&name.decoded()), &mut items)?;
        }
        Ok(())
    }

    pub fn messages(&mut self) -> Outcome {
        let role = &*self.plan.role;
        match self.editor.reader.peek()? {
            Token::String => Ok(self.editor.change_text(|text| role.redact(text).into())?),
            within @ (Token::Array | Token::Object) => self.list(Count::Not, &Shape::Messages, within),
            _ => self.pass(),
        }
    }

    pub fn reduced(&mut self) -> Outcome {
        let value = serde_json::from_str(self.editor.reader.clone().skip()?).map_err(|_| unexpected())?;
        Ok(self.editor.replace(&reduce(&value).to_string())?)
    }
}

/// Of an object, such as a window action, only its ids stay. What cannot stay becomes whether it held anything.
fn reduce(value: &Value) -> Value {
    let holds_ids = |(key, value): &(&String, &Value)| {
        matches!(key.rsplit('_').next(), Some("id" | "ids")) && as_list(value).iter().all(Value::is_i64)
    };
    match value {
        Value::Null | Value::Bool(_) => value.clone(),
        Value::Number(number) if number.is_i64() => value.clone(),
        Value::Array(items) => items.iter().map(reduce).collect(),
        Value::Object(members) if members.iter().any(|member| holds_ids(&member)) => {
            let ids = members.iter().filter(holds_ids);
            ids.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>().into()
        }
        _ => (!is_falsy(value)).into(),
    }
}
