#!/usr/bin/env python3
"""Check a weftlog receipt with no weftlog and no ledger, following schema/format.md.

It proves each event against the signed checkpoint, derives every claim again from the
events' bytes, and fails on any difference. It needs verify_export.py beside it.
Exit 0: verified. 1: failed. 2: bad usage.
"""

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import cbor2
from blake3 import blake3
from verify_export import (
    ED25519,
    EXTENSION,
    MALFORMED,
    MESSAGE,
    SIGNED_NOTE,
    Checkpoint,
    Failed,
    Json,
    Key,
    Reader,
    committed_text,
    key_text,
    open_checkpoint,
    require,
    same,
    sha256,
    unique,
)

RECEIPT_FIELDS = {"weftlog", "version", "claims", "cannot_show", "events", "checkpoint"}
EVENT_FIELDS = {"raw", "texts", "previous", "path"}
COSIGNING = 4
POLICY_APPLIED = 1
ACCEPTED, FINISHED, FORWARDED, OUTCOME_EXTENSION = 16, 19, 27, 28
VERBS = ["status", "dispatch", "cancel", "unblock", "watch"]
RESULTS = ["ok", "failed", "unknown", "timed-out", "aborted"]
FACT_EXTENSIONS = {("message", 2), ("request.asked", 1), ("vote.entered", 1)}
OUTCOME_EXTENSIONS = {
    ("request.approved", 1),
    ("request.used", 1),
    ("request.reported", 1),
    ("command.dropped", 1),
}
LIMITS = [
    (
        "That each person really said this: only that the ledger recorded it, and how "
        "it arrived."
    ),
    (
        "That the rules were applied rightly, or that nothing which bears on it was "
        "left out: `weftlog verify` on the whole ledger shows that."
    ),
    (
        "What the call really did: a result is the word of whoever ran it, and a "
        "masked value is not in the record."
    ),
    (
        "That the ledger's owner shows everyone the same history, unless a witness "
        "whom you trust has cosigned the checkpoint."
    ),
]
LIMIT_OF_COMMANDS = "That no other policy was applied between this one and the command."
INCOMPLETE = "the receipt's events are not exactly those of one approved call"


@dataclass
class Event:
    """As much of an event as claims are made from."""

    seq: int
    recorded_at: str
    texts: list[str | None]
    actor: str | None = None
    """Only an input has one."""
    cause: int | None = None
    """Only an outcome has one."""
    kind: str = ""
    body: Json = field(default_factory=dict)

    def request(self) -> int | None:
        """The request that an outcome is about."""
        command = self.body["command"] if self.cause else ""
        named = re.search(r"\(req-([1-9][0-9]*)\)\Z", command)
        return int(named[1]) if named else None


def timestamp(millis: int) -> str:
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
    written = time.isoformat(timespec="milliseconds" if millis % 1000 else "seconds")
    return written.replace("+00:00", "Z")


def command_text(verb: str, argument: str | None) -> str:
    return verb if argument is None else f"{verb} {argument}"


