//! Ledgers that several hosts share: opening one, making one, and moving a local one there.

use std::{path::Path, time::Duration};

use crate::{
    Error, Result,
    adapters::{
        postgres::{self, PostgresLeases, PostgresLog, Target, Upload},
        room,
    },
    domains::{
        common::{Ledger, Weftlog},
        requests::Finding,
    },
    engine::{Address, Dir, Leases, Progress, Seq, SharedLog, Upstream},
    system::files::private_temp_dir,
};

const UPLOAD_EVENTS_MAX: usize = 4096;
const UPLOAD_BYTES_MAX: usize = 4 << 20;

/// Opens a ledger's directory. A copy of a shared log is linked to that, and brought up to date if it can be.
pub(crate) fn open_ledger(path: &Path, lock_timeout: Duration) -> Result<Ledger> {
    let mut ledger = Ledger::open(path)?;
    ledger.set_lock_timeout(lock_timeout);
    if let Some(address) = ledger.dir.address()? {
        let target = Target::parse(&address.url)?;
        link(&mut ledger, &address, target);
        ledger.head()?;
    }
    // Before anything is read, so that no text is shown which was erased elsewhere.
    ledger.purge_if_due().map(|()| ledger)
}

fn link(ledger: &mut Ledger, address: &Address, target: Target) {
    // Those who wait for the store behind a call must not run out of time with it.
    let (dir, limit) = (ledger.dir.path().to_owned(), ledger.lock_timeout / 2);
    let leases = Leases::new(
        PostgresLeases::new(target.clone(), address.host(&ledger.dir), limit),
        dir.clone(),
    );
    ledger.follow(Upstream::new(PostgresLog::new(target, limit), Some(leases), dir));
}

/// Makes `path` a copy of the ledger in a database. If there is none, `create` first makes one, in the
/// directory that it is given. Gives the head, and whether that happened.
pub(crate) fn create_or_join(
    path: &Path,
    target: &Target,
    (limit, progress): (Duration, &Progress),
    create: impl FnOnce(&Path) -> Result<Ledger>,
) -> Result<(Seq, bool)> {
    Dir::check_is_vacant(path)?;
    let upload = Upload::begin(target)?;
    let is_new = upload.is_some();
    if let Some(mut upload) = upload {
        let scratch = private_temp_dir()?;
        fill(&mut upload, &mut create(scratch.path())?, &[])?;
        upload.commit()?;
    }
    let log = || PostgresLog::<Weftlog>::new(target.clone(), limit);
    let (own, address) = (log(), Address::new(target.url.clone())?);
    let upstream = Upstream::new(log(), None, path.into());
    let head = Ledger::join(path, (&address, own.charter()?), &upstream, progress, |key| {
        own.add_verifier_key(key)
    })?;
    Ok((head, is_new))
}

/// Moves a ledger into an empty database. For one that is a copy already, it can also give the log's new
/// address. `ledger` is not linked to any log. Gives the head, and whether the database was empty.
pub(crate) fn share(mut ledger: Ledger, target: &Target) -> Result<(Seq, bool)> {
    ledger.dir.check_writable()?;
    let (address, is_copy) = (Address::new(target.url.clone())?, ledger.label()?.is_copy);
    let upload = Upload::begin(target)?;
    let is_new = upload.is_some();
    let head = match upload {
        Some(mut upload) => {
            let _tokens = (!is_copy).then(|| ledger.record_tokens_for_sharing()).transpose()?;
            let keys = ledger.verifier_keys()?;
            let head = fill(&mut upload, &mut ledger, &keys)?;
            ledger.become_copy(&address, || upload.commit()).map(|()| head)?
        }
        None => {
            let (mut log, head) = (
                PostgresLog::<Weftlog>::new(target.clone(), ledger.lock_timeout),
                ledger.session()?.head(),
            );
            if !is_copy || log.news(head, false)?.hash_there != Some(head.hash) {
                return Err(Error::invalid(
                    "that database already holds a ledger, and this directory is no copy of it, or has forked from it; use an empty \
                     database, or join that one in a new directory with `weftlog init --shared URL`",
                ));
            }
            let key = ledger.verifier_key()?;
            ledger.become_copy(&address, || log.add_verifier_key(&key)).map(|()| head.seq)?
        }
    };
    link(&mut ledger, &address, target.clone());
    // Else a host that joins could read a room with no bookmark, or raise old alerts again.
    let files = room::bookmark_paths(ledger.dir.path())
        .into_iter()
        .chain([super::effects::alerts_path(&ledger)]);
    for (leases, path) in ledger.leases().iter().cycle().zip(files.filter(|path| path.exists())) {
        leases.hold_file(&path, || ledger.check_cancelled())?;
    }
    Ok((head, is_new))
}

/// It leaves the ledger held, so that the head stays the last event.
fn fill(upload: &mut Upload, ledger: &mut Ledger, verifier_keys: &[String]) -> Result<Seq> {
    upload.set_charter(&ledger.charter()?, verifier_keys)?;
    let (mut batch, mut bytes) = (Vec::new(), 0);
    let (head, progress) =
        (ledger.head()?, std::mem::replace(&mut ledger.progress, Box::new(|_, _| ())));
    ledger.session()?.each_from(Seq(1), |record| {
        bytes += record.raw.len()
            + record.texts.iter().flatten().map(|it| it.words.len()).sum::<usize>();
        batch.push(record.clone());
        if batch.len() == UPLOAD_EVENTS_MAX || bytes > UPLOAD_BYTES_MAX || record.seq() == head {
            upload.push(&std::mem::take(&mut batch))?;
            bytes = 0;
            progress(record.seq().0, Some(head.0));
        }
        Ok(true)
    })?;
    Ok(head)
}

/// For `doctor`.
pub(super) fn diagnose(ledger: &mut Ledger) -> Result<Vec<Finding>> {
    let Some(address) = ledger.dir.address()? else { return Ok(Vec::new()) };
    let found = ledger
        .catch_up()
        .and_then(|()| postgres::inspect(Target::parse(&address.url)?, ledger.lock_timeout));
    Ok(found.unwrap_or_else(|cause| vec![Finding::Problem(cause.to_string())]))
}
