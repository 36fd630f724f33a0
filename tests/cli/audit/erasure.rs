//! After `erase`, the text is nowhere and all else holds.

use std::{io::Read, process::Stdio, time::Duration};

use memchr::memmem;

use super::*;

const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

fn is_in_a_file(dir: &Path, bytes: &[u8]) -> bool {
    tree(dir).values().flatten().any(|file| memmem::find(file, bytes).is_some())
}

/// The first bytes of each compressed value that holds `secret`. Values are stored in chunks,
/// so they are joined through sled first.
fn frames_holding(ledger: &Path, secret: &str) -> Vec<Vec<u8>> {
    let copy = tempfile::tempdir().unwrap();
    copy_dir(&ledger.join("store/sled"), copy.path());
    let database = sled::open(copy.path()).unwrap();
    let values: Vec<u8> = database.iter().values().flat_map(|it| it.unwrap().to_vec()).collect();
    let holds = |start: &usize| {
        let mut plain = Vec::new();
        let decoder = zstd::Decoder::new(&values[*start..]).unwrap();
        decoder.single_frame().read_to_end(&mut plain).ok();
        memmem::find(&plain, secret.as_bytes()).is_some()
    };
    let starts = memmem::find_iter(&values, &ZSTD_MAGIC).filter(holds);
    starts.map(|start| values[start..start + 64].to_vec()).collect()
}

/// Runs `erase`, and checks that each secret was in the ledger and is now in no form.
fn erase(bench: &Bench, arguments: &str, secrets: &[&str]) -> Value {
    let ledger = bench.dir().join(LEDGER);
    let mut traces: Vec<Vec<u8>> = Vec::new();
    for secret in secrets {
        let forms = [frames_holding(&ledger, secret), vec![secret.as_bytes().to_vec()]].concat();
        assert!(forms.iter().any(|form| is_in_a_file(&ledger, form)), "{secret} was not there");
        traces.extend(forms);
    }
    let answer = bench.ok(&format!("erase {arguments} --reason 'a leak' --json")).json();
    assert!(!traces.iter().any(|trace| is_in_a_file(&ledger, trace)));
    assert!(secrets.iter().all(|secret| frames_holding(&ledger, secret).is_empty()));
    answer
}

#[test]
fn erased_text_is_in_no_file_and_all_else_holds() {
    let bench = fresh();
    let keyed = "append message --sender dan --key k1 --json --body";
    bench.ok(&format!("{keyed} 'sealed marzipan'"));
    let sealed = say(&bench, "eve", "sealed quince");
    bench.ok(&approve(&bench, "t1", "dispatch", "42"));
    chatter(&bench, 1100);
    let recent = say(&bench, "eve", "recent medlar");
    let claim = "concierge relay --turn t1 --verb dispatch --arg 7 --sender ann --body x";
    let claimed = head(&bench) + 1;
    bench.run(&format!("{claim} --affirm-sender eve --affirm-body 'claimed damson'"));
    let last = say(&bench, "dan", "recent nougat");
    sign(&bench);
    let (events, state) = (rows(&bench, "query"), bench.ok("show --json").stdout);
    assert_eq!(frames_holding(&bench.dir().join(LEDGER), "sealed quince").len(), 1);

    let by_seq = erase(&bench, &format!("--seq 3,{last}"), &["marzipan", "nougat"]);
    assert_eq!(by_seq["erased"], json!([3, last]));
    let by_sender = erase(&bench, "--sender EVE", &["quince", "medlar", "damson"]);
    assert_eq!(by_sender["erased"], json!([sealed, recent, claimed]));

    let after = rows(&bench, "query");
    assert_eq!(column(&after[..events.len()], "hash"), column(&events, "hash"));
    let changed = events.iter().zip(&after).filter(|(old, new)| old != new);
    let changed: Vec<Value> = changed.map(|(old, _)| old["seq"].clone()).collect();
    assert_eq!(changed, [3, sealed, recent, claimed, last]);
    assert_eq!(bench.ok("show --json").stdout, state);
    let found = bench.ok("verify --checkpoint checkpoint --key key --json").json();
    assert_eq!(
        column(found["erasures"].as_array().unwrap(), "reason"),
        json!(["a leak", "a leak"])
    );
    assert_eq!(found["erasures"][0]["actor"], events[0]["actor"]);
    bench.ok("replay --reread");
    bench.write("proof", bench.ok("prove 3 --checkpoint checkpoint").stdout);
    assert_says(&bench.run("verify --proof proof --key key"), 0, "[not in this proof]");
    bench.ok("export --output out.jsonl");
    bench.ok("verify --checkpoint checkpoint --key key --ledger out.jsonl");

    // Neither a retry nor a second erasure adds an event.
    for body in ["'sealed marzipan'", "other"] {
        bench.ok(&format!("{keyed} {body}"));
    }
    assert_says(&bench.run("erase --sender eve --reason again"), 0, "nothing was changed");
    assert_eq!(head(&bench), after.len() as u64);
}

