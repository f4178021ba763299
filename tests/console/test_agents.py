"""The pages for chat, hand-offs and approvals, in Chromium, against real sealed agents."""

import threading

import pytest
from playwright.sync_api import expect
from scripted_model import ScriptedModel

from sandpen import Client
from support.agents import order
from support.server import PATIENCE_SECONDS

MARKUP = "<img src=x onerror=alert(1)><b>bold"
HOSTILE, SHOWN = f"{MARKUP}\u202e", f"{MARKUP}<U+202E>"


def press(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).click()


def said(page, kind):
    return page.get_by_role("log").get_by_role("article", name=kind)


def fits_a_phone(page):
    wide = page.viewport_size
    page.set_viewport_size({"width": 360, "height": 700})
    width = page.evaluate("document.documentElement.scrollWidth")
    page.set_viewport_size(wide)
    return width == 360


@pytest.fixture
def key(new_key):
    return new_key()


@pytest.fixture
def crew(server, key):
    with Client(server.url, key.secret) as own:
        yield own
        for agent in own.agents.list():
            own.agents.delete(agent.id)


@pytest.fixture
def approver(client, key):
    made = client.keys.create(f"a-{key.id}", role="approver", project=key.project)
    yield made
    client.keys.revoke(made.id)


def test_a_chat_is_live_works_by_keyboard_and_leads_to_its_hand_offs(visit, key, crew):
    page = visit("chat", key.secret)
    expect(page.get_by_text("No agents yet")).to_be_visible()
    crew.agents.create("Writer", provider="mock")
    crew.agents.create("Lead", provider="mock", tools=["http_fetch"], hands_to=["writer"])
    crew.channels.create("Desk", ["lead", "writer"])
    press(page, "Chat", "link")
    expect(page.get_by_role("heading", level=1)).to_have_text("Desk")
    expect(page.get_by_text(crew.agents.get("lead").warnings[0].message)).to_be_visible()

    box = page.get_by_role("textbox", name="Message")
    box.fill("Is anyone there?")
    box.press("Enter")
    expect(page.get_by_text("That engaged nobody")).to_be_visible()
    page.keyboard.type("@lead")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("/")
    page.keyboard.insert_text(order("hand_off", to="writer", text=HOSTILE)[1:])
    page.get_by_label("Holds outside text").check()
    box.press("Enter")
    expect(said(page, "Hand-off")).to_contain_text("Lead handed work to Writer")
    expect(said(page, "Answer")).to_have_count(2)
    for shown in (SHOWN, "untrusted"):
        expect(said(page, "Answer").last).to_contain_text(shown)
    expect(page.get_by_role("main").locator("img, b")).to_have_count(0)
    expect(box).to_be_focused()
    expect(box).to_be_empty()
    assert fits_a_phone(page)

    press(page, "New thread")
    page.keyboard.type("second\n")
    expect(page.get_by_text("Nothing has been said")).to_be_visible()
    crew.channels.send("desk", "@writer from elsewhere", thread="second")
    expect(said(page, "Answer")).to_contain_text("from elsewhere")
    crew.agents.delete_conversation(crew.agents.conversations()[0].id)
    crew.channels.send("desk", "@writer afresh", thread="second")
    expect(said(page, "Answer").locator("p")).to_have_text(["Echo: @writer afresh"])
    press(page, "Delete thread")
    press(page.get_by_role("dialog"), "Delete")
    expect(said(page, "Message")).to_have_count(2)
    assert [each.thread for each in crew.agents.conversations()] == ["main"]

    press(page, "Hand-offs", "link")
    expect(page.get_by_role("row").last).to_contain_text(f"{SHOWN}untrusted")
    assert fits_a_phone(page)
    press(page, "Read")
    expect(page.get_by_role("dialog", name="Lead to Writer")).to_contain_text(SHOWN)
    page.keyboard.press("Escape")
    press(page, "Open chat", "link")
    expect(said(page, "Hand-off")).to_be_visible()


