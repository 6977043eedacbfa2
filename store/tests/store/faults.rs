use crate::place::*;

async fn complaint(location: &str, access: Access) -> String {
    Store::open(location, Options { access, ..Options::default() }).await.map(drop).unwrap_err().to_string()
}

on_both_engines! {
    async fn a_write_that_a_dead_server_left_in_flight_becomes_unknown(place: Place) {
        let location = place.location.clone();
        // Ending a runtime stops its tasks with no clean-up, as a kill does.
        let crash = move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                let store = Store::open(&location, Options { access: Access::Serve, ..Options::default() }).await.unwrap();
                std::mem::forget(start(&store, keyed("bot", "a")).await);
            });
        };
        tokio::task::spawn_blocking(crash).await.unwrap();

        let survivor = place.serve().await;
        let alive = start(&survivor, keyed("other", "a")).await;
        wait_for_outcome(&survivor, 1, Outcome::Unknown).await;
        assert_eq!(survivor.prior("bot", &key("a")).await.unwrap(), Some(Prior::Unknown { entry: 1, receipted: false }));
        assert_eq!(survivor.entry(alive.id()).await.unwrap().unwrap().event.outcome, Outcome::Pending);
    }

    async fn a_store_that_cannot_be_written_refuses_intents_and_loses_no_outcome(place: Place) {
        let store = place.open().await;
        let pending = start(&store, keyed("bot", "a")).await;
        let (fill, free) = if place.is_postgres() {
            ("ALTER TABLE audit ADD CONSTRAINT no_room CHECK (seq < 0) NOT VALID", "ALTER TABLE audit DROP CONSTRAINT no_room")
        } else {
            ("CREATE TRIGGER no_room BEFORE INSERT ON audit BEGIN SELECT RAISE(ROLLBACK, 'full'); END", "DROP TRIGGER no_room")
        };
        place.sql(fill).await;
        assert!(store.begin(keyed("other", "a")).await.is_err());
        assert!(pending.finish(Conclusion::new(Outcome::Committed, "")).await.is_err());
        store.record_refusal(Event::default());
        assert!(store.flush().await.is_err());
        place.sql(free).await;

        wait_for_outcome(&store, 1, Outcome::Committed).await;
        run(&store, keyed("other", "a"), Outcome::Committed).await;
        assert_eq!(verify(&store).await.unwrap().head.id, 5);
    }

    async fn ping_fails_with_the_cause_for_as_long_as_entries_cannot_be_saved(place: Place) {
        let store = place.open().await;
        let (fill, free) = if place.is_postgres() {
            ("ALTER TABLE audit ADD CONSTRAINT no_room CHECK (seq < 0) NOT VALID", "ALTER TABLE audit DROP CONSTRAINT no_room")
        } else {
            ("CREATE TRIGGER no_room BEFORE INSERT ON audit BEGIN SELECT RAISE(ROLLBACK, 'no_room'); END", "DROP TRIGGER no_room")
        };
        let fails_with = async |cause| store.ping().await.is_err_and(|error| error.to_string().contains(cause));
        place.sql(fill).await;
        assert!(store.record(Event::default()).await.is_err());
        store.flush().await.unwrap();
        for _ in 0..3 {
            assert!(fails_with("no_room").await);
        }
        place.sql(free).await;
        wait_until("it is well again", async || store.ping().await.is_ok()).await;
        assert_eq!(verify(&store).await.unwrap().head.id, 0);

        place.sql("UPDATE head SET seq = 7").await;
        wait_until("it finds the damage unasked", async || fails_with("does not verify").await).await;
    }

    async fn a_store_from_a_newer_release_is_refused(place: Place) {
        place.open().await.close().await.unwrap();
        place.sql("INSERT INTO store_version VALUES (99)").await;
        let bytes = std::fs::read(&place.location).ok();
        assert!(complaint(&place.location, Access::Serve).await.contains("newer release"));
        assert_eq!(std::fs::read(&place.location).ok(), bytes);
    }

    async fn a_store_from_an_older_release_is_upgraded_and_keeps_its_audit(place: Place) {
        run(&place.open().await, keyed("bot", "a"), Outcome::Committed).await;
        place.go_back_to_layout_3().await;
        place.sql("DROP TABLE console_sessions; DELETE FROM store_version WHERE version > 1").await;
        let store = place.serve().await;
        store.open_session("ann", MINUTE).await.unwrap();
        assert_eq!(verify(&store).await.unwrap().head.id, 2);
    }

    async fn a_store_is_not_upgraded_under_a_running_server(place: Place) {
        let server = place.serve().await;
        place.go_back_to_layout_3().await;
        assert!(complaint(&place.location, Access::Existing).await.contains("stop all of those first"));
        server.close().await.unwrap();
        drop(server);
        place.open().await;
    }

    async fn another_programs_database_is_refused(place: Place) {
        place.sql("CREATE TABLE res_partner (id BIGINT)").await;
        assert!(complaint(&place.location, Access::Serve).await.contains("another program's tables"));
    }
}

