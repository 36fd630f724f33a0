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
        "yes.message.sender != case.relay.sender",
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
        "delivery.is_external()",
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
        "grant.committed.as_ref()",
        "grant.committed.as_ref().or(Some(&grant.granted))",
    ),
    Fault("a revoked grant authorises", DELEGATION, "grant.ended.is_none()", "true"),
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
    cargo = shlex.split(parser.parse_args().cargo)
    missed = 0
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch) / "source", cargo)
        control = quick_pass(program, "", scratch)
        if control.returncode != 0:
            sys.exit(f"the quick pass fails with no rule broken:\n{control.stdout}")
        for fault in FAULTS:
            breach = re.search(
                r"breach: (.*?): \{", quick_pass(program, fault.name, scratch).stdout
            )
            missed += breach is None
            print(f"{fault.name}: {breach[1] if breach else 'NOT CAUGHT'}", flush=True)
    print(f"{len(FAULTS) - missed} of {len(FAULTS)} caught")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
