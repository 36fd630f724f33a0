//! `agent` and `team`.

use clap::{Args, Subcommand};
use serde_json::json;

use super::{App, Done, print_fields};
use crate::{
    cli::{
        output::{Output, note},
        succeed_if,
    },
    domains::{
        common::operations::{Answer, Host, Operation},
        mail::{
            Agent, AgentLink, AgentProfile,
            operations::team::{
                AddAgent, AddLink, DeleteLink, FindOwner, SetAgent, ShowTeam, Team as Shown,
            },
        },
    },
};

const AGENT_COLUMNS: [&str; 8] =
    ["name", "status", "parent", "internal", "queued", "openIn", "openOut", "domain"];
const LINK_COLUMNS: [&str; 7] =
    ["kind", "from", "to", "messages", "replies", "answered", "description"];

/// Add, change and look up agents
#[derive(Subcommand)]
#[command(after_help = "Examples:
  weftlog agent add lead --domain 'the web product'
  weftlog agent add css --domain 'styles and themes' --parent lead --internal
  weftlog agent set css --direct")]
pub(in crate::cli) enum AgentCommand {
    Add(AddAgent),
    Set(SetAgent),
    /// Show an agent's profile and relationships
    Get {
        /// The agent
        name: Agent,
    },
    /// List the agents
    List,
}

impl AgentCommand {
    pub(in crate::cli) fn run(self, app: &mut App) -> Done {
        let (done, profile) = match self {
            Self::Get { name } => return show(app, ShowTeam { agent: Some(name) }),
            Self::List => return show(app, ShowTeam { agent: None }),
            Self::Add(add) => ("Added", add.run(app)?),
            Self::Set(set) => ("Changed", set.run(app)?),
        };
        app.out().answer(&profile, format!("{done} {}.", profile.name));
        Ok(())
    }
}

fn show(app: &mut App, team: ShowTeam) -> Done {
    match team.run(app)? {
        Shown::All(agents) => app.out().records(&agents, &AGENT_COLUMNS),
        Shown::One(profile) => print_profile(app.out(), &profile),
    }
    Ok(())
}

fn print_profile(out: &mut Output, profile: &AgentProfile) {
    out.answer(profile, &profile.name);
    if !out.is_json {
        let fields = [
            "status", "turn", "domain", "identity", "scope", "parent", "internal", "direct",
            "children", "in", "out", "queued", "openIn", "openOut",
        ];
        print_fields(out, &json!(profile), &fields.map(|name| (name, name)));
        if !profile.links.is_empty() {
            out.records(&profile.links, &LINK_COLUMNS);
        }
    }
}

#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "Examples:
  weftlog team
  weftlog team owner dark theme
  weftlog team organization add lead css --description 'css does the styling for lead'"
)]
pub(in crate::cli) struct Team {
    #[command(subcommand)]
    command: Option<TeamCommand>,
    #[command(flatten)]
    show: ShowTeam,
}

#[derive(Subcommand)]
enum TeamCommand {
    Owner(FindOwner),
    /// List parents, declared collaborations and observed traffic
    Links {
        /// Only this agent's
        agent: Option<Agent>,
    },
    /// Link a parent to a child
    #[command(subcommand)]
    Organization(Link<false>),
    /// Declare that one agent works with another
    #[command(subcommand)]
    Collaboration(Link<true>),
}

#[derive(Subcommand)]
enum Link<const IS_COLLABORATION: bool> {
    #[command(visible_alias = "update")]
    Add(AddLink<IS_COLLABORATION>),
    Delete(DeleteLink<IS_COLLABORATION>),
}

impl<const IS_COLLABORATION: bool> Link<IS_COLLABORATION> {
    fn run(self, app: &mut App) -> Answer<Vec<AgentLink>> {
        match self {
            Self::Add(add) => add.run(app),
            Self::Delete(delete) => delete.run(app),
        }
    }
}

impl Team {
    pub(in crate::cli) fn run(self, app: &mut App) -> Done {
        let links = match self.command {
            None => return show(app, self.show),
            Some(TeamCommand::Owner(find)) => {
                let owners = find.run(app)?;
                app.out().records(&owners, &["name", "contact", "domain"]);
                if owners.is_empty() {
                    note("no profile matches; ask the relevant lead, and do not write to everyone");
                }
                return succeed_if(!owners.is_empty());
            }
            Some(TeamCommand::Links { agent }) => app.ledger()?.team_links(agent.as_ref())?,
            Some(TeamCommand::Organization(change)) => change.run(app)?,
            Some(TeamCommand::Collaboration(change)) => change.run(app)?,
        };
        app.out().records(&links, &LINK_COLUMNS);
        Ok(())
    }
}
