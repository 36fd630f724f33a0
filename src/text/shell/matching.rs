//! Compares one command with the words of a `deny` or `ask` rule. In doubt, it matches.

use super::word::{Word, base_name};

/// `open` says that unknown arguments follow `words`, as under `xargs`.
pub(super) fn may_start_with(words: &[Word], open: bool, listed: &[&str]) -> bool {
    let ([name, arguments @ ..], [program, listed @ ..]) = (words, listed) else { return false };
    let program = base_name(program);
    // Some file systems ignore case, and run `RM` as `rm`.
    if !base_name(&name.text).eq_ignore_ascii_case(program) {
        return false;
    }
    let (options, operands): (Vec<&str>, _) = listed.iter().partition(|text| is_option(text));
    // `find -delete` is one option, not six.
    let clusters = program != "find";
    open || has_operands(arguments, &operands)
        && options.iter().all(|option| has_option(arguments, option, clusters))
}

fn is_option(text: &str) -> bool {
    text.len() > 1 && text.starts_with('-')
}

/// Whether the operands come first, apart from options and what may be their values.
fn has_operands(arguments: &[Word], mut operands: &[&str]) -> bool {
    let mut may_be_value = false;
    for word in arguments {
        let before = operands.len();
        while let [operand, rest @ ..] = operands
            && word.may_be(operand)
        {
            operands = rest;
            if word.unknown.is_none() {
                break;
            }
        }
        // A plus starts an option too, as in `cargo +nightly publish`.
        let option = word.text.starts_with(['-', '+']) || word.unknown.is_some();
        if operands.len() == before && !option && !may_be_value {
            break;
        }
        may_be_value = option && (word.unknown.is_some() || !word.text.contains('='));
    }
    operands.is_empty()
}

/// Whether the option is anywhere among the arguments: most programs accept it after operands.
fn has_option(arguments: &[Word], option: &str, clusters: bool) -> bool {
    if option.starts_with("--") || !clusters {
        return arguments.iter().any(|word| {
            let name = word.text.split('=').next().unwrap_or_default();
            let abbreviates = name.len() > 2 && name.starts_with("--") && option.starts_with(name);
            word.may_be(option) || abbreviates
        });
    }
    option.chars().skip(1).all(|letter| {
        let alone = format!("-{letter}");
        arguments.iter().any(|word| {
            let cluster = word.text.starts_with('-') && !word.text.starts_with("--");
            cluster && word.text.contains(letter) || word.may_be(&alone) || word.may_be(option)
        })
    })
}
