use std::time::Duration;

use crate::place::*;

async fn hold(store: &Store, login: &str, digest: &str) -> Approval {
    store.hold(write(login, "account.move", &[5]), "call", digest, MINUTE).await.unwrap()
}

fn approved_call(login: &str, approval: &Approval) -> Intent {
    Intent { approval: Some(approval.id.clone()), ..plain(write(login, "account.move", &[5])) }
}

async fn is_gone(store: &Store, login: &str, approval: &Approval) -> bool {
    matches!(store.begin(approved_call(login, approval)).await, Ok(Begun::ApprovalGone))
}

on_both_engines! {
    async fn an_approval_is_for_one_caller_and_works_once(place: Place) {
        let store = place.open().await;
        let approval = hold(&store, "bot", "values").await;
        assert_eq!(hold(&store, "bot", "values").await.id, approval.id);
        assert!(is_gone(&store, "bot", &approval).await);
        let own = store.decide_approval(&approval.id, Verdict::Approve, "Bot", "").await;
        assert!(own.unwrap_err().to_string().contains("nobody approves their own"));
        store.decide_approval(&approval.id, Verdict::Approve, "ann", "checked").await.unwrap();

        let store = place.open().await;
        assert_eq!(hold(&store, "bot", "values").await.decided_by, "ann");
        assert_eq!(hold(&store, "other", "values").await.state, ApprovalState::Waiting);
        assert!(is_gone(&store, "other", &approval).await);
        run(&store, approved_call("bot", &approval), Outcome::NotSent).await;
        run(&store, approved_call("bot", &approval), Outcome::Committed).await;
        assert!(is_gone(&store, "bot", &approval).await);
        assert!(hold(&store, "bot", "values").await.is_new);
        assert!(all(&store).await.iter().any(|entry| entry.event.message == "approved the call of bot: checked"));
    }

    async fn one_logins_held_calls_cannot_fill_the_disk(place: Place) {
        let store = place.open().await;
        hold(&store, "bot", "values").await;
        place.sql(&format!("UPDATE approvals SET event = '{}'", "x".repeat(1 << 10))).await;
        for _ in 0..2 {
            place.sql(&format!("UPDATE approvals SET event = replace(event, 'x', '{}')", "x".repeat(1 << 8))).await;
        }
        let more = store.hold(write("bot", "account.move", &[6]), "other call", "", MINUTE).await;
        assert!(matches!(more, Err(Error::TooManyApprovals)));
        assert!(hold(&store, "other", "values").await.is_new);
    }

    async fn an_approval_ends_by_change_rejection_or_time(place: Place) {
        let store = place.open().await;
        let lapsed = hold(&store, "bot", "old values").await;
        store.decide_approval(&lapsed.id, Verdict::Approve, "ann", "").await.unwrap();
        let rejected = hold(&store, "bot", "new values").await;
        store.decide_approval(&rejected.id, Verdict::Reject, "ann", "too dear").await.unwrap();
        assert_eq!(hold(&store, "bot", "new values").await.reason, "too dear");
        let expired = store.hold(write("bot", "account.move", &[6]), "other call", "", Duration::ZERO).await.unwrap();

        for (approval, state) in [(lapsed, "lapsed"), (rejected, "rejected"), (expired, "expired")] {
            assert!(is_gone(&store, "bot", &approval).await);
            let late = store.decide_approval(&approval.id, Verdict::Approve, "ann", "").await;
            assert!(late.unwrap_err().to_string().ends_with(state));
        }
        assert_eq!(store.approvals(false, 10).await.unwrap().len(), 3);
        assert!(store.approvals(true, 10).await.unwrap().is_empty());
    }
}
