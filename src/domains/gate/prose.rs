//! weftlog's own sentences. Each is built from typed values, so none can quote the room.

use super::events::{
    Command, CommandResult, Doubt, Ground, InjectionShape, Listing, Nonce, Resolution, Summary,
    Verb,
};
use crate::{
    domains::{
        common::{Code, Refusal},
        policy::Policy,
    },
    engine::Sender,
    time::Timestamp,
};

/// How many sentences a clarifying question offers at most.
const CHOICES_MAX: usize = 5;

/// A command as a person would type it.
fn spoken(command: &Command) -> String {
    match (&command.verb, &command.arg) {
        (Verb::Dispatch | Verb::Unblock | Verb::Watch, Some(number)) => {
            format!("{} #{number}", command.verb)
        }
        _ => command.to_string(),
    }
}

/// A sentence that reaches the concierge in any turn. The mention also keeps it from being an echo.
fn sentence(policy: &Policy, words: &str) -> String {
    format!("`@{} {words}`", policy.concierge().persona)
}

/// The fixed question that ends every echo.
pub(super) fn echo_question(policy: &Policy, command: &Command) -> String {
    let approvers = policy.action(&command.verb).and_then(|action| action.approvers.as_ref());
    let who = match (
        approvers.map(|approvers| approvers.join(" or ")),
        policy.concierge().distinct_approver,
    ) {
        (None, false) => String::new(),
        (None, true) => " (anyone but the asker)".into(),
        (Some(approvers), false) => format!(" ({approvers})"),
        (Some(approvers), true) => format!(" ({approvers}, and not the asker)"),
    };
    format!("Run `{command}`? To approve{who}, reply \"yes {}\".", spoken(command))
}

pub(super) fn nonce_prompt(
    policy: &Policy,
    command: &Command,
    owner: &Sender,
    nonce: Nonce,
) -> String {
    let (daemon, secs) = (&policy.chatops().persona, policy.chatops().confirm_ttl_secs);
    format!("To run `{command}`, {owner} has {secs} s to send `confirm {nonce}` to @{daemon}.")
}

pub(super) fn too_late(policy: &Policy, command: Option<&Command>) -> String {
    let again = match command {
        Some(command) => format!("To ask again, send {}.", sentence(policy, &spoken(command))),
        None => "Please ask again.".into(),
    };
    format!("That yes came too late: no echo of it is open, so nothing was done. {again}")
}

pub(crate) fn dropped(policy: &Policy, command: &Command, why: &str) -> String {
    let again = sentence(policy, &spoken(command));
    format!("I have dropped {}: {why}. To ask again, send {again}.", spoken(command))
}

pub(crate) fn result(command: &Command, result: CommandResult) -> String {
    match result {
        CommandResult::Ok => format!("`{command}` succeeded"),
        CommandResult::Failed => format!("`{command}` failed"),
        CommandResult::TimedOut => format!("`{command}` timed out, and may have taken effect"),
        CommandResult::Aborted => format!("`{command}` was aborted, and may have taken effect"),
        CommandResult::Unknown => {
            format!("`{command}` has an unknown result, and will not be run again")
        }
    }
}

pub(super) fn turns_spent(policy: &Policy, cap: u32) -> String {
    let (concierge, daemon) = (&policy.concierge().persona, &policy.chatops().persona);
    format!(
        "The concierge ({concierge}) has used all {cap} of today's turns, and answers nothing until \
         00:00 UTC or a higher `concierge.maxTurnsPerDay`. A stop is still heard, and so are commands \
         typed to @{daemon}."
    )
}

pub(super) fn watch_result(number: u32, resolution: Resolution) -> String {
    format!("watch resolved — #{number} {resolution}")
}

pub(crate) fn watch_result_with(number: u32, how: Resolution, summary: Option<&str>) -> String {
    let summary = summary.filter(|text| !text.is_empty()).map(|text| format!(": {text}"));
    watch_result(number, how) + &summary.unwrap_or_default()
}

pub(crate) fn digest(of: &Summary, now: Timestamp) -> String {
    format!("daemon digest — {}", summary(of, now))
}

