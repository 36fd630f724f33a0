//! A Slack channel, through Socket Mode and the Web API.
//!
//! The socket brings news at once, but may bring it late or never. So the history is read too: after
//! each new connection, every minute, and before any approval is used.

mod api;
mod blocks;
mod bookmark;
mod events;
mod history;
mod posts;
mod socket;
pub(crate) mod text;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
pub(crate) use socket::Sockets;

use self::{
    api::{Api, error_of},
    bookmark::{Bookmark, Ts},
    socket::{Listener, Socket},
};
use super::{Recorder, RoomResult, Sending, Transport, unreachable};
use crate::{
    domains::{policy::Policy, room::Post},
    engine::{Sender, Seq},
    system::{cancel::Cancel, mutex::locked},
};

const POST: &str = "chat.postMessage";
/// Besides one for the history, of which a channel needs the public or the private one.
const SCOPES: [&str; 3] = ["chat:write", "reactions:read", "users:read"];
/// How often the history is read with a socket, and at most with none.
const READ_EVERY: [Duration; 2] = [Duration::from_secs(60), Duration::from_secs(3)];
const MEMBERS_KEPT_FOR: Duration = Duration::from_secs(600);

pub(crate) fn manifest() -> Value {
    json!({
        "display_information": {"name": "weftlog", "description": "Approve what agents ask to do"},
        "features": {"bot_user": {"display_name": "weftlog", "always_online": true}},
        "oauth_config": {"scopes": {"bot": ([&["channels:history", "groups:history"][..], &SCOPES].concat())}},
        "settings": {
            "event_subscriptions": {"bot_events": ["message.channels", "message.groups", "reaction_added", "reaction_removed"]},
            "interactivity": {"is_enabled": true},
            "org_deploy_enabled": false,
            "socket_mode_enabled": true,
            "token_rotation_enabled": false,
        },
    })
}

pub(crate) struct Slack {
    api: Api,
    socket: Arc<Socket>,
    channel: String,
    post_gap: Duration,
    known: Mutex<Known>,
    /// The parent and the replies of each thread that a failed read fetched. Without them, a read of
    /// more threads than the rate limit allows would start again for ever.
    fetched_threads: Mutex<BTreeMap<Ts, (Value, history::Messages)>>,
}

#[derive(Default)]
struct Known {
    me: Option<Identity>,
    /// Whether each user is a person of the workspace, and when Slack said so.
    members: BTreeMap<String, (bool, Instant)>,
    /// Who had the socket at the last exchange that went well, and when the history was last read.
    listener: Option<Listener>,
    read_at: Option<Instant>,
    /// The head at which every card was up to date.
    refreshed_at: Seq,
}

#[derive(Clone)]
struct Identity {
    team: String,
    user: String,
    bot: Option<String>,
}

/// One turn with the channel, under the room's lock.
struct Exchange<'a, 'b> {
    slack: &'a Slack,
    recorder: &'a mut Recorder<'b>,
    me: Identity,
    bookmark: Bookmark,
    saved: Option<Bookmark>,
    has_lost_its_bookmark: bool,
}

impl Slack {
    pub(crate) fn new(
        api_url: &str,
        bot_token_file: PathBuf,
        channel: &str,
        socket: Arc<Socket>,
        post_gap: Duration,
    ) -> Self {
        Self {
            api: Api::new(api_url, bot_token_file),
            socket,
            channel: channel.into(),
            post_gap,
            known: Mutex::default(),
            fetched_threads: Mutex::default(),
        }
    }

    /// A message's key in the ledger.
    fn key(&self, ts: &Ts) -> String {
        format!("slack:{}:{}", self.channel, ts.as_str())
    }

    /// `None` unless it is the key of a message in this channel.
    fn ts_in(&self, key: &str) -> Option<Ts> {
        Ts::parse(key.strip_prefix("slack:")?.strip_prefix(&self.channel)?.strip_prefix(':')?)
    }

