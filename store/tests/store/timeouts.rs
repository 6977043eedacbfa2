//! A PostgreSQL connection goes silent. Each case waits out a timeout, so the cases of a test run side by side.

use std::time::Duration;

use futures_util::future::join_all;

use crate::place::*;
use crate::relay::{Lose, Relay};
use crate::stream::Reader;

async fn call(store: &Store, statement: &str) -> Result<()> {
    match statement {
        "FROM tokens" => store.token_by_hash("h").await.map(drop),
        "INTO tokens" => store.add_token(&Token::default(), "ann").await,
        "FROM ended_sessions" => store.web_session_state("cookie", chrono::Utc::now()).await.map(drop),
        "INTO console_sessions" => store.open_session("ann", MINUTE).await.map(drop),
        "INTO leases" => store.take_leases(&["a".into()], "first", MINUTE).await.map(drop),
        "FROM approvals" => store.approval("a").await.map(drop),
        "INTO audit" => store.record(Event::default()).await.map(drop),
        _ => panic!("no call says {statement}"),
    }
}

#[tokio::test]
async fn any_call_times_out_and_the_next_one_works() {
    let reads = ["FROM tokens", "FROM ended_sessions", "FROM approvals"];
    let writes = ["INTO tokens", "INTO console_sessions", "INTO leases", "INTO audit"];
    join_all(reads.into_iter().chain(writes).map(async |statement| {
        let place = Place::postgres().await;
        let relay = Relay::before(&place).await;
        let store = relay.open(None).await;
        relay.silence(statement, Lose::Request);
        let result = tokio::time::timeout(Duration::from_secs(20), call(&store, statement)).await;
        assert!(matches!(result, Ok(Err(Error::Timeout(_)))), "{statement}: {result:?}");
        call(&store, statement).await.unwrap();
        store.close().await.unwrap();
        place.remove().await;
    }))
    .await;
}

#[tokio::test]
async fn ping_fails_while_the_writer_is_stuck() {
    let place = Place::postgres().await;
    let relay = Relay::before(&place).await;
    let store = relay.open(None).await;
    relay.silence("INTO audit", Lose::Request);
    store.record_refusal(Event::default());
    relay.wait_for_silence().await;
    assert!(store.ping().await.unwrap_err().to_string().contains("did not answer"));
    wait_until("it is well again", async || store.ping().await.is_ok()).await;
    store.close().await.unwrap();
    place.remove().await;
}

#[tokio::test]
async fn a_commit_that_times_out_neither_loses_nor_doubles_an_entry() {
    let cases = ["intent", "outcome", "unknown outcome", "refusal", "record"];
    let cases = cases.into_iter().flat_map(|case| [(case, Lose::Request), (case, Lose::Reply)]);
    join_all(cases.map(async |(case, lose)| {
        let (place, reader) = (Place::postgres().await, Reader::default());
        let relay = Relay::before(&place).await;
        let store = relay.open(Some(Box::new(reader.clone()))).await;
        let (outcomes, links) = interrupt_commit(&store, &relay, case, lose).await;
        wait_until("all is saved", async || store.flush().await.is_ok()).await;

        let saved: Vec<_> = all(&store).await.iter().map(|entry| entry.event.outcome).collect();
        assert_eq!((saved, verify(&store).await.unwrap().head.id), (outcomes, links), "{case}, {lose:?}");
        wait_until("all is printed", async || reader.ids().len() as i64 >= links).await;
        store.close().await.unwrap();
        assert_eq!(reader.ids(), Vec::from_iter(1..=links), "{case}, {lose:?}");
        place.remove().await;
    }))
    .await;
}

/// Gives the outcomes that the audit must then hold, and its number of links.
async fn interrupt_commit(store: &Store, relay: &Relay, case: &str, lose: Lose) -> (Vec<Outcome>, i64) {
    if case.ends_with("outcome") {
        let outcome = if case == "outcome" { Outcome::Committed } else { Outcome::Unknown };
        let pending = start(store, keyed("bot", "a")).await;
        relay.silence("COMMIT", lose);
        assert!(pending.finish(Conclusion::new(outcome, "")).await.is_err());
        return (vec![outcome], 2);
    }
    relay.silence("COMMIT", lose);
    match case {
        "intent" => {
            // The caller gets no `Pending`, so it sends nothing, and its key is free for a retry.
            assert!(store.begin(keyed("bot", "a")).await.is_err());
            run(store, keyed("bot", "a"), Outcome::Committed).await;
            match lose {
                Lose::Request => (vec![Outcome::Committed], 2),
                Lose::Reply => (vec![Outcome::NotSent, Outcome::Committed], 4),
            }
        }
        "refusal" => {
            store.record_refusal(Event::default());
            (vec![Outcome::Refused], 1)
        }
        _ => {
            assert_eq!(store.record_until_saved(Event::default()).await.unwrap(), 1);
            (vec![Outcome::Done], 1)
        }
    }
}

#[tokio::test]
async fn an_operators_long_work_may_outlast_the_timeout_of_a_call() {
    let (origin, place) = (Place::sqlite(), Place::postgres().await);
    let source = origin.open().await;
    run(&source, keyed("bot", "a"), Outcome::Committed).await;
    let target = place.open().await;
    place
        .sql(
            "CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(8); RETURN NULL; END'; \
             CREATE TRIGGER slowly AFTER INSERT ON idempotency_keys EXECUTE FUNCTION slowly()",
        )
        .await;
    source.copy_into(&target, |_| {}).await.unwrap();

    place.sql("CREATE TRIGGER slowly AFTER DELETE ON audit EXECUTE FUNCTION slowly()").await;
    let pruned = place.open().await.prune(chrono::Utc::now(), "ann", |_, _| {}).await.unwrap();
    assert_eq!(pruned.links, 2);
    place.remove().await;
}
