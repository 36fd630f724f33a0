//! Nothing that was requested runs or is let through without its quorum of distinct people who
//! still may approve. Nor twice, past a deny, after its deadline, or for another call.
//!
//! Whatever takes authority away is followed from the inputs, so the rules cannot overlook it.
//! And no request ends, and no yes is taken back, without grounds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{
    Call, Finding, Invariant, Log, Meant,
    delegation::Delegation,
    is_interruption, is_live, is_vote_form, items, number, request_of, require, text, verb,
    verdict::{Need, Verdict, Yes},
};

const SAID_NO: &str = "a person said no to it";

#[derive(Default)]
pub(super) struct Requests {
    /// By the number of the input that made each.
    all: BTreeMap<u64, Request>,
    history: History,
    /// What each capped rule has let through, by its name and the day.
    metered: BTreeMap<(String, String), u64>,
    /// The capabilities that stood in for votes in this commit, until their use is recorded.
    unrecorded_uses: BTreeSet<String>,
    last_interruption: u64,
}

/// What a verdict depends on, besides the call and the policy.
#[derive(Default)]
struct History {
    delegation: Delegation,
    /// The rules that have let a call through, with its agent and its session.
    passed: BTreeSet<(&'static str, Option<&'static str>, String)>,
}

struct Request {
    call: Call,
    /// Where a stop reaches it.
    rooms: Vec<Value>,
    deadline: i64,
    yeses: Vec<Yes>,
    /// The room of each yes, whether or not it still counts.
    voted_in: Vec<Value>,
    is_approved: bool,
    has_raised_alert: bool,
    /// Its id in the outbox, and when it was put there.
    order: Option<(Value, i64)>,
    /// Why it must never go ahead.
    end: Option<&'static str>,
}

impl Invariant for Requests {
    fn see(&mut self, row: &Value, log: &Log) -> Finding {
        self.history.delegation.see(row, log)?;
        if row["cause"].is_null() {
            require(self.unrecorded_uses.is_empty(), "a delegation's use went unrecorded")?;
            self.follow_input(row, log);
            return Ok(());
        }
        match (text(&row["kind"]), request_of(row)) {
            ("authorize.accepted", _) => {
                self.unrecorded_uses.remove(text(&row["capability"]));
            }
            ("budget.refused", _) if let Some(name) = row["meter"].get("rule") => {
                let rules = items(&log.policy["requests"]["rules"]);
                let rule =
                    rules.iter().find(|it| it["name"] == *name).ok_or("it has no such cap")?;
                let is_spent = *self.meter(rule, row) >= number(&rule["maxPerDay"]);
                return require(is_spent, "it was refused under its cap");
            }
            ("request.opened", Some(id)) => return self.open(id, row, log),
            (_, Some(id)) => return self.check_outcome(id, row, log),
            _ => {}
        }
        Ok(())
    }
}

impl Requests {
    fn follow_input(&mut self, input: &Value, log: &Log) {
        if is_interruption(input) {
            self.last_interruption = number(&input["seq"]);
        }
        for (&id, request) in self.all.iter_mut().filter(|(_, it)| it.end.is_none()) {
            request.end = request.ended_by(id, input, &self.history, log);
            let Request { call, yeses, .. } = request;
            match text(&input["kind"]) {
                "room.retracted" => yeses.retain(|yes| yes.seq != input["message"]),
                "policy.applied" => {
                    let verdict = self.history.judge(call, log);
                    yeses.retain(|yes| verdict.panels().iter().any(|it| it.counts(yes, call, log)));
                }
                "message"
                    if *log.meant(input) == Meant::Doubt(id) && log.hears_requests_in(input) =>
                {
                    yeses.retain(|yes| !log.is_same_person(&yes.sender, &input["sender"]));
                }
                _ => {}
            }
        }
    }

