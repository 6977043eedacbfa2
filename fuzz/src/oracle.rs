//! Reads a permitted call again, naively, and panics if it would bring Odoo to use a hidden field.

use std::sync::{Arc, LazyLock};

use odoo_firewall_rules::{Call, Caller, Decision, Permit, Role, Schema, Visibility};
use serde_json::Value;

use crate::world;

const FILTER: &str = "filters.'res.company' = [['id', '=', 1]]\n";
const SCRUB: &str = "scrub = [{ fields = ['res.partner.comment'], regex = ['SECRET'] }]\n";

static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| world::schema(19));

/// Roles that hide the same fields, on the oldest and the newest Odoo.
pub static ROLES: LazyLock<[Arc<Role>; 3]> = LazyLock::new(|| {
    let lines = format!("{}{}{SCRUB}", world::OPEN, world::HIDING);
    [world::role_on(19, &lines), world::role_on(14, &lines), world::role_on(19, &format!("{lines}{FILTER}"))]
});

/// The permits that the roles give for a call, each checked for what it reads and writes.
pub fn permits(call: &Call) -> impl Iterator<Item = (&'static Role, Permit)> {
    ROLES.iter().filter_map(|role| {
        let mut decision = role.decide(call.clone(), Caller::default());
        if let Decision::NeedsFields(call) = decision {
            let fields = SCHEMA.model(&call.model).into_iter().flat_map(|model| SCHEMA.fields(model));
            let fields: Vec<_> = fields.map(|field| field.name.clone()).collect();
            decision = role.decide(call, Caller { readable_fields: Some(&fields), ..Caller::default() });
        }
        let permit = match decision {
            Decision::Permit(permit) => permit,
            Decision::Refusal(_) => return None,
            Decision::NeedsFields(_) => panic!("asked for the fields twice"),
        };
        check_permit(role, &permit);
        Some((&**role, permit))
    })
}

fn check_permit(role: &Role, permit: &Permit) {
    let call = permit.call();
    for field in permit.fields_read() {
        // A hidden label is asked for and then replaced.
        assert!(field == "display_name" || !hides(role, &call.model, &field), "{field} is read by {call:?}");
    }
    for write in permit.writes() {
        assert!(write.values.keys().all(|field| !hides(role, &write.model, field)), "{write:?}");
    }
}

pub fn hides(role: &Role, model: &str, field: &str) -> bool {
    let exists = SCHEMA.model(model).is_some_and(|model| SCHEMA.field(model, field).is_some());
    exists && role.visibility(model, field) == Visibility::Hidden
}

/// The model that a relation points at.
pub fn target(model: &str, field: &str) -> Option<&'static str> {
    let field = SCHEMA.field(SCHEMA.model(model)?, field)?;
    SCHEMA.target(field).map(|model| model.name.as_str())
}

/// Checks each step of a path, and gives the model that it leads to.
pub fn check_path<'a>(role: &Role, model: &'a str, path: &str) -> Option<&'a str> {
    // After a colon comes a function, a granularity or `id`, and no field.
    let mut steps = path.split(['.', '/']).filter_map(|step| step.split(':').next());
    steps.try_fold(model, |model, field| {
        assert!(!hides(role, model, field), "{path} reaches {model}.{field}");
        target(model, field)
    })
}

pub fn check_domain(role: &Role, model: &str, domain: &Value) {
    for term in domain.as_array().into_iter().flatten().filter_map(Value::as_array) {
        let [Value::String(path), Value::String(operator), operand] = &term[..] else { continue };
        if let Some(inner) = check_path(role, model, path)
            && operator.to_lowercase().contains("any")
        {
            check_domain(role, inner, operand);
        }
    }
}

pub fn check_order(role: &Role, model: &str, order: &Value) {
    for term in order.as_str().unwrap_or_default().split(',') {
        check_path(role, model, term.replace('"', "").split_whitespace().next().unwrap_or_default());
    }
}
