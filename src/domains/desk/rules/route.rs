//! From a reading to a handler: classify, read for delegation, match, check the capability.

use super::{
    Visit, fact_at,
    guest::{Pending, Question},
};
use crate::{
    Result,
    domains::{
        common::Outcome,
        delegation::rules as delegation,
        desk::{
            events::{DeskFact, DeskOutcome, Enquiry, Fallback, MemoryId, Routing},
            read::CONVERSATIONAL,
            reading::{Choice, DeskReading},
        },
        policy::{INLINE, ISSUE_HANDLER, UNKNOWN},
    },
    engine::{Seq, Source},
};

/// A second category with less evidence than this is not worth a question.
const RIVAL_PERCENT_MIN: u8 = 50;

/// The best category's evidence, less a share of the second's that grows as it does.
fn confidence(reading: &DeskReading) -> u8 {
    let percent = |place: usize| reading.evidence.get(place).map_or(0, |it| u16::from(it.percent));
    // What a teaching is about is no rival to its being one.
    let rival = if reading.is_for_the_desk() { 0 } else { percent(1) };
    percent(0).saturating_sub(rival * rival / 200) as u8
}

impl Routing {
    fn to(self, handler: &str) -> Self {
        Self { handler: Some(handler.into()), ..self }
    }

    fn falling_back(self, fallback: Fallback) -> Self {
        Self { fallback: Some(fallback), ..self }
    }

    fn then(self, outcomes: Vec<Outcome>) -> Vec<Outcome> {
        [Outcome::Desk(DeskOutcome::Routed(self))].into_iter().chain(outcomes).collect()
    }

    fn alone(self) -> Vec<Outcome> {
        self.then(Vec::new())
    }
}

