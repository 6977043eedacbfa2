//! Connections, and the little that differs between the two engines.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use sqlx::any::{AnyConnectOptions, AnyPoolOptions};
use sqlx::pool::PoolConnection;
use sqlx::{Any, AnyConnection, AnyPool, ConnectOptions, Connection, Transaction};
use url::Url;

use crate::{Access, Error, Result, migrations, sql};

const PATIENCE: Duration = Duration::from_secs(5);
/// Above the time for which a statement waits for a lock.
const LONGEST_WORK: Duration = Duration::from_secs(20);
/// A connection that answered this recently is not asked again before its next use.
const STILL_WARM: Duration = Duration::from_millis(100);
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA cache_size = -4000";
/// A statement of many rows would keep its undo log in a temporary file, and double what a commit writes. Rarer
/// checkpoints copy the pages that every commit changes less often.
const SQLITE_WRITER: &str = "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA cache_size = -4000; \
    PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000; \
    PRAGMA journal_size_limit = 33554432";
/// The timeouts keep a frozen replica from holding the audit's lock for ever.
const POSTGRES_SESSION: &str = "SET lock_timeout = '15s'; SET plan_cache_mode = force_custom_plan; SET jit = off";
/// The writer keeps its plans. One that reads a whole table is cheapest while the table is new, and ruinous soon after.
const POSTGRES_WRITER: &str = "SET lock_timeout = '15s'; SET idle_in_transaction_session_timeout = '10s'; \
    SET enable_seqscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off; SET jit = off; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";

pub struct Database {
    /// The location without its password.
    pub name: String,
    pub is_postgres: bool,
    /// One connection, so that a process's writers queue fairly instead of polling a lock.
    writer: AnyPool,
    lookups: AnyPool,
    /// Searches and exports have their own connections, and so never hold up a call.
    reports: AnyPool,
    _server_lock: Option<File>,
}

impl Database {
    pub async fn open(location: &str, access: Access) -> Result<Self> {
        let name = without_password(location);
        Self::connect(location, name.clone(), access).await.map_err(|cause| Error::Open { location: name, cause })
    }

    async fn connect(location: &str, name: String, access: Access) -> std::result::Result<Self, String> {
        sqlx::any::install_default_drivers();
        let is_postgres = location.starts_with("postgres://") || location.starts_with("postgresql://");
        let (url, file) = if is_postgres {
            (location.to_owned(), None)
        } else if location.contains("://") {
            return Err("give a file's path, or a postgres:// URL".into());
        } else {
            let path = sqlite_file(Path::new(location), access)?;
            let url = Url::from_file_path(&path).map_err(|()| "the path is not usable")?;
            (format!("sqlite://{}", url.path()), Some(path))
        };
        let server_lock = file.as_deref().filter(|_| access == Access::Serve).map(lock).transpose()?;
        let is_locked = || server_lock.is_none() && file.as_deref().is_some_and(|file| lock(file).is_err());
        let options = AnyConnectOptions::from_str(&url).map_err(explain)?.disable_statement_logging();
        let (session, writer_session) =
            if is_postgres { (POSTGRES_SESSION, POSTGRES_WRITER) } else { (SQLITE_SESSION, SQLITE_WRITER) };

        // A pool would retry and then report only its own timeout, not the cause.
        let connecting = tokio::time::timeout(PATIENCE, options.connect());
        let mut first = connecting.await.map_err(|_| "the server does not answer")?.map_err(explain)?;
        sqlx::raw_sql(session).execute(&mut first).await.map_err(explain)?;
        migrations::apply(&mut first, access, is_locked).await.map_err(|error| match error {
            Error::Database(error) => explain(error),
            other => other.to_string(),
        })?;
        first.close().await.map_err(explain)?;

        let pool = |size, session: &'static str| {
            let pool = AnyPoolOptions::new().max_connections(size).acquire_timeout(PATIENCE).test_before_acquire(false);
            if is_postgres { dropping_silent_connections(pool) } else { pool }
                .after_connect(move |connection, _| {
                    Box::pin(async move { sqlx::raw_sql(session).execute(connection).await.map(drop) })
                })
                .connect_lazy_with(options.clone())
        };
        Ok(Self {
            name,
            is_postgres,
            writer: pool(1, writer_session),
            lookups: pool(3, session),
            reports: pool(3, session),
            _server_lock: server_lock,
        })
    }

    pub async fn write(&self) -> Result<Transaction<'static, Any>> {
        Ok(self.writer.begin_with(if self.is_postgres { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?)
    }

    /// Runs one statement in a transaction of its own.
    pub async fn execute(&self, statement: &str, cells: Vec<sql::Cell>) -> Result<u64> {
        sql::execute(&mut *self.writer.acquire().await?, statement, cells).await
    }

    pub async fn lookup(&self) -> Result<PoolConnection<Any>> {
        Ok(self.lookups.acquire().await?)
    }

    pub async fn report(&self) -> Result<PoolConnection<Any>> {
        Ok(self.reports.acquire().await?)
    }

    /// A view that stays still while others write.
    pub async fn snapshot(&self) -> Result<Transaction<'static, Any>> {
        let begin = if self.is_postgres { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" };
        Ok(self.reports.begin_with(begin).await?)
    }

    pub async fn close(&self) {
        for pool in [&self.reports, &self.lookups, &self.writer] {
            pool.close().await;
        }
    }
}