    fn identify(&self, cancel: &Cancel) -> RoomResult<Identity> {
        let answer = self.api.call("auth.test", &[], cancel)?;
        let granted = answer.header("x-oauth-scopes").map(String::from);
        let me = self.api.accepted("auth.test", answer)?;
        // Without these, a no could go unheard and nothing would fail.
        let lacking = SCOPES.into_iter().filter(|scope| {
            granted.as_ref().is_some_and(|all| all.split(',').all(|it| it.trim() != *scope))
        });
        Some(lacking.collect::<Vec<_>>().join(", "))
            .filter(|it| !it.is_empty())
            .map_or(Ok(()), |it| self.api.lacks_scope(&it))?;
        match ["team_id", "user_id", "bot_id"].map(|it| me[it].as_str().map(String::from)) {
            [Some(team), Some(user), bot] => Ok(Identity { team, user, bot }),
            _ => unreachable("Slack did not say whose the token is"),
        }
    }

    /// After a failure, whatever was known is asked again.
    fn exchange<T>(
        &self,
        recorder: &mut Recorder,
        work: impl FnOnce(&mut Exchange) -> RoomResult<T>,
    ) -> RoomResult<T> {
        let done = Exchange::begin(self, recorder).and_then(|mut exchange| work(&mut exchange));
        done.inspect_err(|_| *locked(&self.known) = Known::default())
    }

    fn catch_up(&self, recorder: &mut Recorder, grounds: Option<&[Seq]>) -> RoomResult<()> {
        let cancel = recorder.release_for_call();
        let listener = self.socket.listener(recorder.ledger.dir.path(), &cancel)?;
        self.exchange(recorder, |exchange| {
            let Known { listener: before, read_at, .. } = *locked(&self.known);
            let (is_here, is_same) =
                (matches!(listener, Listener::Here(_)), before == Some(listener));
            let is_due = !is_same
                || read_at.is_none_or(|it| it.elapsed() > READ_EVERY[usize::from(!is_here)]);
            let is_in_doubt = exchange.bookmark.sending.is_some() || exchange.saved.is_none();
            if grounds.is_some() || is_in_doubt || is_due && listener != Listener::AnotherProcess {
                exchange.read_history(grounds.unwrap_or_default(), is_here && is_same)?;
                locked(&self.known).read_at = Some(Instant::now());
            }
            locked(&self.known).listener = Some(listener);
            exchange.hear_queued(None)
        })
    }
}

impl<'a, 'b> Exchange<'a, 'b> {
    fn begin(slack: &'a Slack, recorder: &'a mut Recorder<'b>) -> RoomResult<Self> {
        let known = locked(&slack.known).me.clone();
        let me = known.map_or_else(|| slack.identify(&recorder.release_for_call()), Ok)?;
        locked(&slack.known).me = Some(me.clone());
        let saved: Option<Bookmark> = super::bookmark::load(&recorder.dir(), &slack.channel)?;
        let has_lost_its_bookmark = saved.is_none() && super::bookmark::exists(&recorder.dir());
        let start = if has_lost_its_bookmark {
            recorder.gap()?;
            recorder.ledger.now()?.secs() - 3600
        } else {
            recorder.attached_at()?.secs()
        };
        let fresh = Bookmark {
            read_to: Ts::at_secs(start),
            distrusted_to: None,
            sending: None,
            cards: BTreeMap::new(),
        };
        Ok(Self {
            slack,
            recorder,
            me,
            bookmark: saved.clone().unwrap_or(fresh),
            saved,
            has_lost_its_bookmark,
        })
    }

    fn save(&mut self) -> RoomResult<()> {
        if self.saved.as_ref() != Some(&self.bookmark) {
            super::bookmark::save(self.recorder, &self.slack.channel, &self.bookmark)?;
            self.saved = Some(self.bookmark.clone());
        }
        Ok(())
    }