impl<'a> Visit<'a> {
    pub(super) fn pending(self) -> Option<&'a Pending> {
        let (now, secs) = (self.cx.now, self.cx.policy().desk().question_ttl_secs);
        let is_open = |it: &&Pending| (it.since..=it.since.plus_secs(secs)).contains(&now);
        self.guest.conversation.pending.as_ref().filter(|it| is_open(it) && !self.cx.clock_behind)
    }

    fn routing(self, request: Seq, category: &str, confidence_percent: u8) -> Routing {
        Routing {
            sender: self.sender.clone(),
            request,
            category: category.into(),
            confidence_percent,
            handler: None,
            fallback: None,
            asked_before: false,
        }
    }

    pub(super) fn route(self, enquiry: &Enquiry, source: Source) -> Result<Vec<Outcome>> {
        let (cx, reading) = (self.cx, &*enquiry.reading);
        if let Some((pending, choice)) = self.pending().zip(reading.answer.as_ref())
            && let Some(outcomes) = self.take_answer(pending, choice)?
        {
            return Ok(outcomes);
        }
        let category = reading.evidence.first().map_or(UNKNOWN, |best| &best.category);
        let routing = self.routing(cx.seq, category, confidence(reading));

        if let Some(read) = &reading.delegation {
            let acts = delegation::act(cx, self.sender, &cx.state.default_room(), read, cx.now);
            // "Teach: never render on Fridays" is only a teaching, if nobody may render anyway.
            if !acts.is_empty() || reading.teaching.is_none() {
                // An agent could put any words in anyone's mouth.
                let is_heard = source == Source::Operator && cx.policy().is_operator(self.sender);
                let acts = if is_heard { acts } else { Vec::new() };
                return Ok(routing.falling_back(Fallback::Delegation).then(acts));
            }
        }
        if reading.is_injection {
            return Ok(routing.falling_back(Fallback::Injection).alone());
        }
        let earlier = enquiry.repeats.and_then(|seq| self.guest.conversation.asked.get(&seq));
        let asking = |fallback| Routing {
            asked_before: earlier.is_some(),
            ..routing.clone().falling_back(fallback)
        };
        if let Some(teaching) = &reading.teaching {
            return Ok(match self.scope_for(teaching, &enquiry.kin) {
                None => asking(Fallback::ScopeUnclear).alone(),
                scope => routing.to(INLINE).then(self.teach(
                    MemoryId(cx.seq),
                    teaching,
                    &enquiry.kin,
                    scope,
                )),
            });
        }
        if reading.is_for_the_desk() {
            return Ok(routing.to(INLINE).alone());
        }

        let gated = reading.verbs.iter().find(|verb| cx.policy().gate(verb).is_some());
        let rival = reading.evidence.get(1).filter(|it| it.percent >= RIVAL_PERCENT_MIN);
        let is_sure = routing.confidence_percent >= cx.policy().desk().confidence_threshold;
        let routed = match (gated, earlier.and_then(Option::as_ref), rival) {
            _ if reading.is_negated => asking(Fallback::Negated),
            (Some(verb), ..) => routing.falling_back(Fallback::Gated(verb.clone())),
            (_, Some(chosen), _) => self.dispatch(self.routing(cx.seq, chosen, 100), enquiry),
            _ if is_sure => self.dispatch(routing, enquiry),
            (.., Some(rival)) => asking(Fallback::Ambiguous(rival.category.clone())),
            _ => routing.falling_back(Fallback::Unknown),
        };
        Ok(routed.alone())
    }

    /// `None` if the words do not answer this question, and so are a request of their own.
    fn take_answer(self, pending: &Pending, choice: &Choice) -> Result<Option<Vec<Outcome>>> {
        let routing = |category: &str| self.routing(pending.request, category, 100);
        let asked = match fact_at(self.cx, pending.request)? {
            Some(DeskFact::Request(enquiry)) => Some(enquiry),
            _ => None,
        };
        let routed = match (&pending.question, choice, asked) {
            (_, Choice::No, _) => routing(CONVERSATIONAL).falling_back(Fallback::Declined),
            (Question::FileIssue, Choice::Yes, _) => routing(CONVERSATIONAL).to(ISSUE_HANDLER),
            (Question::Emulate { category, .. }, Choice::Yes, Some(asked)) => {
                self.dispatch(routing(category), &Enquiry { emulate: true, ..asked })
            }
            (Question::Which([chosen, _]), Choice::First, Some(asked))
            | (Question::Which([_, chosen]), Choice::Second, Some(asked)) => {
                self.dispatch(routing(chosen), &asked)
            }
            (Question::Which(both), Choice::Category(chosen), Some(asked))
                if both.contains(chosen) =>
            {
                self.dispatch(routing(chosen), &asked)
            }
            (Question::Scope, _, Some(Enquiry { reading, kin, .. })) => {
                let Some((teaching, scope)) = reading.teaching.zip(choice.scope()) else {
                    return Ok(None);
                };
                let taught = self.teach(MemoryId(pending.request), &teaching, &kin, Some(scope));
                return Ok(Some(routing(CONVERSATIONAL).to(INLINE).then(taught)));
            }
            _ => return Ok(None),
        };
        Ok(Some(routed.alone()))
    }

    /// Matches the category to its handler, and checks that the provider can do what that needs.
    fn dispatch(self, routing: Routing, enquiry: &Enquiry) -> Routing {
        let desk = self.cx.policy().desk();
        let category = desk.categories.get(&routing.category);
        let Some(handler) = category.and_then(|category| category.handler.as_deref()) else {
            return routing.falling_back(Fallback::Unknown);
        };
        let provider = enquiry.provider.as_ref().or(desk.provider.as_ref());
        let is_missing = |feature: &&String| {
            let has_it = |name| desk.providers.get(name).is_some_and(|own| own.contains(feature));
            !feature.is_empty() && provider.is_some_and(|name| !has_it(name))
        };
        let Some(feature) = category.and_then(|it| it.needs.as_ref()).filter(is_missing) else {
            return routing.to(handler);
        };
        let emulator = desk.emulators.get(feature).filter(|name| !name.is_empty());
        let offered = self.guest.conversation.emulation.get(feature);
        match (emulator, enquiry.emulate.then_some(true).or(offered.copied().flatten())) {
            (Some(emulator), Some(true)) => routing.to(emulator),
            (Some(_), None) => Routing {
                asked_before: offered.is_some(),
                ..routing.falling_back(Fallback::EmulationOffered(feature.clone()))
            },
            _ => routing.falling_back(Fallback::CapabilityUnavailable(feature.clone())),
        }
    }
}
