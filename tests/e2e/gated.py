"""A site whose tool calls Alice decides, by talking in its room."""

import json
import shutil
import urllib.request
from pathlib import Path

from installation import Site
from synapse import DIRECT, PATIENCE_SECS, Json, eventually

ALICE = "@alice:example.org"


class GatedSite(Site):
    def __init__(self, directory: Path, rules: str | None = None) -> None:
        """With no `rules`, it has the starter policy for coding agents."""
        directory.mkdir(exist_ok=True)
        super().__init__(directory, ALICE, "")
        shutil.rmtree(directory / ".weftlog")
        if rules is None:
            self.ok("init", "--starter", "coding-agent", "--allow", ALICE)
        else:
            people = f'people.alice.ids = ["{ALICE}"]\n'
            (directory / "policy.toml").write_text(people + rules)
            self.ok("init", "--policy", "policy.toml")
        self.as_agent = self.client_environment("agent")
        self._as_room = self.client_environment("room")

    def say(self, body: str) -> None:
        """Posts as Alice, through the server."""
        request = urllib.request.Request(
            f"http://{self.address}/v1/messages",
            json.dumps({"sender": ALICE, "body": body}).encode(),
            {"Authorization": f"Bearer {self._as_room['WEFTLOG_TOKEN']}"},
        )
        DIRECT.open(request, timeout=PATIENCE_SECS).close()

    def requests(self, *flags: str) -> list[Json]:
        return list(json.loads(self.ok("request", "list", "--json", *flags)))

    def endings(self) -> list[tuple[str, str | None]]:
        """Each request's state and result."""
        return [(it["state"], it["result"]) for it in self.requests()]

    def await_request(self, state: str) -> Json:
        [request] = eventually(
            f"a request that is {state}", lambda: self.requests("--state", state)
        )
        return request
