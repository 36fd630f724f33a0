"""The console's inbox of requests, in headless Chromium at the size of a phone."""

import json
import subprocess

import pytest
import test_console
from playwright.sync_api import Browser, Locator, Page, expect
from test_console import MARKUP, Ledger, heading, submit_token

# pytest finds a fixture by its name in the module.
blank, browser, page = test_console.blank, test_console.browser, test_console.page

PHONE = {"width": 375, "height": 700}
POLICY = """
people.bob = { ids = ["@bob:example.org"], groups = ["sre"] }
people.carol = { ids = ["@carol:example.org"], groups = ["sre"] }
people.dave = { ids = ["@dave:example.org"] }
actions.deploy.params = [{ name = "version", pattern = 'v[0-9]+' }]
[[requests.rules]]
name = "prod"
match = "deploy"
then = "ask"
approvers = ["group:sre"]
quorum = 2
"""
# Notes each button that is ever disabled, by its request's id.
WATCH_DISABLED = """() => {
    window.disabled = new Set();
    new MutationObserver((changes) => changes.forEach(({target}) => {
        if (target.disabled) window.disabled.add(target.closest("article").id);
    })).observe(document.body, {subtree: true, attributeFilter: ["disabled"]});
}"""


@pytest.fixture
def team(blank: Ledger) -> Ledger:
    policy = blank.path.with_name("policy.toml")
    policy.write_text(POLICY)
    blank.run("init", "--policy", str(policy))
    return blank


def deploy(ledger: Ledger, version: str) -> str:
    ask = ["deploy", "--param", f"version={version}", "--by", "dave"]
    return ledger.run("request", "action", *ask)["request"]


def open_as_bob(page: Page, ledger: Ledger, path: str = "/") -> None:
    create = ["token", "create", "--role", "approver", "--person", "bob"]
    token = ledger.run(*create, "--name", "bob")["token"]
    page.set_viewport_size(PHONE)
    page.goto(ledger.serve() + path)
    submit_token(page, token)
    expect(heading(page)).to_contain_text("Request")


def button(page: Page, request: str, name: str) -> Locator:
    return page.locator(f"#{request}").get_by_role("button", name=name)


def test_an_approver_follows_a_link_and_approves(page: Page, team: Ledger):
    request = deploy(team, "v1")
    open_as_bob(page, team, f"/request?id={request}")
    expect(page.get_by_label("Views").get_by_role("link")).to_have_text(["Requests"])
    button(page, request, "Approve").click()
    expect(page.get_by_role("status")).to_have_text("The yes of bob is counted")
    team.run("request", "approve", request, "--by", "carol")
    expect(page.locator("article .badge")).to_have_text("approved")
    expect(page.locator("article button")).to_have_text(["Deny"])
    team.run("token", "revoke", "--name", "bob")
    expect(heading(page)).to_have_text("Sign in")


def test_updates_keep_a_half_typed_reason_and_move_no_button(page: Page, team: Ledger):
    first, second = deploy(team, "v1"), deploy(team, "v2")
    open_as_bob(page, team)
    reason = page.locator(f"#{second}").get_by_label("Reason")
    reason.press_sequentially("not before")
    page.keyboard.press("Home")
    # A browser hides a shift above the viewport by scrolling, but not at the page's top.
    page.evaluate("scrollTo(0, 0)")
    page.evaluate(WATCH_DISABLED)
    place = button(page, second, "Approve").bounding_box()

    team.run("request", "deny", first, "--by", "carol")
    team.run("request", "approve", second, "--by", "carol")
    third = deploy(team, "v3")
    expect(page.locator("#queue .badge")).to_have_text(["denied", "pending", "pending"])
    expect(page.locator(f"#{second}")).to_contain_text("1 missing")
    expect(page).to_have_title("Requests (2) · weftlog")
    assert button(page, second, "Approve").bounding_box() == place
    assert page.evaluate("[...window.disabled]") == [third]

    page.keyboard.type("please, ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("The no of bob is counted")
    assert team.run("request", "show", second)["ending_reason"] == "please, not before"


def test_a_button_that_has_to_move_is_disabled_for_a_moment(page: Page, team: Ledger):
    first, second = deploy(team, "v1"), deploy(team, "v2")
    open_as_bob(page, team)
    page.evaluate(WATCH_DISABLED)
    place = button(page, second, "Approve").bounding_box()
    team.run("request", "deny", first, "--by", "carol", "--reason", "too risky " * 50)
    expect(page.locator(f"#{first}")).to_contain_text("too risky")
    assert button(page, second, "Approve").bounding_box() != place
    assert page.evaluate("[...window.disabled]") == [second]
    expect(button(page, second, "Approve")).to_be_enabled()


def test_an_operators_choice_of_person_outlives_an_update(page: Page, team: Ledger):
    request, token = deploy(team, "v1"), team.token("operator")
    page.goto(team.serve())
    submit_token(page, token)
    page.get_by_role("link", name="1 pending request").click()
    page.get_by_label("Vote for").select_option("carol")
    team.run("request", "approve", request, "--by", "bob")
    expect(page.locator("article")).to_contain_text("1 missing")
    button(page, request, "Approve").click()
    page.get_by_role("link", name="Its story").click()
    expect(page.locator(".chain .note").nth(3)).to_have_text(
        "carol, entered by token:operator"
    )


def test_a_long_hostile_call_fits_a_phone_and_is_denied_with_scripts_off(
    browser: Browser, team: Ledger
):
    args = json.dumps({"command": f"{'x' * 5000} {MARKUP}\u202e the end"})
    ask = ["request", "tool", "shell", "--args", args, "--agent", "w" * 60]
    asked = subprocess.run(
        team.command(*ask, "--reason", MARKUP), capture_output=True, check=False
    )
    request = json.loads(asked.stdout)["request"]
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        open_as_bob(page, team)
        call = team.run("request", "show", request)["call"]
        expect(page.locator(".call")).to_have_text(call)
        expect(page.locator("main :is(script, img, style)")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        for name in ["Approve", "Deny"]:
            box = button(page, request, name).bounding_box()
            assert min(box["width"], box["height"]) >= 44
        page.get_by_label("Reason").fill("too long")
        button(page, request, "Deny").click()
        expect(page.locator(".answer")).to_contain_text("denied by bob")
