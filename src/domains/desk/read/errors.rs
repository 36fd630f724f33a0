//! Sorts an error by who can do something about it, and says so calmly.
//!
//! The answer is made of fixed sentences. The only thing it ever repeats from the error is the name
//! of a missing parameter, so it cannot hold a trace, a path or a secret.

use Class::*;

use crate::domains::desk::reading::ErrorClass as Class;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Explained {
    pub class: Class,
    pub text: String,
}

struct Cause {
    class: Class,
    /// Whole words, matched whatever their case and the punctuation between them.
    signs: &'static [&'static str],
    text: &'static str,
}

const INTERNAL: &str = "Something went wrong on this side. Would you like me to file an issue?";

/// The first match wins, so the specific precedes the general.
#[rustfmt::skip]
const CAUSES: &[Cause] = &[
    Cause {
        class: UserActionable,
        signs: &["enospc", "edquot", "no space left", "disk full", "disk is full", "storage full", "disk quota exceeded"],
        text: "There is no storage space left. Free some, then try again.",
    },
    Cause {
        class: UserActionable,
        signs: &["erofs", "read only file system", "read only filesystem"],
        text: "The file system is read-only. Choose a location that can be written to.",
    },
    Cause {
        class: Recoverable,
        signs: &["too many requests", "rate limit", "rate limited", "http 429", "status 429", "status code 429"],
        text: "The service is limiting requests. Allow it a little time before trying again.",
    },
    Cause {
        class: UserActionable,
        signs: &["unauthorized", "unauthenticated", "authentication failed", "bad credentials", "invalid credentials",
            "invalid api key", "invalid token", "token expired", "token has expired", "login failed", "http 401", "status code 401"],
        text: "The credentials were not accepted. Check them or sign in again.",
    },
    Cause {
        class: UserActionable,
        signs: &["eacces", "eperm", "permission denied", "permission error", "access denied", "access is denied",
            "operation not permitted", "forbidden", "insufficient permission", "insufficient permissions", "http 403", "status code 403"],
        text: "Permission was denied. Check that this account has the access it needs.",
    },
    Cause {
        class: Recoverable,
        signs: &["eai again", "temporary failure"],
        text: "There was a temporary failure. It may clear in a moment.",
    },
    Cause {
        class: UserActionable,
        signs: &["enotfound", "no such host", "unknown host", "name or service not known", "could not resolve host", "failed to lookup address"],
        text: "The host name could not be resolved. Check the address and your network.",
    },
    Cause {
        class: UserActionable,
        signs: &["eaddrinuse", "address already in use", "addr in use"],
        text: "That address is already in use. Stop whatever holds it, or choose another port.",
    },
    Cause {
        class: UserActionable,
        signs: &["command not found", "executable file not found", "no module named", "cannot find module", "module not found", "class not found"],
        text: "A program or module that this needs was not found. Check that it is installed.",
    },
    Cause {
        class: UserActionable,
        signs: &["enoent", "no such file", "file not found", "cannot find the file", "cannot find the path"],
        text: "A file or directory was not found. Check that the path is right and that it exists.",
    },
    Cause {
        class: UserActionable,
        signs: &["eisdir", "enotdir", "is a directory", "not a directory"],
        text: "A path names a file where a directory is needed, or the reverse. Check the path.",
    },
    Cause {
        class: UserActionable,
        signs: &["eexist", "file exists", "already exists"],
        text: "Something of that name already exists. Choose another name, or remove it first.",
    },
    Cause {
        class: UserActionable,
        signs: &["invalid params", "missing required", "required argument", "required arguments", "arguments are required",
            "unexpected argument", "unrecognized arguments", "unknown option", "unknown flag", "invalid value",
            "must be a", "must be an"],
        text: "The request has a missing or invalid value. Check it and send it again.",
    },
    Cause {
        class: Recoverable,
        signs: &["econnrefused", "connection refused", "connect exception"],
        text: "The connection was refused. If that continues, check that the service is running.",
    },
    Cause {
        class: Recoverable,
        signs: &["econnreset", "econnaborted", "epipe", "ehostunreach", "enetunreach", "enetdown", "connection reset", "connection aborted",
            "connection closed", "connection error", "broken pipe", "socket hang up", "network is unreachable", "network unreachable",
            "host unreachable", "no route to host"],
        text: "The connection failed. If that continues, check your network.",
    },
    Cause {
        class: Recoverable,
        signs: &["etimedout", "timed out", "timeout", "deadline exceeded", "its time limit"],
        text: "The operation timed out. Check whether it took effect before repeating it.",
    },
    Cause {
        class: Recoverable,
        signs: &["eagain", "ebusy", "eintr", "ewouldblock", "would block", "temporarily unavailable", "resource busy", "database is locked",
            "interrupted system call", "service unavailable", "bad gateway", "overloaded", "http 502", "http 503", "status code 502", "status code 503"],
        text: "Something that this needs is busy or unavailable. It may clear in a moment.",
    },
    Cause {
        class: UserActionable,
        signs: &["not found", "does not exist", "http 404", "status code 404"],
        text: "Something that this needs was not found. Check the name and that it exists.",
    },
];

