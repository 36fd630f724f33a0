#!/usr/bin/env python3
"""Simulates a team's first quarter of 2026, for docs/evidence.md. Its people and changes are made up.

    python3 examples/quarter.py DIRECTORY

It makes a ledger with a manual clock in DIRECTORY/.weftlog, using the `weftlog` in WEFTLOG_BIN or on
PATH. It prints the exceptions that it planted among the quarter's prod changes, one `REQUEST KIND`
to a line. Those come from the story below, and never from `weftlog report`.
"""

import argparse
import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any

PEOPLE = {"alice": "sre", "bob": "sre", "carol": "sre", "dan": "sre", "erin": "dev"}

RULES = """
[actions.deploy]
params = [
    { name = "service", oneOf = ["api", "web"] },
    { name = "version", pattern = 'v\\d+\\.\\d+' },
    { name = "env", oneOf = ["prod", "staging"] },
]

[actions.rollback]
params = [{ name = "service", oneOf = ["api", "web"] }, { name = "env", oneOf = ["prod", "staging"] }]

[actions.restart]
params = [{ name = "service", oneOf = ["api", "web"] }, { name = "env", oneOf = ["prod", "staging"] }]

[[requests.rules]]
name = "prod deploy"
match = "deploy"
when = { "/env" = { is = "prod" } }
then = "ask"
approvers = ["group:sre"]
quorum = 2
distinctApprover = true

# A weak spot: the asker's own yes counts, and so does that of an agent's owner.
[[requests.rules]]
name = "prod repair"
match = ["rollback", "migrate"]
when = { "/env" = { is = "prod" } }
then = "ask"
approvers = ["group:sre"]

# Another: nobody is asked, even in prod.
[[requests.rules]]
name = "restart"
match = "restart"
then = "allow"

[[requests.rules]]
name = "staging"
match = ["deploy", "rollback", "migrate"]
when = { "/env" = { is = "staging" } }
then = "allow"

[[requests.rules]]
name = "friday freeze"
match = "deploy"
when = { "/env" = { is = "prod" } }
during = { days = ["fri"], from = "15:00", to = "24:00" }
then = "deny"
breakGlass = ["group:sre"]

[[requests.rules]]
name = "policy"
match = "weftlog:policy"
then = "ask"
approvers = ["group:sre"]
distinctApprover = true
"""


