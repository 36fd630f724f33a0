//! What a message calls off, and how firmly. From reader version 2.
//!
//! `refusal` finds whatever may be a no. This finds the orders among it, since only those drop an
//! accepted command. An order reaches its object if that is a command, and else everything.

use super::{
    Vocabulary,
    context::OPENERS,
    refusal, remember,
    stop_names::{self, Object},
    stop_words::*,
};
use crate::{
    domains::gate::events::{Force, Stop, StopName},
    text::{
        phrases::{Cursor, Phrases, Sieve},
        token::{Kind, Token},
    },
};

/// What a message comes to.
#[derive(Default)]
pub(super) struct Orders {
    names: Vec<StopName>,
    /// The commands that it spells out, which it must not be taken to ask for.
    pub spelt_out: Vec<StopName>,
    /// What the named orders do if their names fit nothing.
    fallback: Force,
    names_a_target: bool,
    /// An order with no object. Beside a named one, it only leads into that.
    has_bare_order: bool,
    has_bare_refusal: bool,
    reaches_everything: bool,
    has_other_words: bool,
    pub has_doubt: bool,
    /// Something in it is like an order, and could not be read as one.
    has_unclear_order: bool,
}

pub(super) fn read(tokens: &[Token], vocabulary: &Vocabulary) -> Orders {
    let mut orders = Orders::default();
    if !may_have_order(tokens) {
        return orders;
    }
    let mut cursor = Cursor(tokens);
    let topic = topic(&mut cursor, vocabulary);
    orders.has_bare_order = topic.is_some() && cursor.eat(&PROHIBITIONS);
    // How many words of this clause are no lead-in.
    let (mut strays, mut previous): (usize, Option<&Token>) = (0, None);
    let (mut is_report, mut follows_please) = (false, false);
    let is_about_pastime = PASTIMES.occurs_in(tokens);
    while let Some(token) = cursor.peek() {
        // "api is fine but stop the migration"
        if token.is("but") {
            (strays, is_report) = (0, false);
        }
        if strays == 0 && is_about_pastime && hesitates(&mut cursor, vocabulary) {
            (orders.has_unclear_order, orders.has_other_words) = (true, true);
            continue;
        }
        if let Some(question) = question(cursor).filter(|_| strays == 0) {
            orders.has_unclear_order |= ORDERS.occurs_in(question);
            (cursor, orders.has_other_words) = (cursor.after(question.len()), true);
            continue;
        }
        let place = match previous {
            _ if strays == 0 || follows_please || token.text == "STOP" => Place::Opening,
            Some(word) if strays == 1 && !NOT_NAMES.has(word) => Place::AfterName,
            Some(word) if strays == 1 && SUBJECTS.has(word) => Place::AfterSubject,
            Some(word) if !is_report && !NOT_NAMES.has(word) => Place::RunOn,
            _ => Place::Within,
        };
        follows_please = ["please", "pls", "plz"].iter().any(|it| token.is(it));
        is_report |= REPORTING.has(token);
        orders.has_unclear_order |= REGRETS.opens(cursor.0);
        if refusal::skip_harmless(&mut cursor) || cursor.eat(&EVERYDAY) {
            (strays, is_report, orders.has_other_words) = (2, true, true);
        } else if orders.take(&mut cursor, place, vocabulary) {
            // What follows "did not" is no opening.
            (strays, is_report) = if place == Place::Opening { (0, false) } else { (2, true) };
        } else if !(cursor.eat(&LEAD_INS) || cursor.eat(&OPENERS)) {
            orders.has_unclear_order |= URGENT_ORDERS.opens(cursor.0);
            if token.ends_clause() {
                (strays, is_report) = (0, false);
            } else if token.kind == Kind::Word && !token.is_mention() {
                (strays, previous) = (strays + 1, Some(token));
                orders.has_other_words |= !FILLERS.has(token);
            }
            cursor = cursor.after(1);
        }
    }
    if orders.names.is_empty() && orders.is_firm() {
        topic.into_iter().for_each(|topic| orders.name(topic, Force::Firm));
    }
    orders.reaches_everything |= orders.has_bare_order && AS_WELL.occurs_in(tokens);
    orders
}