/// A bug, whatever else its message names: `KeyError: 'timeout'` is no timeout.
#[rustfmt::skip]
const BUGS: &[&str] = &[
    "key error", "attribute error", "name error", "reference error", "null pointer", "nil pointer",
    "cannot read properties", "is not a function", "unexpected keyword argument", "out of bounds",
    "assertion", "segmentation fault",
];

/// From reader version 2. These look like a rate limit, and no wait ends them.
const QUOTA: Cause = Cause {
    class: UserActionable,
    signs: &[
        "insufficient quota",
        "exceeded your current quota",
        "credit balance",
        "insufficient credit",
        "insufficient credits",
        "insufficient funds",
        "insufficient balance",
        "out of credits",
        "payment required",
        "billing",
        "spending limit",
        "spend limit",
        "monthly limit",
        "http 402",
    ],
    text: "The account's quota or credit has run out. Check its plan and billing.",
};

pub(super) fn classify(text: &str, reader: u16) -> Explained {
    let mut lines = messages(text);
    // Python prints the error that ended the program last; the others print it first.
    if text.contains("Traceback (most recent call last)") {
        lines.reverse();
    }
    let internal = Explained { class: SystemLevel, text: INTERNAL.into() };
    let mut passing = None;
    for line in lines {
        let words = words(line);
        let has = |signs: &[&str]| signs.iter().any(|sign| has_phrase(&words, sign));
        if has(BUGS) {
            return internal;
        }
        let mut causes = (reader >= 2).then_some(&QUOTA).into_iter().chain(CAUSES);
        let Some(cause) = causes.find(|cause| has(cause.signs)) else {
            // The program got over the earlier trouble, and then ended on something else.
            if passing.as_ref().is_some_and(|(_, was_retried)| *was_retried)
                && has(&["error", "fatal", "panic"])
            {
                passing = None;
            }
            continue;
        };
        let text = match missing_name(line).filter(|_| cause.signs.contains(&"missing required")) {
            Some(name) => format!("The request is missing `{name}`. Add it and send it again."),
            None => cause.text.into(),
        };
        let explained = Explained { class: cause.class, text };
        // Trying again is advised only if no later line has a cause that lasts.
        if reader < 2 || cause.class != Recoverable {
            return explained;
        }
        passing.get_or_insert((explained, has(&["retrying", "will retry"])));
    }
    passing.map_or(internal, |(explained, _)| explained)
}

/// The lines that are neither frames nor quoted source, whose names would mislead.
fn messages(text: &str) -> Vec<&str> {
    let lines: Vec<_> = text.lines().collect();
    let is_code = |index: usize| {
        let line = lines[index].trim();
        let is_under_frame = index > 0
            && lines[index - 1].trim_start().starts_with("File \"")
            && lines[index].starts_with(' ');
        let is_underlined =
            lines.get(index + 1).is_some_and(|next| next.trim_start().starts_with('^'));
        let is_numbered_frame = line.split_once(": ").is_some_and(|(number, name)| {
            number.parse::<u16>().is_ok() && name.contains("::") && !name.contains(": ")
        });
        line.starts_with("at ")
            || line.starts_with("File \"")
            || is_under_frame
            || is_underlined
            || is_numbered_frame
    };
    (0..lines.len()).filter(|&index| !is_code(index)).map(|index| lines[index]).collect()
}

/// Lower-case words with a space on each side, so that `TimedOut` and `TIMED_OUT` are one phrase.
/// Paths, flags and settings are left out: `--timeout=5` reports nothing.
fn words(line: &str) -> String {
    let mut words = String::from(" ");
    let is_prose = |word: &&str| {
        !word.starts_with("--")
            && !word.trim_start_matches(['\'', '"', '(']).starts_with(['/', '~'])
            && !word.contains("://")
    };
    for word in line.split_whitespace().filter(is_prose) {
        let word = word.split_once('=').map_or(word, |(_, value)| value);
        let mut chars = word.chars().peekable();
        let mut previous = ' ';
        while let Some(c) = chars.next() {
            let ends_acronym =
                previous.is_ascii_uppercase() && chars.peek().is_some_and(char::is_ascii_lowercase);
            let opens_word =
                c.is_ascii_uppercase() && (previous.is_ascii_lowercase() || ends_acronym);
            if (opens_word || !c.is_alphanumeric()) && !words.ends_with(' ') {
                words.push(' ');
            }
            if c.is_alphanumeric() {
                words.push(c.to_ascii_lowercase());
            }
            previous = c;
        }
        if !words.ends_with(' ') {
            words.push(' ');
        }
    }
    words
}

