//! Splits a script into simple commands and words by bash's quoting rules, in one pass.

use std::{mem::take, ops::Range};

use super::{grammar::Outline, word::Word};

/// Reserved words that a command can follow directly.
const KEYWORDS: &[&str] = &["if", "then", "elif", "else", "while", "until", "do", "!", "{"];
const CLOSING_KEYWORDS: &[&str] = &["fi", "done", "esac", "}"];
/// Longer operators come before their prefixes.
const REDIRECTIONS: &[&str] =
    &["<<<", "<<-", "&>>", "<<", ">>", "&>", ">&", "<&", ">|", "<>", "<", ">"];

#[derive(Default)]
pub(super) struct Script {
    /// Without assignments and redirections. None is empty.
    pub(super) commands: Vec<Vec<Word>>,
    /// The text inside each command or process substitution.
    pub(super) substitutions: Vec<String>,
    /// The text of each heredoc and here-string.
    pub(super) inputs: Vec<String>,
    /// Holds only what `ShellLine::is_understood` accepts.
    pub(super) plain: bool,
    /// Could not be read to the end with certainty.
    pub(super) opaque: bool,
}

struct Heredoc {
    delimiter: String,
    quoted: bool,
    strips_tabs: bool,
}

struct Lexer<'a> {
    text: &'a str,
    outline: &'a Outline,
    offset: usize,
    script: Script,
    /// The command being read, and where each of its words was written.
    words: Vec<(Word, Range<usize>)>,
    /// Where the words of each finished command were written.
    spans: Vec<Vec<Range<usize>>>,
    /// Heredocs whose bodies start after the next newline.
    heredocs: Vec<Heredoc>,
}

pub(super) fn split(text: &str, outline: &Outline) -> Script {
    // Shells differ on whether a NUL ends the text or is dropped.
    let opaque = !outline.parsed || text.contains('\0');
    let script = Script { plain: !text.contains(is_invisible), opaque, ..Script::default() };
    let (words, spans, heredocs) = Default::default();
    let mut lexer = Lexer { text, outline, offset: 0, script, words, spans, heredocs };
    lexer.commands();
    lexer.script.plain &= outline.plain_commands == Some(lexer.spans);
    lexer.script
}

