//! The tokens that a server accepts. They are kept only as hashes, in a file beside the log.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use serde::{Deserialize, Serialize};

use super::caller::{Caller, Role};
use crate::{
    Error, Result,
    engine::{
        id::{Sender, checked_name, is_plain_name},
        ledger::{Dir, LOCK_TIMEOUT},
    },
    system::files,
    time::{Timestamp, system_time},
};

const FILE: &str = "tokens.json";
const LOCK: &str = "tokens.lock";
/// Lets scanners, and weftlog's own masking, know a token when they see one.
const PREFIX: &str = "weftlog_";
pub(crate) const REVOKED: &str = "the token has been revoked, or has expired";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Token {
    pub name: String,
    pub role: Role,
    pub created_at: Timestamp,
    /// The only people whom it may act for. With none, it may act for anyone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<Sender>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<Sender>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Sender>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub topics: Vec<String>,
    /// By the system's clock.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// A token is 256 random bits, so a fast hash with no salt is enough.
    pub blake3: String,
}

/// What a new token is held to.
#[derive(Default)]
pub(crate) struct Limits {
    pub users: Vec<String>,
    pub person: Option<String>,
    pub owner: Option<String>,
    pub topics: Vec<String>,
    pub lasts_secs: Option<u32>,
}

/// The inode, length and change time of the file, or nothing if it is absent.
type Version = Option<(u64, u64, i64, i64)>;

#[derive(Debug)]
pub(crate) struct Tokens {
    dir: PathBuf,
    cached: Mutex<(Version, Vec<Token>)>,
}

/// A token that a call came with.
#[derive(Debug)]
pub(crate) struct Credential {
    tokens: Arc<Tokens>,
    hash: String,
    pub(super) expires: bool,
}

impl Credential {
    pub(super) fn check(&self) -> Result<()> {
        self.tokens.find(&self.hash)?.map(drop).ok_or_else(|| Error::Forbidden(REVOKED.into()))
    }
}

pub(crate) fn new_secret() -> Result<String> {
    Ok(format!("{PREFIX}{}", hex::encode(files::random::<32>()?)))
}

/// Comparing hashes shows nothing of a secret through timing.
pub(crate) fn digest(secret: &str) -> String {
    blake3::hash(secret.as_bytes()).to_hex().to_string()
}

impl Token {
    /// Gives the token, and its secret, which cannot be had again.
    pub(crate) fn new(
        role: Role,
        name: Option<&str>,
        Limits { users, person, owner, topics, lasts_secs }: Limits,
    ) -> Result<(Self, String)> {
        let flaws = [
            (role != Role::Writer && !topics.is_empty(), "only a writer's token has a --topic"),
            (
                role != Role::Agent && !users.is_empty(),
                "only an agent's token can be held to some users",
            ),
            (role != Role::Agent && owner.is_some(), "only an agent's token has an --owner"),
            (role == Role::Approver && person.is_none(), "an approver's token needs a --person"),
            (
                person.is_some() && ![Role::Approver, Role::Operator].contains(&role),
                "only an approver's or an operator's token has a --person",
            ),
        ];
        if let Some((_, flaw)) = flaws.iter().find(|(has_it, _)| *has_it) {
            return Err(Error::invalid(flaw));
        }
        let named =
            |field, name: Option<String>| name.map(|it| Sender::new(field, &it)).transpose();
        let (person, owner) = (named("person", person)?, named("owner", owner)?);
        let users = users.iter().map(|user| Sender::new("user", user)).collect::<Result<_>>()?;
        if name.is_some_and(|name| !is_plain_name(name)) {
            return Err(Error::invalid(
                "a token's name is up to 64 letters, digits, `_` and `-`, and does not start with `-`",
            ));
        }
        let secret = new_secret()?;
        let blake3 = digest(&secret);
        let name = name.map_or_else(|| format!("{role}-{}", &blake3[..6]), Into::into);
        let created_at = system_time()?;
        let expires_at = lasts_secs.map(|secs| created_at.plus_secs(secs));
        let topics = topics
            .iter()
            .map(|it| checked_name("topic", it).map(Into::into))
            .collect::<Result<_>>()?;
        Ok((
            Self { name, role, created_at, users, person, owner, topics, expires_at, blake3 },
            secret,
        ))
    }
}

/// Replaces the tokens of the ledger in `dir`.
pub(crate) fn publish(dir: &Path, tokens: &[Token]) -> Result<()> {
    files::replace_file(
        &dir.join(FILE),
        format!("{:#}\n", serde_json::json!(tokens)).as_bytes(),
        0o600,
    )
}

impl Tokens {
    pub(crate) fn of(dir: &Dir) -> Self {
        Self { dir: dir.path().into(), cached: Mutex::default() }
    }

    pub(crate) fn list(&self) -> Result<Vec<Token>> {
        let path = self.dir.join(FILE);
        let Some(bytes) = files::read_if_present(&path)? else { return Ok(Vec::new()) };
        serde_json::from_slice(&bytes)
            .map_err(|cause| Error::damaged(format!("{}: {cause}", path.display())))
    }

    pub(crate) fn caller(self: &Arc<Self>, secret: &str) -> Result<Option<Caller>> {
        Ok(self.find(&digest(secret))?.map(
            |Token { name, role, users, person, owner, topics, expires_at, blake3, .. }| {
                let credential = Some(Arc::new(Credential {
                    tokens: Arc::clone(self),
                    hash: blake3,
                    expires: expires_at.is_some(),
                }));
                Caller { users, person, owner, topics, credential, ..Caller::token(name, role) }
            },
        ))
    }

    /// Looks at the file each time, so that a revocation holds at once.
    fn find(&self, hash: &str) -> Result<Option<Token>> {
        let stat = fs::metadata(self.dir.join(FILE)).ok();
        let version = stat.map(|it| (it.ino(), it.len(), it.ctime(), it.ctime_nsec()));
        let mut cached = self.cached.lock().unwrap_or_else(PoisonError::into_inner);
        if cached.0 != version {
            *cached = (version, self.list()?);
        }
        let found = cached.1.iter().find(|token| token.blake3 == hash);
        let now = found.and_then(|it| it.expires_at).map(|_| system_time()).transpose()?;
        Ok(found.filter(|it| now <= it.expires_at).cloned())
    }

    /// Lets one process at a time change them. It comes before the ledger's lock.
    pub(crate) fn lock(&self) -> Result<fs::File> {
        files::lock_file(&self.dir.join(LOCK), LOCK_TIMEOUT)
    }
}
