//! `chat`: a place in the embedded room, with the bot that has no model on the other side.

use std::{
    io::{self, BufRead, Read},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use clap::Args;

use super::{
    App, Done,
    output::{DIM, PLAIN, note},
};
use crate::{
    Error,
    domains::{
        audit::Query,
        common::{ERASED, Request, operations::Host},
        gate::{Persona, operations::concierge::require_on, read},
        notes::{Message, TEXT_BYTES_MAX},
        policy::{GROUP, Policy},
        requests::read::is_for_requests,
    },
    engine::{Sender, Seq},
    service::{Bot, Runner, ServiceSource},
};

/// How soon what others say in the room appears.
const ROOM_POLL: Duration = Duration::from_millis(200);

/// Sit in the embedded room, to ask for things and approve them
#[derive(Args)]
#[command(after_help = "Examples:\n  weftlog chat\n  weftlog chat --sender @bob:example.org")]
pub(super) struct Chat {
    /// Who you are [default: the first on the allowlist, else in `people`]; `/as NAME` changes it
    #[arg(long, visible_alias = "as")]
    sender: Option<String>,
    /// Only sit in the room, because another agent answers
    #[arg(long)]
    no_bot: bool,
}

impl Chat {
    pub(super) fn run(self, app: &mut App) -> Done {
        if app.globals.json {
            return Err(Error::invalid(
                "`chat` is for people; scripts use `append message` and `query --follow`",
            )
            .into());
        }
        let policy = app.ledger()?.policy()?;
        if !policy.has_people_for_requests() {
            require_on(app)?;
        }
        let effects = app.effects()?;
        if app.ledger()?.delivery()?.is_external() {
            let cause = "`chat` is a seat in the embedded room, and this ledger's room is another";
            return Err(Error::invalid(cause).into());
        }
        let first_allowed = policy
            .concierge()
            .allowed_senders
            .iter()
            .filter(|it| !it.starts_with(GROUP))
            .chain(policy.settings().people.keys())
            .next()
            .cloned();
        let mut me =
            Sender::new("sender", &self.sender.clone().or(first_allowed).unwrap_or_default())?;
        let mut seen = app.ledger()?.head()?;
        app.out().styled(DIM, greeting(&policy, &me));
        app.out().flush();

        let (stop, _hold) = app.stop_on_signal()?;
        let answer_wait = Duration::from_secs(policy.concierge().echo_ttl_secs.into());
        let mut bot = Bot::new(Runner::new(&effects, stop), answer_wait);
        let talked = self.talk(app, &mut bot, &policy, &mut me, &mut seen);
        let stopped = talked.and_then(|()| Ok(bot.stop(app.service()?)?));
        let drained = bot.drain(app.service()?);
        stopped.and(drained.map_err(Into::into))?;
        print_room(app, seen, &me).map(drop)
    }

    /// Returns at the end of the input, or at a signal.
    fn talk(
        &self,
        app: &mut App,
        bot: &mut Bot,
        policy: &Policy,
        me: &mut Sender,
        seen: &mut Seq,
    ) -> Done {
        let typed = typed_lines();
        let (mut polled, mut next_tick) = (None, None);
        while !bot.runner.is_stopping() {
            // What the bot itself records counts as a change, so it goes on until nothing is due.
            if polled.is_none_or(|head| has_moved(app, head))
                || bot.runner.is_due()
                || next_tick.is_some_and(|due| due <= Instant::now())
            {
                polled = Some(app.ledger()?.head()?);
                next_tick = app.ledger()?.tick_requests()?.map(|wait| Instant::now() + wait);
                let refusal = match (self.no_bot, policy.concierge_is_on()) {
                    (true, _) => None,
                    (_, true) => bot.poll(app.service()?)?,
                    (_, false) => bot.runner.advance(app.service()?).map(|()| None)?,
                };
                *seen = print_room(app, *seen, me)?;
                if std::mem::take(&mut bot.report).ignored > 0 {
                    app.out().styled(DIM, format!("(No request in that. {})", advice(policy)));
                    app.out().flush();
                }
                refusal.into_iter().for_each(|refusal| note(&refusal.to_string()));
                continue;
            }
            match typed.recv_timeout(ROOM_POLL) {
                Ok(line) if line.trim() == "/quit" => break,
                Ok(line) if line.trim().is_empty() => {}
                Ok(line)
                    if let Some(Ok(other)) =
                        line.trim().strip_prefix("/as ").map(|it| Sender::new("sender", it)) =>
                {
                    *me = other;
                    app.out().styled(DIM, format!("You are {me}.{}", warning(policy, me)));
                    app.out().flush();
                }
                Ok(line) if line.len() > TEXT_BYTES_MAX => {
                    note("That line is longer than 1 MiB, and was not sent.");
                }
                Ok(line) => {
                    drop(app.submit(Request::append(addressed(policy, me, line.trim())))?)
                }
                Err(RecvTimeoutError::Timeout) if bot.is_in_turn() => polled = None,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(())
    }
}

fn has_moved(app: &mut App, head: Seq) -> bool {
    app.wait_for_change(head, Duration::ZERO).unwrap_or(false)
}

fn greeting(policy: &Policy, me: &Sender) -> String {
    let others =
        if policy.settings().people.len() > 1 { " `/as NAME` speaks as someone else." } else { "" };
    format!("You are {me}. {}{others} Ctrl-D leaves.{}", advice(policy), warning(policy, me))
}

fn warning(policy: &Policy, me: &Sender) -> &'static str {
    let is_heard = policy.concierge_allows(me) || policy.takes_part_in_requests(me);
    if is_heard { "" } else { " You are off the allowlist, so nothing will answer." }
}

fn advice(policy: &Policy) -> String {
    if !policy.concierge_is_on() {
        return "Try \"help\".".into();
    }
    let declared = policy
        .declared_verbs()
        .find_map(|verb| Some(format!("{verb} {}", policy.action(&verb)?.args.as_ref()?.first()?)));
    format!("Try \"status\" or \"{}\".", declared.unwrap_or("dispatch #42".into()))
}

/// A line is for the concierge, unless it mentions someone, is a confirm or is about requests.
fn addressed(policy: &Policy, me: &Sender, line: &str) -> Message {
    let message = Message::new(me.as_str(), line);
    let for_daemon =
        read::message(line, Some(&policy.chatops().persona), policy.vocabulary()).typed;
    match read::leading_mention(line, policy.vocabulary()) {
        Some(_) => message,
        None if matches!(for_daemon, Some(crate::domains::gate::Typed::Confirm(Some(_)))) => {
            message.to(policy.persona(Persona::Daemon).as_str())
        }
        None if is_for_requests(line, policy) => {
            message.to(policy.persona(Persona::Requests).as_str())
        }
        None => message.to(policy.persona(Persona::Concierge).as_str()),
    }
}

pub(super) fn typed_lines() -> Receiver<String> {
    let (sender, receiver) = mpsc::sync_channel(0);
    thread::spawn(move || {
        let (mut input, mut line) = (io::stdin().lock(), Vec::new());
        // One byte over the limit is enough to have an endless line refused.
        while let Ok(1..) =
            (&mut input).take(TEXT_BYTES_MAX as u64 + 1).read_until(b'\n', &mut line)
        {
            let is_cut = line.len() > TEXT_BYTES_MAX && !line.ends_with(b"\n");
            let text = String::from_utf8_lossy(&std::mem::take(&mut line)).into_owned();
            // The rest of it must not pass for a line of its own.
            if sender.send(text).is_err() || (is_cut && input.skip_until(b'\n').is_err()) {
                break;
            }
        }
    });
    receiver
}

/// Prints the messages after `seen`, and gives the last event that it looked at.
fn print_room(app: &mut App, seen: Seq, me: &Sender) -> Done<Seq> {
    let (ledger, out) = app.ledger_and_out()?;
    let rows =
        ledger.query(&Query { kinds: vec!["message".into()], after: seen, ..Query::default() })?;
    let last = rows.last_seq();
    for row in rows {
        let row = row?;
        let is_on_screen = row.sender() == Some(me.as_str()) && super::is_interactive();
        if !is_on_screen {
            out.paragraph(
                PLAIN,
                &format!("{}: ", row.sender().unwrap_or_default()),
                row.text().unwrap_or(ERASED),
            );
        }
    }
    out.flush();
    Ok(last)
}
