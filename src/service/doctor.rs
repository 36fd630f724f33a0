//! Explains a set-up that cannot work.

use std::path::PathBuf;

use serde::Serialize;

use super::{config::Config, effects::run, room_link::RoomLink};
use crate::{
    Result,
    adapters::hooks,
    domains::{
        common::{Code, Ledger, Request},
        gate::{Command, Verb},
        policy::{GROUP, Gate, Policy},
        requests::{self, Finding},
        room::{Answerer, Carrier},
    },
    engine::{Dir, Sender, Tokens, is_plain_name},
    system::files::is_runnable,
};

#[derive(Debug, Default, Serialize)]
pub(crate) struct Diagnosis {
    /// Things that cannot work, each with its remedy.
    pub problems: Vec<String>,
    /// Things that work, and may not be what was meant.
    pub notes: Vec<String>,
}

pub(crate) fn diagnose(ledger: &mut Ledger, config: Option<&Config>) -> Result<Diagnosis> {
    let (policy, mut found) = (ledger.policy()?, Diagnosis::default());
    found.notes.extend(policy.upgrade_notice());
    found.notes.extend(ledger.dir.exposures());
    found.notes.extend(policy.lockout_notice());
    found.add(super::sharing::diagnose(ledger)?);
    let uses_the_concierge =
        !policy.has_people_for_requests() || !policy.concierge().allowed_senders.is_empty();
    uses_the_concierge.then(|| found.check_concierge(&policy));
    found.add(requests::diagnose(&policy, ledger.now()?));
    let is_relayed = |verb: &Verb| policy.action(verb).is_none_or(|it| it.params.is_none());
    for verb in Verb::BUILT_IN
        .into_iter()
        .chain(policy.declared_verbs())
        .filter(is_relayed)
        .filter(|_| uses_the_concierge)
    {
        found.check_approvers(&policy, &verb);
    }
    found.check_programs(&policy, config);
    found.check_room(ledger, config)?;
    config.into_iter().for_each(|config| found.check_room_names(&policy, config));
    found.check_files(&ledger.dir);
    if let Err(refusal) = ledger.submit(Request::begin_turn("doctor").dry_run())? {
        match refusal.code {
            Code::ClockBehind => found.problems.push(refusal.message),
            Code::DailyTurnsExhausted => found.notes.push(refusal.message),
            _ => {}
        }
    }
    let unattended = run::started(ledger)?.len().saturating_sub(run::running(ledger)?.len());
    let outbox = &ledger.session()?.state().outbox;
    for (count, what) in [
        (outbox.waiting_total(), "wait for an executor"),
        (outbox.started.len() as u64, "started with no result yet"),
        (unattended as u64, "lost their executor, and that `weftlog outbox run` gives a result"),
    ] {
        found.notes.extend(
            (count > 0)
                .then(|| format!("commands that {what}: {count}; see `weftlog show outbox`")),
        );
    }
    Ok(found)
}

impl Diagnosis {
    fn add(&mut self, findings: Vec<Finding>) {
        for finding in findings {
            match finding {
                Finding::Problem(problem) => self.problems.push(problem),
                Finding::Note(note) => self.notes.push(note),
            }
        }
    }

    /// Says whether any of these directories has a hook.
    pub(crate) fn check_hooks(&mut self, dirs: impl IntoIterator<Item = PathBuf>) -> bool {
        let dirs = dirs.into_iter().filter_map(|it| it.canonicalize().ok()).collect();
        hooks::check(&dirs).map(|findings| self.add(findings)).is_some()
    }

    fn problem_if(&mut self, holds: bool, problem: impl Into<String>) {
        self.problems.extend(holds.then(|| problem.into()));
    }

    fn check_files(&mut self, dir: &Dir) {
        if let Err(cause) = dir.check_writable() {
            return self.problems.push(cause.to_string());
        }
        let remedy =
            "put the key back from a backup, or `weftlog repair` copies the ledger with a new one";
        let key = dir.signer().and_then(|_| dir.check_digest_key());
        self.problems.extend(key.err().map(|cause| format!("{cause}; {remedy}")));
        self.problems.extend(Tokens::of(dir).list().err().map(|cause| cause.to_string()));
    }

