//! A seeded mutation fuzzer for the parsers. `docs/testing.md` has the method and the commands.
//!
//! A target asserts its invariants on one input, and says what came of it. An input with a new
//! answer joins the corpus, which stands in for coverage and needs no instrumented build.

mod calls;
mod files;
mod mutate;
mod stored;
mod text;

use std::{
    collections::BTreeSet,
    fs,
    panic::{self, AssertUnwindSafe},
    path::Path,
};

use fastrand::Rng;

use crate::{
    fuzz_checks::{Answer, TARGETS},
    simulator::number_from_env,
};

const CORPUS_MAX: usize = 3000;

/// Runs `target` on every seed, and on `rounds` times `FUZZ_SCALE` mutations of them.
pub(crate) fn run(
    name: &str,
    rounds: u64,
    seeds: Vec<Vec<u8>>,
    mut target: impl FnMut(&[u8]) -> Answer,
) {
    let mut rng = Rng::with_seed(number_from_env("FUZZ_SEED", 0));
    let rounds = rounds * number_from_env("FUZZ_SCALE", 1);
    let mut answer = |input: &[u8]| {
        panic::catch_unwind(AssertUnwindSafe(|| target(input))).unwrap_or_else(|_| {
            let (_, path) = tempfile::NamedTempFile::with_prefix(name).unwrap().keep().unwrap();
            fs::write(&path, input).unwrap();
            let start = input[..input.len().min(600)].escape_ascii();
            panic!("`{name}` failed on {}, which starts: {start}", path.display());
        })
    };
    let mut answers: BTreeSet<Answer> = seeds.iter().map(|seed| shape(answer(seed))).collect();
    assert!(answers.iter().any(Result::is_ok), "`{name}` reads none of its seeds: {answers:?}");
    // Long inputs are tried, but kept they would breed longer ones and slow the run to a crawl.
    let kept_bytes_max = 2 * seeds.iter().map(Vec::len).max().unwrap();
    let (from_seeds, seed_count, mut corpus) = (answers.len(), seeds.len(), seeds);
    for _ in 0..rounds {
        // Most new answers are errors, so the seeds keep half of the draws.
        let among = if rng.bool() { seed_count } else { corpus.len() };
        let input = mutate::mutated(&corpus[rng.usize(..among)], &corpus, &mut rng);
        let has_room = corpus.len() < CORPUS_MAX && input.len() <= kept_bytes_max;
        if answers.insert(shape(answer(&input))) && has_room {
            corpus.push(input);
        }
    }
    println!("{name}: {rounds} inputs, {} kinds of answer", answers.len());
    assert!(answers.len() > from_seeds, "no mutation took `{name}` anywhere new");
}

/// The same for a target that cargo-fuzz runs too. `FUZZ_CORPUS` is where that wants its seeds.
fn run_check(name: &str, rounds: u64, seeds: Vec<Vec<u8>>) {
    if let Some(corpus) = std::env::var_os("FUZZ_CORPUS") {
        let folder = Path::new(&corpus).join(name);
        fs::create_dir_all(&folder).unwrap();
        for (index, seed) in seeds.iter().enumerate() {
            fs::write(folder.join(format!("seed-{index}")), seed).unwrap();
        }
    }
    run(name, rounds, seeds, TARGETS.iter().find(|it| it.0 == name).unwrap().1);
}

/// An answer without its numbers and what it quotes.
fn shape(answer: Answer) -> Answer {
    let words = |text: String| {
        let unquoted = text.split(['`', '"']).step_by(2).flat_map(str::chars);
        unquoted.filter(char::is_ascii_alphabetic).take(200).collect()
    };
    answer.map(words).map_err(words)
}

/// The project's files that match a pattern.
fn project_files(pattern: &str) -> Vec<Vec<u8>> {
    let root = glob::Pattern::escape(Path::new(env!("CARGO_MANIFEST_DIR")).to_str().unwrap());
    let paths = glob::glob(&format!("{root}/{pattern}")).unwrap();
    let files: Vec<_> = paths.map(|path| fs::read(path.unwrap()).unwrap()).collect();
    assert!(!files.is_empty(), "nothing matches {pattern}");
    files
}

fn project_text(pattern: &str) -> String {
    String::from_utf8(project_files(pattern).join(&b'\n')).unwrap()
}

/// The files and the standard input that scenarios spell out.
fn scenario_files(pattern: &str) -> Vec<Vec<u8>> {
    let scripts = project_text(&format!("replay/{pattern}"));
    let lines: Vec<Option<&str>> = scripts.lines().map(|line| line.strip_prefix("| ")).collect();
    let files = lines.split(Option::is_none).filter(|lines| !lines.is_empty());
    files
        .map(|lines| lines.iter().flatten().flat_map(|line| [*line, "\n"]).collect::<String>())
        .map(String::into_bytes)
        .collect()
}

fn seeds<T: AsRef<[u8]>>(items: impl IntoIterator<Item = T>) -> Vec<Vec<u8>> {
    items.into_iter().map(|item| item.as_ref().to_vec()).collect()
}
