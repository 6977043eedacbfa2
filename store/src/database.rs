//! Connections, and the little that differs between the two engines.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use sqlx::sqlite::SqliteConnectOptions;
use url::Url;

use crate::driver::Address;
use crate::pool::{Connection, Pool, Server};
use crate::{Access, Error, Result, migrations, sql};

/// Above the wait for a lock, and low enough to be over a failover within ten seconds.
const POSTGRES_TIMEOUT: Duration = Duration::from_secs(7);
const SQLITE_TIMEOUT: Duration = Duration::from_secs(15);
const REPORT_TIMEOUT: Duration = Duration::from_secs(60);
/// For one step of a copy, or of pruning.
pub const BULK_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA cache_size = -4000";
/// A statement of many rows would keep its undo log in a temporary file, and double what a commit writes. Rarer
/// checkpoints copy the pages that every commit changes less often.
const SQLITE_WRITER: &str = "PRAGMA busy_timeout = 10000; PRAGMA synchronous = FULL; PRAGMA cache_size = -4000; \
    PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 4000; \
    PRAGMA journal_size_limit = 33554432";
const POSTGRES_SESSION: &str =
    "SET {scope} lock_timeout = '15s'; SET {scope} plan_cache_mode = force_custom_plan; SET {scope} jit = off";
/// The timeouts keep a frozen replica, or a connection that was given up, from holding the audit's lock.
/// The writer keeps its plans. One that reads a whole table is cheapest while the table is new, and ruinous soon after.
const POSTGRES_WRITER: &str = "SET {scope} lock_timeout = '6s'; \
    SET {scope} idle_in_transaction_session_timeout = '5s'; SET {scope} jit = off; \
    SET {scope} enable_seqscan = off; SET {scope} enable_hashjoin = off; SET {scope} enable_mergejoin = off; \
    SELECT set_config('synchronous_commit', 'on', '{scope}' = 'LOCAL') \
    WHERE current_setting('synchronous_commit') = 'off'";
/// What PgBouncer says when it cannot serve the store, and what to do about it.
const POOLER_ADVICE: &[(&str, &str)] = &[
    ("statement pooling", "set pool_mode = transaction (or session) in pgbouncer.ini"),
    ("unsupported startup parameter", "take it out of the URL and PGOPTIONS, and set it with ALTER ROLE … SET instead"),
];

pub struct Database {
    /// The location without its password.
    pub name: String,
    pub is_postgres: bool,
    /// One connection, so that a process's writers queue fairly instead of polling a lock.
    writer: Arc<Pool>,
    lookups: Arc<Pool>,
    /// Searches and exports have their own connections, and so never hold up a call.
    reports: Arc<Pool>,
    _server_lock: Option<File>,
}

impl Database {
    pub async fn open(location: &str, access: Access) -> Result<Self> {
        let name = without_password(location);
        Self::connect(location, name.clone(), access).await.map_err(|cause| Error::Open { location: name, cause })
    }

    async fn connect(location: &str, name: String, access: Access) -> std::result::Result<Self, String> {
        let is_postgres = location.starts_with("postgres://") || location.starts_with("postgresql://");
        let (address, file) = if is_postgres {
            let options = PgConnectOptions::from_str(location).map_err(|error| explain(error.into()))?;
            // PgBouncer refuses a client that names `extra_float_digits`, and the store has no floats.
            (Address::Postgres(Box::new(options.extra_float_digits(None).disable_statement_logging())), None)
        } else if location.contains("://") {
            return Err("give a file's path, or a postgres:// URL".into());
        } else {
            let path = sqlite_file(Path::new(location), access)?;
            let options = SqliteConnectOptions::new().filename(&path).disable_statement_logging();
            (Address::Sqlite(Box::new(options)), Some(path))
        };
        let is_exclusive = matches!(access, Access::Serve | Access::Exclusive);
        let server_lock = file.as_deref().filter(|_| is_exclusive).map(lock).transpose()?;
        let is_locked = || server_lock.is_none() && file.as_deref().is_some_and(|file| lock(file).is_err());
        let (session, writer_session, timeout) = if is_postgres {
            (POSTGRES_SESSION, POSTGRES_WRITER, POSTGRES_TIMEOUT)
        } else {
            (SQLITE_SESSION, SQLITE_WRITER, SQLITE_TIMEOUT)
        };

        let server = Arc::new(Server { address, generation: 0.into() });
        let reports = Pool::new(&server, 3, session, REPORT_TIMEOUT);
        let first = reports.acquire().await.map_err(explain)?;
        migrations::apply(first, access, is_locked).await.map_err(explain)?;
        Ok(Self {
            name,
            is_postgres,
            writer: Pool::new(&server, 1, writer_session, timeout),
            lookups: Pool::new(&server, 3, session, timeout),
            reports,
            _server_lock: server_lock,
        })
    }

    /// Begins a transaction.
    pub async fn write(&self) -> Result<Connection> {
        let mut connection = self.writer.acquire().await?;
        connection.begin(if self.is_postgres { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?;
        Ok(connection)
    }

    /// Runs one statement in a transaction of its own.
    pub async fn execute(&self, statement: &str, cells: Vec<sql::Cell>) -> Result<u64> {
        let mut transaction = self.write().await?;
        let changed = sql::execute(&mut transaction, statement, cells).await?;
        transaction.commit().await?;
        Ok(changed)
    }

    pub async fn lookup(&self) -> Result<Connection> {
        self.lookups.acquire().await
    }

    pub async fn report(&self) -> Result<Connection> {
        self.reports.acquire().await
    }

    /// A view that stays still while others write.
    pub async fn snapshot(&self) -> Result<Connection> {
        let begin = if self.is_postgres { "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY" } else { "BEGIN" };
        let mut connection = self.reports.acquire().await?;
        connection.begin(begin).await?;
        Ok(connection)
    }

    pub async fn close(&self) -> Result<()> {
        let mut closed = Ok(());
        for pool in [&self.reports, &self.lookups, &self.writer] {
            closed = closed.and(pool.close().await);
        }
        closed
    }
}

pub async fn table_names(connection: &mut Connection) -> Result<Vec<String>> {
    let query = if connection.is_postgres() {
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

fn explain(error: Error) -> String {
    let cause = match &error {
        Error::Database(error) => error.as_database_error().map_or_else(|| error.to_string(), |it| it.message().into()),
        Error::Timeout(_) => "the server does not answer".to_owned(),
        other => other.to_string(),
    };
    match POOLER_ADVICE.iter().find(|(sign, _)| cause.contains(sign)) {
        Some((_, advice)) => format!("PgBouncer says \"{cause}\"; {advice}"),
        None => cause,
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
