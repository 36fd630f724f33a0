//! Who gets in, and which sites do not.

use super::*;

#[test]
fn only_operators_and_auditors_read_it() {
    let bench = demo();
    let tokens = ["operator", "auditor", "agent", "room"].map(|role| token(&bench, role));
    let site = Site::serve(&bench);
    let holders = tokens.iter().map(|token| site.holder_of(token));
    let visitors =
        holders.chain([site.holder_of("weftlog_guess"), site.holder_of(""), site.visitor()]);
    for (visitor, status) in visitors.zip([200, 200, 403, 403, 401, 401, 401]) {
        for path in VIEWS.into_iter().chain(["/console/head"]) {
            let Answer { status: given, body, .. } = visitor.get(path);
            assert_eq!(given, status, "{path}: {body}");
            assert!(status == 200 || !(body.contains("example.org") || body.contains(".weftlog")));
        }
        assert_eq!(visitor.get("/turn?id=t1").body.contains(WITHHELD), status == 200);
    }
    for (token, status) in tokens.iter().zip([303, 303, 403, 403]) {
        let answer = site.visitor().post("/sign-in", &[("token", token)]);
        assert_eq!((answer.status, answer.header("set-cookie").is_some()), (status, status == 303));
    }
}

#[test]
fn the_cookie_is_for_the_console_alone_and_ends_with_its_token() {
    let bench = demo();
    let (token, site) = (token(&bench, "auditor"), Site::serve(&bench));
    let answer = site.visitor().post("/sign-in", &[("token", &token), ("next", "/turn?id=t1")]);
    assert_eq!(answer.header("location"), Some("/turn?id=t1"));
    let (cookie, attributes) = answer.header("set-cookie").unwrap().split_once("; ").unwrap();
    assert_eq!(attributes, "Path=/; HttpOnly; SameSite=Strict");
    let behind_tls = site.visitor().with("Origin", &format!("https://{}", site.host));
    let answer = behind_tls.post("/sign-in", &[("token", &token)]);
    assert!(answer.header("set-cookie").unwrap().ends_with("; Secure"));
    assert_eq!(site.visitor().get(&format!("/sign-in?token={token}")).status, 401);

    let auditor = site.visitor().with("Cookie", cookie);
    assert!(!auditor.page("/").contains(&token));
    assert_eq!(auditor.get("/v1/events").status, 401);
    assert!(auditor.post("/sign-out", &[]).header("set-cookie").unwrap().ends_with("Max-Age=0"));
    bench.ok("token revoke --name auditor");
    assert_eq!(auditor.get("/").status, 401);
}

#[test]
fn signing_in_leads_to_no_other_site() {
    let bench = demo();
    let (token, site) = (token(&bench, "auditor"), Site::serve(&bench));
    for next in
        ["//other.test", "/\\other.test", "/\t/other.test", "https://other.test", "/a\r\nb: c"]
    {
        let posted = site.visitor().post("/sign-in", &[("token", &token), ("next", next)]);
        let linked =
            site.holder_of(&token).get(&format!("/sign-in?{}", encoded(&[("next", next)])));
        assert_eq!(
            [posted.header("location"), linked.header("location")],
            [Some("/"); 2],
            "{next}"
        );
    }
}

