//! The local configuration: which programs run on this machine, and where the room is.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    Error, Result,
    adapters::{
        import::read_text,
        loom::{self, LoomSettings},
        room::{NamedRoom, RoomSettings, check_rooms},
        witness::WitnessSettings,
    },
    domains::gate::{Room, Verb},
};

const DEFAULT_LANE: &str = "default";
const LANE_BYTES_MAX: usize = 64;

/// weftlog's local configuration. Programs run in its directory.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Config {
    /// The program that runs each verb or declared action, by its name.
    #[serde(default)]
    pub programs: BTreeMap<String, Program>,
    /// The program of each of the front desk's handlers, by its name.
    #[serde(default)]
    pub handlers: BTreeMap<String, Handler>,
    /// A program and its arguments, in which `{kind}` and `{message}` are replaced.
    pub on_alert: Option<Vec<String>>,
    /// The most alerts of one kind in an hour.
    #[serde(default = "default_alerts_per_hour")]
    pub alerts_per_hour: u32,
    pub room: Option<RoomSettings>,
    /// Several rooms, in place of `room`. What names no room goes to the first.
    #[serde(default)]
    pub rooms: Vec<NamedRoom>,
    pub loom: Option<LoomSettings>,
    /// Those who cosign checkpoints.
    #[serde(default)]
    pub witnesses: Vec<WitnessSettings>,
    /// The least time between two checkpoints that `serve` has cosigned.
    #[serde(default = "default_witness_every_secs")]
    pub witness_every_secs: u32,
    #[serde(skip)]
    pub path: PathBuf,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Program {
    /// A program and its arguments, in which `{arg}` or each parameter's `{NAME}` is replaced. There is no shell.
    pub run: Vec<String>,
    /// After this long, it and its children get SIGTERM, and the command has timed out.
    #[serde(default = "default_timeout_secs")]
    pub timeout_secs: u32,
    /// How long it has from SIGTERM to SIGKILL.
    #[serde(default = "default_grace_secs")]
    pub grace_secs: u32,
    /// The programs of one lane run one at a time. Lanes run side by side.
    #[serde(default = "default_lane")]
    pub lane: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Handler {
    /// A program and its arguments. There is no shell; the request is in `WEFTLOG_REQUEST`.
    pub run: Vec<String>,
    /// After this long, it and its children are killed and the attempt has failed.
    #[serde(default = "default_timeout_secs")]
    pub timeout_secs: u32,
    /// Whether it may run up to twice more after an error that may pass.
    #[serde(default)]
    pub safe_to_repeat: bool,
}

fn default_alerts_per_hour() -> u32 {
    10
}

fn default_witness_every_secs() -> u32 {
    5
}

fn default_timeout_secs() -> u32 {
    600
}

fn default_grace_secs() -> u32 {
    10
}

fn default_lane() -> String {
    DEFAULT_LANE.into()
}

impl Config {
    pub(crate) fn load(path: &Path) -> Result<Self> {
        let text = read_text(path)?;
        let parsed = toml::from_str::<Self>(&text)
            .map_err(|cause| Error::invalid(cause.to_string().trim_end()));
        let config =
            parsed.and_then(Self::checked).map_err(|cause| cause.within(path.display()))?;
        let mut config =
            Self { path: std::path::absolute(path).map_err(Error::invalid)?, ..config };
        let dir = config.dir().to_owned();
        config.loom.iter_mut().for_each(|loom| loom.anchor(&dir));
        Ok(config)
    }

    fn checked(self) -> Result<Self> {
        for (name, program) in &self.programs {
            match name.parse::<Verb>() {
                Ok(Verb::Status) => {
                    return Err(Error::invalid(
                        "`programs.status`: the daemon answers `status` itself",
                    ));
                }
                Ok(verb) if verb.name() == name => {
                    check_argv(&format!("programs.{name}.run"), &program.run)?
                }
                _ => {
                    return Err(Error::invalid(format!(
                        "`programs.{name}`: no command can have that name"
                    )));
                }
            }
            // It becomes part of a file's name.
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            let lane = &program.lane;
            if !(1..=LANE_BYTES_MAX).contains(&lane.len()) || !lane.bytes().all(is_plain) {
                return Err(Error::invalid(format!(
                    "`programs.{name}.lane` has to be 1 to {LANE_BYTES_MAX} letters, digits, `-` or `_`"
                )));
            }
            if program.timeout_secs == 0 {
                return Err(Error::invalid(format!(
                    "`programs.{name}.timeout_secs` has to be at least 1"
                )));
            }
        }
        self.handlers.iter().try_for_each(|(name, handler)| self.check_handler(name, handler))?;
        self.on_alert.as_deref().map(|argv| check_argv("on_alert", argv)).transpose()?;
        self.room.as_ref().map(RoomSettings::check).transpose()?;
        if self.room.is_some() && !self.rooms.is_empty() {
            return Err(Error::invalid("give `[room]` or `[[rooms]]`, not both"));
        }
        check_rooms(&self.rooms)?;
        self.witnesses.iter().try_for_each(|it| it.checked_key().map(drop))?;
        Ok(self)
    }

    fn check_handler(&self, name: &str, Handler { run, timeout_secs, .. }: &Handler) -> Result<()> {
        check_argv(&format!("handlers.{name}.run"), run)?;
        if *timeout_secs == 0 {
            let cause = format!("`handlers.{name}.timeout_secs` has to be at least 1");
            return Err(Error::Invalid(cause));
        }
        let is_run = |program: &Program| {
            let mut pairs = program.run.iter().zip(run);
            program.run.len() == run.len()
                && pairs
                    .all(|(own, word)| own == word || own.starts_with('{') && own.ends_with('}'))
        };
        match self.programs.iter().find(|(_, program)| is_run(program)) {
            Some((command, _)) => Err(Error::invalid(format!(
                "`handlers.{name}.run` is the program of `{command}`, which only the gate may run"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn has_a_room(&self) -> bool {
        self.each_room().next().is_some()
    }

    /// Each room, with its name if it is one of several.
    pub(crate) fn each_room(&self) -> impl Iterator<Item = (Option<Room>, &RoomSettings)> {
        let named = self.rooms.iter().map(|it| (Some(Room::normalised(&it.name)), &it.settings));
        self.room.iter().map(|it| (None, it)).chain(named)
    }

    /// None if nothing here runs that verb.
    pub(super) fn lane_of(&self, verb: &Verb) -> Option<&str> {
        let goes_to_loom = self.loom_socket().is_some() && loom::VERBS.contains(verb);
        let own = self.programs.get(verb.name()).map(|program| program.lane.as_str());
        own.or(goes_to_loom.then_some(DEFAULT_LANE))
    }

    pub(super) fn verbs_in(&self, lane: &str) -> Vec<Verb> {
        let named = self.programs.keys().filter_map(|name| name.parse().ok());
        named.chain(loom::VERBS).filter(|verb| self.lane_of(verb) == Some(lane)).collect()
    }

    pub(super) fn loom_socket(&self) -> Option<&Path> {
        self.loom.as_ref()?.socket.as_deref()
    }

    pub(crate) fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("/"))
    }
}

fn check_argv(key: &str, argv: &[String]) -> Result<()> {
    match argv.first() {
        Some(program) if program.contains('{') => {
            Err(Error::invalid(format!("`{key}`: the program itself cannot hold a placeholder")))
        }
        Some(program) if !program.is_empty() => Ok(()),
        _ => Err(Error::invalid(format!("`{key}` has to start with a program"))),
    }
}
