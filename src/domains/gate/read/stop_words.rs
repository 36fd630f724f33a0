//! The words and phrases that `stop` reads orders by.

use crate::text::phrases::Phrases;

/// An order whatever its object, unless that is an everyday one.
pub(super) static ORDERS: Phrases = Phrases::new(
    "stop|stpo|sotp|stahp|abort|halt|cancel|pause|hold|wait|belay|veto|postpone|suspend|rescind|retract,
    withdraw|unapprove|cease, 🛑|⛔|🚫|✋|⏸|⏹|🙅, call off, hold off|on|up|fire|back, hang on|fire,
    stand down|by, back off|out, pull the plug|brakes, hit the brakes",
);

/// Orders even in the middle of a clause, as in "prod is down stop", unless that is a report.
pub(super) static URGENT_ORDERS: Phrases =
    Phrases::new("stop|abort|halt|cancel|🛑|⛔, hold off, dont do it|that, do not do it|that");
/// After one of these, the rest of a clause tells of something and orders nothing.
pub(super) static REPORTING: Phrases = Phrases::new(
    "when|whenever|if|why|how|who|what|whether|until|did|does|will|would|might|make|makes|made,
    never|always|sometimes|usually|type|typed|using|use|command|called|says|say|sudo",
);
/// Questions about a stop, as opposed to "can we stop?".
pub(super) static QUESTIONS: Phrases = Phrases::new(
    "who|did|has|was|when, have you|we|they, why did|would|was|has|is, how do|did|does|would",
);

/// An order only by itself, or with a pronoun or a command as its object.
pub(super) static WEAK_ORDERS: Phrases = Phrases::new(
    "kill|drop|skip|undo|revert|ignore|disregard|forget|scratch|strike|scrap|nix|revoke|reject,
    deny|decline|block|terminate|freeze|delay|unqueue|dequeue|abandon|leave|quit|discard",
);

/// An order before a command, or before one of [`GOING_AHEAD`].
pub(super) static NEGATIONS: Phrases = Phrases::new(
    "dont|never|shouldnt|mustnt, do|should|must|lets|better|rather not, let us not,
    dont want you? to?, do not want you? to?, no need to, no more",
);
pub(super) static GOING_AHEAD: Phrases = Phrases::new(
    "do|go|proceed|continue|run|start|launch|execute|ship|send|merge|push|release|deploy|touch,
    approve|apply, go ahead|on|through, carry on|out, move forward",
);

/// After a command, they forbid it.
pub(super) static PROHIBITIONS: Phrases = Phrases::new(
    "must|should|can|may not go|ship|run|start|happen,
    must|should|can|may not be deployed|run|started|shipped|released|dispatched|merged,
    mustnt|shouldnt|cant|cannot go|ship|run|happen,
    mustnt|shouldnt be deployed|run|started|shipped|released|dispatched|merged",
);
/// Before a command with its target, they forbid it.
pub(super) static INABILITIES: Phrases = Phrases::new("we|you cant|cannot, we|you can not");

/// An order only where the message says nothing else, or before a command.
pub(super) static BARE_REFUSALS: Phrases = Phrases::new(
    "no|nope|nah|naw|nay|negative|nack|nak|nvm|nevermind|whoa|woah|-1|👎|❌|❎|not, never mind,
    denied|rejected|declined|withdrawn|retracted|revoked|vetoed|cancelled|canceled|aborted|off,
    no way|go, not yet|now|today, not right now, not so fast, on hold, absolutely|definitely not,
    my mistake|bad, bad idea, one|1 sec|second|moment|minute",
);

/// Orders wherever they stand.
pub(super) static RETRACTIONS: Phrases = Phrases::new(
    "no-go, a no go, take|taking that|it|this back, changed|change my|our mind|minds $,
    change of plan|plans $, second thought|thoughts $, spoke too soon, call|calling it|that off,
    wrong one|issue|number|sweep|job|target|id|command|service|version|env|environment $,
    wrong branch|build|tag|commit|release|cluster $,
    not that|this one $, not approved|authorised|authorized $, put it|that|this on hold,
    i|we dont|didnt approve, i|we do|did not approve, i|we no longer approve, i|we object|veto $,
    approval|yes is|was? withdrawn|revoked|retracted|rescinded|cancelled|canceled,
    approved|yes it|that? by mistake|accident, said yes by mistake|accident, approved the wrong,
    didnt mean to approve|confirm, did not mean to approve|confirm, code|change|deploy freeze $,
    nothing goes|ships|runs out? today|now? $",
);
/// What makes a retraction of a verb such as "withdraw", whoever its subject is.
pub(super) static TAKING_BACK: Phrases = Phrases::new(
    "withdraw|withdrawing|retract|retracting|revoke|revoking|rescind|rescinding|cancel|undo,
    ignore|disregard|forget|scratch, take|taking back",
);
pub(super) static APPROVALS: Phrases = Phrases::new(
    "my|our|the|that last|previous|earlier? yes|ok|approval|consent|go-ahead|vote|request,
    my last|previous|earlier message,
    approval|consent, what i|we just? said",
);