/// Whether `words` has the phrase, with or without its spaces, alone or as an exception's name.
fn has_phrase(words: &str, phrase: &str) -> bool {
    let words = words.as_bytes();
    // Looking only where its first letter opens a word is many times quicker on a long line.
    let opening = [b' ', phrase.as_bytes()[0]];
    memchr::memmem::find_iter(words, &opening).any(|space| {
        let mut rest = words[space + 1..].iter();
        let mut letters = phrase.bytes().filter(|&byte| byte != b' ');
        letters.all(|letter| rest.find(|&&byte| byte != b' ') == Some(&letter))
            && [" ", "error ", "exception "]
                .iter()
                .any(|end| rest.as_slice().starts_with(end.as_bytes()))
    })
}

/// The `name` of "Missing required parameter: name".
fn missing_name(line: &str) -> Option<&str> {
    let start = line.to_ascii_lowercase().find("missing required")?;
    let name = line[start..].split_once(':')?.1.trim().trim_matches(['\'', '"', '`', '.']);
    let is_name =
        name.bytes().all(|byte| byte.is_ascii_alphabetic() || matches!(byte, b'_' | b'-'));
    (is_name && (1..=32).contains(&name.len())).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify(text: &str) -> Explained {
        super::classify(&crate::text::secrets::mask(text), 2)
    }

    #[test]
    fn each_language_has_its_spelling() {
        #[rustfmt::skip]
        let cases: &[(Class, &[&str])] = &[
            (Recoverable, &[
                "ECONNREFUSED", "ETIMEDOUT", "Connection refused (os error 111)", "timed out", "timeout",
                "Error { kind: TimedOut }", "ConnectionResetError: [Errno 104]", "context deadline exceeded",
                "read tcp: i/o timeout", "java.net.SocketTimeoutException", "HTTP 429",
            ]),
            (UserActionable, &[
                "ENOENT", "EACCES", "Permission denied (os error 13)", "No such file or directory",
                "PermissionError: [Errno 13]", "FileNotFoundError", "open /srv/timeout: permission denied",
                "java.nio.file.AccessDeniedException: /srv/a", "java.nio.file.NoSuchFileException: a",
                "INVALID_PARAMS", "sh: 1: jq: not found", "No space left on device",
            ]),
            (SystemLevel, &[
                "", "it broke", "KeyError: 'timeout'", "crashed with --timeout 5", "bad state timeout=5",
                "Error: boom\n    at Timeout._onTimeout (/srv/a.js:1:1)", "the pipeline broke",
            ]),
        ];
        for (class, texts) in cases {
            for text in *texts {
                assert_eq!(classify(text).class, *class, "{text}");
            }
        }
        for text in [
            "permission DENIED",
            "enoent",
            "FILENOTFOUNDERROR",
            "java.nio.file.accessdeniedexception",
        ] {
            assert_eq!(classify(text).class, UserActionable, "{text}");
        }
    }

    #[test]
    fn real_traces_are_read_by_their_message() {
        let missing = classify("ENOENT");
        assert_eq!(
            classify(include_str!("../../../../tests/fixtures/output/node-enoent.txt")),
            missing
        );
        assert_eq!(
            classify(include_str!("../../../../tests/fixtures/output/rust-panic.txt")),
            missing
        );
        let bug = classify(include_str!("../../../../tests/fixtures/output/node-type-error.txt"));
        assert_eq!(bug, Explained { class: SystemLevel, text: INTERNAL.into() });
    }

    #[test]
    fn only_a_plain_name_is_repeated() {
        let text = |error| classify(error).text;
        assert_eq!(
            text("Missing required parameter: branch"),
            "The request is missing `branch`. Add it and send it again."
        );
        assert_eq!(text("Missing required file: /srv/app/key"), text("INVALID_PARAMS"));
    }

    #[test]
    fn no_answer_promises_a_retry() {
        for cause in CAUSES {
            assert!(!["retry", "I'll", "I will"].iter().any(|word| cause.text.contains(word)));
            assert!(cause.text.matches('.').count() <= 2);
        }
    }
}
