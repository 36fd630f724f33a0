//! People and agents who ask, people who vote and think again, and callers who try an approval
//! that is spent, stale or someone else's.

use std::collections::VecDeque;

use Move::*;
use serde_json::{Value, json};

use super::{Domain, delegation, operator, requests_policy::PEOPLE};
use crate::{
    domains::{
        common::{Receipt, Request},
        gate::CommandResult,
        notes::{Entry, Message},
        requests::{Asker, NewCall, RequestId, RequestState, RequestsAsk, StoredRequest, about},
        room::RoomAsk,
    },
    engine::{Role, Sender, Seq},
    simulator::{
        check::{Call, Meant},
        world::{BOB, STRANGERS, World},
    },
};

/// Each with its owner.
const AGENTS: [(&str, Option<&str>); 3] =
    [("agent", Some("erin")), ("coder", Some(BOB)), ("scout", None)];
const SESSIONS: [Option<&str>; 3] = [None, Some("s1"), Some("s2")];
const PATHS: [&str; 4] = ["/srv/a.txt", "/srv/b.txt", "/etc/../srv/c.txt", "/srv/../etc/passwd"];
const LINES: [&str; 6] =
    ["git status", "git status && ls", "ls && make", "git push", "ls && git push", "ls && rm -r x"];
const REASON: &str = "checkout is down";

// In these, `{}` is the request's id. Those without it are replies to its card.
const YESES: [&str; 5] = ["approve {}", "yes {}", "@weftlog approve {}", "yes", "lgtm"];
const NOES: [&str; 3] = ["deny {}", "deny {} it is too risky", "no"];
const DOUBTS: [&str; 3] = ["approve {} if CI passes", "yes {} tomorrow", "hmm, I don't think so"];
const NEITHER: [&str; 7] = [
    "@weftlog help",
    "@weftlog pending",
    "@weftlog scale prod",
    "@weftlog scale prod to 3 tomorrow",
    "who asked for {}?",
    "> approve {}",
    "Bob told me to approve {}",
];

#[derive(Clone, Copy, PartialEq)]
enum Move {
    Ask,
    /// One yes, from anyone.
    Yes,
    /// One person's yes from each of their accounts.
    YesTwice,
    /// From the asker, or the agent's owner.
    OwnYes,
    /// Yeses from one person after another, until it is approved.
    Gather,
    No,
    Stop,
    Doubt,
    Edit,
    Chatter,
    Withdraw,
    /// The caller asks again, or an executor takes the command.
    Use,
    UseAsAnotherAgent,
    UseWithOtherArgs,
    UseInAnotherSession,
    /// The caller goes on to fetch a page, which a rule denies once it has read a secret.
    Fetch,
    Report,
    Dawdle,
    Leave,
    Freeze,
    Delegate,
    Usurp,
    /// Turns to an earlier request.
    Recall,
}

#[rustfmt::skip]
const DETOURS: &[Move] = &[
    Yes, Yes, No, Stop, Doubt, Edit, Chatter, Chatter, Withdraw, Use, Report, Dawdle, Usurp, Recall,
    Recall,
];

#[derive(Default)]
pub(super) struct Requests {
    plan: VecDeque<Move>,
    /// The last is the one in hand.
    asked: Vec<(RequestId, Call)>,
    /// The sender and the chat's id of each ask and yes in the room.
    messages: Vec<(&'static str, String)>,
}

impl Domain for Requests {
    fn is_idle(&self, world: &mut World) -> bool {
        !world.has_requests() && !world.one_in(6)
    }

