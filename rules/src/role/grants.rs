//! What a role may read, write, delete and call.

use std::sync::Arc;

use foldhash::HashMap;

use super::Common;
use crate::hiding::Closed;
use crate::pattern::{MemberPattern, Pattern};
use crate::policy::{Name, RolePolicy};
use crate::schema::{Model, ModelId};

/// An entry of the policy, as the audit names it.
pub(crate) type Rule = Arc<str>;

pub(super) fn rule(role: &str, key: &str, entry: &str) -> Rule {
    format!("roles.{role}.{key} = \"{entry}\"").into()
}

#[derive(Debug, Default)]
pub(crate) struct Grants {
    pub read: HashMap<ModelId, Rule>,
    pub write: HashMap<ModelId, Rule>,
    pub delete: HashMap<ModelId, Rule>,
    calls: Vec<(MemberPattern, Rule)>,
    full_results: Vec<MemberPattern>,
    context: Vec<Pattern>,
    /// Set for the stand-in of a watched role, which is granted everything.
    pub everything: Option<Rule>,
    /// The models that no entry grants, each with the reason.
    pub closed: HashMap<ModelId, String>,
}

impl Grants {
    pub(super) fn new(name: &str, role: &RolePolicy, common: &Common) -> Self {
        let models = |key: &str, entries: &[Name], is_read: bool| {
            let mut granted = HashMap::default();
            for entry in entries {
                let (pattern, rule) = (Pattern::new(entry), rule(name, key, entry));
                for model in pattern.models(&common.schema) {
                    if pattern.is_exact() || common.is_ordinary(model) || is_read && common.is_readable_technical(model)
                    {
                        granted.entry(model.id).or_insert_with(|| rule.clone());
                    }
                }
            }
            granted
        };
        Self {
            read: models("read", &role.read, true),
            write: models("write", &role.write, false),
            delete: models("delete", &role.delete, false),
            calls: role.call.iter().map(|entry| (MemberPattern::new(entry), rule(name, "call", entry))).collect(),
            full_results: role.full_results.iter().map(|entry| MemberPattern::new(entry)).collect(),
            context: role.context.iter().map(|key| Pattern::new(key)).collect(),
            ..Self::default()
        }
    }

    pub(super) fn everything(name: &str, role: &RolePolicy, common: &Common) -> Self {
        let rule = Rule::from(format!("roles.{name}.watch = true"));
        let all: HashMap<_, _> = common.schema.models().map(|model| (model.id, rule.clone())).collect();
        Self {
            read: all.clone(),
            write: all.clone(),
            delete: all,
            full_results: role.full_results.iter().map(|entry| MemberPattern::new(entry)).collect(),
            context: vec![Pattern::new("*")],
            everything: Some(rule),
            ..Self::default()
        }
    }

    pub(super) fn without<'c>(mut self, closed: impl IntoIterator<Item = &'c Closed>) -> Self {
        for Closed { model, why } in closed {
            for granted in [&mut self.read, &mut self.write, &mut self.delete] {
                granted.remove(model);
            }
            self.closed.entry(*model).or_insert_with(|| why.clone());
        }
        self
    }

    /// A wildcard in the method's place covers only calls that pass ids and nothing else.
    pub fn call(&self, common: &Common, model: &Model, method: &str, has_arguments: bool) -> Option<&Rule> {
        let covers = |pattern: &MemberPattern| {
            pattern.matches(&model.name, method)
                && (pattern.model.is_exact() || common.is_ordinary(model))
                && (pattern.member.is_exact() || !has_arguments)
        };
        let rule = self.calls.iter().find(|(pattern, _)| covers(pattern)).map(|(_, rule)| rule);
        rule.or(self.everything.as_ref()).filter(|_| !self.closed.contains_key(&model.id))
    }

    pub fn gives_full_result(&self, model: &Model, method: &str) -> bool {
        self.full_results.iter().any(|pattern| pattern.matches(&model.name, method))
    }

    pub fn allows_context(&self, key: &str) -> bool {
        self.context.iter().any(|pattern| pattern.matches(key))
    }
}

impl Common {
    /// Neither a wizard nor a technical model: a pattern can grant it.
    pub fn is_ordinary(&self, model: &Model) -> bool {
        !model.transient && !self.technical.contains(&model.id)
    }

    /// A `read` pattern covers it all the same.
    pub fn is_readable_technical(&self, model: &Model) -> bool {
        self.facts.readable_technical_models.contains(&model.name)
    }
}
