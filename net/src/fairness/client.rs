//! Whether a request's client is still there. Its connection is watched only once the request has to wait.

use std::pin::pin;
use std::sync::Arc;

use futures_util::poll;
use tokio::sync::{Notify, SetOnce};

tokio::task_local! {
    static CLIENT: Option<Arc<Presence>>;
}

#[derive(Default)]
pub struct Presence {
    is_waiting: Notify,
    has_left: SetOnce<()>,
}

#[derive(Debug, thiserror::Error)]
#[error("The client closed its connection while the call waited for its turn")]
pub struct ClientLeft;

impl Presence {
    /// Runs a request to its end. `closed` gives whether the client has closed its connection.
    pub async fn serve<T>(request: impl Future<Output = T>, closed: impl Future<Output = bool>) -> T {
        let presence = Arc::new(Self::default());
        let watch = async {
            presence.is_waiting.notified().await;
            if closed.await {
                let _ = presence.has_left.set(());
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = CLIENT.scope(Some(Arc::clone(&presence)), request) => outcome,
            never = watch => never,
        }
    }
}

/// Waits for a place in a queue, and gives it up if the client leaves. A call that need not wait runs either way.
pub async fn unless_client_leaves<T>(place: impl Future<Output = T>) -> Result<T, ClientLeft> {
    let mut place = pin!(place);
    if let std::task::Poll::Ready(place) = poll!(&mut place) {
        return Ok(place);
    }
    let Ok(Some(client)) = CLIENT.try_with(Clone::clone) else { return Ok(place.await) };
    client.is_waiting.notify_one();
    tokio::select! {
        place = place => Ok(place),
        _ = client.has_left.wait() => Err(ClientLeft),
    }
}

/// For work whose result other requests share, and that must therefore outlast this one's client.
pub async fn whoever_waits<T>(work: impl Future<Output = T>) -> T {
    CLIENT.scope(None, work).await
}