#[test]
fn erasing_a_post_or_what_it_quotes_removes_the_text_from_both() {
    for (secret, erased_kind) in [("tamarind", "outbox.reported"), ("persimmon", "message")] {
        let bench = fresh();
        let id = say(&bench, "ann", "@loom_daemon dispatch 1");
        bench.ok("outbox next");
        bench.ok(&format!("outbox done {id} --ok --output 'token {secret}'"));
        let holders = rows(&bench, &format!("query --grep {secret}"));
        assert_eq!(column(&holders, "kind"), json!(["outbox.reported", "message"]));
        let seq = &holders.iter().find(|row| row["kind"] == erased_kind).unwrap()["seq"];
        erase(&bench, &format!("--seq {seq}"), &[secret]);
        assert_says(&bench.run(&format!("why {}", holders[1]["seq"])), 0, "[erased]");
        bench.ok("verify");
    }
}

#[test]
fn erasing_a_sender_covers_their_mail_and_inbox_items() {
    let bench = fresh();
    let id = |line: &str| bench.ok(&format!("{line} --json")).json()["id"].to_string();
    bench.ok("agent add Ada");
    bench.ok("agent add bo");
    let request = id("msg bo --from Ada --subject kumquat --body loquat");
    let reply = id(&format!("msg --reply-to {request} --from bo --body 'to keep'"));
    let dropped = id("msg bo --from Ada --subject s --body b");
    bench.ok(&format!("msg resolve {dropped} --from Ada --resolution superseded --reason sapote"));
    let item = id("inbox add Ada --from Cy@example.org --subject feijoa --body rambutan");
    bench.ok(&format!("inbox reply {item} --agent Ada --body longan"));
    let old = json!({"message": {"id": "m", "from": "ada", "to": "bo", "body": "jujube"}});
    bench.write("comms.ndjson", format!("{old}\n"));
    bench.ok("import comms.ndjson");
    let state = bench.ok("show --json").stdout;

    erase(&bench, "--sender cy@example.org", &["feijoa", "rambutan"]);
    erase(&bench, "--sender ada", &["kumquat", "loquat", "sapote", "longan", "jujube"]);
    bench.ok("import comms.ndjson");
    let shown = |line: String| bench.ok(&format!("{line} --json")).json();
    assert_eq!(shown("msg status m".into())["body"], "[erased]");
    assert_eq!(shown(format!("inbox get {item}"))["reply"], "[erased]");
    let kept = shown(format!("msg status {reply}"));
    assert_eq!((&kept["subject"], &kept["body"]), (&json!("Re: [erased]"), &json!("to keep")));
    assert_eq!(bench.ok("show --json").stdout, state);
    assert_says(&bench.run("turn next --agent bo"), 0, "[erased]");
    bench.ok("verify");
}

