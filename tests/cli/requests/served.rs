//! Requests through a server, and over MCP.

use serde_json::json;

use super::{POLICY, open, show};
use crate::{
    gate::room::{Room, eventually},
    service::{mcp::Mcp, server::Server},
};

#[test]
fn an_agent_has_only_its_own_requests_and_no_vote() {
    let server = Server::new(Room::new(POLICY), "");
    let others = open(&server, "request tool rm --agent bo");
    let asked = server.post("agent", "/v1/request/tool", json!({"name": "rm"}));
    assert_eq!((asked.status, &asked.json()["code"]), (409, &json!("approval-required")));
    let own = asked.json()["request"].clone();

    let listed = server.get("agent", "/v1/request/list").ok();
    assert_eq!(listed.as_array().unwrap().iter().map(|it| &it["id"]).collect::<Vec<_>>(), [&own]);
    assert_eq!(
        server.get("agent", &format!("/v1/request/show?id={others}")).json()["code"],
        "request-unknown"
    );
    assert_eq!(
        server.post("agent", "/v1/request/withdraw", json!({"id": others})).json()["code"],
        "request-unknown"
    );
    for (route, body) in [
        ("approve", json!({"id": own, "by": "bob"})),
        ("tool", json!({"name": "rm", "agent": "bo"})),
    ] {
        assert_eq!(
            server.post("agent", &format!("/v1/request/{route}"), body).status,
            403,
            "{route}"
        );
    }
    let as_bob = json!({"name": "announce", "args": {"to": "ops", "text": "hi"}, "by": "bob"});
    assert_eq!(server.post("agent", "/v1/request/action", as_bob).status, 400);
    let as_bob = "request action announce --param to=ops --param text=hi --by bob";
    assert!(server.remote("agent", as_bob).stderr.starts_with("refused (forbidden)"));
    assert_eq!(server.metric("requests_pending"), 2);
}

#[test]
fn a_token_votes_as_its_person_until_it_expires() {
    let server = Server::new(Room::new(POLICY), "");
    let token = |flags: &str| server.ok(&format!("token create {flags}")).stdout.trim().to_owned();
    let agent = token("--role agent --name cy --owner bob");
    let ask = json!({"name": "announce", "args": {"to": "ops", "text": "hi"}});
    let id = server.post(&agent, "/v1/request/action", ask).ok()["request"].clone();
    let vote = |who: &str, by: Option<&str>| {
        server.post(who, "/v1/request/approve", json!({"id": id, "by": by}))
    };

    assert_eq!(vote("approver", None).json()["code"], "vote-own-request");
    assert_eq!(vote("approver", Some("alice")).status, 403);
    let operator = token("--role operator --name carols --person carol");
    assert_eq!(vote(&operator, Some("alice")).status, 403);
    let forged = json!({"sender": "@alice:example.org", "body": format!("approve {}", id.as_str().unwrap())});
    assert_eq!(server.post(&operator, "/v1/messages", forged).status, 403);
    assert_eq!(vote(&operator, None).ok()["approvers"], json!(["carol"]));

    let brief = token("--role approver --person alice --expires 1s");
    eventually("the token to expire", || {
        (server.get(&brief, "/v1/request/list").status == 401).then_some(())
    });
    assert_eq!(vote(&brief, None).status, 401);
    assert_eq!(show(&server, id.as_str().unwrap())["state"], "pending");
}

#[test]
fn a_yes_that_may_answer_a_question_in_the_thread_is_no_vote() {
    let server = Server::new(Room::new(POLICY), "");
    let id = open(&server, "request tool rm --agent ada");
    let card = show(&server, &id)["card"].clone();
    let say = |who: &str, body: &str| {
        server
            .post(
                "room",
                "/v1/messages",
                json!({"sender": format!("@{who}:example.org"), "body": body, "thread": card}),
            )
            .ok();
        show(&server, &id)["state"].clone()
    };
    assert_eq!([say("bob", "did you test it?"), say("alice", "yes")], ["pending", "pending"]);
    assert_eq!(server.column("request.declined", "code").last().unwrap(), "vote-not-on-card");
    assert_eq!(say("bob", "yes"), "approved");
}

#[test]
fn a_call_that_is_too_long_for_its_card_is_approved_only_where_it_is_shown() {
    let room = Room::new(POLICY);
    let id = open(
        &room,
        &format!(
            r#"request tool write --args '{{"text":"{}end"}}' --agent ada"#,
            "word ".repeat(600)
        ),
    );
    room.speak("@bob:example.org", &format!("approve {id}"));
    assert_eq!(room.column("request.declined", "code").last().unwrap(), "vote-too-long");
    assert!(room.ok(&format!("request show {id}")).stdout.contains("word end"));
    room.ok(&format!("request approve {id} --by bob"));
}

#[test]
fn a_leavers_token_sees_no_request() {
    let server = Server::new(Room::new(POLICY), "");
    let id = open(&server, "request tool rm --agent ada");
    server.get("approver", "/v1/request/list").ok();
    server.write("next.toml", POLICY.replace("people.bob", "#"));
    server.ok("policy apply next.toml");
    for route in ["list".into(), format!("show?id={id}")] {
        assert_eq!(server.get("approver", &format!("/v1/request/{route}")).status, 403);
    }
}

#[test]
fn mcp_lists_the_actions_and_passes_on_a_denials_reason() {
    let server = Server::new(Room::new(POLICY), "");
    let mut mcp = Mcp::start(server.remote_command("agent", "mcp"));
    let tools = mcp.tools();
    let schema = &tools.iter().find(|it| it["name"] == "request_action").unwrap()["inputSchema"]["properties"];
    assert_eq!(schema["name"]["enum"], json!(["announce"]));
    assert_eq!(schema["args"]["anyOf"][0]["properties"]["to"]["enum"], json!(["ops", "all"]));

    let call = |command: &str| json!({"name": "shell", "args": {"command": command}});
    assert_eq!(mcp.call("request_tool", call("git status"))["isError"], false);
    let id = mcp.call("request_tool", call("make"))["structuredContent"]["request"].clone();
    server.post("approver", "/v1/request/deny", json!({"id": id, "reason": "use ninja"})).ok();
    let denied = mcp.call("request_tool", call("make"));
    assert_eq!(denied["structuredContent"]["code"], "request-denied");
    assert!(
        denied["isError"] == true && denied["content"].to_string().contains("use ninja"),
        "{denied}"
    );
}
