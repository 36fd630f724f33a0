//! From a mail request to an input.

use super::events::{Address, ItemAction, MailFact, ProfileEdit};
use crate::{
    Error, Result,
    domains::{
        common::{Draft, Fact, FactKind, Intake, IntakeContext, Session},
        notes::check_text,
    },
    engine::{Source, checked_name},
};

const DOMAIN_BYTES_MAX: usize = 1000;
const SUBJECT_BYTES_MAX: usize = 4000;

#[derive(Clone, Debug)]
pub(crate) struct MailAsk {
    pub fact: MailFact,
    /// In the order of the fact's text names. Those left out are empty.
    pub texts: Vec<String>,
    pub key: Option<String>,
}

impl Intake for MailAsk {
    fn free_texts(&mut self) -> Vec<&mut String> {
        let domain = match &mut self.fact {
            MailFact::EditAgent { edit, .. } => edit.domain.as_mut(),
            _ => None,
        };
        self.texts.iter_mut().chain(domain).collect()
    }

    fn draft(self, cx: IntakeContext) -> Result<Option<Draft>> {
        draft(cx.session, self).map(Some)
    }

    fn is_poll(&self) -> bool {
        matches!(self.fact, MailFact::Next { .. })
    }
}

pub(crate) fn draft(session: &Session, MailAsk { mut fact, texts, key }: MailAsk) -> Result<Draft> {
    let source = fact.info().sources[0];
    match &mut fact {
        MailFact::EditAgent { edit: ProfileEdit { domain: Some(domain), .. }, .. } => {
            *domain = domain.trim().into();
            if domain.len() > DOMAIN_BYTES_MAX {
                return Err(Error::invalid(format!(
                    "`domain` is longer than {DOMAIN_BYTES_MAX} bytes; put the rest in `scope`"
                )));
            }
        }
        MailFact::AddItem { origin, from, .. } => {
            (*origin, *from) =
                (checked_name("origin", origin)?.into(), checked_name("from", from)?.into());
        }
        _ => {}
    }
    key.as_deref().map(|key| checked_name("key", key)).transpose()?;
    let mut draft = Draft { key, ..Draft::new(source, Fact::Mail(fact.clone())) };
    for (name, text) in
        fact.info().texts.iter().zip(texts.iter().map(|text| text.trim()).chain([""; 3]))
    {
        check_text(name, text)?;
        let is_needed = *name == "body"
            || (*name == "subject"
                && matches!(fact, MailFact::Send { address: Address::To(_), .. }));
        if is_needed && text.is_empty() && source != Source::Import {
            return Err(Error::invalid(format!("`{name}` is empty")));
        }
        if *name == "subject" && text.len() > SUBJECT_BYTES_MAX && source != Source::Import {
            return Err(Error::invalid(format!(
                "`subject` is longer than {SUBJECT_BYTES_MAX} bytes"
            )));
        }
        draft = draft.with_text(text.into());
    }
    draft.may_repeat = earlier_reply(session, &fact)?;
    Ok(draft)
}

/// Sending the very same reply again is a retry. A different one is for the rules to refuse.
fn earlier_reply(session: &Session, fact: &MailFact) -> Result<Option<crate::engine::Seq>> {
    let (state, past) = (session.state(), session.past());
    Ok(match fact {
        MailFact::Send { address: Address::ReplyTo(id), .. } => state
            .mail
            .letter(&past, *id, state.meta.now)?
            .and_then(|letter| letter.reply)
            .map(|reply| reply.0),
        MailFact::ActOnItem { id, action: ItemAction::Reply, .. } => {
            state.mail.item(&past, *id, state.meta.now)?.and_then(|item| item.reply)
        }
        _ => None,
    })
}
