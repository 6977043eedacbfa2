use odoo_firewall_rules::Code;
use serde_json::json;

use crate::world::*;

#[test]
fn a_result_is_filtered_whatever_odoo_sends() {
    let label = json!([3, "res.partner.bank,3"]);
    for (target, arguments, result, expected) in [
        (
            "res.partner read",
            json!([[1], ["name"]]),
            json!([{"email": "a", "name": "n", "x": [1], "id": 1, "y": {}}, {"email": "b", "vat": "v"}]),
            json!([{"name": "n", "id": 1}, {"vat": "v"}]),
        ),
        ("sale.order read", json!([[1], ["bank_id"]]), json!([{"bank_id": [3, "B1"]}]), json!([{"bank_id": label}])),
        ("res.partner read", json!([[1], ["bank_ids"]]), json!([{"bank_ids": [7, 2]}]), json!([{"bank_ids": [2, 7]}])),
        (
            "res.partner.bank read",
            json!([[3], ["display_name"]]),
            json!([{"display_name": "B1", "id": 3}]),
            json!([{"display_name": label[1], "id": 3}]),
        ),
        (
            "sale.order export_data",
            json!([[1], ["name", "bank_id"]]),
            json!({"datas": [["S1", "3"], ["S2", ""]]}),
            json!({"datas": [["S1", label[1]], ["S2", ""]]}),
        ),
        (
            "sale.order copy_data",
            json!([[1]]),
            json!([{"name": "n", "order_line": [[0, 0, {"margin": 5, "name": "l"}]]}]),
            json!([{"name": "n", "order_line": [[0, 0, {"name": "l"}]]}]),
        ),
        ("res.partner fields_get", json!([]), json!({"email": {}, "name": {}, "x_new": {}}), json!({"name": {}})),
        (
            "res.users read",
            json!([[1, 2], ["login"]]),
            json!([{"login": "admin"}, {"login": "a@example.com"}]),
            json!([{"login": "admin"}, {"login": "[redacted]"}]),
        ),
    ] {
        assert_eq!(answer(&permit(&hiding(), target, arguments), result), expected, "{target}");
    }
}

#[test]
fn a_result_of_another_shape_is_withheld() {
    let read = permit(&hiding(), "sale.order read", json!([[1], ["bank_id"]]));
    for result in [json!("text"), json!({"bank_id": "B1"}), json!([{"bank_id": "B1"}]), json!([{"bank_id": ["B1"]}])] {
        assert_eq!(
            filter(&read, &result, &Default::default()).unwrap_err().code,
            Code::UpstreamUnavailable,
            "{result}"
        );
    }
}

#[test]
fn nested_rows_and_aggregated_columns_count_towards_the_limit() {
    let role = role("read = ['*']\nlimits = { max_rows = 2 }");
    let lines = json!([{"id": 1, "order_line": [{"id": 1}, {"id": 2}, {"id": 3}]}]);
    for (target, arguments, result) in [
        ("sale.order web_read", json!([[1], {"order_line": {"fields": {}}}]), lines),
        (
            "sale.order formatted_read_group",
            json!([[], [], ["name:array_agg"]]),
            json!([{"name:array_agg": [1, 2, 3]}]),
        ),
    ] {
        let refusal = filter(&permit(&role, target, arguments), &result, &Default::default()).unwrap_err();
        assert_eq!(refusal.code, Code::TooManyRows);
    }
}

#[test]
fn a_business_method_gives_booleans_and_ids_unless_the_role_says_otherwise() {
    let action = json!({"url": "/my?access_token=t", "res_id": 4, "context": {"default_email": "a"}});
    let (reduced, full) = (role("call = ['*.action_*']"), role("call = ['*']\nfull_results = ['sale.order.action_x']"));
    for (role, result, expected) in [
        (&reduced, action.clone(), json!({"res_id": 4})),
        (&reduced, json!([1, "a@example.com", 7540.5, null, {"url": "u"}]), json!([1, true, true, null, true])),
        (&full, action.clone(), action),
    ] {
        assert_eq!(answer(&permit(role, "sale.order action_x", json!([[1]])), result), expected);
    }
}

#[test]
fn scrubbing_blanks_the_ready_patterns_and_leaves_other_text() {
    let role =
        role("read = ['*']\nscrub = [{ fields = ['res.partner.comment'], patterns = ['email', 'phone', 'iban'] }]");
    for (text, expected) in [
        ("<p>Write to zoë.o'neil+x@mail.example.com.</p>", "<p>Write to [redacted].</p>"),
        ("Call +32 2 290 34 90, (603)-996-3829 or 555-123-4567", "Call [redacted], [redacted] or [redacted]"),
        ("Pay BE71 0961 2345 6769 or DE89370400440532013000", "Pay [redacted] or [redacted]"),
        ("S00012 of 2027-01-02 is 1,250.00", "S00012 of 2027-01-02 is 1,250.00"),
    ] {
        let read = permit(&role, "sale.order read", json!([[1], ["partner_note"]]));
        assert_eq!(answer(&read, json!([{"partner_note": text}])), json!([{"partner_note": expected}]));
    }
}

#[test]
fn an_alias_does_not_uncover_a_groups_label() {
    let role = role("read = ['*']\nhide = ['res.partner.bank.display_name']");
    let groups = permit(&role, "sale.order read_group", json!([[], ["bank_id:count(id)"], ["bank_id"]]));
    let group = |label| json!([{"bank_id:count(id)": 1, "bank_id": [3, label]}]);
    assert_eq!(answer(&groups, group("B1")), group("res.partner.bank,3"));
}

#[test]
fn a_label_that_odoo_would_put_in_an_unexpected_place_is_refused() {
    let role = role("read = ['*']\nhide = ['res.partner.bank.display_name']");
    refused_with(&role, Code::FieldHidden, [("sale.order export_data", json!([[1], ["bank_ids/.id"]]))]);
    refused_with(&role, Code::BadRequest, [("sale.order read_group", json!([[], ["bank_id:max(id)"], ["bank_id:x"]]))]);
}
