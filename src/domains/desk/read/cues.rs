//! weftlog's own phrases for the built-in categories, and how much each one shows.

use crate::text::phrases::Phrases;

/// Enough by itself.
pub(super) const STRONG: u8 = 80;
/// Enough with a second cue.
const FAIR: u8 = 55;
const HINT: u8 = 30;

pub(super) struct Cue {
    pub category: &'static str,
    pub percent: u8,
    /// It would change something, so a question about it is no request for it.
    pub is_order: bool,
    /// Each of these has to occur.
    pub all: &'static [Phrases],
}

macro_rules! cues {
    (@is_order orders) => { true };
    (@is_order asks) => { false };
    ($($category:literal { $($percent:ident $mood:ident $($phrases:literal)&+;)* })*) => {
        &[$($(Cue {
            category: $category,
            percent: $percent,
            is_order: cues!(@is_order $mood),
            all: &[$(Phrases::new($phrases)),+],
        },)*)*]
    };
}

pub(super) static CUES: &[Cue] = cues! {
    "maintenance" {
        STRONG asks "health check|checks|status|report, healthcheck, health-check, system health,
            check the? system? health, install|installation health|status, run the? doctor|diagnostics,
            aiwg|weftlog doctor|version|health|status, validate the? metadata";
        STRONG asks "check|look for any? update|updates|upgrades, any new? updates $,
            update|updates available, what|which version";
        STRONG asks "aiwg|weftlog|everything|system|systems|installation|install|tools|we|i"
            & "up to date, up-to-date, healthy, outdated, out of date, latest version";
        STRONG orders "update|upgrade|sync|reinstall|repair the|my|our? aiwg|weftlog|installation|tools,
            aiwg|weftlog update|upgrade|sync, cleanup audit, update|upgrade to the? latest";
        FAIR asks "up to date, up-to-date, healthy, everything ok|okay|working|alright, diagnostics";
        FAIR asks "is|are everything|systems ok|okay|working|alright, maintenance";
        HINT asks "aiwg|weftlog|installation";
    }
    "scheduling" {
        STRONG orders "every|each other|single? morning|evening|night|day|weekday|weekend|week|month,
            every|each other? hour|minute|afternoon|monday|tuesday|wednesday|thursday|friday|saturday|sunday,
            every * seconds|minutes|hours|days|weeks|months, once|twice a|an|per hour|day|week|month,
            hourly|daily|nightly|weekly|monthly $, hourly|daily|nightly|weekly|monthly at|on, on a schedule";
        STRONG orders "set up a|an|the? new? cron|cronjob|crontab|schedule|recurring|daily|nightly|weekly,
            setup|create|add|make a|an|the? new? cron|cronjob|crontab|schedule|recurring|daily|nightly|weekly,
            schedule|reschedule a|an|the|this|that|it|my|our, schedule * for|at|to";
        STRONG asks "list|show me? the|my|our|all? scheduled|schedules|cron|crons|recurring";
        FAIR orders "cron|cronjob|crontab|recurring|schedule|scheduled";
        STRONG orders "run|execute|start|remind" & "at oclock|midnight|noon, at * am|pm, daily|nightly|weekly to";
        FAIR orders "run|execute|start|remind" & "tomorrow|tonight";
        HINT orders "automate|automation|hourly|daily|nightly|weekly|monthly";
    }
    "agent-teams" {
        STRONG orders "run|start|launch|execute|do|begin|need|want|assemble|perform, kick off, spin up"
            & "security|compliance|performance|code|architecture review|audit|analysis, review team,
            agent team|teams, team of * agents, team of agents, multi-agent, parallel agents|review";
        FAIR orders "security|compliance|performance review|audit";
        FAIR orders "agent team|teams, review team, multi-agent, parallel agent|agents|review|execution,
            agents in parallel, review|audit $";
        HINT orders "agents|vulnerabilities|audit";
    }
    "sdlc" {
        STRONG orders "transition|move|advance|start|begin|enter on? to|into? the? inception|elaboration|construction|transition,
            kick off the? inception|elaboration|construction, transition|move|advance to|into the? next? phase|production";
        STRONG asks "project status|progress|health, status of the|this|our project|sprint|iteration,
            phase gate|check|status, what|which phase, sprint|iteration status, hows the project,
            how is the project, where are we";
        STRONG orders "deploy|release|ship|promote|rollout, roll out" & "to prod|production|staging";
        STRONG orders "fix|address|resolve|triage|close, work on" & "bug|bugs|issue|issues|ticket|tickets";
        STRONG orders "write|draft|update|review|create|plan|start|run|prepare|begin"
            & "requirements|adr|retro|retrospective|handoff|intake|sprint|iteration, test plan,
            risk register, architecture doc|document|decision, ralph loop";
        FAIR asks "requirements|adr|retro|retrospective|handoff|intake|onboard|onboarding|elaboration|inception,
            test plan, risk register, sprint|iteration *";
        HINT asks "architecture|milestone|backlog|roadmap|deploy|deployment|release|bug";
    }
    "query" {
        STRONG asks "what|which|list|show"
            & "commands|skills|features|options|flags|capabilities, agents are|exist, available agents";
        STRONG asks "what can|do you do, help me? $, need some? help $, knowledge base, aiwg kb,
            show|open|find|search|read|where me|are|is? the? docs|documentation|manual";
        STRONG asks "what is|are, whats" & "process|command|skill|flag|option|feature|agent $";
        FAIR asks "what is|are, whats, docs|documentation";
        HINT asks "available|help|explanation|example|examples";
    }
};