    /// Records the socket's events, or those from before a time, and only then acknowledges each.
    fn hear_queued(&mut self, before: Option<&Ts>) -> RoomResult<()> {
        let Slack { socket, channel, .. } = self.slack;
        while let Some(payload) = socket
            .oldest(channel)
            .filter(|it| before.is_none_or(|ts| events::time_of(it).is_none_or(|own| own < *ts)))
        {
            self.hear(&payload)?;
            self.save()?;
            socket.acknowledge_oldest(channel);
        }
        Ok(())
    }

    /// Whether Slack vouches for a user as a person of this workspace. `teams` are those that the event names.
    fn is_member<const N: usize>(&mut self, user: &Value, teams: [&Value; N]) -> RoomResult<bool> {
        let (Some(user), mut teams) =
            (user.as_str(), teams.into_iter().filter(|it| !it.is_null()).peekable())
        else {
            return Ok(false);
        };
        if teams.peek().is_some() {
            return Ok(teams.all(|it| *it == self.me.team));
        }
        // Nobody else is heard, so nobody else is looked up.
        if !self.recorder.policy()?.may_stop(&Sender::normalised(&format!("slack:{user}"))) {
            return Ok(false);
        }
        if let Some((is_member, _)) = locked(&self.slack.known)
            .members
            .get(user)
            .filter(|it| it.1.elapsed() < MEMBERS_KEPT_FOR)
        {
            return Ok(*is_member);
        }
        let answer = self.slack.api.call(
            "users.info",
            &[("user", user)],
            &self.recorder.release_for_call(),
        )?;
        let is_unknown = ["user_not_found", "user_not_visible"].contains(&error_of(&answer));
        let info = if is_unknown {
            Value::Null
        } else {
            self.slack.api.accepted("users.info", answer)?["user"].take()
        };
        let is_member = info["team_id"] == self.me.team
            && ["is_bot", "is_app_user", "is_stranger", "deleted"]
                .iter()
                .all(|it| info[it] != true);
        locked(&self.slack.known).members.insert(user.into(), (is_member, Instant::now()));
        Ok(is_member)
    }
}

impl Transport for Slack {
    fn receive(&self, recorder: &mut Recorder) -> RoomResult<()> {
        self.catch_up(recorder, None)
    }

    fn receive_for_certain(&self, recorder: &mut Recorder, grounds: &[Seq]) -> RoomResult<()> {
        self.catch_up(recorder, Some(grounds))
    }

    fn send(&self, post: &Post, recorder: &mut Recorder) -> RoomResult<Sending> {
        let was_listening = matches!(locked(&self.known).listener, Some(Listener::Here(_)));
        self.exchange(recorder, |exchange| exchange.send(post, was_listening))
    }

    fn next_send_in(&self) -> Duration {
        self.api.limit(POST).left()
    }

    fn refresh(&self, recorder: &mut Recorder) -> RoomResult<Option<Duration>> {
        let head = recorder.ledger.head()?;
        if locked(&self.known).refreshed_at == head {
            return Ok(None);
        }
        let held_for = self.exchange(recorder, |exchange| exchange.refresh())?;
        held_for.is_none().then(|| locked(&self.known).refreshed_at = head);
        Ok(held_for)
    }

    fn stop_listening(&self) {
        self.socket.close();
    }

    fn await_news(&self, _: &Path) -> RoomResult<()> {
        let listener = locked(&self.known).listener;
        self.socket.await_news(&self.channel, listener)
    }

    fn check(&self, _: &Policy, _: &Path) -> RoomResult<()> {
        let (cancel, method) = (Cancel::default(), "conversations.history");
        self.identify(&cancel)?;
        self.api.accepted(
            method,
            self.api.call(method, &[("channel", &self.channel), ("limit", "1")], &cancel)?,
        )?;
        self.socket.address(&cancel).map(drop)
    }
}
