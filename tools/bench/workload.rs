//! A seeded, made-up team at work: chat, tool calls, gated commands, grants and mail.

use fastrand::Rng;
use serde_json::json;

use super::Result;
use crate::{
    cli::starter::coding_agent_policy,
    domains::{
        common::{Receipt, Refusal, Request},
        delegation::{DelegationAsk, DelegationId, Mode, Ruling},
        gate::{CommandResult, GateAsk},
        mail::{Address, MailAsk, MailFact, MailId, ProfileEdit, Response, RunEnd},
        notes::{Entry, Message},
        policy::Policy,
        requests::{Asker, NewCall, RequestId, RequestsAsk, about},
    },
    engine::Seq,
};

pub(super) const CAPABILITY: &str = "produce_specification";
pub(super) const SCOPE: &str = "docs";

/// The commonest words. The rest of the vocabulary is made of syllables.
const WORDS: &str = "the i to it a is you and that in of for on not but with have this can if my \
    what be just so do it's don't was there or no how at yes are like use get from as an when will \
    all up now one then think should need about try know work out we does why any would see run \
    build error file test deploy branch merge log server version thanks ok please stop status \
    cancel watch issue fix broken again still today looks good maybe sure let me check";
const SYLLABLES: &str = "al an ar at ble ca co con de di en er es ex fi ge in ing is la le li ly ma \
    ment mo na ne ni o or pa per po pro ra re ri ro se si so sta su ta te ter ti tion to tra un ver";
const VOCABULARY: usize = 20_000;
const PEOPLE: usize = 200;
const ALLOWED: usize = 5;
const ROOMS: [&str; 4] = ["ops", "dev", "support", "random"];
const AGENTS: [&str; 4] = ["ada", "bo", "cy", "di"];

/// Sends a request. A refusal is an error.
pub(super) type Send<'a> = &'a mut dyn FnMut(Request) -> Result<Receipt>;

/// What a relay cites.
pub(super) struct Approved {
    pub turn: String,
    pub number: String,
    pub sender: String,
    pub ask: String,
    pub yes: String,
}

pub(super) struct Workload {
    random: Rng,
    words: Vec<String>,
    /// Makes each key, turn id and issue number new.
    serial: u64,
}

fn person(number: usize) -> String {
    format!("@user{number}:example.org")
}

fn first_seq(receipt: &Receipt) -> Seq {
    receipt.events()[0].seq()
}

pub(super) fn mail(fact: MailFact, texts: &[&str]) -> Request {
    MailAsk { fact, texts: texts.iter().map(ToString::to_string).collect(), key: None }.into()
}

/// Hands an agent its next message, and ends that turn after `during`.
pub(super) fn mail_turn(agent: &str, during: Option<Request>, send: Send) -> Result {
    send(mail(MailFact::Next { agent: agent.parse()? }, &[]))?;
    during.map(&mut *send).transpose()?;
    let (agent, result) = (agent.parse()?, RunEnd::Completed);
    send(mail(MailFact::EndRun { agent, run: None, result, undelivered: false }, &[])).map(drop)
}

pub(super) fn add_agents(send: Send) -> Result {
    AGENTS.iter().try_for_each(|name| {
        let (agent, edit) = (name.parse()?, ProfileEdit::default());
        send(mail(MailFact::EditAgent { agent, is_new: true, edit }, &[])).map(drop)
    })
}

impl Workload {
    /// One that carries on after `head`. Each of its serial numbers makes an event, or more.
    pub(super) fn after(head: Seq) -> Self {
        let (mut spelling, syllables) =
            (Rng::with_seed(0), SYLLABLES.split_whitespace().collect::<Vec<_>>());
        let mut words: Vec<String> = WORDS.split_whitespace().map(Into::into).collect();
        words.resize_with(VOCABULARY, || {
            (0..spelling.usize(2..=4))
                .map(|_| syllables[spelling.usize(..syllables.len())])
                .collect()
        });
        Self { random: Rng::with_seed(head.0), words, serial: head.0 }
    }

