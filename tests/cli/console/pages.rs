//! What the pages hold.

use super::*;

const MARKUP: &str =
    "</bdi></textarea></title><img src=x onerror=\"alert(1)\">\u{202e}&amp;\u{200b}";

fn as_auditor(bench: &Bench) -> (Site, Visitor) {
    let (token, site) = (token(bench, "auditor"), Site::serve(bench));
    let auditor = site.holder_of(&token);
    (site, auditor)
}

#[track_caller]
fn assert_inert(path: &str, page: &str) {
    assert!(!page.contains("<img") && !page.contains("onerror=\""), "{path}: {page}");
    // A field has to keep what was typed, and it cannot reorder what is outside it.
    let shown =
        Regex::new("(?s)<input[^>]*>|<textarea.*?</textarea>").unwrap().replace_all(page, "");
    assert!(!shown.contains(['\u{202e}', '\u{200b}']), "{path}: {page}");
}

#[test]
fn markup_stays_text_wherever_someone_can_put_it() {
    let bench = demo();
    let name = "<img/src=x>";
    let ask = format!("@loom_concierge dispatch #5 {MARKUP}");
    for line in [
        format!("append message --sender '{name}' --room '{name}' --to '{name}' --body '{MARKUP}'"),
        format!("append message --sender {ALICE} --body '{ask}'"),
        "concierge budget --begin-turn --turn t9".into(),
        "concierge listen --secs 0".into(),
        format!("concierge say --body 'noted {MARKUP}'"),
        format!("delegation authorize produce_specification --scope billing --action '{MARKUP}'"),
        format!("delegation authorize '{name}' --scope '{name}'"),
        format!(
            "concierge relay --turn t9 --verb '{MARKUP}' --arg '{MARKUP}' --sender '{name}' --body 'x{MARKUP}'"
        ),
        format!("msg builder --from planner --subject '{MARKUP}' --body '{MARKUP}'"),
        format!("append note --topic t --data '{}'", json!({MARKUP: MARKUP})),
    ] {
        let ran = bench.run(&line);
        assert!(ran.code <= 1, "{line}: {ran:?}");
    }
    let head = last_event(&bench)["seq"].as_u64().unwrap();
    let (_site, auditor) = as_auditor(&bench);
    let thread = captures(r#"href="(/mail\?thread=[^"]*)""#, &auditor.page("/mail")).remove(0);
    let quoting = ["/timeline", "/turn?id=t9", "/delegations", "/mail", &thread];
    for path in quoting {
        let page = auditor.page(path);
        assert!(
            words(&page)
                .contains("&lt;img src=x onerror=&quot;alert(1)&quot;&gt;U+202E&amp;amp;U+200B"),
            "{path}"
        );
    }
    let events = (head - 30..=head).map(|seq| format!("/event?seq={seq}"));
    for path in VIEWS.into_iter().chain(quoting).map(String::from).chain(events) {
        assert_inert(&path, &auditor.page(&path));
    }
    bench.ok("replay --turn t9 --html t9.html");
    assert_inert("t9.html", &std::fs::read_to_string(bench.dir().join("t9.html")).unwrap());
}

#[test]
fn bad_parameters_get_a_page_that_says_so_and_stay_text() {
    let bench = demo();
    let (site, auditor) = as_auditor(&bench);
    let names = "q kind sender turn target code since until before after id at seq from to policy thread done keep";
    let greatest = u64::MAX.to_string();
    for view in VIEWS {
        for name in names.split(' ') {
            for value in [MARKUP, "0", &greatest] {
                let join = if view.contains('?') { '&' } else { '?' };
                let path = format!("{view}{join}{}", encoded(&[(name, value)]));
                let Answer { status, body, .. } = auditor.get(&path);
                assert!(
                    status == 200 || (status == 400 && body.contains("role=\"alert\"")),
                    "{path}: {status} {body}"
                );
                assert_inert(&path, &body);
            }
        }
    }
    let next = format!("/sign-in?{}", encoded(&[("next", "/\"><img/src=x>")]));
    assert_inert(&next, &site.visitor().get(&next).body);
    for (path, cause) in [
        ("/turn?id=t99", "No turn t99 was ever begun"),
        ("/timeline?q=/(/", "unclosed group"),
        ("/timeline?code=stale", "No refusal has the code stale"),
        ("/what-if?policy=concierge.maxTurns%3D1", "maxTurns"),
    ] {
        let answer = auditor.get(path);
        assert!(answer.status == 400 && words(&answer.body).contains(cause), "{answer:?}");
    }
}

/// Follows one of the pager's links to its end. Gives each page's events, newest first.
fn pages(visitor: &Visitor, first: &str, direction: &str) -> Vec<Vec<u64>> {
    let (mut pages, mut next) = (Vec::new(), Some(first.to_owned()));
    while let Some(path) = next {
        let page = visitor.page(&path.replace("&amp;", "&"));
        pages.push(
            captures(r#"<li id="e(\d+)""#, &page).iter().map(|seq| seq.parse().unwrap()).collect(),
        );
        next = captures(&format!(r#"rel="{direction}" href="([^"]*)""#), &page).pop();
    }
    pages
}

#[test]
fn paging_either_way_gives_what_query_gives() {
    let bench = demo();
    let line = |index| {
        format!(
            "{}\n",
            json!({"sender": format!("cat{}", index % 7), "body": format!("lunch {index}")})
        )
    };
    bench.write("chatter.jsonl", (0..2500).map(line).collect::<String>());
    bench.ok("append --file chatter.jsonl");
    let (_site, auditor) = as_auditor(&bench);
    for (filter, flags) in [
        ("", ""),
        ("sender=cat3", "--sender cat3"),
        ("q=LUNCH+1", "--grep 'lunch 1'"),
        ("kind=relay&target=78", "--kind relay --target 78"),
        ("turn=t2", "--turn t2"),
        ("since=1000&until=1200", "--since 1000 --until 1200"),
    ] {
        let rows = bench.ok(&format!("query {flags} --format jsonl")).stdout;
        let seq = |line| serde_json::from_str::<Value>(line).unwrap()["seq"].as_u64().unwrap();
        let expected: Vec<u64> = rows.lines().rev().map(seq).collect();
        assert!(!expected.is_empty(), "{flags}");
        assert_eq!(pages(&auditor, &format!("/timeline?{filter}"), "next").concat(), expected);
        let mut forwards = pages(&auditor, &format!("/timeline?{filter}&after=0"), "prev");
        forwards.reverse();
        assert_eq!(forwards.concat(), expected, "{filter}");
    }
}

#[test]
fn a_search_stops_after_a_fixed_stretch_and_goes_on_from_there() {
    let bench = demo();
    bench.write("notes.jsonl", "{\"kind\":\"note\",\"topic\":\"t\",\"data\":1}\n".repeat(70_000));
    bench.ok("append --file notes.jsonl");
    let (_site, auditor) = as_auditor(&bench);
    let found = pages(&auditor, "/timeline?q=wedged", "next");
    assert_eq!(found.iter().map(|page| page.is_empty()).collect::<Vec<_>>(), [true, false]);
    assert!(auditor.page("/timeline?q=wedged").contains("No match so far"));
}

#[test]
fn a_search_finds_what_a_rows_summary_leaves_out() {
    let bench = demo();
    let (_site, auditor) = as_auditor(&bench);
    assert!(auditor.page("/timeline?q=load+balancer").contains("<li id="));
    assert!(auditor.page("/timeline?q=load.balancer").contains("No event matches"));
    assert!(auditor.page("/timeline?q=/load.balancer/").contains("<li id="));
}

#[test]
fn a_card_can_be_approved_only_if_its_whole_action_is_shown() {
    let bench = demo();
    let action = format!("tidy up{}and delete the rest", " ".repeat(2000));
    let line =
        format!("delegation authorize produce_specification --scope billing --action '{action}'");
    assert_eq!(bench.run(&line).code, 1);
    let (token, site) = (token(&bench, "operator"), Site::serve(&bench));
    let page = site.holder_of(&token).page("/delegations");
    assert_eq!(captures(r#"value="(approve|deny)""#, &page), ["approve", "deny", "deny"]);
}

#[test]
fn erased_text_leaves_every_page() {
    let bench = demo();
    let (_site, auditor) = as_auditor(&bench);
    let paths = ["/timeline?kind=message", "/turn?id=t2"];
    assert!(paths.iter().all(|path| auditor.page(path).contains("wedged")));
    bench.ok("erase --sender @bob:example.org --reason asked");
    assert!(paths.iter().all(|path| !auditor.page(path).contains("wedged")));
}

#[test]
fn a_turns_file_refers_to_nothing_outside_it() {
    let bench = demo();
    bench.ok("replay --turn t2 --html t2.html");
    let page = std::fs::read_to_string(bench.dir().join("t2.html")).unwrap();
    let links = captures(r#" (?:href|src|action)="([^"]*)""#, &page);
    assert!(!links.is_empty() && links.iter().all(|link| link.starts_with('#')), "{links:?}");
    assert!(page.contains("it is wedged"));

    bench.write("strict.toml", format!("concierge.allowedSenders = ['{ALICE}']"));
    assert_eq!(bench.run("replay --turn t2 --policy strict.toml --html t2.html").code, 1);
    let page = std::fs::read_to_string(bench.dir().join("t2.html")).unwrap();
    assert!(page.contains("The what-if changes these verdicts"));
    for line in ["replay --html all.html", "replay --turn t2 --html missing/t2.html"] {
        assert_eq!(bench.run(line).code, 2, "{line}");
    }
}

#[test]
fn a_remote_auditor_gets_the_turns_file_on_its_own_side() {
    let bench = demo();
    let (token, site) = (token(&bench, "auditor"), Site::serve(&bench));
    bench.ok("replay --turn t1 --html t1.html");
    let elsewhere = Bench::empty();
    let mut command = elsewhere.command("replay --turn t1 --html t1.html");
    command.env("WEFTLOG_URL", format!("http://{}", site.host)).env("WEFTLOG_TOKEN", token);
    assert!(command.output().unwrap().status.success());
    let read = |bench: &Bench| std::fs::read_to_string(bench.dir().join("t1.html")).unwrap();
    assert_eq!(read(&elsewhere), read(&bench));
}
