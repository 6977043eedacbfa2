use chrono::{TimeDelta, Utc};

use crate::place::*;

/// `audit prune` ends the first two. The others have a fixed number of rows, or one for each living server.
const WITHOUT_EXPIRY: &[&str] = &["audit", "mentions", "head", "settings", "store_version", "servers"];
/// A table, its column that names a row, a row, and the days for which it is kept after the time `{at}`.
const ROWS: &[(&str, &str, &str, i64)] = &[
    ("idempotency_keys", "id", "'{name}', '', 'done', 0, 0, '', {at}", 30),
    ("idempotency_keys", "id", "'{name}', '', 'unknown', 0, 0, '', {at}", 400),
    ("approvals", "id", "'{name}', '', '', '', 'used', '', 0, {at}, '', ''", 30),
    ("tokens", "id", "'{name}', '{name}', '', '', '', '', 0, 0, {at}, 0, 0", 90),
    ("tokens", "id", "'{name}', '{name}', '', '', '', '', 0, 0, 0, {at}, 0", 90),
    ("console_sessions", "id", "'{name}', '', {at}", 0),
    ("ended_sessions", "id", "'{name}', {at}", 1),
    ("leases", "name", "'{name}', '', {at}", 1),
    ("budgets", "login", "{at}, '{name}', 0, 0", 1),
    ("call_counts", "login", "{at}, '{name}', '', 0", 90),
    ("observations", "id", "'{name}', '', '', {at}", 400),
];

on_both_engines! {
    async fn every_table_but_the_audit_has_an_end_to_its_rows(place: Place) {
        let store = place.serve().await;
        let tables = if place.is_postgres() {
            "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = current_schema()"
        } else {
            "SELECT name FROM sqlite_master WHERE type = 'table'"
        };
        for table in place.texts(tables).await {
            let has_an_end = WITHOUT_EXPIRY.contains(&&*table) || ROWS.iter().any(|row| row.0 == table);
            assert!(has_an_end, "give {table} a rule in retention.rs, and a row here");
        }
        store.close().await.unwrap();
        drop(store);

        // A server on SQLite frees the leases of the one before it as it starts, except those of a write in flight.
        let earlier = place.open().await;
        run(&earlier, plain(Event { request_id: "held".into(), ..Event::default() }), Outcome::Unknown).await;
        let mut inserts = String::new();
        for (number, (table, _, row, days)) in ROWS.iter().enumerate() {
            for (name, hours) in [("old", -1), ("young", 1)] {
                let at = (Utc::now() - TimeDelta::days(*days) + TimeDelta::hours(hours)).timestamp_millis();
                let row = row.replace("{name}", &format!("{name} {number}")).replace("{at}", &at.to_string());
                inserts += &format!("INSERT INTO {table} VALUES ({row});");
            }
        }
        place.sql(&format!("{inserts} UPDATE leases SET holder = 'held'")).await;
        let store = place.serve().await;
        for (number, (table, column, ..)) in ROWS.iter().enumerate() {
            let query = format!("SELECT {column} FROM {table} WHERE {column} LIKE '% {number}'");
            let only_young = [format!("young {number}")];
            wait_until(&format!("{table} has only its young row"), async || place.texts(&query).await == only_young).await;
        }
        store.close().await.unwrap();
    }

    async fn a_logout_from_an_older_release_still_counts_and_now_expires(place: Place) {
        let marker = place.open().await.keyed_hash("session", b"cookie");
        place.go_back_to_layout_3().await;
        place.sql(&format!("INSERT INTO settings VALUES ('session-ended:{marker}', '2027-01-01T00:00:00+00:00')")).await;

        let store = place.open().await;
        assert_eq!(store.web_session_state("cookie", Utc::now()).await.unwrap(), SessionState::LoggedOut);
        assert_eq!(store.web_session_state("another", Utc::now()).await.unwrap(), SessionState::Open);
        assert_eq!(place.texts("SELECT name FROM settings").await, ["secret"]);
        let ends = place.texts("SELECT CAST(expires_at AS TEXT) FROM ended_sessions").await;
        let left = TimeDelta::milliseconds(ends[0].parse::<i64>().unwrap() - Utc::now().timestamp_millis());
        assert_eq!(left.num_hours(), 7 * 24 - i64::from(left < TimeDelta::days(7)));
    }

    async fn what_is_observed_again_is_kept_longer(place: Place) {
        for _ in 0..2 {
            let store = place.open().await;
            place.sql("UPDATE observations SET seen_at = 1").await;
            store.observe("sync", "reads partners".into());
            store.flush().await.unwrap();
        }
        assert_eq!(place.texts("SELECT role FROM observations WHERE seen_at > 1").await, ["sync"]);
    }
}
