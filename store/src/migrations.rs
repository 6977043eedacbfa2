//! Brings a store's tables up to this release.

use std::time::Duration;

use crate::audit::chain::Head;
use crate::pool::Connection;
use crate::sql::{self, cells};
use crate::{Access, Error, Result, database, digest, servers, settings};

const MIGRATIONS: &[&str] = &[
    include_str!("../../migrations/0001_store.sql"),
    include_str!("../../migrations/0002_console_sessions.sql"),
    include_str!("../../migrations/0003_search_indexes.sql"),
    include_str!("../../migrations/0004_restores_and_retention.sql"),
];
/// Any number will do, as long as all replicas use the same.
const POSTGRES_LOCK: &str = "SELECT pg_advisory_xact_lock(80708071)";
/// One statement may rebuild an index of the whole audit.
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(6 * 3600);

/// `is_locked` tells if another process serves this SQLite file.
pub async fn apply(mut connection: Connection, access: Access, is_locked: impl Fn() -> bool) -> Result<()> {
    let is_postgres = connection.is_postgres();
    // Behind a pooler even a read begins a transaction, so this one is begun and ended here.
    connection.begin("BEGIN").await?;
    let found = version(&mut connection).await?;
    connection.commit().await?;
    if found == 0 && access == Access::Existing {
        return Err(Error::Declined("it is empty; give --store the value that `serve` uses".into()));
    }
    if !is_postgres {
        connection.script("PRAGMA journal_mode = WAL").await?;
    }
    if found == MIGRATIONS.len() {
        return Ok(());
    }

    connection.begin(if is_postgres { "BEGIN" } else { "BEGIN IMMEDIATE" }).await?;
    if is_postgres {
        connection.script(POSTGRES_LOCK).await?;
    }
    // Another process may have done the work while this one waited for the lock.
    let found = version(&mut connection).await?;
    let is_upgrade = (1..MIGRATIONS.len()).contains(&found);
    if is_upgrade && (is_locked() || (is_postgres && servers::is_any_beating(&mut connection, "").await?)) {
        let why = "it must be upgraded, but a server of an older release is using it; stop all of those first";
        return Err(Error::Declined(why.into()));
    }
    let (sequence_type, clustered) = if is_postgres { ("BIGINT", "") } else { ("INTEGER", "WITHOUT ROWID") };
    connection.script("CREATE TABLE IF NOT EXISTS store_version (version BIGINT NOT NULL)").await?;
    connection.set_timeout(SCRIPT_TIMEOUT);
    for (version, script) in (1..).zip(MIGRATIONS).skip(found) {
        let script = script.replace("SEQUENCE_TYPE", sequence_type).replace("CLUSTERED", clustered);
        connection.script(script.replace("UPGRADE_TIME", &sql::now().to_string())).await?;
        sql::execute(&mut connection, "INSERT INTO store_version VALUES (?)", cells![version]).await?;
    }
    if found == 0 {
        Head::create(&mut connection).await?;
        sql::execute(&mut connection, settings::SET, cells![settings::SECRET, digest::random::<32>()?]).await?;
    }
    connection.commit().await
}

async fn version(connection: &mut Connection) -> Result<usize> {
    let tables = database::table_names(connection).await?;
    if tables.is_empty() {
        return Ok(0);
    }
    if !tables.iter().any(|name| name == "store_version") {
        return Err(Error::Declined(
            "it holds another program's tables; give the firewall a database of its own".into(),
        ));
    }
    let newest = sql::row(connection, "SELECT COALESCE(MAX(version), 0) FROM store_version", vec![]).await?;
    let version = newest.map_or(0, |(version,): (i64,)| usize::try_from(version).unwrap_or(usize::MAX));
    if version > MIGRATIONS.len() {
        return Err(Error::Declined(format!(
            "it is from a newer release (layout {version}, and this release knows {}); upgrade odoo-firewall",
            MIGRATIONS.len()
        )));
    }
    Ok(version)
}
