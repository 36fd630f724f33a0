//! One client's tool calls through `weftlog serve`: their slowest, and their median beside UmaDB.

use std::{
    cell::RefCell,
    fs::File,
    io::{BufRead, BufReader, Write},
    os::unix::fs::FileExt,
    path::Path,
    process::{Child, Command, Stdio},
    time::Duration,
};

use super::{
    Binary, Fixture, Report, Result,
    client::{self, Client},
    report::{Goal, median, percentile, timed},
};
use crate::engine::{Limits, Role};

const WINDOW: u64 = 2000;
/// Enough for over a hundred seals, and for sled to be reopened several times.
const WINDOWS: usize = 21;
/// A server builds its filter of keys in the first thousand lookups.
const WARM_UP_WINDOWS: usize = 1;
/// About what one call adds to the journal.
const CALL_BYTES: usize = 1024;

/// `tools/bench/umadb_rival.py`. It ends when its input does.
struct UmaDb(Child);

impl UmaDb {
    fn start(dir: &Path) -> Result<Self> {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let mut command = Command::new(root.join("target/venv/bin/python"));
        command.arg(root.join("tools/bench/umadb_rival.py")).arg(dir);
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    fn appends(&mut self) -> Result<Vec<Duration>> {
        writeln!(self.0.stdin.as_ref().ok_or("no input")?, "{WINDOW}")?;
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
        let nanos: Vec<u64> = serde_json::from_str(&line).map_err(|_| "UmaDB did not answer")?;
        Ok(nanos.into_iter().map(Duration::from_nanos).collect())
    }
}

impl Drop for UmaDb {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

/// What the disk alone takes: writes into blocks that exist, each with its sync.
fn bare_syncs(path: &Path) -> Result<Vec<Duration>> {
    let (mut file, bytes) = (File::create(path)?, [1; CALL_BYTES]);
    file.write_all(&vec![0; CALL_BYTES * WINDOW as usize]).and_then(|()| file.sync_all())?;
    let write = |at| Ok(file.write_all_at(&bytes, at).and_then(|()| file.sync_data())?);
    (0..WINDOW).map(|count| Ok(timed(|| write(count * CALL_BYTES as u64))?.0)).collect()
}

pub(super) fn measure(fixture: &mut Fixture, binary: &Binary, report: &mut Report) -> Result {
    let (workload, scratch) =
        (RefCell::new(fixture.workload()?), tempfile::tempdir_in(&fixture.dir)?);
    // A token for each window, to stay within its burst.
    let mut token = |_| Ok(fixture.ledger.create_token(Role::Agent, None, Limits::default())?.1);
    let tokens = (0..WARM_UP_WINDOWS + WINDOWS).map(&mut token).collect::<Result<Vec<_>>>()?;
    fixture.ledger.release();
    let (server, mut umadb) =
        (binary.serve(&fixture.ledger_path())?, UmaDb::start(scratch.path())?);
    let mut windows = [const { Vec::new() }; 3];
    for token in tokens {
        let call = |count| (count < WINDOW).then(|| workload.borrow_mut().allowed_call_json());
        windows[0]
            .push(client::post_all(&[Client::new(&server, "request/tool", &token)], &call)?.1);
        windows[1].push(umadb.appends()?);
        windows[2].push(bare_syncs(&scratch.path().join("bare"))?);
    }
    let [own, theirs, bare] = windows.each_ref().map(|it| &it[WARM_UP_WINDOWS..]);
    let slowest = |windows: &[Vec<Duration>]| -> Vec<Duration> {
        windows.iter().filter_map(|it| it.iter().max().copied()).collect()
    };
    let (size, usual) = (fixture.size, median(&own.concat()));
    let measure = ("A served tool call, one client", size);
    report.row(measure, usual, ("UmaDB", median(&theirs.concat())), Goal::AtMost(0.5));
    report.row(measure, usual, ("a bare sync", median(&bare.concat())), Goal::None);
    let usual = ("its median", usual);
    report.row(("Its p99", size), percentile(&own.concat(), 99), usual, Goal::None);
    report.row(("Its slowest in 2,000", size), median(&slowest(own)), usual, Goal::AtMost(10.0));
    let all = format!("Its slowest in {}", super::report::short(WINDOW * WINDOWS as u64));
    report.row((&all, size), percentile(&slowest(own), 100), usual, Goal::None);
    for (name, windows) in [("UmaDB's", theirs), ("A bare sync's", bare)] {
        let (measure, usual) = (format!("{name} slowest in 2,000"), median(&windows.concat()));
        report.row((&measure, 0), median(&slowest(windows)), ("its median", usual), Goal::None);
    }
    Ok(())
}
