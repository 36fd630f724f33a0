"""The official MCP client, through `mcp --wrap`, to a server on the official SDK."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
from gated import GatedSite
from installation import BINARY
from mcp import Client, MCPError, StdioServerParameters
from mcp.types import CallToolResult, ListRootsResult, Root
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS
from synapse import PATIENCE_SECS, eventually

SERVER = Path(__file__).with_name("notes_server.py")
RULES = """
[[requests.rules]]
name = "reading"
match = ["notes.read", "notes.watch"]
then = "allow"

[[requests.rules]]
name = "no purges"
match = "notes.purge"
then = "deny"
"""
ONE_NOTE = {"name": "todo"}

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


@dataclass
class Notes:
    site: GatedSite
    version: str
    journal: Path

    def ran(self) -> list[str]:
        return self.journal.read_text().splitlines()

    def direct(self, **options: Any) -> Any:
        return self._connect([sys.executable, SERVER, self.journal], options)

    def wrapped(self, *flags: str, **options: Any) -> Any:
        wrapper = [BINARY, "mcp", "--wrap", "notes", *flags, "--"]
        return self._connect([*wrapper, sys.executable, SERVER, self.journal], options)

    @asynccontextmanager
    async def _connect(
        self, command: list[str | Path], options: dict[str, Any]
    ) -> AsyncIterator[Client]:
        program, *args = map(str, command)
        server = StdioServerParameters(
            command=program, args=args, env=self.site.as_agent, cwd="/"
        )
        mode = "legacy" if self.version in HANDSHAKE_PROTOCOL_VERSIONS else "auto"
        async with Client(
            server, mode=mode, read_timeout_seconds=PATIENCE_SECS, **options
        ) as client:
            assert client.protocol_version == self.version
            yield client

    async def request(self, state: str) -> str:
        return str((await asyncio.to_thread(self.site.await_request, state))["id"])


@pytest.fixture(params=KNOWN_PROTOCOL_VERSIONS)
def notes(
    request: pytest.FixtureRequest, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Notes]:
    if request.param in HANDSHAKE_PROTOCOL_VERSIONS:
        # The client has no option for the version that it offers.
        offer = "mcp.client.session.LATEST_HANDSHAKE_VERSION"
        monkeypatch.setattr(offer, request.param)
    journal = tmp_path / "journal"
    journal.touch()
    with GatedSite(tmp_path, RULES) as site:
        site.serve()
        yield Notes(site, request.param, journal)


async def until(what: str, look: Callable[[], object]) -> None:
    await asyncio.to_thread(eventually, what, look)


async def results(site: GatedSite) -> list[str | None]:
    """Every request's result. One may be recorded after the client has it."""
    await until("the results", lambda: all(it["result"] for it in site.requests()))
    return [it["result"] for it in site.requests()]


def refusal(result: CallToolResult) -> str:
    assert result.is_error, result
    return str(result.content[0].text)


async def survey(client: Client) -> list[object]:
    with pytest.raises(MCPError) as missing:
        await client.read_resource("notes://nothing")
    return [
        (await client.read_resource("notes://note/todo")).contents[0].text,
        (await client.get_prompt("summarise", ONE_NOTE)).messages[0].content.text,
        client.instructions,
        client.server_info,
        client.server_capabilities,
        await client.list_tools(),
        await client.list_resources(),
        await client.list_resource_templates(),
        await client.list_prompts(),
        await client.read_resource("notes://index"),
        missing.value.error,
    ]


async def test_lists_resources_and_prompts_pass_unchanged(notes: Notes) -> None:
    async with notes.direct() as direct, notes.wrapped() as wrapped:
        seen = await survey(wrapped)
        assert seen == await survey(direct)
    assert seen[:3] == ["This is todo.", "Summarise todo.", "Keeps notes."]
    assert notes.site.requests() == []


async def test_allowed_calls_pass_and_their_results_are_recorded(notes: Notes) -> None:
    async with notes.wrapped() as client:
        found = await client.call_tool("read", ONE_NOTE)
        assert found.structured_content == {"result": "Buy milk."}
        missing = await client.call_tool("read", {"name": "diary"})
        assert "there is no note diary" in refusal(missing)
        assert await results(notes.site) == ["ok", "failed"]
    first, _ = notes.site.requests()
    assert (first["name"], first["args"]) == ("notes.read", ONE_NOTE)
    assert notes.ran() == ["read todo", "read diary"]


