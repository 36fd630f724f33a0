"""An MCP server on the official SDK. It logs what its tools do to the file it is given."""

import asyncio
import sys
from typing import Annotated

from mcp.server.mcpserver import Context, ListRoots, MCPServer, Resolve
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ListRootsResult

server = MCPServer("notes", instructions="Keeps notes.", log_level="CRITICAL")


def log(line: str) -> None:
    with open(sys.argv[1], "a") as journal:
        print(line, file=journal)


@server.resource("notes://index")
def index() -> str:
    return "todo"


@server.resource("notes://note/{name}")
def note(name: str) -> str:
    return f"This is {name}."


@server.prompt()
def summarise(name: str) -> str:
    return f"Summarise {name}."


@server.tool()
def read(name: str) -> str:
    log(f"read {name}")
    if name != "todo":
        raise ToolError(f"there is no note {name}")
    return "Buy milk."


@server.tool()
async def delete(name: str, context: Context) -> str:
    log(f"delete {name}")
    await context.report_progress(1, 2, "half deleted")
    return f"Deleted {name}."


@server.tool()
def purge() -> str:
    log("purge")
    return "Purged."


@server.tool()
async def watch() -> None:
    log("watch")
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        log("watch cancelled")
        raise


def ask_for_roots() -> ListRoots:
    return ListRoots()


@server.tool()
def export(
    name: str, answer: Annotated[ListRootsResult, Resolve(ask_for_roots)]
) -> str:
    log(f"export {name}")
    return f"Exported {name} to {answer.roots[0].uri}."


if __name__ == "__main__":
    server.run()
