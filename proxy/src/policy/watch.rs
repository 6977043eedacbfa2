//! Notices when files change. Reading them works where notifications do not: on mounts, and behind swapped links.

use std::path::PathBuf;
use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(250);

type Contents = Vec<Option<Vec<u8>>>;

pub struct Watch {
    paths: Vec<PathBuf>,
    reported: Contents,
    hangups: Signal,
}

impl Watch {
    /// Make it before the files are first loaded, so that no change falls between the two.
    pub async fn new(paths: impl IntoIterator<Item = PathBuf>) -> std::io::Result<Self> {
        let paths = paths.into_iter().collect();
        let mut watch = Self { paths, reported: Vec::new(), hangups: signal(SignalKind::hangup())? };
        watch.reported = watch.look().await;
        Ok(watch)
    }

    /// Returns on SIGHUP, or when the files have changed and then stood still: half a policy may be a wider one.
    pub async fn changed(&mut self) {
        let mut previous = None;
        loop {
            let is_asked = tokio::time::timeout(TIME_BETWEEN_LOOKS, self.hangups.recv()).await.is_ok();
            let now = self.look().await;
            if is_asked || now != self.reported && previous.as_ref() == Some(&now) {
                self.reported = now;
                return;
            }
            previous = Some(now);
        }
    }

    async fn look(&self) -> Contents {
        let mut contents = Vec::new();
        for path in &self.paths {
            contents.push(tokio::fs::read(path).await.ok());
        }
        contents
    }
}