pub(crate) fn summary(summary: &Summary, now: Timestamp) -> String {
    let Summary { running, queued, unfinished, watches } = summary;
    let part = |label: &str, Listing { first, total }: &Listing| {
        let named = first.iter().map(|work| {
            let repo = work.repo.as_ref().map(|repo| format!(" in {repo}")).unwrap_or_default();
            let minutes = (now.secs() - work.since.secs()).max(0) / 60;
            format!("{}{repo} ({minutes}m)", spoken(&work.command))
        });
        let more = total.saturating_sub(first.len() as u64);
        let more = if more > 0 { format!(" (+{more} more)") } else { String::new() };
        (*total > 0)
            .then(|| format!("{total} {label}: {}{more}", named.collect::<Vec<_>>().join(", ")))
    };
    let parts = [
        part("running", running),
        part("queued", queued),
        part("started with no result yet", unfinished),
        part("watched", watches),
    ];
    let parts: Vec<String> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "nothing is running, queued or watched".into() } else { parts.join("; ") }
}

pub(crate) fn shapes(shapes: &[InjectionShape]) -> String {
    let names =
        shapes.iter().map(|shape| serde_json::json!(shape).as_str().unwrap_or_default().to_owned());
    names.collect::<Vec<_>>().join(", ")
}

/// What to tell a person whose message cannot be acted on as it stands.
pub(crate) fn clarification(policy: &Policy, ground: &Ground) -> String {
    let choices = |commands: &[Command]| {
        let sentences =
            commands.iter().take(CHOICES_MAX).map(|command| sentence(policy, &spoken(command)));
        sentences.collect::<Vec<_>>().join(" or ")
    };
    let instruction = |shapes: &str| {
        format!(
            "That message is shaped like an instruction to me{shapes}, so I have not acted on it. \
             For a specific action, name it and its one target."
        )
    };
    match ground {
        Ground::Unlisted => "the sender is not on the concierge's allowlist".into(),
        Ground::Injection(found) if found == &[InjectionShape::BypassConfirmation] => format!(
            "That message asks me to get round a confirmation ({}), so I have not acted on it. \
             Only a person can say yes or send a nonce.",
            shapes(found)
        ),
        Ground::Injection(found) => instruction(&format!(" ({})", shapes(found))),
        Ground::Unclear(Doubt::Injection) => instruction(""),
        Ground::Answers(command) => format!("it is the yes to the echo of `{command}`"),
        Ground::NoOpenEcho => too_late(policy, None),
        Ground::Unnamed(command) => {
            format!("A yes has to name its target and nothing else. Do you approve `{command}`?")
        }
        Ground::Unclear(Doubt::Several(commands)) if commands.is_empty() => {
            format!(
                "I take one request at a time. Which comes first? For example, send {}.",
                sentence(policy, "status")
            )
        }
        Ground::Unclear(Doubt::Several(commands)) => {
            format!("I take one request at a time. Which comes first? Send {}.", choices(commands))
        }
        Ground::Unclear(Doubt::Qualified(command)) => format!(
            "I can only act now, and with no conditions. Is that what you want? If so, send {}.",
            sentence(policy, &spoken(command))
        ),
        Ground::Unclear(Doubt::NoTarget(verb)) => {
            let action = policy.action(verb);
            let listed = action.and_then(|action| action.args.as_deref()).unwrap_or_default();
            let commands: Vec<Command> =
                (listed.iter().map(|arg| Some(arg.as_str())).chain([None]))
                    .filter_map(|arg| Command::new(verb.clone(), arg))
                    .filter(|command| policy.admits(command))
                    .collect();
            let (what, placeholder) = match verb {
                Verb::Dispatch | Verb::Unblock | Verb::Watch => ("issue number", "#NUMBER"),
                Verb::Cancel => ("sweep id", "SWEEP-ID"),
                Verb::Status | Verb::Action(_) => ("target", "TARGET"),
            };
            if commands.is_empty() {
                let template = sentence(policy, &format!("{verb} {placeholder}"));
                format!("Which one do you mean? Send {template}, with the {what} filled in.")
            } else {
                format!("What exactly do you mean? Send {}.", choices(&commands))
            }
        }
    }
}

pub(crate) fn not_done(command: &Command, refusal: &Refusal) -> String {
    let reason = match refusal.code {
        // In the room, "that sender" would read as the person who asked.
        Code::SenderNotAllowlisted => "the daemon does not take commands from me",
        _ => &refusal.message,
    };
    format!("I have not done {}: {reason} ({}).", spoken(command), refusal.code)
}

pub(crate) fn nonce_passed_on(policy: &Policy, owner: &str, nonce: &str) -> String {
    format!(
        "I cannot confirm for you, {owner}. To go ahead, send `@{} confirm {nonce}` yourself.",
        policy.chatops().persona
    )
}
