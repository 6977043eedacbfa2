use odoo_firewall_rules::Code;
use serde_json::json;

use crate::world::*;

#[test]
fn a_hidden_field_is_not_writable_by_any_route() {
    let cases = [
        ("res.partner write", json!([[1], {"email": "a"}])),
        ("res.partner create", json!([[{"name": "a"}, {"email": "a"}]])),
        ("res.partner create", json!({"vals_list": {"name": "a"}, "context": {"default_email": "a"}})),
        ("res.partner write", json!([[1], {"child_ids": [[1, 2, {"child_ids": [[0, 0, {"email": "a"}]]}]]}])),
        ("res.partner copy", json!([[1], {"email": "a"}])),
        ("res.partner name_create", json!(["A <a@example.com>"])),
        ("res.partner load", json!([["name", "bank_ids/acc_number"], [["a", "b"]]])),
        ("sale.order load", json!([["partner_id"], [["a@example.com"]]])),
        ("sale.order.line web_resequence", json!([[1], {}, "margin"])),
        ("res.partner onchange", json!([[], {"email": "a"}, [], {}])),
        ("res.partner rename", json!([[1], {"email": "a"}])),
        ("res.partner rename", json!([[1], [["parent_id.email", "=", "a"]]])),
    ];
    refused_with(&role(&format!("{OPEN}{HIDING}call = ['*.rename']")), Code::FieldHidden, cases);
}

#[test]
fn nested_commands_are_writes_to_their_own_models() {
    let lines = json!([[0, 0, {"name": "new"}], [1, 7, {"name": "changed"}], [3, 8], [6, 0, [7]]]);
    let write = permit(&hiding(), "sale.order write", json!([[1], {"order_line": lines}]));
    let seen: Vec<_> =
        write.writes().iter().map(|it| json!([it.model, it.action.as_str(), it.ids, it.parent])).collect();
    let line = |action, ids: &[i64]| json!(["sale.order.line", action, ids, [0, "order_line"]]);
    let own = json!(["sale.order", "write", [1], null]);
    assert_eq!(seen, [own, line("create", &[]), line("write", &[7]), line("unlink", &[8]), line("unlink", &[])]);
}

#[test]
fn whatever_can_drop_a_line_needs_leave_to_delete() {
    let role = role("write = ['sale.*']");
    let drops = [json!([[2, 1]]), json!([[3, 1]]), json!([[5]]), json!([[6, 0, []]]), json!([1]), json!(false)];
    refused_with(&role, Code::ModelNotAllowed, drops.map(|it| ("sale.order write", json!([[1], {"order_line": it}]))));
    assert_eq!(permit(&role, "sale.order create", json!([{"order_line": [[5], [0, 0, {}]]}])).writes().len(), 2);
}

#[test]
fn values_that_odoo_could_read_otherwise_are_refused() {
    let cases = [
        ("sale.order write", json!([[1], {"order_line": [[true, 1, {}]]}])),
        ("sale.order write", json!([[1], {"order_line": [[1.0, 1, {}]]}])),
        ("sale.order write", json!([[1], [["name", "a"]]])),
        ("sale.order write", json!([[1], {"partner_id": {"email": "a"}}])),
        ("sale.order create", json!({"vals_list": {}, "context": {"default_order_line": [[0, 0, {}]]}})),
        ("sale.order write", json!({"ids": [1], "vals": {}, "context": {"tracking_disable": true}})),
        ("sale.order message_post", json!({"ids": [1], "outgoing_email_to": "a@example.com"})),
    ];
    refused_with(&role(&format!("{OPEN}call = ['*.message_post']")), Code::BadRequest, cases);
}

#[test]
fn a_read_only_field_and_a_scrubbed_text_are_kept_safe() {
    let scrub = "scrub = [{ fields = ['res.partner.comment'], patterns = ['email'] }]";
    let role = role(&format!("{OPEN}read_only = ['sale.order.state']\n{scrub}"));
    let state =
        [("sale.order write", json!([[1], {"state": "sale"}])), ("sale.order load", json!([["state"], [["x"]]]))];
    refused_with(&role, Code::FieldReadOnly, state);
    refused_with(&role, Code::FieldHidden, [("sale.order write", json!([[1], {"partner_note": "To [redacted]"}]))]);
    assert_eq!(permit(&role, "res.partner write", json!([[1], {"comment": "New"}])).writes().len(), 1);
}

