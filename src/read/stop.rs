//! What a message calls off, and how firmly. From reader version 2.
//!
//! `refusal` finds whatever may be a no. This finds the orders among it, since only those drop an
//! accepted command. An order reaches its object if that is a command, and else everything.

use super::{
    Vocabulary,
    context::OPENERS,
    phrases::{Cursor, Phrases},
    refusal, remember,
    stop_names::{self, Object},
    token::{Kind, Token},
};
use crate::event::{Force, Stop, StopName};

/// An order whatever its object, unless that is an everyday one.
static ORDERS: Phrases = Phrases::new(
    "stop|stahp|abort|halt|cancel|pause|hold|wait|belay|veto|postpone|suspend|rescind|retract,
    withdraw|unapprove|cease, 🛑|⛔|🚫|✋|⏸|⏹|🙅, call off, hold off|on|up|fire|back, hang on|fire,
    stand down|by, back off|out, pull the plug|brakes, hit the brakes",
);

/// An order only by itself, or with a pronoun or a command as its object.
static WEAK_ORDERS: Phrases = Phrases::new(
    "kill|drop|skip|undo|revert|ignore|disregard|forget|scratch|strike|scrap|nix|revoke|reject,
    deny|decline|block|terminate|freeze|delay|unqueue|dequeue|abandon|leave|quit|discard",
);

/// An order before a command, or before one of [`GOING_AHEAD`].
static NEGATIONS: Phrases = Phrases::new(
    "dont|never|shouldnt|mustnt, do|should|must|lets|better|rather not, let us not,
    dont want you? to?, do not want you? to?, no need to, no more",
);
static GOING_AHEAD: Phrases = Phrases::new(
    "do|go|proceed|continue|run|start|launch|execute|ship|send|merge|push|release|deploy|touch,
    approve|apply, go ahead|on|through, carry on|out, move forward",
);

/// An order only where the message says nothing else, or before a command.
static BARE_REFUSALS: Phrases = Phrases::new(
    "no|nope|nah|naw|nay|negative|nack|nak|nvm|nevermind|whoa|woah|-1|👎|❌|❎|not, never mind,
    denied|rejected|declined|withdrawn|retracted|revoked|vetoed|cancelled|canceled|aborted|off,
    no way|go, not yet|now|today, not right now, not so fast, on hold, absolutely|definitely not,
    my mistake|bad, bad idea, one|1 sec|second|moment|minute",
);

/// Orders wherever they stand.
static RETRACTIONS: Phrases = Phrases::new(
    "no-go, a no go, take|taking that|it|this back, changed|change my|our mind|minds $,
    change of plan|plans $, second thought|thoughts $, spoke too soon, call|calling it|that off,
    wrong one|issue|number|sweep|job|target|id|command|service|version|env|environment $,
    not that|this one $, not approved|authorised|authorized $, put it|that|this on hold,
    i|we dont|didnt approve, i|we do|did not approve, i|we no longer approve, i|we object|veto $,
    approval|yes is|was? withdrawn|revoked|retracted|rescinded|cancelled|canceled,
    approved|yes it|that? by mistake|accident, said yes by mistake|accident",
);
/// What makes a retraction of a verb such as "withdraw", whoever its subject is.
static TAKING_BACK: Phrases = Phrases::new(
    "withdraw|withdrawing|retract|retracting|revoke|revoking|rescind|rescinding|cancel|undo,
    ignore|disregard|forget|scratch, take|taking back",
);
static APPROVALS: Phrases = Phrases::new(
    "my|our|the|that last|previous|earlier? yes|ok|approval|consent|go-ahead|vote|request,
    approval|consent, what i|we just? said",
);

/// Noes that are no order, and that `refusal` does not know.
static DOUBTS: Phrases = Phrases::new("commit nothing, dont commit, do not commit");

