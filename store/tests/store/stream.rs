use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::join_all;

use crate::place::*;

#[derive(Clone, Default)]
pub struct Reader {
    bytes: Arc<Mutex<Vec<u8>>>,
    is_stalled: Arc<AtomicBool>,
}

impl Reader {
    pub fn lines(&self) -> Vec<serde_json::Value> {
        let text = String::from_utf8(self.bytes.lock().unwrap().clone()).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn ids(&self) -> Vec<i64> {
        self.lines().iter().map(|line| line["id"].as_i64().unwrap()).collect()
    }
}

impl Write for Reader {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        while self.is_stalled.load(Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
        }
        self.bytes.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

on_both_engines! {
    async fn a_stalled_reader_holds_up_nothing_and_later_gets_each_of_its_servers_lines_once(place: Place) {
        let reader = Reader::default();
        reader.is_stalled.store(true, Relaxed);
        let options = Options { access: Access::Create, audit_key: None, stream: Some(Box::new(reader.clone())) };
        let (store, other) = (Store::open(&place.location, options).await.unwrap(), place.open().await);
        let mut own = Vec::new();
        for _ in 0..2 {
            own.extend(join_all((0..600).map(|_| store.record(Event::default()))).await.into_iter().map(Result::unwrap));
            other.record(Event::default()).await.unwrap();
        }
        assert!(reader.ids().is_empty());

        reader.is_stalled.store(false, Relaxed);
        wait_until("the reader has caught up", async || reader.ids().len() >= own.len()).await;
        store.close().await.unwrap();
        own.sort();
        assert_eq!(reader.ids(), own);
    }
}
