"""The console, in headless Chromium. `CHROMIUM` names the browser if it is not on the path."""

import json
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Locator, Page, expect, sync_playwright

ALICE = "@alice:example.org"
MARKUP = (
    "</p></bdi><script>window.ran = 1</script><img src=x onerror='window.ran = 1'>"
    "<a href='javascript:window.ran = 1'>click</a><style>body{display:none}</style>"
)
VIEWS = [
    "/",
    "/requests",
    "/timeline",
    "/event?seq=21",
    "/turns",
    "/turn?id=t2",
    "/diff",
    "/what-if?policy=concierge.maxTurnsPerDay%3D1",
    "/delegations",
    "/mail",
]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# It only keeps a broken test from hanging.
expect.set_options(timeout=60_000)


@dataclass
class Ledger:
    path: Path
    running: list[subprocess.Popen[str]] = field(default_factory=list)

    def command(self, *args: str) -> list[str]:
        return [os.environ["WEFTLOG_BIN"], "--ledger", str(self.path), "--json", *args]

    def run(self, *args: str) -> Any:
        done = subprocess.run(
            self.command(*args), capture_output=True, text=True, check=True
        )
        return json.loads(done.stdout)

    def say(self, sender: str, body: str) -> None:
        self.run("append", "message", "--sender", sender, "--body", body)

    def token(self, role: str) -> str:
        return self.run("token", "create", "--role", role, "--name", role)["token"]

    def states(self, listing: str) -> list[str]:
        return [row["state"] for row in self.run("delegation", listing)]

    def start(self, *args: str) -> dict[str, str]:
        process = subprocess.Popen(
            self.command(*args), stdout=subprocess.PIPE, text=True
        )
        self.running.append(process)
        return json.loads(process.stdout.readline())

    def serve(self) -> str:
        return self.start("serve", "--listen", "127.0.0.1:0")["url"]

    def stop(self) -> None:
        while self.running:
            process = self.running.pop()
            process.terminate()
            process.communicate()


@pytest.fixture
def blank(tmp_path: Path) -> Iterator[Ledger]:
    ledger = Ledger(tmp_path / "ledger")
    yield ledger
    ledger.stop()


@pytest.fixture
def demo(blank: Ledger) -> Ledger:
    blank.run("demo")
    return blank


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert path, "install Chromium, or name it in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails its test if a script throws, or a page needs what its own policy forbids."""
    page = browser.new_context().new_page()
    faults: list[str] = []

    def note(text: str) -> None:
        if "Content Security Policy" in text and "frame-ancestors" not in text:
            faults.append(text)

    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: note(message.text))
    yield page
    page.context.close()
    assert faults == []


@pytest.fixture
def other_site() -> Iterator[Callable[[str], int]]:
    """Serves one page on a port of its own, and gives that port."""

    class Handler(BaseHTTPRequestHandler):
        html = ""

        def do_GET(self) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(self.html.encode())

    def publish(html: str) -> int:
        Handler.html = html
        return server.server_port

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield publish
        server.shutdown()


def submit_token(page: Page, token: str) -> None:
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def sign_in(page: Page, ledger: Ledger, role: str = "auditor") -> str:
    token, url = ledger.token(role), ledger.serve()
    page.goto(url)
    submit_token(page, token)
    expect(heading(page)).to_have_text("Overview")
    return url


def heading(page: Page) -> Locator:
    return page.get_by_role("heading", level=1)


def projected(page: Page, name: str) -> Locator:
    row = page.locator(".inspector .row:visible")
    return row.filter(has=page.get_by_text(name, exact=True)).locator(".value")


def test_signing_in_keeps_the_link_and_hides_the_token(page: Page, demo: Ledger):
    agent, auditor = demo.token("agent"), demo.token("auditor")
    url = demo.serve()
    page.goto(f"{url}/turn?id=t2#e44")
    submit_token(page, "weftlog_wrong")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")
    submit_token(page, agent)
    expect(page.get_by_role("alert")).to_contain_text("cannot read the log")
    submit_token(page, auditor)
    expect(page.locator("[aria-current=step]")).to_contain_text("yes, cancel")
    assert page.evaluate("document.cookie") == ""
    page.get_by_role("button", name="Sign out").click()
    expect(heading(page)).to_have_text("Sign in")
    assert page.context.cookies() == []