#[test]
fn an_operator_decides_through_the_write_path_and_nobody_else_does() {
    let bench = demo();
    let [operator, others @ ..] =
        ["operator", "auditor", "agent", "room"].map(|role| token(&bench, role));
    let (grant, card) = (the_one(&bench, "list", "held"), the_one(&bench, "cards", "pending"));
    let site = Site::serve(&bench);
    let commit =
        [("do", "commit"), ("id", &grant), ("by", ALICE), ("mode", "standing"), ("scope", "docs")];
    let before = last_event(&bench);
    for token in &others {
        assert_eq!(site.holder_of(token).post("/delegations", &commit).status, 403);
        assert!(!site.holder_of(token).get("/delegations").body.contains("name=\"do\""));
    }
    let operator = site.holder_of(&operator);
    assert_eq!(
        operator.post("/delegations", &[("do", "commit"), ("id", "x"), ("by", ALICE)]).status,
        400
    );
    assert_eq!(last_event(&bench), before);

    let decide = |form: &[(&str, &str)]| {
        let page = operator.page(operator.post("/delegations", form).header("location").unwrap());
        captures(r#"class="notice (\w+)""#, &page)
    };
    assert_eq!(decide(&[("do", "discard"), ("id", &grant), ("by", WITHHELD)]), ["bad"]);
    assert_eq!(the_one(&bench, "list", "held"), grant);
    assert_eq!(decide(&commit), ["good"]);
    bench.ok("delegation authorize initiate_render --scope docs");
    assert_eq!(bench.run("delegation authorize initiate_render --scope billing").code, 1);
    assert_eq!(decide(&[("do", "approve"), ("id", &card), ("by", ALICE)]), ["good"]);
    assert_eq!(the_one(&bench, "cards", "approved"), card);
    assert_eq!(
        bench.ok("query --kind card.answered --format jsonl").json()["actor"],
        "token:operator"
    );
    bench.ok("verify");
}

#[test]
fn another_site_cannot_write_or_read_with_an_operators_cookie() {
    let bench = demo();
    let (token, grant) = (token(&bench, "operator"), the_one(&bench, "list", "held"));
    let site = Site::serve(&bench);
    let operator = site.holder_of(&token);
    let form = [("do", "discard"), ("id", &grant), ("by", ALICE), ("token", &token)];
    let longer = format!("http://{}.other.test", site.host);
    let origins = ["http://other.test", "null", "http://127.0.0.1:1", "http://127.0.0.1", &longer];
    let strangers = origins.map(|origin| operator.with("Origin", origin));
    for stranger in strangers.iter().chain([&operator.without("Origin")]) {
        for path in ["/delegations", "/sign-in", "/sign-out"] {
            let answer = stranger.post(path, &form);
            assert_eq!((answer.status, answer.header("set-cookie")), (403, None), "{answer:?}");
        }
    }
    operator.page(&format!("/delegations?{}", encoded(&form)));
    assert_eq!(the_one(&bench, "list", "held"), grant);

    for relation in ["same-site", "cross-site"] {
        let stranger = operator.with("Sec-Fetch-Site", relation);
        for (purpose, status) in
            [("script", 403), ("iframe", 403), ("empty", 403), ("document", 200)]
        {
            assert_eq!(stranger.with("Sec-Fetch-Dest", purpose).get("/timeline").status, status);
        }
    }
    assert_eq!(operator.post("/delegations", &form).status, 303);
    assert_eq!(the_one(&bench, "list", "discarded"), grant);
}

#[test]
fn it_answers_only_to_names_that_nobody_else_can_point_at_it() {
    let bench = demo();
    let token = token(&bench, "operator");
    let site = Site::start(&bench, "serve --listen 127.0.0.1:0 --console-host Audit.example.org");
    let status = |host| site.holder_of(&token).with("Host", host).get("/turns").status;
    for host in ["localhost:80", "weftlog.localhost", "[::1]:7878", "audit.example.org:443"] {
        assert_eq!(status(host), 200, "{host}");
    }
    for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test", "xlocalhost", ""] {
        assert_eq!(status(host), 421, "{host}");
    }
    assert_eq!(bench.run("serve --console-host https://audit.example.org").code, 2);
}

#[test]
fn every_answer_forbids_frames_caches_and_what_is_not_its_own() {
    let bench = demo();
    let (token, site) = (token(&bench, "auditor"), Site::serve(&bench));
    for visitor in [site.holder_of(&token), site.visitor()] {
        for path in VIEWS.into_iter().chain(["/event?seq=x", "/misspelt", "/console/logo.svg"]) {
            let answer = visitor.with("Accept", "text/html").get(path);
            let policy = answer.header("content-security-policy").unwrap();
            assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
            assert!(policy.contains("frame-ancestors 'none'"));
            assert_eq!(answer.header("cache-control"), Some("no-store"));
        }
    }
}