#[tokio::test]
async fn a_second_server_on_one_file_is_refused_but_commands_work() {
    let place = Place::sqlite();
    let _first = place.serve().await;
    assert!(complaint(&place.location, Access::Serve).await.contains("another server is using it"));
    place.open_with(Access::Existing, None).await.unwrap().record(Event::default()).await.unwrap();
}

#[tokio::test]
async fn dropped_postgres_connections_are_made_anew() {
    let place = Place::postgres().await;
    let store = place.serve().await;
    let pending = start(&store, keyed("bot", "a")).await;
    let others = format!("application_name = '{}' AND pid <> pg_backend_pid()", place.schema);
    place.sql(&format!("SELECT count(pg_terminate_backend(pid, 5000)) FROM pg_stat_activity WHERE {others}")).await;
    let _may_fail_at_first = pending.finish(Conclusion::new(Outcome::Committed, "")).await;
    wait_for_outcome(&store, 1, Outcome::Committed).await;
    store.close().await.unwrap();
    place.remove().await;
}

#[tokio::test]
async fn a_server_knows_whether_it_has_a_postgres_store_to_itself() {
    let place = Place::postgres().await;
    let (first, second) = (place.serve().await, place.serve().await);
    assert!(first.require_no_other_server().await.unwrap_err().to_string().contains("stop every replica"));
    second.close().await.unwrap();
    first.require_no_other_server().await.unwrap();
    first.close().await.unwrap();
    place.remove().await;
}

#[tokio::test]
async fn a_wrong_location_gets_one_clear_line_without_the_password() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name).display().to_string();
    std::fs::write(path("notes.txt"), "These are not the tables that you are looking for.".repeat(20)).unwrap();
    let mut wrong_password = url::Url::parse(&std::env::var("FIREWALL_TEST_POSTGRES").unwrap()).unwrap();
    wrong_password.set_password(Some("s3cret")).unwrap();
    for (location, access, cause) in [
        (path("missing/store.db"), Access::Serve, "its folder does not exist"),
        (path(""), Access::Serve, "it is a folder"),
        (path("typo.db"), Access::Existing, "there is no such file"),
        (path("notes.txt"), Access::Serve, "not a database"),
        ("mysql://me:s3cret@localhost/db".into(), Access::Serve, "a postgres:// URL"),
        (wrong_password.into(), Access::Serve, "password authentication failed"),
    ] {
        let line = complaint(&location, access).await;
        assert!(line.contains(cause) && !line.contains('\n') && !line.contains("s3cret"), "{line}");
    }
}

#[tokio::test]
async fn a_restart_frees_the_leases_of_calls_that_never_began_to_write() {
    let place = Place::sqlite();
    let earlier = place.open().await;
    for holder in ["began", "never began"] {
        assert!(earlier.take_leases(&[holder.into()], holder, MINUTE * 10).await.unwrap());
    }
    let _pending =
        start(&earlier, plain(Event { request_id: "began".into(), ..write("bot", "account.move", &[]) })).await;
    let store = place.serve().await;
    assert!(!store.take_leases(&["began".into()], "retry", MINUTE).await.unwrap());
    assert!(store.take_leases(&["never began".into()], "retry", MINUTE).await.unwrap());
}
