//! Finds every program that a script may run, through substitutions, wrappers and nested shells.

use std::ops::Range;

use super::{
    grammar,
    lexer::{self, Script},
    word::{Word, base_name},
};

/// How many substitutions, wrappers and shells may enclose a command.
const MAX_DEPTH: usize = 16;
const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "ash"];
/// Builtins that run the substitution in a quoted variable name, such as `'a[$(id)]'`.
const SUBSCRIPT_BUILTINS: &[&str] =
    &["test", "[", "printf", "read", "let", "declare", "typeset", "local", "unset", "wait"];

/// Programs that run their arguments: the name, then the short and long options that take a value.
#[rustfmt::skip]
const WRAPPERS: &[(&str, &str, &str)] = &[
    ("sudo", "aCcDghpRrTtUu", "auth-type chdir chroot close-from command-timeout group host \
        login-class other-user prompt role type user"),
    ("doas", "aCu", ""),
    ("env", "aCPSu", "argv0 chdir split-string unset"),
    ("command", "", ""),
    ("builtin", "", ""),
    ("coproc", "", ""),
    ("exec", "a", ""),
    ("nohup", "", ""),
    ("setsid", "", ""),
    ("busybox", "", ""),
    ("nice", "n", "adjustment"),
    ("stdbuf", "eio", "error input output"),
    ("time", "fo", "format output"),
    ("timeout", "ks", "kill-after signal"),
    ("xargs", "adEIJLnPRSs", "arg-file delimiter max-args max-chars max-procs process-slot-var"),
];

/// These run code that they are given, or another program.
const INTERPRETERS: &str = "awk bun bunx chroot csh deno eval expect fish gawk gdb irb julia ksh lua mawk node nodejs npx \
    osascript perl php pwsh pypy python rscript ruby script sed source ssh su tclsh tcsh uvx watch";

/// These subcommands run the program that follows them, or choose one to be run later.
const RUNNERS: &str = "bundle exec, docker exec, docker run, git config, kubectl exec, kubectl run, \
    npm exec, pipx run, pnpm dlx, pnpm exec, podman exec, podman run, poetry run, uv run, yarn dlx, yarn exec";

/// Whether a command that starts with these words can be made to run anything.
pub(crate) fn runs_any_code(leading: &str) -> bool {
    let mut words = leading.split_whitespace();
    let name = base_name(words.next().unwrap_or_default()).to_ascii_lowercase();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let rest: Vec<&str> = words.collect();
    let operand = rest.iter().position(|it| !it.starts_with('-'));
    if WRAPPERS.iter().any(|it| it.0 == name) {
        let is_program = |it: &&str| it.starts_with(char::is_alphabetic) && !it.contains('=');
        return rest
            .iter()
            .position(is_program)
            .is_none_or(|at| runs_any_code(&rest[at..].join(" ")));
    }
    if let Some((subcommand, more)) = rest.split_first()
        && RUNNERS.split(", ").any(|it| it.split_once(' ') == Some((name, subcommand)))
    {
        let program = more.iter().position(|it| !it.starts_with('-'));
        return program.is_none_or(|at| runs_any_code(&more[at..].join(" ")));
    }
    // An operand fixes the script or the module, though not what `ssh` runs.
    (SHELLS.contains(&name) || INTERPRETERS.split_whitespace().any(|it| it == name))
        && (operand.is_none() || name == "ssh")
}

#[derive(Debug, Default)]
pub(super) struct Programs {
    /// The words of all commands, at all depths.
    words: Vec<Word>,
    /// Each call's part of `words`, and whether `xargs` appends more.
    calls: Vec<(Range<usize>, bool)>,
    /// How much nested text may still be parsed. This keeps the total work linear.
    bytes_left: usize,
    steps_left: usize,
    /// Some shell reads its script from its input.
    runs_input: bool,
    pub(super) opaque: bool,
}

impl Programs {
    pub(super) fn find(script: Script, line_bytes: usize, steps_left: usize) -> Self {
        let mut programs =
            Self { bytes_left: 2 * line_bytes + 65_536, steps_left, ..Self::default() };
        programs.script(script, 0);
        programs
    }

