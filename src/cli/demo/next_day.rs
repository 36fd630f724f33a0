//! The morning after, which is recorded and not printed. It leaves delegations, a card and mail
//! to look at, and most of a day's budget to try things on.

use super::{ALICE, BOB, Day};
use crate::{
    Error, Result,
    domains::{
        common::{Receipt, Request},
        delegation::{DelegationAsk, DelegationId, Mode, Ruling},
        gate::{GateAsk, Topic},
        mail::{Address, Due, MailAsk, MailFact, MailId, ProfileEdit, Response, RunEnd},
    },
    engine::Seq,
};

impl Day {
    pub(super) fn play_next_day(&mut self) -> Result<()> {
        self.midnight = self.midnight.plus_secs(24 * 3600);
        self.scene(9, "Agents write to each other")?;
        self.exchange_mail()?;
        self.scene(10, "Routine work")?;
        self.dispatch_and_narrate()?;
        self.scene(11, "Operators delegate")?;
        self.delegate()
    }

    fn dispatch_and_narrate(&mut self) -> Result<()> {
        let ask = self.ask("t6", BOB, "dispatch #78")?;
        self.submit(Request::echo("dispatch", Some("78")))?;
        let yes = self.speak(ALICE, "yes #78")?;
        self.listen()?;
        self.relay("dispatch", "78", ask, Some(yes))?;
        self.execute("started sweep-issue-78-1")?;
        self.submit(GateAsk::Narrate(Topic::Digest).into()).map(drop)
    }

    fn delegate(&mut self) -> Result<()> {
        let id = DelegationId(self.ledger.head()?.next());
        self.speak(ALICE, "@loom_concierge From now on you may draft specifications.")?;
        let ruling = Ruling::Commit { mode: Mode::PerAction, scope: "billing".into() };
        self.must(DelegationAsk::Rule { id, by: ALICE.into(), ruling })?;
        self.speak(BOB, "@loom_concierge You can start renders from now on.")?;
        let authorize = DelegationAsk::Authorize {
            capability: "produce_specification".into(),
            scope: "billing".into(),
            action: "draft the specification for partial refunds".into(),
            card: None,
        };
        self.submit(authorize.into()).map(drop)
    }

    fn exchange_mail(&mut self) -> Result<()> {
        for name in ["planner", "builder", "reviewer"] {
            let edit = ProfileEdit::default();
            self.mail(MailFact::EditAgent { agent: name.parse()?, is_new: true, edit }, &[])?;
        }
        let question = ["The proxy needs it before the release.", "Which port does billing use?"];
        let asked = self.request("planner", "builder", None, question)?;
        self.mail(MailFact::Next { agent: "builder".parse()? }, &[])?;
        let (from, address) = ("builder".parse()?, Address::ReplyTo(asked));
        let reply = MailFact::Send { from, address, response: Response::None, due: None };
        self.mail(reply, &["8443, behind the internal load balancer."])?;
        self.end_run("builder")?;
        self.mail(MailFact::Next { agent: "planner".parse()? }, &[])?;
        self.end_run("planner")?;
        let review = ["It changes how retries are counted.", "Review the fix for issue 42"];
        self.request("builder", "reviewer", Some(Due::InSecs(1800)), review).map(drop)
    }

    fn request(
        &mut self,
        from: &str,
        to: &str,
        due: Option<Due>,
        texts: [&str; 2],
    ) -> Result<MailId> {
        let (from, address) = (from.parse()?, Address::To(to.parse()?));
        let fact = MailFact::Send { from, address, response: Response::Required, due };
        self.mail(fact, &texts).map(MailId)
    }

    fn end_run(&mut self, agent: &str) -> Result<Seq> {
        let (agent, result) = (agent.parse()?, RunEnd::Completed);
        self.mail(MailFact::EndRun { agent, run: None, result, undelivered: false }, &[])
    }

    /// Gives the input's number.
    fn mail(&mut self, fact: MailFact, texts: &[&str]) -> Result<Seq> {
        let seq = self.ledger.head()?.next();
        let texts = texts.iter().map(ToString::to_string).collect();
        self.must(MailAsk { fact, texts, key: None }).map(|_| seq)
    }

    /// Nothing is printed here, so a refusal would otherwise pass unnoticed.
    fn must(&mut self, ask: impl Into<Request>) -> Result<Receipt> {
        self.submit(ask.into())?
            .ok_or_else(|| Error::invalid("the gate refused a step of the demo"))
    }
}