    fn check_room(&mut self, ledger: &mut Ledger, config: Option<&Config>) -> Result<()> {
        let (delivery, room) = (ledger.delivery()?, config.and_then(|it| it.room.as_ref()));
        let outgoing = delivery.outgoing_total();
        self.problem_if(
            delivery.is_external() && !config.is_some_and(Config::has_a_room),
            delivery.missing_configuration(),
        );
        self.notes.extend((outgoing > 0).then(|| {
            format!("posts that have not reached the room: {outgoing}; see `weftlog show room`")
        }));
        if let Some(link) = config.and_then(RoomLink::from_config) {
            let trouble = link.diagnose(ledger)?;
            self.problems
                .extend(trouble.iter().map(|cause| format!("the room cannot be used: {cause}")));
        }
        if room.is_some_and(|room| room.daemon() == Answerer::Loom) {
            let note = "Loom answers as the daemon, so weftlog posts relays and runs nothing";
            self.notes.push(note.into());
        } else if let Some(socket) = config.and_then(Config::loom_socket) {
            let problem =
                format!("`loom.socket`: there is no {}; start Loom's daemon", socket.display());
            self.problem_if(!socket.exists(), problem);
        }
        Ok(())
    }

    fn check_room_names(&mut self, policy: &Policy, config: &Config) {
        let is_linked = |room: &str| match &config.room {
            Some(only) => {
                matches!(only.carrier(), Carrier::Embedded | Carrier::Bridge)
                    || policy.default_room().as_str() == room
            }
            None => config.rooms.is_empty() || config.rooms.iter().any(|it| it.name == room),
        };
        let of_rules = policy
            .request_rules()
            .iter()
            .map(|rule| (format!("the rule `{}`", rule.name), &rule.room));
        let named = [
            ("`concierge.room`".into(), &policy.concierge().room),
            ("`chatops.room`".into(), &policy.chatops().room),
        ];
        for (whose, room) in
            of_rules.chain(named).filter_map(|(whose, room)| Some((whose, room.as_ref()?)))
        {
            self.problem_if(!is_linked(room), format!("{whose} names the room `{room}`, which is not among the configuration's `[[rooms]]`"));
        }
    }

    fn check_concierge(&mut self, policy: &Policy) {
        let (concierge, chatops) = (policy.concierge(), policy.chatops());
        self.problem_if(
            !concierge.enabled,
            "`concierge.enabled` is false, so the concierge is off",
        );
        self.problem_if(
            concierge.allowed_senders.is_empty(),
            "the allowlist `concierge.allowedSenders` is empty, so the concierge is off; list the people that it may hear",
        );
        self.problem_if(
            !policy.daemon_takes_relays(),
            format!("the daemon turns every relay away; enable `chatops`, and add `{}` to `chatops.allowedSenders`", concierge.persona),
        );
        self.problem_if(
            concierge.room.is_some() && chatops.room.is_some() && concierge.room != chatops.room,
            "`concierge.room` and `chatops.room` differ, so a nonce is asked for in a room that the daemon does not hear",
        );
        let limits = [
            ("concierge.maxMessagesPerTick", concierge.max_messages_per_tick),
            ("concierge.maxTurnsPerDay", concierge.max_turns_per_day),
            ("concierge.maxSaysPerTurn", concierge.max_says_per_turn),
            ("concierge.maxTurnSecs", concierge.max_turn_secs),
            ("concierge.maxMessageAgeSecs", concierge.max_message_age_secs),
            ("concierge.echoTtlSecs", concierge.echo_ttl_secs),
            ("chatops.confirmTtlSecs", chatops.confirm_ttl_secs),
            ("outbox.maxWaitSecs", policy.settings().outbox.max_wait_secs),
        ];
        for (key, limit) in limits {
            self.problem_if(
                limit == 0,
                format!("`{key}` is 0, which lets nothing through; raise it"),
            );
        }
        self.problem_if(
            concierge.distinct_approver
                && policy.members(Some(&concierge.allowed_senders)).len() == 1,
            "`concierge.distinctApprover` needs two people, and the allowlist has one",
        );
    }

