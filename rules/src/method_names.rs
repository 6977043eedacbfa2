//! Entries of `approve` and `call` that name no known method. A misspelt `approve` would hold nothing.

use std::collections::BTreeSet;

use crate::nearest::did_you_mean;
use crate::pattern::{MemberPattern, split_member};
use crate::policy::{Name, PolicyError};
use crate::rules::Rules;
use crate::shipped::shipped;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MethodList {
    Approve,
    Call,
}

#[derive(Debug)]
pub struct UnknownMethod {
    /// The models that the entry covers.
    pub models: Vec<String>,
    pub error: PolicyError,
}

impl Rules {
    /// `known` holds further methods as `model.method`, with `*` for every model.
    pub fn unknown_methods(
        &self,
        list: MethodList,
        known: &BTreeSet<String>,
    ) -> Result<Vec<UnknownMethod>, PolicyError> {
        let (policy, tables) = (self.policy(), &shipped()?.tables);
        let generic = tables.method.iter().map(|method| (method.model.as_deref().unwrap_or("*"), method.name.as_str()));
        let listed = tables.effect.iter().flat_map(|effect| &effect.methods).chain(&self.common.facts.known_methods);
        let listed = listed
            .chain(tables.transactional.keys())
            .chain(known)
            .map(String::as_str)
            .chain(policy.custom_methods.iter().map(|name| &**name));
        let known: Vec<_> = generic.chain(listed.map(split_member)).collect();

        let unknown = |entry: &Name| {
            let pattern = MemberPattern::new(entry);
            let candidates = || known.iter().filter(|(model, _)| *model == "*" || pattern.model.matches(model));
            if candidates().any(|(_, method)| pattern.member.matches(method)) {
                return None;
            }
            let hint = did_you_mean(split_member(entry).1, candidates().map(|(_, method)| *method));
            let message = format!(
                "`{}` names no method that the firewall knows of.{hint} If Odoo has it, list it in full under \
                 `custom_methods` at the top of the policy.",
                &**entry
            );
            let models = pattern.model.models(self.schema()).iter().map(|model| model.name.clone()).collect();
            Some(UnknownMethod { models, error: policy.error(entry.offset, message) })
        };
        let usable = policy.roles.iter().filter(|(name, _)| self.role(name).is_some_and(|it| it.mismatch().is_none()));
        let entries = usable.flat_map(|(_, role)| if list == MethodList::Approve { &role.approve } else { &role.call });
        Ok(entries.filter_map(unknown).collect())
    }
}
