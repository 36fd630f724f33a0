"""Five people in a Matrix room, and a ledger that takes their requests."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from installation import Remote, Site
from synapse import Json, Synapse, User, eventually

GROUPS = {"alice": "dev", "bob": "sre", "carol": "sre", "dave": "sre", "erin": "dev"}

POLICY = """
[actions.deploy]
params = [
  { name = "service", oneOf = ["api", "web"] },
  { name = "version", pattern = 'v[0-9.]+' },
  { name = "env", oneOf = ["staging", "prod"] },
]

[actions.banner]
params = [{ name = "service", oneOf = ["api", "web"] }, { name = "text", pattern = '.+' }]

[[requests.rules]]
name = "prod"
match = "deploy"
when = { "/env" = { is = "prod" } }
then = "ask"
approvers = ["group:sre"]
quorum = 2
distinctApprover = true
"""

# It appends its request's id and its arguments to `ran`, and goes on for as long as `hold` exists.
PROGRAM = """
import json, os, sys, time

with open("ran", "a") as ran:
    print(json.dumps([os.environ["WEFTLOG_REQUEST_ID"], *sys.argv[1:]]), file=ran)
while os.path.exists("hold"):
    time.sleep(0.05)
if "v0" in sys.argv:
    sys.exit("there is no such build")
print("done:", *sys.argv[1:])
"""

PROGRAMS = f"""
[programs.deploy]
run = ["{sys.executable}", "program.py", "deploy", "{{service}}", "{{version}}", "{{env}}"]

[programs.banner]
run = ["{sys.executable}", "program.py", "banner", "{{service}}", "{{text}}"]
"""


@dataclass
class Card:
    request: str
    event: str
    body: str


class Team:
    """bob, carol and dave can approve a deploy to prod, and anyone all else."""

    def __init__(self, homeserver: Synapse, directory: Path, concierge: bool) -> None:
        people = {name: homeserver.register(name) for name in GROUPS}
        self.alice, self.bob, self.carol, self.dave, self.erin = people.values()
        self.bot = homeserver.register("gate")
        self.bot.call(
            "PUT", self.bot.display_name_path, {"displayname": "Release Gate"}
        )
        self.room = self.alice.create_room(self.bot)
        for person in [self.bob, self.carol, self.dave, self.erin]:
            self.admit(person)
        policy = "".join(
            f'people.{name} = {{ ids = ["{user.id}"], groups = ["{GROUPS[name]}"] }}\n'
            for name, user in people.items()
        )
        (directory / "program.py").write_text(PROGRAM)
        config = PROGRAMS + self.bot.room_config(self.room, directory)
        allowed = self.alice.id if concierge else None
        self.site = Site(directory, allowed, config, policy + POLICY)
        self.hold = directory / "hold"

    def admit(self, user: User) -> None:
        self.alice.in_room("POST", self.room, "invite", {"user_id": user.id})
        user.join(self.room)

    def agent(self, name: str, owner: str) -> Remote:
        flags = ("--name", name, "--owner", owner)
        return Remote(self.site.client_environment("agent", *flags))

    def posts(self, words: str = "", to: User | None = None) -> list[Json]:
        """weftlog's events that hold these words, and mention `to` if that is given."""
        return [
            event
            for event in self.alice.messages(self.room)
            if event["sender"] == self.bot.id
            and words in event["content"]["body"]
            and (not to or to.id in event["content"]["m.mentions"]["user_ids"])
        ]

    def await_post(self, words: str, to: User | None = None) -> str:
        found = eventually(words, lambda: self.posts(words, to))
        return str(found[-1]["content"]["body"])

    def card(self, call: str) -> Card:
        """The one card that shows this call, once there is one."""
        [event] = eventually(f"a card for {call}", lambda: self.posts(f": {call}\n"))
        body = event["content"]["body"]
        return Card(body.split(": ")[1], event["event_id"], body)

    def deploy(self, asker: User, service: str, version: str, env: str) -> Card:
        asker.say(self.room, f"@weftlog deploy {service} {version} to {env}")
        return self.card(f"deploy service={service} version={version} env={env}")

    def catch_up(self) -> None:
        """Waits until weftlog has heard and answered all that was said so far.

        It hears and posts in order, so its answer to one more question shows that.
        """

        def answers() -> int:
            return len(self.posts("You can ask for these", to=self.erin))

        before = answers()
        self.erin.say(self.room, "@weftlog help")
        eventually("weftlog to catch up", lambda: answers() > before)

    def standing(self, card: Card) -> tuple[str, list[str]]:
        """A request's state, and whose yes stands, after all that was said so far."""
        self.catch_up()
        shown = self.site.json("request", "show", card.request)
        return shown["state"], shown["approvers"]

    def ran(self) -> list[list[str]]:
        """The request's id and the arguments of each program that has started."""
        file = self.site.directory / "ran"
        lines = file.read_text().splitlines() if file.exists() else []
        return [json.loads(line) for line in lines]

    def ran_in_the_end(self) -> list[list[str]]:
        """The same, once all is heard, and no command is waiting or running."""
        self.catch_up()
        eventually(
            "every command to end",
            lambda: all(it["finished_at"] for it in self.site.json("actions")),
        )
        return self.ran()
