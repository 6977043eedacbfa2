//! A bounded map whose entries expire.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const CAPACITY: usize = 512;
/// Staleness is never a leak, since the firewall checks each call. It only delays a newly visible name.
const LIFETIME: Duration = Duration::from_secs(60);

pub struct Cache<K, V>(Mutex<HashMap<K, (Instant, Arc<V>)>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        let entries = self.0.lock();
        entries.get(key).filter(|(stored, _)| stored.elapsed() < LIFETIME).map(|(_, value)| value.clone())
    }

    pub fn insert(&self, key: K, value: V) -> Arc<V> {
        let mut entries = self.0.lock();
        entries.retain(|_, (stored, _)| stored.elapsed() < LIFETIME);
        if entries.len() >= CAPACITY {
            let oldest = entries.values().map(|(stored, _)| *stored).min();
            entries.retain(|_, (stored, _)| Some(*stored) != oldest);
        }
        let value = Arc::new(value);
        entries.insert(key, (Instant::now(), value.clone()));
        value
    }
}