#[test]
fn a_method_pattern_covers_only_ids_on_ordinary_models() {
    let role = role("call = ['*.action_*', 'ir.cron.action_named']");
    assert_eq!(permit(&role, "ir.cron action_named", json!([[1], 5])).writes()[0].values["0"], 5);
    let cases = [
        ("sale.order action_x", json!([[1], 5])),
        ("sale.order action_x", json!({"ids": [1], "force": true})),
        ("sale.order button_x", json!([[1]])),
        ("ir.cron action_x", json!([[1]])),
        ("x.wizard action_x", json!([[1]])),
    ];
    refused_with(&role, Code::MethodNotAllowed, cases);
}

#[test]
fn approval_covers_the_other_ways_to_the_same_effect() {
    let role = role(&format!("{OPEN}call = ['*.action_*']\napprove = ['sale.order.action_confirm', '*.unlink']"));
    for (target, arguments, held) in [
        ("sale.order action_confirm", json!([[1]]), true),
        ("sale.order write", json!([[1], {"state": "sale"}]), true),
        ("sale.order create", json!({"vals_list": {}, "context": {"default_state": "sale"}}), true),
        ("sale.order load", json!([["state"], [["Sales Order"]]]), true),
        ("sale.order write", json!([[1], {"order_line": false}]), true),
        ("sale.order write", json!([[1], {"name": "a"}]), false),
    ] {
        assert_eq!(permit(&role, target, arguments.clone()).approval().is_some(), held, "{target} {arguments}");
    }
}

#[test]
fn holding_archiving_holds_each_way_to_archive() {
    let role = role(&format!("{OPEN}approve = ['res.partner.action_archive']"));
    for (method, arguments, held) in [
        ("action_archive", json!([[1]]), true),
        ("toggle_active", json!([[1]]), true),
        ("write", json!([[1], {"active": 0}]), true),
        ("write", json!([[1], {"active": true}]), false),
    ] {
        assert_eq!(permit(&role, &format!("res.partner {method}"), arguments).approval().is_some(), held, "{method}");
    }
}

#[test]
fn an_imported_row_changes_a_record_only_if_an_id_names_it() {
    let rows = json!([[".id", "display_name"], [["7", "a"], ["", "b"]]]);
    let import = permit(&hiding(), "sale.order load", rows);
    let seen: Vec<_> = import.writes().iter().map(|it| json!([it.action.as_str(), it.ids])).collect();
    assert_eq!(seen, [json!(["write", [7]]), json!(["create", []])]);
    refused_with(&hiding(), Code::BadRequest, [("sale.order load", json!([[".id"], [["1_0"]]]))]);
}

#[test]
fn the_idempotency_key_does_not_go_to_odoo() {
    let context = json!({"idempotency_key": "k", "lang": "en_US"});
    let create = permit(&hiding(), "res.partner create", json!({"vals_list": {}, "context": context}));
    assert_eq!((create.idempotency_key(), &create.call().kwargs["context"]), (Some("k"), &json!({"lang": "en_US"})));
}

#[test]
fn a_new_record_cannot_write_to_an_existing_technical_parent() {
    refused_with(&hiding(), Code::ModelNotAllowed, [("sale.order create", json!([{"cron_id": 7, "cron_name": "a"}]))]);
}

#[test]
fn a_small_call_cannot_multiply_into_a_huge_one() {
    let (large, many) = ("x".repeat(1 << 20), vec![json!({}); 1000]);
    let cases = [
        ("res.partner create", json!({"vals_list": many, "context": {"default_comment": large}})),
        ("res.partner copy", json!([(1..=1000).collect::<Vec<_>>(), {"comment": large}])),
        ("res.partner load", json!([vec!["name"; 1000], vec![json!([]); 1000]])),
    ];
    for (target, arguments) in cases {
        assert_eq!(decide_as(&hiding(), call(target, arguments), false).unwrap_err().code, Code::TooLarge, "{target}");
    }
}
