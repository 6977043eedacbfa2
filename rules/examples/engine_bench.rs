//! Times the engine alone on a stored schema: `engine_bench SNAPSHOT.json`.

use std::error::Error;
use std::hint::black_box;
use std::sync::Arc;
use std::time::Instant;

use odoo_firewall_rules::json::Reader;
use odoo_firewall_rules::{Call, Caller, Decision, Policy, Rules, Schema, Snapshot, Style, VisibleRecords};
use serde_json::{Value, json};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

const ROLE: &str = "packs = ['hr-private', 'bank-accounts']\nhide = ['res.partner.email', 'res.partner.phone']\n\
                    read = ['*']\nwrite = ['*']\nlimits = { max_rows = 10000 }\n\
                    scrub = [{ fields = ['res.partner.comment'], patterns = ['email', 'phone', 'iban'] }]\n";

fn main() -> Outcome {
    let path = std::env::args().nth(1).ok_or("usage: engine_bench SNAPSHOT.json")?;
    let snapshot: Snapshot = serde_json::from_slice(&std::fs::read(path)?)?;
    for (name, copies, roles) in [("compile", 1, 1), ("compile, 10 schemas", 10, 1), ("compile, 100 roles", 1, 100)] {
        let (snapshot, policy) = (repeated(&snapshot, copies), policy(roles)?);
        let compile = |snapshot| Rules::compile(policy.clone(), Arc::new(Schema::new(snapshot)));
        time(name, 5, || snapshot.clone(), compile);
    }
    let rules = Rules::compile(policy(1)?, Arc::new(Schema::new(snapshot)))?;
    let role = rules.role("role0").ok_or("no role")?;
    let fields = ["name", "email", "street", "city", "zip", "country_id", "is_company", "vat", "write_date", "comment"];
    let conditions = |count| json!({"domain": vec![json!(["name", "!=", "x"]); count]});
    let ids = |count| json!({"ids": (1..=count).collect::<Vec<u32>>(), "fields": fields});
    let search = json!({"domain": [["is_company", "=", true], ["parent_id.name", "ilike", "a"]], "fields": fields});
    for (name, method, arguments, runs) in [
        ("a search_read", "search_read", search.clone(), 20_000),
        ("a name search", "name_search", json!({"name": "gemini"}), 20_000),
        ("a create", "create", json!({"vals_list": {"name": "a", "child_ids": [[0, 0, {"name": "b"}]]}}), 20_000),
        ("1000 conditions", "search", conditions(1000), 50),
        ("10000 conditions", "search", conditions(10_000), 50),
        ("1000 ids", "read", ids(1000), 200),
        ("10000 ids", "read", ids(10_000), 200),
    ] {
        let call = partner_call(method, arguments)?;
        if let Decision::Refusal(refusal) = role.decide(call.clone(), Caller::default()) {
            return Err(refusal.into());
        }
        time(name, runs, || call.clone(), |call| role.decide(call, Caller::default()));
    }
    let Decision::Permit(permit) = role.decide(partner_call("search_read", search)?, Caller::default()) else {
        return Err("the read was refused".into());
    };
    let scrubbed = "Позвоните +32 2 290 34 90 или напишите на адрес a@example.com. ".repeat(4);
    for (name, comment) in [("plain", json!(false)), ("scrubbed", json!(scrubbed))] {
        for rows in [1000, 10_000] {
            let row = |id| json!({"id": id, "name": format!("Contact {id}"), "street": "77 Santa Barbara Rd", "city": "Pleasant Hill", "zip": "94523", "country_id": [233, "United States"], "is_company": true, "vat": false, "write_date": "2027-01-02 09:00:00", "comment": comment});
            let reply = (0..rows).map(row).collect::<Value>().to_string();
            let visible = VisibleRecords::default();
            let filter = |mut reader| permit.plan().filter(&mut reader, &visible);
            filter(Reader::from_text(&reply))?;
            time(&format!("{rows} {name} rows"), 20, || Reader::from_text(&reply), filter);
        }
    }
    Ok(())
}

/// Prints the median in microseconds, leaving out the making of the input and the dropping of the output.
fn time<I, O>(name: &str, runs: usize, input: impl Fn() -> I, work: impl Fn(I) -> O) {
    let run = |_| {
        let (input, start) = (input(), Instant::now());
        let _output = black_box(work(input));
        start.elapsed()
    };
    let mut times: Vec<_> = (0..runs).map(run).collect();
    times.sort();
    println!("{name}\t{:.2}", times.get(runs / 2).copied().unwrap_or_default().as_secs_f64() * 1e6);
}

fn policy(roles: usize) -> Outcome<Arc<Policy>> {
    let text: String = (0..roles).map(|role| format!("[roles.role{role}]\n{ROLE}")).collect();
    Ok(Arc::new(Policy::parse(&text)?))
}

fn partner_call(method: &str, arguments: Value) -> Outcome<Call> {
    let kwargs = serde_json::from_value(arguments)?;
    Ok(Call { model: "res.partner".into(), method: method.into(), args: Vec::new(), kwargs, style: Style::Named })
}

/// The copies point at the original models, so hiding reaches into them too.
fn repeated(snapshot: &Snapshot, copies: usize) -> Snapshot {
    let mut larger = snapshot.clone();
    for copy in 1..copies {
        larger.models.extend(snapshot.models.iter().map(|(name, model)| (format!("x{copy}.{name}"), model.clone())));
    }
    larger
}
