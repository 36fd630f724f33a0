"""The examples for LangGraph and the OpenAI Agents SDK, run as a user runs them."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
from gated import GatedSite
from synapse import PATIENCE_SECS

EXAMPLES = Path(__file__).parents[2] / "examples"
RULES = """
[[requests.rules]]
name = "staging"
match = "deploy"
when = { "/env" = { is = "staging" } }
then = "allow"
"""
NOT_RUN = "The model was told: Not run: "

pytestmark = pytest.mark.parametrize(
    "example", ["langgraph_gate.py", "openai_agents_gate.py"]
)


@pytest.fixture
def site(tmp_path: Path) -> Iterator[GatedSite]:
    with GatedSite(tmp_path, RULES) as site:
        site.serve()
        yield site


@contextmanager
def started(
    site: GatedSite, example: str, *args: str
) -> Iterator[subprocess.Popen[str]]:
    command = [sys.executable, EXAMPLES / example, *args]
    with subprocess.Popen(
        command, env=site.as_agent, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def printed(process: subprocess.Popen[str]) -> str:
    output, _ = process.communicate(timeout=PATIENCE_SECS)
    assert process.returncode == 0, output
    return output


def test_an_allowed_call_runs_and_is_recorded(site: GatedSite, example: str) -> None:
    with started(site, example, "api", "staging") as process:
        assert printed(process).splitlines() == [
            "Deploying api to staging",
            "The model was told: api is live in staging",
        ]
    [request] = site.requests()
    assert request["name"] == "deploy"
    assert request["args"] == {"service": "api", "env": "staging"}
    assert (request["verdict"], request["result"]) == ("allow", "ok")


def test_a_tool_that_raises_is_recorded_as_failed(
    site: GatedSite, example: str
) -> None:
    with started(site, example, "db", "staging") as process:
        process.communicate(timeout=PATIENCE_SECS)
    assert site.endings() == [("used", "failed")]


def test_a_call_runs_once_it_is_approved(site: GatedSite, example: str) -> None:
    with started(site, example, "api", "prod") as process:
        site.say(f"approve {site.await_request('pending')['id']}")
        assert "The model was told: api is live in prod" in printed(process)
    [request] = site.requests()
    assert (request["approvers"], request["result"]) == (["alice"], "ok")


def test_a_denial_gives_the_model_its_reason(site: GatedSite, example: str) -> None:
    with started(site, example, "api", "prod") as process:
        site.say(f"deny {site.await_request('pending')['id']} try staging first")
        output = printed(process)
    assert output.startswith(NOT_RUN)
    assert "try staging first" in output
    assert site.endings() == [("denied", None)]


def test_nothing_runs_with_the_server_down(site: GatedSite, example: str) -> None:
    site.kill()
    with started(site, example, "api", "staging") as process:
        assert printed(process).startswith(f"{NOT_RUN}weftlog did not answer")
    assert site.requests() == []


def test_nothing_runs_if_the_server_dies_meanwhile(
    site: GatedSite, example: str
) -> None:
    with started(site, example, "api", "prod") as process:
        site.await_request("pending")
        site.kill()
        assert printed(process).startswith(f"{NOT_RUN}weftlog did not answer")


def test_nothing_runs_with_a_wrong_token(site: GatedSite, example: str) -> None:
    site.as_agent["WEFTLOG_TOKEN"] = "weftlog_wrong"
    with started(site, example, "api", "staging") as process:
        assert printed(process).startswith(NOT_RUN)
    assert site.requests() == []
