#!/usr/bin/env python3
"""Breaks one rule at a time, and expects the simulator's checker to report a breach for each.

A temporary copy of the source gets every fault behind a switch, so it is compiled only once.
Exits 1 if a fault goes unnoticed. The method is in docs/testing.md.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
QUICK_PASS = "simulator::every_invariant_holds"
SWITCH = "WEFTLOG_BROKEN_RULE"


class Fault(NamedTuple):
    """`right` is an expression that occurs once in the file, and `wrong` takes its place."""

    name: str
    file: str
    right: str
    wrong: str


GATE = "gate/rules/concierge/gate.rs"
DELEGATION = "delegation/rules/mod.rs"
JUDGE = "requests/rules/judge.rs"
UPKEEP = "requests/rules/upkeep.rs"
OWN_YES = "own.any(|it| self.policy.is_same_person(it, sender))"


def without_second_look(name: str, file: str, judge: str) -> Fault:
    """An approved request keeps its approval, whatever `judge` now finds against it."""
    wrong = (
        f"{{ let mut it = {judge}; if request.is_approved() {{ it.denial = None; "
        "it.needs.retain(|need| need.missing(&request.ballots) == 0); } it }"
    )
    return Fault(name, file, judge, wrong)


FAULTS = [
    Fault(
        "a spent yes is reusable",
        GATE,
        "!case.echo?.used && !case.yes_is_spent",
        "{ case.echo?; true }",
    ),
    Fault("a spent echo is reusable", GATE, "!case.echo?.used", "{ case.echo?; true }"),
    Fault("no echo is required", GATE, "case.echo.is_some()", "true"),
    Fault("a no is ignored", GATE, "last >= yes.seq", "false"),
    Fault("a stop leaves an ask", GATE, "ask.stopped(self.cx, command)", "None"),
    Fault(
        "a stop leaves a command",
        "gate/rules/stop.rs",
        "dropped.push(order.dropped(off.reason))",
        "()",
    ),
    Fault(
        "a named stop reaches all", "gate/rules/stop.rs", "it.is_named(name)", "true"
    ),
    Fault(
        "a command waits for ever",
        "gate/rules/start.rs",
        "(*accepted_at..=deadline).contains(&now)",
        "true",
    ),
    Fault(
        "a removed action starts",
        "gate/rules/start.rs",
        "policy.admits(command)",
        "true",
    ),
    Fault("a frozen action starts", "gate/rules/start.rs", "cap != Some(0)", "true"),
    Fault(
        "a former approver's command starts",
        "gate/rules/start.rs",
        "still_approves(policy, &command.verb, warrant)",
        "true",
    ),
    Fault(
        "any answer is a yes",
        GATE,
        "case.yes_reading()?.reply.stance == Stance::Yes",
        "true",
    ),
    Fault("an ask is reusable", GATE, "!case.ask_is_spent", "true"),
    Fault(
        "the asker is a second person",
        GATE,
        "!case.cx.policy().is_same_person(&yes.message.sender, &case.relay.sender)",
        "true",
    ),
    Fault(
        "a stranger's yes counts",
        GATE,
        "case.cx.policy().concierge_allows(&case.relay.affirmation.as_ref()?.sender)",
        "true",
    ),
    Fault(
        "an unsent echo counts",
        "gate/rules/concierge/echo.rs",
        "delivery.is_external_in(&post.room)",
        "false",
    ),
    Fault(
        "an echo never expires",
        "gate/rules/concierge/echo.rs",
        "now <= expires_at",
        "true",
    ),
    Fault(
        "a nonce is skipped",
        "gate/rules/daemon.rs",
        "!needs_nonce(cx, command)",
        "true",
    ),
    Fault(
        "a nonce is anyone's", "gate/rules/daemon.rs", "*owner == word.sender", "true"
    ),
    Fault(
        "a nonce never expires", "gate/rules/daemon.rs", "cx.now <= *expires_at", "true"
    ),
    Fault(
        "a nonce is reusable",
        "gate/rules/daemon.rs",
        "challenge.warrant.request != *request",
        "true",
    ),
    Fault("a cap is one too high", "gate/rules/budget.rs", "used < cap", "used <= cap"),
    Fault(
        "a cap is one too low",
        "gate/rules/concierge/echo.rs",
        "cx.state.budget.says()",
        "cx.state.budget.says() + 1",
    ),
    Fault(
        "a command for Loom is not counted",
        "gate/rules/budget.rs",
        "warrant.confirmer.is_none()",
        'warrant.confirmer.is_none() && event.kind() != "relay.forwarded"',
    ),
    Fault(
        "a day that returns is refilled",
        "gate/rules/budget.rs",
        "self.usage != Usage::default()",
        "false",
    ),
    Fault(
        "a held grant authorises",
        DELEGATION,
        "grant.committed.as_ref().filter(|_| covers && grant.is_in_force(cx))",
        "Some(&grant.granted).filter(|_| covers && grant.state(cx.now) == GrantState::Held)"
        ".or(grant.committed.as_ref().filter(|_| covers && Grant::is_in_force(grant, cx)))",
    ),
    Fault(
        "a revoked grant authorises",
        DELEGATION,
        "grant.is_in_force(cx)",
        "grant.is_in_force(cx) || grant.ended.is_some()",
    ),
    Fault(
        "a card is anyone's", DELEGATION, "(!is_bound || card.agent == agent)", "true"
    ),
    Fault("a card is reusable", DELEGATION, "CardState::Used", "card.recorded"),
    Fault(
        "mail enters the wrong turn",
        "mail/rules/runs.rs",
        "letter.envelope.steers == Some(run.id)",
        "letter.envelope.steers.is_some()",
    ),
    Fault(
        "an agent grants at the desk",
        "desk/rules/route.rs",
        "source == Source::Operator",
        "true",
    ),
    Fault(
        "a memory is everyone's",
        "desk/rules/mod.rs",
        "memory.sender == *sender",
        "true",
    ),
    Fault(
        "requests: a quorum is one short",
        JUDGE,
        "self.voters(ballots).len() as u32",
        "self.voters(ballots).len() as u32 + u32::from(self.quorum() > 1)",
    ),
    Fault(
        "requests: accounts count, not people",
        JUDGE,
        "self.policy.person_of(&ballot.sender)",
        "ballot.sender.clone()",
    ),
    Fault(
        "requests: the asker's yes counts",
        JUDGE,
        OWN_YES,
        OWN_YES.replace("own.", "own.skip(1)."),
    ),
    Fault(
        "requests: the owner's yes counts",
        JUDGE,
        OWN_YES,
        OWN_YES.replace("own.", "own.take(1)."),
    ),
    Fault(
        "requests: a leaver's yes stands",
        JUDGE,
        "self.lists(&ballot.sender)",
        "self.lists(&ballot.sender) || !self.policy.is_known(&ballot.sender)",
    ),
    without_second_look(
        "requests: no second look at a use",
        "requests/rules/asking.rs",
        "self.judge(request)?",
    ),
    without_second_look(
        "requests: no second look at a start",
        UPKEEP,
        "self.judge(lookup, &request.call, now)?",
    ),
    Fault(
        "requests: an approval is reusable",
        "requests/rules/state.rs",
        "(RequestState::Used, observed.is_some())",
        "(if it.call.is_tool && it.is_approved() { it.recorded } else { RequestState::Used }, observed.is_some())",
    ),
    Fault(
        "requests: an approval is any agent's",
        "requests/intake.rs",
        "agent.as_str()",
        '""',
    ),
    Fault(
        "requests: an approval is for any arguments",
        "requests/intake.rs",
        "&read.exact",
        "&Value::Null",
    ),
    Fault(
        "requests: a deny rule is ignored", JUDGE, "!judged.denying.is_empty()", "false"
    ),
    Fault(
        "requests: a person's no is ignored",
        "requests/rules/voting.rs",
        "self.refuse(&request, voice)",
        "Ok(())",
    ),
    Fault(
        "requests: an edited yes stands",
        UPKEEP,
        "decision.take_back(&request, DropReason::Retracted, |it| it.seq == message)?",
        "()",
    ),
    Fault(
        "requests: nothing expires",
        JUDGE,
        "own.min().unwrap_or(default)",
        "1_000_000_000",
    ),
    Fault(
        "requests: an expired approval starts",
        UPKEEP,
        "now > request.expires_at",
        "false",
    ),
    Fault(
        "requests: a delegation outlasts its uses",
        "delegation/rules/bounds.rs",
        "left.saturating_sub(1)",
        "left",
    ),
    Fault(
        "requests: a delegation outlasts its time",
        DELEGATION,
        "self.until.is_some_and(|until| now > until)",
        "false",
    ),
]


def plant(source: Path, fault: Fault) -> None:
    path = source / "src/domains" / fault.file
    text = path.read_text()
    if text.count(fault.right) != 1:
        sys.exit(
            f"{fault.file} has `{fault.right}` {text.count(fault.right)} times, and not once"
        )
    is_on = f'std::env::var("{SWITCH}").is_ok_and(|name| name == "{fault.name}")'
    switched = f"(if {is_on} {{ {fault.wrong} }} else {{ {fault.right} }})"
    path.write_text(text.replace(fault.right, switched))


def build(source: Path, cargo: list[str]) -> str:
    """Gives the test program of a copy that has every fault."""
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns("target", ".git"))
    for fault in FAULTS:
        plant(source, fault)
    # Under another version it shares the built dependencies, and replaces none of the real build.
    manifest = source / "Cargo.toml"
    manifest.write_text(
        re.sub(r'(?m)^version = "', 'version = "9', manifest.read_text(), count=1)
    )
    target = os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target"))
    flags = ["--lib", "--no-run", "--message-format=json", "--target-dir", target]
    built = subprocess.run(
        [*cargo, "test", *flags],
        cwd=source,
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    messages = [json.loads(line) for line in built.stdout.splitlines()]
    if built.returncode != 0:
        sys.exit(
            "".join(it["message"]["rendered"] for it in messages if "message" in it)
        )
    return next(str(it["executable"]) for it in messages if it.get("executable"))


def quick_pass(
    program: str, fault: str, scratch: str
) -> subprocess.CompletedProcess[str]:
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith("SIM_")
    }
    env = {**inherited, SWITCH: fault, "TMPDIR": scratch}
    return subprocess.run(
        [program, QUICK_PASS], env=env, capture_output=True, text=True, check=False
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cargo", default="cargo", help="the command that runs Cargo")
    parser.add_argument(
        "--only", default="", metavar="REGEX", help="run the faults whose names match"
    )
    options = parser.parse_args()
    cargo = shlex.split(options.cargo)
    chosen = [fault for fault in FAULTS if re.search(options.only, fault.name)]
    if not chosen:
        sys.exit(f"no fault's name matches `{options.only}`")
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch) / "source", cargo)
        control = quick_pass(program, "", scratch)
        if control.returncode != 0:
            sys.exit(f"the quick pass fails with no rule broken:\n{control.stdout}")
        for fault in chosen:
            breach = re.search(
                r"breach: (.*?): \{", quick_pass(program, fault.name, scratch).stdout
            )
            missed += breach is None
            print(f"{fault.name}: {breach[1] if breach else 'NOT CAUGHT'}", flush=True)
    print(f"{len(chosen) - missed} of {len(chosen)} caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
