//! What every command shares: the global flags, the ledger that they name, and the output.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressStyle};

use super::{
    Done, Failure,
    output::{Output, note},
};
use crate::{
    Error, Result,
    adapters::import::read_text,
    client::Presence,
    domains::{
        common::{Ledger, Receipt, Request, operations::Host},
        policy::Policy,
    },
    engine::{DEFAULT_NAME, Dir, LOCK_TIMEOUT, Progress, export},
    error::Doing,
    server::log_command_line,
    service::{Config, Effects, Hold, RoomLink, Service, ServiceSource, open_ledger, signals},
    system::cancel::Cancel,
    text::escape,
    time::{Timestamp, parse_time, system_time},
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
    service: Option<Service>,
    is_linked: bool,
    out: Output,
    bar: ProgressBar,
    served: Option<Served>,
}

/// What stands in for the environment while a command runs for a server's client.
struct Served {
    config: Option<Arc<Config>>,
    stdin: Option<PathBuf>,
    /// The service, until its clock has been set.
    unused: Option<Service>,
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
            service: None,
            is_linked: false,
            bar: bar.with_finish(indicatif::ProgressFinish::AndClear),
            served: None,
        }
    }

    pub(super) fn served(
        globals: Globals,
        service: Service,
        stdin: Option<PathBuf>,
        out: Output,
    ) -> Self {
        let (path, config) = (service.ledger.dir.path().into(), service.config.clone());
        let served = Some(Served { config, stdin, unused: Some(service), path });
        Self {
            globals,
            only_reads: false,
            service: None,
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
        self.service.iter_mut().for_each(|service| service.ledger.release());
        self.bar.finish_and_clear();
        if let Some(Service { ledger, .. }) = &mut self.service
            && let writes @ 1.. = std::mem::take(&mut ledger.masked_writes)
        {
            self.out.is_masked = true;
            let place = if writes > 1 { format!(", in {writes} texts") } else { String::new() };
            note(&format!("note: what looks like a secret was recorded as [redacted]{place}"));
        }
        &mut self.out
    }

    /// Tells the reader if the answer came from a copy that may be behind the shared log.
    pub(super) fn note_staleness(&mut self, done: &Done) {
        let upstream = self.service.as_ref().and_then(|it| it.ledger.upstream.as_ref());
        if let Some(staleness) = upstream
            .and_then(|it| it.staleness())
            .filter(|_| !matches!(done, Err(Failure::Error(_))))
        {
            self.out().flush();
            note(&escape::line(&format!("note: {staleness}")));
        }
    }

    /// Logs it if a server's client is turned away, and records it if that is for its role.
    pub(super) fn note_refusal(&mut self, done: &Done) {
        match done {
            Err(Failure::Refused(refusal)) => log_command_line(refusal.to_json()),
            Err(Failure::Error(error)) => log_command_line(error.to_json()),
            _ => {}
        }
        let unused = self.served.as_mut().and_then(|it| it.unused.as_mut());
        if let (Err(Failure::Error(error)), Some(service)) =
            (done, self.service.as_mut().or(unused))
        {
            service.ledger.record_if_forbidden(error);
        }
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

    pub(super) fn lock_timeout(&self) -> Duration {
        Duration::from_secs(self.globals.lock_timeout)
    }

    /// Opens a ledger or an export.
    pub(super) fn open(&self, path: &Path) -> Result<Ledger> {
        let is_export = path.metadata().is_ok_and(|metadata| !metadata.is_dir());
        let mut ledger = if is_export {
            export::open(path, &self.progress())?
        } else {
            open_ledger(path, self.lock_timeout())?
        };
        ledger.progress = self.progress();
        (ledger.only_reads, ledger.is_brief) = (self.only_reads, true);
        Ok(ledger)
    }

    /// For commands that print as they read. They release the ledger before they print.
    pub(super) fn ledger_and_out(&mut self) -> Result<(&mut Ledger, &mut Output)> {
        let service = self.take_service()?;
        Ok((&mut self.service.insert(service).ledger, &mut self.out))
    }

    pub(super) fn take_ledger(&mut self) -> Result<Ledger> {
        Ok(self.take_service()?.ledger)
    }

    fn take_service(&mut self) -> Result<Service> {
        if let Some(service) = self.service.take() {
            return Ok(service);
        }
        let time = self.manual_time()?;
        let mut service = match &mut self.served {
            Some(served) => served.unused.take().ok_or(Error::invalid("--now cannot be set"))?,
            None => Service::new(self.open(&self.existing_path()?)?),
        };
        time.map(|time| service.ledger.set_time(time)).transpose()?;
        if self.is_served() {
            // A write joins a group only if its handle does not hold the store.
            service.ledger.release();
        }
        Ok(service)
    }

    pub(super) fn use_ledger(&mut self, ledger: Ledger) {
        self.service = Some(Service::new(ledger));
    }

    pub(super) fn submit(&mut self, request: impl Into<Request>) -> Done<Receipt> {
        Ok(self.service()?.submit(request.into())??)
    }

    pub(super) fn config_path(&self) -> Option<PathBuf> {
        self.globals.config.clone().or_else(|| variable("WEFTLOG_CONFIG").map(Into::into))
    }

    /// Links the ledger to the configuration's room. A server has done that for its callers.
    pub(super) fn use_room(&mut self) -> Result<()> {
        if self.is_served() || std::mem::replace(&mut self.is_linked, true) {
            return Ok(());
        }
        let Some(link) = self.config()?.as_ref().and_then(RoomLink::from_config) else {
            return Ok(());
        };
        let service = self.service()?;
        link.attach(&mut service.ledger)?;
        service.room = Some(link);
        Ok(())
    }

    /// Sends what is outgoing, and starts no command. What was recorded stands if that fails.
    pub(super) fn tell_the_room(&mut self) {
        self.out().flush();
        // A server has a worker for each room, so here a hung one would only hold the caller up.
        let has_server = || self.existing_path().is_ok_and(|path| Presence::find(&path).is_some());
        if self.is_served() || self.config_path().is_none() || has_server() {
            return;
        }
        if let Err(cause) = self.use_room().and_then(|()| self.tend_room()) {
            tracing::warn!("the room has not been told yet: {cause}");
        }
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
            if let Err(cause) = effects.settle(self.service()?) {
                tracing::warn!("the executor or the alerts stopped: {cause}");
            }
        }
        done
    }
}

impl ServiceSource for App {
    fn service(&mut self) -> Result<&mut Service> {
        let service = self.take_service()?;
        Ok(self.service.insert(service))
    }

    fn config(&self) -> Result<Option<Config>> {
        match &self.served {
            Some(served) => Ok(served.config.as_deref().cloned()),
            None => self.config_path().map(|path| Config::load(&path)).transpose(),
        }
    }
}

pub(super) fn read_policy(path: &Path) -> Result<Policy> {
    read_text(path)?.parse().map_err(|cause: Error| cause.within(path.display()))
}
