//! Plays a job's writes on the fields of one rule, to see each record before and after.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use odoo_firewall_rules::{Action, domain_holds};
use serde_json::Value;

use super::key::{Reader, new_id};
use super::reach::{self, Indirect};
use super::rule::Key;
use super::{cells, origins};
use crate::odoo::OdooError;
use crate::write::job::Planned;
use crate::write::lookup::{Needs, Row};
use crate::write::values::root;

#[derive(Clone)]
struct Draft {
    before: Option<Row>,
    /// None once the record is deleted.
    after: Option<Row>,
    /// The last step that changed it.
    step: usize,
}

#[derive(Default)]
pub struct Drafts {
    records: BTreeMap<i64, Draft>,
    /// Changes that Odoo may ignore, as it does nested commands on some fields. They can add a key to check, and never
    /// hide one.
    guesses: Vec<(i64, Row, usize)>,
    last_guess: HashMap<i64, Row>,
    /// Odoo's defaults for a new record, for each step.
    defaults: HashMap<usize, Row>,
    copied_fields: Option<Vec<String>>,
    changed: BTreeSet<i64>,
}

/// What a job does to the keys of one rule.
#[derive(Default)]
pub struct Effect {
    /// Each key that it sets, with the step that does.
    pub taken: HashMap<Key, usize>,
    /// A step that sets a key which an earlier write of the job sets too.
    pub repeated: Option<usize>,
    /// The records that give up their key.
    pub given_up: HashSet<i64>,
    /// The existing records whose watched fields it writes.
    pub changed: BTreeSet<i64>,
}

impl Drafts {
    pub async fn of(reader: &mut Reader<'_, '_>) -> Result<Self, OdooError> {
        let (mut drafts, mut needs) = (Self::default(), Needs::default());
        reach::foresee(reader.rule, reader.job, &mut needs);
        reader.lookup.fetch(needs).await?;
        for (position, planned) in reader.planned.iter().enumerate() {
            if planned.write.model == reader.rule.model.name {
                drafts.play(reader, position, planned).await?;
            }
            drafts.play_indirect(reader, position, planned).await?;
        }
        Ok(drafts)
    }

    pub async fn effect(self, reader: &mut Reader<'_, '_>) -> Result<Effect, OdooError> {
        let rule = reader.rule;
        let doubted: HashSet<i64> = self.guesses.iter().map(|(id, ..)| *id).collect();
        let guessed = self.guesses.into_iter().filter_map(|(id, values, step)| {
            let draft = self.records.get(&id)?;
            let after = draft.after.clone().map(|after| after.into_iter().chain(values).collect());
            Some((id, Draft { before: draft.before.clone(), after, step }))
        });
        let certain = self.records.iter().map(|(id, draft)| (*id, draft.clone()));
        let parts = |values: &Row| Vec::from_iter(rule.unique.key.iter().map(|path| values.get(root(path)).cloned()));
        let (mut records, mut rows) = (Vec::new(), Vec::new());
        for (id, Draft { before, after, step }) in certain.chain(guessed) {
            let [before, after] = [before, after].map(|values| values.filter(|values| rule.is_live(values)));
            if before.as_ref().map(parts) != after.as_ref().map(parts) {
                records.push((id, step));
                // The old key matters only if the new one may equal it.
                rows.extend([before.filter(|_| after.is_some()), after].map(Option::unwrap_or_default));
            }
        }
        let keys = reader.keys(&rows).await?;
        let (mut effect, mut takers) = (Effect { changed: self.changed, ..Effect::default() }, HashMap::new());
        for ((id, step), [old, new]) in records.into_iter().zip(keys.as_chunks().0) {
            if new.is_some() && new == old {
                continue;
            }
            effect.given_up.extend(Some(id).filter(|id| *id > 0 && !doubted.contains(id)));
            let Some(key) = new else { continue };
            let earlier = effect.taken.insert(key.clone(), step);
            if takers.insert(key, id).is_some_and(|other| other != id) {
                effect.repeated = effect.repeated.or(earlier.max(Some(step)));
            }
        }
        Ok(effect)
    }

    async fn play(
        &mut self,
        reader: &mut Reader<'_, '_>,
        position: usize,
        planned: &Planned<'_>,
    ) -> Result<(), OdooError> {
        let (ids, step) = (reader.ids(position), planned.step);
        let is_certain = planned.parent.is_none() && !planned.permit.call().method.ends_with("_translations");
        match &planned.write.action {
            Action::Create | Action::Write => {
                let values = cells::written(reader, planned).await?;
                match reader.lookup.is_new(planned) {
                    true => self.create(reader, new_id(position), planned, values).await,
                    false if is_certain => self.change(reader, &ids, &values, &[], step).await,
                    false => self.guess(reader, &ids, &values, step).await,
                }
            }
            Action::Method(name) => {
                for change in &reader.rule.unique.methods {
                    if change.names.contains(name) {
                        self.change(reader, &ids, &change.sets, &change.when, step).await?;
                    }
                }
                Ok(())
            }
            Action::Delete if !is_certain => Ok(()),
            Action::Delete => {
                // Only whether it is gone matters, so it need not be read.
                let deleted = Draft { before: Some(Row::new()), after: None, step };
                self.records.extend(ids.into_iter().map(|id| (id, deleted.clone())));
                Ok(())
            }
        }
    }

