//! Field names and dotted paths.

use super::{Checked, Inspection, MAX_DEPTH, too_deep};
use crate::method::Access;
use crate::nearest::did_you_mean;
use crate::refusal::{Quoted, Refusal};
use crate::schema::{Field, Kind, Model};

/// The fields along a path.
pub(super) struct Path<'a> {
    pub relations: Vec<&'a Field>,
    pub last: &'a Field,
    /// A part of a date or of a binary, or the name of a property follows the last field.
    pub has_suffix: bool,
}

impl<'a> Path<'a> {
    pub fn fields(&self) -> impl Iterator<Item = &'a Field> {
        self.relations.iter().copied().chain([self.last])
    }
}

impl<'a> Inspection<'a> {
    pub(super) fn field(&self, model: &Model, name: &str) -> Checked<&'a Field> {
        self.schema.field(model, name).ok_or_else(|| {
            let visible = self.schema.fields(model).filter(|field| !self.role.hides(field));
            let hint = did_you_mean(name, visible.map(|field| field.name.as_str()));
            let message = format!("{} has no field {}. `fields_get` lists its fields.{hint}", model.name, Quoted(name));
            Refusal { unknown_name: true, ..Refusal::bad_request(message) }
        })
    }

    pub(super) fn target(&self, field: &Field) -> Checked<&'a Model> {
        self.schema.target(field).ok_or_else(|| {
            let name = self.schema.full_name(field);
            Refusal::bad_request(format!("{name} is not a relation to one model, so nothing can follow it. End there."))
        })
    }

    /// Checks each relation on the way. The caller checks the last field, for its own purpose.
    pub(super) fn path(&mut self, model: &Model, path: &str, purpose: &str) -> Checked<Path<'a>> {
        self.count_parts(1)?;
        let mut names = path.split('.').peekable();
        let mut last = self.field(model, names.next().unwrap_or_default())?;
        let mut relations = Vec::new();
        while let Some(name) = names.next() {
            let is_suffix = match last.kind {
                Kind::Date | Kind::Datetime => self.role.common.facts.date_parts.iter().any(|part| part == name),
                Kind::Binary => self.role.common.facts.binary_parts.iter().any(|part| part == name),
                Kind::Properties => is_word(name),
                _ => false,
            };
            if is_suffix && names.peek().is_none() {
                return Ok(Path { relations, last, has_suffix: true });
            }
            if relations.len() == MAX_DEPTH {
                return Err(too_deep());
            }
            self.usable(last, purpose)?;
            let target = self.target(last)?;
            if name != "id" {
                self.may(Access::Read, target)?;
            }
            relations.push(last);
            last = self.field(target, name)?;
        }
        Ok(Path { relations, last, has_suffix: false })
    }

    /// A path whose every field is usable, and that passes through no filtered model.
    pub(super) fn plain_path(&mut self, model: &Model, path: &str, purpose: &str) -> Checked<Path<'a>> {
        let path = self.path(model, path, purpose)?;
        self.usable(path.last, purpose)?;
        for relation in &path.relations {
            self.unfiltered(self.target(relation)?, "follow this path")?;
        }
        self.without_private(&path);
        Ok(path)
    }
}

pub(super) fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}
