//! A scratch directory in which to run `weftlog`.

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
};

use serde_json::Value;
use tempfile::TempDir;

pub struct Bench {
    dir: TempDir,
    /// `WEFTLOG_NOW`, if the ledger has a manual clock.
    pub now: Option<String>,
}

/// What one call did.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        let ran = Self {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(!ran.stderr.contains("panicked"), "{ran:?}");
        ran
    }
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

impl Bench {
    /// With no ledger in it.
    pub fn empty() -> Self {
        Self { dir: tempfile::tempdir().unwrap(), now: None }
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.dir().join(name);
        fs::write(&path, contents).unwrap();
        path
    }

    /// `line` is split as a shell would split it, and leaves out the word `weftlog`.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weftlog"));
        command.args(shlex::split(line).unwrap_or_else(|| panic!("bad quoting: {line}")));
        command.current_dir(self.dir()).env("HOME", self.dir()).stdin(Stdio::null());
        for name in [
            "WEFTLOG_LEDGER",
            "WEFTLOG_CONFIG",
            "WEFTLOG_NOW",
            "WEFTLOG_LOCK_TIMEOUT",
            "WEFTLOG_URL",
            "WEFTLOG_TOKEN",
            "WEFTLOG_TOKEN_FILE",
            "CLICOLOR_FORCE",
        ] {
            command.env_remove(name);
        }
        command.envs(self.now.iter().map(|now| ("WEFTLOG_NOW", now)));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn run_with_input(&self, line: &str, input: &[u8]) -> Ran {
        let mut command = self.command(line);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // The command may rightly stop reading early.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    /// Runs a command that has to succeed.
    pub fn ok(&self, line: &str) -> Ran {
        let ran = self.run(line);
        assert_eq!(ran.code, 0, "{line}: {ran:?}");
        ran
    }
}