class EventReader(Reader):
    """Decodes the kinds of event that a receipt can hold, and refuses the rest."""

    def event(self, slots: list[Json | None]) -> Event:
        commitments = [self.take(32) for _ in range(self.varint())]
        is_one_each = isinstance(slots, list) and len(slots) == len(commitments)
        require(is_one_each, "wrong number of texts")
        texts = [text_in(*pair) for pair in zip(slots, commitments, strict=True)]
        event = Event(self.varint(), timestamp(self.signed()), texts)
        if self.varint() == 0:
            event.actor = self.input_actor()
            event.kind, event.body = self.input_fact()
        else:
            event.cause = self.varint()
            event.kind, event.body = self.outcome()
        return event

    def signed(self) -> int:
        zigzag = self.varint()
        return (zigzag >> 1) ^ -(zigzag & 1)

    def input_fact(self) -> tuple[str, Json]:
        variant = self.varint()
        if variant == POLICY_APPLIED:
            return "policy.applied", {"policy": json.loads(self.string())}
        if variant == MESSAGE:
            return "message", {"sender": self.string()}
        require(variant == EXTENSION, INCOMPLETE)
        return self.known_extension(FACT_EXTENSIONS)

    def outcome(self) -> tuple[str, Json]:
        variant = self.varint()
        if variant in (ACCEPTED, FORWARDED):
            if variant == ACCEPTED:
                self.varint()  # id
            return "command.accepted", {"command": self.command(), **self.warrant()}
        if variant == FINISHED:
            ended = {"id": self.varint(), "command": self.command()}
            return "command.finished", {**ended, "result": RESULTS[self.varint()]}
        require(variant == OUTCOME_EXTENSION, INCOMPLETE)
        kind, body = self.known_extension(OUTCOME_EXTENSIONS)
        verb, argument = body["command"]["verb"], body["command"]["arg"]
        name = verb.lower() if isinstance(verb, str) else verb["Action"]
        return kind, {**body, "command": command_text(name, argument)}

    def known_extension(self, known: set[tuple[str, int]]) -> tuple[str, Json]:
        kind, version = self.string(), self.varint()
        require((kind, version) in known, INCOMPLETE)
        return kind, cbor2.loads(self.take(self.varint()))

    def command(self) -> str:
        variant = self.varint()
        verb = VERBS[variant] if variant < len(VERBS) else self.string()
        return command_text(verb, self.string() if self.flag() else None)

    def warrant(self) -> Json:
        self.varint()  # route
        self.varint()  # request
        self.string()  # room
        ask = self.word()
        # The approver's and the confirmer's, each of which is optional.
        return {"ask": ask, "yeses": [self.word() for _ in range(2) if self.flag()]}

    def word(self) -> int:
        """The number of its message."""
        self.string()  # sender
        message = self.varint()
        self.varint()  # recorded_at
        return message


def from_hex(text: str) -> bytes:
    data = bytes.fromhex(text)
    require(data.hex() == text, "some hex is not in lower case")
    return data


def hash_from(text: str) -> bytes:
    require(len(text) == 64, "a hash is not 32 bytes")
    return from_hex(text)


def text_in(slot: Json | None, commitment: bytes) -> str | None:
    if slot is None:
        return None
    require(set(slot) == {"salt", "text"}, "a text has the wrong fields")
    from_hex(slot["salt"])
    return committed_text(slot, commitment)


def root_from(leaf: bytes, index: int, size: int, path: list[bytes]) -> bytes:
    """The root that an audit path leads to (RFC 6962, section 2.1.1)."""
    require((size == 1) == (not path), "its path has the wrong length")
    if size == 1:
        return sha256(b"\0" + leaf)
    *lower, sibling = path
    split = 1 << ((size - 1).bit_length() - 1)
    if index < split:
        return sha256(b"\1" + root_from(leaf, index, split, lower) + sibling)
    return sha256(b"\1" + sibling + root_from(leaf, index - split, size - split, lower))


def proven_event(item: Json, checkpoint: Checkpoint) -> Event:
    require(set(item) == EVENT_FIELDS, "an event has the wrong fields")
    raw, path = from_hex(item["raw"]), item["path"]
    require(isinstance(path, list), "a path is not a list")
    # Nothing more is decoded until the bytes are known to be the ledger's.
    front = Reader(raw)
    front.take(32 * front.varint())
    seq = front.varint()
    unproven = f"event {seq} is not in the signed tree"
    require(1 <= seq <= checkpoint.size, unproven)
    leaf = blake3(hash_from(item["previous"]) + raw).digest()
    root = root_from(leaf, seq - 1, checkpoint.size, [hash_from(it) for it in path])
    require(root == checkpoint.root, unproven)
    return EventReader(raw).event(item["texts"])


