//! What a caller can find out about models, fields and itself, narrowed to its role.

use std::collections::{BTreeSet, HashSet};

use odoo_firewall_rules::{Call, Code, Visibility};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::context::RequestContext;
use crate::odoo::{Reply, positional};
use crate::protocol::{Answer, Failure};

impl RequestContext {
    /// The models that both the role and Odoo let the caller read.
    pub async fn models(&self) -> Result<Answer, Failure> {
        self.reconfirm().await?;
        let schema = self.rules.schema();
        let granted = schema.models().filter(|model| self.role.in_effect().can_read(&model.name));
        let mut granted: Vec<_> = granted.filter(|model| !model.mixin).collect();
        granted.sort_by_key(|model| &model.name);
        let listed = self.listed_models().await?;
        let unlisted = granted.iter().filter(|model| listed.is_none() || model.transient);
        let unlisted: BTreeSet<String> = unlisted.map(|model| model.name.clone()).collect();
        let mut readable = self.readable_models(unlisted).await?;
        readable.extend(listed.into_iter().flatten());
        granted.retain(|model| readable.contains(&model.name));
        let models: Vec<Value> =
            granted.iter().map(|model| json!({"model": model.name, "name": model.label})).collect();
        Ok(Answer::of(&json!({"models": models})))
    }

    /// Newer versions answer in one call for all models but wizards, which saves asking for each.
    async fn listed_models(&self) -> Result<Option<HashSet<String>>, Failure> {
        #[derive(Deserialize)]
        struct Listed {
            model: String,
        }
        if self.rules.schema().version().major < 17 {
            return Ok(None);
        }
        let listed: Vec<Listed> =
            self.ask_for(&positional("ir.model", "get_available_models", json!([]), json!({}))).await?;
        Ok(Some(listed.into_iter().map(|listed| listed.model).collect()))
    }

    /// The fields that the caller can use, those that the role hides, and those that "all fields" stands for.
    pub async fn fields(&mut self, model: &str) -> Result<Answer, Failure> {
        let permit = self.decide(positional(model, "fields_get", json!([]), json!({}))).await?;
        let fields: Value =
            Reply::new(self.read(&permit).await?.json).parse().map_err(|error| Failure::upstream(&error))?;
        let all_fields = self.decide_once(positional(model, "search_read", json!([[]]), json!({"limit": 1}))).await??;
        let schema = self.rules.schema();
        let known = schema.model(model).into_iter().flat_map(|model| schema.fields(model));
        let hidden: Vec<&str> =
            known.map(|field| field.name.as_str()).filter(|name| !self.shows(model, name)).collect();
        Ok(Answer::of(&json!({"fields": fields, "hidden": hidden, "default": all_fields.fields_read()})))
    }

    pub async fn me(&self) -> Result<Answer, Failure> {
        self.reconfirm().await?;
        Ok(Answer::of(&json!({
            "login": self.identity.login,
            "uid": self.identity.credential.uid,
            "role": self.role.name(),
            "odoo_version": self.rules.schema().version().major,
            "default_rows": self.role.limits().default_rows,
            "max_rows": self.role.limits().max_rows,
        })))
    }

    /// The part of Odoo's session information that API clients use.
    pub async fn session_info(&self) -> Result<Answer, Failure> {
        let uid = self.identity.credential.uid;
        let context: Value = self.ask_for(&positional("res.users", "context_get", json!([]), json!({}))).await?;
        let version = &self.app.odoo.release().reply;
        Ok(Answer::of(&json!({
            "uid": uid,
            "username": self.identity.login,
            "db": self.app.odoo.database(),
            "user_context": {"lang": context.get("lang"), "tz": context.get("tz"), "uid": uid},
            "server_version": version.get("server_version"),
            "server_version_info": version.get("server_version_info"),
        })))
    }

    /// Odoo's description of its API, for one model or for all, without what the role may not read.
    pub async fn documentation(&self, model: Option<&str>) -> Result<Answer, Failure> {
        if model.is_some_and(|model| !self.describes(model)) {
            let message = "The role may not use this model, or Odoo has none of that name.";
            return Err(Failure::refused(Code::ModelNotAllowed, message));
        }
        let path = format!("/doc-bearer/{}.json", model.unwrap_or("index"));
        let reply = self.app.odoo.document(&self.identity.credential.secret, &path, self.sender()).await;
        let call: Call = positional(model.unwrap_or_default(), "", json!([]), json!({}));
        let mut document: Map<_, _> =
            reply.and_then(|reply| reply.parse()).map_err(|error| self.failure(&call, error))?;
        match document.get_mut("models") {
            Some(Value::Array(models)) => {
                models.retain_mut(|entry| entry.as_object_mut().is_some_and(|entry| self.narrow(entry)))
            }
            _ => drop(self.narrow(&mut document)),
        }
        Ok(Answer::of(&document))
    }

    /// Drops the fields and methods of a model's entry that the role lacks, and says whether it may use the model.
    fn narrow(&self, entry: &mut Map<String, Value>) -> bool {
        let model = entry.get("model").and_then(Value::as_str).unwrap_or_default().to_owned();
        if let Some(Value::Object(fields)) = entry.get_mut("fields") {
            let is_readable = self.role.in_effect().can_read(&model);
            fields.retain(|name, _| is_readable && self.shows(&model, name));
        }
        let callable = |method: &str| self.role.in_effect().can_call(&model, method);
        match entry.get_mut("methods") {
            Some(Value::Object(methods)) => methods.retain(|name, _| callable(name)),
            Some(Value::Array(names)) => names.retain(|name| name.as_str().is_some_and(callable)),
            _ => {}
        }
        self.describes(&model)
    }

    /// Clients name positional arguments by the documentation, so one that only writes needs it too.
    fn describes(&self, model: &str) -> bool {
        let role = self.role.in_effect();
        role.can_read(model) || ["create", "unlink"].iter().any(|method| role.can_call(model, method))
    }

    fn shows(&self, model: &str, field: &str) -> bool {
        self.role.in_effect().visibility(model, field) != Visibility::Hidden
    }
}
