//! What happens to the whole ledger: time, policies, upgrades, restarts, restores and erasures.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Domain, requests_policy::add_requests};
use crate::{
    domains::{
        audit::Erasure,
        common::Request,
        policy::{Policy, PolicyAsk, Rules},
        room::{RoomAsk, RoomFact},
    },
    simulator::world::{ALICE, BOB, CAROL, World},
};

/// Those that policies use as time limits are here, so that a last moment is often hit.
const FORWARD_SECS: [i64; 12] = [1, 1, 5, 30, 30, 60, 60, 61, 120, 600, 3600, 86_400];
const BACK_SECS: [i64; 6] = [1, 60, 300, 301, 4000, 86_400];

pub(super) struct Operator;

impl Domain for Operator {
    fn step(&mut self, world: &mut World) {
        match world.rng.u32(..400) {
            0..220 => {
                let secs = world.pick(&FORWARD_SECS);
                world.move_clock(secs * 1000);
            }
            220..240 => world.move_clock(1),
            240..275 => {
                let secs = world.pick(&BACK_SECS);
                world.move_clock(-secs * 1000);
            }
            275..285 => drop(world.operator(Request::correct_clock())),
            285..293 => drop(world.operator(PolicyAsk::UpgradePolicy.into())),
            293..378 => replace_policy(world),
            378..392 => world.restart(),
            392..396 => world.restore(),
            _ => {
                let erasure = Erasure::Sender(world.pick(&[ALICE, BOB, CAROL]).into());
                world.ledger.erase(&erasure, "they asked").unwrap();
            }
        }
    }
}

pub(super) fn replace_policy(world: &mut World) {
    let rules = world.rules();
    let policy = policy(&mut world.rng, rules);
    world.operator(Request::apply_policy(policy));
}

/// Takes away a waiting command's authority, lets an executor try it, and puts the policy back.
pub(super) fn undermine(world: &mut World) {
    let state = world.ledger.session().unwrap().state();
    // A declared action comes last, and only such a one can be removed.
    let waiting = state.outbox.waiting();
    let Some(order) = waiting.into_iter().max_by_key(|order| &order.command.verb) else { return };
    let (verb, message) = (order.command.verb.to_string(), order.warrant.asker.message);
    let before = state.policy.clone();
    let mut policy = before.to_json();
    match world.rng.u8(..7) {
        0 => policy["actions"][verb]["maxPerDay"] = json!(0),
        1 => policy["actions"][verb]["approvers"] = json!([ALICE]),
        2 => policy["chatops"]["enabled"] = json!(false),
        3 => drop(world.operator(RoomAsk::Note(RoomFact::Retracted { message }).into())),
        4 => drop(world.operator(RoomAsk::Gap.into())),
        _ => policy["actions"] = json!({}),
    }
    world.operator(Request::apply_policy(policy.to_string().parse().unwrap()));
    while world.operator(Request::next_command()).is_some() {}
    world.operator(Request::apply_policy(before));
}

/// Each setting is mostly its first choice, which lets work through.
pub(in crate::simulator) fn policy(rng: &mut Rng, rules: Rules) -> Policy {
    let mut draw = |odds: u8, choices: Value| {
        let choices = choices.as_array().unwrap();
        choices[if rng.u8(..odds) == 0 { rng.usize(1..choices.len()) } else { 0 }].clone()
    };
    let everyone = [ALICE, BOB, CAROL, "loom_concierge", "loom_daemon"];
    let mut limits = || {
        let approvers = draw(5, json!([null, [ALICE], [BOB, CAROL]]));
        json!({"approvers": approvers, "maxPerDay": draw(3, json!([null, 0, 1, 1, 1, 2, 4]))})
    };
    let verbs =
        ["dispatch", "cancel", "watch", "unblock", "status", "deploy", "rollback", "restart"];
    let mut actions: Value = verbs.into_iter().map(|verb| (verb, limits())).collect();
    actions["deploy"]["args"] = draw(6, json!([["api", "web"], ["web"]]));
    actions["deploy"]["gate"] = draw(4, json!(["yes", "nonce"]));
    actions["rollback"]["argPattern"] = draw(8, json!(["v[0-9]+", "v[0-9]"]));
    actions["rollback"]["gate"] = draw(6, json!(["nonce", "yes"]));
    if draw(6, json!([false, true])) == true {
        actions.as_object_mut().unwrap().remove("restart");
    }
    let mut policy = json!({
        "concierge": {
            "enabled": draw(40, json!([true, false])),
            "allowedSenders": draw(4, json!([[ALICE, BOB], everyone, everyone, [ALICE]])),
            "room": draw(5, json!([null, "main"])),
            "maxMessagesPerTick": draw(3, json!([5, 1, 1, 2])),
            "maxTurnsPerDay": draw(4, json!([100, 2, 5])),
            "maxNarrationsPerDay": draw(2, json!([48, 0, 1, 3])),
            "maxSaysPerTurn": draw(5, json!([20, 1, 3])),
            "maxTurnSecs": draw(4, json!([3600, 60])),
            "maxMessageAgeSecs": draw(4, json!([3600, 60])),
            "echoTtlSecs": draw(2, json!([600, 60, 30])),
            "distinctApprover": draw(5, json!([false, true])),
        },
        "chatops": {
            "enabled": draw(40, json!([true, false])),
            "allowedSenders": draw(5, json!([
                [ALICE, BOB, "loom_concierge"], everyone, [ALICE, "loom_concierge"], [ALICE, BOB]
            ])),
            "room": draw(5, json!([null, "main"])),
            "confirmTtlSecs": draw(2, json!([120, 30, 60])),
        },
        "actions": actions,
        "delegation": {
            "operators": draw(4, json!([null, [ALICE], everyone])),
            "holdTtlSecs": draw(2, json!([604_800, 60, 600])),
            "cardTtlSecs": draw(2, json!([3600, 60])),
        },
        "desk": {"maxMemories": draw(2, json!([1000, 1, 3]))},
        "mail": {
            "maxThreadDepth": draw(2, json!([20, 1, 2])),
            "maxTurnSecs": draw(2, json!([3600, 60])),
            "maxUnfinished": draw(4, json!([5000, 2, 6])),
        },
    });
    if draw(8, json!([false, true])) == true {
        policy["delegation"]["capabilities"] = json!({"initiate_render": ["render"]});
    }
    if rules.checks_commands_at_start() {
        policy["outbox"] = json!({"maxWaitSecs": draw(3, json!([86_400, 60, 600]))});
    }
    if rules.takes_requests() && draw(6, json!([true, false])) == true {
        add_requests(&mut policy, &mut draw);
    }
    policy.to_string().parse().unwrap()
}
