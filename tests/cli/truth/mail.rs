//! Mail's states say what happened.

use super::*;

/// A ledger in which `ada` has asked `bo`, and the request's id.
fn asked(rules: u16) -> (Bench, Value) {
    let bench = ledger(&format!("rules = {rules}"));
    bench.ok("agent add ada");
    bench.ok("agent add bo");
    let id = json(&bench, "msg bo --from ada --subject s --body b")["id"].clone();
    (bench, id)
}

#[test]
fn cancel_and_retry_need_no_sender() {
    let (bench, id) = asked(2);
    bench.ok("turn next --agent bo");
    bench.ok("turn end --agent bo --result interrupted");
    assert_eq!(json(&bench, &format!("msg retry {id}"))["deliveryStatus"], "queued");
    assert_eq!(json(&bench, &format!("msg cancel {id}"))["resolvedBy"], "ada");
    assert!(
        bench
            .ok(&format!("why {id}"))
            .stdout
            .contains(&format!("cancel {} (entered by", id.as_str().unwrap()))
    );
    assert_eq!(json(&bench, "msg cancel msg_999")["code"], "mail-unknown");
}

#[test]
fn a_request_is_answered_only_once_its_reply_has_arrived() {
    for (rules, after_failure) in [(1, "answered"), (2, "open")] {
        let (bench, id) = asked(rules);
        let reply = json(&bench, &format!("msg --reply-to {id} --from bo --body r"))["id"].clone();
        let status = || json(&bench, &format!("msg status {id}"))["status"].clone();
        bench.ok("turn next --agent ada");
        bench.ok("turn end --agent ada --undelivered --reason 'no such model'");
        assert_eq!(status(), after_failure);
        for line in ["status", "thread"] {
            assert!(bench.ok(&format!("msg {line} {reply}")).stdout.contains("no such model"));
        }
        bench.ok(&format!("msg retry {reply}"));
        bench.ok("turn next --agent ada");
        assert_eq!(status(), "answered");
        bench.ok("verify");
    }
}