    async fn create(
        &mut self,
        reader: &mut Reader<'_, '_>,
        id: i64,
        planned: &Planned<'_>,
        values: Row,
    ) -> Result<(), OdooError> {
        let (rule, step) = (reader.rule, planned.step);
        let mut after = match planned.write.copy_of {
            Some(source) => self.copied(reader, reader.own_id(source), step).await?,
            None => Row::new(),
        };
        after.extend(values);
        for name in &rule.fields {
            let mut parents = reader.parents(planned, name).into_iter().map(|parent| (name.to_string(), parent.into()));
            after.extend(parents.next());
            self.guesses.extend(parents.map(|parent| (id, Row::from_iter([parent]), step)));
        }
        after.extend(origins::chosen_company(planned));
        fill(&mut after, &rule.unique.defaults);
        if rule.is_live(&after) && origins::defaulted(rule).iter().any(|name| !after.contains_key(*name)) {
            let defaults = match self.defaults.entry(step) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(vacant) => vacant.insert(origins::odoos_defaults(reader, planned).await?),
            };
            fill(&mut after, defaults);
        }
        self.records.insert(id, Draft { before: None, after: Some(after), step });
        Ok(())
    }

    /// The values that `copy` takes from its source.
    async fn copied(&mut self, reader: &mut Reader<'_, '_>, source: i64, step: usize) -> Result<Row, OdooError> {
        self.load(reader, &[source], step).await?;
        let copied = match &self.copied_fields {
            Some(known) => known,
            None => self.copied_fields.insert(origins::copied_fields(reader).await?),
        };
        let mut values = self.records.get(&source).and_then(|draft| draft.after.clone()).unwrap_or_default();
        values.retain(|name, _| copied.contains(name));
        Ok(values)
    }

    async fn change(
        &mut self,
        reader: &mut Reader<'_, '_>,
        ids: &[i64],
        values: &Row,
        when: &[Value],
        step: usize,
    ) -> Result<(), OdooError> {
        if values.is_empty() {
            return Ok(());
        }
        self.touch(reader, ids, step).await?;
        for id in ids {
            let Some(Draft { after: Some(after), step: last_step, .. }) = self.records.get_mut(id) else { continue };
            if domain_holds(when, after) == Some(false) {
                continue;
            }
            // Odoo computes a field again when its source changes.
            for (name, sources) in &reader.rule.unique.fallbacks {
                let changes =
                    |source: &String| values.get(root(source)).is_some_and(|new| Some(new) != after.get(root(source)));
                if sources.iter().any(changes) {
                    after.shift_remove(name);
                }
            }
            after.extend(values.clone());
            *last_step = step;
        }
        Ok(())
    }

    /// Notes a change that may happen: alone, and on top of the last such change to the record.
    async fn guess(
        &mut self,
        reader: &mut Reader<'_, '_>,
        ids: &[i64],
        values: &Row,
        step: usize,
    ) -> Result<(), OdooError> {
        if values.is_empty() {
            return Ok(());
        }
        self.touch(reader, ids, step).await?;
        for id in ids {
            let together = self.last_guess.entry(*id).or_default();
            together.extend(values.clone());
            self.guesses.extend((*together != *values).then(|| (*id, together.clone(), step)));
            self.guesses.push((*id, values.clone(), step));
        }
        Ok(())
    }

    async fn touch(&mut self, reader: &mut Reader<'_, '_>, ids: &[i64], step: usize) -> Result<(), OdooError> {
        self.changed.extend(ids.iter().filter(|id| **id > 0));
        self.load(reader, ids, step).await
    }

    async fn load(&mut self, reader: &mut Reader<'_, '_>, ids: &[i64], step: usize) -> Result<(), OdooError> {
        let rule = reader.rule;
        let unseen: Vec<i64> = ids.iter().copied().filter(|id| *id > 0 && !self.records.contains_key(id)).collect();
        reader.lookup.fetch(Needs::of(&rule.model.name, &unseen, &rule.fields)).await?;
        for id in unseen {
            let values = reader.lookup.row(&rule.model.name, id).map(|row| rule.normalised(row));
            self.records.insert(id, Draft { before: values.clone(), after: values, step });
        }
        Ok(())
    }

    /// What a write does to the rule's records without naming them.
    async fn play_indirect<'r>(
        &mut self,
        reader: &mut Reader<'r, '_>,
        position: usize,
        planned: &Planned<'r>,
    ) -> Result<(), OdooError> {
        let (write, step) = (planned.write, planned.step);
        if let Action::Method(name) = &write.action {
            for values in origins::created_by(reader, planned, name).await? {
                self.create(reader, new_id(reader.planned.len() + self.records.len()), planned, values).await?;
            }
        }
        for effect in reach::indirect(reader.rule, write) {
            let (ids, name, value) = match effect {
                Indirect::Links { ids, inverse } => {
                    let linked = ids.into_iter().map(|id| reader.own_id(id)).collect();
                    (linked, inverse, reader.ids(position).last().copied().into())
                }
                // Whether a related field writes through is not in the schema.
                Indirect::Related { relation, source, column, value } => {
                    let value = cells::cell(reader, planned, source, column, value).await?;
                    (reader.targets(position, &write.model, &relation.name).await?, source.name.as_str(), value)
                }
            };
            self.guess(reader, &ids, &Row::from_iter([(name.to_owned(), value)]), step).await?;
        }
        Ok(())
    }
}

fn fill(values: &mut Row, defaults: &Row) {
    for (name, default) in defaults {
        values.entry(name).or_insert_with(|| default.clone());
    }
}
