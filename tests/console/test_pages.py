"""Each page, in Chromium, against real sandboxes."""

import re

import pytest
from playwright.sync_api import expect

from sandpen import Client, SandpenError

MARKUP = "<img src=x onerror=alert(1)><b>bold"
HOSTILE = f"{MARKUP}\x1b[2J\x07\u202e\U000e0041"
SHOWN = f"{MARKUP}␛[2J␇<U+202E><U+E0041>"


def press(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).click()


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def test_the_list_is_live_and_works_by_keyboard(visit, new_sandbox):
    page = visit()
    expect(page.get_by_role("searchbox")).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("crew=listed")
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    sbx = new_sandbox(name="listed", labels={"crew": "listed"})
    expect(row(page, "listed")).to_contain_text("running")
    expect(page.get_by_role("searchbox")).to_be_focused()

    page.keyboard.press("Tab")
    expect(row(page, "listed").get_by_role("img", name="Recent memory")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("listed running")
    expect(page.get_by_role("region", name="Memory")).to_contain_text(re.compile(r"\d [KM]iB of 4"))
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("crew=listed")
    sbx.stop()
    expect(page.get_by_text("Nothing matches")).to_be_visible()
    press(page, "Stopped")
    expect(row(page, "listed")).to_contain_text("requested")


def test_a_sandbox_is_extended_paused_woken_and_stopped(visit, sbx):
    lease = sbx.info().expires_at
    page = visit(f"sandboxes/{sbx.id}/details")
    expect(page.get_by_text("Internet", exact=True)).to_be_visible()
    press(page, "Add 30 min")
    expect(page.get_by_text("in 60 min")).to_be_visible()
    assert (sbx.info().expires_at - lease).total_seconds() == 1800

    press(page, "Pause")
    expect(page.get_by_role("button", name="Wake")).to_be_focused()
    press(page, "Files", "link")
    expect(page.get_by_text("This sandbox is paused")).to_be_visible()
    assert sbx.info().state == "paused", "looking does not wake it"
    press(page, "Wake")
    expect(page.get_by_text("This folder is empty")).to_be_visible()

    press(page, "Stop")
    page.keyboard.press("Escape")
    assert sbx.info().state == "running"
    press(page, "Stop")
    press(page.get_by_role("dialog"), "Stop")
    expect(page.get_by_text("Its files are gone")).to_be_visible()
    assert sbx.info().state == "stopped"


def test_files_are_shown_as_text_and_saved_as_bytes(visit, sbx):
    name = f"{HOSTILE} #?%&.html"
    sbx.files.write(f"a folder/{name}", f"<script>alert(1)</script>{HOSTILE}")
    sbx.files.write("a folder/data.bin", bytes(range(256)))
    sbx.files.write("a folder/long.txt", "line\n" * 100_000)
    sbx.exec("mkfifo 'a folder/pipe'", check=True)
    page = visit(f"sandboxes/{sbx.id}/files")
    for link, shown in [
        (f"{SHOWN} #?%&.html", f"<script>alert(1)</script>{SHOWN}"),
        ("long.txt", "the first 256 KiB are shown"),
        ("pipe", "This is a special file"),
        ("data.bin", "This is not text"),
    ]:
        press(page, "a folder", "link")
        press(page, link, "link")
        expect(page.get_by_role("main")).to_contain_text(shown)
        expect(page.locator("main :is(img, b, script)")).to_have_count(0)
    with page.expect_download() as download:
        press(page, "Download")
    assert download.value.path().read_bytes() == bytes(range(256))
    sbx.files.remove("a folder/data.bin")
    press(page, "Reload")
    expect(page.get_by_role("alert")).to_contain_text("data.bin")


def test_a_preview_opens_on_its_own_origin_and_is_revoked(visit, new_sandbox, server):
    sbx = new_sandbox(image="default")
    sbx.files.write("index.html", "<h1>From inside</h1>")
    sbx.spawn("python3 -m http.server 8000")
    sbx.exec("until (: </dev/tcp/127.0.0.1/8000); do sleep 0.1; done", check=True)
    page = visit(f"sandboxes/{sbx.id}/previews")
    press(page, "New preview")
    page.get_by_label("Port").fill("8000")
    page.keyboard.press("Enter")
    with page.context.expect_page() as opened:
        press(page, "Open in a new tab", "link")
    expect(opened.value.get_by_role("heading")).to_have_text("From inside")
    assert opened.value.evaluate("[opener, localStorage.length]") == [None, 0]
    press(page, "Done")
    press(page, "Revoke")
    expect(page.get_by_text("No previews")).to_be_visible()
    assert not sbx.previews.list()


def test_usage_agrees_with_the_meter_and_labels_stay_text(visit, server, new_key):
    key = new_key()
    with Client(server.url, key.secret) as client:
        with client.sandboxes.create(image="minimal", labels={"team": HOSTILE}) as sbx:
            page = visit(key=key.secret)
            expect(row(page, sbx.id)).to_contain_text(f"team={SHOWN}")
        cost = f"${sbx.info().cost_micros / 1e6:.6f}".rstrip("0")
    press(page, "Usage", "link")
    expect(row(page, key.name)).to_contain_text(cost)
    expect(page.get_by_role("img", name="Cost by day").locator(".cost")).to_have_count(1)
    press(page, "Label")
    page.get_by_label("Label's name").fill("team")
    page.keyboard.press("Enter")
    expect(row(page, SHOWN)).to_contain_text(cost)


def test_a_key_is_made_changed_and_revoked(visit, server):
    page = visit("keys")
    press(page, "New key")
    page.get_by_label("Name", exact=True).fill(MARKUP)
    page.get_by_label("Daily limit").fill("5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("name")
    page.get_by_label("Name", exact=True).fill("night-crew")
    page.keyboard.press("Enter")
    with Client(server.url, page.get_by_label("Secret").input_value()) as crew:
        assert (crew.keys.me().role, crew.keys.me().daily_limit_micros) == ("full", 5_000_000)
        press(page, "Done")
        press(row(page, "night-crew"), "Change")
        page.get_by_label("Role").select_option("read-only")
        page.get_by_label("Daily limit").clear()
        press(page, "Save")
        expect(row(page, "night-crew")).to_contain_text("read-only")
        assert (crew.keys.me().role, crew.keys.me().daily_limit_micros) == ("read-only", None)
        press(row(page, "night-crew"), "Revoke")
        press(page.get_by_role("dialog"), "Revoke")
        expect(row(page, "night-crew")).to_be_hidden()
        with pytest.raises(SandpenError, match="revoked"):
            crew.keys.me()


def test_a_read_only_key_is_offered_only_what_it_may_do(visit, sbx, new_key):
    page = visit(f"sandboxes/{sbx.id}", new_key(role="read-only").secret)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_text(
        ["Sandboxes", "Outcomes", "Usage", "Previews", "Details"]
    )
    expect(page.get_by_role("main").get_by_role("button")).to_have_count(0)
    page.goto(page.url.replace(f"sandboxes/{sbx.id}", "keys"))
    expect(page.get_by_text("This key cannot open this page")).to_be_visible()


def test_wrong_addresses_say_so(visit):
    expect(visit("nowhere").get_by_text("There is no such page")).to_be_visible()
    expect(visit("sandboxes/nobody").get_by_role("alert")).to_contain_text("nobody")


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit()
    light, dark = "rgb(250, 248, 244)", "rgb(21, 20, 18)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    press(page, "Switch theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", light)


def entry(page, text):
    return page.get_by_role("listitem").filter(has_text=text)


def test_the_timeline_has_code_and_output_as_text(visit, new_sandbox):
    sbx = new_sandbox(image="default")
    page = visit(f"sandboxes/{sbx.id}")
    expect(entry(page, "Sandbox running")).to_be_visible()
    sbx.exec(f"tr a-z A-Z <<<needle; cat; exit 3 # {MARKUP}", stdin=HOSTILE)
    command = entry(page, "tr a-z")
    expect(command).to_contain_text("failed")
    command.get_by_role("button").press("Enter")
    expect(command.locator("pre.stdout")).to_have_text(f"NEEDLE\n{SHOWN}")

    sbx.interpreter.run("print(6 * 7)")
    sbx.spawn("echo behind | rev").wait()
    for source in ["print(6 * 7)", "| rev"]:
        expect(entry(page, source)).to_contain_text("ok")
    expect(command.get_by_role("button", expanded=True)).to_be_focused()
    expect(page.locator("main :is(img, b)")).to_have_count(0)

    entry(page, "| rev").get_by_role("button").click()
    press(page, "Show output")
    expect(page.get_by_role("dialog")).to_contain_text("dniheb")
    press(page, "Done")
    press(page, "Cells")
    expect(page.get_by_role("listitem")).to_have_text([re.compile(r"print\(6 \* 7\)")])


def test_the_timeline_has_each_file_and_each_connection(visit, new_sandbox):
    sbx = new_sandbox(network={"internet": False})
    sbx.files.write(HOSTILE, "x")
    for port in [80, 443]:
        sbx.exec(f": </dev/tcp/refused.test/{port}")
    page = visit(f"sandboxes/{sbx.id}")
    expect(entry(page, "File written")).to_contain_text(SHOWN)
    press(page, "Connections")
    refused = re.compile("refused.test.*internet off")
    expect(page.get_by_role("listitem")).to_have_text(len(sbx.network.connections()) * [refused])
    assert page.get_by_role("listitem").count() >= 2


def test_outcomes_warn_of_missing_imports_and_lead_to_their_runs(visit, server, new_key):
    key = new_key()
    page = visit("outcomes", key.secret)
    expect(page.get_by_text("Nothing has run")).to_be_visible()
    with Client(server.url, key.secret) as client, client.sandboxes.create() as sbx:
        for command in 10 * ["true", "python3 -Sc 'import yfinance'"]:
            sbx.exec(command)
    press(page, "7 days")
    expect(row(page, "missing import")).to_contain_text("1050%")
    expect(page.locator(".banner pre")).to_contain_text('"yfinance"')
    press(page, "missing import", "link")
    expect(page.get_by_role("listitem")).to_have_text(10 * [re.compile("import yfinance")])


def test_the_trail_is_searched_by_output_and_verified(visit, sbx):
    sbx.exec("echo kcatsyah | rev")
    page = visit("audit")
    page.get_by_role("searchbox").fill("haystack")
    expect(page.get_by_role("listitem")).to_have_text([re.compile(r"kcatsyah \| rev.*ok")])
    press(page, "Verify")
    expect(page.get_by_role("dialog")).to_contain_text("The trail is intact")
    expect(page.get_by_label("Head")).to_have_value(re.compile(r"\d+:[0-9a-f]{64}"))


@pytest.mark.slow
def test_no_page_is_wider_than_a_phone(visit, new_sandbox):
    sbx = new_sandbox(name="n" * 63, labels={"long": "x" * 1000})
    sbx.exec(f"echo {'x' * 1000}")
    page = visit()
    page.set_viewport_size({"width": 360, "height": 700})
    tabs = [f"sandboxes/{sbx.id}/{tab}" for tab in ["timeline", "files", "previews", "details"]]
    for path in ["", *tabs, "outcomes", "audit", "usage", "keys", "login"]:
        expect(visit(path).get_by_role("heading", level=1)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 360, path
