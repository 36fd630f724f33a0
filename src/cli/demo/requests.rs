//! A deploy that needs two approvers, and an agent's call that one of them denies.
//!
//! It is recorded last, and shown first.

use super::{
    super::output::{BOLD, PLAIN},
    ALICE, BOB, Day, STRANGER, policy,
};
use crate::{
    Result,
    domains::{
        common::Request,
        requests::{Asker, NewCall, RequestId, RequestsAsk},
    },
};

const CAROL: &str = "@carol:example.org";
const POLICY: &str = r#"
people.alice = { ids = ["@alice:example.org"], groups = ["sre"] }
people.bob = { ids = ["@bob:example.org"], groups = ["sre"] }
people.carol = { ids = ["@carol:example.org"], groups = ["sre"] }
actions.deploy.params = [
  { name = "service", oneOf = ["api", "web"] },
  { name = "version", pattern = 'v[0-9.]+' },
  { name = "env", oneOf = ["staging", "prod"] },
]
[[requests.rules]]
name = "prod"
match = "deploy"
when = { "/env" = { is = "prod" } }
then = "ask"
approvers = ["group:sre"]
quorum = 2
distinctApprover = true
"#;

impl Day {
    /// Gives the deploy's id.
    pub(super) fn play_requests(&mut self) -> Result<RequestId> {
        self.submit(Request::apply_policy(policy(POLICY)?))?;
        self.print(
            BOLD,
            "An example room, with made-up people. A prod deploy needs two approvers".into(),
        );
        let deploy = RequestId(self.ledger.head()?.next());
        self.speak(ALICE, "@weftlog deploy api v1.4.2 to prod, checkout is down")?;
        for voter in [ALICE, STRANGER, BOB, CAROL] {
            self.speak(voter, &format!("approve {deploy}"))?;
        }
        self.execute("api v1.4.2 is live")?;

        self.print(PLAIN, String::new());
        self.print(BOLD, "An agent's tool call waits for a person, and is told why not".into());
        let call = RequestsAsk::Call(NewCall {
            name: "shell".into(),
            is_tool: true,
            asker: Asker::Agent { name: "builder".into(), owner: None },
            session: None,
            args: r#"{"command":"terraform destroy -auto-approve"}"#.into(),
            reason: "the test stack is no longer needed".into(),
            resumes: None,
            call_id: None,
        });
        let destroy = RequestId(self.ledger.head()?.next());
        self.agent("asks to run `terraform destroy -auto-approve`".into());
        self.submit(call.clone().into())?;
        self.speak(BOB, &format!("deny {destroy} that workspace is prod"))?;
        self.agent("asks again".into());
        self.submit(call.into())?;
        Ok(deploy)
    }
}
