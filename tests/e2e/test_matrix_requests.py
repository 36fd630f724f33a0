"""Requests, and every form of vote on them, against a real Synapse."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from synapse import Synapse, User, eventually
from team import Card, Team

# Element adds the variation selector.
THUMBS_UP = "\N{THUMBS UP SIGN}\ufe0f"
THUMBS_DOWN = "\N{THUMBS DOWN SIGN}\ufe0f"
MESSAGES = ["id", "reply", "thread"]
FORMS = [*MESSAGES, "reaction"]

with_and_without_the_concierge = pytest.mark.parametrize(
    "team", [False, True], ids=["alone", "concierge"], indirect=True
)


@pytest.fixture
def team(
    homeserver: Synapse, tmp_path: Path, request: pytest.FixtureRequest
) -> Iterator[Team]:
    """Its server runs, and has joined the room. The parameter turns the concierge on."""
    team = Team(homeserver, tmp_path, concierge=getattr(request, "param", False))
    with team.site as site:
        site.serve()
        team.await_post("signed checkpoint")
        yield team
        team.hold.unlink(missing_ok=True)


def vote(team: Team, voter: User, card: Card, form: str, yes: bool = True) -> str:
    """Gives the id of the vote's event."""
    room, word = team.room, "yes" if yes else "no"
    if form == "id":
        return voter.say(room, f"{'approve' if yes else 'deny'} {card.request}")
    if form == "reply":
        return voter.reply(room, card.event, word)
    if form == "thread":
        return voter.say_in_thread(room, card.event, word)
    assert form == "reaction"
    return voter.react(room, card.event, THUMBS_UP if yes else THUMBS_DOWN)


def test_exactly_the_approved_requests_run_once_across_a_kill(team: Team) -> None:
    site, room = team.site, team.room
    alice, bob, carol = team.alice, team.bob, team.carol
    dave, erin = team.dave, team.erin
    builder, janitor = team.agent("builder", "erin"), team.agent("janitor", "dave")
    text = "back at 5; $HOME 'is' * {service}"
    clean = ("request", "tool", "shell", "--args", '{"command":"make clean"}')

    running = team.deploy(alice, "api", "v1.4.2", "prod")
    queued = team.deploy(bob, "web", "v2", "staging")
    split = team.deploy(carol, "web", "v3", "prod")
    denied = team.deploy(dave, "api", "v4", "prod")
    short = team.deploy(erin, "api", "v5", "prod")
    params = ("--param", "service=web", "--param", f"text={text}")
    code, asked = builder.answer("request", "action", "banner", *params)
    assert (code, asked["state"]) == (0, "pending")
    banner = team.card(f'banner service=web text="{text}"')
    assert banner.request == asked["request"]
    code, asked = janitor.answer(*clean)
    assert (code, asked["code"]) == (1, "approval-required")
    tool = team.card('shell command="make clean"')
    assert tool.request == asked["request"]
    pending = site.json("request", "list", "--state", "pending")
    assert [it["asker"] for it in pending] == [
        *("alice", "bob", "carol", "dave", "erin", "builder", "janitor")
    ]

    # At the kill one program is running, one waits behind it, and two have half a quorum.
    team.hold.touch()
    vote(team, bob, running, "id")
    vote(team, carol, running, "reaction")
    eventually("the first program to start", team.ran)
    bookmark = site.directory / ".weftlog/room.json"
    earlier = bookmark.read_bytes()
    vote(team, alice, queued, "thread")
    vote(team, bob, split, "reply")
    vote(team, bob, denied, "thread")
    assert team.standing(queued) == ("approved", ["alice"])
    assert team.standing(split) == team.standing(denied) == ("pending", ["bob"])

    site.kill()
    # As if it had died before it noted how far it had read, so it hears those votes again.
    bookmark.write_bytes(earlier)
    vote(team, dave, split, "thread")
    carol.say(room, f"deny {denied.request} the migration is not ready")
    vote(team, erin, banner, "reply")
    vote(team, dave, short, "reaction")
    vote(team, dave, short, "id")
    site.serve()

    assert team.standing(split) == ("approved", ["bob", "dave"])
    assert len(team.ran()) == 1
    team.hold.unlink()
    vote(team, carol, denied, "reaction")
    assert janitor.answer(*clean)[1]["code"] == "approval-required"
    vote(team, alice, tool, "reaction")
    code, asked = janitor.answer(*clean, "--wait", "60")
    assert (code, asked["request"]) == (0, tool.request)
    expected = [
        [running.request, "deploy", "api", "v1.4.2", "prod"],
        [queued.request, "deploy", "web", "v2", "staging"],
        [split.request, "deploy", "web", "v3", "prod"],
        [banner.request, "banner", "web", text],
    ]
    assert team.ran_in_the_end() == expected

    site.kill()
    site.serve()
    assert team.ran_in_the_end() == expected
    assert {
        it["id"]: (it["state"], it["approvers"]) for it in site.json("request", "list")
    } == {
        running.request: ("used", ["bob", "carol"]),
        queued.request: ("used", ["alice"]),
        split.request: ("used", ["bob", "dave"]),
        denied.request: ("denied", ["bob"]),
        short.request: ("pending", ["dave"]),
        banner.request: ("used", ["erin"]),
        tool.request: ("used", ["alice"]),
    }
    assert [it["result"] for it in site.json("actions")] == ["ok"] * len(expected)
    for _, *arguments in expected:
        assert len(team.posts(f"done: {' '.join(arguments)}")) == 1
    news = [it["content"]["body"] for it in team.posts("req-")]
    assert len(news) == len(set(news))

    assert [it["id"] for it in builder.answer("request", "list")[1]] == [banner.request]
    code, asked = janitor.answer(*clean)
    assert (code, asked["code"]) == (1, "approval-required")
    assert asked["request"] != tool.request
    site.ok("verify")