def spoken_value(value: Json, text: str) -> str | int:
    [(form, content)] = value.items()
    if form == "listed":
        return str(content)
    words = text.encode()[content["start"] : content["end"]].decode()
    return int(words) if form == "number" else words


def arguments(ask: Event) -> Any:
    text = ask.texts[0]
    if text is None:
        return None
    if ask.kind == "request.asked":
        return json.loads(text)
    values = ask.body["request"]["said"]["ask"]["call"]["values"]
    return {name: spoken_value(value, text) for name, value in values}


class Events:
    """A receipt's events. Each has to be used, so that none can be added unseen."""

    def __init__(self, events: list[Event]) -> None:
        self.events = events
        self.used: set[int] = set()

    def find(self, wanted: Callable[[Event], bool]) -> Event | None:
        found = next(filter(wanted, self.events), None)
        if found:
            self.used.add(found.seq)
        return found

    def get(self, wanted: Callable[[Event], bool]) -> Event:
        if found := self.find(wanted):
            return found
        raise Failed(INCOMPLETE)

    def said(self, seq: int) -> Json:
        event = self.get(lambda it: it.seq == seq and "sender" in it.body)
        if event.actor is None:
            raise Failed(INCOMPLETE)
        return {
            "seq": seq,
            "sender": event.body["sender"],
            "at": event.recorded_at,
            "entered_by": None if event.actor.startswith("chat:") else event.actor,
        }

    def policy(self, wanted: Callable[[int], bool]) -> Json:
        event = self.get(lambda it: it.kind == "policy.applied" and wanted(it.seq))
        return {"policy_seq": event.seq, "policy": event.body["policy"]}

    def claims(self) -> Json:
        request = next(filter(None, map(Event.request, self.events)), None)
        claims = self.of_request(request) if request else self.of_command()
        require([it.seq for it in self.events] == sorted(self.used), INCOMPLETE)
        for event in self.events:
            present = [text is not None for text in event.texts]
            is_whole_ask = event.seq == request and all(present)
            require(is_whole_ask or not any(present), INCOMPLETE)
        return claims

    def of_request(self, request: int) -> Json:
        def outcome(kind: str) -> Event | None:
            return self.find(lambda it: it.kind == kind and it.request() == request)

        approved, used = outcome("request.approved"), outcome("request.used")
        ended = outcome("request.reported") or outcome("command.finished")
        decided = approved or used
        if decided is None:
            raise Failed(INCOMPLETE)
        if used:
            cause = approved.cause if approved else None
            require(same(used.body["approval"], cause), INCOMPLETE)
        decisions = [it for it in (approved, used) if it]
        overridden = {rule for it in decisions for rule in it.body["overridden"]}
        ask = self.get(lambda it: it.seq == request)
        call = ask.body if ask.kind == "request.asked" else {}
        votes = approved.body["votes"] if approved else []
        return {
            "id": f"req-{request}",
            "command": decided.body["command"],
            "ask": self.said(request),
            "args": arguments(ask),
            "agent": call.get("agent"),
            "owner": call.get("owner"),
            "approvers": approved.body["approvers"] if approved else [],
            "yeses": [self.said(vote) for vote in votes],
            "decided_at": decided.recorded_at,
            "rules": decided.body["rules"],
            "overridden": sorted(overridden),
            "observed": used.body["observed"] if used else None,
            "used_at": used.recorded_at if used else None,
            "result": ended.body["result"] if ended else None,
            **self.policy(lambda seq: seq == decided.body["policy"]),
        }

    def of_command(self) -> Json:
        accepted = self.get(lambda it: it.kind == "command.accepted")
        ends = ("command.finished", "command.dropped")
        ended = self.find(
            lambda it: it.kind in ends and it.body["id"] == accepted.cause
        )
        yeses = [self.said(message) for message in accepted.body["yeses"]]
        return {
            "id": str(accepted.seq),
            "command": accepted.body["command"],
            "ask": self.said(accepted.body["ask"]),
            "args": None,
            "agent": None,
            "owner": None,
            "approvers": sorted({yes["sender"] for yes in yeses}),
            "yeses": yeses,
            "decided_at": accepted.recorded_at,
            "rules": [],
            "overridden": [],
            "observed": None,
            "used_at": None,
            "result": ended.body.get("result", "dropped") if ended else None,
            **self.policy(lambda seq: seq < accepted.seq),
        }


