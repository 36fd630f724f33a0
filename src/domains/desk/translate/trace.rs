//! Finds the message in a crash or a compiler's complaint, and tells frames from other lines.

use std::sync::LazyLock;

use regex::Regex;

use super::pattern;

const UNKNOWN: &str = "an unexpected error";

#[rustfmt::skip]
const FRAMES: &[&str] = &[
    // Node, Java and Rust locations
    r"^[ \t]+at .*(?:[[:alpha:]>](?::[0-9]+)+\)?(?: \{| ~?\[.*\])?|\((?:Native Method|Unknown Source|<anonymous>|index [0-9]+)\))$",
    r"^[ \t]+\.\.\. [0-9]+ (?:more|common frames omitted)$",
    // Rust
    r"^ +[0-9]+: +(?:0x[0-9a-f]+ - .*|<.*>::.*|[[:word:]]+::[^ ].*)$",
    r"^stack backtrace:$|^note: .*`RUST_BACKTRACE=",
    // Python
    r#"^ +File ".*", line [0-9]+"#,
    r"^Traceback \(most recent call last\):$",
    // Ruby and PHP
    r"^[ \t]+(?:[0-9]+: )?from .*:[0-9]+:in [`']|^Stack trace:$|^#[0-9]+ (?:\{main\}|.*\.php\([0-9]+\): .*)$",
    // Go
    r"^goroutine [0-9]+ \[.*\]:$|^\t.*\.go:[0-9]+(?: \+0x[0-9a-f]+)?$",
];

static FRAME: LazyLock<Regex> = LazyLock::new(|| pattern(&FRAMES.join("|")));
static THROWN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"^(?:Exception in thread ".*?" |Uncaught )?(?:[[:word:]$]+\.)*([[:word:]$]*(?:Error|Exception|Throwable)(?: \[[[:word:]]+\])?(?::.*)?)$"#,
    )
});
static GO_COMPILER: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^ ]+\.go:[0-9]+:[0-9]+: (.+)"));

type Reader = fn(&[&str]) -> Option<String>;

const READERS: &[Reader] = &[rustc, rust_panic, python, node_or_java, go, ruby_or_php];

/// What went wrong, in the program's own words.
pub(super) fn message(text: &str) -> Option<String> {
    let lines: Vec<_> = text.lines().map(str::trim_end).collect();
    READERS.iter().find_map(|read| read(&lines))
}

pub(super) fn is_frame(line: &str) -> bool {
    FRAME.is_match(line)
}

fn rustc(lines: &[&str]) -> Option<String> {
    let mut errors = lines.iter().enumerate().filter_map(|(index, line)| {
        let (code, message) = line.strip_prefix("error")?.split_once(": ")?;
        let is_located =
            lines.get(index + 1).is_some_and(|next| next.trim_start().starts_with("--> "));
        (code.starts_with("[E") || code.is_empty() && is_located).then_some((index, message))
    });
    let (index, message) = errors.next()?;
    let mut snippet =
        lines[index + 1..].iter().take_while(|line| !line.is_empty() && !line.starts_with("error"));
    let detail = snippet
        .find_map(|line| line.split_once("^ expected "))
        .filter(|_| message == "mismatched types");
    let detail = detail.map(|(_, types)| format!(": expected {types}")).unwrap_or_default();
    Some(match errors.count() {
        0 => format!("{message}{detail}"),
        more => format!("{message}{detail} (and {more} more)"),
    })
}

fn rust_panic(lines: &[&str]) -> Option<String> {
    let index = lines
        .iter()
        .position(|line| line.starts_with("thread '") && line.contains(" panicked at "))?;
    // Before Rust 1.73 the message was quoted on the same line.
    let quoted = lines[index]
        .split_once(" panicked at '")
        .map(|(_, rest)| rest.rsplit_once("', ").map_or(rest, |(message, _)| message));
    let message = quoted.or_else(|| {
        lines.get(index + 1).copied().filter(|line| !line.is_empty() && !is_frame(line))
    });
    let message = message.unwrap_or(UNKNOWN);
    // An `io::Error` prints as a struct whose last field is the part worth reading.
    let os_error = message.split_once("Os { code: ").and_then(|(lead, fields)| {
        Some(format!("{lead}{}", fields.split_once("message: \"")?.1.split('"').next()?))
    });
    let message = os_error.as_deref().unwrap_or(message);
    Some(message.trim_start_matches("called `Result::unwrap()` on an `Err` value: ").into())
}

/// The last exception of a chain is the one that ended the program.
fn python(lines: &[&str]) -> Option<String> {
    let is_location = |line: &&str| line.starts_with("  File \"") && line.contains("\", line ");
    let start = lines.iter().rposition(|line| line.ends_with("Traceback (most recent call last):"));
    let start = start.or_else(|| lines.iter().position(is_location))?;
    let message = lines[start + 1..].iter().find(|line| !line.is_empty() && !line.starts_with(' '));
    Some(message.map_or(UNKNOWN.into(), |line| thrown(line).unwrap_or_else(|| (*line).into())))
}

fn node_or_java(lines: &[&str]) -> Option<String> {
    let frame =
        lines.iter().position(|line| line.trim_start().starts_with("at ") && is_frame(line))?;
    let above = || lines[..frame].iter().rev().map(|line| line.trim());
    let message = above().take(20).find_map(thrown).or_else(|| {
        // Only Node's and Java's frames follow their message directly.
        let line = above().next().filter(|line| !line.is_empty() && !is_frame(lines[frame - 1]))?;
        Some(line.into())
    })?;
    let cause =
        lines[frame..].iter().rev().find_map(|line| thrown(line.strip_prefix("Caused by: ")?));
    Some(match cause {
        Some(cause) if !message.contains(&cause) => format!("{message} (caused by {cause})"),
        _ => message,
    })
}

fn go(lines: &[&str]) -> Option<String> {
    if lines.iter().any(|line| line.starts_with("goroutine ")) {
        let message = lines
            .iter()
            .find_map(|line| line.strip_prefix("panic: ").or(line.strip_prefix("fatal error: ")));
        return message.map(String::from);
    }
    let located = lines.iter().filter(|line| line.contains(".go:"));
    located.filter_map(|line| GO_COMPILER.captures(line)).map(|found| found[1].into()).next()
}

fn ruby_or_php(lines: &[&str]) -> Option<String> {
    static RUBY: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^[^ ]+:[0-9]+:in [`'][^']*': (.+) \(([[:word:]:]+)\)$"));
    static PHP: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"^(?:PHP )?(?:Fatal|Parse) error: +(?:Uncaught )?(.+) in [^ ]+\.php(?::| on line )[0-9]+$",
        )
    });
    let mut located = lines.iter().filter(|line| line.contains(":in ") || line.contains(".php"));
    located.find_map(|line| match RUBY.captures(line) {
        Some(found) => Some(format!("{}: {}", &found[2], &found[1])),
        None => Some(PHP.captures(line)?[1].into()),
    })
}

/// An exception without its package. Its class stays: `KeyError: 'port'` means little without it.
fn thrown(line: &str) -> Option<String> {
    THROWN.captures(line).map(|found| found[1].into())
}