@with_and_without_the_concierge
@pytest.mark.parametrize("form", FORMS)
def test_a_vote_is_for_its_own_request_alone(team: Team, form: str) -> None:
    first, second, third = (
        team.deploy(team.alice, "api", version, "prod")
        for version in ["v1", "v2", "v3"]
    )
    vote(team, team.bob, first, form)
    vote(team, team.bob, second, form, yes=False)
    assert team.standing(first) == ("pending", ["bob"])
    assert team.standing(second) == ("denied", [])
    assert team.standing(third) == ("pending", [])
    assert team.posts(f"({second.request})` is denied by ")


@pytest.mark.parametrize(
    ("form", "how"),
    [(form, "edit") for form in MESSAGES] + [(form, "redaction") for form in FORMS],
)
def test_an_edit_or_a_redaction_takes_a_yes_back(
    team: Team, form: str, how: str
) -> None:
    card = team.deploy(team.alice, "api", "v1", "prod")
    yes = vote(team, team.bob, card, form)
    assert team.standing(card) == ("pending", ["bob"])
    if how == "edit":
        # Even if the new words are a yes too.
        team.bob.edit(team.room, yes, f"yes {card.request}")
    else:
        team.bob.redact(team.room, yes)
    vote(team, team.carol, card, "id")
    assert team.standing(card) == ("pending", ["carol"])
    assert team.posts("no longer counts: it was edited or deleted")
    assert team.ran_in_the_end() == []

    vote(team, team.bob, card, form)
    assert team.ran_in_the_end() == [[card.request, "deploy", "api", "v1", "prod"]]


def test_an_edit_never_makes_a_yes_or_an_ask(team: Team) -> None:
    bob, room = team.bob, team.room
    card = team.deploy(team.alice, "api", "v1", "staging")
    for event, words in [
        (bob.say(room, "let me look"), f"approve {card.request}"),
        (bob.reply(room, card.event, "let me look"), "yes"),
        (bob.say_in_thread(room, card.event, "let me look"), "yes"),
        (bob.say(room, "one moment"), "@weftlog deploy web v2 to staging"),
    ]:
        bob.edit(room, event, words)
    assert team.standing(card) == ("pending", [])
    assert len(team.site.json("request", "list")) == 1


@pytest.mark.parametrize("form", ["reply", "thread"])
def test_a_yes_on_a_card_edited_into_a_no_ends_no_other_request(
    team: Team, form: str
) -> None:
    running = team.deploy(team.alice, "web", "v1", "staging")
    queued = team.deploy(team.alice, "web", "v2", "staging")
    card = team.deploy(team.alice, "api", "v3", "prod")
    team.hold.touch()
    vote(team, team.carol, running, "id")
    vote(team, team.carol, queued, "id")
    eventually("the first program to start", team.ran)
    yes = vote(team, team.bob, card, form)
    assert team.standing(card) == ("pending", ["bob"])
    # An edit carries no relation to the card. Clients keep that of the original.
    team.bob.edit(team.room, yes, "no")
    assert team.standing(card)[1] == []
    assert team.standing(queued) == ("approved", ["carol"])
    team.hold.unlink()
    assert [it[0] for it in team.ran_in_the_end()] == [running.request, queued.request]