async def test_a_call_reports_progress_until_it_is_approved(notes: Notes) -> None:
    reports: list[tuple[float, str | None]] = []

    async def report(progress: float, _: float | None, message: str | None) -> None:
        reports.append((progress, message))

    async with notes.wrapped() as client:
        call = asyncio.create_task(
            client.call_tool("delete", ONE_NOTE, progress_callback=report)
        )
        request = await notes.request("pending")
        await until("two progress reports", lambda: len(reports) >= 2)
        assert not (await client.call_tool("read", ONE_NOTE)).is_error
        assert notes.ran() == ["read todo"]

        notes.site.say(f"approve {request}")
        assert (await call).structured_content == {"result": "Deleted todo."}
        assert await results(notes.site) == ["ok", "ok"]
    assert notes.ran() == ["read todo", "delete todo"]
    assert reports[-1][1] == "half deleted"
    # The protocol requires each value to be above the last.
    values = [value for value, _ in reports]
    assert values == sorted(set(values))


async def test_a_denial_is_a_tool_error_with_the_reason(notes: Notes) -> None:
    async with notes.wrapped() as client:
        call = asyncio.create_task(client.call_tool("delete", ONE_NOTE))
        notes.site.say(f"deny {await notes.request('pending')} I still need it")
        assert "I still need it" in refusal(await call)
        assert "no purges" in refusal(await client.call_tool("purge"))
    assert notes.ran() == []


async def test_an_unanswered_call_passes_once_approved(notes: Notes) -> None:
    async with notes.wrapped("--wait", "1") as client:
        told = refusal(await client.call_tool("delete", ONE_NOTE))
        request = await notes.request("pending")
        assert request in told
        assert notes.ran() == []
        notes.site.say(f"approve {request}")
        assert not (await client.call_tool("delete", ONE_NOTE)).is_error
        assert await results(notes.site) == ["ok"]
    assert notes.ran() == ["delete todo"]


async def test_a_call_cancelled_while_it_waits_never_runs(notes: Notes) -> None:
    async with notes.wrapped() as client:
        call = asyncio.create_task(client.call_tool("delete", ONE_NOTE))
        request = await notes.request("pending")
        call.cancel()
        assert await notes.request("withdrawn") == request
        notes.site.say(f"approve {request}")
        assert not (await client.call_tool("read", ONE_NOTE)).is_error
    assert notes.ran() == ["read todo"]
    assert notes.site.endings()[0] == ("withdrawn", None)


async def test_cancelling_a_running_call_reaches_the_server(notes: Notes) -> None:
    async with notes.wrapped() as client:
        call = asyncio.create_task(client.call_tool("watch"))
        await until("the call to start", notes.ran)
        call.cancel()
        await until("the cancellation", lambda: "watch cancelled" in notes.ran())
        assert not (await client.call_tool("read", ONE_NOTE)).is_error
    assert notes.ran() == ["watch", "watch cancelled", "read todo"]
    assert notes.site.requests()[0]["result"] != "ok"


async def test_one_approval_covers_a_call_that_asks_the_client(notes: Notes) -> None:
    """From 2026-07-28, the client sends the call a second time, with the answer."""

    async def answer(*_: object) -> ListRootsResult:
        return ListRootsResult(roots=[Root(uri="file:///out")])

    async with notes.wrapped("--wait", "1", list_roots_callback=answer) as client:
        refusal(await client.call_tool("export", ONE_NOTE))
        notes.site.say(f"approve {await notes.request('pending')}")
        done = await client.call_tool("export", ONE_NOTE)
        assert done.structured_content == {"result": "Exported todo to file:///out."}
        assert await results(notes.site) == ["ok"]
    assert notes.ran() == ["export todo"]


async def test_no_tool_runs_with_the_server_down(notes: Notes) -> None:
    async with notes.wrapped() as client:
        notes.site.kill()
        assert notes.site.address in refusal(await client.call_tool("read", ONE_NOTE))
        assert (await client.read_resource("notes://index")).contents[0].text == "todo"
    assert notes.ran() == []