def test_the_overview_follows_what_waits_on_a_person(page: Page, demo: Ledger):
    sign_in(page, demo)
    expect(page.locator("#verification")).to_contain_text("The ledger verifies")
    expect(page.locator(".budget p")).to_have_text(["1 of 4", "1 of 5", "1 of 48"])
    expect(page.locator(".sort")).to_have_text(["Card", "Held grant", "Overdue mail"])

    demo.say(ALICE, "@loom_daemon cancel sweep-issue-42-1")
    demo.say(ALICE, "@loom_concierge dispatch #90")
    demo.run("concierge", "budget", "--begin-turn", "--turn", "t7")
    demo.run("concierge", "echo", "--verb", "dispatch", "--arg", "90")
    expect(page.locator(".sort")).to_have_text(
        ["Echo", "Nonce", "Card", "Held grant", "Overdue mail"]
    )
    expect(page.locator(".budget p").first).to_have_text("2 of 4")

    page.get_by_role("link", name="2 accepted, 2 refused").click()
    expect(page.locator(".events .kind", has_text="relay.refused")).to_have_count(2)
    page.go_back()
    page.get_by_role("link", name="authorization-not-recorded").click()
    expect(page.locator(".events li")).to_contain_text(["dispatch 78"])


def test_the_timeline_follows_a_search_and_says_when_it_cannot(
    page: Page, demo: Ledger
):
    page.goto(sign_in(page, demo) + "/timeline")
    page.get_by_label("Search").fill("WEDGED")
    page.keyboard.press("Enter")
    expect(page.locator(".events li")).to_have_count(1)
    page.get_by_role("link", name="Follow live").click()
    expect(page.get_by_role("link", name="Stop following")).to_be_visible()
    demo.say("cat", "lunch?")
    demo.say("cat", "wedged again")
    expect(page.locator(".events p")).to_contain_text(["wedged again", "it is wedged"])
    expect(page.locator(".events li")).to_have_count(2)
    demo.stop()
    expect(page.get_by_role("alert")).to_contain_text("the server cannot be reached")


def test_revoking_a_token_clears_a_page_that_follows(page: Page, demo: Ledger):
    sign_in(page, demo)
    demo.run("token", "revoke", "--name", "auditor")
    expect(heading(page)).to_have_text("Sign in")


def step_through_the_cancel(page: Page) -> None:
    expect(page.locator(".chain strong")).to_have_text(
        ["Ask", "Echo", "Yes", "Relay", "Nonce", "Result"]
    )
    expect(page.locator("#position")).to_have_text("Before the first step")
    expect(projected(page, "turns used")).to_have_text("1")
    page.keyboard.press("j")
    page.keyboard.press("ArrowRight")
    expect(projected(page, "turns used")).to_have_text("1 2")
    page.locator(".chain").get_by_role("link", name="Nonce").click()
    expect(projected(page, "redeemed")).to_have_text("0 1")
    page.keyboard.press("k")
    expect(projected(page, "redeemed")).to_have_text("0")
    page.reload()
    expect(page.locator("[aria-current=step]")).to_contain_text("addresses-daemon")


def test_a_turn_is_reached_and_stepped_through_by_keyboard(page: Page, demo: Ledger):
    sign_in(page, demo)
    for name, title in [("Turns", "Turns"), ("t2", "Turn t2")]:
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent") == name:
                break
        page.keyboard.press("Enter")
        expect(heading(page)).to_have_text(title)
    step_through_the_cancel(page)


