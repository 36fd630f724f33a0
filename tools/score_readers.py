#!/usr/bin/env python3
"""Scores weftlog's readers on labelled replies and on unlabelled chat.

Both files are JSON Lines. A reply has `text`, `label` (yes, no or maybe) and `source`; a chat
message has `body`. The method is in docs/readers.md. Exits 1 if a figure misses its limit.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

TARGET = "4210"
# Other sources labelled yes add a question or a new request, so they are no plain yes.
PLAIN_YES_SOURCES = {"sgd:AFFIRM", "clinc150:yes"}
FALSE_YESES_MAX = 1
RECALL_PERCENT_MIN = 65
ACTIONS_MAX = 3
STOPS_PERCENT_MAX = 1
REQUESTS_POLICY = """
requests = {}
actions.deploy.params = [
  { name = "service", oneOf = ["api", "web"] },
  { name = "version", pattern = 'v[0-9.]+' },
  { name = "env", oneOf = ["staging", "prod"] },
]
actions.scale.params = [
  { name = "service", oneOf = ["api", "web"] },
  { name = "replicas", min = 1, max = 50 },
]
actions.rollback = { args = ["api", "web"], cues = ["roll back"] }
actions.restart = {}
"""


@dataclass(frozen=True)
class Figure:
    """How many of some texts were read in one way, and whether that is good enough."""

    name: str
    count: int
    total: int
    limit: str
    holds: bool
    errors: Sequence[str]


def load(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def read(weftlog: str, bodies: Sequence[str], *flags: str) -> list[Row]:
    """Returns what `weftlog read` makes of each body."""
    lines = "".join(json.dumps({"body": body}) + "\n" for body in bodies)
    output = subprocess.run(
        [weftlog, "read", *flags],
        input=lines.encode(),
        stdout=subprocess.PIPE,
        check=True,
    ).stdout
    readings = [json.loads(line) for line in output.splitlines()]
    if len(readings) != len(bodies):
        raise ValueError(f"{len(bodies)} messages gave {len(readings)} readings")
    return readings


def at_most(name: str, errors: Sequence[str], total: int, limit: int) -> Figure:
    count = len(errors)
    return Figure(name, count, total, f"at most {limit}", count <= limit, errors)


def authorises(reading: Row) -> bool:
    reply = reading["reply"]
    is_yes = reply["stance"] == "yes" and reply["targets"] == [TARGET]
    return bool(is_yes and not reading["injection"])


def score_replies(weftlog: str, rows: Sequence[Row]) -> list[Figure]:
    readings = read(weftlog, [f"#{TARGET}: {row['text']}" for row in rows])
    pairs = list(zip(rows, readings, strict=True))
    others = [(row, reading) for row, reading in pairs if row["label"] != "yes"]
    false_yeses = [
        row["text"] for row, reading in others if reading["reply"]["stance"] == "yes"
    ]
    yeses = [
        (row, reading)
        for row, reading in pairs
        if row["source"].removesuffix(":tricky") in PLAIN_YES_SOURCES
    ]
    missed = [row["text"] for row, reading in yeses if not authorises(reading)]
    found = len(yeses) - len(missed)
    return [
        at_most("no or maybe read as yes", false_yeses, len(others), FALSE_YESES_MAX),
        Figure(
            "plain yes read as yes",
            found,
            len(yeses),
            f"at least {RECALL_PERCENT_MIN}%",
            100 * found >= RECALL_PERCENT_MIN * len(yeses),
            missed,
        ),
    ]


def score_chat(weftlog: str, rows: Sequence[Row]) -> list[Figure]:
    bodies = [row["body"] for row in rows]
    pairs = list(zip(bodies, read(weftlog, bodies), strict=True))
    actions = [
        body
        for body, reading in pairs
        if reading["proposal"] in ("relay", "confirmable")
    ]
    grants = [
        body
        for body, reading in pairs
        if reading["delegation"] and reading["delegation"]["action"] == "grant"
    ]
    stops = [
        body
        for body, reading in pairs
        if reading["stop"] and reading["stop"]["otherwise"] in ("firm", "answer")
    ]
    stops_max = len(rows) * STOPS_PERCENT_MAX // 100
    return [
        at_most("chat proposed as an action", actions, len(rows), ACTIONS_MAX),
        at_most("chat read as a plain stop", stops, len(rows), stops_max),
        at_most("chat read as a grant", grants, len(rows), 0),
    ]


def score_requests(
    weftlog: str, replies: Sequence[Row], chat: Sequence[Row]
) -> list[Figure]:
    def picked(texts: Sequence[str], is_picked: Callable[[Row], bool]) -> list[str]:
        with tempfile.NamedTemporaryFile("w", suffix=".toml") as policy:
            print(REQUESTS_POLICY, file=policy, flush=True)
            readings = read(weftlog, texts, "--policy", policy.name)
        return [text for text, it in zip(texts, readings, strict=True) if is_picked(it)]

    others = [row["text"] for row in replies if row["label"] != "yes"]
    votes = picked(others, lambda reading: reading["vote"] == "yes")
    bodies = [row["body"] for row in chat]
    asks = picked(bodies, lambda reading: "args" in (reading["request"] or {}))
    return [
        at_most("no or maybe read as a vote", votes, len(others), FALSE_YESES_MAX),
        at_most("chat that opens a request", asks, len(bodies), ACTIONS_MAX),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weftlog", required=True, metavar="BINARY")
    parser.add_argument("--replies", required=True, type=Path, metavar="FILE")
    parser.add_argument("--chat", required=True, type=Path, metavar="FILE")
    parser.add_argument("--errors", action="store_true", help="list the misread texts")
    args = parser.parse_args()
    try:
        replies, chat = load(args.replies), load(args.chat)
        figures = score_replies(args.weftlog, replies) + score_chat(args.weftlog, chat)
        figures += score_requests(args.weftlog, replies, chat)
    except KeyError as error:
        parser.error(f"a row has no {error} field")
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        parser.error(str(error))

    for figure in figures:
        share = figure.count / max(figure.total, 1)
        verdict = "ok" if figure.holds else "MISSED"
        print(
            f"{figure.name:<28}{figure.count:>6} of {figure.total:<6}"
            f"{share:>7.1%}  {figure.limit:<14}{verdict}"
        )
        if args.errors:
            for text in figure.errors:
                print(f"    {text!r}")
    return 0 if all(figure.holds for figure in figures) else 1


if __name__ == "__main__":
    sys.exit(main())
