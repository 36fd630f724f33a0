//! `request`.

mod trial;
mod watch;

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde_json::{Value, json};

use super::{
    App, Done,
    output::{BOLD, Output, PLAIN, plain},
};
use crate::{
    adapters::import::read_text,
    domains::{
        common::{
            describe,
            operations::{JsonText, Operation},
        },
        requests::operations::{
            Approve, Asked, Changed, Deny, ListActions, ListRequests, ReportDone, RequestAction,
            RequestTool, ShowRequest, WithdrawRequest,
        },
    },
};

/// Ask for an action or a tool call, and approve or deny what others ask for
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog request action deploy --param service=api --param version=v1.4.2 --param env=prod --by alice
  weftlog request tool shell --args '{\"command\":\"make clean\"}' --agent helper --wait 300
  weftlog request approve req-12 --by bob
  weftlog request list --state pending")]
pub(super) enum RequestCommand {
    Tool(Tool),
    Action(RequestAction),
    Approve(Approve),
    Deny(Deny),
    Withdraw(WithdrawRequest),
    Done(ReportDone),
    List(ListRequests),
    Show(ShowRequest),
    Actions(ListActions),
    Watch(watch::Watch),
    Try(trial::Try),
}

#[derive(Args)]
pub(super) struct Tool {
    #[command(flatten)]
    operation: RequestTool,
    /// Take the arguments from a file; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "args")]
    args_file: Option<PathBuf>,
}

impl RequestCommand {
    pub(super) fn run(self, app: &mut App) -> Done {
        match self {
            Self::Tool(Tool { mut operation, args_file }) => {
                operation.args = args_file
                    .map(|path| read_text(&path))
                    .transpose()?
                    .map(JsonText)
                    .or(operation.args);
                app.use_room()?;
                let asked = operation.run(app).map(|it| print_asked(app.out(), &it));
                // The caller acts as soon as this exits, so it waits for no other command's program.
                app.tell_the_room();
                Ok(asked?)
            }
            Self::Action(it) => {
                app.with_effects(|app| Ok(it.run(app).map(|it| print_asked(app.out(), &it))?))
            }
            Self::Approve(it) => app.with_effects(|app| change(app, it)),
            Self::Deny(it) => change(app, it).map(|()| app.tell_the_room()),
            Self::Withdraw(it) => change(app, it).map(|()| app.tell_the_room()),
            Self::Done(it) => change(app, it).map(|()| app.tell_the_room()),
            Self::List(it) => {
                let (views, out) = (it.run(app)?, app.out());
                let row = |view| {
                    let mut row = json!(view);
                    row["approvers"] = names(&row["approvers"]).into();
                    row
                };
                match out.is_json {
                    true => out.json(&views),
                    false => out.records(
                        &views.iter().map(row).collect::<Vec<_>>(),
                        &["id", "state", "asker", "approvers", "call"],
                    ),
                }
                Ok(())
            }
            Self::Show(it) => {
                let (view, out) = (it.run(app)?, app.out());
                if out.is_json {
                    out.json(&view)
                } else {
                    print_request(out, &json!(view))
                }
                Ok(())
            }
            Self::Actions(it) => {
                Ok(it.run(app).map(|it| app.out().records(&it, &["name", "takes"]))?)
            }
            Self::Watch(it) => it.run(app),
            Self::Try(it) => it.run(app),
        }
    }
}

fn print_asked(out: &mut Output, asked: &Asked) {
    let Asked { request, state, observed, .. } = asked;
    out.answer(
        asked,
        match observed {
            Some(verdict) => {
                format!("{request} may go ahead. It is only observed; the verdict is {verdict}.")
            }
            None if state.is_open() => format!("{request} is {state}."),
            None => format!("{request} may go ahead."),
        },
    );
}

fn change(app: &mut App, operation: impl Operation<Reply = Changed>) -> Done {
    let (changed, out) = (operation.run(app)?, app.out());
    out.answer(&changed, format!("{} is {}.", changed.request, changed.state));
    if !out.is_json {
        changed
            .outcomes
            .iter()
            .for_each(|row| out.line(format!("  {}: {}", row.kind(), describe::event(row))));
    }
    Ok(())
}

fn names(list: &Value) -> String {
    list.as_array().into_iter().flatten().map(plain).collect::<Vec<_>>().join(", ")
}

/// `view` is the JSON of `request show`, which may have come from a server.
fn print_request(out: &mut Output, view: &Value) {
    let text = |name: &str| plain(&view[name]);
    out.styled(BOLD, format!("{} is {}", text("id"), text("state")));
    let is_agent = view["is_from_agent"] == true;
    let needs = view["needs"].as_array().into_iter().flatten().map(|need| {
        let room = need["room"].as_str().map(|it| format!(", said in {it}")).unwrap_or_default();
        let rule = need["rule"].as_str().map(|it| format!(" (rule `{it}`)")).unwrap_or_default();
        // A looser policy approves nothing by itself.
        let count = if need["missing"] == 0 {
            "a fresh yes from one".into()
        } else {
            format!("{} more", need["missing"])
        };
        format!("{count} of: {}{room}{rule}", names(&need["from"]))
    });
    let rows = [
        ("call", text("call")),
        (
            "masked",
            if view["masked"] == true {
                "what looks like a secret is not shown".into()
            } else {
                String::new()
            },
        ),
        ("asker", format!("{}{}", if is_agent { "the agent " } else { "" }, text("asker"))),
        ("owner", text("owner")),
        (if is_agent { "agent's reason" } else { "reason" }, text("reason")),
        ("rules", names(&view["rules"])),
        (
            "break-glass",
            if view["breaks_glass"] == true {
                "the asker overrides a rule that denies it".into()
            } else {
                String::new()
            },
        ),
        ("approved by", names(&view["approvers"])),
        ("needs", needs.collect::<Vec<_>>().join("\n")),
        ("asked at", text("asked_at")),
        ("expires at", text("expires_at")),
        ("ending", text("ending")),
        ("their reason", text("ending_reason")),
        ("result", text("result")),
    ];
    for (label, value) in rows.iter().filter(|(_, value)| !value.is_empty()) {
        out.paragraph(PLAIN, &format!("  {label:<16}"), value);
    }
}