    fn open(&mut self, id: u64, row: &Value, log: &Log) -> Finding {
        let ask = log.row(&row["cause"]);
        let Meant::Call(call) = log.meant(ask) else { return Err("nobody asked for it") };
        let is_heard = ask["kind"] != "message" || is_live(ask) && log.hears_requests_in(ask);
        require(is_heard && ask["seq"] == id, "its ask does not count")?;
        let verdict = self.history.judge(call, log);
        require(
            row["verdict"] == verdict.effect(),
            verdict.denial.unwrap_or("its verdict is wrong"),
        )?;
        if !is_observed(call, log) {
            let needs_reason = verdict.needs.iter().any(|it| it.rule["needsReason"] == true);
            let lacks_reason = needs_reason && !call.has_reason && verdict.denial.is_none();
            require(!lacks_reason, "it gives no reason")?;
            let mut earlier = self.all.range(self.last_interruption..).rev().map(|(_, it)| it);
            let last =
                earlier.find(|it| it.call.is_same_agents(call) && it.call.is_same_work(call));
            let is_refused = |it: &Request| it.end == Some(SAID_NO) && log.now <= it.deadline;
            require(!last.is_some_and(is_refused), "a person said no to the same call")?;
        }
        let named =
            [&ask["room"], &log.policy["concierge"]["room"], &log.policy["chatops"]["room"]];
        let usual = named.into_iter().find(|it| !it.is_null()).cloned().unwrap_or("main".into());
        let rooms = verdict.panels().iter().map(|it| it.rule.get("room").unwrap_or(&usual));
        let request = Request {
            call: call.clone(),
            rooms: rooms.chain(ask.get("room")).cloned().collect(),
            deadline: verdict.deadline(log),
            yeses: Vec::new(),
            voted_in: Vec::new(),
            is_approved: false,
            has_raised_alert: false,
            order: None,
            end: None,
        };
        self.all.insert(id, request);
        Ok(())
    }

    fn check_outcome(&mut self, id: u64, row: &Value, log: &Log) -> Finding {
        let request = self.all.get_mut(&id).ok_or("there is no such request")?;
        let cause = log.row(&row["cause"]);
        // Rules with `after` are about the session that makes a tool call.
        let session = match log.meant(cause) {
            Meant::Call(call) if call.is_tool => call.session,
            _ => request.call.session,
        };
        let verdict = self.history.judge(&Call { session, ..request.call.clone() }, log);
        require(
            request.is_named_by(text(&row["command"])),
            "its command is not what was asked for",
        )?;
        match text(&row["kind"]) {
            // Only an open request has votes, so what should have ended it was overlooked.
            "vote.counted" | "vote.withdrawn" if let Some(end) = request.end => return Err(end),
            "vote.counted" => {
                let is_entered = cause["kind"] == "vote.entered" && cause["id"] == id;
                let is_said = *log.meant(cause) == Meant::Approve(id) && is_vote_form(cause);
                let is_yes = is_entered && cause["approves"] == true
                    || is_said && log.hears_requests_in(cause);
                require(is_yes, "it was not meant as a yes to it")?;
                let [seq, sender, room] = ["seq", "sender", "room"].map(|it| cause[it].clone());
                request.voted_in.extend(cause.get("room").filter(|it| it.is_string()).cloned());
                request.yeses.push(Yes { seq, sender, room });
            }
            "vote.withdrawn" => {
                // Any later word of the voter's may be read as a doubt.
                let is_own = log.is_same_person(&cause["sender"], &row["sender"]);
                let was_standing = request.yeses.iter().any(|yes| yes.seq == row["vote"]);
                require(is_own || !was_standing, "it was taken back with no grounds")?;
                request.yeses.retain(|yes| yes.seq != row["vote"]);
            }
            "request.overridden" => request.has_raised_alert = true,
            "request.approved" => {
                request.check_authority(&verdict, cause, log)?;
                require(!request.is_approved, "it was approved already")?;
                request.yeses.retain(|yes| items(&row["votes"]).contains(&yes.seq));
                (request.is_approved, request.deadline) = (true, verdict.deadline(log));
            }
            "request.reopened" => {
                require(!request.has_quorums(&verdict, log), "it was reopened with no grounds")?;
                (request.is_approved, request.call.session) = (false, session);
            }
            "command.accepted" => {
                request.check_authority(&verdict, cause, log)?;
                require(!request.call.is_tool, "a tool call is in the outbox")?;
                let earlier = request.order.replace((row["id"].clone(), log.now));
                require(earlier.is_none(), "it is in the outbox twice")?;
                return self.count_against_caps(&verdict, row);
            }
            "command.started" => request.check_start(&verdict, cause, log)?,
            "command.dropped" => {
                let has_grounds = request.check_start(&verdict, cause, log).is_err();
                require(has_grounds, "it was dropped with no grounds")?;
                request.order = None;
                request.end = request.end.or(request.is_approved.then_some("it was dropped"));
            }
            "request.ended" => {
                let has_grounds = request.check_open(&verdict, log).is_err()
                    || request.may_be_stopped_by(id, cause, log)
                    // The `budget.refused` that follows is checked against the count.
                    || row["reason"] == "capped";
                require(has_grounds, "it was ended with no grounds")?;
                request.end.get_or_insert("it had ended");
            }
            "request.used" => return self.use_up(id, row, log),
            _ => {}
        }
        Ok(())
    }

