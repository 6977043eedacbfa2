//! Methods and arguments that only some versions of Odoo have.

use std::sync::Arc;

use odoo_firewall_rules::{Code, Role, Version};
use serde_json::json;

use crate::world::*;

const FILTER: &str = "filters.'res.partner' = [['vat', '=', 'BE']]\n";

const HIDING_LABELS: &str = "read = ['*']\nhide = ['res.partner.email', 'res.partner.complete_name']";

fn on_20(lines: &str) -> Arc<Role> {
    role_on(20, &format!("{OPEN}{HIDING}{lines}"))
}

#[test]
fn web_unlink_is_a_delete_on_every_version() {
    for version in 14..=20 {
        let calling = role_on(version, "read = ['*']\ncall = ['res.partner.*', 'res.partner.web_unlink']");
        refused_with(&calling, Code::ModelNotAllowed, [("res.partner web_unlink", json!([[1]]))]);
        let holding = role_on(version, &format!("{OPEN}approve = ['res.partner.unlink']"));
        let delete = permit(&holding, "res.partner web_unlink", json!([[1]]));
        assert_eq!((delete.writes()[0].action.as_str(), &delete.writes()[0].ids), ("unlink", &vec![1]));
        assert!(delete.approval().is_some());
    }
}

#[test]
fn read_group_is_read_as_each_version_means_it() {
    let on = |major, minor| role_on(Version::new(major, minor), &format!("{OPEN}{HIDING}"));
    let having = || json!([[], ["name"], ["__count"], [["margin:sum", ">", 1]]]);
    for role in [on(19, 5), on(20, 0)] {
        refused_with(&role, Code::FieldHidden, [("sale.order.line read_group", having())]);
        refused_with(&role, Code::BadRequest, [("sale.order read_group", json!({"groupby": ["name"], "lazy": false}))]);
    }
    for role in [on(19, 1), on(19, 4)] {
        let refusal = decide_as(&role, call("sale.order.line read_group", having()), false).unwrap_err();
        assert!(refusal.to_string().contains("Use `formatted_read_group`"), "{refusal}");
    }
    let old = permit(&role(HIDING_LABELS), "sale.order read_group", json!([[], ["amount_total:sum"], ["partner_id"]]));
    assert_eq!(answer(&old, json!([{"partner_id": [3, "A"]}])), json!([{"partner_id": [3, "res.partner,3"]}]));
}

#[test]
fn no_argument_of_the_new_methods_reaches_a_hidden_field() {
    let cases = [
        ("res.partner read_group", json!([[["email", "=", "a"]], ["name"]])),
        ("res.partner read_group", json!([[], ["email"]])),
        ("sale.order read_group", json!([[], ["partner_id.email"]])),
        ("sale.order read_group", json!([[], ["bank_id"]])),
        ("res.partner read_group", json!([[], [], ["email:array_agg"]])),
        ("res.partner read_group", json!({"groupby": ["name"], "having": ["!", ["email:max", ">", "a"]]})),
        ("res.partner read_group", json!([[], ["name"], [], [], 0, 5, "email:max desc"])),
        ("res.partner onchange_batch", json!([[{"name": "a"}, {"email": "a"}], [], {}])),
        ("res.partner onchange_batch", json!([[{}], ["email"], {}])),
        ("res.partner export_data", json!([[1], ["email@fr_FR"]])),
        ("sale.order export_data", json!([[1], ["partner_id/email@sr@latin"]])),
    ];
    refused_with(&on_20(""), Code::FieldHidden, cases);
}

#[test]
fn groups_as_tuples_keep_their_order_and_lose_any_label() {
    let role = role_on(20, HIDING_LABELS);
    let arguments = json!([[], ["partner_id", "state", "partner_id"], ["__count", "id:recordset"]]);
    let groups = permit(&role, "sale.order read_group", arguments);
    let rows = json!([[3, "draft", 3, 2, [7, 8]], [false, false, false, 1, [9]]]);
    assert_eq!(answer(&groups, rows.clone()), rows);
    assert_eq!(groups.fields_read(), ["partner_id", "state", "partner_id", "__count", "id:recordset"]);
    assert_eq!(answer(&groups, json!([[[3, "a@example.com"]]])), json!([[[3, "res.partner,3"]]]));
    for other in [json!([{"partner_id": [3, "a"]}]), json!([[3, "draft", 3, 2, [7], "more"]]), json!([["a"]])] {
        assert_eq!(filter(&groups, &other, &Default::default()).unwrap_err().code, Code::UpstreamUnavailable);
    }
}

#[test]
fn groups_as_tuples_obey_filters_and_row_limits() {
    let role = on_20(&format!("limits = {{ default_rows = 2, max_rows = 2 }}\n{FILTER}"));
    let groups = permit(&role, "res.partner read_group", json!([[], ["ref"], ["id:array_agg"]]));
    assert_eq!((&groups.call().args[0], &groups.call().kwargs["limit"]), (&json!([["vat", "=", "BE"]]), &json!(3)));
    for too_many in [json!([["a", []], ["b", []], ["c", []]]), json!([["a", [1, 2, 3]]])] {
        assert_eq!(filter(&groups, &too_many, &Default::default()).unwrap_err().code, Code::TooManyRows);
    }
    assert!(decide_as(&role, call("sale.order read_group", json!([[], ["partner_id.ref"]])), false).is_err());
}