def cosignature(checkpoint: Checkpoint, witness_key: str) -> str:
    """Says when the witness cosigned it (C2SP tlog-cosignature)."""
    key = Key.parse(witness_key, (ED25519, COSIGNING))
    for name, signed in checkpoint.signatures:
        if (name, signed[:4]) == (key.name, key.id(COSIGNING)):
            seconds = int.from_bytes(signed[4:12], "big")
            text = f"cosignature/v1\ntime {seconds}\n{checkpoint.text}"
            if key.has_signed(text, signed[12:]):
                when = timestamp(1000 * seconds)
                return f"The witness {name} cosigned the checkpoint at {when}."
    raise Failed(f"the witness {key.name} has not cosigned the checkpoint")


def check(receipt: Json, key: str, witness_keys: Sequence[str]) -> list[str]:
    require(set(receipt) == RECEIPT_FIELDS, "that is not a receipt")
    is_known = same([receipt["weftlog"], receipt["version"]], ["receipt", 1])
    require(is_known, "that is not a receipt of version 1")
    is_bare = re.fullmatch(SIGNED_NOTE, receipt["checkpoint"]) is not None
    require(is_bare, "the checkpoint is not a signed note")
    checkpoint = open_checkpoint(receipt["checkpoint"], key)
    cosigned = [cosignature(checkpoint, witness) for witness in witness_keys]

    events = Events([proven_event(item, checkpoint) for item in receipt["events"]])
    claims, stated = {"ledger": checkpoint.origin, **events.claims()}, receipt["claims"]
    for name in sorted(claims.keys() | stated.keys()):
        holds = name in claims and name in stated and same(claims[name], stated[name])
        require(holds, f"the claim {json.dumps(name)} is not what the events say")
    limits = [*LIMITS, LIMIT_OF_COMMANDS] if claims["id"].isdigit() else LIMITS
    require(same(receipt["cannot_show"], limits), "`cannot_show` has been changed")

    # As JSON, an asker's text cannot pass for a line of this report or drive a terminal.
    shown = [f"  {k}: {json.dumps(v)}" for k, v in claims.items() if k != "policy"]
    return [
        f"The receipt holds, under a checkpoint of {checkpoint.size} events.",
        *shown,
        *cosigned,
        "It cannot show:",
        *(f"  {limit}" for limit in limits),
    ]


def verify(data: bytes, key: str, witness_keys: Sequence[str] = ()) -> list[str]:
    """Returns what it found, as lines, or raises `Failed`."""
    try:
        receipt = json.loads(data, object_pairs_hook=unique)
        return check(receipt, key, witness_keys)
    except MALFORMED:
        raise Failed("the receipt is malformed") from None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("receipt", type=Path, metavar="FILE")
    parser.add_argument(
        "--key",
        required=True,
        metavar="VKEY",
        help="the ledger's verifier key, or a file that holds it",
    )
    parser.add_argument(
        "--witness-key",
        action="append",
        default=[],
        metavar="VKEY",
        help="require this witness's cosignature; may be repeated",
    )
    args = parser.parse_args()
    try:
        key, *witness_keys = map(key_text, [args.key, *args.witness_key])
        found = verify(args.receipt.read_bytes(), key, witness_keys)
    except (OSError, UnicodeDecodeError) as cause:
        parser.error(str(cause))
    except Failed as problem:
        print(f"FAILED: {problem}")
        return 1
    print(*found, sep="\n")
    return 0


if __name__ == "__main__":
    sys.exit(main())
