#!/usr/bin/env python3
"""Check a weftlog JSON Lines export with no weftlog, following schema/format.md.

It checks the chain, the sequence numbers, the texts, who sent each message, the end
line and a checkpoint. It does not make decisions again, or compare the other readable
fields with `raw`; `weftlog verify` does. Exit 0: verified. 1: failed. 2: bad usage.
"""

import argparse
import base64
import hashlib
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cbor2
from blake3 import blake3
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

Json = dict[str, Any]

CREATED, MESSAGE, POST, NOTE, RELAY, ERASED, EXTENSION = 0, 2, 3, 4, 10, 18, 23
FORMATS = (1, 2)
ED25519 = 1
TEXT_NAMES = {
    MESSAGE: ["body"],
    POST: ["body"],
    NOTE: ["data"],
    8: ["body"],
    9: ["body"],
    RELAY: ["body", "affirm_body"],
    12: ["output"],
    15: ["summary"],
    ERASED: ["reason"],
    19: ["action"],
}
HEADER_FIELDS = ["weftlog", "format", "textless_through", "verifier_keys"]
SIGNED_NOTE = r"weftlog/\w+\n\d+\n\S+\n\n(?:\u2014 \S+ \S{12,}\n)+"
# What reading a value of the wrong shape raises.
MALFORMED = (
    AttributeError,
    LookupError,
    OverflowError,
    RecursionError,
    TypeError,
    ValueError,
    cbor2.CBORDecodeError,
)


class Failed(Exception):
    """The file is not what it claims to be."""


def require(holds: bool, problem: str) -> None:
    if not holds:
        raise Failed(problem)


def same(one: object, other: object) -> bool:
    """Equality as JSON has it, where true is not 1."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def sha256(data: bytes) -> bytes:
    return hashlib.sha256(data).digest()


class Reader:
    """Takes values off the front of an event's bytes."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self.offset = 0

    def take(self, count: int) -> bytes:
        self.offset += count
        require(self.offset <= len(self.raw), "`raw` ends early")
        return self.raw[self.offset - count : self.offset]

    def varint(self) -> int:
        first = self.take(1)[0]
        if first < 251:
            return first
        require(first <= 253, "`raw` has a malformed number")
        return int.from_bytes(self.take(2 << (first - 251)), "little")

    def flag(self) -> bool:
        return self.take(1) != b"\0"

    def string(self) -> str:
        return self.take(self.varint()).decode()

    def fact(self) -> int | None:
        """Goes from after `seq` to an input's own fields. An outcome has no fact."""
        self.varint()  # recorded_at
        if self.varint() != 0:
            return None
        self.input_actor()
        return self.varint()

    def input_actor(self) -> str:
        """Reads an input up to its fact."""
        actor = self.string()
        self.varint()  # source
        if self.flag():
            self.varint()  # at
        if self.flag():
            self.string()  # key
        self.flag()  # clock_behind
        return actor

    def extension(self) -> tuple[str, Json]:
        """Its kind and its body."""
        kind = self.string()
        self.varint()  # version
        body: Json = cbor2.loads(self.take(self.varint()))
        return kind, body

    def relay_has_body(self) -> bool:
        self.string()  # turn
        asked = self.varint()
        if asked in (0, 1) and self.varint() == 5:
            self.string()  # a declared action
        if asked == 0 and self.flag():
            self.string()  # its argument
        self.string()  # sender
        return self.varint() == 1


@dataclass
class Tree:
    """The Merkle tree, as the size and hash of each complete subtree."""

    peaks: list[tuple[int, bytes]] = field(default_factory=list)

    def push(self, event_hash: bytes) -> None:
        size, node = 1, sha256(b"\0" + event_hash)
        while self.peaks and self.peaks[-1][0] == size:
            size, node = 2 * size, sha256(b"\1" + self.peaks.pop()[1] + node)
        self.peaks.append((size, node))

    def root(self) -> bytes:
        node = self.peaks[-1][1] if self.peaks else sha256(b"")
        for _, left in reversed(self.peaks[:-1]):
            node = sha256(b"\1" + left + node)
        return node


@dataclass
class Checkpoint:
    origin: str
    size: int
    root: bytes
    text: str
    """What was signed."""
    signatures: list[tuple[str, bytes]]
    """Each line's name and bytes. Only those of the ledger's key have been checked."""


def from_base64(text: str) -> bytes:
    data = base64.b64decode(text, validate=True)
    require(base64.b64encode(data).decode() == text, "some base64 is not canonical")
    return data


