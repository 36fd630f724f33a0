//! Splits normalised text into words and punctuation, in one pass.

/// Punctuation that stays inside a word, so that `12:42` and `org/repo#42` hold no `42`.
const JOINERS: &[u8] = b"._-/:@+=#'";

/// Answers that people run into the next word, as in "yes#42" or "no.wait".
const RUN_ON_ANSWERS: &[&str] = &["yes", "yep", "yeah", "ok", "okay", "no", "nope", "wait"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    /// Ends a clause: a comma, a colon, a dash or a bracket.
    Pause,
    /// Ends a sentence or a line.
    Stop,
    Question,
    /// Any other character, emoji included.
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub text: &'a str,
    pub kind: Kind,
    /// Of the text, folded as [`Token::is`] folds it.
    pub hash: u32,
    /// On a quoted line or in fenced code: someone else's words.
    pub quoted: bool,
    /// Alone between backticks, so meant as a name.
    pub literal: bool,
}

impl Token<'_> {
    /// Compares with a lower-case word, ignoring case and apostrophes: "Don't" is `dont`.
    pub fn is(&self, word: impl AsRef<[u8]>) -> bool {
        self.letters().eq(word.as_ref().iter().copied())
    }

    pub fn letters(&self) -> impl Iterator<Item = u8> {
        self.text.bytes().filter(|&byte| byte != b'\'').map(|byte| byte.to_ascii_lowercase())
    }

    pub fn is_mention(&self) -> bool {
        self.kind == Kind::Word && self.text.starts_with('@')
    }

    pub fn is_quote_mark(&self) -> bool {
        matches!(self.text, "\"" | "'")
    }

    pub fn ends_clause(&self) -> bool {
        self.kind == Kind::Pause || self.ends_sentence()
    }

    pub fn ends_sentence(&self) -> bool {
        matches!(self.kind, Kind::Stop | Kind::Question)
    }
}

/// FNV-1a over a word without its case or apostrophes.
pub(crate) const fn hash(word: &[u8]) -> u32 {
    let (mut hash, mut index) = (HASH_START, 0);
    while index < word.len() {
        if word[index] != b'\'' {
            hash = hash_next(hash, word[index].to_ascii_lowercase());
        }
        index += 1;
    }
    hash_end(hash)
}

const HASH_START: u32 = 0x811C_9DC5;

const fn hash_next(hash: u32, byte: u8) -> u32 {
    (hash ^ byte as u32).wrapping_mul(0x0100_0193)
}

const fn hash_end(hash: u32) -> u32 {
    hash ^ (hash >> 16)
}

/// The length and hash of the commonest token, in one pass: ASCII letters, with a space after them.
fn plain_word(text: &str) -> Option<(usize, u32)> {
    let mut hash = HASH_START;
    for (index, byte) in text.bytes().enumerate() {
        if !(byte | 0x20).is_ascii_lowercase() {
            return (byte == b' ' && index > 0).then_some((index, hash_end(hash)));
        }
        hash = hash_next(hash, byte | 0x20);
    }
    None
}

pub(crate) fn tokenise(text: &str) -> Vec<Token<'_>> {
    let mut tokeniser = Tokeniser {
        tokens: Vec::with_capacity(text.len() / 3 + 1),
        fence: None,
        block_quote: false,
    };
    for line in text.split_inclusive('\n') {
        tokeniser.line(line);
    }
    tokeniser.tokens
}

struct Tokeniser<'a> {
    tokens: Vec<Token<'a>>,
    /// The run of backticks or tildes that opened the code we are in.
    fence: Option<&'a str>,
    /// `>>>` quotes the rest of a message.
    block_quote: bool,
}

