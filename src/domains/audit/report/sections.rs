//! A report as headed tables, which a terminal and a page both show. Cells hold users' text as it is.

use super::{Report, authority::names};
use crate::{
    domains::{
        audit::Action,
        common::{ERASED, describe},
    },
    engine::Seq,
    text::excerpt::or_none,
    time::Timestamp,
};

pub(crate) struct Section {
    pub title: &'static str,
    /// The first is an event's number if it is called `Event`.
    pub columns: &'static [&'static str],
    pub rows: Vec<Vec<String>>,
    /// What is said if there are no rows.
    pub if_empty: &'static str,
}

fn minute(time: Timestamp) -> String {
    format!("{:.16}", time.utc().naive_utc().to_string())
}

/// With the id that `why` and `receipt` take, if that is not its event.
fn shown(action: &Action) -> String {
    let Some(id) = action.request else { return action.command.clone() };
    let id = format!("({id})");
    let command = action.command.trim_end_matches(&id).trim_end();
    let is_unmarked = action.args.is_none() && !command.ends_with(ERASED);
    format!("{command} {}{id}", if is_unmarked { format!("{ERASED} ") } else { String::new() })
}

fn asker(action: &Action) -> String {
    match (&action.agent, &action.owner) {
        _ if action.proposed_by_agent => format!("the agent, citing {}", action.asker),
        (Some(agent), Some(owner)) => format!("agent {agent} ({owner})"),
        (Some(agent), None) if action.asker.as_str().eq_ignore_ascii_case(agent) => {
            format!("agent {agent}")
        }
        _ => action.asker.to_string(),
    }
}

impl Report {
    /// Its answer in one sentence.
    pub(crate) fn finding(&self) -> String {
        let actions = crate::text::count(self.actions as u64, "action");
        let kinds: Vec<String> =
            self.exceptions_by_kind.iter().map(|(kind, count)| format!("{count} {kind}")).collect();
        let found = match (self.actions, &kinds[..]) {
            (0, _) => "No action is in that scope.".into(),
            (_, []) => format!("{actions}, and no exception."),
            _ => format!("{actions}, with these exceptions: {}.", kinds.join(", ")),
        };
        let erased =
            self.rows.iter().filter(|it| it.request.is_some() && it.args.is_none()).count();
        let found = match erased {
            0 => found,
            _ => format!(
                "{found} The arguments of {erased} are erased, and --param keeps those that it cannot rule out."
            ),
        };
        if self.verification.ok {
            found
        } else {
            format!("The ledger does not verify, so nothing here can be relied on. {found}")
        }
    }

    pub(crate) fn kinds_of(&self, action: Seq) -> Vec<&'static str> {
        let from = &self.exceptions[self.exceptions.partition_point(|it| it.seq < action)..];
        from.iter().take_while(|it| it.seq == action).map(|it| it.kind).collect()
    }

    pub(crate) fn checkpoint(&self) -> Option<(&str, &str)> {
        self.checkpoint.as_deref().zip(self.verifier_key.as_deref())
    }

    pub(crate) fn sections(&self) -> [Section; 8] {
        let Self { authority, verification, .. } = self;
        let mut exceptions: Vec<_> = self.exceptions.iter().collect();
        exceptions.sort_by_key(|it| it.kind);
        let command = |seq| {
            self.rows
                .binary_search_by_key(&seq, |it| it.seq)
                .map_or(String::new(), |at| shown(&self.rows[at]))
        };
        let action = |it: &Action| {
            let approver = |yes| authority.policy_of(it.policy).person_of(yes);
            let mut people: Vec<_> =
                it.approvers.iter().chain(&it.confirmer).map(approver).collect();
            people.dedup();
            let asker = asker(&Action { asker: approver(&it.asker), ..it.clone() });
            let (approvers, rules) = (or_none(names(&people)), or_none(it.rules.join(", ")));
            vec![
                it.seq.to_string(),
                minute(it.accepted_at),
                shown(it),
                asker,
                approvers,
                rules,
                it.policy.to_string(),
                it.result.clone(),
            ]
        };
        let changes = authority.authority_changes.iter().flat_map(|it| {
            let effects = it
                .approvers
                .iter()
                .map(|line| vec![String::new(), String::new(), format!("so {line}")]);
            [vec![it.seq.to_string(), minute(it.at), it.what.clone()]].into_iter().chain(effects)
        });
        let erasures = verification.erasures.iter().map(|it| {
            let reason = it.reason.as_deref().unwrap_or(ERASED).into();
            vec![
                it.seq.to_string(),
                minute(it.recorded_at),
                it.actor.clone(),
                describe::numbers(&it.events),
                reason,
            ]
        });
        let forbidden =
            authority.forbidden.iter().map(|(name, count)| format!("{count} by `{name}`."));
        let tokens = authority.tokens.iter().map(|it| vec![format!("The token {it}.")]);
        let resting = verification.unchecked.commands.iter().map(describe::resting);
        let section = |title, columns, if_empty, rows| Section { title, columns, rows, if_empty };
        [
            section(
                "Exceptions",
                &["Event", "Kind", "Action", "Why"],
                "None.",
                exceptions
                    .iter()
                    .map(|it| {
                        vec![it.seq.to_string(), it.kind.into(), command(it.seq), it.detail.clone()]
                    })
                    .collect(),
            ),
            section(
                "Actions",
                &["Event", "At (UTC)", "Action", "Asker", "Approvers", "Rules", "Policy", "Result"],
                "None.",
                self.rows.iter().map(action).collect(),
            ),
            section(
                "Who could approve at the start",
                &["What", "Yeses", "From"],
                "Nobody.",
                authority
                    .approvers
                    .iter()
                    .map(|it| vec![it.of.clone(), it.needs.clone(), or_none(names(&it.people))])
                    .collect(),
            ),
            section("Tokens at the start", &[], "None on record.", tokens.collect()),
            section(
                "Changes of authority",
                &["Event", "At (UTC)", "Change"],
                "None.",
                changes.collect(),
            ),
            section(
                "Forbidden requests",
                &[],
                "None on record.",
                forbidden.map(|it| vec![it]).collect(),
            ),
            section(
                "Erasures",
                &["Event", "At (UTC)", "By", "Text of", "Reason"],
                "None.",
                erasures.collect(),
            ),
            section(
                "Verification",
                &[],
                "",
                verification
                    .sentences()
                    .into_iter()
                    .chain(resting)
                    .chain(verification.caveats.clone())
                    .map(|it| vec![it])
                    .collect(),
            ),
        ]
    }
}
