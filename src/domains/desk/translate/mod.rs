//! Turns a tool's output into a short answer that is true.
//!
//! Mask, classify, strip noise, set the tone, word it by kind. A sentence of success needs evidence
//! of success and none against it; short of that, the text itself is passed on.

mod counts;
mod health;
mod runners;
mod sync;
#[cfg(test)]
mod tests;
mod tidy;
mod trace;
mod verdict;

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

use crate::text::secrets;

/// Text up to this length is passed on whole.
const WHOLE_CHARS_MAX: usize = 500;
const OFFER: &str = "Run `weftlog desk details` for the full text.";

/// Operations that are acknowledged and not described.
static SENSITIVE_OPERATION: LazyLock<Regex> = LazyLock::new(|| {
    let noun = r"(?:(?:token|credential|secret|password|key)s?)";
    let act = "(?:rotat|revo[kc]|renew|reset|updat|manag)[a-z]*";
    pattern(&format!(r"(?i-u)\b(?:{noun}[ -]{act}|{act}[ -](?:[a-z]+ ){{0,2}}{noun})$"))
});

/// Where one is kept is as private as its value.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i-u)\b(?:credentials?|passwords?|secrets?|(?:api|access|private|ssh|signing)[ _-]keys?|(?:access|auth|api)[ _-]tokens?|token (?:is |was )?(?:saved|stored|written|file))\b",
    )
});

/// What the caller knows about the output.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub exit_code: Option<i32>,
    /// Names the operation, as in "the deploy".
    pub context: Option<String>,
    /// Overrides detection. Text that does not bear it out is still passed on.
    pub kind: Option<Kind>,
}

/// The kinds of output, each with its own wording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    /// A list of health checks
    DoctorOutput,
    /// A crash or a compiler error
    StackTrace,
    /// The log of an update
    SyncLog,
    /// A test run
    TestResults,
    /// Anything else
    AgentResult,
    /// No output
    Empty,
    /// An operation on credentials
    Sensitive,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Translation {
    pub kind: Kind,
    /// The exit code or the text reports a failure. False is no proof of success.
    pub failed: bool,
    pub text: String,
}

/// Masked, plain output and what is known about it.
struct Output<'a> {
    text: &'a str,
    exit_code: Option<i32>,
    context: Option<&'a str>,
    is_discreet: bool,
    /// The caller has not ruled out that it is a whole test run.
    may_count: bool,
}

/// A kind's wording for an output, and the outcome that it states.
enum Summary {
    Success(String),
    Failure(String),
}

/// Whether a request ends by naming an operation on credentials, as in "rotate the deploy key".
pub(super) fn is_sensitive_operation(request: &str) -> bool {
    SENSITIVE_OPERATION.is_match(request.trim_end_matches(['.', '!', ' ']))
}

pub(crate) fn translate(text: &str, options: &Options) -> Translation {
    // Again after the escapes are gone, since one may have split a secret.
    let plain = tidy::plain(&secrets::mask(text));
    let text = secrets::mask(&plain);
    let context = options.context.as_deref().map(|context| tidy::label(&tidy::plain(context)));
    let context = context.as_deref().filter(|context| !context.is_empty());
    let is_sensitive = options.kind.map_or_else(
        || context.is_some_and(|context| SENSITIVE_OPERATION.is_match(context)),
        |kind| kind == Kind::Sensitive,
    );
    let is_discreet =
        is_sensitive || text.contains(secrets::REDACTED) || CREDENTIAL.is_match(&text);
    let output = Output {
        text: &text,
        exit_code: options.exit_code,
        context,
        is_discreet,
        may_count: options.kind != Some(Kind::AgentResult),
    };

    let (kind, summary) = match options.kind.or(is_sensitive.then_some(Kind::Sensitive)) {
        Some(kind) => (kind, output.summary(kind)),
        // A code fence means that someone is quoting output, with words of their own around it.
        None if text.lines().any(|line| line.starts_with("```")) => (Kind::AgentResult, None),
        None => {
            [Kind::Empty, Kind::TestResults, Kind::StackTrace, Kind::SyncLog, Kind::DoctorOutput]
                .into_iter()
                .find_map(|kind| Some((kind, Some(output.summary(kind)?))))
                .unwrap_or((Kind::AgentResult, None))
        }
    };
    let (failed, text) = match summary {
        Some(Summary::Failure(text)) => (true, text),
        Some(Summary::Success(text)) if output.failing_code().is_none() => (false, text),
        _ => output.pass_on(),
    };
    Translation { kind, failed, text }
}

