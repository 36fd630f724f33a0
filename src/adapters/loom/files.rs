//! Loom's lists of sweeps and watches, and its log of watch results. What cannot be read is empty.

use std::{
    cell::LazyCell,
    fs,
    path::Path,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant, SystemTime},
};

use clap::ValueEnum;
use serde_json::Value;

use super::{LoomSettings, executor::in_flight};
use crate::{
    Error, Result,
    domains::{
        common::{Ledger, Request},
        gate::{Command, GateAsk, Resolution, TRACKED_MAX, Verb, Work, prose},
        room::{RoomAsk, RoomFact},
    },
    system::process,
    time::Timestamp,
};

const REPO_CHARS_MAX: usize = 100;
/// A stored [`Work`] cannot gain a field, so a sweep's id follows its repository, after this.
const BEFORE_SWEEP_ID: &str = " as ";
/// Between tries for the id of a sweep that the daemon did not list.
const ASK_AGAIN: Duration = Duration::from_secs(30);

pub(crate) struct Files {
    settings: LoomSettings,
    /// The length and the time of the log of results, when all of it was last recorded.
    recorded: Mutex<Option<(u64, SystemTime)>>,
    /// When the daemon last failed to give a sweep's id.
    unanswered: Mutex<Option<Instant>>,
}

fn json_in(path: Option<&Path>) -> Value {
    path.and_then(|path| serde_json::from_slice(&fs::read(path).ok()?).ok()).unwrap_or_default()
}

fn stamp_of(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

/// RFC 3339, or seconds since 1970.
fn time_of(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.parse().ok(),
        _ => Timestamp::from_millis(value.as_i64()?.checked_mul(1000)?).ok(),
    }
}

fn work(verb: Verb, number: &Value, since: &Value, repo: Option<&str>) -> Option<Work> {
    // It is said in the room, so it keeps only what a repository's name can hold.
    let is_plain = |c: &char| c.is_alphanumeric() || "._-/".contains(*c);
    Some(Work {
        command: Command::new(verb, Some(&number.as_u64()?.to_string()))?,
        since: time_of(since)?,
        repo: repo.map(|repo| repo.chars().filter(is_plain).take(REPO_CHARS_MAX).collect()),
    })
}

fn last_component(path: &Value) -> Option<&str> {
    path.as_str()?.trim_end_matches('/').rsplit('/').next()
}

/// It is said in the room, so it has to be something that `cancel` takes.
fn sweep_id<'a>(in_flight: &'a [Value], entry: &Value) -> Option<&'a str> {
    let id = in_flight.iter().find(|sweep| sweep["pid"] == entry["pid"])?["sweep_id"].as_str()?;
    Command::new(Verb::Cancel, Some(id)).map(|_| id.trim())
}

fn listed(list: &Value, read: impl FnMut(&Value) -> Option<Work>) -> Vec<Work> {
    let mut all: Vec<Work> = list.as_array().into_iter().flatten().filter_map(read).collect();
    all.sort_by_key(|work| (work.command.target().parse::<u32>().ok(), work.repo.clone()));
    all.truncate(TRACKED_MAX);
    all
}

impl Files {
    pub(crate) fn new(settings: LoomSettings) -> Self {
        Self { settings, recorded: Mutex::default(), unanswered: Mutex::default() }
    }

    /// Records what has changed in them.
    pub(crate) fn record(&self, ledger: &mut Ledger) -> Result<()> {
        if let Some(survey) = self.survey(ledger)? {
            ledger.submit(RoomAsk::Note(survey).into())?.ok();
        }
        let stamp = self.settings.watch_results.as_deref().and_then(stamp_of);
        let recorded = || self.recorded.lock().unwrap_or_else(PoisonError::into_inner);
        if *recorded() != stamp {
            for result in self.results() {
                match ledger.submit(result.into()) {
                    Err(Error::Invalid(cause)) => tracing::warn!("a watch result: {cause}"),
                    written => drop(written?),
                }
            }
            *recorded() = stamp;
        }
        Ok(())
    }

    /// The digest that the files would give. None, if weftlog tracks the work itself.
    pub(crate) fn preview_digest(&self, ledger: &mut Ledger) -> Result<Option<String>> {
        let (survey, now) = (self.survey(ledger)?, ledger.now()?);
        let state = ledger.session()?.state();
        Ok(survey.map(|survey| prose::digest(&state.summary_after(&survey), now)))
    }

