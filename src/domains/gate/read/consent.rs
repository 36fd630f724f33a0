//! Consent, recognised by what it is made of.
//!
//! A yes is a run of assents, appraisals, commands, targets and courtesies, with at least one
//! assent or appraisal. One word that is none of these, or a question mark, and it is no yes.

use super::{
    Vocabulary,
    context::OPENERS,
    refusal, remember,
    target::{self, Named, Shape, Target},
};
use crate::{
    domains::gate::events::{Reply, Stance, Verb},
    text::{
        phrases::{Cursor, Phrases},
        token::{Kind, Token},
    },
};

static ASSENTS: Phrases = Phrases::new(
    "yes|yeah|yea|yeh|yep|yup|yeap|yah|ya|aye|y|yess|yesss|yessir|uh-huh, uh huh,
    ok|okay|okey|k|kk|o.k|alright|alrighty|sure|agreed|affirmative|roger|ack|lgtm|sgtm|+1|10-4,
    👍|✅|✔|☑|👌|🆗|thumbsup|white_check_mark,
    absolutely|certainly|definitely|indeed|exactly|precisely, of course, by all means, for sure,
    all right, sure thing, roger|copy that, you bet, green light, thumbs up, permission granted,
    approve|approved|confirmed|accepted|authorized|authorised|granted it|that|this?, go,
    proceed further?, go right? ahead, go for it, do it|that|this|so, please do it|that|this|so?,
    make it so|happen, set it up, lets go|proceed, lets do it|that|this?, good to go,
    you can|may proceed further?, you can|may go right? ahead, you can|may do it|that|so,
    you have my approval|permission|ok,
    i|we do|hereby|can? approve|agree|confirm|consent|accept it|that|this?, i|we say|vote|said yes,
    the|my answer is yes, it sure|certainly is",
);

/// Assents that, said of a running job, would mean "leave it running".
static CONTINUATIONS: Phrases =
    Phrases::new("continue, carry|go on, ship|send|run|start|launch it, kick it off, fire away");

/// Agreement that answers no question by itself with any force.
static APPROVALS: Phrases = Phrases::new(
    "id|wed like|love that|it, id|wed like|love to $, i|we would like|love that|it,
    i|we would like|love to $, i|we like|want|love that|it, im|were quite|very? sure|ready|certain,
    i|we am|are quite|very? sure|ready|certain, im|were fine|ok|okay|good|happy with that|it|this,
    i|we am|are fine|ok|okay|good|happy with that|it|this, no objection|objections here?,
    you|youve have? got it|that|them|everything all? right|correct, you|youve got|nailed it,
    you have it|that|them|everything all? right|correct,
    nailed it, youre absolutely|exactly? right|correct, you are absolutely|exactly? right|correct",
);

static COURTESIES: Phrases = Phrases::new(
    "please|pls|plz|kindly|cheers|ty|thx|ta|tia|🙏|🙂|😊|😀|🚀|🎉,
    thanks a|so|very? lot|much|bunch|again?, thank you so|very? much?, many thanks,
    and|so|then|now|just|oh|ah|well|hi|hey|concierge|bot|sir|mate|man|too, right now|away, asap,
    for|with|by|to me|us, from me, with it|that|this, no problem|problems|worries|rush here?,
    why not $, got it, it|that is $, i do|am $, you can|may $, that|this one,
    as it? is|planned|proposed|described, confirm it|that|this?, lets confirm it|that|this?,
    confirm the same, i cant wait",
);

/// What may lead into a command or a target: "go ahead with #42", "I want you to dispatch #42".
static LEAD_INS: Phrases = Phrases::new(
    "with|lets|do|its|thats, you can|may, i|we want|mean you? to?, id like you? to,
    i would like you? to",
);

/// What may follow a target: "#42 it is".
static VERDICTS: Phrases = Phrases::new(
    "it is, is approved|confirmed|correct|right, is a go, is good to go, is the right? one,
    is the one i|we want|meant, is what i|we want|meant,
    sounds good|great|right|fine",
);

