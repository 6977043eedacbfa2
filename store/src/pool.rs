//! The only way to the database. Every wait here has a time limit, so a call to the store cannot hang. The limit is for
//! each statement, so long work that goes a page at a time can still finish.
//!
//! sqlx's own pool is not used: it hides why a connection failed, and takes back one that is silent or read-only.

use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sqlx::any::AnyRow;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::driver::{Address, Driver};
use crate::sql::Cell;
use crate::store::locked;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(2);
/// SQLite moves its log into the file as it closes.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(60);
/// A connection that answered this recently is not pinged before its next use.
const STILL_WARM: Duration = Duration::from_millis(100);
const LIFETIME: Duration = Duration::from_secs(30 * 60);
/// During a failover the address may lead to a standby for a moment, whose data may then fall behind for good.
const READ_ONLY_LIFETIME: Duration = Duration::from_secs(1);

/// What the pools of one store share.
pub struct Server {
    pub address: Address,
    /// Counts the signs that the server has gone or stepped down. Each retires all connections from before it.
    pub generation: AtomicU64,
}

pub struct Pool {
    server: Arc<Server>,
    size: u32,
    /// A script that sets up a connection. `{scope}` in it stands for `SESSION` or `LOCAL`.
    settings: &'static str,
    timeout: Duration,
    places: Arc<Semaphore>,
    idle: Mutex<Vec<(Session, Instant)>>,
}

struct Session {
    driver: Driver,
    generation: u64,
    opened: Instant,
}

impl Pool {
    pub fn new(server: &Arc<Server>, size: u32, settings: &'static str, timeout: Duration) -> Arc<Self> {
        let places = Arc::new(Semaphore::new(size as usize));
        Arc::new(Self { server: Arc::clone(server), size, settings, timeout, places, idle: Mutex::default() })
    }

    pub async fn acquire(self: &Arc<Self>) -> Result<Connection> {
        let place = timeout(self.timeout, Arc::clone(&self.places).acquire_owned()).await;
        let place = place.map_err(|_| Error::Timeout(self.timeout))?.map_err(|_| Error::NotAccepting)?;
        let session = match self.reuse().await {
            Some(session) => session,
            None => self.within(CONNECT_TIMEOUT, Box::pin(self.connect())).await?,
        };
        let (session, place) = (Some(session), Some(place));
        Ok(Connection { pool: Arc::clone(self), session, place, timeout: self.timeout, in_transaction: false })
    }

    pub async fn close(&self) -> Result<()> {
        let _all_returned = timeout(CONNECT_TIMEOUT, self.places.acquire_many(self.size)).await;
        self.places.close();
        let idle = std::mem::take(&mut *locked(&self.idle));
        for (session, _) in idle {
            self.within(CLOSE_TIMEOUT, session.driver.close()).await?;
        }
        Ok(())
    }

    fn is_postgres(&self) -> bool {
        matches!(self.server.address, Address::Postgres(_))
    }

    async fn reuse(&self) -> Option<Session> {
        loop {
            let (mut session, since) = locked(&self.idle).pop()?;
            if !self.is_postgres() {
                return Some(session);
            }
            let lifetime = if session.driver.is_read_only { READ_ONLY_LIFETIME } else { LIFETIME };
            if session.generation == self.server.generation.load(Relaxed)
                && session.opened.elapsed() < lifetime
                && (since.elapsed() < STILL_WARM || self.within(PING_TIMEOUT, session.driver.ping()).await.is_ok())
            {
                return Some(session);
            }
        }
    }

    async fn connect(&self) -> sqlx::Result<Session> {
        let generation = self.server.generation.load(Relaxed);
        let mut driver = Driver::connect(&self.server.address).await?;
        if !driver.is_behind_pooler {
            driver.script(self.settings.replace("{scope}", "SESSION")).await?;
        }
        Ok(Session { driver, generation, opened: Instant::now() })
    }

    fn keep(&self, session: Session) {
        locked(&self.idle).push((session, Instant::now()));
    }

    async fn within<T>(&self, limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
        let result = timeout(limit, work).await.map_err(|_| Error::Timeout(limit)).and_then(|result| Ok(result?));
        if result.as_ref().is_err_and(Error::is_connection_fault) {
            self.server.generation.fetch_add(1, Relaxed);
        }
        result
    }
}

/// Dropping it rolls back what was not committed.
pub struct Connection {
    pool: Arc<Pool>,
    session: Option<Session>,
    place: Option<OwnedSemaphorePermit>,
    timeout: Duration,
    in_transaction: bool,
}

type Work<'a, T> = Pin<Box<dyn Future<Output = sqlx::Result<T>> + Send + 'a>>;

impl Connection {
    pub fn is_postgres(&self) -> bool {
        self.pool.is_postgres()
    }

    /// For an operator's work whose statements take longer as the store grows.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    pub async fn begin(&mut self, statement: &str) -> Result<()> {
        self.in_transaction = true;
        if self.is_behind_pooler() {
            self.script(format!("{statement}; {}", self.pool.settings.replace("{scope}", "LOCAL"))).await
        } else {
            self.script(statement).await
        }
    }

    /// After an error, the commit may have happened all the same.
    pub async fn commit(&mut self) -> Result<()> {
        self.script("COMMIT").await?;
        self.in_transaction = false;
        Ok(())
    }

    pub async fn script(&mut self, script: impl Into<String>) -> Result<()> {
        let script = script.into();
        self.run(|driver| Box::pin(driver.script(script))).await
    }

    pub async fn execute(&mut self, sql: String, cells: Vec<Cell>) -> Result<u64> {
        self.pin_session().await?;
        self.run(|driver| Box::pin(driver.execute(sql, cells))).await
    }

    pub async fn rows(&mut self, sql: String, cells: Vec<Cell>) -> Result<Vec<AnyRow>> {
        self.pin_session().await?;
        self.run(|driver| Box::pin(driver.rows(sql, cells))).await
    }

    fn is_behind_pooler(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.driver.is_behind_pooler)
    }

    /// sqlx prepares a statement and runs it in two exchanges. Only a transaction keeps a pooler from parting them.
    async fn pin_session(&mut self) -> Result<()> {
        if self.is_behind_pooler() && !self.in_transaction { self.begin("BEGIN READ ONLY").await } else { Ok(()) }
    }

    /// The session is taken out meanwhile, so that one whose statement times out or is cancelled is never used again.
    async fn run<T>(&mut self, work: impl for<'a> FnOnce(&'a mut Driver) -> Work<'a, T>) -> Result<T> {
        let mut session = self.session.take().ok_or(Error::NotAccepting)?;
        let result = self.pool.within(self.timeout, work(&mut session.driver)).await;
        if !result.as_ref().is_err_and(Error::is_connection_fault) {
            self.session = Some(session);
        }
        result
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut session) = self.session.take() else { return };
        if !self.in_transaction {
            self.pool.keep(session);
        } else if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let (pool, place) = (Arc::clone(&self.pool), self.place.take());
            runtime.spawn(async move {
                if pool.within(PING_TIMEOUT, session.driver.roll_back()).await.is_ok() {
                    pool.keep(session);
                }
                drop(place);
            });
        }
    }
}