/// Openings that ask how something works. What follows is their topic, and no request.
pub(super) static EXPLAIN: Phrases = Phrases::new(
    "how do|does|can|could|should|would|to, explain|describe|define, what does|do * do|mean,
    what does|do * * do|mean, what does|do * * * do|mean, what does|do * * * * do|mean,
    what is|are a|an, whats a|an, whats the difference, what is the difference|purpose|meaning,
    what happens, tell|show me how, is there a way, is it possible, where can|do i,
    i want|need to know|understand how, help me understand",
);

/// Courtesies before the request itself.
pub(super) static LEAD_INS: Phrases = Phrases::new(
    "please|hi|hey|hello|ok|okay|so|now|and|also|then|just|thanks|great|actually|kindly|lets, thank you,
    can|could|would|will you, go ahead and, i|we need|want|have you? to, i|we need|want a|an|the|some,
    id|wed like you? to?, i|we would like you? to?, we should|must, dont forget to, do not forget to,
    no problem|worries",
);

/// Openings of a remark, which asks for nothing.
pub(super) static SUBJECTS: Phrases = Phrases::new(
    "i|im|ive|we|weve|he|she|they|it|its|my|our|the|this|that|there|someone|yesterday|last|if|maybe",
);

/// As the second word, these make a remark of it, whatever its subject: "Ann said deploy".
pub(super) static PREDICATES: Phrases = Phrases::new(
    "said|says|told|asked|wrote|thinks|wants|wanted|is|was|are|were|has|had|will|would|might|ran|runs",
);

/// Openings of a question that wants an answer, and no action.
pub(super) static QUESTIONS: Phrases = Phrases::new(
    "why|when|who|what|whats|which|where|how|is|are|was|were|did|does|has|have|should|shall,
    do you|we|i, can|could|will|would i|we|it|the",
);

pub(super) static NEGATIONS: Phrases = Phrases::new(
    "dont|not|never|no|nope|stop|cancel|abort|avoid|skip|wait|wont|shouldnt|mustnt|cant|cannot|nevermind,
    disable|pause|postpone|undo|revert|refrain|neither, hold off|on, forget it|about, scratch that,
    instead of, rather than",
);