/// Control characters, unusual blanks, zero-width characters and direction overrides.
fn is_invisible(c: char) -> bool {
    let format = matches!(c, '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(c, '\u{2060}'..='\u{2069}' | '\u{feff}');
    !matches!(c, ' ' | '\t' | '\n') && (c.is_control() || c.is_whitespace() || format)
}

/// What follows the variable name that `source` starts with, or nothing if there is no name.
fn after_name(source: &str) -> &str {
    let named = source.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_');
    source.trim_start_matches(|c: char| !named || c.is_ascii_alphanumeric() || c == '_')
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.offset..]
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.offset += if found { prefix.len() } else { 0 };
        found
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.offset += c.len_utf8())
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    fn at_process_substitution(&self) -> bool {
        self.rest().starts_with("<(") || self.rest().starts_with(">(")
    }

    fn commands(&mut self) {
        let mut parentheses = 0_isize;
        loop {
            self.skip_blanks();
            let Some(c) = self.rest().chars().next() else { break };
            if let Some(&end) = self.outline.expressions.get(&self.offset) {
                self.end_command();
                self.find_substitutions(end);
            } else if c == '#' {
                self.offset += self.rest().find('\n').unwrap_or(self.rest().len());
            } else if !self.at_process_substitution()
                && let Some(operator) = REDIRECTIONS.iter().find(|operator| self.eat(operator))
            {
                self.redirection(operator);
            } else if ";&|()\n".contains(c) {
                self.end_command();
                self.offset += 1;
                parentheses += isize::from(c == '(') - isize::from(c == ')');
                // A stray `)` means that the grammar ended a substitution in the wrong place.
                self.script.opaque |= parentheses < 0;
                if c == '\n' {
                    // The grammar overlooks a newline that a backslash follows.
                    self.script.plain &=
                        !self.rest().trim_start_matches([' ', '\t']).starts_with('\\');
                    take(&mut self.heredocs).iter().for_each(|heredoc| self.heredoc(heredoc));
                }
            } else {
                self.command_word();
            }
        }
        self.end_command();
        self.script.opaque |= parentheses != 0;
    }

    fn end_command(&mut self) {
        let (words, spans): (Vec<Word>, _) = take(&mut self.words).into_iter().unzip();
        let Some(name) = words.first() else { return };
        let reserved =
            ["time", "coproc", "function", "for", "select", "case", "in", "[[", "]]", ""]
                .contains(&name.text.as_str());
        self.script.plain &= !reserved && !name.text.contains(['/', '~', '=', '%']);
        self.script.commands.push(words);
        self.spans.push(spans);
    }

    fn command_word(&mut self) {
        let start = self.offset;
        let word = self.word();
        let source = self.text[start..self.offset].replace("\\\n", "");
        let source = source.as_str();
        let after = after_name(source);
        let subscript = after.starts_with('[');
        let assigns =
            after.starts_with('=') || after.starts_with("+=") || subscript && after.contains('=');
        if subscript && self.words.is_empty() {
            // A subscript can hold blanks, and runs even the substitutions in single quotes.
            let index = after.rsplit_once(']').map(|(index, _)| index);
            self.script.opaque |= index.is_none_or(|index| index.contains(['\'', '\\']));
        }
        let is_descriptor = source.bytes().all(|byte| byte.is_ascii_digit())
            || source.starts_with('{') && source.ends_with('}') && word.unknown.is_none();
        if is_descriptor && self.rest().starts_with(['<', '>']) {
            self.script.plain &= matches!(source, "0" | "1" | "2");
        } else if source == "{"
            && let Some((first, _)) = self.words.first()
            && matches!(first.text.as_str(), "function" | "coproc" | "time")
        {
            self.script.plain = false;
            self.end_command();
        } else if self.words.is_empty()
            && (KEYWORDS.contains(&source) || CLOSING_KEYWORDS.contains(&source) || assigns)
        {
            self.script.plain = false;
        } else {
            self.words.push((word, start..self.offset));
        }
    }

    fn redirection(&mut self, operator: &str) {
        self.skip_blanks();
        // After `>&`, a dash is a whole token: `>&-rm x` runs `rm`.
        if operator.ends_with('&') && self.eat("-") {
            self.script.plain = false;
            return;
        }
        let start = self.offset;
        let target = self.word().text;
        self.script.plain &= match operator {
            ">&" => target == "1" || target == "2",
            "<" | ">" | ">>" | "&>" | "&>>" => target == "/dev/null",
            _ => false,
        };
        if operator == "<<<" {
            self.script.inputs.push(target);
        } else if operator.starts_with("<<") {
            let source = self.text[start..self.offset].replace("\\\n", "");
            let (quoted, strips_tabs) = (source != target, operator == "<<-");
            self.heredocs.push(Heredoc { delimiter: target, quoted, strips_tabs });
        }
    }

    fn heredoc(&mut self, heredoc: &Heredoc) {
        let (start, mut end, mut after) = (self.offset, self.offset, self.offset);
        let mut line = String::new();
        for part in self.rest().split_inclusive('\n') {
            after += part.len();
            line.push_str(part.trim_end_matches('\n'));
            // Bash joins continued lines before it looks for an unquoted delimiter.
            if !heredoc.quoted
                && part.bytes().rev().skip(1).take_while(|&b| b == b'\\').count() % 2 == 1
            {
                line.pop();
                continue;
            }
            if line.trim_start_matches(|c| c == '\t' && heredoc.strips_tabs) == heredoc.delimiter {
                break;
            }
            line.clear();
            end = after;
        }
        if !heredoc.quoted {
            self.find_substitutions(end);
        }
        self.script.inputs.push(self.text[start..end].to_owned());
        self.offset = self.offset.max(after);
    }

    fn word(&mut self) -> Word {
        let mut word = Word::default();
        let (mut bracket, mut brace, mut brace_list) = (None, None, false);
        let mut quoted = false;
        while let Some(c) = self.rest().chars().next() {
            let length = word.text.len();
            if self.expansion(&mut word, quoted) {
                continue;
            } else if !quoted && " \t\n;&|()<>".contains(c) {
                break;
            }
            self.offset += c.len_utf8();
            match c {
                '"' => quoted = !quoted,
                '\\' => match self.next() {
                    Some('\n') | None => self.script.plain = false,
                    Some(c) if quoted && !"$`\"\\".contains(c) => word.text.extend(['\\', c]),
                    Some(c) => word.text.push(c),
                },
                _ if quoted => word.text.push(c),
                '\'' => word.text.push_str(self.until('\'', false)),
                _ => {
                    word.text.push(c);
                    match c {
                        '*' | '?' => word.mark_unknown(length),
                        '[' => bracket = bracket.or(Some(length)),
                        ']' if let Some(start) = bracket => word.mark_unknown(start),
                        '{' => brace = brace.or(Some(length)),
                        ',' | '.' => {
                            brace_list |= brace.is_some() && (c == ',' || word.text.ends_with(".."))
                        }
                        '}' if let Some(start) = brace.filter(|_| brace_list) => {
                            word.mark_unknown(start);
                            self.script.plain = false;
                        }
                        _ => {}
                    }
                }
            }
        }
        self.script.opaque |= quoted;
        // `*.rs` can match a file named `--output=x.rs`. Every match of `src/*.rs` or `./*.rs`
        // starts with the same literal character, so none is an option.
        if let Some(range) = &word.unknown {
            self.script.plain &= range.start > 0 && !word.text.starts_with(['-', '+']);
        }
        word
    }

    /// Reads an expansion into `word`, if one starts here.
    fn expansion(&mut self, word: &mut Word, quoted: bool) -> bool {
        let (start, rest, length) = (self.offset, self.rest(), word.text.len());
        let mut splits = !quoted;
        if !quoted && rest.starts_with("$\"") {
            self.offset += 1;
            self.script.plain = false;
            return true;
        } else if !quoted && self.eat("$'") {
            let content = self.until('\'', true);
            word.text.push_str(content);
            if content.contains('\\') {
                word.mark_unknown(length);
            }
            self.script.plain = false;
            return true;
        } else if self.substitution(!quoted) {
            splits &= rest.starts_with(['$', '`']);
        } else if let Some(&end) = self.outline.expansions.get(&start) {
            self.offset += 1;
            self.find_substitutions(end);
        } else if let Some(after) = rest.strip_prefix('$')
            && after.starts_with(|c| !" \t\n\"|)/".contains(c))
        {
            // The grammar missed this expansion, so its end is unknown.
            self.script.opaque |= after.starts_with(['{', '[']) || after.starts_with("\\\n");
            let name = after.bytes().take_while(|&b| b.is_ascii_alphanumeric() || b == b'_');
            let special = after.starts_with(['@', '*', '#', '?', '-', '$', '!']);
            self.offset += 1 + name.count() + usize::from(special);
        } else {
            return false;
        }
        let source = &self.text[start..self.offset];
        word.text.push_str(source);
        word.mark_unknown(length);
        // `"$@"` and `"${list[@]}"` split in spite of the quotes.
        word.splits |= splits || !source.starts_with("$(") && source.contains('@');
        self.script.plain = false;
        true
    }

    /// Records a command or process substitution, if one starts here.
    fn substitution(&mut self, unquoted: bool) -> bool {
        let (start, rest) = (self.offset, self.rest());
        let end = self.outline.expansions.get(&start).copied();
        let arithmetic =
            end.is_some_and(|end| rest.starts_with("$((") && self.text[..end].ends_with("))"));
        let inner = if self.eat("`") {
            let inner = self.until('`', true).split("\\\\");
            let parts = inner.map(|part| part.replace("\\`", "`").replace("\\$", "$"));
            parts.collect::<Vec<_>>().join("\\")
        } else if rest.starts_with("$(") && !arithmetic
            || unquoted && self.at_process_substitution()
        {
            // Without the grammar, counting parentheses is only a guess: some may be quoted.
            self.script.opaque |= end.is_none();
            let mut depth = 0;
            let mut guess = || {
                rest.bytes().position(|byte| {
                    depth += isize::from(byte == b'(') - isize::from(byte == b')');
                    byte == b')' && depth == 0
                })
            };
            self.offset = end.or_else(|| Some(start + guess()? + 1)).unwrap_or(self.text.len());
            let inner = &self.text[start + 2..self.offset];
            inner.strip_suffix(')').unwrap_or(inner).to_owned()
        } else {
            return false;
        };
        self.script.substitutions.push(inner);
        true
    }

    /// Skips text up to `end` in which only substitutions can run.
    fn find_substitutions(&mut self, end: usize) {
        self.script.plain = false;
        while self.offset < end {
            self.script.opaque |= self.rest().starts_with("$\\\n");
            if !self.substitution(true) && self.next() == Some('\\') {
                self.next();
            }
        }
        self.script.opaque |= self.offset > end;
    }

    /// Reads past `closer`, and returns the text before it.
    fn until(&mut self, closer: char, escapes: bool) -> &'a str {
        let start = self.offset;
        while let Some(c) = self.next() {
            if c == closer {
                return &self.text[start..self.offset - 1];
            } else if c == '\\' && escapes {
                self.next();
            }
        }
        self.script.opaque = true;
        &self.text[start..]
    }
}