impl<'a> Tokeniser<'a> {
    fn line(&mut self, line: &'a str) {
        let mut rest = line.trim_start_matches(|c: char| c != '\n' && c.is_whitespace());
        let opening_bytes = rest.len();
        let quote = self.fence.is_none() && (rest.starts_with('>') || rest.starts_with("&gt;"));
        self.block_quote |= quote && rest.starts_with(">>> ");
        // An asterisk that closes no emphasis is a wildcard, as in `sweep-9*`.
        let has_wildcard = line.bytes().filter(|&byte| byte == b'*').count() % 2 == 1;
        let mut follows_backtick = false;
        while let Some(first) = rest.chars().next() {
            let quoted = quote || self.block_quote || self.fence.is_some();
            if let Some((bytes, hash)) = plain_word(rest) {
                let text = &rest[..bytes];
                self.tokens.push(Token { text, kind: Kind::Word, hash, quoted, literal: false });
                (rest, follows_backtick) = (&rest[bytes + 1..], false);
                continue;
            }
            let (bytes, kind) = match first {
                ' ' => (1, None),
                '*' => (1, has_wildcard.then_some(Kind::Symbol)),
                '`' | '~' => {
                    let run = &rest[..rest.len() - rest.trim_start_matches(first).len()];
                    let is_fence = run.len() >= 3 && (first == '`' || rest.len() == opening_bytes);
                    if is_fence && !quote {
                        self.pass_fence(run);
                    }
                    (run.len(), (first == '~' && !is_fence).then_some(Kind::Symbol))
                }
                _ if starts_word(first, rest) => (word_bytes(rest, first), Some(Kind::Word)),
                ':' if rest.starts_with(":(") || rest.starts_with(":-(") => (1, Some(Kind::Symbol)),
                _ => (first.len_utf8(), punctuation(first)),
            };
            let (text, after) = rest.split_at(bytes);
            if let Some(kind) = kind {
                let literal = follows_backtick && after.starts_with('`');
                self.tokens.push(Token {
                    text,
                    kind,
                    hash: hash(text.as_bytes()),
                    quoted,
                    literal,
                });
            }
            follows_backtick = first == '`';
            rest = after;
        }
    }

    fn pass_fence(&mut self, run: &'a str) {
        self.fence = match self.fence {
            None => Some(run),
            Some(opening) if run.starts_with(opening) => None,
            still_open => still_open,
        };
    }
}

fn starts_word(first: char, text: &str) -> bool {
    let second = text.as_bytes().get(1);
    match first {
        '#' | '@' => second.is_some_and(u8::is_ascii_alphanumeric),
        '+' | '-' => second.is_some_and(u8::is_ascii_digit),
        _ => first.is_alphanumeric(),
    }
}

fn word_bytes(text: &str, first: char) -> usize {
    let mut end = first.len_utf8();
    loop {
        let rest = &text[end..];
        end += rest.find(|c: char| !c.is_alphanumeric()).unwrap_or(rest.len());
        let (word, rest) = text.split_at(end);
        // No real name has a longer run, and looking further would take quadratic time.
        let joiners = rest.bytes().take(3).take_while(|byte| JOINERS.contains(byte)).count();
        let (joint, after) = rest.split_at(joiners);
        if joiners == 0 || !after.starts_with(char::is_alphanumeric) || separates(word, joint) {
            return end;
        }
        end += joiners;
    }
}

fn separates(word: &str, joint: &str) -> bool {
    joint.starts_with("..")
        || matches!(joint, "." | ":" | "#" | ":#" | "--")
            && RUN_ON_ANSWERS.iter().any(|answer| word.eq_ignore_ascii_case(answer))
}

/// Spaces and Markdown emphasis make no token.
fn punctuation(c: char) -> Option<Kind> {
    match c {
        '.' | '!' | ';' | '\n' => Some(Kind::Stop),
        '?' => Some(Kind::Question),
        ',' | ':' | '-' | '–' | '—' | '(' | ')' => Some(Kind::Pause),
        '_' => None,
        _ if c.is_whitespace() => None,
        _ => Some(Kind::Symbol),
    }
}