def test_an_edit_by_someone_else_takes_nothing_back(team: Team) -> None:
    card = team.deploy(team.alice, "api", "v1", "prod")
    team.carol.edit(team.room, vote(team, team.bob, card, "id"), "let me look")
    assert team.standing(card) == ("pending", ["bob"])


@pytest.mark.parametrize("form", ["reply", "reaction"])
def test_redacting_a_no_revives_nothing(team: Team, form: str) -> None:
    card = team.deploy(team.alice, "api", "v1", "prod")
    vote(team, team.bob, card, "id")
    no = vote(team, team.carol, card, form, yes=False)
    assert team.standing(card) == ("denied", ["bob"])
    team.carol.redact(team.room, no)
    vote(team, team.dave, card, "id")
    assert team.standing(card) == ("denied", ["bob"])
    assert team.posts(f"That does not count: {card.request} is denied", to=team.dave)
    assert team.ran_in_the_end() == []


def test_a_bare_yes_elsewhere_does_not_count(team: Team) -> None:
    bob, erin, room = team.bob, team.erin, team.room
    ask = team.alice.say(room, "@weftlog deploy api v1 to staging")
    card = team.card("deploy service=api version=v1 env=staging")
    bob.say(room, "yes")
    told = team.await_post("(vote-not-on-card)", to=bob)
    assert f"`approve {card.request}`" in told

    lunch = erin.say(room, "lunch?")
    aside = erin.say_in_thread(room, card.event, "is this the build from Monday?")
    quotation = erin.say(room, card.body)
    for event in [ask, lunch, quotation, team.posts("(vote-not-on")[0]["event_id"]]:
        bob.reply(room, event, "yes")
        bob.say_in_thread(room, event, "yes")
        bob.react(room, event, THUMBS_UP)
    bob.say_in_thread(room, card.event, "yes", to=aside)
    bob.react(room, card.event, "\N{EYES}")
    assert team.standing(card) == ("pending", [])

    vote(team, bob, card, "thread")
    assert team.ran_in_the_end() == [[card.request, "deploy", "api", "v1", "staging"]]


@with_and_without_the_concierge
def test_a_stranger_is_never_answered(team: Team, homeserver: Synapse) -> None:
    stranger, room = homeserver.register("mallory"), team.room
    team.admit(stranger)
    stranger.call("PUT", stranger.display_name_path, {"displayname": "bob"})
    card = team.deploy(team.alice, "api", "v1", "staging")
    before = len(team.posts())
    for form in FORMS:
        vote(team, stranger, card, form)
        vote(team, stranger, card, form, yes=False)
    for words in ["help", "pending", "deploy web v2 to prod", f"stop {card.request}"]:
        stranger.say(room, f"@weftlog {words}")
        stranger.mention(room, team.bot, words)
    for words in ["yes", "stop", "approve req-999"]:
        stranger.say(room, words)
    assert team.standing(card) == ("pending", [])
    # The one new post is the answer that `standing` waited for.
    assert len(team.posts()) == before + 1
    assert len(team.site.json("request", "list")) == 1


@pytest.mark.parametrize("form", FORMS)
def test_a_vote_that_does_not_count_is_told_why(team: Team, form: str) -> None:
    card = team.deploy(team.dave, "api", "v1", "prod")
    team.bob.say(team.room, f"yes {card.request}")
    for voter, yes, code in [
        (team.alice, True, "vote-not-approver"),
        (team.alice, False, "vote-not-approver"),
        (team.dave, True, "vote-own-request"),
        (team.bob, True, "vote-repeated"),
    ]:
        before = len(team.posts(to=voter))
        vote(team, voter, card, form, yes)
        assert team.standing(card) == ("pending", ["bob"])
        [told] = [it["content"]["body"] for it in team.posts(to=voter)[before:]]
        assert told.startswith("weftlog: That does not count: ")
        assert told.endswith(f"({code}).")


def test_a_yes_that_is_not_plain_is_told_why(team: Team) -> None:
    card, room = team.deploy(team.alice, "api", "v1", "staging"), team.room
    team.bob.reply(room, card.event, "yes, after lunch")
    team.carol.say_in_thread(room, card.event, "approved: deploy api v2 to staging")
    team.dave.say(room, "approve req-999")
    assert team.standing(card) == ("pending", [])
    assert team.posts("(vote-unclear)", to=team.bob)
    assert team.posts("(vote-unclear)", to=team.carol)
    assert team.posts("(request-unknown)", to=team.dave)


