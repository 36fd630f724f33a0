//! `ui`.

use clap::Args;
use serde_json::json;

use super::{App, Done, output::note};
use crate::{
    Error, Result,
    server::{Listener, console},
};

/// The same each time, so that a URL in a report still opens.
const USUAL_PORT: u16 = 7879;

/// Look through a ledger or an export in a browser, read-only
#[derive(Args)]
#[command(after_help = "Examples:
  weftlog ui
  weftlog ui --ledger incident.jsonl --port 7880")]
pub(super) struct Ui {
    /// The port to listen on, at 127.0.0.1 [default: 7879, or a free one if that is taken]
    #[arg(long)]
    port: Option<u16>,
}

impl Ui {
    pub(super) fn run(self, app: &mut App) -> Done {
        let mut ledger = app.take_ledger()?;
        ledger.progress = Box::new(|_, _| ());
        let bind = |port: u16| Listener::bind(&format!("127.0.0.1:{port}"));
        let listener = self
            .port
            .map_or_else(|| bind(USUAL_PORT).or_else(|_| bind(0)), bind)
            .map_err(|cause| Error::invalid(cause.to_string().replace("--listen", "--port")))?;
        let url = listener.url();
        Ok(console::serve_alone(ledger, listener, |token| {
            let link = format!("{url}/sign-in?token={token}");
            let answer = json!({"ok": true, "url": url, "token": token, "link": link});
            app.out().answer(&answer, format!("Open {link}"));
            app.out().flush();
            note("The link is a key to the whole ledger until this stops. Press Ctrl-C to stop.");
        })?)
    }
}

/// For `serve --console-host`. A scheme or a port in it would never match.
pub(super) fn host_name(text: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_');
    if text.is_empty() || !text.chars().all(is_allowed) {
        return Err(Error::invalid("give the name alone, such as weftlog.example.org"));
    }
    Ok(text.into())
}
