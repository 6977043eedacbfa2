//! An empty place for a store, and the events that tests put there.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

pub use odoo_firewall_store::*;
pub use serde_json::json;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

pub const MINUTE: Duration = Duration::from_secs(60);

pub struct Place {
    pub location: String,
    url: String,
    /// On PostgreSQL. A schema is much quicker to make than a database.
    pub schema: String,
    _folder: Option<tempfile::TempDir>,
}

impl Place {
    pub fn sqlite() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let location = folder.path().join("the store.db").display().to_string();
        Self { url: format!("sqlite://{location}?mode=rwc"), location, schema: String::new(), _folder: Some(folder) }
    }

    pub async fn postgres() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let server = std::env::var("FIREWALL_TEST_POSTGRES")
            .expect("set FIREWALL_TEST_POSTGRES to the URL that `tests/odoo/odoo database` prints");
        let schema = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let mut url = url::Url::parse(&server).unwrap();
        url.query_pairs_mut().append_pair("options[search_path]", &schema).append_pair("application_name", &schema);
        let place = Self { location: url.to_string(), url: url.into(), schema, _folder: None };
        place.sql(&format!("CREATE SCHEMA {}", place.schema)).await;
        place
    }

    pub fn is_postgres(&self) -> bool {
        !self.schema.is_empty()
    }

    pub async fn remove(self) {
        self.sql(&format!("DROP SCHEMA {} CASCADE", self.schema)).await;
    }

    pub async fn open_with(&self, access: Access, key: Option<&str>) -> Result<Store> {
        Store::open(&self.location, Options { access, audit_key: key.map(Vec::from), stream: None }).await
    }

    pub async fn open(&self) -> Store {
        self.open_with(Access::Create, None).await.unwrap()
    }

    pub async fn serve(&self) -> Store {
        self.open_with(Access::Serve, None).await.unwrap()
    }

    /// Changes the tables behind the store's back.
    pub async fn sql(&self, statements: &str) {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(&self.url).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(statements)).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    }

    /// The first column of each row.
    pub async fn texts(&self, query: &str) -> Vec<String> {
        sqlx::any::install_default_drivers();
        let mut connection = AnyConnection::connect(&self.url).await.unwrap();
        let texts = sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        texts
    }

    pub async fn go_back_to_layout_3(&self) {
        self.sql(
            "DROP TABLE ended_sessions; ALTER TABLE tokens DROP COLUMN suspended_at; DROP INDEX observations_by_time; \
             ALTER TABLE observations DROP COLUMN seen_at; DELETE FROM store_version WHERE version > 3",
        )
        .await;
    }
}

pub fn write(login: &str, model: &str, ids: &[i64]) -> Event {
    let values = json!({"name": "New"}).as_object().unwrap().clone();
    let change = Change { model: model.into(), action: "write".into(), ids: ids.into(), values, ..Change::default() };
    let (login, model, method) = (login.into(), model.into(), "write".into());
    Event { login, model, method, ids: ids.into(), writes: vec![change], ..Event::default() }
}

pub fn key(fingerprint: &str) -> Key {
    Key { key: "order-1".into(), fingerprint: fingerprint.into(), receipted: false }
}

pub fn keyed(login: &str, fingerprint: &str) -> Intent {
    Intent { event: write(login, "res.partner", &[7]), key: Some(key(fingerprint)), ..Intent::default() }
}

pub fn plain(event: Event) -> Intent {
    Intent { event, ..Intent::default() }
}

pub async fn start(store: &Store, intent: Intent) -> Pending {
    match store.begin(intent).await.unwrap() {
        Begun::Started(pending) => pending,
        other => panic!("the write did not start: {other:?}"),
    }
}

pub async fn run(store: &Store, intent: Intent, outcome: Outcome) -> i64 {
    let pending = start(store, intent).await;
    let id = pending.id();
    pending.finish(Conclusion::new(outcome, "")).await.unwrap();
    id
}

pub async fn all(store: &Store) -> Vec<Entry> {
    store.entries(&Filter::default(), Page::After(0), 100_000).await.unwrap()
}

pub async fn verify(store: &Store) -> Result<Verification> {
    store.verify(None, |_, _| {}).await
}

pub async fn wait_for_outcome(store: &Store, id: i64, outcome: Outcome) {
    for _ in 0..600 {
        if store.entry(id).await.is_ok_and(|entry| entry.unwrap().event.outcome == outcome) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("entry {id} never became {outcome}");
}

pub async fn wait_until(what: &str, condition: impl AsyncFn() -> bool) {
    for _ in 0..600 {
        if condition().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("waited in vain until {what}");
}
