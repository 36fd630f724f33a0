//! From a Loom workspace to a policy, a local configuration and a shim.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{
    LoomSettings, TWO_DAEMONS,
    layers::{Block, Layers, in_home, variable},
};
use crate::{
    Error, Result,
    domains::{policy::Policy, room::Answerer},
};

pub(crate) struct Adoption {
    pub policy: Policy,
    /// The local configuration, in TOML.
    pub config: String,
    /// Loom's files, in the order in which they were merged.
    pub files: Vec<PathBuf>,
    pub notes: Vec<String>,
}

impl Adoption {
    /// `workspace` is absolute. `allowed` are further senders for both lists.
    pub(crate) fn of(workspace: &Path, daemon: Answerer, allowed: Vec<String>) -> Result<Self> {
        let mut layers = Layers::read(workspace);
        let (concierge, chatops) = (layers.concierge(), layers.chatops());
        if layers.files.is_empty() && !concierge.is_on {
            let place = workspace.display();
            return Err(Error::invalid(format!("there is no Loom configuration in {place}")));
        }
        if daemon == Answerer::Weftlog && chatops.is_on {
            return Err(Error::invalid(TWO_DAEMONS));
        }
        let policy = policy(&layers, &concierge, &chatops, daemon)
            .and_then(|policy| policy.allow(allowed))
            .map_err(|cause| cause.within("Loom's configuration"))?;
        let (socket, room) = (layers.socket(), concierge.room.clone().or(layers.signal_room()));
        let mut notes = layers.notes.clone();
        let dropped = concierge.dropped.iter().chain(&chatops.dropped);
        for entry in dropped.filter(|entry| **entry != policy.concierge().persona) {
            notes
                .push(format!("`{entry}` is no Matrix id, so it is left off its list, as in Loom"));
        }
        if socket.is_none() {
            notes.push(
                "Loom names no safehoused socket; set `room.socket` to reach the room".into(),
            );
        } else if !layers.is_enabled() {
            notes.push("`safehouse.enabled` is off in Loom; weftlog uses the socket anyway".into());
        }
        if chatops.room.is_some() && chatops.room != room {
            notes
                .push("`chatops.room` is left out: weftlog uses the concierge's room alone".into());
        }
        notes.extend(about_personas(&policy, daemon));
        let socket = socket.map(|socket| match socket.strip_prefix("~/").and_then(in_home) {
            Some(path) => path,
            None => workspace.join(socket),
        });
        let config = config(workspace, socket, room, daemon)?;
        Ok(Self { policy, config, files: layers.files, notes })
    }
}

fn policy(layers: &Layers, concierge: &Block, chatops: &Block, daemon: Answerer) -> Result<Policy> {
    let section = |block: &Block, is_on: bool, senders: &[String]| {
        let mut section = block.rest.clone();
        section
            .extend([("enabled".into(), is_on.into()), ("allowedSenders".into(), senders.into())]);
        Value::from(section)
    };
    let persona = concierge.rest.get("persona").and_then(Value::as_str).map(str::to_lowercase);
    let persona = persona.unwrap_or_else(|| Policy::default().concierge().persona.clone());
    let is_ours = daemon == Answerer::Weftlog;
    // Without a list of its own, our daemon would take nobody's confirm.
    let has_own_list = !is_ours || !chatops.senders.is_empty();
    let mut commanders = if has_own_list { &chatops.senders } else { &concierge.senders }.clone();
    commanders.extend((is_ours || chatops.dropped.contains(&persona)).then_some(persona));

    let mut safehouse = Value::from(layers.safehouse.as_object().cloned().unwrap_or_default());
    safehouse["persona"] = json!(Policy::default().chatops().persona);
    safehouse["concierge"] = section(concierge, concierge.is_on, &concierge.senders);
    safehouse["concierge"]["room"] = json!(concierge.room);
    safehouse["chatops"] = section(chatops, is_ours || chatops.is_on, &commanders);
    json!({"safehouse": safehouse}).to_string().parse()
}

fn about_personas(policy: &Policy, daemon: Answerer) -> Vec<String> {
    let (concierge, other) = (&policy.concierge().persona, &policy.chatops().persona);
    let admits = "safehoused admits only the personas in its own `personas` list";
    if daemon == Answerer::Weftlog {
        return vec![
            format!("{admits}: add `{concierge}` and `{other}` to it"),
            format!(
                "weftlog answers as `{other}`, and passes accepted commands to the socket of Loom's daemon; keep Loom's chatops off"
            ),
        ];
    }
    let relays = if policy.daemon_takes_relays() {
        "weftlog posts each relay, and a Loom that keeps only Matrix ids on that list ignores it"
    } else {
        "it is not on it, so every relay is refused"
    };
    vec![
        format!("{admits}: add `{concierge}` to it"),
        format!(
            "Loom answers as `{other}`, and takes relays only if `{concierge}` is on its allowlist, `chatops.allowedSenders`: {relays}; to have relays run, turn Loom's chatops off and use `--daemon weftlog`"
        ),
    ]
}

fn config(
    workspace: &Path,
    socket: Option<PathBuf>,
    room: Option<String>,
    daemon: Answerer,
) -> Result<String> {
    #[derive(serde::Serialize)]
    struct Tables {
        room: Room,
        loom: LoomSettings,
    }
    #[derive(serde::Serialize)]
    struct Room {
        kind: &'static str,
        socket: Option<PathBuf>,
        room: Option<String>,
        daemon: Answerer,
    }
    let path = |name, default| variable(name).map(|it| workspace.join(it)).or(in_home(default));
    let loom = LoomSettings {
        workspace: Some(workspace.into()),
        socket: path("LOOM_SOCKET_PATH", ".loom/loom-daemon.sock"),
        sweeps: path("LOOM_SWEEPS_JOURNAL_PATH", ".loom/sweeps.json"),
        watches: path("LOOM_WATCHES_PATH", ".loom/watches.json"),
        watch_results: path("LOOM_WATCH_RESULTS_LOG", ".loom/logs/watch-results.log"),
    };
    let room = Room { kind: "safehoused", socket, room, daemon };
    toml::to_string(&Tables { room, loom }).map_err(Error::invalid)
}

/// A `loom-daemon` for the front of an agent's `PATH`. The paths are absolute.
pub(crate) fn shim(weftlog: &Path, ledger: &Path, config: &Path) -> String {
    let [weftlog, ledger, config] = [weftlog, ledger, config]
        .map(|path| format!("'{}'", path.to_string_lossy().replace('\'', r"'\''")));
    format!(
        r#"#!/bin/sh
# Sends `loom-daemon concierge` to weftlog, and anything else to the next loom-daemon on PATH.
if [ "$1" = concierge ]; then
    # With WEFTLOG_URL, the agent is a client of a server and has no ledger of its own.
    [ -n "$WEFTLOG_URL" ] && exec {weftlog} "$@"
    exec {weftlog} --ledger {ledger} --config {config} "$@"
fi
set -f
IFS=:
for dir in $PATH; do
    if [ -x "$dir/loom-daemon" ] && ! [ "$dir/loom-daemon" -ef "$0" ]; then
        exec "$dir/loom-daemon" "$@"
    fi
done
echo 'loom-daemon: only the weftlog shim is on PATH' >&2
exit 127
"#
    )
}