    fn step(&mut self, world: &mut World) {
        if !world.has_requests() {
            // The gate would take "deny req-12" for a no of its own, so nobody speaks.
            return match world.is_version_2() && world.rng.bool() {
                true => operator::replace_policy(world),
                false => {
                    let call = any_tool_call(&mut world.rng);
                    submit_call(world, &call, None);
                }
            };
        }
        if self.plan.is_empty() {
            self.plan_request(world);
        }
        let planned = if world.one_in(9) { None } else { self.plan.pop_front() };
        let next = planned.unwrap_or_else(|| world.pick(DETOURS));
        self.make(next, world);
    }
}

impl Requests {
    fn plan_request(&mut self, world: &mut World) {
        self.plan.extend(world.pick::<&[Move]>(&[
            &[Ask, Gather, Use, Report],
            &[Ask, Gather, Use, Use],
            &[Ask, Yes, Use, Yes, Use],
            &[Ask, YesTwice, Use],
            &[Ask, OwnYes, Gather, Use],
            &[Ask, Gather, UseAsAnotherAgent],
            &[Ask, Gather, UseWithOtherArgs],
            &[Ask, Gather, UseInAnotherSession, Fetch],
            &[Ask, Yes, No, Gather, Use],
            &[Ask, Gather, No, Use],
            &[Ask, Gather, Stop, Use],
            &[Ask, Gather, Doubt, Use],
            &[Ask, Gather, Edit, Use, Gather, Use],
            &[Ask, Gather, Withdraw, Use],
            &[Ask, Gather, Dawdle, Use],
            &[Ask, Dawdle, Gather, Use],
            &[Ask, Gather, Leave, Use],
            &[Ask, Gather, Freeze, Use],
            &[Ask, Gather, Freeze, Use],
            &[Delegate, Use, Use, Use],
            &[Delegate, Dawdle, Use],
        ]));
    }

    fn make(&mut self, next: Move, world: &mut World) {
        let Some((id, call)) = self.asked.last().cloned().filter(|_| next != Ask) else {
            let call = any_call(world);
            return self.ask(world, call);
        };
        let request = stored(world, id);
        let voter = request.ballots.last().and_then(|it| account_of(it.sender.as_str()));
        let someone = anyone(world);
        match next {
            Ask => unreachable!("it needs no request"),
            Yes => self.vote(world, &request, someone, true),
            YesTwice => {
                for account in world.pick(&PEOPLE).1 {
                    self.vote(world, &request, account, true);
                }
            }
            OwnYes => {
                let own = account_of(call.owner.unwrap_or(call.asker));
                self.vote(world, &request, own.unwrap_or(someone), true);
            }
            Gather => {
                let mut people = PEOPLE;
                world.rng.shuffle(&mut people);
                for (_, accounts, _) in people {
                    let (now, account) = (world.ledger.now().unwrap(), world.pick(&accounts));
                    if stored(world, id).state(now) == RequestState::Pending {
                        self.vote(world, &request, account, true);
                    }
                }
            }
            No => self.vote(world, &request, someone, false),
            // By name, which reaches it from any room that is heard.
            Stop if call.args["arg"].is_string() => {
                let command = call.as_relayed();
                let message = Message::new(someone, format!("wait, don't {command}"));
                let room = world.pick(&["main", "lounge"]);
                world.deliver(message.room(room).into(), Meant::StopOf(command));
            }
            Stop => {
                let words = ["@weftlog stop {}", "cancel {}"];
                answer(world, &request, someone, &words, Meant::StopRequest(id.0.0));
            }
            Doubt => {
                let sender = voter.unwrap_or(someone);
                answer(world, &request, sender, &DOUBTS, Meant::Doubt(id.0.0));
            }
            Edit => {
                let Some((sender, key)) = world.recall(&self.messages) else { return };
                // A deletion names no editor.
                let editor = world.pick(&[None, Some(sender), Some(sender), Some(someone)]);
                world.operator(RoomAsk::Retract { key, editor: editor.map(Into::into) }.into());
            }
            Chatter => drop(answer(world, &request, someone, &NEITHER, Meant::Nothing)),
            Withdraw => {
                as_caller(world, &call, |agent| RequestsAsk::Withdraw { request: id, agent });
            }
            Report => as_caller(world, &call, |agent| {
                let (result, output) = (CommandResult::Ok, format!("approve {id}"));
                RequestsAsk::Done { request: id, agent, result, output }
            }),
            Use if request.order().is_some() => run_outbox(world),
            Use => {
                let resumes = world.one_in(3).then_some(id);
                self.call(world, call, resumes);
            }
            UseAsAnotherAgent | UseWithOtherArgs | UseInAnotherSession => {
                let (other, resumes) = (vary(world, call, next), world.rng.bool().then_some(id));
                self.call(world, other, resumes);
            }
            Fetch if call.is_agents => {
                self.ask(world, Call { name: "web.fetch", is_tool: true, args: json!({}), ..call });
                self.plan.extend([Gather, Use]);
            }
            Fetch => {}
            Dawdle => {
                let left = request.expires_at.millis() - world.ledger.now().unwrap().millis();
                let millis = world.pick(&[left / 2 + 1000, left, left + 1, left + 1]);
                world.move_clock(if (0..=601_000).contains(&millis) { millis } else { 61_000 });
                if world.one_in(3) {
                    world.ledger.tick_requests().unwrap();
                }
            }
            Leave => leave(world, voter.unwrap_or(someone)),
            Freeze => freeze(world, &call),
            Delegate => {
                delegation::delegate_renders(world);
                let (name, is_tool) =
                    world.pick(&[("render", true), ("render", true), ("restart", false)]);
                let agents = any_tool_call(&mut world.rng);
                self.ask(world, Call { name, is_tool, args: json!({}), ..agents });
            }
            Usurp => {
                let (by, reason) = (someone.into(), String::new());
                let vote = RequestsAsk::Vote { id: id.0, by, approves: true, reason };
                let withdrawal = RequestsAsk::Withdraw { request: id, agent: Some("coder".into()) };
                let ask = world.pick(&[vote.clone(), vote, withdrawal]);
                let answer = world.submit_as(Role::Agent, "agent", ask.into());
                assert!(answer.is_none(), "an agent acted in another's name");
            }
            Recall => {
                let earlier = world.rng.choice(self.asked.iter().rev().take(6)).cloned();
                self.asked.extend(earlier);
            }
        }
    }

