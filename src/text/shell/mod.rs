//! Reads a shell line, so that policy rules can judge it by the leading words of its commands.
//!
//! tree-sitter-bash checks the syntax and finds nested constructs (`grammar`). It misplaces some
//! word boundaries, so `lexer` splits the words as bash does. A line is understood only if both
//! find the same words. `programs` looks through wrappers, and `matching` compares with a rule.

mod grammar;
mod lexer;
mod matching;
mod programs;
#[cfg(test)]
mod tests;
mod word;

use programs::Programs;
pub(crate) use programs::runs_any_code;

/// What a shell line would run. An understood line is never opaque.
#[derive(Debug)]
pub(crate) struct ShellLine {
    understood: bool,
    commands: Vec<Vec<String>>,
    programs: Programs,
}

/// Reads `line` as bash would, without running or expanding anything.
pub(crate) fn read(line: &str) -> ShellLine {
    let mut steps_left = grammar::MAX_STEPS;
    let script = lexer::split(line, &grammar::outline(line, &mut steps_left));
    let plain = script.plain && !script.commands.is_empty();
    let texts = |words: &Vec<word::Word>| words.iter().map(|word| word.text.clone()).collect();
    let commands = script.commands.iter().map(texts).collect();
    let programs = Programs::find(script, line.len(), steps_left);
    ShellLine { understood: plain && !programs.opaque, commands, programs }
}

impl ShellLine {
    /// Only plain simple commands with literal words, joined by `&&`, `||`, `;`, `|` or a newline,
    /// with at most harmless redirections (`2>&1`, `>&2`, to or from `/dev/null`). False for an
    /// empty line.
    pub(crate) fn is_understood(&self) -> bool {
        self.understood
    }

    /// The simple commands outside substitutions and wrappers, each as its words after quote
    /// removal. They tell the whole line only if it is understood.
    pub(crate) fn commands(&self) -> &[Vec<String>] {
        &self.commands
    }

    /// For `deny` and `ask`: whether any command, at any depth, may start with these words. An
    /// unknown argument may be any word. An unknown program matches nothing: see `is_opaque`.
    pub(crate) fn has(&self, leading: &str) -> bool {
        let listed: Vec<&str> = leading.split_whitespace().collect();
        self.programs.calls().any(|(words, open)| matching::may_start_with(words, open, &listed))
    }

    /// Some program's name cannot be known: a parse error, `$CMD x`, `eval "$x"`, `… | sh`, or a
    /// line past the limits on nesting and parsing work.
    pub(crate) fn is_opaque(&self) -> bool {
        self.programs.opaque
    }
}

/// For `allow`: whether a command's words start with these, exactly. No words match nothing.
pub(crate) fn starts_with(command: &[String], leading: &str) -> bool {
    let count = leading.split_whitespace().count();
    count > 0 && command.iter().take(count).eq(leading.split_whitespace())
}
