//! Runs tree-sitter-bash with a bound on its work, and keeps what the lexer needs of the tree.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ops::{ControlFlow, Range},
};

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

const CHUNK_BYTES: usize = 64;
/// The parser's steps for one line, nested scripts included: enough for about 500 short commands.
/// It is a constant because one step can take time linear in the steps before it, as when a long
/// pipeline ends in an error. Quoted text and heredocs of any length take few steps.
pub(super) const MAX_STEPS: usize = 10_000;
/// tree-sitter reports progress once in this many steps.
const STEPS_PER_REPORT: usize = 100;
const STEPS_TO_START: usize = 20;

/// Every node kind that an understood line may hold.
#[rustfmt::skip]
const PLAIN_KINDS: &[&str] = &[
    "program", "list", "pipeline", "command", "command_name", "comment", "&&", "||", ";", "|",
    "word", "number", "concatenation", "raw_string", "string", "string_content", "\"", "$",
    "redirected_statement", "file_redirect", "file_descriptor", "<", ">", ">>", ">&", "&>", "&>>",
];

/// All positions are byte offsets into the text.
#[derive(Default)]
pub(super) struct Outline {
    /// The parse finished without an error. If not, all else is empty.
    pub(super) parsed: bool,
    /// The words of each command, if the tree has only plain kinds.
    pub(super) plain_commands: Option<Vec<Vec<Range<usize>>>>,
    /// Start to end of each `$(…)`, `<(…)`, `${…}`, arithmetic expansion and array.
    pub(super) expansions: BTreeMap<usize, usize>,
    /// Start to end of each `[[…]]`, `((…))` and `case` pattern, whose words are no commands.
    pub(super) expressions: BTreeMap<usize, usize>,
}

pub(super) fn outline(text: &str, steps_left: &mut usize) -> Outline {
    let Some(tree) = parse(text, steps_left) else { return Outline::default() };
    let mut outline =
        Outline { parsed: true, plain_commands: Some(Vec::new()), ..Outline::default() };
    let mut cursor = tree.walk();
    loop {
        outline.visit(cursor.node(), text.as_bytes());
        if !cursor.goto_first_child() {
            while !cursor.goto_next_sibling() {
                if !cursor.goto_parent() {
                    return outline;
                }
            }
        }
    }
}

impl Outline {
    fn visit(&mut self, node: Node, text: &[u8]) {
        if !PLAIN_KINDS.contains(&node.kind()) {
            self.plain_commands = None;
        }
        let (start, end) = (node.start_byte(), node.end_byte());
        let up_to = |closer: &str| {
            let child = node.children(&mut node.walk()).find(|child| child.kind() == closer);
            child.map(|child| (start, child.end_byte()))
        };
        match node.kind() {
            "command" => {
                if let Some(commands) = &mut self.plain_commands {
                    let mut cursor = node.walk();
                    let words = node.children(&mut cursor).filter(|n| n.kind() != "file_redirect");
                    commands.push(words.map(|word| word.byte_range()).collect());
                }
            }
            "command_substitution"
            | "process_substitution"
            | "expansion"
            | "arithmetic_expansion"
            | "array" => {
                // Inside quotes, the grammar counts preceding blanks as part of the node.
                let blanks = text[start..end].iter().take_while(|b| b.is_ascii_whitespace());
                self.expansions.insert(start + blanks.count(), end);
            }
            "test_command" if text[start..].starts_with(b"[[ ") => {
                self.expressions.extend(up_to("]]"));
            }
            "compound_statement" | "c_style_for_statement" => self.expressions.extend(up_to("))")),
            "case_item" => self.expressions.extend(up_to(")")),
            _ => {}
        }
    }
}

/// `None` for a syntax error, or for text that needs too much work.
fn parse(text: &str, steps_left: &mut usize) -> Option<Tree> {
    *steps_left = steps_left.checked_sub(STEPS_TO_START)?;
    // The scanner passes code points to `isdigit`, which reads out of bounds above 255, and to
    // `iswalpha`, which depends on the locale. To bash these bytes are as ordinary as a comma.
    let ordinary = |byte| matches!(byte, b' '..=b'~' | b'\t' | b'\n');
    let bytes: Vec<u8> = text.bytes().map(|b| if ordinary(b) { b } else { b',' }).collect();

    // The scanner can reread the rest of the text for each token. Small chunks make that countable.
    let reads_left = Cell::new(MAX_STEPS + bytes.len() / 4);
    let mut read = |offset: usize, _| {
        reads_left.set(reads_left.get().saturating_sub(1));
        let rest = bytes.get(offset..).filter(|_| reads_left.get() > 0).unwrap_or_default();
        &rest[..rest.len().min(CHUNK_BYTES)]
    };
    let mut progress = |state: &ParseState| {
        *steps_left = steps_left.saturating_sub(STEPS_PER_REPORT);
        let stop = *steps_left == 0 || reads_left.get() == 0 || state.has_error();
        if stop { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let options = ParseOptions::new().progress_callback(&mut progress);
    let tree = parser.parse_with_options(&mut read, None, Some(options))?;
    (reads_left.get() > 0 && !tree.root_node().has_error()).then_some(tree)
}
