//! Every rule of every pack, including those for modules that the end-to-end tests do not install.

use std::sync::Arc;

use odoo_firewall_rules::{FieldFacts, ModelFacts, PACKS, Policy, Rules, Schema, Snapshot, Visibility};

const OTHER_MODEL: &str = "x.other";

#[cfg(test)]
fn rules_of(pack: &str) -> Vec<(String, String)> {
    let text = std::fs::read_to_string(format!("{}/packs/{pack}.toml", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let table: toml::Table = text.parse().unwrap();
    let rules = table["hide"].as_array().unwrap().iter().map(|rule| rule.as_str().unwrap().rsplit_once('.').unwrap());
    rules.map(|(model, field)| (model.to_owned(), field.to_owned())).collect()
}

/// What a role with `packs` sees of `model.field`, in a schema that has nothing else.
#[cfg(test)]
fn visibility(packs: &[&str], model: &str, field: &str) -> Visibility {
    let facts = FieldFacts { kind: "char".into(), stored: true, described: true, ..FieldFacts::default() };
    let model_facts = ModelFacts { fields: [(field.to_owned(), facts)].into(), ..ModelFacts::default() };
    let schema = Schema::new(Snapshot { version: 19.into(), models: [(model.to_owned(), model_facts)].into() });
    let policy = Policy::parse(&format!("[roles.default]\npacks = {packs:?}")).unwrap();
    Rules::compile(Arc::new(policy), Arc::new(schema)).unwrap().role("default").unwrap().visibility(model, field)
}

#[test]
fn each_rule_hides_its_field_and_no_lookalike() {
    for (pack, packs) in PACKS.map(|pack| (pack, vec![pack])).into_iter().chain([("secrets", vec![])]) {
        let rules = rules_of(pack);
        assert!(!rules.is_empty());
        for (model, field) in &rules {
            let holder = if model == "*" { OTHER_MODEL } else { model };
            assert_eq!(visibility(&packs, holder, field), Visibility::Hidden, "{pack}: {model}.{field}");
            assert_eq!(visibility(&packs, holder, &format!("{field}_x")), Visibility::Visible, "{model}.{field}_x");
            if model != "*" {
                assert_eq!(visibility(&packs, OTHER_MODEL, field), Visibility::Visible, "{OTHER_MODEL}.{field}");
            }
        }
    }
}
