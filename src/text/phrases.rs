//! Tables of phrases, indexed at compile time, and the cursor that grammars move over tokens.

use super::token::{Kind, Token, hash};

const SLOTS: usize = 512;
const EMPTY: u16 = u16::MAX;

/// Phrases separated by commas, in lower case and without apostrophes.
///
/// `a|b` is either word. After the first word, `a?` is optional (and taken if it is there), `*` is
/// any word and `$` is the end of a clause. A phrase stays on one line.
pub(crate) struct Phrases {
    table: &'static [u8],
    /// An open-addressed index, by the hash of a first word.
    slots: [Slot; SLOTS],
    first_words: Sieve,
}

#[derive(Clone, Copy)]
struct Slot {
    /// Of the first word, in the table.
    offset: u16,
    /// The top of that word's hash.
    tag: u16,
    /// One bit for each hash of a word that can come second; all, if the phrase needs none.
    seconds: u32,
}

impl Slot {
    const fn new(table: &[u8], offset: usize) -> Self {
        let (mut at, mut seconds) = (offset, 0);
        while at < table.len() && !matches!(table[at], b' ' | b'\n' | b',') {
            at += 1;
        }
        // Each turn takes one word, up to the end of the first element that is not optional.
        loop {
            if at == table.len() || !matches!(table[at], b' ' | b'|') {
                seconds = u32::MAX;
                break;
            }
            let word = word_at(table, at + 1);
            at += 1 + word.len();
            let (bare, is_optional) = match word {
                [bare @ .., b'?'] => (bare, true),
                _ => (word, false),
            };
            seconds |= if matches!(bare, b"*" | b"$") { u32::MAX } else { 1 << (hash(bare) % 32) };
            if !is_optional && (at == table.len() || table[at] != b'|') {
                break;
            }
        }
        Self { offset: offset as u16, tag: (hash(word_at(table, offset)) >> 16) as u16, seconds }
    }

    fn may_fit(self, first: &Token, second: Option<&Token>) -> bool {
        let wanted = second.map_or(u32::MAX, |second| 1 << (second.hash % 32));
        self.tag == (first.hash >> 16) as u16 && self.seconds & wanted == wanted
    }
}

impl Phrases {
    pub const fn new(table: &'static str) -> Self {
        let table = table.as_bytes();
        assert!(table.len() < EMPTY as usize);
        let mut slots = [Slot { offset: EMPTY, tag: 0, seconds: 0 }; SLOTS];
        let mut first_words = Sieve::of(&[]);
        let (mut offset, mut entries, mut is_first_word) = (0, 0, true);
        while offset < table.len() {
            let word = word_at(table, offset);
            if is_first_word && !word.is_empty() {
                entries += 1;
                assert!(entries <= SLOTS / 2, "too many first words for one table");
                let mut slot = hash(word) as usize % SLOTS;
                while slots[slot].offset != EMPTY {
                    slot = (slot + 1) % SLOTS;
                }
                slots[slot] = Slot::new(table, offset);
                first_words.insert(word);
            }
            offset += word.len();
            if offset < table.len() {
                let more_follow = word.is_empty() || table[offset] == b'|';
                is_first_word = table[offset] == b',' || is_first_word && more_follow;
            }
            offset += 1;
        }
        Self { table, slots, first_words }
    }

    /// How many tokens the longest phrase at their start takes up.
    #[inline]
    pub fn longest(&self, tokens: &[Token]) -> Option<usize> {
        let (first, rest) = tokens.split_first()?;
        if self.first_words.may_have(first) { self.search(first, rest) } else { None }
    }

    pub fn opens(&self, tokens: &[Token]) -> bool {
        self.longest(tokens).is_some()
    }

    pub fn has(&self, token: &Token) -> bool {
        self.opens(std::slice::from_ref(token))
    }

    pub fn occurs_in(&self, tokens: &[Token]) -> bool {
        (0..tokens.len()).any(|start| self.opens(&tokens[start..]))
    }

    #[inline(never)]
    fn search(&self, first: &Token, rest: &[Token]) -> Option<usize> {
        (first.hash as usize % SLOTS..)
            .map(|slot| self.slots[slot % SLOTS])
            .take_while(|slot| slot.offset != EMPTY)
            .filter(|slot| slot.may_fit(first, rest.first()))
            .filter_map(|slot| self.length_at(slot.offset.into(), first, rest))
            .max()
    }

