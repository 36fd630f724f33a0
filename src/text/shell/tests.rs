use super::{read, starts_with};

#[test]
fn plain_lines_are_split_into_words() {
    let table: &[(&str, &[&[&str]])] = &[
        ("git status", &[&["git", "status"]]),
        ("a && b 2>&1 | c -n 3", &[&["a"], &["b"], &["c", "-n", "3"]]),
        ("a || b; c\nd;\n", &[&["a"], &["b"], &["c"], &["d"]]),
        ("a |\n b", &[&["a"], &["b"]]),
        ("a >/dev/null 2>>/dev/null </dev/null >&2", &[&["a"]]),
        ("a 2 &>/dev/null", &[&["a", "2"]]),
        (r#"a 'b c' "d e" f\ g '' h"i"'j'"#, &[&["a", "b c", "d e", "f g", "", "hij"]]),
        (r#"a "\$x \" \\ \n" '$(b)' \;"#, &[&["a", r#"$x " \ \n"#, "$(b)", ";"]]),
        (r#"a "end$" "x;y""#, &[&["a", "end$", "x;y"]]),
        ("a \"x\ny\"", &[&["a", "x\ny"]]),
        ("a \\\n  b", &[&["a", "b"]]),
        ("a b#c # d; e", &[&["a", "b#c"]]),
        ("a HEAD@{1} {} x=y ~/z é", &[&["a", "HEAD@{1}", "{}", "x=y", "~/z", "é"]]),
        ("a src/*.rs ./? '*'", &[&["a", "src/*.rs", "./?", "*"]]),
        ("sudo a", &[&["sudo", "a"]]),
    ];
    for (line, commands) in table {
        let read = read(line);
        assert!(read.is_understood() && !read.is_opaque(), "{line:?}");
        assert_eq!(read.commands(), *commands, "{line:?}");
    }
}

#[test]
fn all_else_is_not_understood() {
    #[rustfmt::skip]
    let table = [
        "", " \n", "# a",
        // Expansions.
        "a $x", "a \"$x\"", "a ${x}", "a $(b)", "a `b`", "a``", "a <(b)", "a $((1))", "a $[1]",
        "a {b,c}", "a {1..3}", "a {b..d}", "a $'b'", "a $\"b\"", "a *.rs", "a ''*", "a -*", "a [-]x",
        // Assignments and redirections.
        "x=1", "x=1 a", "export x=1", "a >f", "a <f", "a >&f", "a >/dev/null2", "a >&3", "a 3>&1",
        "a >&-", "a {x}>/dev/null", "a <<<b", "a <<E\nb\nE", "a >/dev/null b", "a 2>&1 b",
        // Program names.
        "./a", "/bin/a", "a*", "~", "''", "%1", "time a", "coproc a", "a | sh",
        // Structure.
        "f() { a; }", "a &", "a & b", "a |& b", "(a)", "{ a; }", "! a", "[ a ]", "[[ a ]]",
        "if a; then b; fi", "for x in a; do b; done", "fi", "]]", "a ;; b", "a &&", "a 'b", "a \\",
        // Word boundaries that the grammar gets wrong, and characters that a reader would miss.
        "a\rb", "a\0b", "a\x0bb", "a\u{a0}b", "a\u{202e}b", "a\\\nb", "a \\ #; b", "a \\  b",
        "a\n\\b", "a\n\\\n| b", "test -v 'x[$(b)]'",
    ];
    for line in table {
        assert!(!read(line).is_understood(), "{line:?}");
    }
}

#[test]
fn has_looks_inside_constructs_and_wrappers() {
    #[rustfmt::skip]
    let table = [
        "@", "a; @", "a | @ &", "(@)", "{ @; }", "! @", "f() { @; }", "function f { @; }",
        "if @; then a; fi", "if a; then b; else @; fi", "while a; do @; done",
        "for x in *; do @; done", "for ((i=0; i<2; i++)); do @; done", "time { @; }",
        "case $x in a|b) c;; *) @;; esac", "[[ $a && $(@) ]]", "((1 + $(@)))", "x=1 @", "x=$(@)",
        "x=(a $(@))", "export x=$(@)", "a $(@)", "a \"b $(@)\"", "a \"$x $(@)\"", "a `@`",
        "a `b \\`@\\``", "a <(@)", "a >(@)", "a >$(@)", "a ${x:-$(@)}", "a ${x:-`@`}",
        "a $((1 + $(@)))", "a <<E\n$(@)\nE", "a <<E\n`@`\nE", "a <<E\nb\nE\n@", "a <<E | @\nb\nE",
        "a <<-E\n\tb\n\tE\n@", ">f @", "2>&1 @", "a\n\\@", "a \\ #; @", "/bin/@", "\\@",
        "sudo @", "sudo -u root -E -- @", "sudo -nuroot @", "sudo --user root x=1 @",
        "sudo --login @", "doas -u root @", "env -i -u X y=1 @", "/usr/bin/env - @", "command -p @",
        "builtin exec -a name @", "nohup nice -n 5 @", "nice -5 @", "time -p @",
        "timeout -s KILL 5 @", "xargs -I {} @ ./{}", "xargs -i @ ./{}",
        "find . -exec a {} \\; -execdir @ {} +", "eval @", "eval 'a; @'", "trap '@' EXIT",
        "sh -c '@'", "bash -lc 'a && @'", "zsh -o errexit -c -- '@'", "bash -euo pipefail -c '@'",
        "sudo env dash -c \"sh -c '@'\"",
    ];
    for template in table {
        let line = template.replace('@', "rm -rf x");
        let read = read(&line);
        assert!(read.has("rm -rf") && !read.has("rm -i") && !read.is_opaque(), "{line:?}");
    }
}

#[test]
fn has_matches_other_spellings() {
    let table = [
        ("r''m x", "rm", true),
        ("r\\\nm x", "rm", true),
        ("$'rm' x", "rm", true),
        ("RM x", "/bin/rm", true),
        ("rm -f -r x", "rm -rf", true),
        ("rm x -vfr", "rm -r -f", true),
        ("rm -{r,f} x", "rm -rf", true),
        ("rm *", "rm -rf", true),
        ("rm \"$x\"", "rm -rf", true),
        ("a | xargs -0 -n 1 rm", "rm -rf", true),
        ("git -C dir --no-pager push", "git push", true),
        ("git >/dev/null push", "git push", true),
        ("git $x", "git push --force", true),
        ("git pus?", "git push", true),
        ("git push origin --forc", "git push --force", true),
        ("cargo +nightly publish", "cargo publish", true),
        ("find . -name x -delete", "find -delete", true),
        ("bash deploy.sh", "deploy.sh", true),
        ("sudo a", "sudo", true),
        ("bash <<E\nrm x\nE", "rm", true),
        ("sh <<<'rm x'", "rm", true),
        ("env -S 'rm x'", "rm", true),
        ("rm x; a \"", "rm", true),
        ("rm -r x", "rm -rf", false),
        ("rm --force x", "rm -rf", false),
        ("rm *.o \"./$x\"", "rm -rf", false),
        ("find . -exec rm {} +", "rm -rf", false),
        ("find . -depth -ls", "find -delete", false),
        ("git log push", "git push", false),
        ("git commit -m push", "git push", false),
        ("echo rm '$(rm)' # ; rm", "rm", false),
        ("cat <<'E'\nrm x\n$(rm x)\nE", "rm", false),
        ("sudo -n echo rm", "rm", false),
        ("command -v rm", "rm", false),
        ("rmdir x", "rm", false),
        ("a", "", false),
    ];
    for (line, leading, expected) in table {
        assert_eq!(read(line).has(leading), expected, "{line:?} has {leading:?}");
    }
}

#[test]
fn unknown_programs_are_opaque() {
    #[rustfmt::skip]
    let opaque = [
        "$CMD x", "\"$(a)\" x", "r? x", "{a,b}", "$'\\x61'", "eval \"$x\"", "sh -c \"a $x\"",
        "a | sh", "a | sudo bash -s x", "a | sudo -i", "bash <(a)", ". /dev/stdin", "sudo $x",
        "env $x a", "timeout $x a", "xargs env", "xargs sh -c", "xargs -I X X", "a 'b", "a (", "a\0",
        "find . -exec {} \\;", "find . -exec sh -c 'a {}' \\;", "sh -c 'a \"'", "x['`a`']=1",
    ];
    for line in opaque {
        assert!(read(line).is_opaque(), "{line:?}");
    }
    #[rustfmt::skip]
    let known = [
        "", "a $x", "[ -f x ]", "sh x.sh", "bash --version", "env", "env x=\"$y\" a", "a | xargs",
        "a -m \"$(cat <<'E'\nit's (b\nE\n)\"", "a {\u{10ffff}",
    ];
    for line in known {
        assert!(!read(line).is_opaque(), "{line:?}");
    }
}

#[test]
fn lines_past_the_limits_are_opaque() {
    let table = [
        ("$(", "a", ")"),
        ("\"$(", "a", ")\""),
        ("(", "", ""),
        ("sudo ", "a", ""),
        ("eval ", "a", ""),
        ("find -exec ", "a", ""),
        ("a|", "", ""),
        ("a && ", "a", ""),
        (">a `", "", ""),
    ];
    for (open, middle, close) in table {
        let line = format!("rm x; {}{middle}{}", open.repeat(20_000), close.repeat(20_000));
        let read = read(&line);
        assert!(read.is_opaque() && !read.is_understood() && read.has("rm"), "{open:?}");
    }
}

#[test]
fn long_and_deep_lines_within_the_limits_are_read() {
    assert!(read(&format!("{}a", "a && ".repeat(500))).is_understood());
    assert!(read(&format!("{}a", "a | ".repeat(500))).is_understood());
    assert!(read(&format!("a '{}'", "b|".repeat(500_000))).is_understood());
    assert!(!read(&format!("a <<'E'\n{}E", "| $b |\n".repeat(100_000))).is_opaque());
    let deep = read(&format!("{}rm{}", "{ ".repeat(500), "; }".repeat(500)));
    assert!(deep.has("rm") && !deep.is_opaque());
}

#[test]
fn starts_with_compares_whole_words() {
    let command = ["git", "status", "-s"].map(String::from);
    for leading in ["git", "git status", " git  status -s "] {
        assert!(starts_with(&command, leading), "{leading:?}");
    }
    for leading in ["", "gi", "git stat", "git -s", "git status -s x"] {
        assert!(!starts_with(&command, leading), "{leading:?}");
    }
}
