//! Tells senders apart before a request has been read and its credentials checked.
//!
//! The tag proves nothing. A sender who varies it can start more bodies, but no more calls: those count by login.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use http::HeaderMap;
use http::header::{AUTHORIZATION, COOKIE};

/// RPC clients name the database, the user and the secret within this many bytes.
const OPENING: usize = 1024;

tokio::task_local! {
    static SENDER: Cell<Option<Tag>>;
}

pub(super) type Tag = i64;

/// Runs a request, whose sender is unknown until `note_sender`.
pub fn with_sender<F: Future>(request: F) -> impl Future<Output = F::Output> {
    SENDER.scope(Cell::default(), request)
}

/// `start` is the first piece of the body. All requests without credentials get the same tag.
pub fn note_sender(headers: &HeaderMap, start: &[u8]) -> Tag {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let in_headers = || Some(headers.get(AUTHORIZATION).or_else(|| headers.get(COOKIE))?.as_bytes());
    let tag =
        in_headers().or_else(|| credentials_in(start)).map(|credentials| HASHER.hash_one(credentials).cast_signed());
    let _ = SENDER.try_with(|sender| sender.set(tag));
    tag.unwrap_or_default()
}

pub(super) fn current() -> Option<Tag> {
    SENDER.try_with(Cell::get).ok().flatten()
}

/// The first three arguments of a call in XML-RPC or JSON-RPC.
fn credentials_in(start: &[u8]) -> Option<&[u8]> {
    let opening = start.get(..OPENING).unwrap_or(start).utf8_chunks().next()?.valid();
    [("<params>", "</param>"), ("\"args\"", ",")].into_iter().find_map(|(list, separator)| {
        let arguments = opening.split_once(list)?.1;
        arguments.as_bytes().get(..arguments.match_indices(separator).nth(2)?.0)
    })
}