    fn length_at(&self, offset: usize, first: &Token, rest: &[Token]) -> Option<usize> {
        if !first.is(word_at(self.table, offset)) {
            return None;
        }
        let mut taken = 0;
        let mut phrase = &self.table[offset..];
        phrase = &phrase[element_bytes(phrase)..];
        while let Some(remainder) = phrase.strip_prefix(b" ") {
            let element;
            (element, phrase) = remainder.split_at(element_bytes(remainder));
            let next = rest.get(taken);
            let words = element.strip_suffix(b"?").unwrap_or(element);
            let fits = |token: &Token| match words {
                b"*" => token.kind == Kind::Word,
                _ => words.split(|&byte| byte == b'|').any(|word| token.is(word)),
            };
            if element == b"$" {
                next.is_none_or(Token::ends_clause).then_some(())?;
            } else if next.is_some_and(fits) {
                taken += 1;
            } else if words.len() == element.len() {
                return None;
            }
        }
        Some(1 + taken)
    }
}

/// One bit for each hash of a word. It turns nearly all other words away with a single test.
#[derive(Clone, Debug)]
pub(crate) struct Sieve([u64; Self::LIMBS]);

impl Sieve {
    const LIMBS: usize = 64;

    /// Passes the first words of all these tables.
    pub const fn of(mut tables: &[&Phrases]) -> Self {
        let mut bits = [0; Self::LIMBS];
        while let [table, rest @ ..] = tables {
            let mut limb = 0;
            while limb < Self::LIMBS {
                bits[limb] |= table.first_words.0[limb];
                limb += 1;
            }
            tables = rest;
        }
        Self(bits)
    }

    #[inline]
    pub fn may_have(&self, token: &Token) -> bool {
        self.0[token.hash as usize / 64 % Self::LIMBS] >> (token.hash % 64) & 1 == 1
    }

    pub const fn insert(&mut self, word: &[u8]) {
        let hash = hash(word);
        self.0[hash as usize / 64 % Self::LIMBS] |= 1 << (hash % 64);
    }
}

const fn word_at(table: &[u8], offset: usize) -> &[u8] {
    let (_, rest) = table.split_at(offset);
    let mut end = 0;
    while end < rest.len() && !matches!(rest[end], b' ' | b'\n' | b',' | b'|') {
        end += 1;
    }
    rest.split_at(end).0
}

fn element_bytes(phrase: &[u8]) -> usize {
    phrase.iter().position(|byte| matches!(byte, b' ' | b'\n' | b',')).unwrap_or(phrase.len())
}

/// The tokens that are still to be read. To try something, read from a copy.
#[derive(Clone, Copy)]
pub(crate) struct Cursor<'a>(pub &'a [Token<'a>]);

impl<'a> Cursor<'a> {
    pub fn peek(self) -> Option<&'a Token<'a>> {
        self.0.first()
    }

    pub fn remaining(self) -> usize {
        self.0.len()
    }

    pub fn after(self, count: usize) -> Self {
        Self(self.0.get(count..).unwrap_or_default())
    }

    /// Moves to where a copy of it has got.
    pub fn move_to(&mut self, copy: Cursor) {
        *self = self.after(self.remaining() - copy.remaining());
    }

    pub fn at_clause_end(self) -> bool {
        self.peek().is_none_or(Token::ends_clause)
    }

    pub fn at_sentence_end(self) -> bool {
        self.peek().is_none_or(Token::ends_sentence)
    }

    /// Whether a sentence ends here with a question mark, as in `?` or `!?`.
    pub fn at_question(self) -> bool {
        const MARKS_MAX: usize = 8;
        let mut marks = self.0.iter().take(MARKS_MAX).take_while(|token| token.ends_sentence());
        marks.any(|mark| mark.kind == Kind::Question)
    }

    /// Moves past one phrase, if one is next.
    pub fn eat(&mut self, phrases: &Phrases) -> bool {
        phrases.longest(self.0).map(|length| *self = self.after(length)).is_some()
    }

    /// Moves past any number of phrases, and says whether there was one.
    pub fn eat_all(&mut self, phrases: &Phrases) -> bool {
        let before = self.remaining();
        while self.eat(phrases) {}
        self.remaining() < before
    }

    pub fn eat_if(&mut self, wanted: impl FnOnce(&Token<'a>) -> bool) -> bool {
        let found = self.peek().is_some_and(wanted);
        *self = self.after(found.into());
        found
    }

    pub fn eat_pause(&mut self) -> bool {
        self.eat_if(|token| token.kind == Kind::Pause)
    }
}
