//! The handle that the rest of the firewall holds.

use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use ring::hmac;
use tokio::task::JoinHandle;

use crate::audit::chain::Chain;
use crate::audit::refusals::Allowance;
use crate::audit::stream::Printer;
use crate::audit::writer::{Job, Writer};
use crate::counts::Counts;
use crate::database::Database;
use crate::observations::Observations;
use crate::{Error, Result, digest, settings, sql, upkeep};

/// A health check needs its answer sooner than a call does.
const PING_TIMEOUT: Duration = Duration::from_millis(1800);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Create the store if need be, and look after it.
    Serve,
    /// Shut out a server on the same file, as `Serve` does, but leave the store as it is.
    Exclusive,
    Create,
    #[default]
    Existing,
}

/// Takes each new link of the audit as one line of JSON, once it is durable. It may block.
pub type Stream = Box<dyn Write + Send>;

#[derive(Default)]
pub struct Options {
    pub access: Access,
    /// Seals the audit, so that someone who can only write to the store cannot forge it.
    pub audit_key: Option<Vec<u8>>,
    pub stream: Option<Stream>,
}

/// Cheap to clone. Its background tasks run on the runtime that opened it.
#[derive(Clone)]
pub struct Store(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub chain: Arc<Chain>,
    pub writer: Writer,
    /// Names this process in the intents that it records.
    pub server: String,
    pub refusals: Mutex<Allowance>,
    pub counts: Mutex<Counts>,
    pub observations: Mutex<Observations>,
    printer: Option<Printer>,
    secret: Vec<u8>,
    secret_key: hmac::Key,
    upkeep: Mutex<Option<JoinHandle<()>>>,
}

impl Store {
    /// `location` is the path of a SQLite file, or a `postgres://` URL.
    pub async fn open(location: &str, options: Options) -> Result<Self> {
        let database = Database::open(location, options.access).await?;
        let secret = settings::get(&database, settings::SECRET).await?.and_then(|text| hex::decode(text).ok());
        let secret = secret.ok_or_else(|| Error::Damaged("its secret is missing".into()))?;
        let key = options.audit_key.as_deref().map(digest::key);
        let chain = Arc::new(Chain { database, key, backlog: options.stream.is_some().then(Arc::default) });
        let printing = options.stream.zip(chain.backlog.clone());
        let store = Self(Arc::new(Shared {
            writer: Writer::spawn(chain.clone()),
            printer: printing.map(|(stream, backlog)| Printer::spawn(chain.clone(), backlog, stream)),
            chain,
            server: digest::random::<6>()?,
            refusals: Mutex::default(),
            counts: Mutex::default(),
            observations: Mutex::default(),
            secret_key: digest::key(&secret),
            secret,
            upkeep: Mutex::default(),
        }));
        if options.access != Access::Existing {
            store.0.chain.adopt_key().await?;
        }
        if options.access == Access::Serve {
            store.adopt_if_backup().await?;
            store.announce_server().await?;
            *locked(&store.0.upkeep) = Some(tokio::spawn(upkeep::run(Arc::downgrade(&store.0))));
        }
        Ok(store)
    }

    /// Saves what is still in memory, and disconnects.
    pub async fn close(&self) -> Result<()> {
        let upkeep = locked(&self.0.upkeep).take();
        if let Some(task) = &upkeep {
            task.abort();
        }
        let mut saved = self.flush().await;
        if upkeep.is_some() {
            saved = saved.and(self.retire_server().await);
        }
        if let Some(printer) = &self.0.printer {
            printer.finish().await;
        }
        saved.and(self.database().close().await)
    }

    /// Returns once everything handed to the store so far is durable.
    pub async fn flush(&self) -> Result<()> {
        self.summarise_refusals();
        self.save_counts().await?;
        self.save_observations().await?;
        self.0.writer.drain().await
    }

    /// Fails, with the cause, unless the store can be read and an entry could be saved.
    pub async fn ping(&self) -> Result<()> {
        let reading =
            async { sql::execute(&mut self.database().lookup().await?, "SELECT seq FROM head", vec![]).await };
        let both = async { tokio::try_join!(self.0.writer.ask(Job::Probe), reading).map(drop) };
        let answer = tokio::time::timeout(PING_TIMEOUT, both).await;
        answer.unwrap_or_else(|_| Err(self.failure().unwrap_or(Error::Timeout(PING_TIMEOUT))))
    }

    /// The location, without a password.
    pub fn name(&self) -> &str {
        &self.database().name
    }

    /// How long the latest entry waited to become durable.
    pub fn lag(&self) -> Duration {
        locked(&self.0.writer.latest).lag
    }

    /// Why the latest entry could not be saved, if it could not.
    pub fn failure(&self) -> Option<Error> {
        locked(&self.0.writer.latest).failure.clone()
    }

    /// Random, made with the store, and the same for all replicas.
    pub fn secret(&self) -> &[u8] {
        &self.0.secret
    }

    pub fn keyed_hash(&self, purpose: &str, data: &[u8]) -> String {
        digest::hash(Some(&self.0.secret_key), &[purpose.as_bytes(), data])
    }

    pub(crate) fn database(&self) -> &Database {
        &self.0.chain.database
    }
}

/// The store's locks guard only counters, which stay usable after a panic.
pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
