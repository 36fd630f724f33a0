use super::*;

/// `«…»` marks what must be masked. The rest must stay.
#[rustfmt::skip]
const MARKED: &[&str] = &[
    "curl -H 'Authorization: Bearer «abc.def»' host", "authorization: Basic «dXNlcjpwYXNz»",
    "send Bearer «a1b2c3d4e5» with it", "X-Api-Key: «abcdef»", "DB_PASSWORD=«hunter2» ./run",
    "AWS_SECRET_ACCESS_KEY=«abc/def+ghi»", "export PGPASSWORD='«two words»'; psql", "token=«abc»",
    r#"password = "«a \"b\" c»" # note"#, "MYSQL_PWD=«a&b;c»", "Server=a;Password=«pässwörd»;Port=1",
    "mysql --password «hunter2» -h db", "login --api-key=«abc» now", "cli --token \"«a b»\"",
    r#"["--password", "«hunter2»", "-v"]"#, r#"{"user":"a","password":"«x\\»","n":1}"#,
    r#"{"apiKey": ["«a»", "«b»"]}"#, r#"{"Authorization":"Bearer «abc»"}"#, "{'secret': '«x»'}",
    r#"env["API_TOKEN"] = "«abc»""#, "db:\n  password: «two words» # note\n  host: a",
    "password: «hunter»", "my password: «hunter2» ok?", "secret: |\n  «one\n  two»\nnext: 1",
    "postgres://app:«p@ss:w0rd»@db:5432/app", "redis://:«abc»@db", "https://x-access-token:«abc»@host/a",
    "https://host/a?access_token=«abc%20d»&page=2", "https://host/?sig=«0123456789abcdefghijk»#top",
    "API key: «abcd1234»", "**Password:** «hunter2»", "curl -u bob:«hunter2» host",
    "host: a\npassword: «correct horse battery»",
    "\x1b[3mtoken\x1b[0m\x1b[2m=\x1b[0m«abc» sent",
];

#[rustfmt::skip]
const HARMLESS: &[&str] = &[
    "", "commit 0123456789abcdef0123456789abcdef01234567", "cancel sweep-20260101-120000-ab12cd",
    "confirm 00aa2d035689", "weftlog_events_total 12", "max_tokens=4096", "the password is wrong", "token_count: 12",
    "Password: it keeps asking me for one", "use the --password option", "psql --no-password db",
    "cat: /etc/passwd: Permission denied", "passwd: password updated successfully", "PWD=/home/a",
    "--- PASS: TestToken (0.00s)", "ALL=(ALL) NOPASSWD: ALL", "token::Kind", "if token == other",
    "TOKEN=$GH_TOKEN", "token: ${{ secrets.TOKEN }}", "password=<password>", "the bearer of bad news",
    "set `password=` and then `x`", "docker run -u 1000:1000 app", "test_token: PASSED",
    "Bearer authentication", "sk-learn-is-a-library-for-python", "task-0123456789abcdefghijklmn",
    "http://host:8080/a@b", "ssh://git@host:22/a", "unexpected token: foo", "https://host/?key=name",
    r#"{"password":null,"token":true,"prompt":"password=","next":"x"}"#,
];

fn check(marked: &str) {
    let text = marked.replace(['«', '»'], "");
    let parts = marked.split(['«', '»']).enumerate();
    let expected: String =
        parts.map(|(n, part)| if n % 2 == 0 { part } else { REDACTED }).collect();
    assert_eq!(mask(&text), expected);
    assert!(matches!(mask(&expected), Cow::Borrowed(_)), "{expected}");
}

fn json(text: &str) -> String {
    serde_json::json!({ "text": text, "next": 1 }).to_string()
}

#[test]
fn only_the_value_is_masked() {
    MARKED.iter().chain(HARMLESS).for_each(|marked| check(marked));
}