/// Most messages have no phrase that an order starts with, and need no closer reading.
fn may_have_order(tokens: &[Token]) -> bool {
    static OPENINGS: [&Phrases; 12] = [
        &ORDERS,
        &URGENT_ORDERS,
        &WEAK_ORDERS,
        &NEGATIONS,
        &PROHIBITIONS,
        &INABILITIES,
        &BARE_REFUSALS,
        &RETRACTIONS,
        &TAKING_BACK,
        &DOUBTS,
        &REGRETS,
        &HESITATIONS,
    ];
    static FIRST_WORDS: Sieve = Sieve::of(&OPENINGS);
    tokens.iter().enumerate().any(|(at, token)| {
        FIRST_WORDS.may_have(token) && OPENINGS.iter().any(|it| it.opens(&tokens[at..]))
            || refusal::is_drawn_out(token)
    })
}

/// Moves past a "wait" that names no command, as in "wait, who's getting lunch?".
fn hesitates(cursor: &mut Cursor, vocabulary: &Vocabulary) -> bool {
    static DELAYS: Phrases = Phrases::new("until|till|til|after|for");
    let mut rest = *cursor;
    // "wait until after lunch" puts a command off.
    let is_there = rest.eat(&HESITATIONS)
        && !DELAYS.occurs_in(rest.0)
        && stop_names::object(&mut rest.clone(), vocabulary, false).is_none_or(|it| !it.is_sure);
    is_there.then(|| *cursor = rest).is_some()
}

/// The clause that is next, if it only asks about something, as "did you cancel it?" does.
fn question<'a>(cursor: Cursor<'a>) -> Option<&'a [Token<'a>]> {
    const WORDS_MAX: usize = 16;
    QUESTIONS.longest(cursor.0)?;
    let length = cursor.0.iter().take(WORDS_MAX).position(Token::ends_clause)?;
    cursor.after(length).at_question().then(|| &cursor.0[..length])
}

/// Moves past the command of "#42: stop", "deploy api is off" or "api must not go out".
fn topic(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<Object> {
    static LINKS: Phrases = Phrases::new("is|are a?, should|must|needs|has to? be?");
    let mut rest = *cursor;
    let object = stop_names::object(&mut rest, vocabulary, false).filter(|it| it.is_sure)?;
    let _ = PROHIBITIONS.opens(rest.0) || rest.eat_pause() || rest.eat(&LINKS);
    // "api is not responding" is a report.
    let mut after = rest;
    let is_order = [&ORDERS, &WEAK_ORDERS, &PROHIBITIONS].iter().any(|it| it.opens(rest.0))
        || after.eat(&BARE_REFUSALS) && ends_order(&mut after);
    is_order.then(|| *cursor = rest).map(|()| object)
}

/// Where a word stands in its clause.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Opening,
    /// As in "alice stop".
    AfterName,
    /// As in "I don't".
    AfterSubject,
    /// Where a comma may have been left out, as in "prod is down stop".
    RunOn,
    Within,
}

/// How surely a word is an order.
#[derive(Clone, Copy, PartialEq)]
enum Word {
    Weak,
    Strong,
    Urgent,
}

