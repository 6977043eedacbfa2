//! Checks each name in a policy against the schema. A misspelt name must never pass as a rule that does nothing.

use serde_json::Value;

use super::{BUILT_IN_POLICY, Link, Name, Policy, PolicyError, RolePolicy, Unique};
use crate::condition::{self, Leaf};
use crate::nearest::did_you_mean;
use crate::pattern::{Pattern, fields_named, split_member};
use crate::schema::{Model, Schema};
use crate::shipped::Shipped;

pub(crate) struct Names<'a> {
    pub policy: &'a Policy,
    pub schema: &'a Schema,
    pub shipped: &'a Shipped,
}

impl<'a> Names<'a> {
    /// The entries that say how fields derive from each other.
    pub fn derivations(&self) -> Result<(), PolicyError> {
        let Policy { link, view, search, cleared, secrets, .. } = self.policy;
        for link in link {
            let sources = link.from.iter().filter(|name| ***name != *Link::ANYTHING);
            sources.chain(&link.to).try_for_each(|name| self.field(name))?;
        }
        for view in view {
            let model = self.exact_model(&view.model, view.model.offset)?;
            view.mirrors.iter().try_for_each(|name| self.exact_model(name, name.offset).map(drop))?;
            view.columns.keys().try_for_each(|column| self.path(model, column, view.model.offset))?;
            view.columns.values().flatten().try_for_each(|name| self.field(name))?;
        }
        for search in search {
            let model = self.exact_model(&search.model, search.model.offset)?;
            search.fields.iter().try_for_each(|path| self.path(model, path, path.offset))?;
        }
        cleared.models.iter().try_for_each(|name| self.model(name, name.offset))?;
        cleared.fields.iter().chain(secrets).try_for_each(|name| self.field(name))
    }

    pub fn unique(&self, unique: &Unique) -> Result<(), PolicyError> {
        if self.is_optional(unique.model()) {
            return Ok(());
        }
        let offset = self.policy.text.rfind(&format!("\"{}\"", unique.model())).unwrap_or(0);
        let model = self.exact_model(unique.model(), offset)?;
        unique.field_paths().into_iter().try_for_each(|path| self.path(model, path, offset))?;
        let creators = unique.creators.iter().filter(|creator| creator.versions.include(self.schema.version()));
        for creator in creators.filter(|creator| !self.is_optional(&creator.model)) {
            let model = self.exact_model(&creator.model, offset)?;
            creator.field_paths().try_for_each(|path| self.path(model, path, offset))?;
        }
        Ok(())
    }

    pub fn role(&self, role: &RolePolicy) -> Result<(), PolicyError> {
        for name in role.read.iter().chain(&role.write).chain(&role.delete) {
            self.model(name, name.offset)?;
        }
        for name in role.call.iter().chain(&role.approve).chain(&role.full_results) {
            self.method(name)?;
        }
        let scrubbed = role.scrub.iter().flat_map(|scrub| &scrub.fields);
        for name in role.hide.iter().chain(&role.reveal).chain(&role.read_only).chain(scrubbed) {
            self.field(name)?;
        }
        role.filters.iter().try_for_each(|(model, filter)| self.filter(model, filter.get_ref(), filter.span().start))
    }

    /// The policy that `init` prints has to load on an Odoo without sales or accounting.
    fn is_optional(&self, model: &str) -> bool {
        self.schema.model(model).is_none()
            && [format!("\"{model}\""), format!("\"{model}.state\"")].iter().any(|name| BUILT_IN_POLICY.contains(name))
    }

    fn model(&self, name: &str, offset: usize) -> Result<(), PolicyError> {
        if Pattern::new(name).models(self.schema).is_empty() {
            self.exact_model(name, offset).map(drop)
        } else {
            Ok(())
        }
    }

    fn exact_model(&self, name: &str, offset: usize) -> Result<&'a Model, PolicyError> {
        self.schema.model(name).ok_or_else(|| {
            let hint = did_you_mean(name, self.schema.models().map(|model| model.name.as_str()));
            self.policy.error(offset, format!("`{name}` matches no model of this Odoo.{hint}"))
        })
    }

    fn method(&self, name: &Name) -> Result<(), PolicyError> {
        if self.schema.model(name).is_some() || !name.contains(['.', '*']) {
            let message =
                format!("`{}` is not of the form model.method, such as `sale.order.action_confirm`.", &**name);
            return Err(self.policy.error(name.offset, message));
        }
        self.model(split_member(name).0, name.offset)
    }

    fn field(&self, name: &Name) -> Result<(), PolicyError> {
        let (model, field) = split_member(name);
        if fields_named(self.schema, name).iter().any(|field| field.name != "id")
            || self.is_optional(model) && BUILT_IN_POLICY.contains(&format!("\"{}\"", &**name))
        {
            return Ok(());
        }
        let hint = if self.schema.model(name).is_some() {
            " It is a model: name one of its fields, as model.field.".to_owned()
        } else if field == "id" {
            " Ids are always visible.".to_owned()
        } else {
            self.model(model, name.offset)?;
            let models = Pattern::new(model).models(self.schema);
            let fields = models.iter().flat_map(|model| self.schema.fields(model));
            did_you_mean(field, fields.map(|field| field.name.as_str())).replace(" `", &format!(" `{model}."))
        };
        Err(self.policy.error(name.offset, format!("`{}` matches no field of this Odoo.{hint}", &**name)))
    }

    fn path(&self, model: &Model, path: &str, offset: usize) -> Result<(), PolicyError> {
        if self.schema.path(model, path).is_some() {
            return Ok(());
        }
        let hint = did_you_mean(path, self.schema.fields(model).map(|field| field.name.as_str()));
        Err(self.policy.error(offset, format!("{} has no field `{path}`.{hint}", model.name)))
    }

    fn filter(&self, model: &str, filter: &[Value], offset: usize) -> Result<(), PolicyError> {
        let model = self.exact_model(model, offset)?;
        let error = |problem: &str| self.policy.error(offset, format!("the filter on {} {problem}.", model.name));
        if filter.is_empty() || !condition::is_whole(filter) {
            return Err(error("is not a whole domain, such as [[\"company_id\", \"=\", 1]]"));
        }
        for term in filter.iter().filter(|term| !term.is_string()) {
            let leaf = Leaf::of(term).ok_or_else(|| error("has a term that is not [field, operator, value]"))?;
            self.path(model, leaf.path, offset)?;
            if !self.shipped.odoo.operators.iter().any(|operator| operator == leaf.operator) {
                return Err(error(&format!("has the unknown operator `{}`", leaf.operator)));
            }
            // Odoo 14 skips such a condition, which would let every record through.
            if self.schema.path(model, leaf.path).iter().flatten().any(|field| field.described && !field.searchable) {
                return Err(error(&format!("uses `{}`, which Odoo cannot search", leaf.path)));
            }
        }
        Ok(())
    }
}
