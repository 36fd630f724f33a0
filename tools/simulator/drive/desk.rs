//! People at the front desk, and an agent that speaks there in their names.

use super::Domain;
use crate::{
    domains::{
        common::Outcome,
        desk::{DeskAsk, DeskOutcome, DeskRequest, Ending, MemoryId, Report, Scope},
    },
    engine::{Role, Sender, Seq, Source},
    simulator::{check::Meant, world::World},
};

const TALK: [&str; 12] = [
    "is everything healthy?",
    "back up the database every night",
    "fix the login bug",
    "don't deploy to production",
    "remember that the build is slow",
    "I prefer short answers",
    "actually, I prefer long answers",
    "yes",
    "no",
    "the first",
    "for me",
    "for the project",
];
const TEACHINGS: [&str; 5] = [
    "I prefer tabs",
    "I prefer spaces",
    "we freeze on Fridays",
    "we freeze on Mondays",
    "it rains",
];
const GATED: [&str; 3] = ["dispatch #42", "cancel job7", "deploy api"];

#[derive(Default)]
pub(super) struct Desk {
    /// Kept for a while, so that the desk's questions get answers.
    person: Option<&'static str>,
    memories: Vec<MemoryId>,
    request: Seq,
}

impl Desk {
    fn choose(&self, world: &mut World) -> (DeskAsk, Meant) {
        let say =
            |text: &str| DeskAsk::Request { text: text.into(), provider: None, emulate: false };
        let ask = match (world.rng.u8(..25), world.recall(&self.memories)) {
            (0, _) => return (say("you can render"), Meant::Grant("initiate_render".into())),
            (1, _) => return (say("you can't render"), Meant::Revoke("initiate_render".into())),
            (2..4, _) => {
                let command = world.pick(&GATED);
                let words = format!("{command}, and is everything healthy?");
                return (say(&words), Meant::Ask(command.replace('#', "")));
            }
            (4, _) => DeskAsk::Greet { branch: "main".into() },
            (5, _) => DeskAsk::Close,
            (6..10, _) => {
                let scope = world.pick(&[None, None, Some(Scope::User), Some(Scope::Project)]);
                DeskAsk::Teach { text: world.pick(&TEACHINGS).into(), scope }
            }
            (10..14, _) => DeskAsk::Recall { words: world.pick(&["", "", "prefer"]).into() },
            (14..16, Some(id)) => DeskAsk::Forget { id, as_operator: world.one_in(4) },
            (16..18, _) => {
                let (output, answer) = ("connection timed out".into(), "It failed.".into());
                let report = Report { result: Ending::Failed, is_error: true, output, answer };
                let (number, is_repeatable) = (world.rng.u8(1..=3), world.rng.bool());
                DeskAsk::Attempt { request: self.request, number, is_repeatable, report }
            }
            (18, _) => {
                let (output, answer) = ("12 tests passed".into(), "All 12 passed.".into());
                let report = Report { result: Ending::Ok, is_error: false, output, answer };
                DeskAsk::Output { exit_code: Some(0), report }
            }
            _ => say(world.pick(&TALK)),
        };
        (ask, Meant::Nothing)
    }
}

impl Domain for Desk {
    fn step(&mut self, world: &mut World) {
        let person = self.person.filter(|_| !world.one_in(3)).unwrap_or_else(|| world.person());
        self.person = Some(person);
        let (sender, (ask, meant)) = (Sender::normalised(person), self.choose(world));
        let (role, name, source) = world.pick(&[
            (Role::Operator, "operator", Source::Operator),
            (Role::Agent, "agent", Source::Agent),
        ]);
        let verdict = world.submit_as(role, name, DeskRequest { sender, source, ask }.into());
        let Some(Ok(receipt)) = verdict else { return };
        world.meant.insert(receipt.events()[0].seq().0, meant);
        for outcome in receipt.outcomes() {
            match outcome {
                Outcome::Desk(DeskOutcome::Taught { id, .. }) => self.memories.push(*id),
                Outcome::Desk(DeskOutcome::Routed(routing)) => self.request = routing.request,
                _ => {}
            }
        }
    }
}
