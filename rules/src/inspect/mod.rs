//! The decision. The method table says what kind each argument is, and one walker for each kind checks and
//! rewrites it, whatever the method, version or protocol.

mod arguments;
mod boundary;
mod business;
mod commands;
mod context;
mod domain;
mod export;
mod fields;
mod generic;
mod grouping;
mod implied;
mod import;
mod ledger;
mod order;
mod panel;
mod path;
mod private;
mod rows;
mod specification;
mod text_search;
mod values;
mod watching;

use std::sync::Arc;

use serde_json::{Map, Value};

use self::grouping::Groups;
use crate::call::Call;
use crate::method::{Access, Method};
use crate::nearest::did_you_mean;
use crate::permit::{Caller, Decision, Findings, Permit};
use crate::records::RecordCheck;
use crate::refusal::{Code, Quoted, Refusal};
use crate::reply::{Cap, Object, Plan, Shape};
use crate::role::{Role, Rule};
use crate::schema::{Field, Model, Schema};
use crate::watch::{Grant, Observation};

/// Nesting of sub-domains, specifications, commands and paths.
const MAX_DEPTH: usize = 32;
/// Conditions, fields, groupings and written records in one call, all told.
const MAX_PARTS: usize = 100_000;
const BYTES_A_PART: usize = 128;

type Checked<T = ()> = Result<T, Refusal>;

impl Role {
    pub fn decide(self: &Arc<Self>, call: Call, caller: Caller) -> Decision {
        let Some(stand_in) = &self.stand_in else { return decide(self, call, caller) };
        let observed = call.clone();
        let mut decision = decide(stand_in, call, caller);
        if let Decision::Permit(permit) = &mut decision {
            self.observe(observed, caller, &mut permit.findings);
        }
        decision
    }
}

fn decide(role: &Arc<Role>, mut call: Call, caller: Caller) -> Decision {
    let mut inspection = match Inspection::new(role, &call, caller) {
        Ok(inspection) => inspection,
        Err(refusal) => return Decision::Refusal(refusal),
    };
    match inspection.run(&mut call) {
        Ok(Some((rule, shape))) => {
            let Inspection { mut findings, cap, needs_records, companies, .. } = inspection;
            findings.record_checks.iter_mut().for_each(RecordCheck::tidy);
            let plan = Plan { role: role.clone(), shape, cap, needs_records, companies };
            Decision::Permit(Permit { call, rule, plan, findings })
        }
        Ok(None) => Decision::NeedsFields(call),
        Err(refusal) => Decision::Refusal(refusal),
    }
}

/// One call on its way through the walkers.
struct Inspection<'a> {
    role: &'a Role,
    schema: &'a Schema,
    model: &'a Model,
    caller: Caller<'a>,
    watching: bool,
    findings: Findings,
    cap: Cap,
    needs_records: bool,
    companies: Option<Value>,
    /// The `default_*` context keys, by field.
    defaults: Map<String, Value>,
    /// The records of the result, once an argument has named their fields.
    record: Option<Object>,
    /// The columns of an export.
    columns: Vec<Shape>,
    groups: Groups,
    /// A name search, spelt out, that is yet to join the domain.
    searched: Vec<Value>,
    text_moved: bool,
    /// The fields of private records that the call sorts or groups by.
    private_fields: Vec<&'a Field>,
    /// Values are checked, but nothing will be stored.
    drafting: bool,
    depth: usize,
    parts: usize,
}

impl<'a> Inspection<'a> {
    fn new(role: &'a Role, call: &Call, caller: Caller<'a>) -> Checked<Self> {
        let schema = role.schema();
        let model = schema.model(&call.model).ok_or_else(|| {
            let readable = schema.models().filter(|model| role.reads(model)).map(|model| model.name.as_str());
            let hint = did_you_mean(&call.model, readable);
            let message = format!("This Odoo has no model {}. Check the name.{hint}", Quoted(&call.model));
            Refusal { unknown_name: true, ..Refusal::new(Code::ModelNotAllowed, message) }
        })?;
        Ok(Self {
            role,
            schema,
            model,
            caller,
            watching: false,
            findings: Findings::default(),
            cap: Cap { rows: role.limits.max_rows, cuts: caller.paging || role.truncates && caller.sees_headers },
            needs_records: false,
            companies: None,
            defaults: Map::new(),
            record: None,
            columns: Vec::new(),
            groups: Groups::default(),
            searched: Vec::new(),
            text_moved: false,
            private_fields: Vec::new(),
            drafting: false,
            depth: 0,
            parts: 0,
        })
    }

    /// Gives the granting rule and the result's shape, or `None` with the call untouched if it needs the fields.
    fn run(&mut self, call: &mut Call) -> Checked<Option<(Rule, Shape)>> {
        match self.role.common.generic(self.model, &call.method) {
            Some(method) => self.generic(method, call),
            None => self.business(call).map(Some),
        }
    }