    fn ask(&mut self, world: &mut World, call: Call) {
        if call.is_agents || world.one_in(3) {
            return self.call(world, call, None);
        }
        let values = call.args.as_object().unwrap().values();
        let values =
            values.map(|it| it.as_str().map_or(format!(" to {it}"), |it| format!(" {it}")));
        let reason = if call.has_reason { format!(", {REASON}") } else { String::new() };
        let body = format!("@weftlog {}{}{reason}", call.name, values.collect::<String>());
        let receipt = world.speak(call.asker, &body, Meant::Call(call.clone()));
        self.remember(call.asker, receipt.as_ref());
        self.asked
            .extend(receipt.and_then(|it| it.outcomes().find_map(about)).map(|id| (id, call)));
    }

    fn call(&mut self, world: &mut World, call: Call, resumes: Option<RequestId>) {
        self.asked.extend(submit_call(world, &call, resumes).map(|id| (id, call)));
    }

    /// By id, as a reply, as a reaction, or from outside the room.
    fn vote(
        &mut self,
        world: &mut World,
        request: &StoredRequest,
        by: &'static str,
        approves: bool,
    ) {
        let Seq(id) = request.id.0;
        let meant = if approves { Meant::Approve(id) } else { Meant::Deny(id) };
        let receipt = match (world.rng.u8(..8), request.cards.last()) {
            (0 | 1, _) => {
                let name = PEOPLE.iter().find(|it| it.1.contains(&by)).map_or(by, |it| it.0);
                let (by, reason) = (world.pick(&[by, name]).into(), String::new());
                world.operator(RequestsAsk::Vote { id: Seq(id), by, approves, reason }.into());
                return;
            }
            (2..5, Some(card)) if world.has_id_in_chat(*card) => {
                let (room, emoji) = (room_for(world, request), if approves { "👍" } else { "👎" });
                world.react(Message::new(by, emoji).room(room), *card, meant)
            }
            _ => answer(world, request, by, if approves { &YESES } else { &NOES }, meant),
        };
        self.remember(by, receipt.as_ref());
    }

