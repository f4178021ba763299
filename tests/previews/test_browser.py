"""Previews in a real Chromium, which checks their certificates."""

import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

import pytest
from playwright.sync_api import Error

from support.previews import PORT, make_certificate, start_app

STREAMLIT = "streamlit==1.69.0"
# Streamlit loads these only for tables, charts and images, and they are five sixths of its size.
UNUSED = ("altair", "numpy", "pandas", "pyarrow", "pydeck", "pillow")
APP = """
import streamlit as st
if st.button("Count"):
    st.session_state.clicks = st.session_state.get("clicks", 0) + 1
st.write(f"Clicked {st.session_state.get('clicks', 0)} times")
if file := st.file_uploader("File"):
    st.write(f"Received {file.size} bytes")
"""
OPEN_SOCKET = """url => new Promise(settle => {
    const socket = new WebSocket(url.replace("https:", "wss:") + "/socket");
    socket.onopen = () => settle("open");
    socket.onerror = () => settle("refused");
})"""


def streamlit_for(python_version):
    """A folder with Streamlit in it, which is kept for later runs."""
    folder = Path(f"/var/tmp/sandpen-{STREAMLIT}-python{python_version}")
    if folder.exists():
        return folder
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        target = Path(scratch, "packages")
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
        install += ["--python-version", python_version, "--only-binary=:all:", "--target", target]
        subprocess.run([*install, "--no-deps", STREAMLIT], check=True)
        (streamlit,) = distributions(path=[str(target)])
        needed = [each for each in streamlit.requires if not each.startswith(UNUSED)]
        subprocess.run([*install, *(each for each in needed if "extra ==" not in each)], check=True)
        target.rename(folder)
    return folder


def test_a_streamlit_app_answers_a_click_and_is_refused_without_the_token(new_sandbox, page):
    sbx = new_sandbox(network={"internet": False})
    version = sbx.exec("python3 -c 'import sys; print(*sys.version_info[:2], sep=\".\")'").stdout
    sbx.files.upload(streamlit_for(version.strip()), "packages")
    sbx.files.write("app.py", APP)
    command = "python3 -m streamlit run app.py --server.headless true --server.address 127.0.0.1"
    command += " --browser.gatherUsageStats false --global.developmentMode false"
    sbx.spawn(command, env={"PYTHONPATH": "packages"})
    preview = sbx.previews.create(8501)

    assert page.goto(preview.origin).status == 401
    assert "This preview is private" in page.inner_text("body")
    # It is opened before Streamlit is ready, as a user's would be.
    page.goto(preview.url)
    # Under emulation it takes minutes to start.
    page.get_by_role("button", name="Count").click(timeout=400_000)
    page.get_by_text("Clicked 1 times").wait_for()
    file = {"name": "a.txt", "mimeType": "text/plain", "buffer": bytes(300_000)}
    page.locator("input[type=file]").set_input_files(file)
    page.get_by_text("Received 300000 bytes").wait_for()

    sbx.previews.delete(preview)
    assert page.reload().status == 401


def test_a_page_can_neither_see_its_token_nor_wait_for_the_next(sbx, preview, page):
    page.goto(preview.url.replace("/?", "/page?"))
    assert page.inner_text("h1") == "Inside"
    visible = "[location, document.cookie, document.referrer, performance.getEntries()]"
    assert preview.token not in page.evaluate(f"JSON.stringify({visible})")
    assert page.evaluate(OPEN_SOCKET, preview.origin) == "open"
    with pytest.raises(Error, match="403"):
        page.evaluate("navigator.serviceWorker.register('/worker')")
    assert preview.token not in sbx.files.read_text("/tmp/requests.log")


def test_a_page_with_the_link_can_frame_a_preview(sbx, preview, page):
    outer = sbx.previews.create(PORT)
    page.goto(outer.url.replace("/?", "/page?"))
    link = preview.url.replace("/?", "/page?")
    page.evaluate("url => document.body.innerHTML = `<iframe src='${url}'>`", link)
    assert page.frame_locator("iframe").locator("h1").inner_text() == "Inside"
    assert page.frames[1].evaluate(OPEN_SOCKET, preview.origin) == "open"


@pytest.mark.parametrize("domain", ["localhost", "previews.test"])
def test_one_sandboxs_page_cannot_act_in_anothers_preview(
    start_server, new_browser, tmp_path, domain
):
    certificate, key = make_certificate(tmp_path, f"DNS:*.{domain}")
    flags = ["--preview-addr", "127.0.0.1:0", "--preview-domain", domain]
    if domain != "localhost":
        flags += ["--preview-cert", certificate, "--preview-key", key]
    with (
        start_server(*flags).client() as client,
        client.sandboxes.create(image="minimal") as ours,
        client.sandboxes.create(image="minimal") as theirs,
    ):
        page = new_browser(client.preview_authority() or certificate.read_text()).new_page()
        for sandbox in (ours, theirs):
            start_app(sandbox)
        target, other = ours.previews.create(PORT), theirs.previews.create(PORT)

        def meddle(mark):
            """What became of a WebSocket, and how many other requests arrived."""
            url = f"{target.origin}/{mark}"
            options = "{method: 'POST', mode: 'no-cors', credentials: 'include'}"
            page.evaluate(f"url => fetch(url, {options}).then(() => 0, () => 0)", url)
            socket = page.evaluate(OPEN_SOCKET, target.origin)
            with page.expect_event("framenavigated"):
                page.evaluate("url => document.body.innerHTML = `<iframe src='${url}'>`", url)
            form = "`<form method=post action='${url}'>`"
            with page.expect_navigation():
                page.evaluate(
                    f"url => {{ document.body.innerHTML = {form}; document.forms[0].submit() }}",
                    url,
                )
            return socket, ours.files.read_text("/tmp/requests.log").count(f"/{mark} HTTP")

        page.goto(target.url.replace("/?", "/page?"))
        assert meddle("own") == ("open", 3)
        page.goto(other.url.replace("/?", "/page?"))
        assert meddle("foreign") == ("refused", 0)
