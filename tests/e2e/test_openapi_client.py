"""A client that openapi-python-client generates from the server's own document."""

import importlib
import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import pytest
from installation import Site

ALICE = "@alice:example.org"
PACKAGE = "weftlog_client"


@pytest.fixture(scope="module")
def site(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Site]:
    directory = tmp_path_factory.mktemp("openapi")
    with Site(directory, ALICE, "") as site:
        site.serve()
        tools = Path(sys.executable).parent
        subprocess.run(
            [tools / "openapi-python-client", "generate", "--fail-on-warning"]
            + ["--url", f"http://{site.address}/openapi.json", "--meta", "none"]
            + ["--output-path", directory / PACKAGE],
            env={**os.environ, "PATH": f"{tools}:{os.environ['PATH']}"},
            check=True,
        )
        sys.path.insert(0, str(directory))
        yield site
        sys.path.remove(str(directory))


class Caller:
    """Calls an operation by its `operationId`, and gives the parsed reply."""

    def __init__(self, site, role):
        environment = site.client_environment(role)
        self.client = importlib.import_module(PACKAGE).AuthenticatedClient(
            environment["WEFTLOG_URL"], environment["WEFTLOG_TOKEN"]
        )

    def get(self, name, /, **arguments):
        operation = importlib.import_module(f"{PACKAGE}.api.default.{name}")
        response = operation.sync_detailed(client=self.client, **arguments)
        is_problem = type(response.parsed).__name__ == "Problem"
        assert is_problem == (response.status_code != 200), response.content
        return response.parsed

    def post(self, name, /, **fields):
        operation = importlib.import_module(f"{PACKAGE}.api.default.{name}")
        body = next(it for it in vars(operation).values() if is_body(it))
        return self.get(name, body=body.from_dict(fields))


def is_body(value):
    is_class = isinstance(value, type)
    return is_class and value.__name__.endswith(("Body", "Incoming"))


def test_every_operation_has_an_id_and_a_reply_schema(site):
    with urllib.request.urlopen(f"http://{site.address}/openapi.json") as response:
        paths = json.load(response)["paths"]
    routes = [route for methods in paths.values() for route in methods.values()]
    ids = {route["operationId"] for route in routes}
    assert len(ids) == len(routes) > 80
    for route in routes:
        (content,) = route["responses"]["200"]["content"].values()
        assert content["schema"], route["operationId"]
        importlib.import_module(f"{PACKAGE}.api.default.{route['operationId']}")


def test_a_command_goes_from_the_ask_to_the_audit(site):
    room, agent, operator = (Caller(site, it) for it in ["room", "agent", "operator"])
    ask = room.post("messages", sender=ALICE, body="@loom_concierge dispatch #42")
    assert ask.appended == 1
    assert agent.post("concierge_budget", begin_turn=True, turn="t1").turns_used == 1
    (heard,) = agent.post("concierge_listen", secs=0).messages
    cited = {"sender": heard.sender, "body": heard.body}
    assert agent.post("concierge_propose", **cited).proposal == "confirmable"
    command = {"verb": "dispatch", "arg": "42"}
    assert "dispatch 42" in agent.post("concierge_echo", **command).said[0]
    room.post("messages", sender=ALICE, body="yes #42")
    yes = {"affirm_sender": ALICE, "affirm_body": "yes #42", "turn": "t1"}
    relayed = agent.post("concierge_relay", **command, **cited, **yes)
    assert relayed.command == "dispatch 42"
    assert (
        agent.post("concierge_relay", **command, **cited, **yes).code == "origin-spent"
    )
    assert agent.get("verify").code == "forbidden"

    started = operator.post("outbox_next")
    assert operator.post("outbox_done", id=started.id, ok=True).ok
    (action,) = operator.get("actions")
    assert (action.approver, action.result) == (ALICE, "ok")
    assert operator.get("why", subject="42").found
    assert operator.get("replay", turn="t1").divergences == []
    assert operator.get("diff", from_="2").changes
    assert operator.get("verify").ok


def test_mail_delegation_and_the_desk_have_typed_replies(site):
    operator = Caller(site, "operator")
    for name in ["ada", "bo"]:
        operator.post("agent_add", name=name)
    fields = {"from": "ada", "to": "bo", "subject": "Review", "body": "Ready?"}
    sent = operator.post("msg", **fields)
    assert operator.get("msg_status", id=sent.id).body == "Ready?"

    grant = "@loom_concierge You can draft specifications."
    operator.post("messages", sender=ALICE, body=grant)
    (held,) = operator.get("delegation_list")
    operator.post("delegation_commit", id=held.id, by=ALICE, mode="standing")
    allowed = operator.post("delegation_authorize", capability=held.capability)
    assert allowed.kind == "authorize.accepted"

    assert operator.post("desk_teach", text="I prefer tabs", user=ALICE).ok
    assert "tabs" in operator.post("desk_recall", user=ALICE).text


def test_every_read_that_needs_no_argument_is_parsed(site):
    auditor = Caller(site, "auditor")
    reads = "whoami events show policy_show checkpoint team msg_list inbox_list"
    for name in f"{reads} delegation_cards concierge_check replay health".split():
        assert type(auditor.get(name)).__name__ not in ["Problem", "NoneType"], name
