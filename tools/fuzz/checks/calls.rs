//! What an agent sends.

use std::sync::LazyLock;

use clap::ValueEnum;
use serde_json::Value;

use super::{Answer, invalid};
use crate::{
    adapters::hooks::{self, CodingAgent, HookEvent},
    cli::starter::coding_agent_policy,
    domains::{
        policy::Policy,
        requests::{Asker, CallText, NewCall},
    },
    server::mcp::wrap::message::{self, FromClient, Response},
    text::{escape::is_hidden, shell},
};

pub(crate) fn shell_line(input: &[u8]) -> Answer {
    let text = String::from_utf8_lossy(input);
    let line = shell::read(&text);
    let after = shell::read(&format!("rm -rf x\n{text}"));
    assert!(after.has("rm -rf") || after.is_opaque(), "a later line hides a command");
    if line.is_understood() {
        assert!(!line.is_opaque() && !line.commands().is_empty());
        let before = shell::read(&format!("{text}\n\nrm -rf x"));
        assert!(before.has("rm -rf") || before.is_opaque(), "an earlier line hides a command");
        // Another lexer has to find the same words, wherever it knows the syntax.
        if !text.contains(['&', '|', ';', '<', '>', '\n']) {
            assert_eq!(line.commands(), [shlex::split(&text).unwrap()]);
        }
    }
    Ok(format!("{} {} {}", line.is_understood(), line.is_opaque(), line.has("rm")))
}

/// From a hook's input to the reading of its call, and what an approver would see of it.
pub(crate) fn hook_payload(input: &[u8]) -> Answer {
    static POLICY: LazyLock<Policy> =
        LazyLock::new(|| coding_agent_policy(&["ada".into()], ".weftlog").parse().unwrap());
    let read = |agent: &CodingAgent| -> Answer {
        let (name, args, session, reason) = match hooks::read(*agent, input).map_err(invalid)? {
            HookEvent::Before { name, args, session, reason, .. } => (name, args, session, reason),
            HookEvent::After { result, .. } => return Ok(format!("{result:?}")),
        };
        let asker = Asker::Agent { name: agent.to_string(), owner: None };
        let call = NewCall {
            name,
            is_tool: true,
            asker,
            session,
            args,
            reason,
            resumes: None,
            call_id: None,
        };
        let read = call.read(&POLICY).map_err(invalid)?;
        let logged = CallText { args: Some(read.masked.parse().unwrap()), reason: None };
        assert!(
            !logged.shown(&call.name, true).contains(is_hidden),
            "an approver would miss something"
        );
        Ok(format!("{:?}", read.reading.fits))
    };
    // `Ok` sorts first.
    CodingAgent::value_variants().iter().map(read).min().unwrap()
}

pub(crate) fn mcp_line(input: &[u8]) -> Answer {
    if let Some(response) = Response::parse(input) {
        response.awaited_state();
        response.outcome();
    }
    let sent = || serde_json::from_slice::<Value>(input).expect("what is passed on is JSON");
    match message::from_client(input) {
        FromClient::Refused(answer) => Err(answer["error"]["message"].as_str().unwrap().into()),
        FromClient::Call(call) => {
            let (params, judged) = (&sent()["params"], call.arguments.parse::<Value>().unwrap());
            assert_eq!(params["name"], call.tool);
            assert!(
                judged == params["arguments"]
                    || params["arguments"].is_null() && call.arguments == "{}"
            );
            Ok("call".into())
        }
        FromClient::Cancel(_) | FromClient::Other => {
            let sent = sent();
            let mut messages = sent.as_array().into_iter().flatten().chain([&sent]);
            assert!(messages.all(|it| it["method"] != "tools/call"), "a call passes unjudged");
            Ok("other".into())
        }
    }
}
