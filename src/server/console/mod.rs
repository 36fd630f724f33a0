//! The web console. Pages are rendered here from the audit code, and work with no script; small
//! scripts add stepping and following. Room text reaches a page only through [`crate::text::escape::html`].

mod failure;
mod frame;
mod guard;
mod params;
mod parts;
mod routes;
mod sign_in;
mod state;
mod story;
mod survey;
mod trust;
mod views;

use std::sync::Arc;

use axum::Router;
pub(crate) use views::{report::report_file, turn::turn_file};

use self::{frame::Viewer, survey::Survey, trust::Trust};
use super::{Gateway, Listener};
use crate::{
    Result,
    domains::common::Ledger,
    engine::{Caller, Role, tokens},
    system::user::system_user,
};

/// Whose tokens open the console.
enum Admission {
    /// Under `serve`: the API's.
    Api,
    /// Under `ui`: one token, for reading. A ledger from elsewhere may bring tokens of its own.
    Own { digest: String },
}

struct Console {
    gateway: Arc<Gateway>,
    admission: Admission,
    /// Browsers share cookies between a host's ports, so each port has a name of its own.
    cookie: String,
    /// The host names that it answers to, besides addresses and `localhost`.
    hosts: Vec<String>,
    survey: Survey,
}

/// The console's routes under `serve`.
pub(super) fn router(gateway: Arc<Gateway>, listener: &Listener, hosts: Vec<String>) -> Router {
    routes::router(Console::new(gateway, Admission::Api, listener, hosts))
}

/// Serves the console alone and read-only, until SIGTERM or SIGINT. `ready` is given its token.
pub(crate) fn serve_alone(
    mut ledger: Ledger,
    listener: Listener,
    ready: impl FnOnce(&str),
) -> Result<()> {
    ledger.caller = own_reader();
    let (shared, _committer) = ledger.share()?;
    let_go(&mut shared.ledger(own_reader()));
    let (gateway, _) = Gateway::new(shared, None, &listener)?;
    let token = tokens::new_secret()?;
    let admission = Admission::Own { digest: tokens::digest(&token) };
    let console = Console::new(Arc::new(gateway), admission, &listener, Vec::new());
    listener.serve(routes::router(console).fallback(routes::unknown), || ready(&token), || ())
}

fn own_reader() -> Caller {
    Caller { role: Role::Auditor, ..Caller::user(system_user()) }
}

/// Leaves a live ledger unlocked, so that a `ui` which is suspended holds up no writer.
fn let_go(ledger: &mut Ledger) {
    if ledger.dir.check_writable().is_ok() && ledger.session().is_ok() {
        ledger.close();
    }
}

impl Console {
    fn new(
        gateway: Arc<Gateway>,
        admission: Admission,
        listener: &Listener,
        hosts: Vec<String>,
    ) -> Self {
        let cookie = format!("weftlog-{}", listener.address.port());
        Self { gateway, admission, cookie, hosts, survey: Survey::default() }
    }

    fn is_alone(&self) -> bool {
        matches!(self.admission, Admission::Own { .. })
    }

    /// A token that may see neither the log nor the requests is [`crate::Error::Forbidden`].
    fn sign_in(self: &Arc<Self>, token: &str) -> Result<Option<SignedIn>> {
        let caller = match &self.admission {
            Admission::Api => self.gateway.caller(token)?,
            Admission::Own { digest } => (tokens::digest(token) == *digest).then(own_reader),
        };
        caller
            .as_ref()
            .filter(|it| it.role != Role::Approver)
            .map(Caller::require_reader)
            .transpose()?;
        Ok(caller.map(|caller| SignedIn { console: Arc::clone(self), caller }))
    }
}

/// An operator, an auditor or an approver. It is the only way from a route to the ledger, and only
/// the routes of requests take it bare.
#[derive(Clone)]
struct SignedIn {
    console: Arc<Console>,
    caller: Caller,
}

/// One who may also read the log.
struct Reader(SignedIn);

impl SignedIn {
    fn reads_log(&self) -> bool {
        self.caller.require_reader().is_ok()
    }

    async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(&mut Ledger) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let is_alone = self.console.is_alone();
        let work = move |mut ledger| {
            let result = work(&mut ledger);
            if is_alone {
                let_go(&mut ledger);
            }
            result
        };
        self.console.gateway.with_ledger(self.caller, work).await
    }

    /// The same, for a page that says whether the ledger verifies.
    async fn informed_viewer(&self) -> Viewer {
        let head = *self.console.gateway.shared.head().borrow();
        // An approver cannot read the log, so the console verifies it in its own name.
        let caller = if self.reads_log() { self.caller.clone() } else { own_reader() };
        let verifier = Self { console: Arc::clone(&self.console), caller };
        let report = self.console.survey.verification(&verifier, head, false).await;
        let trust = match Trust::latest(report.as_deref()) {
            Trust::Unsaid | Trust::Pending if let Some(stale) = self.stale() => stale,
            trust => trust,
        };
        Viewer {
            trust: if self.reads_log() { trust } else { trust.without_detail() },
            ..self.viewer()
        }
    }

    fn stale(&self) -> Option<Trust> {
        self.console.gateway.shared.upstream.as_ref()?.staleness().map(Trust::Stale)
    }

    fn viewer(&self) -> Viewer {
        let Caller { name, role, .. } = &self.caller;
        let dir = self.console.gateway.shared.dir();
        Viewer {
            ledger: self.reads_log().then(|| dir.shown().display().to_string()),
            standing: if self.console.is_alone() { "read-only".into() } else { role.to_string() },
            name: name.clone(),
            trust: self.stale().filter(|_| self.reads_log()).unwrap_or(Trust::Unsaid),
        }
    }
}
