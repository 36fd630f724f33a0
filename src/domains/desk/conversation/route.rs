//! One request, from its words to the desk's answer: route, dispatch, absorb.

use std::{thread, time::Duration};

use super::{
    Desk, Reply, outcomes,
    reply::{Handled, Routed},
    unexpected, wording,
};
use crate::{
    Result,
    domains::{
        common::{ERASED, Receipt, Verdict},
        desk::{
            events::{DeskFact, DeskOutcome, Ending, Enquiry, Routing},
            handlers::{Brief, HandlerRun},
            intake::{DeskAsk, Report},
            read,
            reading::Errand,
            translate::{Kind, Options, is_sensitive_operation, translate},
        },
        policy::{INLINE, Policy},
    },
    system::backoff::Backoff,
};

const RETRY: Backoff = Backoff { first: Duration::from_millis(250), max: Duration::from_secs(1) };
/// How long a request waits for one of the running handlers to end.
const HANDLER_WAIT: Duration = Duration::from_secs(30);
const BUSY: &str = "Too many requests are being handled, so I have done nothing. Please ask again.";
const MEMORY_BYTES_MAX: usize = 64 << 10;

impl Desk<'_> {
    pub(crate) fn route(
        &mut self,
        text: String,
        provider: Option<String>,
        emulate: bool,
    ) -> Result<Verdict<Reply>> {
        let receipt = match self.submit(DeskAsk::Request { text, provider, emulate })? {
            Ok(receipt) => receipt,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let input = receipt.events().first().ok_or_else(unexpected)?;
        let (Some(DeskFact::Request(enquiry)), Some(DeskOutcome::Routed(routing))) =
            (input.event().desk_fact(), outcomes(&receipt).next())
        else {
            return Err(unexpected());
        };
        let reply = match (routing.handler.as_deref(), &routing.fallback) {
            (Some(INLINE), _) => {
                self.answer_inline(&receipt, enquiry, input.text().unwrap_or(""))?
            }
            (Some(name), _) => Ok(self.dispatch(name, routing)?),
            (None, fallback) => {
                let (policy, fallback) = (self.ledger.policy()?, fallback.as_ref());
                let said: Vec<String> = receipt.said().collect();
                let fallback = fallback.ok_or_else(unexpected)?;
                let text = wording::fallback(&policy, routing, fallback, &enquiry.reading, &said);
                Ok(Reply::new(text))
            }
        };
        let routed = Some(Routed {
            category: routing.category.clone(),
            confidence: f64::from(routing.confidence_percent) / 100.0,
            handler: routing.handler.clone(),
            fallback: routing.fallback.is_some(),
            reason: routing.fallback.as_ref().map(Into::into),
        });
        Ok(reply.map(|reply| Reply { seq: Some(input.seq()), routed, ..reply }))
    }

    fn answer_inline(
        &mut self,
        receipt: &Receipt,
        enquiry: &Enquiry,
        text: &str,
    ) -> Result<Verdict<Reply>> {
        if let Some(confirmation) = self.confirmation(receipt)? {
            return Ok(Ok(confirmation));
        }
        Ok(Ok(match enquiry.reading.errand {
            Some(Errand::Forget) => return self.forget_in_words(text),
            Some(Errand::Recall) => self.recall(text.into())?,
            Some(Errand::Farewell) => self.close()?,
            Some(Errand::Details) => {
                self.find_details(None)?.unwrap_or(Reply::new("There are no details yet."))
            }
            Some(Errand::Hello) => Reply::new("Good to have you here. I am ready when you are."),
            Some(Errand::Thanks) => Reply::new("You are welcome."),
            None if enquiry.reading.answer.is_some() => {
                Reply::new("I have no question open that this answers, so I have done nothing.")
            }
            Some(Errand::Approval) | None => Reply::new("Very good."),
        }))
    }

    /// The routing is durable before the program runs, and the rules say whether it runs again.
    fn dispatch(&mut self, name: &str, routing: &Routing) -> Result<Reply> {
        let (brief, policy) = (self.brief(routing)?, self.ledger.policy()?);
        self.ledger.release();
        let own = self.handlers.is_repeatable(name);
        let is_repeatable = own == Some(true);
        let is_sensitive = routing.category != read::QUERY && is_sensitive_operation(&brief.text);
        let permit = own.map(|_| self.ledger.admit_handler(HANDLER_WAIT)).transpose()?.flatten();
        let mut number = 1;
        loop {
            let report = match permit.as_ref().and_then(|_| self.handlers.run(name, &brief, number))
            {
                Some(finished) => report(finished, is_sensitive, &policy),
                None if own.is_some() => Report {
                    result: Ending::NotRun,
                    is_error: false,
                    output: "the wait for other handlers to end was given up".into(),
                    answer: BUSY.into(),
                },
                None => Report {
                    result: Ending::NotRun,
                    is_error: false,
                    output: format!("the local configuration has no `[handlers.{name}]`"),
                    answer: wording::not_set_up(&policy, routing),
                },
            };
            let (mut answer, result) = (report.answer.clone(), report.result);
            let attempt =
                DeskAsk::Attempt { request: routing.request, number, is_repeatable, report };
            if let (seq, DeskOutcome::Reported { .. }) = self.record(attempt)? {
                if result == Ending::Failed && number > 1 {
                    answer = format!("I tried {number} times. {answer}");
                }
                let handled = Some(Handled { result, attempts: number, details: seq });
                return Ok(Reply { ok: result != Ending::Failed, handled, ..Reply::new(answer) });
            }
            thread::sleep(RETRY.after(number.into()));
            number += 1;
        }
    }

    fn brief(&mut self, routing: &Routing) -> Result<Brief> {
        let (policy, mut records) = (self.ledger.policy()?, self.ledger.records());
        let request = records.get(routing.request)?;
        let provider = match request.event.desk_fact() {
            Some(DeskFact::Request(enquiry)) => enquiry.provider.as_ref(),
            _ => None,
        };
        let provider = provider.or(policy.desk().provider.as_ref());
        let mut memory = String::new();
        for (_, words) in records.known_to(&self.sender)?.iter().rev() {
            if memory.len() + words.len() < MEMORY_BYTES_MAX {
                memory += &format!("{}\n", wording::one_line(words));
            }
        }
        // The offer to file an issue is about an output, which can be long; its end says most.
        let text = request.text().unwrap_or(ERASED);
        let start = text.ceil_char_boundary(text.len().saturating_sub(MEMORY_BYTES_MAX));
        Ok(Brief {
            request: routing.request,
            text: text[start..].into(),
            user: self.sender.to_string(),
            provider: provider.cloned().unwrap_or_default(),
            memory,
        })
    }
}

/// Failing tests or checks are a result. Any other failure is an error, whose text is never shown.
fn report(
    HandlerRun { succeeded, exit_code, is_whole, output }: HandlerRun,
    is_sensitive: bool,
    policy: &Policy,
) -> Report {
    let kind = match () {
        () if is_sensitive => Some(Kind::Sensitive),
        // Counts from part of a run would be wrong.
        () if !is_whole => Some(Kind::AgentResult),
        () => None,
    };
    let translation = translate(&output, &Options { exit_code, context: None, kind });
    let is_result = matches!(translation.kind, Kind::TestResults | Kind::DoctorOutput);
    let is_error = !(succeeded || is_result && exit_code.is_some());
    Report {
        result: if succeeded && !translation.failed { Ending::Ok } else { Ending::Failed },
        is_error,
        answer: if is_error { read::explain_error(&output, policy).text } else { translation.text },
        output,
    }
}