    /// The lines for the results that are not recorded yet.
    pub(crate) fn preview_results(&self, ledger: &mut Ledger) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for result in self.results() {
            let GateAsk::ResolveWatch { number, resolution, .. } = result else { continue };
            let rehearsal = Request::from(result).dry_run();
            if let Ok(Ok(receipt)) = ledger.on_own_behalf(|ledger| ledger.submit(rehearsal))
                && let Some(row) = receipt.events().first().filter(|_| !receipt.is_duplicate())
            {
                lines.push(prose::watch_result_with(number, resolution, row.text()));
            }
        }
        Ok(lines)
    }

    fn survey(&self, ledger: &mut Ledger) -> Result<Option<RoomFact>> {
        let LoomSettings { sweeps, watches, .. } = &self.settings;
        if sweeps.is_none() && watches.is_none() {
            return Ok(None);
        }
        let running = self.live_sweeps(ledger)?;
        let watches = listed(&json_in(watches.as_deref())["watches"], |it| {
            let repo = it["repo"].as_str().or(last_component(&it["workspace_root"]));
            work(Verb::Watch, &it["number"], &it["registered_at"], repo)
        });
        Ok(Some(RoomFact::Surveyed { running, watches }))
    }

    /// The journal has no ids, so each is asked of the daemon once, and then kept in the ledger.
    fn live_sweeps(&self, ledger: &mut Ledger) -> Result<Vec<Work>> {
        let (journal, known) = (
            json_in(self.settings.sweeps.as_deref()),
            ledger.session()?.state().jobs.running.clone(),
        );
        ledger.release();
        let mut unanswered = self.unanswered.lock().unwrap_or_else(PoisonError::into_inner);
        let may_ask = unanswered.is_none_or(|asked| asked.elapsed() >= ASK_AGAIN);
        let socket = self.settings.socket.as_deref().filter(|_| may_ask);
        let in_flight = LazyCell::new(|| socket.map(|socket| in_flight(socket, &ledger.cancel)));
        Ok(listed(&journal["entries"], |entry| {
            let pid = entry["pid"].as_i64().and_then(|pid| pid.try_into().ok());
            let repo = last_component(&entry["repo"]);
            let mut sweep = work(Verb::Dispatch, &entry["issue"], &entry["started_at"], repo)
                .filter(|_| pid.is_none_or(process::is_alive))?;
            let Some(repo) = &mut sweep.repo else { return Some(sweep) };
            let prefix = format!("{repo}{BEFORE_SWEEP_ID}");
            let mut same =
                known.iter().filter(|it| (&it.command, it.since) == (&sweep.command, sweep.since));
            let id = same.find_map(|it| it.repo.as_ref()?.strip_prefix(&prefix)).or_else(|| {
                let id = sweep_id(in_flight.as_ref()?, entry);
                if id.is_none() {
                    *unanswered = Some(Instant::now());
                }
                id
            });
            id.into_iter().for_each(|id| *repo = format!("{prefix}{id}"));
            Some(sweep)
        }))
    }

    /// Each result that Loom has not narrated itself, under a key that makes it count once.
    fn results(&self) -> Vec<GateAsk> {
        let log = self.settings.watch_results.as_ref().and_then(|path| fs::read(path).ok());
        let workspace = self.settings.workspace.as_ref();
        let cursor_path = workspace.map(|it| it.join(".loom/concierge/watch-narration.json"));
        let cursor = json_in(cursor_path.as_deref());
        // Once the log has been rotated, the cursor's count of lines is about other lines.
        let saved = cursor_path.as_deref().and_then(stamp_of).map(|(_, time)| time);
        let saved = saved.map(|time| chrono::DateTime::<chrono::Utc>::from(time).timestamp());
        let result = |(index, line): (usize, &[u8])| {
            let line: Value = serde_json::from_slice(line).ok()?;
            let (id, resolved_at) = (line["id"].as_str()?, time_of(&line["resolved_at"])?);
            let is_counted = cursor["lines"].as_u64().is_some_and(|lines| (index as u64) < lines);
            let is_named = cursor["ids"].as_array().is_some_and(|ids| ids.contains(&line["id"]));
            let is_said = (is_counted || is_named) && Some(resolved_at.secs()) <= saved;
            (!is_said).then_some(GateAsk::ResolveWatch {
                number: line["number"].as_u64()?.try_into().ok()?,
                resolution: Resolution::from_str(line["outcome"].as_str()?, true).ok()?,
                summary: line["summary"].as_str().unwrap_or_default().into(),
                key: Some(format!("loom:{id}:{resolved_at}")),
            })
        };
        log.unwrap_or_default()
            .split(|byte| *byte == b'\n')
            .enumerate()
            .filter_map(result)
            .collect()
    }
}
