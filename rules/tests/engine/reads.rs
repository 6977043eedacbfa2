use odoo_firewall_rules::Code;
use serde_json::json;

use crate::world::*;

#[test]
fn a_hidden_field_leaves_the_request_and_is_named() {
    let read = permit(&hiding(), "res.partner read", json!([[9], ["email", "name"]]));
    assert_eq!((&read.call().args[1], read.hidden_fields()), (&json!(["name"]), &["email".to_owned()][..]));
    assert_eq!(permit(&hiding(), "res.partner read", json!([[9], ["email"]])).call().args[1], json!(["id"]));

    let specification = json!({"partner_id": {"fields": {"email": {}, "name": {}}}});
    let nested = permit(&hiding(), "sale.order web_read", json!({"ids": [1], "specification": specification}));
    assert_eq!(nested.call().kwargs["specification"], json!({"partner_id": {"fields": {"name": {}}}}));
    assert_eq!(nested.hidden_fields(), ["partner_id.email"]);
}

#[test]
fn all_fields_means_those_that_are_classified_and_visible() {
    let read = permit(&hiding(), "sale.order.line read", json!([[1]]));
    assert_eq!(read.call().kwargs["fields"], json!(["company_id", "display_name", "id", "name", "order_id"]));
}

#[test]
fn a_hidden_field_cannot_be_filtered_sorted_grouped_or_exported() {
    let cases = [
        ("res.partner search", json!([[["email", "ILIKE", "a"]]])),
        ("sale.order search_count", json!([["!", ["partner_id.email_normalized", "=", "a"]]])),
        ("sale.order search", json!([[["partner_id", "not any", [["id", "any", [["email", "=", "a"]]]]]]])),
        ("sale.order search", json!([[["partner_id", "child_of", "a"]]])),
        ("res.partner search", json!([[["bank_ids", "ilike", "BANK"]]])),
        ("res.users search", json!([[["login", "=", "a@example.com"]]])),
        ("res.users search", json!([[["login", "like", "a"]]])),
        ("res.partner search", json!({"domain": [], "order": "name, email:max DESC nulls last"})),
        ("sale.order search", json!({"domain": [], "order": "bank_id"})),
        ("res.partner web_read", json!([[1], {"child_ids": {"order": "email"}}])),
        ("sale.order formatted_read_group", json!([[], ["partner_id.email"]])),
        ("sale.order.line read_group", json!([[], ["total:sum(margin)"], []])),
        ("sale.order.line read_group", json!([[], ["margin:sum(id)"], []])),
        ("sale.order.line formatted_read_group", json!([[], ["name"], [], [["margin:sum", ">", 1]]])),
        ("sale.order.line formatted_read_group", json!({"domain": [], "order": "margin:max"})),
        ("res.partner read_progress_bar", json!([[], "name", {"field": "email", "colors": {}}])),
        ("sale.order search_panel_select_multi_range", json!({"field_name": "partner_id", "group_by": "email"})),
        ("res.partner read_group", json!([[], ["id:count"], ["name"], 0, 5, "email.x_count"])),
        ("sale.order export_data", json!([[1], ["partner_id/email"]])),
    ];
    refused_with(&hiding(), Code::FieldHidden, cases);
}

#[test]
fn what_cannot_be_inspected_is_refused() {
    let cases = [
        ("res.partner read", json!({"ids": [1], "fields": {"email": 1}})),
        ("res.partner read", json!({"ids": [1], "fields": ["name"], "context": {"show_email": true}})),
        ("res.partner read", json!({"ids": [1], "fields": ["name"], "context": [["show_email", 1]]})),
        ("res.partner read", json!({"ids": [1.5], "fields": ["name"]})),
        ("res.partner read", json!([[1], ["x_added_since"]])),
        ("res.partner search", json!([[], 0, 1, "id", true])),
        ("res.partner search", json!({"domain": [], "surprise": 1})),
        ("res.partner search", json!({"domain": "[]"})),
        ("res.partner search", json!({"domain": [], "limit": -1})),
        ("res.partner search", json!([["|", ["name", "=", "a"]]])),
        ("res.partner search", json!([[["parent_id", "ANY!", []]]])),
        ("res.partner search", json!([[["parent_id", "in", [["email", "=", "a"]]]]])),
        ("res.partner search", json!({"domain": [], "order": "name; select 1"})),
        ("res.partner web_read", json!([[1], {"parent_id": {"context": {"show_email": true}}}])),
    ];
    refused_with(&hiding(), Code::BadRequest, cases);
    let deep = (0..40).fold(json!([]), |inner, _| json!([["parent_id", "any", inner]]));
    refused_with(&hiding(), Code::TooLarge, [("res.partner search", json!([deep]))]);
}