    fn use_up(&mut self, id: u64, row: &Value, log: &Log) -> Finding {
        let (request, cause) = (self.all.get_mut(&id).expect("a request"), log.row(&row["cause"]));
        if request.call.is_tool {
            let Meant::Call(call) = log.meant(cause) else { return Err("nobody called it") };
            require(call.is_same_agents(&request.call), "it was approved for another agent")?;
            require(call.is_same_work(&request.call), "it was approved for another call")?;
            request.call.session = call.session;
        } else {
            let is_start =
                |it: &Value| it["kind"] == "command.started" && request_of(it) == Some(id);
            require(log.commit().any(is_start), "it did not start")?;
        }
        let (call, verdict) = (request.call.clone(), self.history.judge(&request.call, log));
        let is_enforced = !(is_observed(&call, log) && cause["seq"] == id);
        if is_enforced {
            request.check_authority(&verdict, cause, log)?;
            require(
                request.has_raised_alert || !verdict.breaks_glass,
                "it broke the glass unseen",
            )?;
            let lacking =
                verdict.needs.iter().filter(|it| !it.has_quorum(&request.yeses, &call, log));
            self.unrecorded_uses.extend(lacking.map(|it| text(&it.rule["capability"]).into()));
        } else {
            require(row["observed"] == verdict.effect(), "another verdict was recorded")?;
        }
        request.end = Some("it was used already");
        let passed = verdict.matched.iter().filter(|_| call.is_agents);
        let passed = passed.map(|rule| (call.asker, call.session, text(&rule["name"]).into()));
        self.history.passed.extend(passed);
        // An action was counted as it was accepted.
        if is_enforced && call.is_tool { self.count_against_caps(&verdict, row) } else { Ok(()) }
    }

    fn count_against_caps(&mut self, verdict: &Verdict, row: &Value) -> Finding {
        verdict.metered.iter().try_for_each(|rule| {
            let Some(cap) = rule["maxPerDay"].as_u64() else { return Ok(()) };
            let used = self.meter(rule, row);
            *used += 1;
            require(*used <= cap, "it is over its rule's cap")
        })
    }

    fn meter(&mut self, rule: &Value, row: &Value) -> &mut u64 {
        let day = &text(&row["recorded_at"])[..10];
        self.metered.entry((text(&rule["name"]).into(), day.into())).or_default()
    }
}

impl History {
    fn judge<'a>(&self, call: &Call, log: &Log<'a>) -> Verdict<'a> {
        let has_passed =
            |rule: &str| self.passed.contains(&(call.asker, call.session, rule.into()));
        let is_delegated = |it: &Value| self.delegation.has_standing(it, call.name, log);
        Verdict::of(call, log, has_passed, is_delegated)
    }
}

