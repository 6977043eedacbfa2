//! One role's immutable tables, and the questions that they answer.

mod approvals;
mod compile;
mod grants;
mod private;
mod refusals;
mod searches;

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use serde_json::Value;

use self::approvals::Approvals;
pub(crate) use self::compile::Compiler;
pub(crate) use self::grants::{Grants, Rule};
pub(crate) use self::private::PrivateRecords;
pub(crate) use self::searches::Rewrite;
pub(crate) use self::searches::TextSearch;
use crate::hiding::{Cause, Hidden, Origin, REDACTED, Scrubs, messages};
use crate::method::{Access, Method};
use crate::pattern::{MemberPattern, Pattern};
use crate::policy::{Limits, PolicyError};
use crate::schema::{Field, FieldId, LABEL, Model, ModelId, Schema};
use crate::shipped::OdooFacts;

#[derive(Debug)]
pub struct Role {
    pub(crate) name: String,
    pub(crate) common: Arc<Common>,
    pub(crate) limits: Limits,
    pub(crate) truncates: bool,
    pub(crate) grants: Grants,
    pub(crate) approvals: Approvals,
    pub(crate) hidden: Hidden,
    pub(crate) scrubs: Scrubs,
    /// Scrubbed fields that only sometimes copy a hidden value. They may break ties, and be compared with others.
    pub(crate) partial_copies: HashSet<FieldId>,
    pub(crate) read_only: HashMap<FieldId, Rule>,
    pub(crate) filters: HashMap<ModelId, Vec<Value>>,
    pub(crate) private: Option<PrivateRecords>,
    /// Like filters, but they narrow only a call's own records.
    pub(crate) catalogues: HashMap<ModelId, Vec<Value>>,
    /// The role keeps more than secrets from its callers.
    pub(crate) guards: bool,
    /// For a watched role, the one that lets its calls pass.
    pub(crate) stand_in: Option<Arc<Role>>,
    mismatch: Option<PolicyError>,
    audits_reads: bool,
    rewrites: HashMap<ModelId, Rewrite>,
}

/// What all roles of one policy and schema share.
#[derive(Debug)]
pub(crate) struct Common {
    pub schema: Arc<Schema>,
    pub facts: &'static OdooFacts,
    pub methods: HashMap<&'static str, Vec<&'static Method>>,
    pub closed_methods: Vec<MemberPattern>,
    /// The names that mark a secret, in lower case.
    pub secret_names: Vec<Pattern>,
    pub technical: HashSet<ModelId>,
    pub unserialisable: HashSet<FieldId>,
    pub searches: HashMap<ModelId, TextSearch>,
}

