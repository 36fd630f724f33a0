"""The report on examples/quarter.py's ledger, and the commands of docs/evidence.md."""

import csv
import html
import io
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

REPO = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ["WEFTLOG_BIN"]).resolve()
QUARTER = "--since 2026-01-01 --until 2026-04-01"
PROD = f"weftlog report {QUARTER} --param env=prod"
KINDS = {
    "break-glass",
    "entered-by-operator",
    "no-approver",
    "not-enforced",
    "self-approved",
    "unknown-result",
}


def documented_steps() -> list[tuple[str, list[str]]]:
    """Each command of the page, with the lines that it is shown to print."""
    page = (REPO / "docs/evidence.md").read_text()
    script = "\n" + "".join(re.findall(r"```console\n(.*?)```", page, re.DOTALL))
    steps = [step.splitlines() for step in script.split("\n$ ")[1:]]
    return [(command, shown) for command, *shown in steps]


def run(directory: Path, command: str, status: int) -> str:
    path = os.pathsep.join(
        [str(BINARY.parent), str(Path(sys.executable).parent), os.defpath]
    )
    done = subprocess.run(
        ["sh", "-c", command],
        cwd=directory,
        env={"PATH": path, "REPO": str(REPO)},
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        check=False,
    )
    assert done.returncode == status, f"{command}: {done.stdout}{done.stderr}"
    return done.stdout


def assert_shows(output: str, shown: list[str]) -> None:
    """The lines are there in this order, apart from spacing. `…` stands for anything."""
    lines = (" ".join(line.split()) for line in output.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
        if pattern not in ("", ".*"):
            assert any(re.fullmatch(pattern, it) for it in lines), (
                f"no `{line}` in:\n{output}"
            )


@dataclass
class Quarter:
    directory: Path
    printed: str

    @property
    def planted(self) -> list[tuple[str, ...]]:
        return sorted(tuple(line.split()) for line in self.printed.splitlines())

    def exceptions(self, report: str) -> list[tuple[str, str]]:
        found = json.loads(run(self.directory, f"{report} --json", 1))
        assert found["verification"]["ok"]
        requests = {row["seq"]: row["request"] for row in found["rows"]}
        return sorted((requests[it["seq"]], it["kind"]) for it in found["exceptions"])


@pytest.fixture(scope="module")
def simulated(tmp_path_factory: pytest.TempPathFactory) -> Quarter:
    """The page's first command makes the ledger."""
    directory = tmp_path_factory.mktemp("quarter")
    return Quarter(directory, run(directory, documented_steps()[0][0], 0))


@pytest.fixture
def quarter(simulated: Quarter, tmp_path: Path) -> Quarter:
    shutil.copytree(simulated.directory / ".weftlog", tmp_path / ".weftlog")
    return Quarter(tmp_path, simulated.printed)


def test_the_report_lists_exactly_the_planted_exceptions(quarter: Quarter) -> None:
    assert {kind for _, kind in quarter.planted} == KINDS
    assert quarter.exceptions(PROD) == quarter.planted


def test_the_csv_lists_exactly_the_planted_exceptions(quarter: Quarter) -> None:
    output = run(quarter.directory, f"{PROD} --format csv", 1)
    rows = list(csv.DictReader(io.StringIO(output)))
    found = [
        (row["request"], kind) for row in rows for kind in row["exceptions"].split()
    ]
    assert sorted(found) == quarter.planted
    assert sum(not row["exceptions"] for row in rows) >= 24


def test_the_page_lists_exactly_the_planted_exceptions(quarter: Quarter) -> None:
    report = json.loads(run(quarter.directory, f"{PROD} --json --html report.html", 1))
    requests = {str(row["seq"]): row["request"] for row in report["rows"]}
    page = (quarter.directory / "report.html").read_text()
    table = (
        page.split("<h2>Exceptions</h2>")[1].split("<tbody>")[1].split("</tbody>")[0]
    )
    found = []
    for row in re.findall(r"<tr>(.*?)</tr>", table):
        cells = re.findall(r"<td>(.*?)</td>", row)
        seq, *rest = (html.unescape(re.sub(r"<[^>]*>", "", cell)) for cell in cells)
        found += [(requests[seq], cell) for cell in rest if cell in KINDS]
    assert sorted(found) == quarter.planted


@pytest.mark.parametrize(
    ("scope", "kinds"),
    [
        ("--until 2026-01-01 --param env=prod", {"self-approved"}),
        ("--since 2026-04-01 --param env=prod", {"self-approved"}),
        (f"{QUARTER} --param env=staging", {"no-approver", "unknown-result"}),
    ],
)
def test_each_decoy_is_an_exception_in_its_own_scope(
    quarter: Quarter, scope: str, kinds: set[str]
) -> None:
    found = quarter.exceptions(f"weftlog report {scope}")
    assert {kind for _, kind in found} == kinds
    assert not set(found) & set(quarter.planted)


def test_retention_hides_no_exception(quarter: Quarter) -> None:
    run(quarter.directory, "weftlog erase --before 2026-04-01", 0)
    assert set(quarter.exceptions(PROD)) >= set(quarter.planted)


def test_the_walk_through_gives_the_output_that_it_shows(quarter: Quarter) -> None:
    (_, shown), *steps = documented_steps()
    assert_shows(quarter.printed, shown)
    assert len(steps) > 10
    for command, shown in steps:
        status = int(command.endswith("# exits 1"))
        assert_shows(run(quarter.directory, command, status), shown)
