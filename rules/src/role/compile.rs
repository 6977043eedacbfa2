//! Builds each role's tables from its section of the policy.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Value, json};

use super::approvals::Approvals;
use super::grants::{Grants, Rule, rule};
use super::searches::text_searches;
use super::{Common, PrivateRecords, Role};
use crate::hiding::{Closed, Graph, Hidden, Unclassified, compile_scrubs, partial_copies};
use crate::pattern::{MemberPattern, Pattern, all_fields_named, fields_named};
use crate::policy::{Limits, Names, OverLimit, Policy, PolicyError, RolePolicy, Unique};
use crate::schema::{FieldId, Kind, ModelId, Schema};
use crate::shipped::{Shipped, shipped};

pub(crate) struct Compiler<'a> {
    policy: &'a Policy,
    schema: &'a Schema,
    shipped: &'static Shipped,
    common: Arc<Common>,
    graph: Graph,
    secrets: Hidden,
    /// The models that lack a field that is listed as a secret.
    lost_secrets: Vec<Closed>,
    /// The models whose `[[unique]]` rule can no longer be checked.
    lost_keys: Vec<Closed>,
    evaluated: Vec<FieldId>,
}

impl<'a> Compiler<'a> {
    pub fn new(policy: &'a Policy, schema: &'a Arc<Schema>) -> Result<Self, PolicyError> {
        let shipped = shipped()?;
        let facts = &shipped.odoo;
        let mut methods = HashMap::<_, Vec<_>>::default();
        for method in shipped.tables.method.iter().filter(|method| method.versions.include(schema.version())) {
            methods.entry(method.name.as_str()).or_default().push(method);
        }
        let technical = facts.technical_models.iter().flat_map(|name| Pattern::new(name).models(schema));
        let common = Common {
            schema: schema.clone(),
            facts,
            methods,
            closed_methods: facts.closed_methods.iter().map(|name| MemberPattern::new(name)).collect(),
            secret_names: shipped.secrets.lookalikes.iter().map(|name| Pattern::new(name)).collect(),
            technical: technical.map(|model| model.id).collect(),
            unserialisable: all_fields_named(schema, &facts.unserialisable_fields).iter().map(|it| it.id).collect(),
            searches: text_searches(schema, shipped.tables.search.iter().chain(&policy.search)),
        };
        let evaluated = all_fields_named(schema, &facts.evaluated_fields).into_iter();
        let evaluated = evaluated.filter(|field| field.kind == Kind::Text).map(|field| field.id).collect();
        let graph = Graph::new(schema, shipped, policy);
        let mut lost_secrets = shipped.secrets.drift("secrets", schema);
        lost_secrets.extend(policy.secrets.iter().filter_map(|name| Closed::for_lack_of(name, "the policy", schema)));
        let secrets = Hidden::secrets(schema, shipped, policy, &graph, &lost_secrets);
        let names = Names { policy, schema, shipped };
        let lost_key = |unique: &Unique| {
            let why = format!("its [[unique]] rule cannot be checked ({})", names.unique(unique).err()?.message);
            Some(Closed { model: schema.model(&unique.model)?.id, why })
        };
        let lost_keys = policy.unique.iter().filter_map(lost_key).collect();
        let common = Arc::new(common);
        Ok(Self { policy, schema, shipped, common, graph, secrets, lost_secrets, lost_keys, evaluated })
    }

    /// The first fault in the policy's entries that belong to no role.
    pub fn shared_mismatch(&self) -> Option<PolicyError> {
        let names = self.names();
        names.derivations().and(self.policy.unique.iter().try_for_each(|unique| names.unique(unique))).err()
    }

    /// What nothing classifies, less the secrets that are known as such.
    pub fn finish(self) -> (Arc<Common>, Unclassified) {
        let mut unclassified = self.graph.unclassified;
        unclassified.secrets.retain(|field| self.secrets.cause(*field).is_none());
        (self.common, unclassified)
    }