def test_a_refused_relay_shows_the_link_and_the_check_that_failed(
    page: Page, demo: Ledger
):
    page.goto(sign_in(page, demo) + "/turn?id=t3")
    expect(page.locator(".chain").last.locator("li.bad .note")).to_have_text(
        ["never sent", "authorization-not-recorded"]
    )
    expect(page.locator(".checks .failed code")).to_have_text(
        ["authorization-not-affirmative", "authorization-not-recorded"]
    )


def test_a_turns_file_works_with_no_server(page: Page, demo: Ledger, tmp_path: Path):
    file = tmp_path / "t2.html"
    demo.run("replay", "--turn", "t2", "--html", str(file))
    requests: set[str] = set()
    page.on("request", lambda request: requests.add(request.url))
    page.goto(file.as_uri())
    expect(page.locator(".story")).to_have_css("display", "grid")
    step_through_the_cancel(page)
    assert {url.split("#")[0] for url in requests} == {file.as_uri()}


def test_diffs_of_two_positions_and_of_an_edited_policy(page: Page, demo: Ledger):
    page.goto(sign_in(page, demo) + "/diff")
    page.get_by_label("From").fill("turn:t2^")
    page.get_by_label("To", exact=True).fill("turn:t2")
    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("row", name="turns used").locator("td")).to_have_text(
        ["1", "2"]
    )

    page.get_by_role("link", name="Another policy").click()
    editor, replay = page.get_by_label("Policy"), page.get_by_text("Replay under")
    policy = editor.input_value()
    replay.click()
    expect(page.get_by_role("status").first).to_contain_text("No verdict would change")
    editor.fill(policy.replace("maxTurnsPerDay = 4", "maxTurnsPerDay = four"))
    replay.click()
    expect(page.get_by_role("alert")).to_contain_text("four")
    expect(editor).to_have_value(re.compile("maxTurnsPerDay = four"))
    editor.fill(policy.replace("distinctApprover = false", "distinctApprover = true"))
    replay.click()
    expect(page.locator(".flips .new").first).to_have_text("authorization-same-person")


def test_an_operator_commits_discards_and_approves(page: Page, demo: Ledger):
    def decide(card: str, button: str, receipt: str) -> None:
        form = page.locator("article", has=page.get_by_text(card, exact=True))
        form.locator("[name=by]").select_option("alice")
        form.get_by_role("button", name=button).click()
        expect(page.get_by_role("status")).to_contain_text(receipt)

    page.goto(sign_in(page, demo, "operator") + "/delegations")
    decide("held", "Discard", "discarded")
    demo.say(ALICE, "@loom_concierge You can start renders from now on.")
    page.reload()
    decide("held", "Commit", "committed")
    decide("pending", "Approve", "approved")
    assert demo.states("list") == ["committed", "discarded", "committed"]
    assert demo.states("cards") == ["approved"]


def test_a_thread_shows_three_states_for_each_message(page: Page, demo: Ledger):
    page.goto(sign_in(page, demo) + "/mail")
    page.get_by_role("link", name="Which port does billing use?").click()
    expect(page.locator(".states dd")).to_have_text(
        ["answered", "delivered", "completed", "closed", "delivered", "completed"]
    )


def test_a_message_full_of_markup_stays_text(page: Page, demo: Ledger, tmp_path: Path):
    def assert_inert() -> None:
        expect(page.locator("main")).to_contain_text(f"{MARKUP}U+202Egpj.exeU+200B")
        expect(page.locator("main :is(script, img, style)")).to_have_count(0)
        expect(page.get_by_role("link", name="click", exact=True)).to_have_count(0)
        assert page.evaluate("window.ran") is None

    body = f"{MARKUP}\u202egpj.exe\u200b."
    url = sign_in(page, demo)
    page.goto(f"{url}/timeline?follow=1")
    demo.say(ALICE, f"@loom_concierge {body}")
    assert_inert()

    demo.run("concierge", "budget", "--begin-turn", "--turn", "t7")
    demo.run("concierge", "listen", "--secs", "0")
    demo.run("msg", "builder", "--from", "planner", "--subject", body, "--body", body)
    file = tmp_path / "t7.html"
    demo.run("replay", "--turn", "t7", "--html", str(file))
    for place in [f"{url}/turn?id=t7", f"{url}/mail", file.as_uri()]:
        page.goto(place)
        assert_inert()