class Team:
    """People who ask in a chat room and vote with their own tokens, an agent, and a pipeline."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.program = os.environ.get("WEFTLOG_BIN", "weftlog")
        if os.sep in self.program:
            self.program = os.path.abspath(self.program)
        # The caller's own ledger, server and configuration must stay out of this.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("WEFTLOG_")}
        self.env["WEFTLOG_LEDGER"] = ".weftlog"
        self.url = ""
        self.tokens: dict[str, str] = {}
        self.people = dict(PEOPLE)
        self.planted: list[tuple[str, str]] = []

    def at(self, time: str) -> None:
        self.env["WEFTLOG_NOW"] = f"{time.replace(' ', 'T')}:00Z"

    def run(self, token: str | None, *args: str, refused: str | None = None) -> Any:
        """Runs a command with a token, or beside the ledger. It has to end as `refused` says."""
        access = (
            {"WEFTLOG_URL": self.url, "WEFTLOG_TOKEN": self.tokens[token]}
            if token
            else {}
        )
        done = subprocess.run(
            [self.program, "--json", *args],
            cwd=self.directory,
            env=self.env | access,
            capture_output=True,
            text=True,
            check=False,
        )
        if (
            done.returncode != (1 if refused else 0)
            or (refused or "") not in done.stdout
        ):
            raise SystemExit(f"weftlog {' '.join(args)}: {done.stdout}{done.stderr}")
        return json.loads(done.stdout)

    @contextmanager
    def serving(self) -> Iterator[None]:
        env = {key: value for key, value in self.env.items() if key != "WEFTLOG_NOW"}
        command = [self.program, "serve", "--listen", "127.0.0.1:0"]
        with subprocess.Popen(
            command, cwd=self.directory, env=env, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                line = server.stdout.readline() if server.stdout else ""
                if not line.startswith("Listening on "):
                    raise SystemExit("weftlog serve did not start")
                self.url = line.split()[-1]
                yield
            finally:
                server.terminate()

    def write_policy(self, mode: str = "enforce") -> str:
        people = "".join(
            f'[people.{name}]\nids = ["@{name}:example.org"]\ngroups = ["{group}"]\n\n'
            for name, group in self.people.items()
        )
        text = f'# An example: these people are made up.\n\n{people}[requests]\nmode = "{mode}"\n'
        (self.directory / "policy.toml").write_text(text + RULES)
        return "policy.toml"

    def change_policy(self, reason: str, mode: str = "enforce") -> None:
        """Alice proposes it, Bob approves, and Alice applies it."""
        apply = ("policy", "apply", self.write_policy(mode), "--reason", reason)
        self.approve(
            self.run("alice", *apply, refused="approval-required")["request"], "bob"
        )
        self.run("alice", *apply)

    def make_token(self, name: str, role: str, *flags: str) -> None:
        maker = "admin" if self.tokens else None
        made = self.run(
            maker, "token", "create", "--name", name, "--role", role, *flags
        )
        self.tokens[name] = made["token"]

    def say(self, person: str, words: str) -> str:
        """Gives the id that a request opened by these words has."""
        sender = f"@{person}:example.org"
        said = self.run(
            "chat", "append", "message", "--sender", sender, "--body", words
        )
        return f"req-{said['seq']}"

    def ask(self, person: str, change: str) -> str:
        return self.say(person, f"@weftlog {change}")

    def approve(self, request: str, *people: str) -> None:
        for person in people:
            self.run(person, "request", "approve", request)

    def execute(self, request: str, result: str = "--ok") -> None:
        command = self.run("pipeline", "outbox", "next")
        if command["request"] != request:
            raise SystemExit(
                f"{request} should be next in the outbox, and not {command}"
            )
        self.run("pipeline", "outbox", "done", str(command["id"]), result)

    def change(
        self, asker: str, change: str, *approvers: str, result: str = "--ok"
    ) -> str:
        request = self.ask(asker, change)
        self.approve(request, *approvers)
        self.execute(request, result)
        return request

    def migrate(self, script: str, approver: str | None) -> str:
        """Carol's agent runs a script against the prod database."""
        args = json.dumps({"env": "prod", "script": script})
        call = partial(
            self.run, "migrator", "request", "tool", "migrate", "--args", args
        )
        if approver:
            self.approve(call(refused="approval-required")["request"], approver)
        request: str = call()["request"]
        self.run("migrator", "request", "done", request, "--ok")
        return request

    def plant(self, request: str, *kinds: str) -> None:
        self.planted += [(request, kind) for kind in kinds]


def give_out_tokens(team: Team) -> None:
    team.make_token("chat", "room")
    team.make_token("pipeline", "operator")
    team.make_token("migrator", "agent", "--owner", "carol")
    team.make_token("alice", "operator", "--person", "alice")
    for person in ("bob", "carol", "dan"):
        team.make_token(person, "approver", "--person", person)


def release(team: Team, week: int) -> None:
    """A week's ordinary work: staging, then both services to prod with two independent yeses."""
    tuesday = date(2026, 1, 6) + timedelta(weeks=week - 1)
    sres = [name for name, group in team.people.items() if group == "sre"]
    asker, first, second = (sres[(week + place) % len(sres)] for place in range(3))
    team.at(f"{tuesday} 09:00")
    team.change("erin", f"deploy api v1.{week} to staging")
    team.at(f"{tuesday} 11:00")
    team.change("erin", f"deploy api v1.{week} to prod, weekly release", first, second)
    team.at(f"{tuesday} 14:00")
    request = team.ask(asker, f"deploy web v2.{week} to prod, weekly release")
    for person in (first, second):
        team.say(person, f"approve {request}")
    # A failure that is on record is no exception.
    team.execute(request, "--failed" if week == 5 else "--ok")


