//! What every command shares: the global flags, the ledger that they name, and the output.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{Done, Failure, output::Output};
use crate::{
    Error, Ledger, Policy, Receipt, Request, Result, Timestamp,
    audit::export,
    effects::{
        Config, Effects,
        signals::{self, Hold},
    },
    error::Doing,
    import::{parse_time, read_text},
    ledger::{Cancel, DEFAULT_NAME, Dir, LOCK_TIMEOUT, Progress, system_time},
    operations::{Document, Host},
    room::Link,
};

/// Shorter runs are over before a progress bar could help.
const PROGRESS_AFTER: Duration = Duration::from_millis(400);

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub(super) struct Globals {
    /// The ledger, or an export to read [env: WEFTLOG_LEDGER] [default: the nearest .weftlog]
    #[arg(long, global = true, value_name = "PATH")]
    pub ledger: Option<PathBuf>,
    /// The local configuration, which names the programs to run [env: WEFTLOG_CONFIG]
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Print one JSON value
    #[arg(long, global = true)]
    pub json: bool,
    /// Set the clock of a ledger made with `init --clock manual` [env: WEFTLOG_NOW]
    #[arg(long, global = true, value_name = "TIME")]
    pub now: Option<String>,
    /// How long to wait for another process that is using the ledger
    #[arg(long, global = true, value_name = "SECS", env = "WEFTLOG_LOCK_TIMEOUT", default_value_t = LOCK_TIMEOUT.as_secs())]
    pub lock_timeout: u64,
    /// Log to stderr; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    pub verbose: u8,
}

pub(super) struct App {
    pub globals: Globals,
    pub only_reads: bool,
    ledger: Option<Ledger>,
    is_linked: bool,
    out: Output,
    bar: ProgressBar,
    served: Option<Served>,
}

/// What stands in for the environment while a command runs for a server's client.
struct Served {
    config: Option<Config>,
    stdin: Option<PathBuf>,
    /// The ledger, until its clock has been set.
    unused: Option<Ledger>,
    path: PathBuf,
}

