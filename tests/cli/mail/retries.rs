//! A message that is retried many times.

use serde_json::json;

use crate::{gate::room::Room, service::server::Server};

#[test]
fn a_retry_reads_only_the_latest_attempts_and_status_has_all() {
    let server = Server::new(Room(super::team()), "");
    let post = |route: &str, body| server.post("operator", &format!("/v1/{route}"), body).ok();
    let id =
        post("msg", json!({"from": "ada", "to": "bo", "subject": "s", "body": "b"}))["id"].take();
    let mut retried = json!(null);
    for number in 1..=25 {
        post("turn/next", json!({"agent": "bo"}));
        post("turn/end", json!({"agent": "bo", "result": "failed", "reason": number}));
        retried = post("msg/retry", json!({"id": id, "from": "ada"}));
    }
    assert_eq!(retried["handlingAttemptsTotal"], 25);
    assert_eq!(retried["handlingAttempts"][0]["error"], "6");
    let status = server.ok(&format!("msg status {id} --json")).json();
    assert_eq!([0, 24].map(|at| &status["handlingAttempts"][at]["error"]), ["1", "25"]);
}
