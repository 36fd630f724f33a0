//! `init --starter`: a ledger with a commented policy, and that policy as a file to edit.

use std::{
    fs::{self, File},
    io::Write,
};

use serde_json::json;

use super::{App, Done, setup};
use crate::{
    Error,
    domains::{common::operations::Host, policy::Policy},
    engine::Clock,
    error::Doing,
    system::user::system_user,
};

const FILE: &str = "weftlog-policy.toml";

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Starter {
    CodingAgent,
}

/// The policy's text, with these approvers, which keeps agents out of the ledger at `ledger`.
pub(crate) fn coding_agent_policy(people: &[String], ledger: &str) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let tables: Vec<String> =
        people.iter().map(|name| format!("[people.{}]", quoted(name))).collect();
    let mut paths = vec![quoted(".weftlog")];
    paths.extend((!ledger.ends_with(".weftlog")).then(|| quoted(ledger)));
    include_str!("coding-agent.toml")
        .replace("{people}", &tables.join("\n"))
        .replace("{ledger}", &paths.join(", "))
}

impl Starter {
    pub(super) fn init(self, app: &mut App, mut people: Vec<String>, clock: Clock) -> Done {
        let Self::CodingAgent = self;
        people.is_empty().then(|| people.push(system_user().replace(' ', "-")));
        let ledger = std::path::absolute(app.new_path()).doing("find the working directory")?;
        let text = coding_agent_policy(&people, &ledger.display().to_string());
        let policy: Policy = text.parse()?;

        let file = app.new_path().with_file_name(FILE);
        if fs::read(&file).is_ok_and(|old| old != text.as_bytes()) {
            return Err(Error::invalid(format!(
                "{} exists; start from it with --policy, or move it",
                file.display()
            ))
            .into());
        }
        let path = setup::create(app, &policy, clock)?;
        File::create(&file)
            .and_then(|mut it| it.write_all(text.as_bytes()))
            .doing(format_args!("write {}", file.display()))?;
        let (head, path, file) =
            (app.ledger()?.head()?, path.display().to_string(), file.display().to_string());
        app.out().answer(
            &json!({"ok": true, "ledger": path, "head": head, "policy": file}),
            format!(
                "Made a ledger at {path}, with the policy in {file}. Its approvers: {}.",
                people.join(", ")
            ),
        );
        Ok(())
    }
}