#[test]
fn each_answer_of_onchange_batch_is_filtered_and_needs_leave_to_write() {
    let arguments = || json!([[{"name": "a"}, {"name": "b"}], ["name"], {"name": {}, "email": {}}]);
    let batch = permit(&on_20(""), "res.partner onchange_batch", arguments());
    let result = json!([{"value": {"email": "a", "ref": "r"}}, {"value": {"email": "b"}}]);
    assert_eq!(answer(&batch, result), json!([{"value": {"ref": "r"}}, {"value": {}}]));
    assert!(batch.writes().is_empty());
    refused_with(&role_on(20, "read = ['*']"), Code::ModelNotAllowed, [("res.partner onchange_batch", arguments())]);
}

#[test]
fn copied_recipients_are_checked_and_tracking_cannot_be_forged() {
    let role = on_20(&format!("call = ['*.message_post']\n{FILTER}"));
    let post = permit(&role, "sale.order message_post", json!({"ids": [1], "partner_cc_ids": [5]}));
    assert_eq!(post.record_checks()[0].ids, [5]);
    refused_with(&role, Code::BadRequest, [("sale.order message_post", json!({"ids": [1], "tracking_values": []}))]);
}

#[test]
fn the_access_operator_asks_only_about_what_the_role_reads() {
    let search = |path: &str, operation: &str| ("sale.order search", json!([[[path, "access", operation]]]));
    for (target, arguments) in [search("partner_id", "write"), search("id", "unlink")] {
        assert_eq!(permit(&on_20(""), target, arguments.clone()).call().args[0], arguments[0]);
    }
    refused_with(&on_20(""), Code::BadRequest, [search("name", "read"), search("partner_id", "a@example.com")]);
    refused_with(&hiding(), Code::BadRequest, [search("partner_id", "read")]);
    refused_with(&on_20(""), Code::ModelNotAllowed, [search("cron_id", "read")]);
    let hiding_link = role_on(20, "read = ['*']\nhide = ['sale.order.partner_id']");
    refused_with(&hiding_link, Code::FieldHidden, [search("partner_id", "read")]);
    let (target, arguments) = search("partner_id", "read");
    assert!(decide_as(&on_20(FILTER), call(target, arguments), false).is_err());
}

#[test]
fn the_size_and_name_of_a_binary_go_with_the_binary() {
    let cases = || {
        [json!([[["company_id.logo.size", ">", 0]]]), json!([[], 0, 5, "company_id.logo.filename"])]
            .map(|arguments| ("sale.order search", arguments))
    };
    for (target, arguments) in cases() {
        permit(&on_20(""), target, arguments);
    }
    refused_with(&role_on(20, "read = ['*']\nhide = ['res.company.logo']"), Code::FieldHidden, cases());
    refused_with(&on_20(""), Code::BadRequest, [("res.company search", json!([[["logo.content", "=", "a"]]]))]);
}

#[test]
fn a_column_with_a_language_is_treated_as_its_field() {
    let export =
        permit(&role_on(20, HIDING_LABELS), "res.users export_data", json!([[1], ["login@fr_FR", "partner_id@fr_FR"]]));
    assert_eq!(export.call().args[1], json!(["login@fr_FR", "partner_id/.id"]));
    let shown = answer(&export, json!({"datas": [["a@example.com", "3"]]}));
    assert_eq!(shown, json!({"datas": [["[redacted]", "res.partner,3"]]}));
    let column = |name: &str| ("sale.order export_data", json!([[1], [name]]));
    refused_with(&on_20(""), Code::BadRequest, ["partner_id@fr_FR/email", "partner_id/id@fr_FR", "name@"].map(column));
    refused_with(&hiding(), Code::BadRequest, [column("name@fr_FR")]);
}

#[test]
fn a_text_in_several_languages_is_scrubbed_in_each_and_proves_no_filter() {
    let copy = permit(&on_20(""), "res.users copy_data", json!([[1]]));
    let shown = answer(&copy, json!([{"login": {"en_US": "admin", "fr_FR": "a@example.com"}}]));
    assert_eq!(shown, json!([{"login": {"en_US": "admin", "fr_FR": "[redacted]"}}]));
    let role = on_20("filters.'sale.order' = [['name', '!=', 'Secret']]");
    let write = |name| decide_as(&role, call("sale.order write", json!([[1], {"name": name}])), false);
    assert!(write(json!("Open")).is_ok() && write(json!({"en_US": "Secret"})).is_err());
}

#[test]
fn older_versions_take_their_own_positions() {
    let on = |version: u32| role_on(version, &format!("{OPEN}{HIDING}call = ['*.*']"));
    let counted = || ("res.partner web_search_read", json!([[], ["name"], 0, 5, "id", 100]));
    let from_language = || ("res.partner update_field_translations", json!([[1], "name", {}, "en_US"]));
    for (without, with, (target, arguments)) in [(15, 16, counted()), (17, 18, from_language())] {
        refused_with(&on(without), Code::BadRequest, [(target, arguments.clone())]);
        permit(&on(with), target, arguments);
    }
    for version in [17, 18] {
        let tree = permit(
            &role_on(version, HIDING_LABELS),
            "res.partner hierarchy_read",
            json!([[], ["email", "name"], "parent_id"]),
        );
        let shown = answer(&tree, json!([{"id": 1, "email": "a", "parent_id": [2, "a"], "__child_ids__": [3]}]));
        assert_eq!(shown, json!([{"id": 1, "parent_id": [2, "res.partner,2"], "__child_ids__": [3]}]));
    }
    let unordered = ("res.partner.bank hierarchy_read", json!([[], ["id"], "partner_id"]));
    refused_with(&on(17), Code::FieldHidden, [unordered]);
    let closed = ["res.partner copy_multi", "res.partner flush_recordset", "res.partner search_fetch"];
    refused_with(&on(17), Code::MethodNotAllowed, closed.map(|target| (target, json!([[1]]))));
}
