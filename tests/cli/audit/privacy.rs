//! A ledger, and each file made from it, is private to its owner.

use std::{os::unix::process::CommandExt, process::Command};

use super::*;

fn mode(path: PathBuf) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_new_ledger_is_private_and_git_ignores_it() {
    let bench = demo();
    fs::create_dir(bench.dir().join("made-before")).unwrap();
    bench.ok("init --ledger made-before");
    bench.ok("export --output backup.jsonl");
    bench.ok("restore backup.jsonl --ledger deep/restored");
    bench.ok("repair --output repaired");
    for ledger in [LEDGER, "made-before", "deep/restored", "repaired"] {
        assert_eq!(mode(bench.dir().join(ledger)), 0o700, "{ledger}");
    }
    let git = |line: &str| {
        Ran::from(
            Command::new("git").args(line.split(' ')).current_dir(bench.dir()).output().unwrap(),
        )
    };
    assert_eq!((git("init -q").code, git("add -A").code), (0, 0));
    assert_eq!(git("ls-files").stdout, "backup.jsonl\n");

    assert!(!bench.run("doctor").stdout.contains("signing key"));
    fs::remove_file(bench.dir().join(".weftlog/.gitignore")).unwrap();
    assert!(bench.run("doctor").stdout.contains("git would commit the ledger and its signing key"));
}

#[test]
fn a_reader_needs_none_of_the_owners_secrets() {
    let bench = demo();
    bench.ok("token create --role agent");
    let expected = bench.ok("query").stdout;
    let (ledger, closed) = (bench.dir().join(LEDGER), fs::Permissions::from_mode(0o000));
    bench.write(".weftlog/serve.lock", "");
    for secret in ["tokens.json", "signing.key", "serve.lock"] {
        fs::set_permissions(ledger.join(secret), closed.clone()).unwrap();
    }
    fs::set_permissions(bench.dir(), fs::Permissions::from_mode(0o755)).unwrap();
    fs::set_permissions(&ledger, fs::Permissions::from_mode(0o555)).unwrap();
    // The build's directory may be closed to other users.
    let binary = bench.dir().join("weftlog");
    fs::copy(env!("CARGO_BIN_EXE_weftlog"), &binary).unwrap();
    let mut query = Command::new(binary);
    query.args(["query", "--ledger", LEDGER]).current_dir(bench.dir());
    if nix::unistd::getuid().is_root() {
        query.uid(65534).gid(65534);
    }
    // A process that another test is starting can hold the new file open for a moment.
    let is_busy = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::ExecutableFileBusy;
    let ran = std::iter::repeat_with(|| query.output()).find(|it| !it.as_ref().is_err_and(is_busy));
    fs::set_permissions(&ledger, fs::Permissions::from_mode(0o700)).unwrap();
    let ran = Ran::from(ran.unwrap().unwrap());
    assert_eq!((ran.code, ran.stderr.as_str(), &ran.stdout), (0, "", &expected));
}

#[test]
fn a_page_is_private_and_replaces_nothing_that_was_read() {
    let bench = demo();
    bench.ok("export --output export.jsonl");
    bench.write("policy.toml", bench.ok("policy show").stdout);
    std::os::unix::fs::symlink(".weftlog/signing.key", bench.dir().join("link")).unwrap();
    let kept = || {
        ["export.jsonl", "policy.toml", ".weftlog/signing.key"]
            .map(|name| fs::read(bench.dir().join(name)).unwrap())
    };
    let before = kept();
    for (flags, cause) in [
        ("--ledger export.jsonl --html ./export.jsonl", "within the ledger"),
        ("--html .weftlog/signing.key", "within the ledger"),
        ("--ledger export.jsonl --html .weftlog/signing.key", "within the ledger"),
        ("--html link", "within the ledger"),
        ("--policy policy.toml --html ./policy.toml", "would overwrite"),
    ] {
        assert_says(&bench.run(&format!("replay --turn t1 {flags}")), 2, cause);
    }
    assert!(kept() == before);
    let page = bench.write("t1.html", "an earlier page");
    bench.ok("replay --turn t1 --html t1.html");
    assert!(fs::read_to_string(&page).unwrap().contains("<html"));
    assert_eq!(mode(page), 0o600);
}
