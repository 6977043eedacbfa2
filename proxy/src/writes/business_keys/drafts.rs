//! Plays a job's writes on the fields of one rule, to see each record before and after.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use odoo_firewall_rules::{Action, Field, Kind, Unique, domain_holds};
use serde_json::{Value, json};

use super::cells;
use super::key::{Key, Reader, new_id};
use crate::odoo::OdooError;
use crate::writes::job::{Planned, context};
use crate::writes::lookup::Row;
use crate::writes::values::{linked_ids, root, split_column};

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
}

impl Drafts {
    pub async fn of(reader: &mut Reader<'_, '_>) -> Result<Self, OdooError> {
        let mut drafts = Self::default();
        for (position, planned) in reader.planned.iter().enumerate() {
            if planned.write.model == reader.rule.model.name {
                drafts.play(reader, position, planned).await?;
            }
            if matches!(planned.write.action, Action::Create | Action::Write) {
                drafts.play_indirect(reader, position, planned).await?;
            }
        }
        Ok(drafts)
    }

    /// The keys that the job sets, a step that sets one for the second time, and the records that lose theirs.
    pub async fn claims(
        self,
        reader: &mut Reader<'_, '_>,
    ) -> Result<(HashMap<Key, usize>, Option<usize>, Vec<i64>), OdooError> {
        let rule = reader.rule;
        let doubted: HashSet<i64> = self.guesses.iter().map(|(id, ..)| *id).collect();
        let guessed = self.guesses.into_iter().filter_map(|(id, values, step)| {
            let draft = self.records.get(&id)?;
            let after = draft.after.clone().map(|after| after.into_iter().chain(values).collect());
            Some((id, Draft { before: draft.before.clone(), after, step }))
        });
        let certain = self.records.iter().map(|(id, draft)| (*id, draft.clone()));
        let (mut taken, mut repeated, mut given_up) = (HashMap::<Key, (i64, usize)>::new(), None, Vec::new());
        let drafts: Vec<_> = certain.chain(guessed).collect();
        for (id, Draft { before, after, step }) in drafts {
            let [before, after] = [before, after].map(|values| values.filter(|values| rule.is_live(values)));
            let parts =
                |values: &Row| rule.unique.key.iter().map(|path| values.get(root(path)).cloned()).collect::<Vec<_>>();
            if before.as_ref().map(parts) == after.as_ref().map(parts) {
                continue;
            }
            let new = reader.key(&after.unwrap_or_default()).await?;
            if new.is_some() && new == reader.key(&before.unwrap_or_default()).await? {
                continue;
            }
            given_up.extend(Some(id).filter(|id| *id > 0 && !doubted.contains(id)));
            if let Some((_, other_step)) =
                new.and_then(|key| taken.insert(key, (id, step))).filter(|(other, _)| *other != id)
            {
                repeated = repeated.or(Some(step.max(other_step)));
            }
        }
        Ok((taken.into_iter().map(|(key, (_, step))| (key, step)).collect(), repeated, given_up))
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
                    true => self.create(reader, position, planned, values).await,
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
        position: usize,
        planned: &Planned<'_>,
        values: Row,
    ) -> Result<(), OdooError> {
        let (rule, id, step) = (reader.rule, new_id(position), planned.step);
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
        if rule.is_live(&after) {
            for (name, default) in self.defaults(reader, planned).await? {
                after.entry(name).or_insert_with(|| default.clone());
            }
        }
        self.records.insert(id, Draft { before: None, after: Some(after), step });
        Ok(())
    }