/// What may stand before an order in its clause.
static LEAD_INS: Phrases = Phrases::new(
    "can|could|would|will|should|shall you|u|we|someone|somebody, lets, let us, i|we said|say|think,
    i|we|you really? need|have|want|got to, we|you really? should|must|better, wed|youd better,
    i|we want|need you to, id|wed like you? to, i|we would like you? to, i am asking you to,
    im asking|telling you to, need|have|got|time to, gotta|better|maybe|perhaps|must|should,
    omg|shit|fuck|damn|oops|ugh|seriously|emergency|hard|yeah|yes|but|everyone|everybody|guys|folks",
);
static SUBJECTS: Phrases = Phrases::new("i|we|you|id|wed");
/// Words that make a noun or a report of the word after them. Any other may be someone's name.
static NOT_NAMES: Phrases = Phrases::new(
    "i|we|you|they|he|she|it|ill|well|theyll|itll|id|to|the|a|an|my|your|our|their|his|her|its|this|that,
    cant|cannot|couldnt|wont|wouldnt|didnt|doesnt|will|would|can|could|might|may|did|does|why|non,
    next|last|first|bus|pit|one|full|long|short|on|click|press|hit",
);

/// What adds nothing to an order.
static FILLERS: Phrases = Phrases::new(
    "it|that|this|them|those|these|one|there|here|please|pls|plz|now|yet|immediately|asap|thanks,
    already|then|guys|folks|everyone|everybody|team|sorry|alone|off|today|actually|again,
    right now|there|away, for now|today, at once, thank you, what|whatever youre doing,
    for? a|one sec|second|moment|minute|min|mo|bit, a sec|second|moment|minute|min|mo|bit,
    just a sec|second|moment|minute|min|mo, one sec|second|moment|minute|min|mo, with it|that|this,
    on it|that|this, about it|that|this",
);
static EVERYTHING: Phrases = Phrases::new("everything|all|anything|both");
/// After a named object, these say that something else was meant as well.
static AS_WELL: Phrases = Phrases::new("also|too|either, as well");

/// Orders that are about something else.
static EVERYDAY: Phrases = Phrases::new(
    "stop by|in|over|at|round, stop being|worrying|teasing|kidding|joking|apologising|apologizing,
    stop making me, wait for me|us, wait up for, wait till|until|til you|u see|hear|try|read,
    wait what|really|seriously $, wait and see, hold my beer|coffee|calls,
    stop|cancel|pause|abort|halt|hold is|was|isnt|doesnt|works|button|key|sign|signal,
    hold the door|lift|elevator, hang on to, hold on to, pause for lunch|coffee|thought,
    cancel|postpone|pause my|our|the|that|this|todays|tomorrows? lunch|dinner|coffee|pizza|order,
    cancel|postpone|pause my|our|the|that|this|todays|tomorrows? meeting|standup|call|music|video,
    cancel|postpone my|our|the|that|this? appointment|subscription|reservation|booking|flight|trip",
);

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
}

