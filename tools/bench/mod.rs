//! weftlog beside SQLite, UmaDB and a plain file, in one run.

mod build;
mod calls;
mod client;
mod erasure;
mod fixture;
mod hook;
mod hosts;
mod http;
mod latency;
mod mail;
mod process;
mod report;
mod requests;
mod rivals;
mod scans;
mod stop;
mod workload;
mod writes;

use std::{fs, path::PathBuf, process::ExitCode};

use clap::{Parser, ValueEnum};

use self::{fixture::Fixture, process::Binary, report::Report};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Parser)]
#[command(name = "tools/bench/run")]
struct Options {
    /// The ledgers' sizes, in events, smallest first
    #[arg(long, value_delimiter = ',', default_value = "10000,1000000,10000000")]
    sizes: Vec<u64>,
    /// Take only these measures
    #[arg(long, value_delimiter = ',')]
    only: Vec<Measure>,
    /// Keep the ledgers here, for a profiler, and use those that are already there
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// An empty PostgreSQL database with no TLS, without which `hosts` is left out
    #[arg(long, value_name = "URL", required_if_eq("only", "hosts"))]
    database: Option<String>,
    #[command(flatten)]
    stop: stop::Size,
    /// Be the SQLite process: append one event to this database
    #[arg(long, hide = true)]
    sqlite_call: Option<PathBuf>,
    /// `cargo bench` passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Measure {
    Disk,
    Verify,
    Memory,
    Calls,
    Decision,
    Latency,
    Erasure,
    Bulk,
    Hook,
    Hosts,
    Http,
    Mail,
    Requests,
    Stop,
    Build,
}

/// `scratch` is beside the build, since the system's temporary directory may be in memory.
pub fn run(binary: &str, scratch: &str) -> ExitCode {
    match measure(Options::parse(), &Binary(binary.into()), scratch) {
        Ok(()) => ExitCode::SUCCESS,
        Err(cause) => {
            eprintln!("error: {cause}");
            ExitCode::FAILURE
        }
    }
}

fn measure(options: Options, binary: &Binary, scratch: &str) -> Result {
    if let Some(database) = options.sqlite_call {
        return rivals::Sqlite::open(&database)?.append_note();
    }
    let temporary = tempfile::tempdir_in(scratch)?;
    let dir = options.keep.unwrap_or(temporary.path().into());
    fs::create_dir_all(&dir)?;
    let has_own_ledger = |measure: &Measure| {
        matches!(
            measure,
            Measure::Hook
                | Measure::Hosts
                | Measure::Mail
                | Measure::Requests
                | Measure::Stop
                | Measure::Build
        )
    };
    let needs_none = !options.only.is_empty() && options.only.iter().all(has_own_ledger);
    let fixtures =
        options.sizes.iter().filter(|_| !needs_none).map(|size| Fixture::prepare(&dir, *size));
    let mut fixtures = fixtures.collect::<Result<Vec<_>>>()?;
    let report = &mut Report::begin();
    // Those that add the most to the ledgers come last.
    for measure in Measure::value_variants() {
        if !options.only.is_empty() && !options.only.contains(measure) {
            continue;
        }
        let mut each = fixtures.iter_mut();
        match measure {
            Measure::Disk => each.try_for_each(|it| scans::disk(it, report)),
            Measure::Verify => each.try_for_each(|it| scans::verify(it, binary, report)),
            Measure::Memory => each.last().map_or(Ok(()), |it| scans::memory(it, binary, report)),
            Measure::Calls => calls::measure(&mut fixtures, binary, report),
            Measure::Decision => each.try_for_each(|it| writes::decision(it, report)),
            Measure::Latency => {
                each.last().map_or(Ok(()), |it| latency::measure(it, binary, report))
            }
            Measure::Build => build::measure(temporary.path(), report),
            Measure::Bulk => each.try_for_each(|it| writes::bulk(it, report)),
            Measure::Http => each.last().map_or(Ok(()), |it| http::measure(it, binary, report)),
            Measure::Hook => hook::measure(temporary.path(), binary, report),
            Measure::Erasure => each.try_for_each(|it| erasure::measure(it, binary, report)),
            Measure::Hosts => options.database.as_ref().map_or(Ok(()), |database| {
                hosts::measure(temporary.path(), database, binary, report)
            }),
            Measure::Mail => mail::measure(temporary.path(), binary, report),
            Measure::Requests => requests::measure(temporary.path(), report),
            Measure::Stop => stop::measure(temporary.path(), &options.stop, binary, report),
        }?;
    }
    report.finish();
    Ok(())
}