@pytest.mark.slow
def test_a_chat_shows_work_under_way_and_loses_nothing_to_a_restart(page, start_server):
    release = threading.Event()
    with ScriptedModel(lambda _: release.wait(PATIENCE_SECONDS) and "At last") as model:
        server = start_server(env=model.environment)
        server.client().agents.create("Slow", provider="openai", model="scripted")
        address = server.cli("console", "--no-browser", check=True).stdout.strip()
        page.goto(address.replace("#", "chat/slow#"))
        box = page.get_by_role("textbox", name="Message")
        box.fill("first")
        box.press("Enter")
        expect(page.get_by_text("Working")).to_be_visible()
        release.set()
        expect(page.get_by_text("Working")).to_be_hidden()
        server.stop()
        box.fill("second")
        box.press("Enter")
        expect(page.locator("form").get_by_role("alert")).to_contain_text("does not answer")
        server.start()
        box.press("Enter")
        expect(page.get_by_role("log").locator(".said")).to_have_text(
            ["first", "At last", "second", "At last"]
        )


def test_an_approver_reads_a_whole_change_and_decides(visit, key, crew, approver):
    crew.agents.create("Lead", provider="mock", tools=["create_agent"])
    instructions = "Check.\n" * 200 + HOSTILE + "\u200d\U000e0151"
    wanted = {"name": "Checker", "instructions": instructions, "allow_hosts": ["example.test"]}
    crew.agents.ask("lead", order("create_agent", **wanted, reason="Figures"), untrusted=True)
    question = crew.approvals.request(HOSTILE, details={"pay": {"cents": 2**53 + 1}})

    page = visit(key=approver.secret)
    pages = page.get_by_role("navigation").get_by_role("link")
    expect(pages).to_have_text(["Approvals2"])
    press(page, "Create an agent", "link")
    for shown in (
        "example.test",
        "Figures",
        f"{SHOWN}<U+200D><U+E0151>",
        "Outside text had reached",
    ):
        expect(page.get_by_text(shown).last).to_be_visible()
    assert fits_a_phone(page)
    press(page, "Approve")
    assert len(crew.agents.list()) == 1
    page.keyboard.type("Looks right\n")
    expect(page.get_by_role("heading", level=1)).to_contain_text("approved")
    assert crew.agents.get("checker").instructions == instructions

    press(page, "All requests", "link")
    press(page, "A question", "link")
    expect(page.get_by_text(str(2**53 + 1))).to_be_visible()
    expect(page.get_by_text(SHOWN)).to_be_visible()
    press(page, "Deny")
    page.keyboard.type("Too much\n")
    decision = crew.approvals.wait(question, PATIENCE_SECONDS)
    assert (decision.state, decision.note) == ("denied", "Too much")

    visit("chat/lead", key.secret)
    expect(said(page, "Notice")).to_contain_text("was approved")


def test_a_key_is_told_that_it_cannot_approve_its_own_request(visit, new_key, server, tmp_path):
    owner = new_key(role="owner")
    (tmp_path / "SKILL.md").write_text(f"---\nname: style\ndescription: Ours.\n---\n{HOSTILE}")
    with Client(server.url, owner.secret) as own:
        own.agents.create("Writer", provider="mock")
        request = own.agents.add_skill("writer", tmp_path)
        page = visit(f"approvals/{request.id}", owner.secret)
        expect(page.get_by_text("This key cannot approve this request")).to_be_visible()
        expect(page.get_by_text("It made the request.")).to_be_visible()
        expect(page.get_by_text(SHOWN)).to_be_visible()
        expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Deny"])
        own.approvals.withdraw(request)
        own.agents.delete("writer")


def test_a_sandbox_shows_its_untrusted_mark(visit, sbx):
    sbx.distrust(HOSTILE)
    page = visit(f"sandboxes/{sbx.id}/details")
    expect(page.get_by_role("heading", level=1)).to_contain_text("untrusted")
    expect(page.get_by_text(SHOWN)).to_be_visible()