impl Common {
    pub fn generic(&self, model: &Model, method: &str) -> Option<&'static Method> {
        self.methods.get(method)?.iter().copied().find(|it| it.model.as_ref().is_none_or(|only| *only == model.name))
    }

    pub fn is_closed(&self, model: &Model, method: &str) -> bool {
        self.closed_methods.iter().any(|pattern| pattern.matches(&model.name, method))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    Visible,
    Scrubbed,
    Hidden,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HiddenField {
    /// `model.field`.
    pub name: String,
    /// Continues a sentence that starts with the name. "It" is `because_of`.
    pub reason: String,
    pub because_of: Option<String>,
    pub origin: Origin,
}

impl Role {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn watched(&self) -> bool {
        self.stand_in.is_some()
    }

    pub fn audits_reads(&self) -> bool {
        self.audits_reads
    }

    /// The entry of this role that names what Odoo no longer has. Such a role serves no call.
    pub fn mismatch(&self) -> Option<&PolicyError> {
        self.mismatch.as_ref()
    }

    /// The models that are closed to this role because they have changed under a rule, each with the reason.
    pub fn closed_models(&self) -> BTreeMap<&str, &str> {
        self.grants.closed.iter().map(|(model, why)| (self.schema()[*model].name.as_str(), why.as_str())).collect()
    }

    /// The role whose tables decide what a caller really gets: for a watched role, one that hides only secrets.
    pub fn in_effect(&self) -> &Self {
        self.stand_in.as_deref().unwrap_or(self)
    }

    pub fn can_read(&self, model: &str) -> bool {
        self.schema().model(model).is_some_and(|model| self.reads(model))
    }

    /// Whether some call of this method could be allowed.
    pub fn can_call(&self, model: &str, method: &str) -> bool {
        let Some(model) = self.schema().model(model) else { return false };
        let listed = self.grants.call(&self.common, model, method, false).is_some();
        let writes = self.grants.write.contains_key(&model.id);
        match self.common.generic(model, method).map(|method| method.access) {
            Some(Access::Anyone) => true,
            Some(Access::Read) => self.reads(model),
            Some(Access::Write) => writes,
            Some(Access::Delete) => self.grants.delete.contains_key(&model.id),
            Some(Access::WriteOrCall) => writes || listed,
            Some(Access::Call) => listed,
            None => listed && !self.common.is_closed(model, method),
        }
    }

    /// A field that the schema lacks counts as hidden.
    pub fn visibility(&self, model: &str, field: &str) -> Visibility {
        self.find(model, field).map_or(Visibility::Hidden, |field| self.visibility_of(field))
    }

    /// A text as the role may see it in this field. `None` if the field is hidden.
    pub fn scrubbed(&self, model: &str, field: &str, text: &str) -> Option<String> {
        let field = self.find(model, field).filter(|field| !self.hides(field))?;
        let scrubbed = self.scrubs.get(&field.id).map(|regex| regex.replace_all(text, REDACTED));
        Some(scrubbed.unwrap_or(text.into()).into_owned())
    }

    pub fn filter(&self, model: &str) -> Option<&[Value]> {
        self.filters.get(&self.schema().model(model)?.id).map(Vec::as_slice)
    }

    /// Each field comes after the one that it is hidden because of.
    pub fn hidden_fields(&self) -> impl Iterator<Item = HiddenField> {
        self.hidden.iter().map(|(field, cause)| self.describe(field, cause))
    }

    /// The chain from a rule to this field. Empty if the field is not hidden.
    pub fn explain(&self, model: &str, field: &str) -> Vec<HiddenField> {
        let step = |field: FieldId| Some((field, self.hidden.cause(field)?));
        let last = self.find(model, field).and_then(|field| step(field.id));
        let chain = std::iter::successors(last, |(_, cause)| step(cause.because_of?));
        let mut chain: Vec<_> = chain.map(|(field, cause)| self.describe(field, cause)).collect();
        chain.reverse();
        chain
    }

    /// What a caller may see of an error that Odoo raised.
    pub fn error_message(&self, name: &str, message: &str) -> String {
        self.in_effect().redact(&messages::error_message(self.common.facts, name, message))
    }

    pub(crate) fn redact(&self, message: &str) -> String {
        let message = messages::without_rows(message);
        if self.guards { messages::redact(self.common.facts, message).into_owned() } else { message.to_owned() }
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.common.schema
    }

    pub(crate) fn reads(&self, model: &Model) -> bool {
        self.grants.read.contains_key(&model.id)
    }

    pub(crate) fn hides(&self, field: &Field) -> bool {
        self.hidden.cause(field.id).is_some()
    }

    /// Whether a method of this model could give a secret in a form that nothing marks as one.
    pub(crate) fn could_give_secret(&self, model: &Model) -> bool {
        let is_own_secret = |field: &Field| {
            self.hidden
                .cause(field.id)
                .is_some_and(|cause| cause.origin == Origin::Secret && cause.because_of.is_none())
                && !self.common.facts.portal_secrets.contains(&field.name)
        };
        self.common.technical.contains(&model.id) || self.schema().fields(model).any(is_own_secret)
    }

    /// Whether each field of this name, on any model, is hidden. A name that no field has is judged by its looks.
    pub(crate) fn is_name_of_secret(&self, name: &str) -> bool {
        let mut namesakes = self.schema().namesakes(name).peekable();
        if namesakes.peek().is_none() {
            let name = name.to_lowercase();
            return self.common.secret_names.iter().any(|pattern| pattern.matches(&name));
        }
        namesakes.all(|field| self.hides(field))
    }

    pub(crate) fn sees_whole(&self, field: &Field) -> bool {
        self.visibility_of(field) == Visibility::Visible
    }

    pub(crate) fn is_filtered(&self, model: &Model) -> bool {
        self.filters.contains_key(&model.id)
    }

    /// The model's label field, if the role may not see it whole.
    pub(crate) fn masked_label(&self, model: &Model) -> Option<&Field> {
        self.schema().field(model, LABEL).filter(|label| !self.sees_whole(label))
    }

    fn visibility_of(&self, field: &Field) -> Visibility {
        if self.hides(field) {
            Visibility::Hidden
        } else if self.scrubs.contains_key(&field.id) {
            Visibility::Scrubbed
        } else {
            Visibility::Visible
        }
    }

    fn find(&self, model: &str, field: &str) -> Option<&Field> {
        self.schema().field(self.schema().model(model)?, field)
    }

    fn describe(&self, field: FieldId, cause: &Cause) -> HiddenField {
        let name = |field| self.schema().full_name(&self.schema()[field]);
        let (reason, because_of) = (cause.why.to_string(), cause.because_of.map(name));
        HiddenField { name: name(field), reason, because_of, origin: cause.origin }
    }
}