    pub(super) fn policy() -> Result<Policy> {
        let rules = coding_agent_policy(&[person(0)], ".weftlog");
        let policy: Policy = format!("concierge.maxTurnsPerDay = 100000\n{rules}").parse()?;
        Ok(policy.allow((0..ALLOWED).map(person))?)
    }

    /// From 0 to `count`, by Zipf's law.
    fn zipf(&mut self, count: usize) -> usize {
        ((count as f64).powf(self.random.f64()) as usize - 1).min(count - 1)
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn text(&mut self) -> String {
        let longest = if self.random.usize(..10) == 0 { 60 } else { 20 };
        let mut text = String::new();
        for _ in 0..self.random.usize(1..=longest) {
            let word = self.zipf(VOCABULARY);
            text += &match self.random.usize(..100) {
                0 => format!("#{} ", self.random.u32(..9999)),
                1 => format!("https://example.org/{}/{:x} ", self.words[word], self.random.u32(..)),
                2..8 => format!("{}, ", self.words[word]),
                _ => format!("{} ", self.words[word]),
            };
        }
        text.trim_end().to_owned() + ["", "", ".", "?"][self.random.usize(..4)]
    }

    pub(super) fn chat_json(&mut self) -> String {
        let [sender, room, body, key] = self.chat_fields();
        json!({"sender": sender, "room": room, "body": body, "key": key}).to_string()
    }

    /// A sender, a room, a text and a key. Keys rise, as Slack's do, which suits a B-tree best.
    pub(super) fn chat_fields(&mut self) -> [String; 4] {
        let room = ROOMS[self.zipf(ROOMS.len() + 1)];
        let key = format!("{room}:{:010}.{:06}", self.next_serial(), self.random.u32(..1_000_000));
        [person(self.zipf(PEOPLE)), room.into(), self.text(), key]
    }

    pub(super) fn chat(&mut self) -> Entry {
        let [sender, room, body, key] = self.chat_fields();
        Entry::from(Message::new(sender, body).room(room)).key(key)
    }

    pub(super) fn episode(&mut self, send: Send) -> Result {
        match self.random.usize(..1000) {
            0..25 => {
                let approved = self.up_to_a_yes(send)?;
                let Approved { turn, number, sender, ask, yes } = &approved;
                let (ask, yes) = (Message::new(sender, ask), Message::new(sender, yes));
                send(Request::relay(turn, "dispatch", Some(number), ask, Some(yes)))?;
                self.after_a_relay(&approved, send)
            }
            25..40 => self.request_and_reply(send),
            40..42 => self.grant(send),
            42..72 => {
                let call = self.allowed_call();
                self.make_call(call, send)
            }
            72..75 => self.approved_call(send),
            _ => send(Request::append(self.chat())).map(drop),
        }
    }

    /// A shell line that the rules allow, as a coding agent's hook passes it on.
    pub(super) fn allowed_call(&mut self) -> NewCall {
        let (word, file) = (self.zipf(VOCABULARY), self.zipf(VOCABULARY));
        let [word, file] = [word, file].map(|it| self.words[it].replace('\'', ""));
        self.call(format!("git status && grep -n {word} src/{file}.rs | head"))
    }

    fn call(&mut self, command: String) -> NewCall {
        let name = AGENTS[self.random.usize(..AGENTS.len())].into();
        NewCall {
            name: "shell".into(),
            is_tool: true,
            asker: Asker::Agent { name, owner: None },
            session: Some(format!("session-{}", self.serial / 1000)),
            args: json!({"command": command, "cwd": "/srv/app"}).to_string(),
            reason: String::new(),
            resumes: None,
            call_id: Some(format!("call-{}", self.next_serial())),
        }
    }

    pub(super) fn allowed_call_json(&mut self) -> String {
        let NewCall { name, session, args, call_id, .. } = self.allowed_call();
        let (name, session, call_id) = (json!(name), json!(session), json!(call_id));
        format!(r#"{{"name":{name},"session":{session},"call_id":{call_id},"args":{args}}}"#)
    }

    /// Makes a call that may go through, and reports its result.
    fn make_call(&mut self, call: NewCall, send: Send) -> Result {
        let receipt = send(RequestsAsk::Call(call).into())?;
        let request = receipt.outcomes().find_map(about).ok_or("no request was used")?;
        let (result, output) = (CommandResult::Ok, self.text());
        send(RequestsAsk::Done { request, agent: None, result, output }.into()).map(drop)
    }

    fn approved_call(&mut self, send: Send) -> Result {
        let call = self.call(format!("git push origin fix-{}", self.serial));
        let refused =
            send(RequestsAsk::Call(call.clone()).into()).err().ok_or("nobody was asked")?;
        let waiting = refused.downcast::<Refusal>()?;
        let RequestId(id) = waiting.request.as_deref().ok_or("no request was opened")?.parse()?;
        send(
            RequestsAsk::Vote { id, by: person(0), approves: true, reason: String::new() }.into(),
        )?;
        self.make_call(call, send)
    }

    pub(super) fn up_to_a_yes(&mut self, send: Send) -> Result<Approved> {
        let (number, sender) = (self.next_serial().to_string(), person(self.zipf(ALLOWED)));
        let (ask, yes) = (format!("please dispatch #{number}"), format!("yes #{number}"));
        let turn = format!("t{number}");
        let say = |body: &str, key: &str| {
            let message = Message::new(&sender, body).to("loom_concierge");
            Request::append(Entry::from(message).key(format!("main:{number:0>10}.{key}")))
        };
        send(say(&ask, "1"))?;
        send(Request::begin_turn(&turn))?;
        send(Request::listen())?;
        send(Request::propose(Message::new(&sender, &ask)))?;
        send(Request::echo("dispatch", Some(&number)))?;
        send(say(&yes, "2"))?;
        send(Request::listen())?;
        Ok(Approved { turn, number, sender, ask, yes })
    }

    pub(super) fn after_a_relay(&mut self, approved: &Approved, send: Send) -> Result {
        let (id, _) = send(Request::next_command())?.started().ok_or("no command was waiting")?;
        send(Request::finish_command(id, CommandResult::Ok, self.text()))?;
        send(
            GateAsk::EndJob { number: approved.number.parse()?, result: CommandResult::Ok }.into(),
        )?;
        send(Request::end_turn()).map(drop)
    }

    fn request_and_reply(&mut self, send: Send) -> Result {
        let first = self.random.usize(..AGENTS.len());
        let (asker, owner) = (AGENTS[first], AGENTS[(first + 1) % AGENTS.len()]);
        let letter = |from: &str, address, response| -> Result<MailFact> {
            Ok(MailFact::Send { from: from.parse()?, address, response, due: None })
        };
        let request = letter(asker, Address::To(owner.parse()?), Response::Required)?;
        let id = MailId(first_seq(&send(mail(request, &[&self.text(), "A question"]))?));
        let reply = letter(owner, Address::ReplyTo(id), Response::None)?;
        mail_turn(owner, Some(mail(reply, &[&self.text()])), send)?;
        mail_turn(asker, None, send)
    }

    /// Delegates [`CAPABILITY`] for [`SCOPE`], with no cards.
    pub(super) fn standing_grant(send: Send) -> Result<DelegationId> {
        let grant = Message::new(person(0), "@loom_concierge You can draft specifications.");
        let id = DelegationId(first_seq(&send(Request::append(grant))?));
        let ruling = Ruling::Commit { mode: Mode::Standing, scope: SCOPE.into() };
        send(DelegationAsk::Rule { id, by: person(0), ruling }.into()).map(|_| id)
    }

    fn grant(&mut self, send: Send) -> Result {
        let id = Self::standing_grant(send)?;
        let (capability, scope) = (CAPABILITY.into(), SCOPE.into());
        send(
            DelegationAsk::Authorize { capability, scope, action: self.text(), card: None }.into(),
        )?;
        send(DelegationAsk::Rule { id, by: person(0), ruling: Ruling::Revoke }.into()).map(drop)
    }
}
