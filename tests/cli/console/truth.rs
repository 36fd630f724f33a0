//! No page claims more than the ledger bears out, or disagrees with the command line.

use std::collections::{BTreeMap, BTreeSet};

use super::*;

fn ledger(policy: &str) -> Bench {
    let bench = Bench::empty();
    bench.write("policy.toml", policy);
    bench.ok(
        "init --allow al --allow bo --policy policy.toml --clock manual --now 2026-03-04T23:59:00Z",
    );
    bench
}

fn as_operator(bench: &Bench) -> (Site, Visitor) {
    let (token, site) = (token(bench, "operator"), Site::serve(bench));
    let operator = site.holder_of(&token);
    (site, operator)
}

fn ui(bench: &Bench, ledger: &str) -> (Site, Visitor) {
    let site = Site::start(bench, &format!("ui --port 0 --ledger {ledger}"));
    let visitor = site.holder_of(site.announced["token"].as_str().unwrap());
    (site, visitor)
}

fn run_all(bench: &Bench, lines: &[&str]) {
    lines.iter().for_each(|line| assert!(bench.run(line).code <= 1, "{line}"));
}

/// The events of a timeline, through all its pages.
fn listed(visitor: &Visitor, query: &str) -> BTreeSet<u64> {
    let (mut seqs, mut next) = (BTreeSet::new(), Some(format!("/timeline?{query}")));
    while let Some(page) = next.map(|path| visitor.page(&path.replace("&amp;", "&"))) {
        seqs.extend(
            captures(r#"<li id="e(\d+)""#, &page).iter().map(|seq| seq.parse::<u64>().unwrap()),
        );
        next = captures(r#"rel="next" href="([^"]*)""#, &page).pop();
    }
    seqs
}

#[test]
fn a_link_is_green_only_if_the_gate_checked_it() {
    let bench = ledger("");
    let ask = "--verb cancel --arg job7 --sender al --body '@loom_concierge cancel job7'";
    run_all(
        &bench,
        &[
            "append message --sender al --body '@loom_concierge cancel job7'",
            "concierge budget --begin-turn --turn t1",
            "concierge echo --verb cancel --arg job7",
            "append message --sender bo --body 'yes job7'",
            &format!("concierge relay --turn t1 {ask} --affirm-sender bo --affirm-body 'yes job7'"),
            "append message --sender eve --body NO --now 2026-03-05T00:00:10Z",
            &format!("concierge relay --turn t1 {ask} --affirm-sender eve --affirm-body NO"),
            "append note --topic later --data 1 --now 2026-03-05T02:00:00Z",
        ],
    );
    let (_site, operator) = as_operator(&bench);
    let page = operator.page("/turn?id=t1");
    let accepted = ["good Ask", "good Echo", "good Yes", "good Relay", "bad Nonce"];
    assert_eq!(
        links(&page),
        [&accepted[..], &["bad Ask", "plain Echo", "plain Yes", "bad Relay"]].concat()
    );
    assert!(page.contains("expired, not confirmed") && words(&page).contains("bo, entered by"));
    assert_eq!(captures(r#"class="date">([\d-]+)"#, &page), ["2026-03-04", "2026-03-05"]);
}

#[test]
fn only_a_bridges_messages_are_from_the_chat() {
    let bench = ledger("");
    let (tokens, site) =
        (["room", "operator"].map(|role| token(&bench, role)), Site::serve(&bench));
    for (number, token) in tokens.iter().enumerate() {
        let body = json!({"sender": "al", "body": format!("@loom_daemon dispatch {}", number + 1)});
        let client = site.visitor().with("Authorization", &format!("Bearer {token}"));
        assert_eq!(client.send("POST", "/v1/messages", &body.to_string()).status, 200);
    }
    let actions = bench.ok("actions --json").json();
    assert_eq!(
        [0, 1].map(|row| actions[row]["entered_by"].clone()),
        [Value::Null, json!("token:operator")]
    );
    let first = &bench.ok("query --kind message --json").json()[0];
    assert_eq!((&first["actor"], &first["from_chat"]), (&json!("token:room"), &json!(true)));
    let page = site.holder_of(&tokens[1]).page(&format!("/event?seq={}", first["seq"]));
    assert!(words(&page).contains("from the chat"));
}

#[test]
fn searches_and_counts_equal_the_command_lines() {
    let (bench, mut random) = (Bench::empty(), fastrand::Rng::with_seed(16));
    for number in 1..=3 {
        let export =
            format!("{}/replay/rules-1/simulator-{number}.jsonl", env!("CARGO_MANIFEST_DIR"));
        bench.ok(&format!("restore {export} --ledger l{number}"));
        let ask = |line: &str| bench.ok(&format!("{line} --json --ledger l{number}")).json();
        let (all, (_site, visitor)) = (ask("query"), ui(&bench, &format!("l{number}")));
        let all = all.as_array().unwrap();
        for _ in 0..12 {
            let (mut query, mut flags) = (Vec::new(), String::new());
            let row = &all[random.usize(..all.len())];
            let word = row["body"].as_str().or(row["sender"].as_str()).and_then(|it| {
                it.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|it| it.len())
            });
            let until = (row["seq"].as_u64().unwrap() + random.u64(..200)).to_string();
            let filters = [
                ("q", word),
                ("kind", row["kind"].as_str()),
                ("sender", row["sender"].as_str()),
                ("until", Some(&until)),
            ];
            for (name, value) in
                filters.into_iter().filter_map(|(name, value)| Some((name, value?)))
            {
                if !value.is_empty() && random.bool() {
                    query.push((name, value));
                    flags += &if name == "q" {
                        format!(" --grep '(?i){value}'")
                    } else {
                        format!(" --{name} '{value}'")
                    };
                }
            }
            let rows = ask(&format!("query{flags}"));
            let expected: BTreeSet<u64> =
                rows.as_array().unwrap().iter().map(|row| row["seq"].as_u64().unwrap()).collect();
            assert_eq!(listed(&visitor, &encoded(&query)), expected, "{flags}");
        }

        let refusals: BTreeSet<_> = all
            .iter()
            .filter_map(|row| Some((row["code"].as_str()?, row["cause"].as_u64())))
            .collect();
        let mut expected = BTreeMap::new();
        refusals.iter().for_each(|(code, _)| *expected.entry(code.to_string()).or_insert(0) += 1);
        let overview = std::iter::repeat_with(|| visitor.page("/"))
            .find(|page| !page.contains("Counting"))
            .unwrap();
        let codes = captures(r#"/timeline\?code=[^>]*>([^<]+)<"#, &overview);
        let counts = captures(r#"</svg><span>(\d+)</span></li>"#, &overview);
        assert_eq!(
            codes
                .into_iter()
                .zip(counts.iter().map(|it| it.parse().unwrap()))
                .collect::<BTreeMap<_, u32>>(),
            expected
        );
        assert!(
            !captures(r#"href="(/turn\?[^"]*)""#, &visitor.page("/turns"))
                .iter()
                .any(|url| visitor.get(&url.replace("&amp;", "&")).status != 200)
        );
    }
}

#[test]
fn a_search_marks_its_matches_and_says_how_it_was_read() {
    let bench = ledger("");
    bench.ok(&format!(
        "append message --sender al --room ops --body '{} see /etc/hosts'",
        "word ".repeat(200)
    ));
    run_all(
        &bench,
        &[
            "append message --sender etc --body '[erased]'",
            "append message --sender al --body gone",
            "erase --seq 5 --reason r",
        ],
    );
    let (_site, operator) = as_operator(&bench);
    let page = operator.page("/timeline?q=%2Fetc%2F&until=2014");
    assert_eq!(captures("<mark><bdi>(.*?)<", &page), ["etc"]);
    assert!(
        ["is the pattern etc", "not including, event 2014"]
            .iter()
            .all(|it| words(&page).contains(it))
    );
    assert_eq!(listed(&operator, "room=ops"), [3].into());
    assert!(!operator.page("/timeline?sender=etc").contains("text erased"));
    assert!(operator.page("/timeline?sender=al").contains("text erased"));
}

#[test]
fn the_overview_and_the_mail_show_all_that_waits() {
    let bench = ledger("");
    run_all(
        &bench,
        &[
            "agent add ada",
            "agent add bo",
            "agent add cy",
            "msg bo --from ada --subject first --body b",
        ],
    );
    let reply = bench.ok("msg --reply-to msg_9 --from bo --body r --json").json()["id"].clone();
    run_all(
        &bench,
        &[
            "turn next --agent bo",
            "inbox add --agent cy --origin mail --from x --body outside",
            "turn next --agent cy",
            "append note --topic later --data 1 --now 2026-03-06T00:00:00Z",
        ],
    );
    let (_site, operator) = as_operator(&bench);
    let overview = words(&operator.page("/"));
    assert!(
        overview.contains("msg_9 needs a retry") && overview.contains("for cy interrupted"),
        "{overview}"
    );
    assert!(
        operator.page("/mail?only=held").contains("msg_9")
            && !operator.page("/mail?only=overdue").contains("msg_9")
    );
    assert!(
        operator.page(&format!("/mail?thread={}", reply.as_str().unwrap())).contains("2 messages")
    );
}

#[test]
fn delegations_say_what_happened_and_what_is_suspended() {
    let bench = ledger("");
    run_all(&bench, &["append message --sender al --body '@loom_concierge you can render'"]);
    let (_site, operator) = as_operator(&bench);
    let decide = |id: &str, by, choice, scope| {
        let answer = operator.post(
            "/delegations",
            &[("id", id), ("by", by), ("do", choice), ("mode", "per_action"), ("scope", scope)],
        );
        answer.header("location").map(|url| {
            captures(r#"(?s)class="notice (.*?)</div></div>"#, &operator.page(url)).concat()
        })
    };
    assert_eq!(decide("grant-3", "al", "commit", "docs, blog"), None);
    decide("grant-3", "al", "commit", "");
    (0..7).for_each(|number| {
        drop(bench.run(&format!("delegation authorize initiate_render --action act{number}")))
    });
    let card = bench.ok("delegation cards --json").json()[0]["id"].as_str().unwrap().to_owned();
    for _ in 0..2 {
        let receipt = decide(&card, "al", "approve", "").unwrap();
        assert!(
            receipt.contains("good\"") && receipt.contains("entered by token:operator"),
            "{receipt}"
        );
    }
    assert!(decide(&card, "bo", "approve", "").unwrap().contains("al approved"));
    let history =
        captures(r#"(?s)class="history">(.*?)</ol>"#, &operator.page("/delegations")).concat();
    assert!((0..7).all(|number| history.contains(&format!("act{number}"))));
    assert!(words(&operator.page("/")).contains("act6"));

    bench.write(
        "less.toml",
        "concierge.allowedSenders = ['al']\ndelegation.capabilities.other = ['sing']",
    );
    bench.ok("policy apply less.toml");
    let page = operator.page("/delegations");
    assert!(page.contains("Nothing is committed") && !page.contains("value=\"approve\""));
}

#[test]
fn long_histories_long_policies_and_stray_slashes_are_told_truly() {
    let bench = ledger("concierge.maxTurnsPerDay = 500");
    bench.write("old.csv", "sender,body,at\nal,hello,2014-05-06T07:08:09Z\n");
    bench.ok("import old.csv");
    let (agent, (site, operator)) = (token(&bench, "agent"), as_operator(&bench));
    let agent = site.visitor().with("Authorization", &format!("Bearer {agent}"));
    for turn in 0..105 {
        let body = json!({"begin_turn": true, "turn": format!("t{turn}")}).to_string();
        assert_eq!(agent.send("POST", "/v1/concierge/budget", &body).status, 200);
    }
    bench.run("concierge relay --turn t104 --verb status --sender al --body x");
    bench.run("concierge relay --turn t103 --verb status --sender al --body x");
    let turns = operator.page("/turns");
    assert_eq!(
        (turns.matches("origin-not-recorded").count(), turns.matches(">t103<").count()),
        (2, 1)
    );
    assert!(words(&operator.page("/diff?from=20")).contains("older rows"));
    assert!(!bench.run("diff 20").stdout.contains("- /turns"));
    assert!(
        words(&operator.page("/event?seq=3"))
            .contains("Sent 2014-05-06 07:08:09 · Imported 2026-03-04")
    );

    assert_eq!(operator.get("/delegations/").header("location"), Some("/delegations"));
    let short = operator.post("/what-if", &[("policy", "secrets.mask = false")]);
    assert!(
        words(&operator.page(short.header("location").unwrap()))
            .contains("concierge.maxTurnsPerDay")
    );
    let long = operator.post("/what-if", &[("policy", &format!("#{}", "x".repeat(70_000)))]);
    assert!(long.status == 200 && long.body.contains("takes its default"));
}

#[test]
fn every_page_and_file_of_a_ledger_that_does_not_verify_says_so() {
    let bench = ledger("");
    run_all(
        &bench,
        &["concierge budget --begin-turn --turn t1", "append message --sender al --body hello"],
    );
    bench.ok("export -o honest.jsonl");
    // The last message gets other words and a fresh hash, and keeps its reading.
    let export = std::fs::read_to_string(bench.dir().join("honest.jsonl")).unwrap();
    let lines: Vec<Value> = export.lines().rev().map(|line| line.parse().unwrap()).collect();
    let bytes = |value: &Value| hex::decode(value.as_str().unwrap()).unwrap();
    let digest = |prefix: &Value, rest: &[u8]| {
        blake3::hash(&[&bytes(prefix), rest].concat()).to_hex().to_string()
    };
    let commitment = |words: &str| digest(&lines[1]["texts"][0]["salt"], words.as_bytes());
    let forged =
        export.replace(&commitment("hello"), &commitment("stop")).replace("\"hello\"", "\"stop\"");
    let last: Value = forged.lines().nth_back(1).unwrap().parse().unwrap();
    let hash = digest(&lines[2]["hash"], &bytes(&last["raw"]));
    bench.write("forged.jsonl", forged.replace(last["hash"].as_str().unwrap(), &hash));

    for (export, is_forged) in [("honest.jsonl", false), ("forged.jsonl", true)] {
        let (_site, visitor) = ui(&bench, export);
        let settled = |path| {
            std::iter::repeat_with(|| visitor.page(path))
                .find(|it| !it.contains("not verified yet") && !it.contains("Verifying"))
        };
        bench.run(&format!("replay --turn t1 --html t1.html --ledger {export}"));
        let file = std::fs::read_to_string(bench.dir().join("t1.html")).unwrap();
        for page in VIEWS.into_iter().flat_map(settled).chain([file]) {
            assert_eq!(page.contains("The ledger does not verify"), is_forged, "{page}");
        }
    }
}