#[test]
fn tokens_are_known_by_shape() {
    let body = "aB3".repeat(14);
    for prefix in [
        "ghp_",
        "github_pat_",
        "glpat-",
        "xoxb-1-",
        "AIza",
        "ya29.",
        "sk-proj-",
        "sk-ant-api03-",
        "hf_",
        "gsk_",
        "xai-",
    ] {
        check(&format!("use «{prefix}{body}». Then go"));
        check(&json(&format!("a\n«{prefix}{body}»\nb")));
    }
    check(&format!("«{}»", crate::engine::new_secret().unwrap()));
    let (signing, verifier) = signed_note::generate_key(&mut rand_core::OsRng, "weftlog/00aa");
    check(&format!("«{signing}» goes with {verifier}"));
    check(&format!("id «{}{}»,", "AKIA", "AB23".repeat(4)));
    check(&format!("«{0}{body}.{0}{body}.{body}» expired", "eyJ"));
    check(&format!("<https://hooks.{}.com/«services/T01/B01/{body}»>", "slack"));
}

#[test]
fn a_private_key_is_masked_with_or_without_its_end() {
    let [begin, end] =
        ["BEGIN", "END"].map(|word| format!("-----{word} RSA {} KEY-----", "PRIVATE"));
    let line = "aB3/".repeat(16);
    for marked in [
        format!("here:\n{begin}\n«{line}\nab==»\n{end}\nthanks"),
        format!("{begin}\n«Proc-Type: 4,ENCRYPTED\n\n{line}\nab»\nand that is all"),
        format!("{begin} «{line} {line}» is what I have"),
        format!("[\"{begin}\", \"«{line}»\", \"«ab==»\", \"{end}\"]"),
        format!("PRIVATE_KEY={begin}\n«{line}»\n{end}"),
        format!("PRIVATE_KEY=\"{begin}\n«{line}»\n{end}\""),
        format!("it starts with {begin} and ends with {end}"),
    ] {
        check(&marked);
        check(&json(&marked));
    }
}

#[test]
fn nested_json_is_masked_at_every_depth() {
    let mut text =
        r#"{"password":"a\"b\\","token":1234,"cmd":"x --secret 'c d' token=e"}"#.to_owned();
    let mut masked = r#"{"password":"[redacted]","token":"[redacted]","cmd":"x --secret '[redacted]' token=[redacted]"}"#.to_owned();
    for _ in 0..4 {
        assert_eq!(mask(&text), masked);
        (text, masked) = (json(&text), json(&masked));
    }
}

#[test]
fn any_mixture_settles_and_stays_json() {
    let key = format!("-----BEGIN {} KEY-----", "PRIVATE");
    #[rustfmt::skip]
    let pieces = [
        "password", "a_token", "--token", "=", ":", ": ", " ", "\"", "'", "\\", "\n", ",", "}", "]", "[", "é",
        "a://", "@", "?", "&", "Bearer ", "sk-", "eyJ", ".", "aB3aB3aB3aB3aB3aB3aB3", "1", "|", "/", "\x1b[0m",
        REDACTED, &key, "-----END", " -u ", "api key", "`", "** ",
    ];
    let mut random = 1_u64;
    let mut piece = || {
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        pieces[(random >> 33) as usize % pieces.len()]
    };
    for round in 0..10_000 {
        let [text, other]: [String; 2] =
            [(); 2].map(|()| (0..round % 14).map(|_| piece()).collect());
        let masked = mask(&text);
        assert_eq!(mask(&masked), masked);
        let object = serde_json::json!({ "a": [text, other], &text: other, "b": json(&text) });
        for document in [object.to_string(), format!("{object:#}")] {
            let masked = mask(&document);
            assert!(
                serde_json::from_str::<serde_json::Value>(&masked).is_ok(),
                "{document}\n{masked}"
            );
        }
    }
}

#[test]
fn the_last_word_of_a_name_decides() {
    for name in ["password", "DB_PASS", "clientSecret", "X-Api-Key", "access_token", "password2"] {
        assert!(names::is_secret(name.as_bytes()), "{name}");
    }
    for name in ["", "key", "max_tokens", "nonce", "bypass", "token_id", "nextPageToken", "é"] {
        assert!(!names::is_secret(name.as_bytes()), "{name}");
    }
}