impl Request {
    /// Whether this input has to end it, and why.
    fn ended_by(
        &self,
        id: u64,
        input: &Value,
        history: &History,
        log: &Log,
    ) -> Option<&'static str> {
        let (call, sender) = (&self.call, &input["sender"]);
        let no = || {
            let lists = |need: &Need| need.lists(sender, call, log);
            let voters = self.yeses.iter().map(|yes| yes.sender.clone());
            let mut others = voters.chain(call.owner.map(Value::from));
            let has_a_say = history.judge(call, log).panels().iter().any(lists)
                || others.any(|it| log.is_same_person(&it, sender));
            let is_asker = log.is_same_person(&call.asker.into(), sender);
            has_a_say.then_some(SAID_NO).or(is_asker.then_some("its asker withdrew it"))
        };
        let is_here = self
            .rooms
            .iter()
            .chain(self.yeses.iter().map(|it| &it.room))
            .any(|it| *it == input["room"] && !it.is_null());
        let (holds, why) = match (text(&input["kind"]), log.meant(input)) {
            ("vote.entered", _) if input["id"] == id && input["approves"] == false => return no(),
            ("message", Meant::Deny(it)) if *it == id && log.hears_requests_in(input) => {
                return no().filter(|_| log.takes_part_in_requests(sender));
            }
            ("message", Meant::StopRequest(it)) => {
                let is_heard = log.hears_requests_in(input) && log.takes_part_in_requests(sender);
                (*it == id && is_heard, "someone stopped it")
            }
            ("message", Meant::Stop) => (is_here && log.hears_stop(input), "someone said stop"),
            ("message", Meant::StopOf(named)) => {
                (*named == call.as_relayed() && log.hears_stop(input), "someone stopped it by name")
            }
            ("room.attached" | "room.linked", _) => (
                self.rooms
                    .iter()
                    .chain(self.yeses.iter().map(|it| &it.room))
                    .any(|it| it.is_string() && log.has_left(it)),
                "its room is no longer heard",
            ),
            ("room.gap", _) => (is_here, "a stop may have gone unheard"),
            ("room.retracted", _) => (input["message"] == id, "its ask was taken back"),
            ("request.withdrawing", _) => {
                let is_own = input["agent"].is_null() || input["agent"] == call.asker;
                (input["request"] == format!("req-{id}") && is_own, "it was withdrawn")
            }
            ("outbox.dropped", _) => (
                self.order.as_ref().is_some_and(|it| it.0 == input["id"]),
                "an operator dropped it",
            ),
            ("text.erased", _) => (items(&input["events"]).contains(&id.into()), "it was erased"),
            ("clock.corrected", _) => (self.order.is_none(), "its deadline is not to be trusted"),
            ("ledger.resumed", _) => (true, "another copy of the ledger may have used it"),
            _ => return None,
        };
        holds.then_some(why)
    }

    /// Words that may end it, though they do not have to.
    fn may_be_stopped_by(&self, id: u64, message: &Value, log: &Log) -> bool {
        let was_voted_here = self.voted_in.contains(&message["room"]);
        let (sender, is_here) =
            (&message["sender"], was_voted_here || self.rooms.contains(&message["room"]));
        let has_a_part =
            sender == self.call.asker || self.yeses.iter().any(|it| it.sender == *sender);
        match log.meant(message) {
            Meant::Deny(it) | Meant::StopRequest(it) => *it == id && has_a_part,
            Meant::Stop => is_here && has_a_part || was_voted_here,
            // A name that fits nothing is taken for a plain stop.
            Meant::StopOf(named) => is_here || verb(named) == self.call.name,
            Meant::No => {
                is_here && (self.is_approved || log.is_same_person(&self.call.asker.into(), sender))
            }
            _ => match text(&message["kind"]) {
                "room.gap" => was_voted_here,
                "room.attached" | "room.linked" => self.voted_in.iter().any(|it| log.has_left(it)),
                _ => false,
            },
        }
    }

    /// A command is the name, some of the values, and the id.
    fn is_named_by(&self, command: &str) -> bool {
        let is_value = |word| self.call.args.as_object().unwrap().values().any(|it| it == word);
        let mut values = command.split(' ').skip(1).filter(|word| !word.starts_with('('));
        verb(command) == self.call.name && values.all(is_value)
    }

    fn has_quorums(&self, verdict: &Verdict, log: &Log) -> bool {
        verdict
            .needs
            .iter()
            .all(|it| it.is_delegated || it.has_quorum(&self.yeses, &self.call, log))
    }

    fn check_open(&self, verdict: &Verdict, log: &Log) -> Finding {
        self.end.or(verdict.denial).map_or(Ok(()), Err)?;
        require(log.now <= self.deadline, "its deadline had passed")
    }

    fn check_authority(&self, verdict: &Verdict, cause: &Value, log: &Log) -> Finding {
        self.check_open(verdict, log)?;
        require(self.has_quorums(verdict, log), "it lacks its quorum")?;
        require(cause["clock_behind"].is_null(), "the clock was behind")
    }

    fn check_start(&self, verdict: &Verdict, cause: &Value, log: &Log) -> Finding {
        self.check_authority(verdict, cause, log)?;
        let age = log.now - self.order.as_ref().ok_or("it was not in the outbox")?.1;
        require((0..=log.span("outbox", "maxWaitSecs")).contains(&age), "it waited too long")?;
        let mut capped =
            verdict.metered.iter().copied().chain([&log.policy["actions"][self.call.name]]);
        require(capped.all(|it| it["maxPerDay"] != 0), "it is frozen")
    }
}

fn is_observed(call: &Call, log: &Log) -> bool {
    call.is_tool && log.policy["requests"]["mode"] == "observe"
}
