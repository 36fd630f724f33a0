//! The direction of imports, and the purity of the rules. `docs/architecture.md` gives the reasons.

use std::{fs, path::Path};

use regex::Regex;

/// Each may import only those before it, so there is no circle among them.
const LAYERS: [&str; 12] = [
    "error", "system", "text", "time", "engine", "domains", "adapters", "service", "client",
    "server", "cli", "api",
];

/// What replay depends on.
const PURE: &str = r"^(text/|domains/\w+/(rules|read|events)\b)";

/// The paths that pure code may not name.
const IMPURE: &str = r"(?x)
    ^std::(env|fs|io|net|os|process|thread|time)\b
    | ^(getrandom|nix|rand_core|sled|tokio|ureq)\b
    | ^crate::system\b
    | ::(Ledger|Session|Host|system_time|Utc::now)\b";

/// Rules see readings and never text, and use nothing that could differ between machines.
const NOT_IN_RULES: &str = r"\b(Record|Row|HashMap|HashSet|f32|f64)\b";

/// Every source file but the tests: its path within `src`, and its code with no comments or strings.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let is_test = Regex::new(r"(^|/)(tests|schema|forgeries|interleavings)(/|\.rs)").unwrap();
    let not_code = Regex::new(r##"//.*|(?s:r#".*?"#)|'\\?"'|(?s:"(?:[^"\\]|\\.)*")"##).unwrap();
    let files = glob::glob(&format!("{}/**/*.rs", root.display())).unwrap().map(Result::unwrap);
    let source = |file: std::path::PathBuf| {
        let name = file.strip_prefix(&root).unwrap().to_str().unwrap().to_owned();
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("\n#[cfg(test)]\nmod tests {").next().unwrap();
        (name, not_code.replace_all(code, "").into_owned())
    };
    let sources: Vec<_> = files.map(source).filter(|(name, _)| !is_test.is_match(name)).collect();
    assert!(sources.len() > 100);
    sources
}

/// Every path in some code, with the braces of imports spelt out.
fn paths(code: &str) -> Vec<String> {
    let token = Regex::new(r"(?:\w+::)+\{|\w+(?:::\w+)*( as \w+)?|[{}]").unwrap();
    let (mut prefixes, mut paths) = (Vec::new(), Vec::new());
    for token in token.find_iter(code).map(|token| token.as_str()) {
        match token.strip_suffix('{') {
            Some(prefix) => prefixes.push(prefix),
            None if token == "}" => drop(prefixes.pop()),
            None => paths.push(prefixes.concat() + token),
        }
    }
    paths
}

/// The layers that a file imports from, against the order.
fn upward_imports(file: &str, code: &str) -> Vec<String> {
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let module: Vec<&str> =
        file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
    let own = rank(module[0]).unwrap_or_else(|| panic!("{file} is in no layer"));
    let to_root = "super::".repeat(module.len());
    let is_upward = |path: &String| {
        let Some(rest) = path.strip_prefix("crate::").or(path.strip_prefix(&to_root)) else {
            return false;
        };
        // Any other name that the root exports would hide where it comes from.
        let first = rest.split("::").next().unwrap();
        !["Error", "Result"].contains(&first) && rank(first).is_none_or(|other| other > own)
    };
    paths(code).into_iter().filter(is_upward).collect()
}

#[test]
fn imports_point_one_way() {
    let sources =
        sources().into_iter().filter(|(file, _)| !["lib.rs", "main.rs"].contains(&file.as_str()));
    let found = sources.flat_map(|(file, code)| {
        upward_imports(&file, &code).into_iter().map(move |path| format!("{file}: {path}"))
    });
    assert_eq!(found.collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn an_upward_import_is_found_however_it_is_written() {
    let code = "use crate::{Error, Seq, text::escape, domains::{gate::Verb}}; \
                fn f() { super::super::cli::run(); super::id::Seq(1); }";
    let expected = ["crate::Seq", "crate::domains::gate::Verb", "super::super::cli::run"];
    assert_eq!(upward_imports("engine/fold.rs", code), expected);
}

#[test]
fn the_rules_and_the_readers_are_pure() {
    let [pure, impure, not_in_rules] =
        [PURE, IMPURE, NOT_IN_RULES].map(|it| Regex::new(it).unwrap());
    let (mut found, mut checked) = (Vec::new(), 0);
    for (file, code) in sources().into_iter().filter(|(file, _)| pure.is_match(file)) {
        // A policy file is parsed once, into whole numbers.
        let is_rules = file.contains("/rules") && !file.starts_with("domains/policy");
        let is_barred =
            |path: &String| impure.is_match(path) || is_rules && not_in_rules.is_match(path);
        found.extend(
            paths(&code).into_iter().filter(is_barred).map(|path| format!("{file}: {path}")),
        );
        checked += 1;
    }
    assert!(checked > 50);
    assert_eq!(found, [""; 0]);
}
