//! Tokens that give themselves away by their shape, whatever surrounds them.

use std::ops::Range;

use super::{before, byte, is_blank, rest, run, urls, values};

#[derive(Clone, Copy)]
enum Body {
    /// Letters and digits.
    Plain,
    /// Also `-`, `_` and inner dots.
    Dashed,
    Base64,
    /// The rest of a webhook's URL.
    Path,
    Jwt,
    /// The word after the prefix, which is left readable.
    Word,
}

use Body::*;

/// A prefix, what follows it, and the least length of that.
#[rustfmt::skip]
const SHAPES: &[(&str, Body, usize)] = &[
    // weftlog's own tokens and signing keys
    ("weftlog_", Plain, 32), ("PRIVATE+KEY+", Base64, 44),
    // GitHub
    ("ghp_", Dashed, 20), ("gho_", Dashed, 20), ("ghu_", Dashed, 20), ("ghs_", Dashed, 20),
    ("ghr_", Dashed, 20), ("github_pat_", Dashed, 20),
    // GitLab
    ("glpat-", Dashed, 20), ("gldt-", Dashed, 20), ("glrt-", Dashed, 20), ("glptt-", Dashed, 20),
    ("glcbt-", Dashed, 20), ("gloas-", Dashed, 20), ("glft-", Dashed, 20), ("glagent-", Dashed, 20),
    // Slack
    ("xoxa-", Dashed, 10), ("xoxb-", Dashed, 10), ("xoxc-", Dashed, 10), ("xoxe-", Dashed, 10),
    ("xoxe.", Dashed, 10), ("xoxp-", Dashed, 10), ("xoxr-", Dashed, 10), ("xoxs-", Dashed, 10),
    ("xapp-", Dashed, 20), 
    // AWS
    ("AKIA", Plain, 16), ("ASIA", Plain, 16), ("ABSK", Base64, 60),
    // Google
    ("AIza", Dashed, 30), ("GOCSPX-", Dashed, 20), ("ya29.", Dashed, 20), ("1//0", Dashed, 30),
    // OpenAI, Anthropic, OpenRouter and DeepSeek; then Groq, xAI, Hugging Face, Replicate,
    // Perplexity and NVIDIA
    ("sk-", Dashed, 20), ("gsk_", Plain, 32), ("xai-", Plain, 32), ("hf_", Plain, 30),
    ("r8_", Plain, 30), ("pplx-", Plain, 32), ("nvapi-", Dashed, 32),
    // Stripe, npm, PyPI and Matrix
    ("sk_live_", Plain, 16), ("sk_test_", Plain, 16), ("whsec_", Plain, 24), ("rk_live_", Plain, 16), ("npm_", Plain, 36),
    ("pypi-AgE", Dashed, 40), ("syt_", Dashed, 24),
    ("hook", Path, 0), ("webhook", Path, 0),
    ("eyJ", Jwt, 8),
    ("Bearer ", Word, 8), ("bearer ", Word, 8), ("BEARER ", Word, 8),
];

/// One bit for each pair of bytes that opens a prefix, so ordinary text costs a look-up a byte.
static OPENINGS: [[u8; 32]; 256] = {
    let mut bits = [[0; 32]; 256];
    let mut index = 0;
    while index < SHAPES.len() {
        let prefix = SHAPES[index].0.as_bytes();
        bits[prefix[0] as usize][prefix[1] as usize / 8] |= 1 << (prefix[1] % 8);
        index += 1;
    }
    bits
};

pub(super) fn may_start(first: u8, second: u8) -> bool {
    OPENINGS[usize::from(first)][usize::from(second / 8)] & (1 << (second % 8)) != 0
}

/// The token that starts at `at`.
pub(super) fn token(text: &[u8], at: usize) -> Option<Range<usize>> {
    if !starts_word(text, at) {
        return None;
    }
    let &(prefix, body, length_min) = SHAPES.iter().find(|(prefix, ..)| {
        prefix.as_bytes()[0] == text[at] && text[at..].starts_with(prefix.as_bytes())
    })?;
    let start = at + prefix.len();
    let start = if matches!(body, Word) { run(text, start, is_blank) } else { start };
    if matches!(body, Path) {
        return urls::webhook_path(text, start);
    }
    if matches!(body, Jwt) {
        return jwt_end(text, at, length_min).map(|end| at..end);
    }
    let glance = values::glance(text, start);
    let sample = &glance[start..body_end(glance, start, body)];
    if sample.len() < length_min || !looks_issued(prefix, sample) {
        return None;
    }
    let end = body_end(text, start, body);
    match body {
        Word => Some(start..end),
        _ => Some(at..end),
    }
}

/// Whether a word starts here. The tail of `\n`, `%20` or a colour code is no part of one.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., b'0'..=b'9' | b'[', b'm'] => true,
        _ => !before(text, at).is_ascii_alphanumeric(),
    }
}

/// Tells a token from words, for the prefixes that also occur in prose and branch names.
fn looks_issued(prefix: &str, body: &[u8]) -> bool {
    let is_random = |part: &[u8]| {
        part.len() >= 16
            || part.len() >= 6
                && part.iter().any(u8::is_ascii_digit)
                && part.iter().any(u8::is_ascii_uppercase)
    };
    match prefix {
        "sk-" | "xapp-" => body.split(|byte| b"-_.".contains(byte)).any(is_random),
        "AKIA" | "ASIA" => body.len() == 16 && !body.iter().any(u8::is_ascii_lowercase),
        _ if prefix.ends_with(' ') => body.len() >= 20 || body.iter().any(u8::is_ascii_digit),
        _ => true,
    }
}

fn is_base64_url(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn body_end(text: &[u8], start: usize, body: Body) -> usize {
    let others: &[u8] = match body {
        Plain | Path => b"",
        Dashed | Jwt => b"-_.",
        Base64 => b"+/=",
        Word => b"-_.~+/=|:%",
    };
    let mut end = start;
    loop {
        end = run(text, end, |byte| {
            byte.is_ascii_alphanumeric() || byte != b'\\' && others.contains(&byte)
        });
        // JSON may spell a slash `\/`.
        let slash = run(text, end, |byte| byte == b'\\');
        if slash == end || byte(text, slash) != b'/' || !others.contains(&b'/') {
            break;
        }
        end = slash;
    }
    start
        + rest(&text[..end], start)
            .iter()
            .rposition(|byte| !b".:".contains(byte))
            .map_or(0, |last| last + 1)
}

/// A header, a dot, and at least one more part. Base64 JSON with no dot is no credential.
fn jwt_end(text: &[u8], at: usize, length_min: usize) -> Option<usize> {
    if matches!(before(text, at), b'-' | b'_') {
        return None;
    }
    let dot = run(text, at, is_base64_url);
    if dot - at < length_min || byte(text, dot) != b'.' {
        return None;
    }
    let is_encrypted = byte(text, dot + 1) == b'.' && is_base64_url(byte(text, dot + 2));
    (is_encrypted || run(text, dot + 1, is_base64_url) - dot > 3).then(|| body_end(text, at, Jwt))
}
