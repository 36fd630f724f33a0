//! The inbox of requests, and requests on the other pages.

use super::*;

const POLICY: &str = r#"
people.alice = { ids = ["@alice:example.org"] }
people.bob = { ids = ["@bob:example.org"], groups = ["sre"] }
people.carol = { ids = ["@carol:example.org"], groups = ["sre"] }
people.dave = { ids = ["@dave:example.org"], groups = ["sre"] }
actions.deploy.params = [{ name = "version", pattern = 'v[0-9]+' }, { name = "env", oneOf = ["staging", "prod", "frozen"] }]
delegation.operators = ["group:sre"]
requests.rules = [
  { name = "prod", match = "deploy", when = { "/env" = { is = "prod" } }, then = "ask", approvers = ["group:sre"], quorum = 2, distinctApprover = true },
  { name = "freeze", match = "deploy", when = { "/env" = { is = "frozen" } }, then = "deny", breakGlass = ["dave"] },
  { name = "reading", match = "read", then = "allow" },
]
"#;

fn team() -> Bench {
    let bench = Bench::empty();
    bench.write("policy.toml", POLICY);
    bench.ok("init --policy policy.toml --clock manual --now 2026-03-04T09:00:00Z");
    bench
}

/// The id of the request that `weftlog request LINE` opens.
fn ask(bench: &Bench, line: &str) -> String {
    let answer = bench.run(&format!("request {line} --json")).json();
    answer["request"].as_str().unwrap_or_else(|| panic!("{answer}")).into()
}

fn deploy(bench: &Bench, version: &str) -> String {
    ask(bench, &format!("action deploy --param version={version} --param env=prod --by dave"))
}

fn shown(bench: &Bench, id: &str) -> Value {
    bench.ok(&format!("request show {id} --json")).json()
}

fn bound(bench: &Bench, site: &Site, role: &str, person: &str) -> Visitor {
    let line = format!("token create --role {role} --person {person} --name {person}");
    site.holder_of(bench.ok(&line).stdout.trim())
}

/// The page that a vote leads to.
fn vote(visitor: &Visitor, form: &[(&str, &str)]) -> String {
    let answer = visitor.post("/requests", form);
    visitor.page(answer.header("location").unwrap_or_else(|| panic!("{answer:?}")))
}