impl Output<'_> {
    fn failing_code(&self) -> Option<i32> {
        self.exit_code.filter(|&code| code != 0)
    }

    fn summary(&self, kind: Kind) -> Option<Summary> {
        match kind {
            Kind::Empty => self.text.trim().is_empty().then(|| match self.failing_code() {
                Some(code) => {
                    Summary::Failure(format!("{} — no output to report.", self.exited(code)))
                }
                None => Summary::Success("Completed — no output to report.".into()),
            }),
            Kind::TestResults => self.test_summary(),
            Kind::StackTrace => trace::message(self.text).map(|message| self.problem(&message)),
            Kind::SyncLog => sync::summary(self.text),
            Kind::DoctorOutput => health::summary(self.text),
            Kind::Sensitive => self.sensitive_summary(),
            Kind::AgentResult => None,
        }
    }

    /// Passing tests do not vouch for whatever else the command did.
    fn test_summary(&self) -> Option<Summary> {
        let passed = match counts::summary(self.text)? {
            Summary::Success(passed) => passed,
            failure => return Some(failure),
        };
        let lead = passed.trim_end_matches('.');
        Some(match (self.failing_code(), self.complaint()) {
            (None, None) if runners::stray_line(self.text).is_some() => return None,
            (None, None) => Summary::Success(passed),
            (Some(code), None) => Summary::Failure(format!(
                "{}, although {}. {OFFER}",
                self.exited(code),
                lead.replacen("Tests", "tests", 1).replacen("No ", "no ", 1)
            )),
            (code, Some(complaint)) => {
                let complaint = tidy::label(&complaint);
                let exited = code.map(|code| self.exited(code) + ". ").unwrap_or_default();
                let text =
                    format!("{exited}{lead}, but the output also says: {complaint}. {OFFER}");
                // Tests of error handling print errors, and a clean exit settles that doubt.
                if self.exit_code == Some(0) {
                    Summary::Success(text)
                } else {
                    Summary::Failure(text)
                }
            }
        })
    }

    fn sensitive_summary(&self) -> Option<Summary> {
        if let Some(complaint) = self.complaint() {
            return Some(self.problem(&complaint));
        }
        let is_confirmed = self.exit_code == Some(0) || verdict::claims_success(self.text);
        (is_confirmed && !verdict::raises_doubt(self.text))
            .then(|| Summary::Success("Done. Ask for details if needed.".into()))
    }

    fn complaint(&self) -> Option<String> {
        trace::message(self.text).or_else(|| verdict::failure(self.text).map(String::from))
    }

    fn problem(&self, message: &str) -> Summary {
        let operation = self.context.unwrap_or("the operation");
        let label = tidy::label(message);
        Summary::Failure(format!(
            "I encountered a problem with {operation} — {label}. Details logged."
        ))
    }

    fn exited(&self, code: i32) -> String {
        let operation = self.context.unwrap_or("the operation");
        let operation =
            operation.strip_prefix("the ").map_or(operation.into(), |name| format!("The {name}"));
        format!("{operation} failed with exit code {code}")
    }

    /// What a long text comes to, which is usually at its end.
    fn ending(&self, omitted: &str) -> Option<String> {
        if let Some(Summary::Success(passed)) =
            counts::summary(self.text).filter(|_| self.may_count)
        {
            let stray = runners::stray_line(self.text)
                .map(|line| format!(" Among the other lines: {}.", tidy::label(line)));
            return Some(format!(
                "The test runner's own count: {passed}{}",
                stray.unwrap_or_default()
            ));
        }
        let last =
            omitted.lines().map(str::trim).rfind(|line| line.contains(char::is_alphanumeric))?;
        (omitted.trim().contains('\n') && last.chars().count() <= tidy::LABEL_CHARS_MAX)
            .then(|| format!("It ends: {}.", tidy::label(last)))
    }

    /// The text itself, tidied, and shortened without losing word of a failure.
    fn pass_on(&self) -> (bool, String) {
        let complaint = self.complaint();
        let (quiet, had_noise) = tidy::without_noise(self.text);
        let mut body = tidy::without_filler(&quiet);
        if self.is_discreet {
            body = tidy::without_any_paths(&body).into_owned();
        }
        let opening = tidy::opening(&body, WHOLE_CHARS_MAX);
        let omitted = &body[opening.len()..];
        let mut parts = Vec::new();
        parts.extend(self.failing_code().map(|code| self.exited(code) + "."));
        parts.push(opening.into());
        if let Some(line) = verdict::failure(omitted).or_else(|| verdict::doubt(omitted)) {
            parts.push(format!("Further on: {}.", tidy::label(line)));
        }
        if !omitted.is_empty() {
            let is_said = |end: &String| {
                parts.last().is_some_and(|it: &String| it.replace("Further on", "It ends") == *end)
            };
            let ending = self.ending(omitted).filter(|end| !is_said(end));
            parts.extend(ending);
        }
        if !omitted.is_empty() || had_noise {
            parts.push(OFFER.into());
        }
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() {
            parts.push("No output to report.".into());
        }
        (self.failing_code().is_some() || complaint.is_some(), parts.join("\n\n"))
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the translator's patterns are valid")
}

/// "1 test", "2 tests".
pub(super) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
