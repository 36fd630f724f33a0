//! Stopping cleanly on SIGTERM, SIGINT and SIGHUP.
//!
//! A signal ends the process at once, as by default, unless something has a [`Hold`]. Then the first
//! asks for a stop. A later one aborts the programs that are running, or ends the process if none is.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, LazyLock, Mutex, MutexGuard, Once, OnceLock, PoisonError, Weak},
    thread,
    time::Duration,
};

use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
    low_level::emulate_default_handler,
};
use tokio::sync::SetOnce;

use super::run::Run;
use crate::system::{cancel::Cancel, signal_relay::is_ignored};

/// `timeout` signals its child and then its group, which is one request.
const REPEAT_WINDOW: Duration = Duration::from_millis(50);
const WAITING: &str = "stopping once the running programs end; interrupt again to end them now";

static HOLDS: Mutex<Vec<Weak<Option<Run>>>> = Mutex::new(Vec::new());
static STOP: LazyLock<Cancel> = LazyLock::new(Cancel::default);
static RELOAD: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
static STOPPED: SetOnce<()> = SetOnce::const_new();

/// While one exists, the first signal does not end the process.
pub(crate) struct Hold {
    _run: Arc<Option<Run>>,
}

fn holds() -> MutexGuard<'static, Vec<Weak<Option<Run>>>> {
    let mut holds = HOLDS.lock().unwrap_or_else(PoisonError::into_inner);
    holds.retain(|hold| hold.strong_count() > 0);
    holds
}

/// For a server that is starting, and has yet to read what a reload would.
pub(crate) fn outlast_hangups() {
    if let Err(cause) = signal_hook::flag::register(SIGHUP, Arc::default()) {
        tracing::warn!("cannot listen for signals: {cause}");
    }
}

/// Has SIGHUP call this and not stop the process, unless it means that the terminal has gone.
/// It has to come before the first [`Hold`].
pub(crate) fn on_hangup(reload: impl Fn() + Send + Sync + 'static) {
    let _ = RELOAD.set(Box::new(reload));
}

/// The caller has to watch [`stop`].
pub(crate) fn hold() -> Hold {
    hold_for(None)
}

/// A second signal aborts `run`.
pub(super) fn hold_for(run: Option<Run>) -> Hold {
    static LISTEN: Once = Once::new();
    let run = Arc::new(run);
    holds().push(Arc::downgrade(&run));
    LISTEN.call_once(|| {
        let hears_hangup = RELOAD.get().is_some() || !ignores_hangup();
        let wanted = [SIGTERM, SIGINT].into_iter().chain(hears_hangup.then_some(SIGHUP));
        let listening = Signals::new(wanted)
            .and_then(|signals| thread::Builder::new().spawn(|| listen(signals)));
        if let Err(cause) = listening {
            tracing::warn!("cannot listen for signals: {cause}");
        }
    });
    Hold { _run: run }
}

/// Cancelled by the first signal.
pub(crate) fn stop() -> Cancel {
    STOP.child()
}

pub(crate) fn is_stopping() -> bool {
    STOP.is_cancelled()
}

/// Resolves at the first signal.
pub(crate) async fn stopped() {
    STOPPED.wait().await;
}

/// Resolves once this process waits for no program.
pub(crate) async fn programs_ended() {
    while holds().iter().filter_map(Weak::upgrade).any(|run| run.is_some()) {
        tokio::time::sleep(REPEAT_WINDOW).await;
    }
}

/// For a process that has no other way to end once its holds are gone.
pub(crate) fn exit_if_stopped() {
    if STOP.is_cancelled() && holds().is_empty() {
        crate::service::effects::alert_queue::flush();
        std::process::exit(0);
    }
}

fn listen(mut signals: Signals) {
    let had_terminal = io::stderr().is_terminal();
    while let Some(signal) = signals.forever().next() {
        let has_lost_terminal = had_terminal && !io::stderr().is_terminal();
        if let Some(reload) = RELOAD.get().filter(|_| signal == SIGHUP && !has_lost_terminal) {
            reload();
            continue;
        }
        // Kept until the process has ended, so that no command is claimed meanwhile.
        let holds = holds();
        let held: Vec<_> = holds.iter().filter_map(Weak::upgrade).collect();
        let runs: Vec<Run> = held.into_iter().filter_map(|run| (*run).clone()).collect();
        if !holds.is_empty() && !STOP.is_cancelled() {
            STOP.cancel();
            let _ = STOPPED.set(());
            if !runs.is_empty() && io::stderr().is_terminal() {
                let _ = writeln!(io::stderr(), "{WAITING}");
            }
        } else if signal == SIGHUP && !holds.is_empty() {
            // A terminal that closes sends more than one.
        } else if runs.is_empty() {
            let _ = emulate_default_handler(signal);
        } else {
            for cause in runs.iter().filter_map(|run| run.abort().err()) {
                tracing::warn!("{cause}");
            }
        }
        drop(holds);
        thread::sleep(REPEAT_WINDOW);
        signals.pending().for_each(drop);
    }
}

/// As under `nohup`. Where there is no `/proc`, a process away from a terminal is taken to.
fn ignores_hangup() -> bool {
    is_ignored(SIGHUP).unwrap_or_else(|| !io::stderr().is_terminal())
}
