//! The README's first command, with nothing built yet.

use std::{
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use super::{
    Report, Result, process,
    report::{Figure, Goal},
};

const LIMIT: Duration = Duration::from_secs(240);

/// Building the benchmark has downloaded the crates.
pub(super) fn measure(dir: &Path, report: &mut Report) -> Result {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--quiet", "--", "demo"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    cargo.env("CARGO_TARGET_DIR", dir.join("cold")).stdout(Stdio::null());
    let (own, limit) = (Figure::time(process::time(cargo)?), ("limit", Figure::time(LIMIT)));
    report.row(("`cargo run -- demo`, from a cold build", 0), own, limit, Goal::AtMost(1.0));
    Ok(())
}