// An appraisal is a subject, links, degrees and a praise: "that all | sounds | very | good".
static SUBJECTS: Phrases = Phrases::new(
    "that|this|it|everything|all, thats|its|thatll|itll|thatd|everythings,
    the|those|these|all the? details|information|info|plan, details, that info|information",
);
static LINKS: Phrases =
    Phrases::new("is|are|be|will|would|should|does|sound|sounds|look|looks|seem|seems|all");
/// Links that need no subject. "Is that right" asks, so `is` is not one.
static IMPRESSIONS: Phrases = Phrases::new("sounds|sound|looks|seems");
static DEGREES: Phrases = Phrases::new(
    "very|really|just|all|so|quite|pretty|absolutely|totally|exactly|perfectly|definitely,
    certainly|indeed|completely|entirely|most|actually, 100 %|percent",
);
/// Praise for the echo's accuracy, which cannot be about the health of its target.
static ACCURATE: Phrases = Phrases::new(
    "right|correct|accurate|true|confirmed|approved|affirmative|valid|factual, spot on,
    a definite|big|resounding? yes|go, a fact, a true|correct statement,
    the right|correct? one, what i|we|id|ive would? want|wanted|need|meant|said|like|requested,
    what i|we|ive asked for?",
);
static PLEASING: Phrases = Phrases::new(
    "good|great|fine|perfect|excellent|ok|okay|alright|awesome|wonderful|fantastic|terrific|cool,
    nice|super|brilliant|amazing|lovely|ideal|acceptable|suitable|reasonable|sweet,
    works out? just|very? fine|great|well|perfectly?, like a plan, a good idea|plan|call|choice,
    good idea|plan|call|choice,
    suits for? me|us well|fine?, all set, beautiful|splendid|superb, checks out",
);
/// Praise only after a subject: "that's it", "that will do".
static FITTING: Phrases = Phrases::new(
    "it, do $, work just? fine|great|well|perfectly?, in order, the plan|idea, all? set",
);
static PURPOSES: Phrases = Phrases::new("to proceed|go further|ahead?");

/// Sarcasm, compliments, reports, and questions that lack their mark.
static INSINCERE: Phrases = Phrases::new(
    "yeah|ya|yea right, ok|okay|alright|good|fine to proceed, it works $,
    great|good|nice|excellent|awesome work|job|start|run|sweep",
);

/// The reply, if the tokens are consent and nothing else.
pub(super) fn read(tokens: &[Token], vocabulary: &Vocabulary) -> Option<Reply> {
    if tokens.first().is_some_and(|first| target::could_be_nickname(first, vocabulary)) {
        return None;
    }
    let mut consent = Consent::default();
    let mut cursor = Cursor(tokens);
    while let Some(token) = cursor.peek() {
        let (part, rest) = match token.kind {
            Kind::Question => return None,
            Kind::Pause | Kind::Stop => (Part::Courtesy, cursor.after(1)),
            Kind::Word | Kind::Symbol => {
                part(cursor, vocabulary).or_else(|| last_word(tokens, cursor, vocabulary))?
            }
        };
        cursor = rest;
        consent.add(part, &mut cursor)?;
    }
    consent.into_reply()
}