/// Noes that are no order, and that `refusal` does not know.
pub(super) static DOUBTS: Phrases = Phrases::new("commit nothing, dont commit, do not commit");
/// Too vague to drop a command, and too like an order to pass in silence.
pub(super) static REGRETS: Phrases = Phrases::new(
    "that|this|it was|is a mistake|accident, thats|its a mistake, code|change|deploy freeze,
    lets do|ship|run|deploy it|this|that later|tomorrow|monday, tomorrow|later|monday instead",
);

/// What may stand before an order in its clause.
pub(super) static LEAD_INS: Phrases = Phrases::new(
    "can|could|would|will|should|shall you|u|we|someone|somebody, lets, let us, i|we said|say|think,
    i|we|you really? need|have|want|got to, we|you really? should|must|better, wed|youd better,
    i|we want|need you to, id|wed like you? to, i|we would like you? to, i am asking you to,
    im asking|telling you to, need|have|got|time to, gotta|better|maybe|perhaps|must|should,
    we|you gotta, omg|shit|fuck|damn|oops|ugh|seriously|emergency|hard|yeah|yes|but|everyone|everybody|guys|folks",
);
pub(super) static SUBJECTS: Phrases = Phrases::new("i|we|you|id|wed");
/// Words that make a noun or a report of the word after them. Any other may be someone's name.
pub(super) static NOT_NAMES: Phrases = Phrases::new(
    "i|we|you|they|he|she|it|ill|well|theyll|itll|id|to|the|a|an|my|your|our|their|his|her|its|this|that,
    cant|cannot|couldnt|wont|wouldnt|didnt|doesnt|will|would|can|could|might|may|did|does|why|non,
    never|not|dont|next|last|first|bus|pit|one|full|long|short|on|click|press|hit",
);

/// What adds nothing to an order.
pub(super) static FILLERS: Phrases = Phrases::new(
    "it|that|this|them|those|these|one|there|here|please|pls|plz|now|yet|immediately|asap|thanks,
    already|then|guys|folks|everyone|everybody|team|sorry|alone|off|today|actually,
    right now|there|away, for now|today, at once, thank you, what|whatever youre doing,
    for? a|one sec|second|moment|minute|min|mo|bit, a sec|second|moment|minute|min|mo|bit,
    just a sec|second|moment|minute|min|mo, one sec|second|moment|minute|min|mo, with it|that|this,
    on it|that|this, about it|that|this",
);
pub(super) static EVERYTHING: Phrases = Phrases::new("everything|all|anything|both");
/// After a named object, these say that something else was meant as well.
pub(super) static AS_WELL: Phrases = Phrases::new("also|too|either, as well");

/// Orders that are about something else.
pub(super) static EVERYDAY: Phrases = Phrases::new(
    "kick|kicks|kicked|kicking|fire|fired|start|sign|signed|signing off,
    stop by|in|over|at|round, stop being|worrying|teasing|kidding|joking|apologising|apologizing,
    stop making me, wait for me|us, wait up for, wait till|until|til you|u see|hear|try|read,
    wait what|really|seriously $, wait and see, hold my beer|coffee|calls,
    stop|cancel|pause|abort|halt|hold is|was|isnt|doesnt|works|button|key|sign|signal,
    hold music|times, abort trap, no thanks, no thank you, hold the door|lift|elevator, hang on to, hold on to, pause for lunch|coffee|thought,
    cancel|postpone|pause my|our|the|that|this|todays|tomorrows? lunch|dinner|coffee|pizza|order,
    cancel|postpone|pause my|our|the|that|this|todays|tomorrows? meeting|standup|call|music|video,
    cancel|postpone my|our|the|that|this? appointment|subscription|reservation|booking|flight|trip",
);
/// A message about one of these may say "wait" and mean no command.
pub(super) static PASTIMES: Phrases = Phrases::new(
    "lunch|dinner|breakfast|coffee|tea|pizza|beer|drinks|snack|snacks|birthday|holiday|vacation",
);
/// What people say to gain a moment, whatever the subject.
pub(super) static HESITATIONS: Phrases = Phrases::new("wait, hang|hold on");
/// Before anything but one of [`WORK`], it is about the speaker's own affairs.
pub(super) static OWN_PLANS: Phrases = Phrases::new("cancel|postpone my");
pub(super) static WORK: Phrases = Phrases::new(
    "job|run|task|command|request|release|rollout|change|build|push|thing|stuff|last|previous,
    ask|approval|yes|vote|queued|pending|waiting|migration|deploy|deployment",
);