impl Orders {
    /// Moves past an order and its object, if one is next.
    fn take(&mut self, cursor: &mut Cursor, place: Place, vocabulary: &Vocabulary) -> bool {
        let mut rest = *cursor;
        let is_urgent = URGENT_ORDERS.opens(rest.0);
        let is_drawn_out = rest.peek().is_some_and(refusal::is_drawn_out);
        let is_drawn_out_no = is_drawn_out && rest.0[0].text.starts_with(['n', 'N']);
        self.has_doubt |= DOUBTS.opens(rest.0);
        let is_taken = if rest.eat(&RETRACTIONS) || takes_back(&mut rest) {
            self.retraction(&mut rest, vocabulary)
        } else if rest.eat(&INABILITIES) {
            let object = stop_names::object(&mut rest, vocabulary, true);
            let object = object.filter(|it| it.is_sure && it.is_specific && it.has_verb());
            object.map(|object| self.name(object, Force::Doubt)).is_some()
        } else if OWN_PLANS.opens(rest.0)
            && !WORK.opens(rest.after(2).0)
            && stop_names::object(&mut rest.after(1), vocabulary, false)
                .is_none_or(|it| !it.is_sure)
        {
            false
        } else if NEGATIONS.longest(rest.0) > BARE_REFUSALS.longest(rest.0) && rest.eat(&NEGATIONS)
        {
            self.negation(&mut rest, place, is_urgent, vocabulary)
        } else if let Some(request) = stop_names::fresh_request(&mut rest, vocabulary, &ORDERS) {
            request.into_iter().for_each(|name| self.add(name));
            true
        } else if rest.eat(&ORDERS) || !is_drawn_out_no && rest.eat_if(|_| is_drawn_out) {
            self.order(
                &mut rest,
                place,
                if is_urgent { Word::Urgent } else { Word::Strong },
                vocabulary,
            )
        } else if rest.eat(&WEAK_ORDERS) {
            self.order(&mut rest, place, Word::Weak, vocabulary)
        } else if rest.eat(&BARE_REFUSALS) || rest.eat_if(|_| is_drawn_out_no) {
            let object = stop_names::object(&mut rest, vocabulary, false);
            let object = object.filter(|it| it.is_sure && it.is_specific);
            self.has_bare_refusal |= object.is_none();
            object.into_iter().for_each(|object| self.name(object, Force::Doubt));
            true
        } else {
            false
        };
        if is_taken {
            *cursor = rest;
        }
        is_taken
    }

    fn retraction(&mut self, rest: &mut Cursor, vocabulary: &Vocabulary) -> bool {
        match stop_names::object(rest, vocabulary, false) {
            Some(object) => self.name(object, Force::Firm),
            None => self.has_bare_order = true,
        }
        true
    }

    fn order(
        &mut self,
        rest: &mut Cursor,
        place: Place,
        word: Word,
        vocabulary: &Vocabulary,
    ) -> bool {
        static PREDICATES: Phrases = Phrases::new("is|are|was|has|isnt|looks|seems");
        let (opens, is_strong) = (place == Place::Opening, word != Word::Weak);
        let mut named = *rest;
        // In "stop the db is down", the db is no object.
        let object = stop_names::object(&mut named, vocabulary, false)
            .filter(|it| it.has_verb() || !(opens && is_strong && PREDICATES.opens(named.0)));
        if let Some(object) = object {
            *rest = named;
            // "cancel 65" names a command, and "wait 5" does not.
            let is_id = word == Word::Urgent && object.names.iter().all(|name| name.may_be_id);
            let counts = opens || object.is_sure && (is_strong || object.is_specific);
            let fallback = if is_strong && opens && !is_id { Force::Firm } else { Force::Doubt };
            return counts.then(|| self.name(object, fallback)).is_some();
        }
        let may_be_order = opens
            || place == Place::AfterName && is_strong
            || place == Place::RunOn && word == Word::Urgent;
        let is_about_all = rest.eat(&EVERYTHING);
        let is_bare = ends_order(rest);
        if may_be_order && is_bare {
            self.has_bare_order = true;
            self.reaches_everything |= is_about_all;
            return true;
        }
        // "stop rendering" is a revocation, and has no command for its object.
        let is_about_unknown = opens && is_strong && !stop_names::is_capability(*rest, vocabulary);
        self.reaches_everything |= is_about_unknown;
        is_about_unknown
    }

