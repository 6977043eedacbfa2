//! The log on standard error, and the audit's stream on standard output. Each is written by a thread of its own.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant};

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const LINES_QUEUED: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Logs")]
pub struct LogOptions {
    /// How much to log: error, warn, info (writes and refusals) or debug (reads too)
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
    /// How log lines are written [default: text on a terminal, and json elsewhere]
    #[arg(long, value_name = "FORMAT", value_enum, ignore_case = true)]
    log_format: Option<Format>,
    /// Also print each audit entry to standard output, as a line of JSON
    #[arg(long, value_parser = clap::builder::BoolishValueParser::new())]
    audit_stdout: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Json,
    Text,
}

pub struct Logs {
    log: Arc<Outlet>,
    audit_stdout: bool,
}

impl Logs {
    pub fn start(options: &LogOptions) -> Self {
        let log = Outlet::to(io::stderr());
        let is_terminal = io::stderr().is_terminal();
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_ansi(is_terminal);
        let lines = lines.log_internal_errors(false).with_writer(Arc::clone(&log));
        let lines = match options.log_format.map_or(is_terminal, |format| format == Format::Text) {
            true => lines.boxed(),
            false => lines.json().flatten_event(true).boxed(),
        };
        // Libraries stay silent at every level: they quote malformed requests, credentials included.
        let ours = Targets::new().with_target("odoo_firewall", options.log);
        tracing_subscriber::registry().with(lines).with(ours).init();
        Self { log, audit_stdout: options.audit_stdout }
    }

    pub fn audit_stream(&self) -> Option<odoo_firewall_store::Stream> {
        self.audit_stdout.then(|| Box::new(io::stdout()) as _)
    }

    /// Gives the last lines a moment to leave.
    pub async fn finish(self) {
        let started = Instant::now();
        while self.log.waiting() > 0 && started.elapsed() < FLUSH_TIMEOUT {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        if self.log.waiting() > 0 {
            // If the command has failed, printing its error would wait for the same reader for ever.
            std::thread::spawn(|| {
                std::thread::sleep(FLUSH_TIMEOUT);
                std::process::exit(1);
            });
        }
    }
}

/// tracing-appender has such a queue, but when its reader has stalled it ends by printing to standard output, which is
/// the audit's stream and may have stalled too.
struct Outlet {
    lines: SyncSender<Vec<u8>>,
    queued: AtomicU64,
    written: AtomicU64,
    dropped: AtomicU64,
}

impl Outlet {
    fn to(mut destination: impl Write + Send + 'static) -> Arc<Self> {
        let (lines, queue) = sync_channel::<Vec<u8>>(LINES_QUEUED);
        let (queued, written, dropped) = Default::default();
        let outlet = Arc::new(Self { lines, queued, written, dropped });
        let counts = Arc::clone(&outlet);
        std::thread::spawn(move || {
            for line in queue {
                if destination.write_all(&line).is_err() {
                    counts.dropped.fetch_add(1, Relaxed);
                } else if counts.waiting() < LINES_QUEUED as u64 / 2
                    && let dropped @ 1.. = counts.dropped.swap(0, Relaxed)
                {
                    // Only now is there room for this line too.
                    tracing::error!(dropped, "lines of the log were dropped, as its reader did not take them");
                }
                counts.written.fetch_add(1, Relaxed);
            }
        });
        outlet
    }

    fn waiting(&self) -> u64 {
        self.queued.load(Relaxed).saturating_sub(self.written.load(Relaxed))
    }
}

/// A log that nobody reads must not hold up a call.
impl Write for &Outlet {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let count = if self.lines.try_send(line.to_vec()).is_ok() { &self.queued } else { &self.dropped };
        count.fetch_add(1, Relaxed);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
