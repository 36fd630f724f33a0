use std::path::Path;

use super::*;
use crate::{
    domains::{
        audit::{Erasure, export::Format},
        common::Weftlog,
        gate::{CommandResult, GateAsk},
        policy::{Policy, PolicyAsk},
        room::RoomAsk,
    },
    engine::{Label, Progress, Seq, export},
};

impl Fixture {
    /// The formats of its label, of an export, and of the label that restoring that gives.
    fn formats(&mut self) -> [u64; 3] {
        let scratch = tempfile::tempdir().unwrap();
        let (file, copy) = (scratch.path().join("export"), scratch.path().join("copy"));
        self.ledger.export(&file, Format::Jsonl, true).unwrap();
        let text = std::fs::read_to_string(&file).unwrap();
        let header: serde_json::Value = text.lines().next().unwrap().parse().unwrap();
        let progress: Progress = Box::new(|_, _| ());
        export::restore::<Weftlog>(&file, &copy, &progress).unwrap();
        let label = |ledger: &Path| Label::read(&ledger.join("store")).unwrap().format.into();
        [label(self.folder.path()), header["format"].as_u64().unwrap(), label(&copy)]
    }
}

#[test]
fn the_format_rises_only_with_the_first_event_that_needs_it() {
    const WIDE: &str = "actions.tag.argPattern = '[\\w-]{1,64}'";
    let steps: [fn(&mut Fixture, Seq) -> Request; 4] = [
        |_, _| PolicyAsk::UpgradePolicy.into(),
        |_, _| Request::apply_policy(WIDE.parse().unwrap()),
        |_, id| GateAsk::Drop { id, reason: "not wanted".into() }.into(),
        |it, id| {
            it.next_command();
            Request::finish_command(id, CommandResult::TimedOut, "")
        },
    ];
    for step in steps {
        let mut it = Fixture::new("rules = 1");
        let id = it.say("@loom_daemon dispatch 42");
        it.say("@here stop");
        it.submit(RoomAsk::Gap).unwrap();
        it.submit(Request::apply_policy(Policy::default().allow([ANN]).unwrap())).unwrap();
        let request = step(&mut it, id);
        it.submit(request.clone().dry_run()).unwrap();
        assert_eq!(it.formats(), [1, 1, 1]);

        it.submit(request).unwrap();
        assert_eq!(it.formats(), [2, 2, 2]);
        it.ledger.erase(&Erasure::Events(vec![id]), "they asked").unwrap();
        assert_eq!(it.formats(), [2, 2, 2]);
        it.assert_verifies();
    }
}

#[test]
fn a_recorded_policy_loads_even_if_no_file_could_say_it_today() {
    let json = r#"{"rules": 1, "actions": {"deploy": {"cues": ["confirm"]}}}"#;
    assert!(json.parse::<Policy>().is_err());
    let mut it = Fixture::new("");
    it.submit(Request::apply_policy(Policy::recorded(json).unwrap())).unwrap();
    it.ledger.release();
    assert_eq!(it.ledger.policy().unwrap().to_json()["actions"]["deploy"]["cues"][0], "confirm");
    it.assert_verifies();
}