    async fn defaults(&mut self, reader: &Reader<'_, '_>, planned: &Planned<'_>) -> Result<&Row, OdooError> {
        let vacant = match self.defaults.entry(planned.step) {
            Entry::Occupied(known) => return Ok(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let (rule, context) = (reader.rule, context(planned.permit));
        // What stands in the fallbacks has no plain default: Odoo computes it from the other values.
        let fallbacks = &rule.unique.fallbacks;
        let computed = fallbacks.iter().filter(|(path, _)| root(path) == *path);
        let computed: Vec<&str> =
            computed.flat_map(|(name, sources)| sources.iter().chain([name])).map(|path| root(path)).collect();
        let fields: Vec<_> = rule.fields.iter().filter(|name| !computed.contains(name)).collect();
        let asked =
            reader.lookup.ask(&rule.model.name, "default_get", ("fields", json!(fields)), json!({"context": context}));
        let mut defaults = rule.normalised(&asked.await?);
        let company = context.get("allowed_company_ids").and_then(|companies| companies.get(0));
        defaults.extend(company.map(|company| (Unique::CURRENT_COMPANY.to_owned(), company.clone())));
        Ok(vacant.insert(defaults))
    }

    /// The values that `copy` takes from its source.
    async fn copied(&mut self, reader: &mut Reader<'_, '_>, source: i64, step: usize) -> Result<Row, OdooError> {
        self.load(reader, &[source], step).await?;
        let domain =
            json!([["model", "=", reader.rule.model.name], ["name", "in", reader.rule.fields], ["copied", "=", true]]);
        let account = &reader.lookup.exchange.gateway.account;
        let copied: Vec<Row> =
            account.call("ir.model.fields", "search_read", json!([domain, ["name"]]), json!({})).await?;
        let mut values = self.records.get(&source).and_then(|draft| draft.after.clone()).unwrap_or_default();
        values.retain(|name, _| copied.iter().any(|field| field.get("name").is_some_and(|copied| copied == name)));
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
        self.load(reader, ids, step).await?;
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
        self.load(reader, ids, step).await?;
        for id in ids {
            let together = self.last_guess.entry(*id).or_default();
            together.extend(values.clone());
            self.guesses.extend((*together != *values).then(|| (*id, together.clone(), step)));
            self.guesses.push((*id, values.clone(), step));
        }
        Ok(())
    }

    async fn load(&mut self, reader: &mut Reader<'_, '_>, ids: &[i64], step: usize) -> Result<(), OdooError> {
        let rule = reader.rule;
        let unseen: Vec<i64> = ids.iter().copied().filter(|id| *id > 0 && !self.records.contains_key(id)).collect();
        reader.lookup.fetch(&rule.model.name, &unseen, &rule.fields).await?;
        for id in unseen {
            let values = reader.lookup.row(&rule.model.name, id).map(|row| rule.normalised(row));
            self.records.insert(id, Draft { before: values.clone(), after: values, step });
        }
        Ok(())
    }

    /// What a write does to the rule's records from outside: it links them to a one2many, or writes a related field.
    async fn play_indirect(
        &mut self,
        reader: &mut Reader<'_, '_>,
        position: usize,
        planned: &Planned<'_>,
    ) -> Result<(), OdooError> {
        let (rule, write) = (reader.rule, planned.write);
        let Some(model) = rule.schema.model(&write.model) else { return Ok(()) };
        let is_ours =
            |relation: &Field| rule.schema.target(relation).is_some_and(|target| target.name == rule.model.name);
        let watched = |name: &str| rule.fields.contains(&name);
        for (column, value) in &write.values {
            let Some(field) = rule.schema.field(model, split_column(column).0) else { continue };
            if let Some(inverse) =
                field.inverse.as_deref().filter(|name| field.kind == Kind::One2many && is_ours(field) && watched(name))
            {
                let linked: Vec<i64> = linked_ids(value).into_iter().map(|id| reader.own_id(id)).collect();
                let parent = Row::from_iter([(inverse.to_owned(), reader.ids(position).last().copied().into())]);
                self.guess(reader, &linked, &parent, planned.step).await?;
            }
            let path = field.related.as_deref().and_then(|path| rule.schema.path(model, path));
            let Some([relation, source]) = path.as_deref() else { continue };
            if relation.kind == Kind::Many2one && is_ours(relation) && watched(&source.name) {
                // Whether a related field writes through is not in the schema.
                let values =
                    Row::from_iter([(source.name.clone(), cells::cell(reader, planned, source, column, value).await?)]);
                for id in reader.ids(position) {
                    if let Some(owner) = reader.value(&write.model, id, &relation.name).await?.as_i64() {
                        self.guess(reader, &[owner], &values, planned.step).await?;
                    }
                }
            }
        }
        Ok(())
    }
}
