"""A ledger, a Matrix room and a person in it.

`conftest.py` offers one to tests as the `scene` fixture.
"""

import json
from dataclasses import dataclass

from installation import Site
from synapse import User

ASK = "dispatch #42"
YES = "yes #42"


@dataclass
class Scene:
    site: Site
    alice: User
    bot: User
    room: str

    def heard(self) -> list[str]:
        answer = json.loads(self.site.ok("concierge", "listen", "--secs", "0"))
        return [message["body"] for message in answer["messages"]]

    def ask_and_echo(self) -> None:
        self.site.ok("concierge", "probe")
        self.alice.say(self.room, f"@loom_concierge {ASK}")
        self.site.ok("concierge", "budget", "--begin-turn", "--turn", "t")
        self.site.ok("concierge", "echo", "--verb", "dispatch", "--arg", "42")

    def relay(self) -> str:
        return self.site.run(
            *("concierge", "relay", "--turn", "t", "--verb", "dispatch", "--arg", "42"),
            *("--sender", self.alice.id, "--body", ASK),
            *("--affirm-sender", self.alice.id, "--affirm-body", YES),
        )[1]

    def queue(self) -> str:
        """Has a dispatch accepted, to wait for an executor. Gives the id of its yes."""
        self.ask_and_echo()
        yes = self.alice.say(self.room, YES)
        assert self.relay() == "sent: dispatch 42\n"
        return yes

    def assert_dropped(self, reason: str) -> None:
        assert "(outbox-empty)" in self.site.run("outbox", "next")[1]
        assert [row["reason"] for row in self.site.rows("command.dropped")] == [reason]