/// sqlx sets no TCP keepalive, so a statement would wait for ever for a server that has vanished.
pub async fn in_time<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(LONGEST_WORK, work).await.unwrap_or(Err(Error::NotAccepting))
}

/// The pool's own test of a returned connection has no time limit, and would keep its place taken.
fn dropping_silent_connections(pool: AnyPoolOptions) -> AnyPoolOptions {
    async fn answers(connection: &mut AnyConnection) -> sqlx::Result<bool> {
        let pinged = tokio::time::timeout(PATIENCE, connection.ping()).await;
        pinged.map_err(|_| std::io::Error::from(ErrorKind::TimedOut))?.map(|()| true)
    }
    pool.after_release(|connection, _| Box::pin(answers(connection))).before_acquire(|connection, used| {
        Box::pin(async move { if used.idle_for < STILL_WARM { Ok(true) } else { answers(connection).await } })
    })
}

pub async fn table_names(connection: &mut AnyConnection) -> Result<Vec<String>> {
    let query = if sql::is_postgres(connection) {
        "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
    } else {
        "SELECT name FROM sqlite_master WHERE type = 'table'"
    };
    Ok(sql::rows(connection, query, vec![]).await?.into_iter().map(|(name,)| name).collect())
}

fn sqlite_file(path: &Path, access: Access) -> std::result::Result<PathBuf, String> {
    if path.is_dir() {
        return Err("it is a folder; name a file in it".into());
    }
    // An existing file is not opened here: closing it would drop the locks that SQLite holds on it in this process.
    if access != Access::Existing && !path.exists() {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        options.append(true).create(true).open(path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => "its folder does not exist; create it, or correct --store".to_owned(),
            _ => error.to_string(),
        })?;
    }
    path.canonicalize().map_err(|error| match error.kind() {
        ErrorKind::NotFound => "there is no such file; give --store the value that `serve` uses".to_owned(),
        _ => error.to_string(),
    })
}

/// The system drops this lock when the process ends, however it ends.
fn lock(store: &Path) -> std::result::Result<File, String> {
    let file = File::create(store.with_added_extension("lock")).map_err(|error| error.to_string())?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            Err("another server is using it; stop that one, or give replicas a postgres:// store".into())
        }
        Err(TryLockError::Error(error)) => Err(error.to_string()),
    }
}

fn explain(error: impl std::borrow::Borrow<sqlx::Error>) -> String {
    match error.borrow() {
        sqlx::Error::Database(error) => error.message().to_owned(),
        other => other.to_string(),
    }
}

fn without_password(location: &str) -> String {
    let Some((scheme, _)) = location.split_once("://") else { return location.to_owned() };
    match Url::parse(location) {
        Ok(mut url) if !url.path().contains('@') && url.fragment().is_none() => {
            let _ = url.set_password(None);
            url.set_query(None);
            url.into()
        }
        _ => format!("{scheme}://…"),
    }
}