    pub(super) fn calls(&self) -> impl Iterator<Item = (&[Word], bool)> {
        self.calls.iter().map(|(range, open)| (&self.words[range.clone()], *open))
    }

    fn script(&mut self, script: Script, depth: usize) {
        self.opaque |= script.opaque;
        for command in script.commands {
            let start = self.words.len();
            self.words.extend(command);
            self.call(start..self.words.len(), false, depth);
        }
        script.substitutions.iter().for_each(|text| self.nested(text, depth));
        if self.runs_input {
            script.inputs.iter().for_each(|text| self.nested(text, depth));
        }
    }

    fn nested(&mut self, text: &str, depth: usize) {
        match self.bytes_left.checked_sub(text.len() + 1) {
            Some(left) if depth < MAX_DEPTH => {
                self.bytes_left = left;
                let outline = grammar::outline(text, &mut self.steps_left);
                self.script(lexer::split(text, &outline), depth + 1);
            }
            _ => self.opaque = true,
        }
    }

    /// Reads the words, joined by spaces, as a script.
    fn evaluate(&mut self, range: Range<usize>, depth: usize) {
        let words = &self.words[range];
        self.opaque |= words.iter().any(|word| word.unknown.is_some());
        let texts: Vec<&str> = words.iter().map(|word| word.text.as_str()).collect();
        self.nested(&texts.join(" "), depth);
    }

    fn call(&mut self, range: Range<usize>, open: bool, depth: usize) {
        if range.is_empty() || depth > MAX_DEPTH {
            self.opaque |= open || depth > MAX_DEPTH;
            return;
        }
        self.calls.push((range.clone(), open));
        self.opaque |= self.words[range.start].unknown.is_some();
        let name = base_name(&self.words[range.start].text).to_ascii_lowercase();
        let mut arguments = range.start + 1..range.end;
        if let Some(wrapper) = WRAPPERS.iter().find(|wrapper| wrapper.0 == name) {
            return self.wrapper(wrapper, arguments, open, depth);
        } else if name == "find" {
            return self.find_actions(arguments, depth);
        } else if SHELLS.contains(&name.as_str()) {
            return self.shell(arguments, depth);
        }
        if self.words[arguments.clone()].first().is_some_and(|word| word.text == "--") {
            arguments.start += 1;
        }
        match name.as_str() {
            "eval" => self.evaluate(arguments, depth),
            "trap" => self.evaluate(arguments.start..arguments.end.min(arguments.start + 1), depth),
            "source" | "." => self.script_file(arguments, depth),
            name if SUBSCRIPT_BUILTINS.contains(&name) => {
                let runs = |(_, index): (&str, &str)| index.contains("$(") || index.contains('`');
                let mut literal = self.words[arguments].iter().filter(|w| w.unknown.is_none());
                self.opaque |= literal.any(|word| word.text.split_once('[').is_some_and(runs));
            }
            _ => {}
        }
    }

    fn wrapper(
        &mut self,
        wrapper: &(&str, &str, &str),
        mut rest: Range<usize>,
        open: bool,
        depth: usize,
    ) {
        let &(name, short, long) = wrapper;
        let (start, mut placeholder) = (rest.start, None);
        while let Some(word) = self.words[rest.clone()].first() {
            let text = word.text.as_str();
            if !text.starts_with('-') && !text.contains('=') && text != "!" {
                break;
            }
            rest.start += 1;
            let (flags, needs_value, attached) = read_option(text, short, long);
            let next = if needs_value { rest.next() } else { None };
            let value = next.map_or(attached, |index| &self.words[index].text);
            let is = |letters: &[char], long: &str| match flags.strip_prefix('-') {
                Some(given) => !given.is_empty() && long.starts_with(given),
                None => flags.contains(letters),
            };
            match name {
                // `command -v` only prints where the program is.
                "command" if is(&['v', 'V'], "") => return,
                "sudo" | "doas" if is(&['s'], "shell") || is(&['i'], "login") => {
                    self.runs_input |= rest.is_empty();
                    self.opaque |= rest.is_empty();
                }
                "xargs" if is(&['I', 'J', 'i'], "replace") => {
                    placeholder = Some(if value.is_empty() { "{}" } else { value }.to_owned());
                }
                // `env -S` has quoting rules of its own, so reading it as a script is a guess.
                "env" if is(&['S'], "split-string") => {
                    let others = self.words[rest].iter().map(|word| word.text.as_str());
                    let text =
                        ["env", value].into_iter().chain(others).collect::<Vec<_>>().join(" ");
                    self.opaque = true;
                    return self.nested(&text, depth);
                }
                _ => {}
            }
        }
        if name == "timeout" {
            rest.next();
        }
        self.opaque |= self.words[start..rest.start].iter().any(|word| word.splits);
        if let Some(placeholder) = &placeholder {
            for word in &mut self.words[rest.clone()] {
                if let Some(start) = word.text.find(placeholder) {
                    word.mark_unknown(start);
                }
            }
        }
        // With no program, `xargs` runs `echo`.
        if name != "xargs" || open || !rest.is_empty() {
            self.call(rest, open || name == "xargs" && placeholder.is_none(), depth + 1);
        }
    }

