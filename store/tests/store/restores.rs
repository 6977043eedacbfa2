use chrono::Utc;

use crate::place::*;

/// Gives a waiting approval, an approved one and a rejected one.
async fn fill(store: &Store) -> Vec<String> {
    for id in ["kept", "other"] {
        store.add_token(&Token { id: id.into(), hash: id.into(), ..Token::default() }, "ann").await.unwrap();
    }
    let mut approvals = Vec::new();
    for (call, verdict) in [("a", None), ("b", Some(Verdict::Approve)), ("c", Some(Verdict::Reject))] {
        let id = store.hold(write("bot", "account.move", &[5]), call, "", MINUTE * 10).await.unwrap().id;
        if let Some(verdict) = verdict {
            store.decide_approval(&id, verdict, "ann", "").await.unwrap();
        }
        approvals.push(id);
    }
    approvals
}

async fn states(store: &Store, approvals: &[String]) -> String {
    let mut states = Vec::new();
    for id in approvals {
        states.push(store.approval(id).await.unwrap().unwrap().state.to_string());
    }
    states.join(" ")
}

async fn stopped(store: &Store) -> Vec<String> {
    store.stopped_tokens().await.unwrap().into_iter().map(|token| token.id).collect()
}

async fn restores(store: &Store) -> Vec<String> {
    all(store).await.into_iter().filter(|entry| entry.event.method == "restore").map(|it| it.event.login).collect()
}

on_both_engines! {
    async fn a_backup_lets_nobody_in_wherever_it_is_moved_and_records_its_first_use(place: Place) {
        let (origin, file) = (Place::sqlite(), Place::sqlite());
        let source = origin.open().await;
        let approvals = fill(&source).await;
        source.back_up_into(&file.open().await, |_| {}).await.unwrap();
        assert_eq!((states(&source, &approvals).await, stopped(&source).await), ("waiting approved rejected".into(), vec![]));
        let after_backup = Utc::now();

        let backup = file.open_with(Access::Exclusive, None).await.unwrap();
        backup.copy_into(&place.open().await, |_| {}).await.unwrap();
        assert_eq!(verify(&backup).await.unwrap(), verify(&source).await.unwrap());
        place.serve().await.close().await.unwrap();
        let store = place.open().await;
        assert_eq!(states(&store, &approvals).await, "lapsed lapsed rejected");
        assert_eq!(stopped(&store).await, ["kept", "other"]);
        assert_eq!(store.web_session_state("cookie", after_backup).await.unwrap(), SessionState::Suspended);
        assert_eq!(store.web_session_state("cookie", Utc::now() + MINUTE).await.unwrap(), SessionState::Open);
        assert!(store.confirm_sessions("ann").await.unwrap());
        assert_eq!(restores(&store).await, [""]);
    }

    async fn after_any_other_restore_an_operator_turns_all_off_and_then_confirms_some(place: Place) {
        let store = place.open().await;
        let (approvals, began) = (fill(&store).await, Utc::now());
        let console = store.open_session("ann", MINUTE).await.unwrap();
        store.end_web_session("ended", began + MINUTE).await.unwrap();

        assert_eq!(store.mark_restored("ann").await.unwrap(), Suspended { approvals: 2, tokens: 2 });
        assert_eq!(restores(&store).await, ["ann"]);
        assert_eq!(states(&store, &approvals).await, "lapsed lapsed rejected");
        assert_eq!(store.session_login(&console).await.unwrap(), None);
        assert_eq!(store.web_session_state("cookie", began).await.unwrap(), SessionState::Suspended);

        assert!(store.confirm_tokens(&["other".into(), "typo".into()], "ann").await.is_err());
        store.confirm_tokens(&["kept".into()], "ann").await.unwrap();
        assert_eq!(stopped(&store).await, ["other"]);
        store.revoke_token("other", "ann").await.unwrap();
        assert!(store.confirm_tokens(&["other".into()], "ann").await.is_err());
        assert!(store.confirm_sessions("ann").await.unwrap() && !store.confirm_sessions("ann").await.unwrap());
        assert_eq!(store.web_session_state("cookie", began).await.unwrap(), SessionState::Open);
        assert_eq!(store.web_session_state("ended", began).await.unwrap(), SessionState::LoggedOut);
        verify(&store).await.unwrap();
    }

    async fn an_approval_in_use_at_a_restore_is_not_given_back(place: Place) {
        let store = place.open().await;
        let approvals = fill(&store).await;
        let intent = || Intent { approval: Some(approvals[1].clone()), ..plain(write("bot", "account.move", &[5])) };
        let pending = start(&store, intent()).await;
        store.mark_restored("ann").await.unwrap();
        pending.finish(Conclusion::new(Outcome::NotSent, "")).await.unwrap();
        assert!(matches!(store.begin(intent()).await, Ok(Begun::ApprovalGone)));
    }
}