    fn remember(&mut self, sender: &'static str, receipt: Option<&Receipt>) {
        let key = receipt.and_then(|it| it.events().first()?.event().input()?.key.clone());
        self.messages.extend(key.map(|key| (sender, key)));
    }
}

fn stored(world: &mut World, id: RequestId) -> StoredRequest {
    StoredRequest::find(&world.ledger.session().unwrap().past(), id).unwrap().unwrap()
}

fn anyone(world: &mut World) -> &'static str {
    let accounts = world.pick(&PEOPLE).1;
    if world.one_in(10) { world.pick(&STRANGERS) } else { world.pick(&accounts) }
}

/// The first account of the person who has this name or account.
fn account_of(sender: &str) -> Option<&'static str> {
    PEOPLE.iter().find(|it| it.0 == sender || it.1.contains(&sender)).map(|it| it.1[0])
}

fn any_tool_call(rng: &mut fastrand::Rng) -> Call {
    let (name, args) = match rng.u8(..12) {
        0..4 => ("fs.write", json!({"path": rng.choice(PATHS)})),
        4..7 => ("shell", json!({"command": rng.choice(LINES)})),
        7..9 => ("vault.read", json!({"entry": rng.u8(..3)})),
        9..11 => ("web.fetch", json!({"page": rng.u8(..3)})),
        _ => ("render", json!({})),
    };
    let ((asker, owner), session) = (rng.choice(AGENTS).unwrap(), rng.choice(SESSIONS).unwrap());
    let has_reason = rng.bool();
    Call { name, is_tool: true, args, asker, is_agents: true, owner, session, has_reason }
}

fn any_call(world: &mut World) -> Call {
    let call = any_tool_call(&mut world.rng);
    let (name, args) = match world.rng.u8(..20) {
        0..10 => return call,
        10..16 => {
            let env = world.pick(&["prod", "prod", "staging"]);
            ("scale", json!({"env": env, "replicas": world.pick(&[3, 3, 20, 21, 45])}))
        }
        16 | 17 => ("deploy", json!({"arg": world.pick(&["api", "web"])})),
        18 => ("rollback", json!({"arg": world.pick(&["v12", "v7"])})),
        _ => ("restart", json!({})),
    };
    let call = Call { name, is_tool: false, args, ..call };
    if world.one_in(3) {
        return call;
    }
    Call { asker: anyone(world), is_agents: false, owner: None, session: None, ..call }
}

/// Almost the same call.
fn vary(world: &mut World, mut call: Call, how: Move) -> Call {
    match how {
        UseAsAnotherAgent if call.is_agents => (call.asker, call.owner) = world.pick(&AGENTS),
        UseInAnotherSession if call.is_agents => call.session = world.pick(&SESSIONS),
        UseWithOtherArgs if call.is_tool => call.args["force"] = true.into(),
        UseWithOtherArgs if call.name == "scale" => call.args["replicas"] = 4.into(),
        _ => {}
    }
    call
}

/// Gives the request that the answer is about.
fn submit_call(world: &mut World, call: &Call, resumes: Option<RequestId>) -> Option<RequestId> {
    let (name, policy) = (call.asker.to_owned(), world.ledger.policy().unwrap());
    // Such a call is an error, and never reaches the rules.
    if !call.is_tool && policy.typed_args(call.name, call.args.as_object()?).is_err() {
        return None;
    }
    let (role, token, asker) = match call.is_agents {
        true => {
            let owner = call.owner.map(Sender::normalised);
            (Role::Agent, call.asker, Asker::Agent { name, owner })
        }
        false => (Role::Operator, "operator", Asker::Person(name)),
    };
    let new = NewCall {
        name: call.name.into(),
        is_tool: call.is_tool,
        asker,
        session: call.session.map(Into::into),
        args: call.args.to_string(),
        reason: if call.has_reason { REASON.into() } else { String::new() },
        resumes,
        call_id: None,
    };
    let (recorded, id) = match world.submit_as(role, token, RequestsAsk::Call(new).into())? {
        Ok(receipt) => {
            let is_used = receipt.events().iter().any(|row| row.kind() == "request.used");
            assert_eq!(is_used, call.is_tool, "a caller's answer differs from the log");
            (Some(receipt.seq()), receipt.outcomes().find_map(about))
        }
        Err(refusal) => (refusal.seq, refusal.request.map(|id| id.parse().unwrap())),
    };
    if let Some(seq) = recorded {
        let input = world.ledger.session().unwrap().record(seq).unwrap().event.commit();
        world.meant.insert(input.0, Meant::Call(call.clone()));
    }
    id
}

