//! Making and revoking tokens.
//!
//! On one machine the file of tokens is what counts, so that a revocation needs no working ledger, and
//! the log follows it. Where hosts share a log, the log counts, and each host's file follows that.

use super::{AccessAsk, TokenCreated, TokenRevoked, intake::name_is_taken};
use crate::{
    Error, Result,
    domains::common::{Ledger, Weftlog},
    engine::{Limits, Machine, Role, Token, Tokens, tokens},
};

impl Ledger {
    pub(crate) fn tokens(&mut self) -> Result<Vec<Token>> {
        self.caller.require(&[Role::Operator], "manage tokens")?;
        match self.upstream {
            Some(_) => Ok(Weftlog::tokens(self.session()?.state())),
            None => Tokens::of(&self.dir).list(),
        }
    }

    /// Gives the token, and its secret, which cannot be had again.
    pub(crate) fn create_token(
        &mut self,
        role: Role,
        name: Option<&str>,
        limits: Limits,
    ) -> Result<(Token, String)> {
        // Else a new token would shed the limits of the one that made it.
        if self.caller.is_limited() {
            let cause = "a token that is bound to a person, or that expires, cannot make tokens";
            return Err(Error::Forbidden(cause.into()));
        }
        let (token, secret) = Token::new(role, name, limits)?;
        let (_lock, mut all) = self.tokens_to_change()?;
        let created = AccessAsk::Create(TokenCreated::new(token.clone(), false).into());
        if self.upstream.is_some() {
            return self.record_access(created).map(|()| (token, secret));
        }
        if all.iter().any(|other| other.name == token.name) {
            return Err(name_is_taken(&token.name));
        }
        self.record_change(&all, created)?;
        all.push(token.clone());
        tokens::publish(self.dir.path(), &all).map(|()| (token, secret))
    }

    pub(crate) fn revoke_token(&mut self, name_or_secret: &str) -> Result<Token> {
        let ((_lock, before), digest) = (self.tokens_to_change()?, tokens::digest(name_or_secret));
        let mut rest = before.clone();
        let token =
            rest.extract_if(.., |it| it.name == name_or_secret || it.blake3 == digest).next();
        let token = token.ok_or_else(|| {
            Error::invalid("there is no such token; `weftlog token list` names them")
        })?;
        let revoked = AccessAsk::Revoke(TokenRevoked { name: token.name.clone(), is_found: false });
        // It may be the caller's own.
        self.caller.credential = None;
        if self.upstream.is_some() {
            return self.record_access(revoked).map(|()| token);
        }
        tokens::publish(self.dir.path(), &rest)?;
        let unrecorded = |cause| {
            Error::Unavailable(format!(
                "the token is revoked, but that is not recorded yet: {cause}"
            ))
        };
        self.record_change(&before, revoked).map_err(unrecorded).map(|()| token)
    }

    /// Records the tokens that work and have no event, as those of an earlier release do.
    pub(crate) fn record_found_tokens(&mut self) -> Result<()> {
        let (_lock, all) = self.tokens_to_change()?;
        let state = self.session()?.state();
        if state.policy.rules().records_access() && !all.is_empty() && self.upstream.is_none() {
            self.bring_record_to(&all)?;
        }
        Ok(())
    }

    /// Under any rules, makes the log say which tokens work, since other hosts will go by that.
    /// None can be made or revoked while the result is held.
    pub(crate) fn record_tokens_for_sharing(&mut self) -> Result<std::fs::File> {
        let (lock, all) = self.tokens_to_change()?;
        self.bring_record_to(&all).map(|()| lock)
    }

    fn tokens_to_change(&mut self) -> Result<(std::fs::File, Vec<Token>)> {
        self.dir.check_writable()?;
        self.release();
        Ok((Tokens::of(&self.dir).lock()?, self.tokens()?))
    }

    fn record_change(&mut self, before: &[Token], change: AccessAsk) -> Result<()> {
        self.check_is_linked()?;
        if !self.policy()?.rules().records_access() {
            return Ok(());
        }
        self.resume_if_restored()?;
        self.bring_record_to(before)?;
        self.record_access(change)
    }

    fn bring_record_to(&mut self, working: &[Token]) -> Result<()> {
        let recorded = |ledger: &mut Self| ledger.session().map(|it| Weftlog::tokens(it.state()));
        let before = recorded(self)?;
        if before.len() == working.len() && working.iter().all(|it| before.contains(it)) {
            return Ok(());
        }
        self.resume_if_restored()?;
        let recorded = recorded(self)?;
        for gone in recorded.iter().filter(|it| !working.contains(it)) {
            self.record_access(AccessAsk::Revoke(TokenRevoked {
                name: gone.name.clone(),
                is_found: true,
            }))?;
        }
        let mut found = working.iter().filter(|it| !recorded.contains(it));
        found.try_for_each(|it| {
            self.record_access(AccessAsk::Create(TokenCreated::new(it.clone(), true).into()))
        })
    }

    fn record_access(&mut self, ask: AccessAsk) -> Result<()> {
        self.submit(ask.into())?.map(drop).map_err(Error::invalid)
    }
}
