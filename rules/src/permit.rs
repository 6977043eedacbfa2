//! What a role decides about a call.

use serde_json::{Map, Value};

use crate::call::Call;
use crate::records::RecordCheck;
use crate::refusal::Refusal;
use crate::reply::Plan;
use crate::role::Rule;
use crate::watch::{Grant, Observation};

/// What the engine needs to know of the client.
#[derive(Debug, Clone, Copy, Default)]
pub struct Caller<'a> {
    /// It takes a page and asks again, so a cut answer does not mislead it.
    pub paging: bool,
    /// Its protocol gives it the reply's headers, which say that an answer was cut.
    pub sees_headers: bool,
    /// The fields of the call's model that Odoo lets it read.
    pub readable_fields: Option<&'a [String]>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one, and a box would cost every call")]
pub enum Decision {
    Permit(Permit),
    Refusal(Refusal),
    /// The call asks for all fields: decide again with [`Caller::readable_fields`].
    NeedsFields(Call),
}

/// Leave to send one call to Odoo. Only a role makes one.
#[derive(Debug)]
pub struct Permit {
    pub(crate) call: Call,
    pub(crate) rule: Rule,
    pub(crate) plan: Plan,
    pub(crate) findings: Findings,
}

/// What inspecting a call's arguments turns up.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub ids: Vec<i64>,
    pub writes: Vec<Write>,
    pub hidden_fields: Vec<String>,
    pub exported: Vec<String>,
    pub given_external_ids: Vec<String>,
    pub approval: Option<Rule>,
    pub idempotency_key: Option<String>,
    pub record_checks: Vec<RecordCheck>,
    pub observations: Vec<Observation>,
    pub trials: Vec<(RecordCheck, Grant)>,
}

/// One change to one model. Nested commands are writes of their own.
#[derive(Debug, Clone, PartialEq)]
pub struct Write {
    pub model: String,
    pub action: Action,
    pub ids: Vec<i64>,
    /// As sent. A creation has its `default_*` context keys merged in, an import keeps its columns' spelling, and a
    /// method has its arguments, the unnamed ones by position.
    pub values: Map<String, Value>,
    pub copy_of: Option<i64>,
    /// For a nested command: the index of the write that carries it, and that write's field.
    pub parent: Option<(usize, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Action {
    Create,
    Write,
    /// With no ids and a parent: whichever lines the parent's one2many drops.
    Delete,
    Method(String),
}

impl Action {
    /// The Odoo method that does this.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Create => "create",
            Self::Write => "write",
            Self::Delete => "unlink",
            Self::Method(name) => name,
        }
    }
}

impl Permit {
    /// The call as Odoo is to get it.
    pub fn call(&self) -> &Call {
        &self.call
    }

    pub fn rule(&self) -> &str {
        &self.rule
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn ids(&self) -> &[i64] {
        &self.findings.ids
    }

    pub fn context(&self) -> Option<&Map<String, Value>> {
        self.call.kwargs.get("context")?.as_object()
    }

    /// Empty for a read.
    pub fn writes(&self) -> &[Write] {
        &self.findings.writes
    }

    /// The fields that were asked for and left out.
    pub fn hidden_fields(&self) -> &[String] {
        &self.findings.hidden_fields
    }

    pub fn fields_read(&self) -> Vec<String> {
        [self.plan.fields(), self.findings.exported.clone()].concat()
    }

    /// The models whose external ids an export asks for. Odoo stores one for each exported record that has none.
    pub fn given_external_ids(&self) -> &[String] {
        &self.findings.given_external_ids
    }

    /// The `approve` entry that holds this call for a person.
    pub fn approval(&self) -> Option<&str> {
        self.findings.approval.as_deref()
    }

    pub fn idempotency_key(&self) -> Option<&str> {
        self.findings.idempotency_key.as_deref()
    }

    /// Each must pass before the call is sent.
    pub fn record_checks(&self) -> &[RecordCheck] {
        &self.findings.record_checks
    }

    /// For a watched role: what the call needs, and what the role would have objected to.
    pub fn observations(&self) -> &[Observation] {
        &self.findings.observations
    }

    /// For a watched role: the checks that it would make, each with what the call needs if it fails.
    pub fn trials(&self) -> &[(RecordCheck, Grant)] {
        &self.findings.trials
    }
}
