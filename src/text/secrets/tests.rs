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
    "curl -u 'bob:«hunt er!2»' host", "curl --user \"bob:«hunter2»\" host",
    "host: a\npassword: «correct horse battery»",
    "\x1b[3mtoken\x1b[0m\x1b[2m=\x1b[0m«abc» sent",
    // Terminal codes and chat markup
    "DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=«abc»", "Authorization: \x1b[33mBearer\x1b[0m «abc.def1»",
    "password=«ab\x1b[0mcd» next", r#"{"out":"DB_\u001b[1mPASSWORD\u001b[m=«abc»"}"#,
    "*password*: «hunter2»", "_Password:_ «hunter2»", "`token`: `«hunter22»`", "“password”: “«abc»”",
    "<b>password</b>: <code>«hunter2»</code>", "password\u{a0}=\u{a0}«hunter2»", "password: str = \"«abc»\"",
    "| password | «hunter2» |", "<password>«abc»</password>",
    // A name that is a value
    "env:\n- name: DB_PASSWORD\n  value: «abc»\n- name: PORT\n  value: 80",
    r#"{"ParameterKey":"DbPassword","ParameterValue":"«abc»"}"#, "ParameterKey=DbPassword,ParameterValue=«abc»",
    r#"{"Name":"/db/password","Type":"SecureString","Value":"«abc»"}"#, r#"{"value":"«abc»","name":"API_TOKEN"}"#,
    r#"<add key="ApiKey" value="«abc»"/>"#, r#"["Authorization","Basic «abc»"]"#, "setenv('TOKEN', '«abc123»')",
    "Set-Cookie: sid=«abc»; Path=/; HttpOnly", "curl -H 'Cookie: a=«1»; b=«2»' host",
    // After a space or a flag
    "machine host login ci password «abc»", "machine host\n  login ci\n  password «abc»", "my password is «hunter22»",
    "ALTER USER app WITH PASSWORD '«abc»';", "CREATE USER a IDENTIFIED BY '«abc»'", "requirepass «hunter2»",
    "aws configure set aws_secret_access_key «abc/def1»", "sshpass -p '«abc»' ssh -p 22 host",
    "redis-cli -h db -a «abc» ping", "mysql -u root -p«abc» shop", "docker login -u ci -p «abc» host",
    "keytool -storepass «abc» -list", "curl -su bob:«abc» x", "curl -ubob:«abc» x", "curl --user=bob:«abc» x",
    "curl --proxy-user bob:«abc» x", "&quot;password&quot;: &quot;«abc»&quot;",
    // Longer and weaker names
    "Server=db;Uid=app;Pwd=«abc»;Encrypt=True", "DB_PASSWORD_PROD=«abc»", "GITHUB_TOKEN_BILLING=«abc»",
    "apiKeyStaging: «abc»", "STRIPE_KEY=«q7Lm2xV9pR4tYb8WcZ1k»",
    // Addresses
    "https://api.telegram.org/bot7012345678:«AAHq7Lm2xV9pR4tYb8WcZ1kabcdefghijkl»/getMe",
    "https://«q7Lm2xV9pR4tYb8WcZ1k:x-oauth-basic»@host/a", "https://«4f1c9a7be2d04c38a1b6»@o1.example.org/2",
    "jdbc:oracle:thin:app/«abc»@db", "app:«abc»@tcp(db:3306)/shop",
    "https://chat.example.org/api/webhooks/«123/q7Lm2xV9pR4tYb8WcZ1k» is ours",
    // What a shell would expand stays in sight
    "TOKEN=«abc»$(id) make", "TOKEN=\"«abc»${MORE}\" make", "TOKEN=«abc»$HOME make", "PASSWORD='«pa$WORD»'",
    "password=«Pa$sw0rd»", "TOKEN=\"$(curl -u bob:«hunter2» host)\" make",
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
    "SECRET=`cat key` make", "password: `rm -rf data`", "run --token `reboot`", "TOKEN=<(cat key)",
    "DB_PASSWORD_FILE=/run/secrets/db", "TOKEN_TTL=3600", "password_reset: done", "SORT_KEY=created_at",
    "idempotency_key=q7Lm2xV9pR4tYb8WcZ1k", "SSH_KEY=/home/a/.ssh/id_ed25519", "name: PORT\nvalue: 8080",
    r#"["user","password","email"]"#, r#"["password","token"]"#, "grep password notes2.txt", "grep \"password \" a b",
    "grep \"password=\" a.txt; echo \"ok\"", "docker run mysql -p3306:3306",
    "mkdir -p build", "find / -name mysql -print", "ssh -p 2222 host", "mysql -p shop", "login with password please", "| user | password | host |",
    "https://host/a/webhooks/commit/0123456789abcdef0123456789abcdef01234567", ".git/hooks/pre-commit",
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
        REDACTED, &key, "-----END", " -u ", "api key", "`", "** ", "“", "\x1b", "$(", "name", "value", "Cookie",
        "mysql -p", "hooks/", "@tcp(", "<", ">", "(", "\u{200b}", "*",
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

#[test]
fn a_mask_in_a_command_hides_no_other_command() {
    let key = format!("{0}\n{0}\nab==", "aB3/".repeat(16));
    let pem = |body: &str| {
        format!("echo '-----BEGIN {0} KEY-----\n{body}\n-----END {0} KEY-----'", "PRIVATE")
    };
    for (command, shown) in [
        ("TOKEN=abc;reboot", "TOKEN=[redacted];reboot"),
        ("TOKEN=abc|sh", "TOKEN=[redacted]|sh"),
        ("TOKEN=abc>/etc/hosts", "TOKEN=[redacted]>/etc/hosts"),
        ("TOKEN=abc$cmd make", "TOKEN=[redacted]$cmd make"),
        ("echo password: `evil123`", "echo password: `evil123`"),
        ("db_password: abc rm -rf data", "db_password: [redacted] rm -rf data"),
        ("PASSWORD='pa$word' make", "PASSWORD='[redacted]' make"),
        ("env \"TOKEN=\" rm -rf data \"x\"", "env \"TOKEN=\" rm -rf data \"x\""),
        ("env TOKEN=“a rm -rf data ”", "env TOKEN=“[redacted] rm -rf data ”"),
        ("A=1 DB_TOKEN= reboot", "A=1 DB_TOKEN= reboot"),
        ("rm -rf build/token=a/../../*", "rm -rf build/token=[redacted]/../../*"),
        (&pem(&key), &pem(REDACTED)),
        (&pem("abc\nrm -rf data"), &pem("[redacted]\nrm -rf data")),
    ] {
        assert_eq!(mask_command(command), shown);
    }
}