    /// The one place where a role objects, so that watching and enforcing cannot drift apart.
    fn require(&mut self, granted: bool, grant: impl FnOnce() -> Grant, refusal: impl FnOnce() -> Refusal) -> Checked {
        if self.watching {
            let objection = (!granted).then(|| refusal().to_string());
            self.findings.observations.push(Observation { grant: grant(), objection });
            return Ok(());
        }
        if granted { Ok(()) } else { Err(refusal()) }
    }

    fn object(&mut self, grant: Grant, refusal: Refusal) -> Checked {
        self.require(false, || grant, || refusal)
    }

    fn may(&mut self, access: Access, model: &Model) -> Checked<Option<&'a Rule>> {
        let (role, grants) = (self.role, &self.role.grants);
        let (granted, key, grant): (_, _, fn(String) -> Grant) = match access {
            Access::Delete => (&grants.delete, "delete", Grant::Delete),
            Access::Write | Access::WriteOrCall => (&grants.write, "write", Grant::Write),
            Access::Read | Access::Anyone | Access::Call => (&grants.read, "read", Grant::Read),
        };
        let rule = granted.get(&model.id);
        let is_routine = || role.common.is_ordinary(model) || key == "read" && role.common.is_readable_technical(model);
        let grant = || grant(model.name.clone()).guarded_unless(rule.is_some() || is_routine());
        self.require(rule.is_some(), grant, || role.model_not_allowed(model, key))?;
        Ok(rule)
    }

    fn may_call(&mut self, method: &str, has_arguments: bool) -> Checked<Option<&'a Rule>> {
        let (role, model) = (self.role, self.model);
        let rule = role.grants.call(&role.common, model, method, has_arguments);
        let is_routine = || rule.is_some() || role.common.is_ordinary(model);
        let grant = || Grant::Call(format!("{}.{method}", model.name)).guarded_unless(is_routine());
        self.require(rule.is_some(), grant, || role.method_not_allowed(model, method))?;
        Ok(rule)
    }

    fn granting_rule(&mut self, method: &Method) -> Checked<Rule> {
        let (role, model) = (self.role, self.model);
        let is_catalogue = || role.common.facts.catalogues.iter().any(|it| it.for_every_role && it.model == model.name);
        let is_callable = || role.grants.call(&role.common, model, &method.name, false).is_some();
        let rule = match method.access {
            Access::Anyone => None,
            Access::Read if !role.reads(model) && is_catalogue() => None,
            Access::Call => self.may_call(&method.name, false)?,
            Access::WriteOrCall if !role.grants.write.contains_key(&model.id) && is_callable() => {
                self.may_call(&method.name, false)?
            }
            access => self.may(access, model)?,
        };
        Ok(rule.cloned().unwrap_or_else(|| "open to every role".into()))
    }

    /// Refuses a field that the role does not see whole. `purpose` continues "so it cannot be".
    fn usable(&mut self, field: &Field, purpose: &str) -> Checked {
        if self.role.sees_whole(field) {
            return Ok(());
        }
        self.object(Grant::Reveal(self.schema.full_name(field)), self.role.field_hidden(field, purpose))
    }

    /// Refuses what would reach past a model's record filter. `doing` continues "the firewall cannot".
    fn unfiltered(&mut self, model: &Model, doing: &str) -> Checked {
        if !self.role.is_filtered(model) {
            return Ok(());
        }
        self.object(Grant::Unfiltered(model.name.clone()), self.role.filter_cannot_follow(model, doing))
    }

    fn deeper<T>(&mut self, walk: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        if self.depth == MAX_DEPTH {
            return Err(too_deep());
        }
        self.depth += 1;
        let result = walk(self);
        self.depth -= 1;
        result
    }

    /// A value that is sent once and written many times counts by its size, since each write keeps its own.
    fn count_repeated(&mut self, value: &Value, times: usize) -> Checked {
        self.count_parts((value.to_string().len() / BYTES_A_PART).saturating_mul(times))
    }

    fn count_parts(&mut self, parts: usize) -> Checked {
        self.parts += parts;
        if self.parts <= MAX_PARTS {
            return Ok(());
        }
        let message = format!("This call has more than {MAX_PARTS} conditions, fields and written values. Split it.");
        Err(Refusal::new(Code::TooLarge, message))
    }
}

fn too_deep() -> Refusal {
    Refusal::new(Code::TooLarge, format!("This call nests more than {MAX_DEPTH} levels deep. Flatten it."))
}

/// `what` continues "must be".
fn malformed(argument: &str, what: &str) -> Refusal {
    Refusal::bad_request(format!("{argument} must be {what}."))
}