pub(super) fn read(tokens: &[Token], vocabulary: &Vocabulary) -> Orders {
    let mut orders = Orders::default();
    let mut cursor = Cursor(tokens);
    let topic = topic(&mut cursor, vocabulary);
    // How many words of this clause are no lead-in.
    let (mut strays, mut previous): (usize, Option<&Token>) = (0, None);
    while let Some(token) = cursor.peek() {
        let place = match previous {
            _ if strays == 0 || token.text == "STOP" => Place::Opening,
            Some(word) if strays == 1 && !NOT_NAMES.has(word) => Place::AfterName,
            Some(word) if strays == 1 && SUBJECTS.has(word) => Place::AfterSubject,
            _ => Place::Within,
        };
        if refusal::skip_harmless(&mut cursor) || cursor.eat(&EVERYDAY) {
            (strays, orders.has_other_words) = (2, true);
        } else if orders.take(&mut cursor, place, vocabulary) {
            // What follows "did not" is no opening.
            strays = if place == Place::Opening { 0 } else { 2 };
        } else if !(cursor.eat(&LEAD_INS) || cursor.eat(&OPENERS)) {
            if token.ends_clause() {
                strays = 0;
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

/// Moves past the command of "#42: stop" or "deploy api is off".
fn topic(cursor: &mut Cursor, vocabulary: &Vocabulary) -> Option<Object> {
    static LINKS: Phrases = Phrases::new("is|are a?, should|must|needs|has to? be?");
    let mut rest = *cursor;
    let object = stop_names::object(&mut rest, vocabulary, false).filter(|it| it.is_sure)?;
    let _ = rest.eat_pause() || rest.eat(&LINKS);
    let is_order = [&ORDERS, &WEAK_ORDERS, &BARE_REFUSALS].iter().any(|it| it.opens(rest.0));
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
    Within,
}

impl Orders {
    /// Moves past an order and its object, if one is next.
    fn take(&mut self, cursor: &mut Cursor, place: Place, vocabulary: &Vocabulary) -> bool {
        let mut rest = *cursor;
        let is_drawn_out = rest.peek().is_some_and(refusal::is_drawn_out);
        let is_drawn_out_no = is_drawn_out && rest.0[0].text.starts_with(['n', 'N']);
        self.has_doubt |= DOUBTS.opens(rest.0);
        let is_taken = if rest.eat(&RETRACTIONS) || takes_back(&mut rest) {
            self.retraction(&mut rest, vocabulary)
        } else if NEGATIONS.longest(rest.0) > BARE_REFUSALS.longest(rest.0) && rest.eat(&NEGATIONS)
        {
            self.negation(&mut rest, place, vocabulary)
        } else if let Some(request) = stop_names::fresh_request(&mut rest, vocabulary, &ORDERS) {
            request.into_iter().for_each(|name| self.add(name));
            true
        } else if rest.eat(&ORDERS) || !is_drawn_out_no && rest.eat_if(|_| is_drawn_out) {
            self.order(&mut rest, place, true, vocabulary)
        } else if rest.eat(&WEAK_ORDERS) {
            self.order(&mut rest, place, false, vocabulary)
        } else if rest.eat(&BARE_REFUSALS) || rest.eat_if(|_| is_drawn_out_no) {
            let object = stop_names::object(&mut rest, vocabulary, false);
            let object = object.filter(|it| it.is_sure && it.has_target());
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
        is_strong: bool,
        vocabulary: &Vocabulary,
    ) -> bool {
        let opens = place == Place::Opening;
        if let Some(object) = stop_names::object(rest, vocabulary, false) {
            let counts = opens || object.is_sure && (is_strong || object.has_target());
            let fallback = if is_strong && opens { Force::Firm } else { Force::Doubt };
            return counts.then(|| self.name(object, fallback)).is_some();
        }
        let may_be_order = opens || place == Place::AfterName && is_strong;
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

    fn negation(&mut self, rest: &mut Cursor, place: Place, vocabulary: &Vocabulary) -> bool {
        let opens = matches!(place, Place::Opening | Place::AfterName);
        let mut named = *rest;
        let mut object = stop_names::object(&mut named, vocabulary, true);
        let goes_ahead = object.as_ref().is_none_or(|it| !it.is_sure) && rest.eat(&GOING_AHEAD);
        if goes_ahead {
            named = *rest;
            object = stop_names::object(&mut named, vocabulary, true);
        }
        if let Some(object) = object.filter(|it| opens || it.is_sure && it.has_target()) {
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
            Place::Within => false,
        };
        self.has_bare_order |= is_order;
        self.reaches_everything |= is_order && is_about_all;
        is_order
    }

    /// `fallback` is what the order does if its object turns out to be no command.
    fn name(&mut self, object: Object, fallback: Force) {
        let is_exact = object.is_sure && object.has_target();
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

    /// Nothing, for a message that is at most a doubtful no.
    pub(super) fn stop(&self) -> Option<Stop> {
        if self.reaches_everything || self.names.is_empty() && self.is_firm() {
            let is_order = self.reaches_everything || self.has_bare_order;
            let otherwise = if is_order { Force::Firm } else { Force::Answer };
            return Some(Stop { names: Vec::new(), otherwise });
        }
        let is_firm = self.has_bare_order && !self.names_a_target;
        let otherwise = if is_firm { Force::Firm } else { self.fallback };
        (!self.names.is_empty()).then(|| Stop { names: self.names.clone(), otherwise })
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