/// The very reply that the echo of a declared action asks for, whose argument the grammar may not
/// take for a word: `g++`, `/srv/app`, `stop`. `stance` is what the grammar made of it.
pub(super) fn dictated(text: &str, stance: Stance, vocabulary: &Vocabulary) -> Option<Reply> {
    let (yes, command) = text.trim().split_at_checked("yes ".len())?;
    let command = yes.eq_ignore_ascii_case("yes ").then_some(command)?;
    let (name, arg) = command.split_once(' ').map_or((command, None), |(a, b)| (a, Some(b)));
    let action = vocabulary.actions.iter().find(|action| action.verb.name() == name)?;
    let is_dictated = arg.map_or(!action.takes_arg(), |arg| {
        // A broad pattern also matches prose, and a word with the full stop after it.
        let is_unreadable = stance == Stance::Unclear && !arg.chars().all(char::is_alphanumeric);
        action.listed_arg(arg) == Some(arg)
            || is_unreadable && action.allowed_arg(arg).as_deref() == Some(arg)
    });
    is_dictated.then(|| Reply {
        stance: Stance::Yes,
        targets: arg.into_iter().map(Into::into).collect(),
        verbs: vec![action.verb.clone()],
    })
}

/// Whether a yes opens in a way that no fresh request would.
pub(super) fn is_only_an_answer(tokens: &[Token]) -> bool {
    static GO_AHEAD: Phrases = Phrases::new("go ahead and, you can|may");
    static YES: Phrases = Phrases::new("yes|yeah|yep|yup|approved|confirmed");
    YES.occurs_in(tokens) || !OPENERS.opens(tokens) && !GO_AHEAD.opens(tokens)
}

enum Part {
    Assent,
    Continuation,
    Approval,
    Courtesy,
    Command(Verb, Option<Target>),
    /// "kill it", which is consent only if a job is named too.
    CancelIt,
    Target(Target),
}

#[derive(Default)]
struct Consent {
    assents: bool,
    approves: bool,
    continues: bool,
    cancels_it: bool,
    names_job: bool,
    /// It names something that runs, and could be praised for running well.
    names_service: bool,
    targets: Vec<String>,
    verbs: Vec<Verb>,
}

impl Consent {
    fn add(&mut self, part: Part, rest: &mut Cursor) -> Option<()> {
        match part {
            Part::Assent => self.assents = true,
            Part::Continuation => self.continues = true,
            Part::Approval => self.approves = true,
            Part::Courtesy => {}
            Part::CancelIt => {
                self.cancels_it = true;
                remember(&mut self.verbs, Verb::Cancel).then_some(())?;
            }
            Part::Command(verb, target) => {
                remember(&mut self.verbs, verb).then_some(())?;
                match target {
                    Some(target) => self.add_target(target, rest)?,
                    None => (!describes(*rest)).then_some(())?,
                }
            }
            Part::Target(target) => self.add_target(target, rest)?,
        }
        Some(())
    }

    fn add_target(&mut self, target: Target, rest: &mut Cursor) -> Option<()> {
        self.names_job |= target.shape == Shape::Job;
        self.names_service |= matches!(target.shape, Shape::Job | Shape::Argument);
        self.assents |= rest.eat(&VERDICTS);
        let is_number = matches!(target.shape, Shape::Issue | Shape::Number);
        let is_described = describes(*rest) && !(is_number && ASSENTS.opens(rest.0));
        (!is_described && remember(&mut self.targets, target.name)).then_some(())
    }

    fn into_reply(self) -> Option<Reply> {
        let has_verb = !self.verbs.is_empty();
        let agrees =
            self.assents || (self.approves || self.continues) && (has_verb || !self.names_service);
        let spares_job = self.continues && self.names_job && !has_verb;
        let takes_back = self.cancels_it && !self.names_job;
        (agrees && !spares_job && !takes_back).then_some(Reply {
            stance: Stance::Yes,
            targets: self.targets,
            verbs: self.verbs,
        })
    }
}

/// "api looks fine" and "restart ok" report on a thing; they agree to nothing.
fn describes(rest: Cursor) -> bool {
    IMPRESSIONS.opens(rest.0) || PLEASING.opens(rest.0)
}

