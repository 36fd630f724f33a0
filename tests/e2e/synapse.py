"""A real Synapse on loopback, and the people who use it.

`conftest.py` offers it to tests as the `homeserver` fixture.
"""

import base64
import hmac
import html
import json
import secrets
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

SERVER_NAME = "weftlog.test"
CLIENT = "/_matrix/client/v3"
# It only keeps a broken test from hanging.
PATIENCE_SECS = 180
UNLIMITED = {"per_second": 1000, "burst_count": 1000}
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def eventually(what: str, look: Callable[[], T | None]) -> T:
    """The first true value that `look` gives."""
    deadline = time.monotonic() + PATIENCE_SECS
    while not (found := look()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return found


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def pill(user: str, label: str) -> str:
    return f'<a href="https://matrix.to/#/{user}">{html.escape(label)}</a>'


class Synapse:
    """A homeserver that keeps its files in `directory`, and talks to no other."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self._secret = secrets.token_hex(16)
        self._process: subprocess.Popen[bytes] | None = None
        seed = base64.b64encode(secrets.token_bytes(32)).decode().rstrip("=")
        (directory / "signing.key").write_text(f"ed25519 a_test {seed}\n")
        listener = {
            "port": port,
            "bind_addresses": ["127.0.0.1"],
            "type": "http",
            "resources": [{"names": ["client"]}],
        }
        config = {
            "server_name": SERVER_NAME,
            "listeners": [listener],
            "database": {"name": "sqlite3", "args": {"database": "synapse.db"}},
            "media_store_path": "media",
            "signing_key_path": "signing.key",
            "registration_shared_secret": self._secret,
            "macaroon_secret_key": secrets.token_hex(16),
            "report_stats": False,
            "trusted_key_servers": [],
            "federation_domain_whitelist": [],
            "bcrypt_rounds": 4,
            "rc_message": UNLIMITED,
            "rc_room_creation": UNLIMITED,
            "rc_login": {"address": UNLIMITED, "account": UNLIMITED},
            "rc_joins": {"local": UNLIMITED},
            "rc_invites": dict.fromkeys(
                ["per_room", "per_user", "per_issuer"], UNLIMITED
            ),
        }
        # JSON is YAML.
        (directory / "homeserver.yaml").write_text(json.dumps(config))

    def start(self) -> None:
        """Starts it, or starts it again with all that it had."""
        log = self.directory / "synapse.log"
        with log.open("ab") as output:
            process = self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-m",
                    "synapse.app.homeserver",
                    "-c",
                    "homeserver.yaml",
                ],
                cwd=self.directory,
                stdout=output,
                stderr=output,
            )

        def is_up() -> bool:
            assert process.poll() is None, log.read_text()
            try:
                return bool(self.call("GET", "/_matrix/client/versions"))
            except OSError:
                return False

        eventually("Synapse to start", is_up)

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def call(
        self, method: str, path: str, body: Json | None = None, token: str = ""
    ) -> Json:
        request = urllib.request.Request(
            self.url + path,
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {token}"} if token else {},
        )
        try:
            with DIRECT.open(request, timeout=PATIENCE_SECS) as response:
                answer: Json = json.load(response)
        except urllib.error.HTTPError as error:
            error.add_note(error.read().decode())
            raise
        return answer

    def register(self, name: str, admin: bool = False) -> "User":
        """A new account. Its name gets a random ending, so tests can share a server."""
        path, name = "/_synapse/admin/v1/register", f"{name}-{secrets.token_hex(3)}"
        nonce, password = self.call("GET", path)["nonce"], secrets.token_hex(8)
        signed = "\0".join([nonce, name, password, "admin" if admin else "notadmin"])
        mac = hmac.new(self._secret.encode(), signed.encode(), "sha1").hexdigest()
        account = {"username": name, "password": password, "admin": admin}
        made = self.call("POST", path, {**account, "nonce": nonce, "mac": mac})
        return User(self, made["user_id"], made["access_token"])


@dataclass
class User:
    server: Synapse
    id: str
    token: str

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        return self.server.call(method, CLIENT + path, body, self.token)

    def in_room(
        self, method: str, room: str, path: str, body: Json | None = None
    ) -> Json:
        return self.call(method, f"/rooms/{urllib.parse.quote(room)}/{path}", body)

    def create_room(self, *invited: "User") -> str:
        request = {"preset": "private_chat", "invite": [user.id for user in invited]}
        return str(self.call("POST", "/createRoom", request)["room_id"])

    def join(self, room: str) -> None:
        self.in_room("POST", room, "join", {})

    def send(self, room: str, content: Json, kind: str = "m.room.message") -> str:
        path = f"send/{kind}/{secrets.token_hex(8)}"
        return str(self.in_room("PUT", room, path, content)["event_id"])

    def say(self, room: str, body: str) -> str:
        return self.send(room, {"msgtype": "m.text", "body": body})

    def reply(self, room: str, to: str, body: str) -> str:
        """A reply that quotes the event `to` and mentions its sender, as clients do."""
        event = self.in_room("GET", room, f"event/{urllib.parse.quote(to)}")
        sender, quoted = event["sender"], event["content"]["body"]
        lines = f"<{sender}> {quoted}".splitlines()
        quotation = (
            f'<a href="https://matrix.to/#/{room}/{to}">In reply to</a> '
            f"{pill(sender, sender)}<br>{html.escape(quoted)}"
        )
        content = {
            "msgtype": "m.text",
            "body": "".join(f"> {line}\n" for line in lines) + f"\n{body}",
            "format": "org.matrix.custom.html",
            "formatted_body": f"<mx-reply><blockquote>{quotation}</blockquote></mx-reply>"
            + html.escape(body),
            "m.mentions": {"user_ids": [sender]},
            "m.relates_to": {"m.in_reply_to": {"event_id": to}},
        }
        return self.send(room, content)

    def say_in_thread(self, room: str, root: str, body: str, to: str = "") -> str:
        """With no `to`, it poses as a reply to the thread's latest event, for older clients."""
        event = self.in_room("GET", room, f"event/{urllib.parse.quote(root)}")
        thread = event["unsigned"].get("m.relations", {}).get("m.thread")
        latest = thread["latest_event"]["event_id"] if thread else root
        relation = {
            "rel_type": "m.thread",
            "event_id": root,
            "is_falling_back": not to,
            "m.in_reply_to": {"event_id": to or latest},
        }
        content = {"msgtype": "m.text", "body": body, "m.relates_to": relation}
        return self.send(room, content)

    def mention(self, room: str, user: "User", words: str) -> str:
        """A message that opens with a pill, as Element sends it."""
        name = user.call("GET", user.display_name_path)["displayname"]
        content = {
            "msgtype": "m.text",
            "body": f"{name}: {words}",
            "format": "org.matrix.custom.html",
            "formatted_body": f"{pill(user.id, name)}: {html.escape(words)}",
            "m.mentions": {"user_ids": [user.id]},
        }
        return self.send(room, content)

    def react(self, room: str, to: str, key: str) -> str:
        relation = {"rel_type": "m.annotation", "event_id": to, "key": key}
        return self.send(room, {"m.relates_to": relation}, "m.reaction")

    def edit(self, room: str, event: str, body: str) -> str:
        content = {
            "msgtype": "m.text",
            "body": f"* {body}",
            "m.new_content": {"msgtype": "m.text", "body": body},
            "m.relates_to": {"rel_type": "m.replace", "event_id": event},
        }
        return self.send(room, content)

    def redact(self, room: str, event: str) -> None:
        path = f"redact/{urllib.parse.quote(event)}/{secrets.token_hex(8)}"
        self.in_room("PUT", room, path, {})

    @property
    def display_name_path(self) -> str:
        return f"/profile/{urllib.parse.quote(self.id)}/displayname"

    def messages(self, room: str) -> list[Json]:
        """The events of the room that have a body, oldest first."""
        events = self.in_room("GET", room, "messages?dir=f&limit=1000")["chunk"]
        return [it for it in events if "body" in it["content"]]

    def bodies(self, room: str) -> list[str]:
        """What has been said in the room, oldest first."""
        return [it["content"]["body"] for it in self.messages(room)]

    def await_message(self, room: str, words: str) -> str:
        """The latest message that holds these words, once there is one."""
        return eventually(
            words, lambda: [body for body in self.bodies(room) if words in body]
        )[-1]

    def room_config(self, room: str, directory: Path) -> str:
        """The `[room]` table with which weftlog uses this account. It writes the token."""
        token_file = directory / "matrix.token"
        token_file.touch(mode=0o600)
        token_file.write_text(self.token)
        return (
            f'[room]\nkind = "matrix"\nhomeserver = "{self.server.url}"\n'
            f'token_file = "{token_file}"\nroom = "{room}"\n'
        )