def test_the_policy_would_stop_markup_that_got_through(
    browser: Browser, demo: Ledger, tmp_path: Path
):
    file = tmp_path / "t1.html"
    demo.run("replay", "--turn", "t1", "--html", str(file))
    with browser.new_context() as context:
        page = context.new_page()
        for place in [sign_in(page, demo), file.as_uri()]:
            page.goto(place)
            page.evaluate(
                """html => document.body.append(
                    document.createRange().createContextualFragment(html))""",
                MARKUP,
            )
            assert page.evaluate("window.ran") is None
            expect(heading(page)).to_be_visible()


# A browser counts another port as the same site, and sends the cookie from there.
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_another_site_can_link_to_it_and_no_more(
    page: Page, demo: Ledger, other_site: Callable[[str], int], host: str
):
    url = sign_in(page, demo, "operator")
    held = demo.run("delegation", "list")[-1]["id"]
    port = other_site(f"""
        <a href="{url}/turn?id=t2#e44">report</a>
        <iframe src="{url}/delegations"></iframe>
        <form method=post action="{url}/delegations">
          <input name=id value={held}><input name=by value={ALICE}>
          <button name=do value=discard>send</button>
        </form>""")
    page.goto(f"http://{host}:{port}")
    assert "Delegations" not in page.frames[1].content()
    read = "url => fetch(url, {credentials: 'include'}).then(() => true, () => false)"
    assert page.evaluate(read, f"{url}/timeline") is False
    page.get_by_text("send").click()
    expect(heading(page)).to_have_text("That is not allowed")
    assert demo.states("list") == ["committed", "held"]

    page.goto(f"http://{host}:{port}")
    page.get_by_text("report").click()
    expect(page.locator("[aria-current=step]")).to_contain_text("yes, cancel")


def test_ui_opens_an_export_from_its_link(page: Page, demo: Ledger, tmp_path: Path):
    demo.run("export", "--output", str(tmp_path / "export.jsonl"))
    demo.path = tmp_path / "export.jsonl"
    started = demo.start("ui")
    page.goto(started["link"])
    expect(page).to_have_url(started["url"] + "/")
    expect(page.locator("#verification")).to_contain_text("The ledger verifies")
    page.get_by_role("link", name="Delegations").click()
    expect(page.locator("article")).to_have_count(3)
    expect(page.locator("main button")).to_have_count(0)


def test_a_new_ledger_says_what_will_appear(page: Page, blank: Ledger):
    blank.run("init", "--allow", ALICE)
    url = sign_in(page, blank)
    for path, titles in {
        "/": ["No relays", "No refusals", "Nothing is waiting"],
        "/timeline?kind=relay": ["No event matches"],
        "/requests": ["Nothing is pending"],
        "/turns": ["No turns"],
        "/diff": ["No differences"],
        "/delegations": ["Nothing is held", "Nothing is committed"],
        "/mail": ["No mail"],
    }.items():
        page.goto(url + path)
        expect(page.locator(".empty strong")).to_have_text(titles)
    page.goto(f"{url}/misspelt")
    expect(heading(page)).to_have_text("There is no such page")


@pytest.mark.parametrize(("width", "scheme"), [(320, "dark"), (900, "light")])
def test_every_view_fits_and_loads_nothing_from_elsewhere(
    page: Page, demo: Ledger, width: int, scheme: str
):
    demo.say("@" + "w" * 120 + ":example.org", "x" * 5000)
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    requests: list[str] = []
    page.on("request", lambda request: requests.append(request.url))
    url = sign_in(page, demo, "operator")
    for path in VIEWS:
        assert page.goto(url + path).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path
    ground = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (max(map(int, re.findall(r"\d+", ground))) < 128) == (scheme == "dark")
    assert all(request.startswith(url) for request in requests)
