"""create, ls and stop."""

import json
import os
import unicodedata

HOSTILE = "\x1b]0;title\x07\x9b2J\u202e\r\n"


def is_inert(text):
    return all(each == "\n" or unicodedata.category(each)[0] != "C" for each in text)


def test_a_sandbox_is_created_listed_and_stopped(cli, client):
    label = f"test={os.urandom(4).hex()}"
    words = f"--image minimal --name cli-life -l {label} --memory-mib 128 -e A=b --timeout 630"
    identifier = cli("create", *words.split(), check=True).stdout.strip()
    sandbox = client.sandboxes.connect(identifier)
    assert (sandbox.info().memory_mib, sandbox.exec("echo $A").stdout) == (128, "b\n")

    titles, row = cli("ls", "-l", label).stdout.splitlines()
    assert row.split()[:3] == [identifier, "cli-life", "running"]
    assert row[titles.index("EXPIRES") :].startswith("in 10 min")
    assert [each["id"] for each in json.loads(cli("ls", "-l", label, "--json").stdout)] == [
        identifier
    ]

    stopped = cli("stop", "no-such", "cli-life")
    assert (stopped.returncode, stopped.stdout) == (125, f"{identifier}\n")
    assert "no-such" in stopped.stderr
    assert cli("ls", "-ql", label).stdout == ""
    assert "requested" in cli("ls", "-al", label).stdout


def test_a_sandbox_whose_id_cannot_be_printed_is_stopped(cli):
    with open("/dev/full", "w") as full:
        failed = cli("create", "--image", "minimal", "-l", "test=full", stdout=full)
    assert failed.returncode == 125
    assert "No space left" in failed.stderr
    assert cli("ls", "-ql", "test=full").stdout == ""


def test_ls_reads_every_page(scripted_cli):
    def answer(request):
        last = request.path.endswith("cursor=a%26b")
        return 200, {"items": [{"id": str(last)}], "next_cursor": None if last else "a&b"}

    assert scripted_cli(answer, "ls", "-q").stdout == "False\nTrue\n"


def test_columns_line_up_around_wide_characters(scripted_cli):
    page = {"items": [{"name": "日本語", "state": "running"}, {"name": "é", "state": "running"}]}
    rows = scripted_cli((200, page), "ls").stdout.splitlines()[1:]
    assert [row[: row.index("running")] for row in rows] == ["-   日本語  ", "-   é       "]


def test_other_peoples_text_cannot_command_the_terminal(scripted_cli):
    page = {"items": [{"id": HOSTILE, "name": HOSTILE, "labels": {HOSTILE: HOSTILE}}]}
    assert not is_inert(HOSTILE)
    for flags, lines in [([], 2), (["-q"], 1)]:
        table = scripted_cli((200, page), "ls", *flags).stdout
        assert is_inert(table)
        assert table.count("\n") == lines
        assert r"\x1b]0;title" in table
    as_json = scripted_cli((200, page), "ls", "--json").stdout
    assert is_inert(as_json)
    assert json.loads(as_json) == page["items"]

    error = {"error": {"code": "conflict", "message": HOSTILE, "hint": HOSTILE}}
    message = scripted_cli((409, error), "ls").stderr
    assert is_inert(message)
    assert message.count("\n") == 2


def building(*events):
    """A server whose image is missing until it has been asked to build it."""
    built = []

    def answer(request):
        if request.path == "/v1/images/default/build":
            built.append(True)
            return 200, b"".join(json.dumps(event).encode() + b"\n" for event in events)
        missing = {"error": {"code": "image_not_built", "message": "missing"}}
        return (201, {"id": "sbx-new"}) if built else (409, missing)

    return answer


def test_a_missing_image_is_built_with_its_steps_shown(scripted_cli):
    steps = [{"type": "step", "text": f"Unpacking{HOSTILE}"}, {"type": "ping"}, {"type": "done"}]
    created = scripted_cli(building(*steps), "create")
    assert created.stdout == "sbx-new\n"
    assert "image default: Unpacking" in created.stderr
    assert is_inert(created.stderr)


def test_a_build_that_fails_or_breaks_off_is_an_error(scripted_cli):
    error = {"type": "error", "error": {"code": "image_build_failed", "message": "No mirror"}}
    for events, cause in [([error], "No mirror"), ([{"type": "ping"}], "did not finish")]:
        failed = scripted_cli(building(*events), "create")
        assert (failed.returncode, failed.stdout) == (125, "")
        assert cause in failed.stderr