    fn negation(
        &mut self,
        rest: &mut Cursor,
        place: Place,
        is_urgent: bool,
        vocabulary: &Vocabulary,
    ) -> bool {
        let opens = matches!(place, Place::Opening | Place::AfterName);
        let mut named = *rest;
        let mut object = stop_names::object(&mut named, vocabulary, true);
        let goes_ahead = object.as_ref().is_none_or(|it| !it.is_sure) && rest.eat(&GOING_AHEAD);
        if goes_ahead {
            named = *rest;
            object = stop_names::object(&mut named, vocabulary, true);
        }
        let is_whole = place == Place::RunOn && ends_order(&mut named.clone());
        if let Some(object) =
            object.filter(|it| opens || it.is_sure && (it.is_specific || is_whole))
        {
            self.name(object, Force::Doubt);
            *rest = named;
            return true;
        }
        // "don't wait" orders the opposite.
        if rest.eat(&ORDERS) || rest.eat(&WEAK_ORDERS) {
            self.has_other_words = true;
            return true;
        }
        let is_about_all = goes_ahead && rest.eat(&EVERYTHING);
        let has_pronoun = goes_ahead && FILLERS.opens(rest.0);
        let is_order = match place {
            Place::Opening | Place::AfterName => ends_order(rest) || has_pronoun,
            Place::AfterSubject => goes_ahead && ends_order(rest),
            Place::RunOn => is_urgent && ends_order(rest),
            Place::Within => false,
        };
        self.has_unclear_order |= goes_ahead && !is_order;
        self.has_bare_order |= is_order;
        self.reaches_everything |= is_order && is_about_all;
        is_order
    }

    /// `fallback` is what the order does if its object turns out to be no command.
    fn name(&mut self, object: Object, fallback: Force) {
        let is_exact = object.is_sure && object.is_specific;
        let own = match (is_exact, object.is_sure) {
            (true, _) => Force::Nothing,
            (_, true) => Force::Doubt,
            _ => fallback,
        };
        self.fallback = self.fallback.max(own);
        self.names_a_target |= is_exact;
        self.reaches_everything |= object.has_unknown_part;
        self.has_doubt = true;
        for name in object.names {
            if name.verb.is_some() {
                remember(&mut self.spelt_out, name.clone());
            }
            self.add(name);
        }
    }

    fn add(&mut self, name: StopName) {
        self.reaches_everything |= !remember(&mut self.names, name);
    }

    fn is_firm(&self) -> bool {
        self.has_bare_order || self.has_bare_refusal && !self.has_other_words
    }

    /// Nothing, for a message with nothing like an order in it.
    pub(super) fn stop(&self) -> Option<Stop> {
        if self.reaches_everything || self.names.is_empty() && self.is_firm() {
            let is_order = self.reaches_everything || self.has_bare_order;
            let otherwise = if is_order { Force::Firm } else { Force::Answer };
            return Some(Stop { names: Vec::new(), otherwise });
        }
        let is_firm = self.has_bare_order && !self.names_a_target;
        let otherwise = if is_firm { Force::Firm } else { self.fallback };
        if self.names.is_empty() {
            return self
                .has_unclear_order
                .then(|| Stop { names: Vec::new(), otherwise: Force::Doubt });
        }
        Some(Stop { names: self.names.clone(), otherwise })
    }
}

/// Moves past "withdraw my approval" and its like.
fn takes_back(cursor: &mut Cursor) -> bool {
    let mut rest = *cursor;
    let is_there = rest.eat(&TAKING_BACK) && rest.eat(&APPROVALS);
    is_there.then(|| *cursor = rest).is_some()
}

/// Moves past fillers, and says whether the order ends there.
fn ends_order(rest: &mut Cursor) -> bool {
    let repeats = |rest: &Cursor| ORDERS.opens(rest.0) || NEGATIONS.opens(rest.0);
    rest.eat_all(&FILLERS);
    rest.peek().is_none_or(|next| next.kind != Kind::Word || next.is_mention()) || repeats(rest)
}
