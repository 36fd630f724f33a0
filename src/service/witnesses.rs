//! Getting a checkpoint cosigned. The ledger is free while any witness is called.

use std::{sync::mpsc, thread, time::Duration};

use super::Config;
use crate::{
    Error, Result,
    adapters::witness::{Reply, WitnessSettings},
    domains::{
        audit::proving::{WitnessAnswer, Witnessed},
        common::Ledger,
    },
    engine::WitnessKey,
    error::Doing,
};

/// Each time a witness turns out to have seen another size, it is asked again.
const ROUNDS_MAX: usize = 6;
const CANCEL_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Witnesses(Vec<Witness>);

struct Witness {
    settings: WitnessSettings,
    key: WitnessKey,
    /// How many events it has seen, as far as is known.
    size: u64,
}

impl Witness {
    fn answer(&self, refused: bool, cause: Option<String>) -> WitnessAnswer {
        let (name, verb) = (
            self.key.name.clone(),
            if refused { "refused the checkpoint" } else { "cannot be reached" },
        );
        let problem = cause.map(|cause| format!("the witness {name} {verb}: {cause}"));
        WitnessAnswer { name, cosigned: problem.is_none(), refused, problem }
    }
}

impl Witnesses {
    pub(crate) fn of(config: Option<&Config>) -> Result<Self> {
        let witness = |it: &WitnessSettings| {
            Ok(Witness { key: it.checked_key()?, settings: it.clone(), size: 0 })
        };
        let all =
            config.iter().flat_map(|it| &it.witnesses).map(witness).collect::<Result<Vec<_>>>()?;
        if all.is_empty() {
            return Err(Error::invalid(
                "there are no `[[witnesses]]` in the configuration; see --config",
            ));
        }
        Ok(Self(all))
    }

    pub(crate) fn cosign(&mut self, ledger: &mut Ledger) -> Result<Witnessed> {
        let (mut signed, mut lines) = (ledger.checkpoint()?, String::new());
        let mut answers: Vec<Option<WitnessAnswer>> = vec![None; self.0.len()];
        for _ in 0..ROUNDS_MAX {
            if self.0.iter().any(|it| it.size > signed.size) {
                // Another process or host may have had a later one cosigned meanwhile.
                let _ = ledger.catch_up();
                let later = ledger.checkpoint()?;
                if later.size > signed.size {
                    (signed, lines, answers) = (later, String::new(), vec![None; self.0.len()]);
                }
            }
            let (sender, replies) = mpsc::channel();
            for (index, witness) in self.0.iter_mut().enumerate() {
                if answers[index].is_none() && witness.size > signed.size {
                    let cause = format!(
                        "it has cosigned {} events and this log has {}, so the log was cut or has forked",
                        witness.size, signed.size
                    );
                    (answers[index], witness.size) = (Some(witness.answer(true, Some(cause))), 0);
                } else if answers[index].is_none() {
                    let (body, settings, sender) = (
                        ledger.witness_request(witness.size, &signed)?,
                        witness.settings.clone(),
                        sender.clone(),
                    );
                    thread::Builder::new()
                        .spawn(move || sender.send((index, settings.add_checkpoint(&body))))
                        .doing("start a thread")?;
                }
            }
            drop(sender);
            ledger.release();
            loop {
                let (index, reply) = match replies.recv_timeout(CANCEL_POLL) {
                    Ok(reply) => reply,
                    Err(mpsc::RecvTimeoutError::Timeout) => {
                        ledger.check_cancelled()?;
                        continue;
                    }
                    Err(mpsc::RecvTimeoutError::Disconnected) => break,
                };
                let witness = &mut self.0[index];
                answers[index] = match reply {
                    Reply::Signed(ref text)
                        if let Some((line, _)) = witness.key.find_cosignature(&signed, text) =>
                    {
                        (lines, witness.size) = (format!("{lines}{line}\n"), signed.size);
                        Some(witness.answer(false, None))
                    }
                    Reply::Signed(_) => Some(witness.answer(
                        true,
                        Some("its cosignature does not hold under the configured key".into()),
                    )),
                    Reply::HasSeen(size) => {
                        witness.size = size;
                        None
                    }
                    Reply::Refused(cause) => Some(witness.answer(true, Some(cause))),
                    Reply::Unreachable(cause) => Some(witness.answer(false, Some(cause))),
                };
            }
        }
        signed.note += &lines;
        if !lines.is_empty() && ledger.dir.check_writable().is_ok() {
            ledger.keep_cosigned(&signed)?;
        }
        let unsettled = |witness: &Witness| {
            witness.answer(false, Some("the size that it has seen keeps changing".into()))
        };
        let answers = answers
            .into_iter()
            .zip(&self.0)
            .map(|(answer, witness)| answer.unwrap_or_else(|| unsettled(witness)));
        Ok(Witnessed { signed, answers: answers.collect() })
    }
}
