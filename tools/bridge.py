"""An example bridge between weftlog and a chat.

    WEFTLOG_URL=... WEFTLOG_TOKEN=... python3 tools/bridge.py chat.jsonl

The chat here is a file with a message on each line: {"sender", "body", "at"}.
A line can also have "aside": true, for a caption or an emote, or the number of an earlier
line as "reacts_to", "edits" or "deletes".
For a real chat, replace `Chat`. The bridge keeps no state, and can be killed at any time.
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

Json = dict[str, Any]
ME = "weftlog"


class Chat:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.touch()

    def after(self, count: int) -> Iterator[tuple[int, Json]]:
        """The messages after the first `count`, numbered, in the chat's own order."""
        whole_lines = self.path.read_bytes().split(b"\n")[count:-1]
        return enumerate(map(json.loads, whole_lines), count + 1)

    def send(self, post: Json) -> None:
        body, now = f"{post['sender']}: {post['body']}", datetime.now(UTC).isoformat()
        line = {"sender": ME, "body": body, "at": now, "post": post["seq"]}
        with self.path.open("a") as file:
            file.write(json.dumps(line) + "\n")


def call(route: str, body: Json | None = None) -> Json:
    request = urllib.request.Request(
        os.environ["WEFTLOG_URL"] + route,
        data=None if body is None else json.dumps(body).encode(),
        headers={"Authorization": f"Bearer {os.environ['WEFTLOG_TOKEN']}"},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(request, timeout=30) as response:
        answer: Json = json.load(response)
    return answer


def record(number: int, message: Json) -> None:
    """A post is acknowledged where the chat shows it, so no earlier yes can answer it."""
    key, at = f"chat-{number}", message["at"]
    if message["sender"] == ME:
        call("/v1/outgoing/ack", {"through": message["post"], "at": at, "key": key})
        return
    if changed := message.get("edits") or message.get("deletes"):
        call("/v1/messages/retract", {"key": f"chat-{changed}"})
    if "deletes" in message:
        return
    fields = {name: message[name] for name in ("sender", "body", "at")}
    fields["aside"] = "edits" in message or message.get("aside", False)
    if "reacts_to" in message:
        fields["reaction_to"] = f"chat-{message['reacts_to']}"
    try:
        call("/v1/messages", {**fields, "key": key})
    except urllib.error.HTTPError as error:
        # Trying again would not help, and would hold up all that follows.
        if error.code not in (400, 409, 413):
            raise
        print(f"message {number}: {error.read().decode()}", file=sys.stderr)


def main() -> None:
    chat, recorded = Chat(Path(sys.argv[1])), 0
    while True:
        try:
            for number, message in chat.after(recorded):
                record(number, message)
                recorded = number
            for post in call("/v1/outgoing?wait=1")["posts"]:
                chat.send(post)
        except OSError as error:
            print(f"{error}; trying again", file=sys.stderr)
            time.sleep(1)


if __name__ == "__main__":
    main()
