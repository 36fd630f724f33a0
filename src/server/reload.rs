//! Reading the configuration and the certificate again, on SIGHUP.

use std::sync::Arc;

use super::{Gateway, tls::Tls};
use crate::{
    Error, Result,
    service::effects::{Config, signals},
    system::mutex::locked,
};

pub(super) fn on_hangup(gateway: &Arc<Gateway>, tls: Option<Arc<Tls>>) {
    let config = Arc::clone(&gateway.config);
    signals::on_hangup(move || {
        let in_force = locked(&config).clone();
        if let Some(in_force) = in_force {
            report(
                "configuration",
                read_again(&in_force).map(|new| *locked(&config) = Some(new.into())),
            );
        }
        tls.iter().for_each(|tls| report("certificate", tls.reload()));
    });
}

fn read_again(in_force: &Config) -> Result<Config> {
    let new = Config::load(&in_force.path)?;
    // Leaving a room or joining one is an event, and each link keeps a connection and a bookmark.
    let links = |it: &Config| format!("{:?}", (&it.room, &it.rooms, &it.loom));
    if links(&new) != links(in_force) {
        return Err(Error::invalid("a change to `room`, `rooms` or `loom` takes a restart"));
    }
    Ok(new)
}

fn report(what: &str, reloaded: Result<()>) {
    match reloaded {
        Ok(()) => tracing::info!(target: "reload", "the {what} is reloaded"),
        Err(cause) => tracing::warn!(target: "reload", "the {what} stays as it was: {cause}"),
    }
}