/// The ids in the queue, and those under Recent.
fn lists(page: &str) -> [Vec<String>; 2] {
    let (queue, recent) = page.split_once(r#"id="recent""#).unwrap();
    [queue, recent].map(|part| captures(r#"<article[^>]* id="([^"]*)""#, part))
}

fn buttons(page: &str) -> Vec<String> {
    captures(r#"name="do" value="(\w+)""#, page)
}

#[track_caller]
fn assert_says(page: &str, phrases: &[&str]) {
    let said = words(page);
    phrases.iter().for_each(|phrase| assert!(said.contains(phrase), "{phrase}: {said}"));
}

/// Holds a grant of `initiate_render`, and gives its id.
fn hold(bench: &Bench) -> String {
    bench.ok("append message --sender @bob:example.org --body '@weftlog you can render'");
    the_one(bench, "list", "held")
}

#[test]
fn two_approvers_take_a_deploy_from_pending_to_its_result() {
    let bench = team();
    let line = "action deploy --param version=v1 --param env=prod --by dave --reason 'it is down'";
    let (id, site) = (ask(&bench, line), Site::serve(&bench));
    let [bob, carol] = ["bob", "carol"].map(|person| bound(&bench, &site, "approver", person));
    assert_says(
        &bob.page("/requests"),
        &[
            "dave asks for:deploy version=v1 env=prod",
            "in the asker's own wordsit is down",
            "2 of bob, carol (prod: 2 missing)",
            "Yes fromnobody",
            "2026-03-04 13:00:00 UTC 4 h left",
        ],
    );
    let yes = [("id", id.as_str()), ("do", "approve")];
    assert_says(&vote(&bob, &yes), &["The yes of bob is counted", "1 missing", "Yes frombob"]);
    assert_says(&vote(&bob, &yes), &["The yes of bob was counted before", "vote-repeated"]);
    assert_eq!(shown(&bench, &id)["state"], "pending");
    assert_eq!(buttons(&vote(&carol, &yes)), ["deny"]);
    assert_eq!(shown(&bench, &id)["approvers"], json!(["bob", "carol"]));

    let order = bench.ok("outbox next --json").json()["id"].clone();
    bench.ok(&format!("outbox done {order} --failed"));
    let page = bob.page("/requests");
    assert_eq!((lists(&page), buttons(&page)), ([vec![], vec![id]], vec![]));
    assert_says(&page, &["Nothing is pending", "Result: failed"]);
    bench.ok("verify");
}

#[test]
fn a_vote_that_does_not_count_shows_its_cause() {
    let bench = team();
    let (id, site) = (deploy(&bench, "v1"), Site::serve(&bench));
    let [alice, bob, dave] =
        ["alice", "bob", "dave"].map(|it| bound(&bench, &site, "approver", it));
    let (yes, no) = ([("id", &*id), ("do", "approve")], [("id", &*id), ("do", "deny")]);
    assert_says(&vote(&alice, &yes), &["does not count", "not one of this request's approvers"]);
    assert_says(&vote(&alice, &no), &["The no of alice does not count", "vote-not-approver"]);
    assert_says(&vote(&dave, &yes), &["does not count", "someone other than the asker"]);
    bench.ok("append note --topic later --data 1 --now 2026-03-04T13:00:01Z");
    let page = vote(&bob, &yes);
    assert_says(&page, &["does not count", "request-expired"]);
    assert!(buttons(&page).is_empty());
    assert_eq!(shown(&bench, &id)["approvers"], json!([]));
}

#[test]
fn a_denial_reaches_the_agent_with_its_reason() {
    let bench = team();
    let call = r#"tool shell --args '{"command":"make clean"}' --agent builder --reason tidying"#;
    let (id, site) = (ask(&bench, call), Site::serve(&bench));
    let bob = bound(&bench, &site, "approver", "bob");
    let page = vote(&bob, &[("id", &id), ("do", "deny"), ("reason", "not during a release")]);
    assert_says(&page, &["the agent's own wordstidying", "denied by bob", "not during a release"]);
    let told = bench.run(&format!("request {call} --json")).json();
    assert!(told["message"].as_str().unwrap().ends_with("not during a release"), "{told}");
}

#[test]
fn a_call_too_long_for_the_chat_is_whole_inert_and_can_be_approved() {
    let bench = team();
    let markup = "<img src=x onerror=alert(1)>";
    let args = json!({"command": format!("{} {markup}\u{202e}\u{a0}; rm it", "x".repeat(50_000))});
    let line = format!("tool shell --args '{args}' --agent builder --reason '{markup}\u{202e}'");
    let (id, site) = (ask(&bench, &line), Site::serve(&bench));
    let bob = bound(&bench, &site, "approver", "bob");
    let call = shown(&bench, &id)["call"].as_str().unwrap().to_owned();
    assert!(call.len() > 50_000 && call.ends_with(r#"\u{202e}\u{a0}; rm it""#));
    let escaped = call.replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    for page in [bob.page("/requests"), bob.page(&format!("/request?id={id}"))] {
        assert!(page.contains(&escaped) && !page.contains("<img") && !page.contains('\u{202e}'));
    }
    vote(&bob, &[("id", &id), ("do", "approve")]);
    assert_eq!(shown(&bench, &id)["state"], "approved");
}

#[test]
fn an_approver_lands_on_the_inbox_and_sees_nothing_else() {
    let bench = team();
    let (id, other, site) = (deploy(&bench, "v1"), deploy(&bench, "v2"), Site::serve(&bench));
    bench.ok("append message --sender eve --body 'private remark'");
    let token = bench.ok("token create --role approver --person bob").stdout.trim().to_owned();
    let (own, bob) = (format!("/request?id={id}"), site.holder_of(&token));
    for (next, landing) in [("/", "/requests"), ("/timeline", "/requests"), (&own, &own)] {
        let answer = site.visitor().post("/sign-in", &[("token", &token), ("next", next)]);
        assert_eq!(answer.header("location"), Some(landing));
    }
    assert_eq!(bob.get("/").header("location"), Some("/requests"));
    for path in VIEWS.into_iter().filter(|path| !["/", "/requests"].contains(path)) {
        let Answer { status, body, .. } = bob.get(path);
        assert!(status == 403 && !body.contains("private") && !body.contains(".weftlog"), "{path}");
    }
    assert_eq!(bob.post("/what-if", &[("policy", &"#".repeat(9000))]).status, 403);
    assert_eq!(
        bob.post("/delegations", &[("do", "revoke"), ("id", "grant-3"), ("by", "bob")]).status,
        403
    );
    for page in [bob.page("/requests"), bob.page(&own)] {
        assert!(!page.contains("could not be verified"), "{page}");
        let links = captures(r#"<a [^>]*href="(/[^"]+)""#, &page);
        assert!(
            !links.is_empty() && links.iter().all(|it| it.starts_with("/request")),
            "{links:?}"
        );
    }

    // No event number gives another's vote, a vote on another request, or any other event.
    vote(&bound(&bench, &site, "approver", "carol"), &[("id", &id), ("do", "approve")]);
    vote(&bob, &[("id", &other), ("do", "approve")]);
    for seq in 0..=last_event(&bench)["seq"].as_u64().unwrap() + 1 {
        let page = bob.page(&format!("{own}&done={seq}"));
        assert!(!page.contains("counted") && !page.contains("private"), "{seq}");
        assert!(!bob.get(&format!("/request?id={seq}")).body.contains("private"), "{seq}");
    }
}

#[test]
fn a_token_votes_as_its_person_and_only_an_unbound_operator_chooses() {
    let bench = team();
    let (id, site) = (deploy(&bench, "v1"), Site::serve(&bench));
    let (bob, carol) =
        (bound(&bench, &site, "approver", "bob"), bound(&bench, &site, "operator", "carol"));
    let [operator, auditor, agent] =
        ["operator", "auditor", "agent"].map(|it| site.holder_of(&token(&bench, it)));
    let (yes, before) = (|by| [("id", &*id), ("do", "approve"), ("by", by)], last_event(&bench));
    let elsewhere = bob.with("Origin", "http://other.test");
    for (visitor, by) in
        [(&bob, "carol"), (&carol, "bob"), (&auditor, "bob"), (&agent, "bob"), (&elsewhere, "bob")]
    {
        assert_eq!(visitor.post("/requests", &yes(by)).status, 403);
    }
    assert_eq!(site.visitor().post("/requests", &yes("bob")).status, 401);
    for form in [
        yes(""),
        [("id", "x"), ("do", "deny"), ("by", "bob")],
        [("id", &id), ("do", "maybe"), ("by", "bob")],
    ] {
        assert_eq!(operator.post("/requests", &form).status, 400);
    }
    assert_eq!(last_event(&bench), before);

    let page = auditor.page("/requests");
    assert!(page.contains("version=v1") && buttons(&page).is_empty());
    let choices = |it: &Visitor| captures(r#"<option value="(\w+)""#, &it.page("/requests"));
    assert_eq!([choices(&bob), choices(&carol)].concat(), [""; 0]);
    assert_eq!(choices(&operator), ["bob", "carol", "dave"]);
    vote(&operator, &yes("bob"));
    vote(&carol, &yes(""));
    let votes = bench.ok("query --kind vote.entered --format jsonl").stdout;
    assert_eq!(captures(r#""actor":"([^"]*)""#, &votes), ["token:operator", "token:carol"]);
    assert_eq!(shown(&bench, &id)["approvers"], json!(["bob", "carol"]));
}

#[test]
fn ui_shows_requests_and_takes_no_vote() {
    let bench = team();
    let (id, site) = (deploy(&bench, "v1"), Site::start(&bench, "ui --port 0"));
    let reader = site.holder_of(site.announced["token"].as_str().unwrap());
    let page = reader.page("/requests");
    assert!(page.contains("version=v1") && buttons(&page).is_empty());
    assert_eq!(reader.post("/requests", &[("id", &id), ("do", "deny"), ("by", "bob")]).status, 403);
    assert_eq!(shown(&bench, &id)["state"], "pending");
}

#[test]
fn a_token_that_is_revoked_or_has_expired_is_signed_out() {
    let bench = team();
    let (id, site) = (deploy(&bench, "v1"), Site::serve(&bench));
    let bob = bound(&bench, &site, "approver", "bob");
    bob.page("/requests");
    bench.ok("token revoke --name bob");
    let line = "token create --role approver --person carol --expires 4s";
    let carol = site.holder_of(bench.ok(line).stdout.trim());
    carol.page("/requests");
    std::thread::sleep(std::time::Duration::from_millis(4100));
    for visitor in [bob, carol] {
        assert_eq!(["/requests", "/console/head"].map(|path| visitor.get(path).status), [401; 2]);
        assert_eq!(visitor.post("/requests", &[("id", &id), ("do", "deny")]).status, 401);
    }
    assert_eq!(shown(&bench, &id)["state"], "pending");
}

#[test]
fn pending_requests_come_first_a_page_at_a_time() {
    let bench = team();
    let site = Site::serve(&bench);
    let mut ids: Vec<String> = (0..54).map(|it| deploy(&bench, &format!("v{it}"))).collect();
    ask(&bench, "tool read --agent builder");
    let (denied, withdrawn) = (ids.remove(1), ids.remove(1));
    bench.ok(&format!("request withdraw {withdrawn}"));
    bench.ok(&format!("request deny {denied} --by bob"));
    let bob = bound(&bench, &site, "approver", "bob");
    let page = bob.page("/requests");
    assert_eq!(lists(&page), [ids[..50].to_vec(), vec![denied.clone(), withdrawn.clone()]]);
    assert_says(&page, &["52 pending", "2 later requests"]);
    let next = captures(r#"rel="next" href="([^"]*)""#, &page).remove(0);
    assert_eq!(lists(&bob.page(&next))[0], ids[50..]);

    let [queue, recent] = lists(&bob.page(&format!("/requests?keep={},{denied},req-1", ids[0])));
    assert_eq!((queue.len(), &queue[1], recent), (51, &denied, vec![withdrawn]));
}

#[test]
fn breaking_the_glass_and_masking_are_pointed_out() {
    let bench = team();
    ask(&bench, "action deploy --param version=v1 --param env=frozen --by dave --reason outage");
    ask(&bench, r#"tool login --args '{"password":"correct-horse-battery"}' --agent builder"#);
    let site = Site::serve(&bench);
    let page = bound(&bench, &site, "approver", "bob").page("/requests");
    assert_says(&page, &["This breaks the glass", "is masked in it"]);
    assert!(!page.contains("correct-horse"));
}

#[test]
fn the_other_pages_count_link_and_tell_a_request() {
    let bench = team();
    let (id, denied, pending) = (deploy(&bench, "v1"), deploy(&bench, "v2"), deploy(&bench, "v3"));
    for line in [
        format!("approve {id} --by bob"),
        format!("approve {id} --by carol"),
        format!("deny {denied} --by bob"),
    ] {
        bench.ok(&format!("request {line}"));
    }
    assert_eq!(bench.run(&format!("request approve {pending} --by alice")).code, 1);
    let order = bench.ok("outbox next --json").json()["id"].clone();
    bench.ok(&format!("outbox done {order} --ok"));
    let site = Site::serve(&bench);
    let auditor = site.holder_of(&token(&bench, "auditor"));
    let overview = auditor.page("/");
    assert_eq!(captures(r#"href="/requests">(\d[^<]*)"#, &overview), ["1 pending request"]);
    assert_eq!(captures(r#"href="/request\?id=([^"]*)""#, &overview), [&*pending]);
    assert_says(&auditor.page("/timeline?code=vote-not-approver"), &["request.declined"]);
    assert!(auditor.page("/timeline").contains(&format!("/request?id={id}")));

    for (id, expected) in [
        (&id, &["good Ask", "good Rules", "good Yes", "good Yes", "good Result"][..]),
        (&denied, &["good Ask", "good Rules", "bad Result"]),
        (&pending, &["good Ask", "good Rules", "waiting Result"]),
    ] {
        let own = format!("/request?id={id}");
        let story = auditor.page(&captures(r#"href="(/event[^"]*)""#, &auditor.page(&own))[0]);
        assert_eq!(links(&story), expected);
        assert!(story.contains(&own));
    }

    let policy = captures("(?s)<textarea[^>]*>(.*)</textarea>", &auditor.page("/what-if"))
        .remove(0)
        .replace("&quot;", "\"");
    let what_if =
        |policy: &str| auditor.page(&format!("/what-if?{}", encoded(&[("policy", policy)])));
    assert_says(&what_if(&policy), &["No verdict would change"]);
    assert_says(&what_if(&policy.replace("quorum = 2", "quorum = 1")), &["verdicts would change"]);
}

#[test]
fn a_commit_takes_limits_and_shows_what_is_left_of_them() {
    let bench = team();
    let (grant, site) = (hold(&bench), Site::serve(&bench));
    let operator = site.holder_of(&token(&bench, "operator"));
    let people = |it: &Visitor| {
        captures(r#"<option value="(bob|carol|dave|group[^"]*)""#, &it.page("/delegations"))
    };
    assert_eq!(people(&operator), ["bob", "carol", "dave"]);
    assert_eq!(people(&bound(&bench, &site, "operator", "carol")), ["carol"]);
    let commit = |span, uses| {
        let form = [
            ("do", "commit"),
            ("id", &grant),
            ("by", "bob"),
            ("mode", "standing"),
            ("for", span),
            ("uses", uses),
        ];
        operator.post("/delegations", &form).status
    };
    assert_eq!([commit("soon", ""), commit("", "0"), commit("2h", "1")], [400, 400, 303]);
    assert_says(&operator.page("/delegations"), &["ends in 2 h · 1 use left"]);
    bench.ok("delegation authorize initiate_render");
    assert_says(&operator.page("/delegations"), &["its uses are spent"]);
}

#[test]
fn a_delegations_card_is_answered_like_any_request() {
    let bench = team();
    bench.ok(&format!("delegation commit {} --by bob", hold(&bench)));
    let action = format!("render {} and publish", "x".repeat(4000));
    assert_eq!(
        bench.run(&format!("delegation authorize initiate_render --action '{action}'")).code,
        1
    );
    let (card, site) = (the_one(&bench, "cards", "pending"), Site::serve(&bench));
    let [alice, bob] = ["alice", "bob"].map(|person| bound(&bench, &site, "approver", person));
    let operator = site.holder_of(&token(&bench, "operator"));
    assert!(operator.page("/delegations").contains(&format!("/request?id={card}")));
    assert_says(&bob.page("/requests"), &["1 pending", &action]);
    let yes = [("id", &*card), ("do", "approve")];
    assert_says(&vote(&alice, &yes), &["does not count", "not-operator"]);
    assert_says(&vote(&bob, &yes), &["The yes of bob is counted"]);
    assert_eq!(the_one(&bench, "cards", "approved"), card);
}
