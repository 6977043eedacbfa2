//! The columns of `export_data`. One that ends on a relation gives its label.

use serde_json::Value;

use super::path::is_word;
use super::{Checked, Inspection, malformed};
use crate::refusal::Code;
use crate::reply::Shape;
use crate::schema::{Kind, LABEL};
use crate::watch::Grant;

/// How a column of an import or export ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ending {
    Field,
    DatabaseId,
    ExternalId,
}

/// Splits a column into a dotted path and its ending. Odoo takes `a/.id` and `a.id` alike, and `a/id` and `a:id`.
pub(super) fn column(name: &str) -> Checked<(String, Ending)> {
    let endings = [
        ("/.id", Ending::DatabaseId),
        (".id", Ending::DatabaseId),
        ("/id", Ending::ExternalId),
        (":id", Ending::ExternalId),
    ];
    let ended = endings.into_iter().find_map(|(suffix, ending)| Some((name.strip_suffix(suffix)?, ending)));
    let (path, ending) = ended.unwrap_or(if name == "id" { ("", Ending::ExternalId) } else { (name, Ending::Field) });
    if path.contains(['.', ':']) || path.is_empty() && ending == Ending::Field {
        return Err(malformed("A column", "fields joined by \"/\", such as \"partner_id/name\""));
    }
    Ok((path.replace('/', "."), ending))
}

impl Inspection<'_> {
    pub(super) fn export_columns(&mut self, columns: &mut Value) -> Checked {
        let wrong = || malformed("`fields_to_export`", "a list of columns");
        for name in columns.as_array_mut().ok_or_else(wrong)? {
            let asked = name.as_str().ok_or_else(wrong)?.to_owned();
            let shape = self.export_column(&asked, name)?;
            self.columns.push(shape);
            self.findings.exported.push(asked);
        }
        Ok(())
    }

    /// `name@fr_FR` shows the same field as `name`.
    fn without_language<'n>(&self, name: &'n str) -> Checked<&'n str> {
        let has_languages = self.schema.version() >= self.role.common.facts.export_languages_since;
        let Some((path, language)) = name.split_once('@').filter(|_| has_languages) else { return Ok(name) };
        // A language's code may hold an "@" itself, as sr@latin does.
        if language.split('@').all(is_word) && column(path)?.1 == Ending::Field {
            return Ok(path);
        }
        Err(malformed("A column with a language", "a field and then the language, such as \"name@fr_FR\""))
    }

    fn export_column(&mut self, name: &str, sent: &mut Value) -> Checked<Shape> {
        let name = self.without_language(name)?;
        let (path, ending) = column(name)?;
        let path = self.path(self.model, if path.is_empty() { "id" } else { &path }, "exported")?;
        let field = path.last;
        if ending == Ending::ExternalId {
            let model = self.schema.target(field).unwrap_or(&self.schema[field.model]);
            self.findings.given_external_ids.push(model.name.clone());
        }
        self.shows_no_private(&path);
        for relation in path.fields() {
            let Some(target) = self.schema.target(relation) else { continue };
            let is_own_column = relation.id == field.id && field.kind == Kind::Many2one && ending == Ending::DatabaseId;
            if !is_own_column {
                self.unfiltered(target, "export them through a relation")?;
            }
            if relation.kind.is_to_many() {
                self.in_own_order(target)?;
            }
            // Whatever follows a many2many, Odoo gives its labels, unless external ids are asked for.
            let gives_labels =
                relation.kind == Kind::Many2many && !(relation.id == field.id && ending == Ending::ExternalId);
            if let Some(label) = self.role.masked_label(target).filter(|_| gives_labels) {
                self.usable(label, "exported")?;
            }
        }
        if let Some(holder) = name.strip_suffix(LABEL).filter(|_| field.name == LABEL && self.role.hides(field)) {
            *sent = format!("{holder}.id").into();
            return Ok(Shape::IdForLabel(field.model));
        }
        if let Some(regex) = self.role.scrubs.get(&field.id).filter(|_| !self.role.hides(field)) {
            return Ok(Shape::Scrubbed(regex.clone()));
        }
        self.usable(field, "exported")?;
        let gives_ids = self.schema.version() >= self.role.common.facts.references_exported_as_ids_since;
        if field.kind == Kind::Reference && self.role.guards && !gives_ids {
            let name = self.schema.full_name(field);
            let message = format!("On this Odoo, an export of {name} could show a hidden label. Use `read` for it.");
            self.object(Grant::Other(name), self.role.refusal(Code::FieldHidden, "hide", message))?;
        }
        let target = self.schema.target(field).filter(|_| ending == Ending::Field);
        match target.and_then(|target| self.role.masked_label(target)) {
            Some(label) if field.kind.is_to_many() => self.usable(label, "exported").map(|()| Shape::Any),
            Some(label) => {
                *sent = format!("{name}/.id").into();
                Ok(Shape::IdForLabel(label.model))
            }
            None => Ok(Shape::Any),
        }
    }
}