#[test]
fn a_path_cannot_lead_into_a_model_that_the_role_may_not_read() {
    let cases = [
        ("sale.order search", json!([[["partner_id.vat", "=", "a"]]])),
        ("sale.order search", json!([[["partner_id", "ilike", "a"]]])),
        ("sale.order web_read", json!([[1], {"partner_id": {"fields": {"vat": {}}}}])),
        ("sale.order export_data", json!([[1], ["partner_id/vat"]])),
    ];
    refused_with(&role("read = ['sale.order']"), Code::ModelNotAllowed, cases);
}

#[test]
fn a_text_search_looks_at_the_visible_search_fields_only() {
    let by_name = json!(["|", "|", ["complete_name", "ilike", "x"], ["ref", "ilike", "x"], ["vat", "ilike", "x"]]);
    let search = permit(&hiding(), "res.partner name_search", json!({"name": "x"}));
    assert_eq!((&search.call().kwargs["name"], &search.call().kwargs["domain"]), (&json!(""), &by_name));
    let related = permit(&hiding(), "sale.order search", json!([[["partner_id", "not ilike", "x"]]]));
    assert_eq!(related.call().args[0], json!([["partner_id", "not any", by_name]]));
    let untouched = permit(&role(OPEN), "sale.order search", json!([[["partner_id", "ilike", "x"]]]));
    assert_eq!(untouched.call().args[0], json!([["partner_id", "ilike", "x"]]));
}

#[test]
fn a_default_order_stays_unless_it_rests_on_a_hidden_field() {
    let order = |model| permit(&hiding(), &format!("{model} search"), json!([[]])).call().kwargs.get("order").cloned();
    assert_eq!([order("res.partner"), order("res.users"), order("res.partner.bank")], [None, None, Some(json!("id"))]);
}

#[test]
fn row_limits_ask_for_one_row_more_than_may_be_given() {
    let role = role("read = ['*']\nlimits = { default_rows = 2, max_rows = 3 }");
    let rows = json!([1, 2, 3, 4]);
    for (limit, paging, sent, outcome) in [
        (json!(null), false, 4, Err(Code::TooManyRows)),
        (json!(0), false, 4, Err(Code::TooManyRows)),
        (json!(9), false, 4, Err(Code::TooManyRows)),
        (json!(null), true, 3, Ok((json!([1, 2]), true))),
        (json!(0), true, 4, Ok((json!([1, 2, 3]), true))),
        (json!(1), true, 2, Ok((json!([1]), true))),
    ] {
        let search = decide_as(&role, call("res.partner search", json!([[], 0, limit])), paging).unwrap();
        assert_eq!(search.call().args[2], sent, "{limit}");
        assert_eq!(filter(&search, &rows, &Default::default()).map_err(|refusal| refusal.code), outcome, "{limit}");
    }
    assert_eq!(answer(&permit(&role, "res.partner search", json!([[]])), json!([1, 2, 3])), json!([1, 2, 3]));
    refused_with(&role, Code::TooManyRows, [("res.partner read", json!([rows, ["name"]]))]);
}

#[test]
fn positions_bind_by_version() {
    let old = role_on(14, &format!("{OPEN}{HIDING}"));
    assert!(permit(&old, "res.partner search", json!([[], 0, null, null, true])).call().args[2].is_null());
    let sums = permit(&old, "sale.order.line read_group", json!([[], [], ["name"]]));
    assert_eq!(sums.call().args[1], json!(["id", "__count"]));
    refused_with(&old, Code::MethodNotAllowed, [("res.partner mapped", json!([[1], "email"]))]);
}

#[test]
fn a_user_is_still_found_by_a_login_that_is_no_address() {
    let domain = |text| permit(&hiding(), "res.users name_search", json!([text])).call().kwargs["domain"].to_string();
    assert!(domain("admin").contains(r#"["login","=","admin"]"#));
    assert!(!domain("a@example.com").contains("login"));
}

#[test]
fn a_reference_is_not_exported_where_odoo_would_give_its_label() {
    let export = [("sale.order export_data", json!([[1], ["x_source"]]))];
    refused_with(&role_on(14, &format!("{OPEN}{HIDING}")), Code::FieldHidden, export.clone());
    for (role, (target, arguments)) in [hiding(), role_on(14, OPEN)].iter().zip(export.iter().cycle()) {
        assert_eq!(permit(role, target, arguments.clone()).fields_read(), ["x_source"]);
    }
}
