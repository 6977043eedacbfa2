use std::sync::Arc;

use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::*;
use serde_json::Value;

/// A model is "name [order]", and a field "name type [relation] [key=value]…".
const MODELS: &[(&str, &[&str])] = &[
    (
        "res.partner name, id",
        &[
            "name char",
            "complete_name char depends=name",
            "ref char",
            "vat char",
            "email char",
            "comment html",
            "active boolean",
            "email_normalized char depends=email",
            "x_domain char code=record.email.split('@')",
            "x_guess char computed",
            "company_id many2one res.company",
            "parent_id many2one res.partner",
            "child_ids one2many res.partner inverse=parent_id",
            "bank_ids one2many res.partner.bank inverse=partner_id",
            "display_name char computed depends=complete_name,email",
        ],
    ),
    ("res.company id", &["name char", "logo binary"]),
    (
        "res.users name, login",
        &[
            "login char",
            "password char",
            "partner_id many2one res.partner",
            "name char related=partner_id.name",
            "email char related=partner_id.email",
        ],
    ),
    (
        "res.partner.bank acc_number",
        &["acc_number char", "partner_id many2one res.partner", "display_name char computed depends=acc_number"],
    ),
    ("x.mixin id", &["mood char"]),
    ("x.wizard id", &["name char"]),
    ("ir.model id", &["model char"]),
    ("ir.cron id", &["name char"]),
    (
        "sale.order id desc",
        &[
            "name char",
            "mood char",
            "state selection",
            "date_order datetime",
            "amount_total monetary",
            "partner_id many2one res.partner",
            "company_id many2one res.company",
            "bank_id many2one res.partner.bank",
            "bank_ids many2many res.partner.bank",
            "cron_id many2one ir.cron",
            "x_source reference",
            "cron_name char related=cron_id.name",
            "partner_note html related=partner_id.comment",
            "order_line one2many sale.order.line inverse=order_id",
        ],
    ),
    (
        "sale.order.line order_id, id",
        &[
            "name char",
            "margin float",
            "order_id many2one sale.order",
            "company_id many2one res.company related=order_id.company_id",
        ],
    ),
];

pub fn schema(version: impl Into<Version>) -> Arc<Schema> {
    let version: Version = version.into();
    let model = |(heading, fields): &(&str, &[&str])| {
        let (name, order) = heading.split_once(' ').unwrap();
        let magic = ["id integer", "display_name char computed depends=id"];
        let facts = ModelFacts {
            label: name.into(),
            transient: name == "x.wizard",
            mixin: name == "x.mixin",
            order: order.into(),
            fields: magic.iter().chain(*fields).map(|line| field(line, version.major)).collect(),
            ..ModelFacts::default()
        };
        (name.to_owned(), facts)
    };
    Arc::new(Schema::new(Snapshot { version, models: MODELS.iter().map(model).collect() }))
}

fn field(line: &str, version: u32) -> (String, FieldFacts) {
    let words: Vec<_> = line.split(' ').collect();
    let option = |key: &str| words.iter().find_map(|word| word.strip_prefix(key)).map(str::to_owned);
    let stored = !words.contains(&"computed");
    let facts = FieldFacts {
        kind: words[1].into(),
        relation: words[1].contains('2').then(|| words[2].into()),
        inverse: option("inverse="),
        related: option("related="),
        depends: option("depends=").iter().flat_map(|list| list.split(',')).map(str::to_owned).collect(),
        code: option("code="),
        stored,
        searchable: stored || version >= 18,
        described: true,
        ..FieldFacts::default()
    };
    (words[0].to_owned(), facts)
}

pub const OPEN: &str = "read = ['*']\nwrite = ['*']\ndelete = ['*']\n";
pub const HIDING: &str = "hide = ['res.partner.email', 'res.partner.bank.acc_number', 'sale.order.line.margin']\n";

pub fn compile(text: &str, version: impl Into<Version>) -> Result<Rules, PolicyError> {
    Rules::compile(Arc::new(Policy::parse(text)?), schema(version))
}

pub fn role_on(version: impl Into<Version>, lines: &str) -> Arc<Role> {
    compile(&format!("[roles.default]\n{lines}"), version).unwrap().role_for("anyone").unwrap().clone()
}

pub fn role(lines: &str) -> Arc<Role> {
    role_on(19, lines)
}

pub fn hiding() -> Arc<Role> {
    role(&format!("{OPEN}{HIDING}"))
}

/// `target` is "model method". A list of arguments goes by position, an object by name.
pub fn call(target: &str, arguments: Value) -> Call {
    let (model, method) = target.split_once(' ').unwrap();
    let (args, kwargs, style) = match arguments {
        Value::Array(args) => (args, Default::default(), Style::Positional),
        named => (Vec::new(), named.as_object().unwrap().clone(), Style::Named),
    };
    Call { model: model.into(), method: method.into(), args, kwargs, style }
}

pub fn decide_as(role: &Arc<Role>, call: Call, paging: bool) -> Result<Permit, Refusal> {
    let schema = schema(19);
    let fields = schema.model(&call.model).into_iter().flat_map(|model| schema.fields(model));
    let fields: Vec<_> = fields.map(|field| field.name.clone()).chain(["x_added_since".to_owned()]).collect();
    let mut decision = role.decide(call, Caller { paging, ..Caller::default() });
    if let Decision::NeedsFields(call) = decision {
        decision = role.decide(call, Caller { paging, readable_fields: Some(&fields), ..Caller::default() });
    }
    match decision {
        Decision::Permit(permit) => Ok(permit),
        Decision::Refusal(refusal) => Err(refusal),
        Decision::NeedsFields(_) => panic!("asked for the fields twice"),
    }
}

pub fn permit(role: &Arc<Role>, target: &str, arguments: Value) -> Permit {
    decide_as(role, call(target, arguments), false).unwrap()
}

pub fn refused_with(role: &Arc<Role>, code: Code, cases: impl IntoIterator<Item = (&'static str, Value)>) {
    for (target, arguments) in cases {
        let outcome = decide_as(role, call(target, arguments.clone()), false);
        assert_eq!(outcome.as_ref().err().map(|it| it.code), Some(code), "{target} {arguments}: {:?}", outcome.err());
    }
}

pub fn filter(permit: &Permit, result: &Value, visible: &VisibleRecords) -> Result<(Value, bool), Refusal> {
    let text = serde_json::to_string_pretty(result).unwrap();
    let filtered = permit.plan().filter(&mut Reader::from_text(&text), visible)?;
    Ok((serde_json::from_str(&filtered.json).unwrap(), filtered.has_more))
}

pub fn answer(permit: &Permit, result: Value) -> Value {
    filter(permit, &result, &VisibleRecords::default()).unwrap().0
}