@dataclass
class Key:
    """A verifier key of a signed note."""

    name: str
    public: bytes

    @classmethod
    def parse(cls, text: str, types: tuple[int, ...]) -> "Key":
        parts = re.fullmatch(r"([^+\s]+)\+([0-9a-f]{8})\+([\w+/]{44})", text.strip())
        if parts is None:
            raise Failed("the key is malformed")
        typed = from_base64(parts[3])
        key = cls(parts[1], typed[1:])
        is_sound = typed[0] in types and key.id(typed[0]).hex() == parts[2]
        require(is_sound, "the key is malformed")
        return key

    def id(self, key_type: int) -> bytes:
        return sha256(f"{self.name}\n".encode() + bytes([key_type]) + self.public)[:4]

    def has_signed(self, text: str, signature: bytes) -> bool:
        public_key = Ed25519PublicKey.from_public_bytes(self.public)
        try:
            public_key.verify(signature, text.encode())
        except InvalidSignature:
            return False
        return True


def key_text(argument: str) -> str:
    """A key on the command line, or in the file that is named there."""
    path = Path(argument)
    return path.read_text("utf-8-sig") if path.is_file() else argument


def open_checkpoint(note: str, verifier_key: str) -> Checkpoint:
    key = Key.parse(verifier_key, (ED25519,))

    # A copy from a chat has other text around it.
    lines = "".join(f"{line.strip()}\n" for line in note.splitlines())
    notes = re.findall(SIGNED_NOTE, lines)
    require(len(notes) <= 1, "that text holds several checkpoints")
    body, _, signed_by = (notes[0] if notes else note).strip().rpartition("\n\n")
    text, signatures, is_signed = f"{body}\n", [], False
    for line in signed_by.split("\n"):
        dash, signer, encoded = line.split(" ")
        require(dash == "\u2014", "the checkpoint is not a signed note")
        signature = from_base64(encoded)
        signatures.append((signer, signature))
        if (signer, signature[:4]) == (key.name, key.id(ED25519)):
            is_signed = key.has_signed(text, signature[4:])
            require(is_signed, "the checkpoint's signature does not hold")
    require(is_signed, "this key did not sign the checkpoint")
    origin, size, root = text.split("\n")[:3]
    require(bool(re.fullmatch("0|[1-9][0-9]*", size)), "the size is malformed")
    return Checkpoint(origin, int(size), from_base64(root), text, signatures)


def committed_text(slot: Json, commitment: bytes) -> str:
    salt, text = bytes.fromhex(slot["salt"]), slot["text"]
    digest = blake3(salt + text.encode()).digest()
    # Without its length fixed, the salt could take in the text's first bytes.
    require(len(salt) == 16, "a salt is not 16 bytes")
    require(digest == commitment, "a text does not match its commitment")
    return str(text)


def text_names(line: Json, fact: int | None, reader: Reader, count: int) -> list[str]:
    if fact not in TEXT_NAMES:
        end = list(line).index("hash")
        return list(line)[end - count : end]
    known = TEXT_NAMES[fact]
    first = 1 if fact == RELAY and not reader.relay_has_body() else 0
    names = known[first : first + count]
    for name in known:
        require(name in names or name not in line, f"`{name}` has no commitment")
    return names