#[test]
fn it_says_when_a_word_of_the_text_remains_as_a_target() {
    let bench = fresh();
    let (plain, yes) = (say(&bench, "ann", "just talk"), say(&bench, "ann", "yes sweep-x-9"));
    let answer = bench.ok("erase --sender ann --reason r --json").json();
    assert_eq!(
        (&answer["erased"], &answer["targets_remain"]),
        (&json!([plain, yes]), &json!([yes]))
    );
}

#[test]
fn a_bad_erasure_changes_nothing() {
    let bench = fresh();
    say(&bench, "ann", "hi");
    for (arguments, words) in [
        ("--seq 3,4 --reason r", "there is no event 4"),
        ("--seq 3,2 --reason r", "has no text"),
        ("--seq 3 --reason ' '", "`reason` is empty"),
    ] {
        assert_says(&bench.run(&format!("erase {arguments}")), 2, words);
    }
    assert_eq!(column(&rows(&bench, "query --since 3"), "body"), json!(["hi"]));
}

/// Checks that the erasure happened wholly or not at all, and says which.
fn is_erased(bench: &Bench, ledger: &str) -> bool {
    let verify = format!("verify --checkpoint checkpoint --key key --json --ledger {ledger}");
    let is_erased = bench.ok(&verify).json()["erasures"] != json!([]);
    let texts = column(&rows(bench, &format!("query --sender ann --ledger {ledger}")), "body");
    assert_eq!(texts, json!([(!is_erased).then_some("marzipan"), "to keep"]));
    is_erased
}

fn with_a_secret() -> Bench {
    let bench = fresh();
    say(&bench, "ann", "marzipan");
    say(&bench, "ann", "to keep");
    sign(&bench);
    bench
}

#[test]
fn a_crash_at_each_step_of_the_swap_loses_nothing_else() {
    let bench = with_a_secret();
    let path = |name: &str| bench.dir().join(name);
    copy_dir(&path(".weftlog/store"), &path("old"));
    bench.ok("erase --seq 3 --reason r");
    copy_dir(&path(".weftlog/store"), &path("new"));
    let steps: [(&[(&str, &str)], bool); 5] = [
        (&[("old", "store"), ("new/sled", "store.new/sled")], false),
        (&[("old", "store"), ("new", "store.new")], false),
        (&[("old", "store.old"), ("new", "store.new")], true),
        (&[("old", "store.old"), ("new", "store")], true),
        (&[("old/sled", "store.old/sled"), ("new", "store")], true),
    ];
    for (index, (copies, took_effect)) in steps.into_iter().enumerate() {
        let name = format!("step-{index}");
        let ledger = path(&name);
        copy_dir(&path(LEDGER), &ledger);
        fs::remove_dir_all(ledger.join("store")).unwrap();
        copies.iter().for_each(|(from, to)| copy_dir(&path(from), &ledger.join(to)));
        let guard = ReadOnly::make(ledger.clone());
        assert_eq!(is_erased(&bench, &name), took_effect, "{name}, read-only");
        drop(guard);
        assert_eq!(is_erased(&bench, &name), took_effect, "{name}");
        assert_eq!(is_in_a_file(&ledger, b"marzipan"), !took_effect, "{name}");
        bench.ok(&format!("erase --seq 3 --reason r --ledger {name}"));
        assert!(!is_in_a_file(&ledger, b"marzipan"), "{name}");
    }
}

#[test]
fn a_kill_at_any_moment_loses_nothing_else() {
    let bench = with_a_secret();
    for delay_ms in [5, 10, 20, 30, 45, 70] {
        let name = format!("killed-{delay_ms}");
        copy_dir(&bench.dir().join(LEDGER), &bench.dir().join(&name));
        let mut command = bench.command(&format!("erase --seq 3 --reason r --ledger {name}"));
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(Duration::from_millis(delay_ms));
        child.kill().unwrap();
        child.wait().unwrap();
        let is_erased = is_erased(&bench, &name);
        assert_eq!(is_in_a_file(&bench.dir().join(name), b"marzipan"), !is_erased);
    }
}