/// The longest part that the cursor opens with. Of equally long ones, the first listed.
fn part<'a>(cursor: Cursor<'a>, vocabulary: &'a Vocabulary) -> Option<(Part, Cursor<'a>)> {
    if INSINCERE.opens(cursor.0) {
        return None;
    }
    let phrase = |phrases: &Phrases, part| Some((part, cursor.after(phrases.longest(cursor.0)?)));
    let led_in = LEAD_INS.longest(cursor.0).map(|length| cursor.after(length));
    [
        command(cursor, vocabulary),
        phrase(&ASSENTS, Part::Assent),
        phrase(&CONTINUATIONS, Part::Continuation),
        phrase(&APPROVALS, Part::Approval),
        appraisal(cursor),
        phrase(&COURTESIES, Part::Courtesy),
        lone_target(cursor, vocabulary),
        led_in.and_then(|cursor| command(cursor, vocabulary)),
        led_in.and_then(|cursor| lone_target(cursor, vocabulary)),
    ]
    .into_iter()
    .flatten()
    .min_by_key(|(_, rest)| rest.remaining())
}

fn command<'a>(cursor: Cursor<'a>, vocabulary: &'a Vocabulary) -> Option<(Part, Cursor<'a>)> {
    static PRONOUNS: Phrases = Phrases::new("it|that|this one?");
    let Named { cue, target, mut rest, ambiguous } = target::command(cursor, vocabulary)?;
    if ambiguous {
        return None;
    }
    if target.is_none() && *cue.verb == Verb::Cancel {
        // "stop it" and "cancel that" take a yes back, unless they go on to name the job.
        let is_it = rest.eat_if(|token| token.is("it"));
        let names_next = target::opens_with_job(rest.after(1)) || target::opens_with_job(rest);
        return (is_it && (names_next || !cursor.peek()?.is("stop")))
            .then_some((Part::CancelIt, rest));
    }
    if target.is_none() {
        rest.eat(&PRONOUNS);
    }
    Some((Part::Command(cue.verb.clone(), target), rest))
}

fn lone_target<'a>(mut cursor: Cursor<'a>, vocabulary: &Vocabulary) -> Option<(Part, Cursor<'a>)> {
    let target = target::alone(&mut cursor, vocabulary)?;
    Some((Part::Target(target), cursor))
}

fn appraisal(mut cursor: Cursor) -> Option<(Part, Cursor)> {
    const MODIFIERS_MAX: usize = 6;
    let has_subject = cursor.eat(&SUBJECTS);
    if !has_subject {
        cursor.eat(&IMPRESSIONS);
    }
    for _ in 0..MODIFIERS_MAX {
        let part = if cursor.eat(&ACCURATE) {
            Part::Assent
        } else if cursor.eat(&PLEASING) || has_subject && cursor.eat(&FITTING) {
            Part::Approval
        } else if cursor.eat(&DEGREES) || has_subject && cursor.eat(&LINKS) {
            continue;
        } else {
            return None;
        };
        if has_subject {
            cursor.eat(&PURPOSES);
        }
        return Some((part, cursor));
    }
    None
}

/// A plain word is a target only in the exact sentences `yes WORD` and `yes cancel WORD`.
fn last_word<'a>(
    tokens: &[Token],
    cursor: Cursor<'a>,
    vocabulary: &Vocabulary,
) -> Option<(Part, Cursor<'a>)> {
    static THANKS: Phrases = Phrases::new("please|thanks");
    let mut sentence = tokens
        .iter()
        .filter(|token| token.kind == Kind::Question || !token.ends_clause() && !THANKS.has(token));
    sentence.next().filter(|token| token.is("yes"))?;
    let part = match (sentence.next()?, sentence.next(), sentence.next()) {
        (word, None, _) if !target::is_prose(word) && !refusal::is_in(tokens, vocabulary) => {
            Part::Target(target::matching(word, vocabulary)?)
        }
        (verb, Some(word), None) if verb.is("cancel") && cursor.peek()?.is("cancel") => {
            Part::Command(Verb::Cancel, Some(target::job(word, !target::is_prose(word))?))
        }
        _ => return None,
    };
    Some((part, Cursor(&[])))
}
