//! The keys that a job would set, and the search for a live record that has one already.

use odoo_firewall_rules::{Code, Refusal};
use serde_json::{Value, json};

use super::drafts::{Drafts, Effect};
use super::key::Reader;
use super::rule::{Key, Rule};
use crate::call::RequestContext;
use crate::odoo::OdooError;
use crate::protocol::Failure;
use crate::write::job::Job;
use crate::write::lookup::{Lookup, Row};
use crate::write::masking::Mask;

const KEYS_IN_A_SEARCH: usize = 100;

pub struct Claims<'a> {
    job: Job<'a>,
    by_rule: Vec<(Rule<'a>, Effect)>,
}

impl<'a> Claims<'a> {
    pub async fn of<'l: 'a>(job: Job<'a>, lookup: &mut Lookup<'l>) -> Result<Self, Failure> {
        let (request, planned) = (lookup.request, job.writes());
        let mut by_rule = Vec::new();
        for rule in Rule::all(&request.rules) {
            let mut reader = Reader { rule: &rule, job, planned: &planned, lookup };
            let effect = async { Drafts::of(&mut reader).await?.effect(&mut reader).await };
            let effect = effect.await.map_err(|error| job.failure(request, None, error))?;
            by_rule.push((rule, effect));
        }
        Ok(Self { job, by_rule })
    }

    /// Each key that another record could have, with the name of its rule.
    pub fn keys(&self) -> Vec<Value> {
        let named = self
            .by_rule
            .iter()
            .flat_map(|(rule, effect)| shared_keys(rule, effect).into_iter().map(|key| json!([rule.unique.name, key])));
        named.collect()
    }

    /// The model and id of each existing record on whose present values the claims rest.
    pub fn changed(&self) -> Vec<(&'a str, i64)> {
        let records = self
            .by_rule
            .iter()
            .flat_map(|(rule, effect)| effect.changed.iter().map(|id| (rule.model.name.as_str(), *id)));
        records.collect()
    }

    /// The refusal, if a live record has one of the keys.
    pub async fn duplicate(&self, lookup: &mut Lookup<'_>) -> Result<Option<Failure>, Failure> {
        let request = lookup.request;
        for (rule, effect) in &self.by_rule {
            let (name, same) = (&rule.unique.name, rule.key_in_words());
            let (step, message) = if let Some(step) = effect.repeated {
                (step, format!("This call would leave two {name} records with the same {same}. Send each once."))
            } else {
                let found = self.holder(rule, effect, lookup).await;
                let Some((step, row)) = found.map_err(|error| self.job.failure(request, None, error))? else {
                    continue;
                };
                let first = named(&rule.model.name, &row, request);
                (step, format!("A {name} with the same {same} exists already: {first}. Use it, or cancel it first."))
            };
            let refusal = Refusal::new(Code::Duplicate, message).by_rule(format!("unique: {name}"));
            return Ok(Some(Failure { step: self.job.named_step(Some(step)), ..refusal.into() }));
        }
        Ok(None)
    }

    /// A live record with one of the keys, and the step that would repeat it.
    async fn holder(
        &self,
        rule: &Rule<'_>,
        effect: &Effect,
        lookup: &mut Lookup<'_>,
    ) -> Result<Option<(usize, Row)>, OdooError> {
        let fields: Vec<&str> = rule.fields.iter().copied().chain(["display_name"]).collect();
        for keys in shared_keys(rule, effect).chunks(KEYS_IN_A_SEARCH) {
            let mut domain = rule.unique.live.clone();
            domain.extend(std::iter::repeat_n(Value::from("|"), keys.len() - 1));
            domain.extend(keys.iter().flat_map(|key| rule.candidates(key)));
            let mut rows = lookup.search(&rule.model.name, domain.into(), &fields, &Row::new()).await?;
            rows.retain(|row| row.get("id").and_then(Value::as_i64).is_none_or(|id| !effect.given_up.contains(&id)));
            let values: Vec<Row> = rows.iter().map(|row| rule.normalised(row)).collect();
            let keys = Reader { rule, job: self.job, planned: &[], lookup }.keys(&values).await?;
            let found = keys.into_iter().zip(rows).find_map(|(key, row)| Some((*effect.taken.get(&key?)?, row)));
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }
}

/// The keys that other records can have: those that name no record which the job itself creates.
fn shared_keys<'e>(rule: &Rule, effect: &'e Effect) -> Vec<&'e Key> {
    effect.taken.keys().filter(|key| !rule.names_new_record(key)).collect()
}

/// The refusal goes to the caller and into the audit, so it has a label only if both may hold it.
fn named(model: &str, row: &Row, request: &RequestContext) -> String {
    let masks = [Mask::for_store(&request.rules), Mask::for_role(&request.rules, &request.role)];
    let label =
        row.get("display_name").and_then(Value::as_str).filter(|_| !masks.iter().any(|mask| mask.hides_label(model)));
    let id = row.get("id").unwrap_or(&Value::Null);
    label.map_or_else(|| format!("{model} id {id}"), |label| format!("{label} ({model} id {id})"))
}
