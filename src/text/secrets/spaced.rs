//! Secrets with only a space after their name: in netrc, SQL and settings, and after a program's
//! short flag.

use memchr::memmem;

use super::{
    Secret, before, byte,
    fields::{is_name_byte, quoted, word},
    is_blank, is_one_of, names, rest, run, run_back,
    values::{self, Quote},
};

/// How far before a password its program or its `machine` may be.
const CONTEXT_BYTES_MAX: usize = 200;

/// A flag, whether its value is joined to it, and the programs for which that is a password.
#[rustfmt::skip]
const FLAGS: &[(u8, bool, &[&str])] = &[
    (b'p', true, &["mysql", "mysqldump", "mysqladmin", "mariadb", "mariadb-dump", "7z", "sshpass"]),
    (b'p', false, &["sshpass", "login", "mongo", "mongosh", "mongodump", "mongorestore", "cqlsh"]),
    (b'P', false, &["zip", "unzip", "sqlcmd", "bcp", "ipmitool", "mosquitto_pub", "mosquitto_sub"]),
    (b'a', false, &["redis-cli", "valkey-cli"]),
    (b'w', false, &["ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami"]),
    (b'k', false, &["openssl"]),
];

/// Whether a secret's name could end here. This is asked at every space, so it is only a sieve.
pub(super) fn may_end_name(text: &[u8], at: usize) -> bool {
    let [.., first, second, third] = text[..at] else { return false };
    let ending = [first | 0x20, second | 0x20, third | 0x20];
    matches!(&ending, b"ord" | b"swd" | b"ase" | b"ken" | b"ret" | b"key" | b"ass" | b" by")
}

/// `NAME value`, with the first space at `at`.
pub(super) fn after_name(text: &[u8], at: usize, found: &mut Vec<Secret>) -> Option<()> {
    let name_start = run_back(text, at, is_name_byte);
    let name = &text[name_start..at];
    let is_password = names::is_password(name) || names::ends_with(&text[..at], "identifiedby");
    let is_setting = names::is_secret(name) && name.contains(&b'_');
    if !(is_password || is_setting) || before(text, name_start) == b'/' || name.starts_with(b"--") {
        return None;
    }
    let start = run(text, at, is_blank);
    let start = start + if rest(text, start).starts_with(b"is ") { 3 } else { 0 };
    if let Some(quote) = Quote::at(text, start) {
        // In `grep "password " file`, the quote closes.
        let first = start + quote.width();
        let is_opening = byte(text, first) > b' '
            && Quote::at(text, quote.end(text, first)).is_some_and(|it| it.mark == quote.mark)
            && !matches!(before(text, name_start), b'"' | b'\'');
        return is_opening.then(|| _ = quoted(text, start, false, found));
    }
    let context = &text[name_start.saturating_sub(CONTEXT_BYTES_MAX)..name_start];
    let mut earlier = context.split(u8::is_ascii_whitespace).filter(|it| !it.is_empty()).rev();
    let is_netrc = name == b"password"
        && earlier.nth(1) == Some(b"login")
        && earlier.take(2).any(|it| it == b"machine" || it == b"default");
    let is_data = |word: &[u8]| {
        let is_file = b"/.~-([".contains(&word[0])
            || memmem::find(word, b"://").is_some()
            || values::has_extension(word);
        values::is_unwordly(word) && !is_file && !word[..word.len() - 2].contains(&b'=')
    };
    let span = word(text, start, |word| is_netrc || word.len() > 2 && is_data(word))?;
    found.push(span.into());
    Some(())
}

/// `sshpass -p value` or `mysql -pvalue`, with the dash at `at`.
pub(super) fn after_flag(text: &[u8], at: usize, found: &mut Vec<Secret>) -> Option<()> {
    let (letter, start) = (byte(text, at + 1), run(text, at + 2, is_blank));
    let is_joined = start == at + 2;
    let (.., programs) = FLAGS.iter().find(|flag| (flag.0, flag.1) == (letter, is_joined))?;
    let context = &text[at.saturating_sub(CONTEXT_BYTES_MAX)..at];
    let command = context.rsplit(|byte| b";|&\n".contains(byte)).next()?;
    // In `sshpass -p x ssh -p 22`, the second flag is ssh's.
    let mut earlier = command
        .rsplit(|&byte| !is_name_byte(byte))
        .take_while(|it| !is_one_of(it, &["ssh", "scp"]));
    if !earlier.any(|word| is_one_of(word, programs)) || byte(text, start) == b'-' {
        return None;
    }
    if Quote::at(text, start).is_some() {
        return quoted(text, start, false, found).map(drop);
    }
    let is_ports =
        |word: &[u8]| word.contains(&b':') && word.iter().all(|it| b"0123456789.:".contains(it));
    let is_of_find = |word: &[u8]| {
        is_joined && is_one_of(word, &["rint", "rint0", "rintf", "rune", "ath", "erm"])
    };
    word(text, start, |word| !values::is_ordinary(word) && !is_of_find(word) && !is_ports(word))
        .map(|span| found.push(span.into()))
}