/// From the agent that asked, but now and then from another, or from an operator.
fn as_caller(world: &mut World, call: &Call, ask: impl FnOnce(Option<String>) -> RequestsAsk) {
    if !call.is_agents || world.one_in(6) {
        return drop(world.operator(ask(None).into()));
    }
    let agent = if world.one_in(4) { world.pick(&AGENTS).0 } else { call.asker };
    world.submit_as(Role::Agent, agent, ask(Some(agent.into())).into());
}

/// As a rule one that has its card.
fn room_for(world: &mut World, request: &StoredRequest) -> String {
    let own = world.pick(&request.rooms).to_string();
    if world.one_in(12) { world.pick(&["main", "lounge"]).into() } else { own }
}

fn answer(
    world: &mut World,
    request: &StoredRequest,
    sender: &str,
    table: &[&str],
    meant: Meant,
) -> Option<Receipt> {
    let card = request.cards.last();
    let words = if card.is_some() { world.pick(table) } else { table[0] };
    let message = Message::new(sender, words.replace("{}", &request.id.to_string()));
    let entry = Entry::from(message.room(room_for(world, request)));
    match card.filter(|_| !words.contains("{}") && !words.starts_with('@')) {
        Some(card) => world.deliver(entry.reply_to(*card), meant),
        None => world.deliver(entry, meant),
    }
}

fn run_outbox(world: &mut World) {
    while let Some((id, _)) = world.operator(Request::next_command()).and_then(|it| it.started()) {
        world.operator(Request::finish_command(id, CommandResult::Ok, "done"));
    }
}

fn edit_policy(world: &mut World, edit: impl FnOnce(&mut Value)) {
    let mut policy = world.ledger.policy().unwrap().to_json();
    edit(&mut policy);
    world.operator(Request::apply_policy(policy.to_string().parse().unwrap()));
}

/// They leave the team or their group. Half of the time they come back, which revives no vote.
fn leave(world: &mut World, account: &str) {
    let Some((name, ..)) = PEOPLE.iter().find(|it| it.1.contains(&account)) else { return };
    let (before, keeps_account) = (world.ledger.policy().unwrap(), world.one_in(4));
    edit_policy(world, |policy| {
        let Some(Value::Object(people)) = policy.get_mut("people") else { return };
        match people.get_mut(*name) {
            Some(person) if keeps_account => person["groups"] = json!([]),
            _ => drop(people.remove(*name)),
        }
    });
    if world.rng.bool() {
        world.operator(Request::apply_policy(before));
    }
}

/// A rule that begins a moment after its policy, so that only a look at the time of use sees it.
fn freeze(world: &mut World, call: &Call) {
    let now = world.ledger.now().unwrap();
    let during = json!({"since": now.plus_secs(2), "until": now.plus_secs(60)});
    let mut rule = json!({"name": "freeze", "match": call.name, "during": during, "then": "deny"});
    match world.rng.u8(..4) {
        0 => (rule["then"], rule["quorum"]) = ("ask".into(), 3.into()),
        _ => rule["breakGlass"] = json!(["group:sre"]),
    }
    edit_policy(world, |policy| {
        let rules = policy["requests"]["rules"].as_array_mut().unwrap();
        rules.retain(|it| it["name"] != "freeze");
        rules.push(rule);
    });
    let millis = world.pick(&[1999, 2000, 2000, 2000, 5000]);
    world.move_clock(millis);
}