/// An empty variable counts as unset.
pub(super) fn variable(name: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub(super) fn now_variable() -> Option<String> {
    variable("WEFTLOG_NOW").map(|text| text.to_string_lossy().into())
}

impl App {
    pub(super) fn new(globals: Globals) -> Self {
        let style = ProgressStyle::with_template("{spinner} {human_pos} events {msg}");
        let bar = ProgressBar::no_length()
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        Self {
            out: Output::new(globals.json),
            globals,
            only_reads: false,
            ledger: None,
            is_linked: false,
            bar: bar.with_finish(indicatif::ProgressFinish::AndClear),
            served: None,
        }
    }

    pub(super) fn served(
        globals: Globals,
        ledger: Ledger,
        config: Option<Config>,
        stdin: Option<PathBuf>,
        out: Output,
    ) -> Self {
        let path = ledger.dir.path().into();
        let served = Some(Served { config, stdin, unused: Some(ledger), path });
        Self {
            globals,
            only_reads: false,
            ledger: None,
            is_linked: false,
            out,
            bar: ProgressBar::hidden(),
            served,
        }
    }

    /// Whether the caller is a server's client, who may not reach this machine's files.
    pub(super) fn is_served(&self) -> bool {
        self.served.is_some()
    }

    /// Standard input, which is empty if it is a terminal.
    pub(super) fn piped_text(&self) -> Done<String> {
        Ok(match &self.served {
            Some(served) => read_text(served.stdin.as_ref().ok_or(Failure::NeedsInput)?)?,
            None if std::io::stdin().is_terminal() => String::new(),
            None => read_text("-".as_ref())?,
        })
    }

    /// Releases the ledger first, since whoever reads the output may be slow.
    pub(super) fn out(&mut self) -> &mut Output {
        self.ledger.iter_mut().for_each(Ledger::release);
        self.bar.finish_and_clear();
        &mut self.out
    }

    pub(super) fn into_output(mut self) -> Output {
        self.out();
        self.out
    }

    /// The path that a flag or the environment gives.
    fn named_path(&self) -> Option<PathBuf> {
        if let Some(served) = &self.served {
            return Some(served.path.clone());
        }
        self.globals.ledger.clone().or_else(|| variable("WEFTLOG_LEDGER").map(Into::into))
    }

    /// Where `init` and `restore` make a ledger.
    pub(super) fn new_path(&self) -> PathBuf {
        self.named_path().unwrap_or(DEFAULT_NAME.into())
    }

    pub(super) fn existing_path(&self) -> Result<PathBuf> {
        self.named_path().map_or_else(
            || Dir::discover(&std::env::current_dir().doing("find the working directory")?),
            Ok,
        )
    }

    pub(super) fn manual_time(&self) -> Result<Option<Timestamp>> {
        let text =
            self.globals.now.clone().or_else(|| now_variable().filter(|_| !self.is_served()));
        text.map(|text| parse_time(&text, system_time()?).map_err(|cause| cause.within("--now")))
            .transpose()
    }

    /// Draws on a terminal only, and only once a run has turned out to be long.
    pub(super) fn progress(&self) -> Progress {
        let bar = self.bar.clone();
        if bar.is_hidden() {
            return Box::new(|_, _| ());
        }
        Box::new(move |done, total| {
            if (total.is_some() || done % 1024 == 0) && bar.elapsed() > PROGRESS_AFTER {
                bar.set_message(
                    total
                        .map(|total| format!("({}%)", done * 100 / total.max(1)))
                        .unwrap_or_default(),
                );
                bar.set_position(done);
            }
        })
    }

    /// Opens a ledger or an export.
    pub(super) fn open(&self, path: &Path) -> Result<Ledger> {
        let is_export = path.metadata().is_ok_and(|metadata| !metadata.is_dir());
        let mut ledger =
            if is_export { export::open(path, &self.progress())? } else { Ledger::open(path)? };
        ledger.set_lock_timeout(Duration::from_secs(self.globals.lock_timeout));
        ledger.progress = self.progress();
        ledger.only_reads = self.only_reads;
        Ok(ledger)
    }

    pub(super) fn ledger(&mut self) -> Result<&mut Ledger> {
        Ok(self.ledger_and_out()?.0)
    }

    /// For commands that print as they read. They release the ledger before they print.
    pub(super) fn ledger_and_out(&mut self) -> Result<(&mut Ledger, &mut Output)> {
        let ledger = self.take_ledger()?;
        Ok((self.ledger.insert(ledger), &mut self.out))
    }

    pub(super) fn take_ledger(&mut self) -> Result<Ledger> {
        if let Some(ledger) = self.ledger.take() {
            return Ok(ledger);
        }
        let time = self.manual_time()?;
        let mut ledger = match &mut self.served {
            Some(served) => served.unused.take().ok_or(Error::invalid("--now cannot be set"))?,
            None => self.open(&self.existing_path()?)?,
        };
        time.map(|time| ledger.set_time(time)).transpose()?;
        if self.is_served() {
            // A write joins a group only if its handle does not hold the store.
            ledger.release();
        }
        Ok(ledger)
    }

    pub(super) fn use_ledger(&mut self, ledger: Ledger) {
        self.ledger = Some(ledger);
    }

    pub(super) fn submit(&mut self, request: impl Into<Request>) -> Done<Receipt> {
        Ok(self.ledger()?.submit(request.into())??)
    }

    pub(super) fn config_path(&self) -> Option<PathBuf> {
        self.globals.config.clone().or_else(|| variable("WEFTLOG_CONFIG").map(Into::into))
    }

    pub(super) fn config(&self) -> Result<Option<Config>> {
        match &self.served {
            Some(served) => Ok(served.config.clone()),
            None => self.config_path().map(|path| Config::load(&path)).transpose(),
        }
    }

    /// Links the ledger to the configuration's room. A server has done that for its callers.
    pub(super) fn use_room(&mut self) -> Result<()> {
        if self.is_served() || std::mem::replace(&mut self.is_linked, true) {
            return Ok(());
        }
        let Some(link) = self.config()?.as_ref().and_then(Link::from_config) else { return Ok(()) };
        let ledger = self.ledger()?;
        link.attach(ledger)?;
        ledger.use_room(Arc::new(link));
        Ok(())
    }

    /// A server runs the executor and the alerts itself, and not as its caller.
    pub(super) fn effects(&mut self) -> Result<Effects> {
        let Some(config) = self.config()?.filter(|_| !self.is_served()) else {
            return Ok(Effects::default());
        };
        self.use_room()?;
        let ledger = self.ledger()?;
        let head = ledger.head();
        ledger.release();
        Ok(Effects::new(Some(config), head?))
    }

    /// What tells a long command to stop: a signal, while the hold lasts, or its client's leaving.
    pub(super) fn stop_on_signal(&mut self) -> Result<(Cancel, Option<Hold>)> {
        Ok(match self.is_served() {
            true => (self.ledger()?.cancel.clone(), None),
            false => (signals::stop(), Some(signals::hold())),
        })
    }

    /// Runs a command that writes, prints its answer, and then acts on what it committed.
    pub(super) fn with_effects(&mut self, command: impl FnOnce(&mut Self) -> Done) -> Done {
        let effects = self.effects()?;
        let done = command(self);
        if !matches!(done, Err(Failure::Error(_))) {
            self.out().flush();
            // The answer is durable and printed, so a fault from here on does not change it.
            if let Err(cause) = effects.settle(self.ledger()?) {
                tracing::warn!("the executor or the alerts stopped: {cause}");
            }
        }
        done
    }
}

impl Host for App {
    fn ledger(&mut self) -> Result<&mut Ledger> {
        self.ledger()
    }

    fn config(&self) -> Result<Option<Config>> {
        self.config()
    }
}

pub(super) fn read_policy(path: &Path) -> Result<Policy> {
    Document::File(path.into()).policy("policy")
}