    fn check_approvers(&mut self, policy: &Policy, verb: &Verb) {
        let named = policy.action(verb).and_then(|action| action.approvers.as_ref());
        let approvers = named.unwrap_or(&policy.concierge().allowed_senders);
        let mut able = 0;
        let members = |name: &String| match name.starts_with(GROUP) {
            true => Vec::from_iter(policy.members(Some(std::slice::from_ref(name)))),
            false => vec![Sender::normalised(name)],
        };
        for approver in approvers.iter().flat_map(members) {
            if !policy.concierge_allows(&approver) {
                self.notes.push(format!(
                    "{approver} cannot approve `{verb}`: the concierge does not hear them"
                ));
            } else if policy.gate(verb) == Some(Gate::Nonce) && !policy.daemon_allows(&approver) {
                self.notes.push(format!(
                    "{approver} cannot confirm `{verb}`: add them to `chatops.allowedSenders`"
                ));
            } else {
                able += 1;
            }
        }
        let is_in_use = policy.action(verb).is_some() && policy.concierge_is_on();
        self.problem_if(able == 0 && is_in_use, format!("nobody can approve `{verb}`; check `actions.{verb}.approvers` against both allowlists"));
        if policy.action(verb).is_some_and(|action| action.max_per_day == Some(0)) {
            self.notes.push(format!("`actions.{verb}.maxPerDay` is 0, so it never runs"));
        }
    }

    fn check_programs(&mut self, policy: &Policy, config: Option<&Config>) {
        for verb in policy.declared_verbs() {
            let remedy = match config {
                Some(config) if config.programs.contains_key(verb.name()) => continue,
                Some(config) => format!("add `[programs.{verb}]` to {}", config.path.display()),
                None => "name a configuration with --config or WEFTLOG_CONFIG".into(),
            };
            self.problems.push(format!(
                "the action `{verb}` has no program; {remedy}, unless your own executor runs it"
            ));
        }
        let Some(config) = config else { return };
        for (name, program) in &config.programs {
            let verb = name.parse::<Verb>().ok().filter(|verb| policy.knows(verb));
            let takes_arg = verb.is_some_and(|verb| {
                Command::new(verb, None).is_none_or(|bare| !policy.admits(&bare))
            });
            let params =
                policy.params(name).map(|all| all.iter().map(|it| it.name.as_str()).collect());
            let params: Vec<&str> =
                params.unwrap_or_else(|| Vec::from_iter(takes_arg.then_some("arg")));
            let has =
                |param: &str| program.run.iter().any(|word| word.contains(&format!("{{{param}}}")));
            for param in params.iter().filter(|it| !has(it)) {
                let which = if *param == "arg" { "target" } else { param };
                self.notes.push(format!("`programs.{name}.run` has no `{{{param}}}`, so it does the same for every {which}"));
            }
            let whole =
                program.run.iter().filter_map(|word| word.strip_prefix('{')?.strip_suffix('}'));
            let is_typed =
                policy.settings().actions.get(name).is_some_and(|it| it.params.is_some());
            for unknown in whole.filter(|it| is_typed && is_plain_name(it) && !params.contains(it))
            {
                self.problems.push(format!("`programs.{name}.run` has `{{{unknown}}}`, which is no parameter of that action"));
            }
        }
        for name in config
            .programs
            .keys()
            .filter(|name| !name.parse().is_ok_and(|verb| policy.knows(&verb)))
        {
            self.notes
                .push(format!("`programs.{name}` never runs: the policy declares no such action"));
        }
        for name in config.handlers.keys().filter(|name| !policy.desk().has_handler(name)) {
            self.notes.push(format!("`handlers.{name}` never runs: no category names it"));
        }
        let handlers = config.handlers.iter();
        let handlers = handlers.map(|(name, handler)| (format!("handlers.{name}"), &handler.run));
        let programs = config
            .programs
            .iter()
            .map(|(name, program)| (format!("programs.{name}"), &program.run));
        for (key, argv) in programs
            .chain(handlers)
            .chain(config.on_alert.iter().map(|argv| ("on_alert".into(), argv)))
        {
            self.problem_if(
                !is_runnable(&argv[0], config.dir()),
                format!("`{key}`: {} is missing, or is not executable", argv[0]),
            );
        }
    }
}
