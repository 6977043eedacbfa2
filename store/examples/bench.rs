//! Times the store, and prints one line of JSON. It adds entries, so give it a store that can be thrown away.
//!
//! `bench commit STORE ROWS`: 64 writers with group commit, against one transaction for each row.
//! `bench fill STORE ENTRIES`: adds writes and refusals of many logins and models, to time commands and the console.
//! `bench search STORE`: the slowest page of each kind of search.

use std::time::Instant;

use odoo_firewall_store::{
    Access, Begun, Change, Conclusion, Event, Filter, Intent, Key, Kind, Options, Outcome, Page, Store,
};
use serde_json::{Map, Value, json};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const MODELS: [&str; 5] = ["res.partner", "sale.order", "account.move", "crm.lead", "product.product"];

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [task, location, rest @ ..] = arguments.as_slice() else {
        return Err("usage: bench commit|fill|search STORE [COUNT]".into());
    };
    let count = rest.first().map_or(Ok(0), |count| count.parse())?;
    let store = Store::open(location, Options { access: Access::Create, ..Options::default() }).await?;
    let figures = match task.as_str() {
        "commit" => json!({
            "rows_per_second_alone": rate(&store, 1, count / 10, record).await?,
            "rows_per_second_grouped": rate(&store, 64, count, record).await?,
            "keyed_writes_per_second": rate(&store, 64, count / 2, keyed_write).await?,
        }),
        "fill" => json!({ "entries_per_second": rate(&store, 256, count, mixed_entry).await? }),
        "search" => search(&store).await?,
        other => return Err(format!("unknown task {other}").into()),
    };
    println!("{figures}");
    Ok(store.close().await?)
}

async fn rate<F>(store: &Store, writers: usize, count: usize, job: fn(Store, usize) -> F) -> Result<f64>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let start = Instant::now();
    let mut tasks = tokio::task::JoinSet::<Result<()>>::new();
    for first in 0..writers {
        let store = store.clone();
        tasks.spawn(async move {
            for number in (first..count).step_by(writers) {
                job(store.clone(), number).await?;
            }
            Ok(())
        });
    }
    tasks.join_all().await.into_iter().collect::<Result<()>>()?;
    Ok(count as f64 / start.elapsed().as_secs_f64())
}

/// Half of all events are by `sync` on contacts, and `sync` touches nothing else.
fn event(number: usize) -> Event {
    let (login, model) = match number % 2 {
        0 => ("sync".to_owned(), "res.partner"),
        _ => (
            format!("agent-{}", number % 19),
            MODELS.iter().cycle().nth(1 + number / 2 % 4).copied().unwrap_or_default(),
        ),
    };
    let id = (number * 7919 % 50_000 + 1) as i64;
    let row = |name: String| Map::from_iter([("name".to_owned(), Value::from(name))]);
    let mut before = row(format!("Name before change {number}"));
    before.insert("id".into(), id.into());
    let values = row(format!("Name after change {number}"));
    let change = Change {
        model: model.into(),
        action: "write".into(),
        ids: vec![id],
        before: vec![before],
        values,
        parent: None,
    };
    Event {
        login,
        role: "default".into(),
        model: model.into(),
        method: "write".into(),
        ids: vec![id],
        writes: vec![change],
        rule: "roles.default.write".into(),
        request_id: format!("{number:016x}"),
        address: "127.0.0.1".into(),
        protocol: "json2".into(),
        ..Event::default()
    }
}

async fn record(store: Store, number: usize) -> Result<()> {
    Ok(store.record(event(number)).await.map(drop)?)
}

async fn keyed_write(store: Store, number: usize) -> Result<()> {
    write(store, number, Some(Key { key: format!("{}-{number}", std::process::id()), ..Key::default() })).await
}

async fn mixed_entry(store: Store, number: usize) -> Result<()> {
    if number % 10 != 9 {
        return write(store, number, None).await;
    }
    let (kind, outcome, code) = (Kind::Refusal, Outcome::Refused, "field_hidden".into());
    Ok(store.record(Event { kind, outcome, code, writes: vec![], ..event(number) }).await.map(drop)?)
}

async fn write(store: Store, number: usize, key: Option<Key>) -> Result<()> {
    let Begun::Started(pending) = store.begin(Intent { event: event(number), key, ..Intent::default() }).await? else {
        return Err("a write did not start".into());
    };
    let outcome = if number % 100 == 1 { Outcome::Failed } else { Outcome::Committed };
    Ok(pending.finish(Conclusion::new(outcome, "")).await?)
}

/// Four of them find nothing, although each of their conditions matches many entries.
async fn search(store: &Store) -> Result<Value> {
    let text = |text: &str| Some(text.to_owned());
    let any = Filter::default;
    let first = store.entries(&any(), Page::After(0), 1000).await?.pop().map(|entry| entry.time);
    let mut milliseconds = Map::new();
    for (name, finds_some, filter) in [
        ("newest", true, any()),
        ("time", true, Filter { until: first, ..any() }),
        ("login", true, Filter { login: text("agent-3"), ..any() }),
        ("model", true, Filter { model: text("account.move"), ..any() }),
        ("record", true, Filter { model: text("res.partner"), record: Some(1), ..any() }),
        ("outcome", true, Filter { outcome: Some(Outcome::Failed), ..any() }),
        ("login and model", false, Filter { login: text("sync"), model: text("sale.order"), ..any() }),
        ("login and outcome", false, Filter { login: text("sync"), outcome: Some(Outcome::Refused), ..any() }),
        ("model and outcome", false, Filter { model: text("res.partner"), outcome: Some(Outcome::Refused), ..any() }),
        (
            "all three",
            false,
            Filter { login: text("sync"), model: text("res.partner"), outcome: Some(Outcome::Refused), ..any() },
        ),
    ] {
        let start = Instant::now();
        if store.page(&filter, Page::Before(None), 50).await?.entries.is_empty() == finds_some {
            return Err(format!("the search by {name} gave the wrong answer").into());
        }
        milliseconds.insert(name.into(), (start.elapsed().as_secs_f64() * 1000.0).into());
    }
    Ok(milliseconds.into())
}