def january(team: Team) -> None:
    team.at("2026-01-01 00:00")
    team.plant(team.change("bob", "restart api in prod"), "no-approver")
    release(team, 1)
    team.at("2026-01-08 10:00")
    team.migrate("0041_add_invoices.sql", "bob")
    release(team, 2)
    team.at("2026-01-15 02:10")
    rollback = team.change("bob", "rollback api in prod, checkout is down", "bob")
    team.plant(rollback, "self-approved")
    release(team, 3)
    team.at("2026-01-22 10:00")
    denied = team.ask("erin", "deploy api v9.0 to prod, trying the rewrite")
    team.approve(denied, "dan")
    team.run(
        "carol", "request", "deny", denied, "--reason", "it has not been in staging"
    )
    release(team, 4)
    team.at("2026-01-30 17:30")
    team.ask(
        "erin", "deploy web v2.40 to prod, a typo on the home page"
    )  # The freeze denies it.
    urgent = team.change(
        "carol", "deploy api v1.40 to prod, logins are failing", "alice", "bob"
    )
    team.plant(urgent, "break-glass")


def february(team: Team) -> None:
    release(team, 5)
    team.at("2026-02-05 09:00")
    expired = team.ask("erin", "deploy web v2.50 to prod, new banner")
    team.approve(expired, "bob")
    team.at("2026-02-05 16:00")
    team.run("dan", "request", "approve", expired, refused="expired")
    release(team, 6)
    team.at("2026-02-12 10:00")
    by_phone = team.ask("erin", "deploy api v1.60 to prod, dan agreed by phone")
    team.approve(by_phone, "carol")
    team.run("admin", "request", "approve", by_phone, "--by", "dan")
    team.execute(by_phone)
    team.plant(by_phone, "entered-by-operator")
    release(team, 7)
    team.at("2026-02-19 10:00")
    team.plant(team.migrate("0042_drop_carts.sql", "carol"), "self-approved")
    team.run("migrator", "query", refused="forbidden")
    release(team, 8)
    team.at("2026-02-27 12:00")
    del team.people["dan"]
    team.change_policy("dan has left")
    team.run("admin", "token", "revoke", "dan")


def march(team: Team) -> None:
    release(team, 9)
    team.at("2026-03-04 10:00")
    team.make_token("contractor", "auditor")
    private = team.change(
        "alice", "rollback web in prod, Jo Example cannot pay", "carol"
    )
    team.at("2026-03-05 10:00")
    seq = private.removeprefix("req-")
    team.run("admin", "erase", "--seq", seq, "--reason", "it named a customer")
    release(team, 10)
    team.at("2026-03-12 09:00")
    team.change_policy("trying out new rules", mode="observe")
    team.at("2026-03-12 13:00")
    team.plant(team.migrate("0043_reindex.sql", None), "no-approver", "not-enforced")
    team.at("2026-03-12 17:00")
    team.change_policy("the trial is over")
    release(team, 11)
    team.at("2026-03-19 10:00")
    team.run("admin", "token", "revoke", "contractor")
    lost = team.change(
        "erin", "deploy web v2.110 to prod", "alice", "bob", result="--unknown"
    )
    team.plant(lost, "unknown-result")
    # A decoy: the same in staging.
    team.change("erin", "deploy web v2.111 to staging", result="--unknown")
    release(team, 12)
    release(team, 13)


def simulate(team: Team) -> None:
    team.at("2025-12-15 09:00")
    team.run(None, "init", "--clock", "manual", "--policy", team.write_policy())
    team.make_token("admin", "operator")
    with team.serving():
        give_out_tokens(team)
        # A decoy, one minute before the quarter.
        team.at("2025-12-31 23:59")
        team.change("alice", "rollback web in prod, errors are up", "alice")
        january(team)
        february(team)
        march(team)
        # A decoy: asked for within the quarter, but let through in the first instant after it.
        team.at("2026-03-31 23:59")
        late = team.ask("carol", "rollback api in prod, errors are up")
        team.at("2026-04-01 00:00")
        team.approve(late, "carol")
        team.execute(late)


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate an example team's quarter.")
    parser.add_argument(
        "directory", type=Path, help="where to make the ledger, as .weftlog"
    )
    directory: Path = parser.parse_args().directory
    if (directory / ".weftlog").exists() or (directory / "policy.toml").exists():
        parser.error(f"{directory} already has a ledger or a policy.toml")
    directory.mkdir(parents=True, exist_ok=True)
    team = Team(directory)
    simulate(team)
    for request, kind in team.planted:
        print(request, kind)


if __name__ == "__main__":
    main()
