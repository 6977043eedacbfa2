//! Prints the links that this process appends. Only their ids wait in memory, and the lines are read back from the
//! store, so a reader that stalls holds up nothing and misses nothing.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use chrono::SecondsFormat;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use super::chain::Chain;
use super::query::fitting;
use crate::sql::{self, cells};
use crate::store::locked;
use crate::{Anchor, Result, Stream};

const LINES_PER_PAGE: usize = 256;
/// Beyond this many, the last span grows instead, and so takes in other replicas' links.
const MOST_SPANS: usize = 100_000;
const STALLED_AFTER: Duration = Duration::from_secs(5);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// The links that are yet to be printed.
#[derive(Default)]
pub struct Backlog {
    /// The first and last id of each run of links.
    spans: Mutex<VecDeque<(i64, i64)>>,
    grown: Notify,
    /// The first id and the last link of a commit that was sent, but not confirmed.
    pub in_doubt: Mutex<Option<(i64, Anchor)>>,
}

impl Backlog {
    pub fn add(&self, first: i64, last: i64) {
        let mut spans = locked(&self.spans);
        let is_full = spans.len() >= MOST_SPANS;
        match spans.back_mut() {
            Some((_, end)) if *end + 1 == first || is_full => *end = last,
            _ => spans.push_back((first, last)),
        }
        self.grown.notify_one();
    }

    fn oldest(&self) -> Option<(i64, i64)> {
        locked(&self.spans).front().copied()
    }

    fn remove_through(&self, id: i64) {
        let mut spans = locked(&self.spans);
        match spans.front_mut() {
            Some((first, last)) if id < *last => *first = id + 1,
            _ => drop(spans.pop_front()),
        }
    }
}

pub struct Printer {
    backlog: Arc<Backlog>,
    task: JoinHandle<()>,
}

type Page = (Vec<String>, oneshot::Sender<io::Result<()>>);

impl Printer {
    pub fn spawn(chain: Arc<Chain>, backlog: Arc<Backlog>, mut stream: Stream) -> Self {
        let (pages, queue) = mpsc::channel::<Page>();
        // Not one of tokio's blocking threads, which a process waits for as it ends.
        std::thread::spawn(move || {
            for (lines, done) in queue {
                let written = lines.iter().try_for_each(|line| stream.write_all(line.as_bytes()));
                let _ = done.send(written.and_then(|()| stream.flush()));
            }
        });
        Self { task: tokio::spawn(run(chain, Arc::clone(&backlog), pages)), backlog }
    }

    /// Gives the last lines a moment to leave.
    pub async fn finish(&self) {
        let started = Instant::now();
        while self.backlog.oldest().is_some() && started.elapsed() < FLUSH_TIMEOUT {
            sleep(Duration::from_millis(2)).await;
        }
        self.task.abort();
        let spans = std::mem::take(&mut *locked(&self.backlog.spans));
        if let Some(((first, _), (_, last))) = spans.front().zip(spans.back()) {
            announce_loss(*first, *last, "the firewall stopped before they were read");
        }
    }
}

impl Drop for Printer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn run(chain: Arc<Chain>, backlog: Arc<Backlog>, pages: mpsc::Sender<Page>) {
    loop {
        let Some((first, last)) = backlog.oldest() else {
            backlog.grown.notified().await;
            continue;
        };
        let Ok((lines, through)) = read(&chain, first, last).await else {
            sleep(RETRY_PAUSE).await;
            continue;
        };
        let missing = through - first + 1 - lines.len() as i64;
        if missing > 0 {
            announce_loss(first, through, &format!("{missing} of them are no longer in the store"));
        }
        if let Err(error) = print(&pages, lines).await {
            announce_loss(first, through, &error.to_string());
        }
        backlog.remove_through(through);
    }
}

/// The first lines of a span, and the id that they reach.
async fn read(chain: &Chain, first: i64, last: i64) -> Result<(Vec<String>, i64)> {
    let mut connection = chain.database.report().await?;
    let select =
        |columns, limit| format!("SELECT {columns} FROM audit WHERE seq >= ? AND seq <= ? ORDER BY seq LIMIT {limit}");
    let (limit, _) =
        fitting(&mut connection, LINES_PER_PAGE, |limit| (select("seq", limit), cells![first, last])).await?;
    let rows: Vec<(i64, i64, String, String)> =
        sql::rows(&mut connection, &select("seq, at, hash, body", limit), cells![first, last]).await?;
    let through = rows.last().map_or(last, |(seq, ..)| *seq);
    let line = |(seq, at, hash, body): (i64, i64, String, String)| {
        let time = sql::time(at).to_rfc3339_opts(SecondsFormat::Millis, true);
        let fields = body.strip_prefix('{').unwrap_or("}");
        format!("{{\"id\":{seq},\"time\":\"{time}\",\"hash\":\"{hash}\",{fields}\n")
    };
    Ok((rows.into_iter().map(line).collect(), through))
}

async fn print(pages: &mpsc::Sender<Page>, lines: Vec<String>) -> io::Result<()> {
    let (done, mut written) = oneshot::channel();
    // If the thread is gone, `done` is dropped, which is seen below.
    let _ = pages.send((lines, done));
    let answer = match timeout(STALLED_AFTER, &mut written).await {
        Ok(answer) => answer,
        Err(_) => {
            tracing::warn!("the reader of the audit's stream has stalled; its lines wait in the store");
            written.await
        }
    };
    answer.map_err(io::Error::other)?
}

fn announce_loss(first_id: i64, last_id: i64, cause: &str) {
    tracing::error!(
        first_id,
        last_id,
        cause,
        "lines of the audit's stream were lost; see `odoo-firewall audit export`"
    );
}