    fn find_actions(&mut self, mut rest: Range<usize>, depth: usize) {
        let is_action =
            |word: &Word| matches!(&*word.text, "-exec" | "-execdir" | "-ok" | "-okdir");
        while let Some(action) = rest.find(|&index| is_action(&self.words[index])) {
            let text = |index: usize| self.words[index].text.as_str();
            let ends = |&index: &usize| {
                text(index) == ";" || text(index) == "+" && text(index - 1) == "{}"
            };
            let command = action + 1..rest.find(ends).unwrap_or(rest.end);
            for word in &mut self.words[command.clone()] {
                if word.text == "{}" {
                    // A found path is unknown, but is never an option.
                    word.text = "./{}".to_owned();
                }
                if let Some(start) = word.text.find("{}") {
                    word.mark_unknown(start);
                }
            }
            self.call(command, false, depth + 1);
        }
    }

    fn shell(&mut self, mut rest: Range<usize>, depth: usize) {
        let (mut inline, mut from_input) = (false, false);
        while let Some(word) = self.words[rest.clone()].first()
            && let Some(flags) = word.text.strip_prefix(['-', '+'])
        {
            self.opaque |= word.unknown.is_some();
            let mut values = usize::from(matches!(flags, "-rcfile" | "-init-file"));
            if matches!(flags, "-version" | "-help") {
                return;
            } else if !flags.starts_with('-') {
                inline |= flags.contains('c');
                from_input |= flags.contains('s');
                values = flags.matches(['o', 'O']).count();
            }
            rest.start = rest.end.min(rest.start + 1 + values);
            if matches!(flags, "" | "-") {
                break;
            }
        }
        if inline && let Some(script) = rest.next() {
            self.evaluate(script..script + 1, depth);
        } else {
            self.script_file(if from_input { 0..0 } else { rest }, depth);
        }
    }

    /// A script file counts as a program of that name. Input and devices can hold anything.
    fn script_file(&mut self, range: Range<usize>, depth: usize) {
        let is_device =
            |word: &Word| word.text.split('/').any(|part| matches!(part, "dev" | "proc"));
        if self.words[range.clone()].first().is_none_or(is_device) {
            (self.opaque, self.runs_input) = (true, true);
        }
        self.call(range, false, depth + 1);
    }
}

/// Splits an option as `getopt` does: its letters (or `-name` if long), whether the next word is
/// its value, and any attached value. An assignment has no letters.
fn read_option<'a>(text: &'a str, short: &str, long: &str) -> (&'a str, bool, &'a str) {
    let flags = text.strip_prefix('-').unwrap_or_default();
    if let Some(name) = flags.strip_prefix('-') {
        // `--login` takes no value, although it is a prefix of `--login-class`.
        let named = !matches!(name, "" | "login") && long.split(' ').any(|l| l.starts_with(name));
        let (flags, value) = flags.split_once('=').unwrap_or((flags, ""));
        return (flags, named, value);
    }
    // The options `-e`, `-i` and `-l` of `xargs` take a value only if it is attached.
    let optional = if short.contains('I') { "eil" } else { "" };
    let Some(index) = flags.find(|c| short.contains(c) || optional.contains(c)) else {
        return (flags, false, "");
    };
    let (flags, value) = flags.split_at(index + 1);
    (flags, value.is_empty() && short.contains(&flags[index..]), value)
}
