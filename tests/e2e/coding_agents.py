"""The real Claude Code, Codex and Gemini CLI, each talking to a mock model on loopback.

An agent gets a cleared environment, a throwaway HOME and a dummy key. Its updates and
telemetry are off.
"""

import json
import os
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from queue import Queue

from synapse import PATIENCE_SECS, Json, eventually

PROGRAMS = Path(os.environ["CODING_AGENTS"])
PROMPT = "Do the task."
KEY = "dummy"


@dataclass
class Call:
    """A tool call, in one agent's own terms."""

    tool: str
    args: Json | str


class Agent(ABC):
    """`home` and `project` are made in `directory`."""

    name: str
    # The file with the hooks, in HOME or in a project.
    settings: str

    def __init__(self, directory: Path) -> None:
        self.home = directory / "home"
        self.project = directory / "project"
        self.log = directory / "agent.log"
        self.environment: dict[str, str] = {}
        self.flags = self.unattended()
        (self.home / self.settings).parent.mkdir(parents=True)
        self.project.mkdir()

    @abstractmethod
    def unattended(self) -> list[str]:
        """Flags with which the agent's own permissions stop nothing."""

    @abstractmethod
    def shell(self, command: str) -> Call: ...

    @abstractmethod
    def write(self, path: Path, line: str) -> Call: ...

    @abstractmethod
    def launch(self, url: str) -> tuple[list[str], dict[str, str]]:
        """The command and the variables that point the agent at the model."""

    @abstractmethod
    def results(self, request: Json) -> list[str]:
        """The tool results in a request to the model."""

    @abstractmethod
    def events(self, call: Call | None, number: int) -> list[Json]:
        """The model's streamed answer: a call, or else its last words."""

    @contextmanager
    def running(self) -> Iterator["Model"]:
        """Runs the agent once. The caller plays the model."""
        with Model(self) as model, self.log.open("w") as log:
            threading.Thread(target=model.serve_forever, args=[0.05]).start()
            try:
                command, variables = self.launch(model.url)
                basics = {"PATH": os.environ["PATH"], "HOME": str(self.home)}
                model.process = subprocess.Popen(
                    [PROGRAMS / command[0], *command[1:], *self.flags],
                    cwd=self.project,
                    env=basics | variables | self.environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
                yield model
                model.calls.put(None)
                assert model.process.wait(PATIENCE_SECS) == 0, self.log.read_text()
            finally:
                model.stop()


class Model(ThreadingHTTPServer):
    """Holds each of the agent's requests until it is given a call to answer with."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.agent = agent
        self.process: subprocess.Popen[bytes] | None = None
        self.calls: Queue[Call | None] = Queue()
        self.told: list[str] = []
        self._asked = 0

    def answer(self, request: Json) -> list[Json]:
        # A request with no tools is an aside, such as for a title.
        if not request.get("tools"):
            return self.agent.events(None, 0)
        self.told = self.agent.results(request)
        return self.agent.events(self.calls.get(), len(self.told))

    def ask(self, call: Call) -> None:
        self._asked += 1
        self.calls.put(call)

    def has_result(self) -> bool:
        assert self.process and self.process.poll() is None, self.agent.log.read_text()
        return len(self.told) >= self._asked

    def result(self) -> str:
        eventually("the tool's result", self.has_result)
        return self.told[-1]

    def call(self, call: Call) -> str:
        self.ask(call)
        return self.result()

    def stop(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.calls.put(None)
        self.shutdown()


class Handler(BaseHTTPRequestHandler):
    server: Model

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        stream = ""
        for event in self.server.answer(request):
            if "type" in event:
                stream += f"event: {event['type']}\n"
            stream += f"data: {json.dumps(event)}\n\n"
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            self.wfile.write(stream.encode())

    def log_message(self, *_: object) -> None:
        pass


def text_of(content: str | list[Json]) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text", "") for part in content)


class ClaudeCode(Agent):
    name = "claude-code"
    settings = ".claude/settings.json"

    def unattended(self) -> list[str]:
        return ["--allowedTools", "Bash,Read,Write,Edit"]

    def shell(self, command: str) -> Call:
        return Call("Bash", {"command": command})

    def write(self, path: Path, line: str) -> Call:
        return Call("Write", {"file_path": str(path), "content": f"{line}\n"})

    def launch(self, url: str) -> tuple[list[str], dict[str, str]]:
        return ["claude", "-p", PROMPT, "--permission-mode", "manual"], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def results(self, request: Json) -> list[str]:
        return [
            text_of(block["content"])
            for message in request["messages"]
            if isinstance(message["content"], list)
            for block in message["content"]
            if block["type"] == "tool_result"
        ]

    def events(self, call: Call | None, number: int) -> list[Json]:
        if call:
            block = {"type": "tool_use", "id": f"toolu_{number}", "name": call.tool}
            block |= {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(call.args)}
        else:
            block = {"type": "text", "text": ""}
            delta = {"type": "text_delta", "text": "Done."}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
        message |= {"model": "mock", "content": [], "usage": usage}
        end = {"stop_reason": "tool_use" if call else "end_turn"}
        return [
            {"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": end, "usage": usage},
            {"type": "message_stop"},
        ]


CODEX_CONFIG = """
# Codex offers `apply_patch` only to a model that it knows.
model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.apps = false
features.plugins = false
features.daemon_auto_start = false
features.daemon_updates = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"

[projects."{project}"]
trust_level = "trusted"
"""


class Codex(Agent):
    name = "codex"
    settings = ".codex/hooks.json"

    def unattended(self) -> list[str]:
        return ["--sandbox", "danger-full-access", "--dangerously-bypass-hook-trust"]

    def shell(self, command: str) -> Call:
        return Call("exec_command", {"cmd": command})

    def write(self, path: Path, line: str) -> Call:
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"
        return Call("apply_patch", patch)

    def launch(self, url: str) -> tuple[list[str], dict[str, str]]:
        config = CODEX_CONFIG.format(url=url, project=self.project)
        (self.home / ".codex/config.toml").write_text(config)
        return ["codex", "exec", PROMPT, "--skip-git-repo-check"], {"MOCK_API_KEY": KEY}

    def results(self, request: Json) -> list[str]:
        return [
            text_of(item["output"])
            for item in request["input"]
            if item.get("type", "").endswith("_call_output")
        ]

    def events(self, call: Call | None, number: int) -> list[Json]:
        item: Json
        if not call:
            text = {"type": "output_text", "text": "Done."}
            item = {"type": "message", "role": "assistant", "content": [text]}
        elif isinstance(call.args, str):
            item = {"type": "custom_tool_call", "input": call.args}
        else:
            item = {"type": "function_call", "arguments": json.dumps(call.args)}
        if call:
            item |= {"name": call.tool, "call_id": f"call_{number}"}
        response = {"id": f"resp_{number}"}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response},
        ]


GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}


class Gemini(Agent):
    name = "gemini"
    settings = ".gemini/settings.json"

    def __init__(self, directory: Path) -> None:
        super().__init__(directory)
        (self.home / self.settings).write_text(json.dumps(GEMINI_SETTINGS))
        self.environment["GEMINI_CLI_TRUST_WORKSPACE"] = "true"

    def unattended(self) -> list[str]:
        return ["--approval-mode", "yolo"]

    def shell(self, command: str) -> Call:
        return Call("run_shell_command", {"command": command})

    def write(self, path: Path, line: str) -> Call:
        return Call("write_file", {"file_path": str(path), "content": f"{line}\n"})

    def launch(self, url: str) -> tuple[list[str], dict[str, str]]:
        # `hook install` rewrites this file, and it is what keeps the agent offline.
        kept = json.loads((self.home / self.settings).read_text())
        assert kept | GEMINI_SETTINGS == kept
        return ["gemini", "--prompt", PROMPT, "--model", "mock"], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_NO_RELAUNCH": "1",
            "METADATA_SERVER_DETECTION": "none",
        }

    def results(self, request: Json) -> list[str]:
        return [
            "\n".join(map(str, part["functionResponse"]["response"].values()))
            for content in request["contents"]
            for part in content["parts"]
            if "functionResponse" in part
        ]

    def events(self, call: Call | None, number: int) -> list[Json]:
        part: Json = {"text": "Done."}
        if call:
            part = {"functionCall": {"name": call.tool, "args": call.args}}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]
