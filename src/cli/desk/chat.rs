//! `desk chat`: a greeting, then each line as a request, then a close.

use clap::Args;

use super::say;
use crate::{
    Error,
    adapters::git::current_branch,
    cli::{App, Done, chat::typed_lines, is_interactive, output::note},
    domains::desk::operations::{Platform, User},
    text::escape,
};

/// Have a conversation with the desk; "bye" or Ctrl-D ends it
#[derive(Args)]
pub(in crate::cli) struct Chat {
    #[command(flatten)]
    user: User,
    #[command(flatten)]
    platform: Platform,
}

impl Chat {
    pub(super) fn run(self, app: &mut App) -> Done {
        if app.globals.json {
            return Err(
                Error::invalid("`desk chat` is for people; scripts use `desk route`").into()
            );
        }
        let Self { user, platform: Platform { provider, emulate } } = self;
        let greeting = user.desk(app)?.greet(current_branch())?;
        say(app, &greeting);
        let typed = typed_lines();
        loop {
            if is_interactive() {
                app.out().raw("> ");
                app.out().flush();
            }
            let Some(line) = typed.recv().ok().filter(|line| line.trim() != "/quit") else { break };
            if line.trim().is_empty() {
                continue;
            }
            let routed = user.desk(app)?.route(line.trim().into(), provider.clone(), emulate);
            app.out().flush();
            match routed {
                Ok(Ok(reply)) => {
                    say(app, &reply);
                    if reply.is_farewell() {
                        return Ok(());
                    }
                }
                Ok(Err(refusal)) => note(&refusal.to_string()),
                Err(Error::Invalid(cause)) => note(&escape::line(&format!("error: {cause}"))),
                Err(fault) => return Err(fault.into()),
            }
        }
        let farewell = user.desk(app)?.close()?;
        say(app, &farewell);
        Ok(())
    }
}
