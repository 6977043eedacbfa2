//! Builds each role's tables from its section of the policy.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use foldhash::HashMap;
use serde_json::{Value, json};

use super::approvals::Approvals;
use super::grants::{Grants, Rule, rule};
use super::searches::text_searches;
use super::{Common, PrivateRecords, Role};
use crate::hiding::{Graph, Hidden, compile_scrubs, partial_copies};
use crate::pattern::{MemberPattern, Pattern, all_fields_named, fields_named};
use crate::policy::{Limits, OverLimit, Policy, PolicyError, RolePolicy};
use crate::schema::{FieldId, Kind, ModelId, Schema};
use crate::shipped::{Shipped, shipped};

pub(crate) struct Compiler<'a> {
    policy: &'a Policy,
    schema: &'a Schema,
    shipped: &'static Shipped,
    common: Arc<Common>,
    graph: Graph,
    secrets: Hidden,
    evaluated: Vec<FieldId>,
}

impl<'a> Compiler<'a> {
    pub fn new(policy: &'a Policy, schema: &'a Arc<Schema>) -> Result<Self, PolicyError> {
        let shipped = shipped()?;
        policy.validate(schema, shipped)?;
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
            technical: technical.map(|model| model.id).collect(),
            unserialisable: all_fields_named(schema, &facts.unserialisable_fields).iter().map(|it| it.id).collect(),
            searches: text_searches(schema, shipped.tables.search.iter().chain(&policy.search)),
        };
        let evaluated = all_fields_named(schema, &facts.evaluated_fields).into_iter();
        let evaluated = evaluated.filter(|field| field.kind == Kind::Text).map(|field| field.id).collect();
        let graph = Graph::new(schema, shipped, policy);
        let secrets = Hidden::secrets(schema, shipped, &graph);
        Ok(Self { policy, schema, shipped, common: Arc::new(common), graph, secrets, evaluated })
    }

    pub fn role(&self, name: &str, section: &RolePolicy) -> Result<Role, PolicyError> {
        let mut role = self.bare_role(name, Grants::new(name, section, &self.common), section.limits.clone());
        for (model, filter) in &section.filters {
            role.filters.extend(self.schema.model(model).map(|model| (model.id, filter.get_ref().clone())));
        }
        role.scrubs = compile_scrubs(section, self.policy, self.schema, self.shipped, &self.graph)?;
        let filtered = role.filters.keys().copied().collect();
        role.hidden = self.secrets.for_role(section, &role.scrubs, &filtered, (self.schema, self.shipped, &self.graph));
        for (field, regex) in partial_copies(section, &role.hidden, self.schema, self.shipped, &self.graph) {
            if let Entry::Vacant(unscrubbed) = role.scrubs.entry(field) {
                unscrubbed.insert(regex);
                role.partial_copies.insert(field);
            }
        }
        role.guards = section.hides_anything() || !role.scrubs.is_empty();
        role.read_only = self.read_only(name, section, role.guards);
        role.approvals = Approvals::new(name, section, self.schema, &self.shipped.tables);
        role.private = PrivateRecords::of(&role);
        role.catalogues = self.catalogues(&role.grants);
        role.rewrites = role.find_rewrites();
        role.truncates = section.over_limit == OverLimit::Truncate;
        role.audits_reads = section.audit_reads;
        role.stand_in = section.watch.then(|| Arc::new(self.stand_in(name, section)));
        Ok(role)
    }

    fn stand_in(&self, name: &str, section: &RolePolicy) -> Role {
        let limits = Limits { max_rows: Limits::UNBOUNDED, ..section.limits.clone() };
        let mut role = self.bare_role(name, Grants::everything(name, &self.common), limits);
        role.hidden = self.secrets.clone();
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
