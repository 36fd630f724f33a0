//! `concierge tick`: the bot with no model, for one turn or left running.

use std::time::Duration;

use crate::{
    cli::{
        App, Done,
        outbox::keep_running,
        output::{Output, PLAIN, note},
    },
    domains::{
        common::operations::Host,
        gate::{ANSWER_WAIT, QUIET_WAIT, operations::concierge::require_on},
    },
    service::{Bot, Report, Runner, ServiceSource},
};

/// How often a bot looks at an unchanged ledger: for a deadline, or for a new day's budget.
const IN_TURN_POLL: Duration = Duration::from_secs(1);
const IDLE_POLL: Duration = Duration::from_secs(30);

pub(super) fn run(app: &mut App, secs: Option<Duration>, follow: bool) -> Done {
    let effects = app.effects()?;
    let (stop, _hold) = app.stop_on_signal()?;
    let mut bot = Bot::new(Runner::new(&effects, stop.clone()), secs.unwrap_or(ANSWER_WAIT));
    if !follow {
        let ticked = bot.tick(app.service()?, secs.unwrap_or(QUIET_WAIT));
        let drained = bot.drain(app.service()?);
        let verdict = ticked?;
        drained?;
        if verdict.is_ok() || !app.globals.json {
            print_report(app.out(), &bot.report);
        }
        return Ok(verdict?);
    }
    require_on(app)?;
    let followed = keep_running(app, &stop, |app| {
        let seen = app.ledger()?.head()?;
        let refusal = bot.poll(app.service()?)?;
        print_news(app.out(), &mut bot);
        refusal.into_iter().for_each(|refusal| note(&refusal.to_string()));
        let limit = if bot.is_in_turn() { IN_TURN_POLL } else { IDLE_POLL };
        Ok(bot.runner.wait(app.service()?, seen, limit)?)
    });
    let stopped = followed.and_then(|()| Ok(bot.stop(app.service()?)?));
    let drained = bot.drain(app.service()?);
    print_news(app.out(), &mut bot);
    stopped.and(drained.map_err(Into::into))
}

fn print_news(out: &mut Output, bot: &mut Bot) {
    let report = std::mem::take(&mut bot.report);
    if report.turn.is_some() || report.heard > 0 || !report.said.is_empty() {
        print_report(out, &report);
        out.flush();
    }
}

fn print_report(out: &mut Output, report: &Report) {
    if out.is_json {
        return out.json(report);
    }
    report.turn.iter().for_each(|turn| out.line(format!("turn: {turn}")));
    report.said.iter().for_each(|line| out.paragraph(PLAIN, "said: ", line));
    report.relayed.iter().for_each(|command| out.line(format!("sent: {command}")));
    report.refused.iter().for_each(|code| out.line(format!("refused: {code}")));
}