    /// A role that names what Odoo lacks is granted nothing. It still says what it hides, which the audit masks.
    pub fn role(&self, name: &str, section: &RolePolicy) -> Role {
        let scrubs = compile_scrubs(section, self.policy, self.schema, self.shipped, &self.graph);
        let mismatch = self.names().role(section).err().or_else(|| scrubs.as_ref().err().cloned());
        let closed = self.closed_to(section);
        let grants = if mismatch.is_some() { Grants::default() } else { Grants::new(name, section, &self.common) };
        let grants = grants.without(closed.iter().chain(&self.lost_secrets).chain(&self.lost_keys));
        let mut role = self.bare_role(name, grants, section.limits.clone());
        for (model, filter) in &section.filters {
            role.filters.extend(self.schema.model(model).map(|model| (model.id, filter.get_ref().clone())));
        }
        role.scrubs = scrubs.unwrap_or_default();
        let filtered = role.filters.keys().copied().collect();
        let secrets = self.secrets.with_lookalikes(section, self.schema, &self.graph);
        role.stand_in = section.watch.then(|| Arc::new(self.stand_in(name, section, secrets.clone())));
        role.hidden =
            secrets.for_role(section, &role.scrubs, &filtered, &closed, (self.schema, self.shipped, &self.graph));
        role.guards = section.hides_anything() || !role.scrubs.is_empty();
        self.scrub_partial_copies(&mut role, section);
        role.read_only = self.read_only(name, section, role.guards);
        role.approvals = Approvals::new(name, section, self.schema, &self.shipped.tables);
        role.private = PrivateRecords::of(&role);
        role.catalogues = self.catalogues(&role.grants);
        role.rewrites = role.find_rewrites();
        role.truncates = section.over_limit == OverLimit::Truncate;
        role.audits_reads = section.audit_reads;
        role.mismatch = mismatch;
        role
    }

    fn scrub_partial_copies(&self, role: &mut Role, section: &RolePolicy) {
        for (field, regex) in partial_copies(section, &role.hidden, self.schema, self.shipped, &self.graph) {
            if let Entry::Vacant(unscrubbed) = role.scrubs.entry(field) {
                unscrubbed.insert(regex);
                role.partial_copies.insert(field);
            }
        }
    }

    fn names(&self) -> Names<'_> {
        Names { policy: self.policy, schema: self.schema, shipped: self.shipped }
    }

    /// The models that lack a field which the role hides.
    fn closed_to(&self, section: &RolePolicy) -> Vec<Closed> {
        let packs = section.packs.iter().filter_map(|name| self.shipped.packs.get_key_value(&**name));
        let named = section.hide.iter().chain(section.scrub.iter().flat_map(|scrub| &scrub.fields));
        let lost = named.filter_map(|name| Closed::for_lack_of(name, "the role", self.schema));
        packs.flat_map(|(name, pack)| pack.drift(name, self.schema)).chain(lost).collect()
    }

    fn stand_in(&self, name: &str, section: &RolePolicy, secrets: Hidden) -> Role {
        let limits = Limits { max_rows: Limits::UNBOUNDED, ..section.limits.clone() };
        let mut role =
            self.bare_role(name, Grants::everything(name, section, &self.common).without(&self.lost_secrets), limits);
        role.hidden = secrets;
        self.scrub_partial_copies(&mut role, section);
        role.rewrites = role.find_rewrites();
        role
    }

    fn bare_role(&self, name: &str, grants: Grants, limits: Limits) -> Role {
        Role {
            name: name.to_owned(),
            common: self.common.clone(),
            limits,
            truncates: false,
            grants,
            approvals: Approvals::default(),
            hidden: Hidden::default(),
            scrubs: HashMap::default(),
            partial_copies: Default::default(),
            read_only: HashMap::default(),
            filters: HashMap::default(),
            private: None,
            catalogues: HashMap::default(),
            guards: false,
            stand_in: None,
            mismatch: None,
            audits_reads: false,
            rewrites: HashMap::default(),
        }
    }

    fn read_only(&self, name: &str, section: &RolePolicy, guards: bool) -> HashMap<FieldId, Rule> {
        let mut read_only = HashMap::default();
        if guards {
            let why = Rule::from("Odoo evaluates its text, which could then reach hidden fields");
            read_only.extend(self.evaluated.iter().map(|field| (*field, why.clone())));
        }
        for entry in &section.read_only {
            let rule = rule(name, "read_only", entry);
            for field in fields_named(self.schema, entry) {
                read_only.extend(self.graph.same_value(self.schema, field).into_iter().map(|it| (it, rule.clone())));
            }
        }
        read_only
    }

    fn catalogues(&self, grants: &Grants) -> HashMap<ModelId, Vec<Value>> {
        let readable = self.schema.models().filter(|model| grants.read.contains_key(&model.id));
        let readable: Vec<&str> = readable.map(|model| model.name.as_str()).collect();
        let catalogues = self.shipped.odoo.catalogues.iter();
        catalogues
            .filter_map(|it| Some((self.schema.model(&it.model)?.id, vec![json!([it.names_in, "in", readable])])))
            .collect()
    }
}