@with_and_without_the_concierge
def test_a_mention_pill_addresses_the_persona(team: Team) -> None:
    bot, room = team.bot, team.room
    team.alice.mention(room, bot, "deploy api v1 to prod, checkout is down")
    card = team.card("deploy service=api version=v1 env=prod")
    assert 'in their own words: "checkout is down"' in card.body
    team.bob.mention(room, bot, f"approve {card.request}")
    team.carol.mention(room, bot, "pending")
    assert card.request in team.await_post("Pending:", to=team.carol)
    team.alice.mention(room, team.bob, "deploy web v2 to prod")
    assert team.standing(card) == ("pending", ["bob"])
    assert len(team.site.json("request", "list")) == 1
    team.alice.mention(room, bot, f"stop {card.request}")
    assert team.standing(card)[0] == "withdrawn"


@pytest.mark.parametrize(
    ("form", "lines_between"), [*((form, 0) for form in FORMS), ("id", 210)]
)
def test_a_no_after_the_last_yes_is_read_before_the_action_starts(
    team: Team, form: str, lines_between: int
) -> None:
    card = team.deploy(team.alice, "api", "v1", "prod")
    other = team.deploy(team.alice, "web", "v2", "staging")
    vote(team, team.bob, card, "id")
    assert team.standing(card) == ("pending", ["bob"])
    team.site.kill()
    vote(team, team.carol, card, "reply")
    for number in range(lines_between):
        team.erin.say(team.room, f"line {number}")
    vote(team, team.dave, card, form, yes=False)
    vote(team, team.dave, other, "id")
    team.site.serve()
    assert team.ran_in_the_end() == [[other.request, "deploy", "web", "v2", "staging"]]
    assert team.standing(card) == ("denied", ["bob", "carol"])
    assert team.posts(f"({card.request})` is denied by ")


@pytest.mark.parametrize(("form", "how"), [("id", "edit"), ("reaction", "redaction")])
def test_a_yes_taken_back_while_the_server_is_down_starts_nothing(
    team: Team, form: str, how: str
) -> None:
    card = team.deploy(team.alice, "api", "v1", "prod")
    yes = vote(team, team.bob, card, form)
    assert team.standing(card) == ("pending", ["bob"])
    team.site.kill()
    vote(team, team.carol, card, "id")
    if how == "edit":
        team.bob.edit(team.room, yes, "let me look")
    else:
        team.bob.redact(team.room, yes)
    team.site.serve()
    assert team.ran_in_the_end() == []
    assert team.standing(card) == ("pending", ["carol"])


def test_a_stop_by_id_ends_what_has_not_started(team: Team) -> None:
    running, queued, pending, spared = (
        team.deploy(team.alice, "api", version, "staging")
        for version in ["v1", "v2", "v3", "v4"]
    )
    team.hold.touch()
    for card in [running, queued, spared]:
        vote(team, team.bob, card, "id")
    eventually("the first program to start", team.ran)
    assert team.standing(queued) == ("approved", ["bob"])
    for card in [running, queued, pending]:
        team.carol.say(team.room, f"@weftlog stop {card.request}")
    for card in [queued, pending]:
        assert team.standing(card)[0] == "withdrawn"
        assert team.posts(f"({card.request})` is withdrawn by ")
    assert team.posts(f"{running.request} has started, and is not", to=team.carol)
    vote(team, team.bob, pending, "id")
    team.hold.unlink()
    assert [it[0] for it in team.ran_in_the_end()] == [running.request, spared.request]


@pytest.mark.parametrize(
    ("version", "result", "output"),
    [("v1", "ok", "done: deploy api v1 staging"), ("v0", "failed", "no such build")],
)
def test_the_room_hears_the_result(
    team: Team, version: str, result: str, output: str
) -> None:
    card = team.deploy(team.alice, "api", version, "staging")
    vote(team, team.bob, card, "reaction")
    told = team.await_post(output)
    assert told.startswith(f"weftlog: `deploy api staging ({card.request})`")
    assert ("failed" in told) == (result == "failed")
    assert [it["result"] for it in team.site.json("actions")] == [result]


def test_an_agent_hears_a_denial_with_its_reason(team: Team) -> None:
    agent = team.agent("janitor", "dave")
    call = ("request", "tool", "shell", "--args", '{"command":"make clean"}')
    assert agent.answer(*call, "--reason", "the cache is stale")[0] == 1
    card = team.card('shell command="make clean"')
    assert "the agent janitor (owned by dave)" in card.body
    assert 'in the agent\'s own words: "the cache is stale"' in card.body
    team.bob.reply(team.room, card.event, "no, the build still needs it")
    code, answer = agent.answer(*call, "--wait", "60")
    assert (code, answer["code"]) == (1, "request-denied")
    assert "the build still needs it" in answer["message"]
    assert "stale" not in answer["message"]