@dataclass
class Log:
    """What the lines so far add up to."""

    textless_through: int
    signed_size: int
    seq: int = 0
    hash: bytes = bytes(32)
    origin: str = ""
    tree: Tree = field(default_factory=Tree)
    unexplained: set[int] = field(default_factory=set)

    def push(self, line: Json) -> None:
        raw = bytes.fromhex(line["raw"])
        self.seq += 1
        self.hash = blake3(self.hash + raw).digest()
        reader = Reader(raw)
        commitments = [reader.take(32) for _ in range(reader.varint())]
        is_next = reader.varint() == self.seq and same(line["seq"], self.seq)
        require(is_next, f"it is not event {self.seq}")
        require(line["hash"] == self.hash.hex(), "its hash is not the chain's")
        if self.seq <= self.signed_size:
            self.tree.push(self.hash)

        fact = reader.fact()
        require((fact == CREATED) == (self.seq == 1), "a ledger is created once, first")
        kind, body = reader.extension() if fact == EXTENSION else (None, None)
        message, is_call = body if kind == "message" else None, kind == "request.asked"
        names = text_names(line, MESSAGE if message else fact, reader, len(commitments))
        if is_call:
            names = ["args", "reason"]
        self.check_texts(
            line, names, commitments, opens_with_json=fact == NOTE or is_call
        )
        if fact == CREATED:
            reader.varint()  # format
            self.origin = f"weftlog/{reader.take(16).hex()}"
        elif message or fact in (MESSAGE, POST):
            for name in ("sender", "to", "room"):
                stored = message[name] if message else reader.string()
                require(line[name] == stored, f"`{name}` is not that of `raw`")
        elif fact == ERASED:
            self.unexplained -= {reader.varint() for _ in range(reader.varint())}

    def check_texts(
        self,
        line: Json,
        names: list[str],
        commitments: list[bytes],
        opens_with_json: bool,
    ) -> None:
        texts = line["texts"]
        require(len(texts) == len(names) == len(commitments), "wrong number of texts")
        for name, slot, commitment in zip(names, texts, commitments, strict=True):
            readable = None
            if slot is not None:
                text = committed_text(slot, commitment)
                is_json = opens_with_json and name == names[0]
                readable = json.loads(text) if is_json else text
            elif self.seq > self.textless_through:
                self.unexplained.add(self.seq)
            require(same(line[name], readable), f"`{name}` is not the committed text")

    def check_end(self, line: Json, header: Json) -> None:
        ordered = {name: header[name] for name in HEADER_FIELDS}
        compact = json.dumps(ordered, separators=(",", ":"), ensure_ascii=False)
        expected = {
            "weftlog": "end",
            "events": self.seq,
            "head_hash": self.hash.hex(),
            "header_hash": blake3(compact.encode()).hexdigest(),
        }
        is_whole = self.seq >= max(1, self.textless_through)
        require(is_whole and same(line, expected), "the end does not match the rest")


def unique(pairs: list[tuple[str, Any]]) -> Json:
    fields = dict(pairs)
    require(len(fields) == len(pairs), "a name comes twice")
    return fields


def read_log(lines: Iterable[bytes], signed_size: int) -> Log:
    header: Json = {}
    log, has_ended = Log(0, signed_size), False
    for number, text in enumerate(lines, 1):
        if not text.strip():
            continue
        try:
            line = json.loads(text.decode("utf-8-sig"), object_pairs_hook=unique)
            require(not has_ended, "it comes after the end")
            if not header:
                header = line
                is_export = (
                    set(line) == set(HEADER_FIELDS) and line["weftlog"] == "export"
                )
                is_known = any(same(line.get("format"), known) for known in FORMATS)
                require(is_export and is_known, "no header of format 1 or 2")
                log.textless_through = line["textless_through"] or 0
            elif "weftlog" in line:
                log.check_end(line, header)
                has_ended = True
            else:
                log.push(line)
        except Failed as problem:
            raise Failed(f"line {number}: {problem}") from None
        except MALFORMED:
            raise Failed(f"line {number}: it is malformed") from None
    require(has_ended, f"the export is cut off after event {log.seq}")
    if log.unexplained:
        seq = min(log.unexplained)
        raise Failed(f"the text of event {seq} is missing, with no erasure")
    return log


def verify(export: Path, checkpoint: Checkpoint | None) -> list[str]:
    """Returns what it found, as sentences."""
    with export.open("rb") as lines:
        log = read_log(lines, checkpoint.size if checkpoint else 0)
    found = [f"Verified {log.seq} events. The head's hash is {log.hash.hex()}."]
    if log.textless_through:
        found.append(f"The text of events 1 to {log.textless_through} was left out.")
    if checkpoint is None:
        return [*found, "With no checkpoint, history may have been cut or rewritten."]
    require(checkpoint.origin == log.origin, "the checkpoint is of another ledger")
    require(checkpoint.size <= log.seq, "the tail was cut")
    require(checkpoint.root == log.tree.root(), "history was rewritten")
    return [*found, f"Events 1 to {checkpoint.size} are those that the key signed."]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("--checkpoint", type=Path, help="a signed note; needs --key")
    parser.add_argument("--key", help="the verifier key, or a file that holds it")
    args = parser.parse_args()
    if (args.checkpoint is None) != (args.key is None):
        parser.error("--checkpoint and --key go together")
    try:
        checkpoint = None
        if args.checkpoint:
            key = key_text(args.key)
            checkpoint = open_checkpoint(args.checkpoint.read_text("utf-8-sig"), key)
        print(*verify(args.export, checkpoint), sep="\n")
    except OSError as cause:
        parser.error(str(cause))
    except ValueError:
        print("FAILED: the checkpoint or the key is malformed")
        return 1
    except Failed as problem:
        print(f"FAILED: {problem}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
