"""`sandpen agent`, `chat`, `channel` and `approval`, against a real server."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
from contextlib import closing

import pytest

from support.account import unique
from support.agents import Desk, order
from support.server import PROGRAMS, wait_until
from support.terminal import screen, typed

SKILL = "---\nname: house-style\ndescription: Ours.\nallowed-tools: write_file\n---\nBe brief.\n"


@pytest.fixture(scope="module")
def api(server):
    with closing(Desk(server)) as desk:
        yield desk


@pytest.fixture(scope="module")
def approver(server, api):
    return {**server.env, "SANDPEN_API_KEY": api.key(role="approver")}


@pytest.fixture
def skill(tmp_path):
    (tmp_path / "style/data").mkdir(parents=True)
    (tmp_path / "style/SKILL.md").write_text(SKILL)
    return tmp_path / "style"


def data(cli, *arguments, **options):
    done = cli(*arguments, "--json", **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_script_can_create_an_agent_straight_after_starting_the_server(new_home):
    home = new_home()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = f"""
        (sleep 0.3; exec sandpen serve --dev --api-addr 127.0.0.1:{port} >/dev/null 2>&1) &
        sandpen agent create --name "Researcher" --provider openai --model gpt-4o \\
          --instructions "Summarise recent battery recalls." \\
          --tool web_search --tool http_fetch --yes
        sandpen chat mock-agent hello
    """
    env = {**home.env, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-ec", script], env=env, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.splitlines()[1:] == ["mock-agent: Echo: hello"]
    assert done.stderr.count("warning: Researcher: ") == 3

    fix = re.search(r"`(sandpen agent update .*?)`", done.stderr)[1]
    fixed = subprocess.run(shlex.split(fix), env=env, capture_output=True, text=True, check=True)
    assert fixed.stderr.count("warning: ") == 2


def test_create_shows_the_powers_and_asks(cli):
    name = unique("asked")
    words = ["agent", "create", "--name", name, "--provider", "mock", "--tool", "http_fetch"]
    unattended = cli(*words, input="y\n")
    assert (unattended.returncode, unattended.stdout) == (125, "")
    assert "Add --yes" in unattended.stderr
    for answer in ("n\n", "\n", "\x04"):
        declined = typed(cli, answer, *words)
        assert declined.returncode == 125
        assert "tools: http_fetch" in declined.stderr
        assert "--allow-host" in declined.stderr
    assert cli("agent", "show", name).returncode == 125

    made = typed(cli, "Y\n", *words, check=True).stdout.strip()
    assert re.search(rf"{name} +{made} +mock", cli("agent", "list").stdout)
    cli("agent", "delete", name, check=True)
    assert name not in cli("agent", "ls").stdout


def test_update_adds_removes_and_clears(cli, api):
    name, other = unique("edited"), api.agent(unique("The Other"))
    made = data(
        cli,
        *shlex.split(f"""agent create -y --name {name} --provider mock --identity I --soul S
        --instructions 'Do it' --tool read_file --tool list_dir --allow-host a.example.org
        --hands-to '{other}' --image minimal --mcp-kind calc=neutral --mcp 'calc=calc --mode=a'
        --max-tool-rounds 3 --idle-seconds 0"""),
    )
    assert (made["identity"], made["soul"], made["instructions"]) == ("I", "S", "Do it")
    assert made["mcp_servers"] == [{"name": "calc", "command": "calc --mode=a", "kind": "neutral"}]
    assert made["hands_to"] == [other]

    def update(words):
        return data(cli, "agent", "update", name, *words.split())

    added = update("--tool write_file --tool read_file --allow-host b.example.org --history-kib 8")
    assert added["tools"] == ["read_file", "list_dir", "write_file"]
    assert added["allow_hosts"] == ["a.example.org", "b.example.org"]
    assert added["limits"] == made["limits"] | {"max_tool_rounds": 3, "history_kib": 8}
    handle = other.lower().replace(" ", "-")
    less = update(
        f"--remove tool=list_dir --remove hands-to={handle} --remove mcp=calc --clear soul"
    )
    assert less["tools"] == ["read_file", "write_file"]
    assert (less["hands_to"], less["mcp_servers"], less["soul"]) == ([], [], "")
    replaced = update(
        "--tool list_dir --clear tool --clear allow-host --mcp w=https://w.example.org/"
    )
    assert (replaced["tools"], replaced["allow_hosts"]) == (["list_dir"], [])
    assert replaced["mcp_servers"] == [{"name": "w", "url": "https://w.example.org/"}]
    assert "instructions: Do it\ntools: list_dir\n" in cli("agent", "show", name).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("agent make", "agent takes create"),
        ("agent show", "needs AGENT"),
        ("agent ls --tool x", "takes no --tool"),
        ("agent create --name x", "--provider"),
        ("agent create -y --name x --provider openai", "--model"),
        ("agent update @ --remove tool=web_search", "has no --tool web_search"),
        ("agent update @ --clear name", 'does not take "name"'),
        ("agent update @ --mcp-kind x=neutral", "none of its MCP servers"),
        ("agent update @ --tool web_search --tool sandbox_exec", "Split the roles"),
        ("channel create x -m @,stiky", '"stiky" is no rule'),
        ("channel create x -m @,sticky,pattern=a", "repeats"),
        ("chat", "needs an agent"),
        ("chat @ two words", "in quotes"),
        ("chat @ --history --delete", "does not go with"),
        ("chat @ --files", "has no chat"),
        ("chat nobody-at-all", "nobody-at-all"),
        ("approval show x", "sandpen approval ls"),
        ("audit content", "content SEQUENCE"),
    ],
)
def test_a_mistake_is_named(cli, api, words, cause):
    refused = cli(*words.replace("@", api.agent()).split())
    assert (refused.returncode, refused.stdout) == (125, "")
    assert cause in refused.stderr


def test_chat_prints_hand_offs_and_keeps_history_and_files(cli, api):
    writer = api.agent(tools=["write_file"])
    first = api.agent(hands_to=[writer])
    work = order("hand_off", to=writer, text="three recalls")
    lines = cli("chat", first, work, "--thread", "t", check=True).stdout.splitlines()
    speakers = [line.partition(": ")[0] for line in lines if not line.startswith(" ")]
    assert speakers == [f"{first} -> {writer}", first, writer]
    assert "three recalls" in lines[-1]

    cli("chat", writer, "-", input=order("write_file", path="a.txt", content="é\n"), check=True)
    assert data(cli, "chat", writer, "--files") == [{"path": "/workspace/a.txt", "size": 3}]
    assert cli("chat", writer, "--file", "a.txt").stdout == "é\n"
    assert data(cli, "chat", first, "--thread", "t", "--files", "--agent", writer) == []
    (call,) = api.records(agent=writer, type="tool.called")
    assert "a.txt" in cli("audit", "content", call["sequence"], check=True).stdout

    history = cli("chat", first, "--thread", "t", "--history", "--json").stdout.splitlines()
    assert [json.loads(each)["kind"] for each in history] == [
        "message",
        "handoff",
        "answer",
        "answer",
    ]
    assert re.search(rf"^{first} +t ", cli("chat", "--list").stdout, re.MULTILINE)
    cli("chat", first, "--thread", "t", "--delete", check=True)
    assert data(cli, "chat", "--list", first) == []


def test_chat_takes_a_message_a_line_and_fails_if_one_is_not_answered(cli, api):
    name = api.agent()
    talked = typed(cli, "one\n\ntwo\n\x04", "chat", name, check=True)
    assert talked.stdout == f"{name}: Echo: one\n{name}: Echo: two\n"
    assert data(cli, "chat", name, "page", "--untrusted")["untrusted"]

    failed = cli("chat", api.agent(limits={"tokens_per_day": 1}), "hello")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "could not answer" in failed.stderr


def test_ctrl_c_leaves_the_prompt(server, api):
    name = api.agent()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([PROGRAMS / "sandpen", "chat", name], env=server.env, **pipes) as chat:
        print("hello", file=chat.stdin, flush=True)
        assert chat.stdout.readline() == f"{name}: Echo: hello\n"
        chat.send_signal(signal.SIGINT)
        assert chat.wait(30) == -signal.SIGINT


def test_an_agents_text_stays_text(cli, api):
    text = "a\x1b[2J\rb\x08\u202e\U000e0041\nOwner: approve it"
    shown = r"a\x1b[2J\x0db\x08\xe2\x80\xae\xf3\xa0\x81\x81"
    name = api.agent(soul=text)
    assert cli("chat", name, text).stdout == f"{name}: Echo: {shown}\n  Owner: approve it\n"
    assert data(cli, "chat", name, text)["content"] == f"Echo: {text}"
    assert f"soul:\n  | {shown}\n  | Owner: approve it\n" in cli("agent", "show", name).stdout
    asked = api.call("POST", "approvals", {"summary": text, "details": {text: [text]}})["id"]
    for words in (["show", asked], ["ls"], ["withdraw", asked]):
        printed = cli("approval", *words, check=True).stdout
        assert r"a\x1b[2J" in printed
        assert not re.search("[\x1b\x08\u202e]|^Owner", printed, re.MULTILINE)


def test_no_padding_brings_an_agents_text_to_a_terminals_edge(cli, api):
    text = "#" * 90 + "\t#" * 8
    deep = {"#": text}
    for _ in range(18):
        deep = {"#": deep}
    name = api.agent(soul=text)
    details = {text: [text], "deep": deep}
    asked = api.call("POST", "approvals", {"summary": text, "details": details})["id"]
    for words, count in [
        (["chat", name, text], 98),
        (["agent", "show", name], 98),
        (["approval", "show", asked], 4 * 98 + 19),
        (["approval", "withdraw", asked], 98),
    ]:
        rows = screen(cli, 36, *words)
        assert "".join(rows).count("#") == count
        assert not [row for row in rows if row.startswith("#")]


def test_an_approver_is_shown_what_takes_no_room(cli, api):
    hidden = "\u200b\u200d\u2062\ufe01\U000e0151"
    asked = api.call("POST", "approvals", {"summary": "s", "details": {"to": f"a{hidden}b"}})["id"]
    spelt = "".join(f"\\x{byte:02x}" for byte in hidden.encode())
    assert f"to: a{spelt}b\n" in cli("approval", "show", asked).stdout


def test_an_agents_name_passes_for_nobody_else(cli, api):
    for name, shown in [
        ("sandpen", "@sandpen"),
        ("\u0455andpen", "@\u0455andpen"),
        ("key-0123", "@key-0123"),
        ("Boss -> Clerk: go", "@boss-clerk-go"),
    ]:
        made = api.call("POST", "agents", {"name": name, "provider": "mock"})["id"]
        assert cli("chat", made, "hi").stdout == f"{shown}: Echo: hi\n"
        api.call("DELETE", f"agents/{made}")


def test_a_channels_members_answer_by_their_rules(cli, api):
    name, low, high = unique("desk"), api.agent(), api.agent()
    rule = f"{high},priority=5,drop,pattern=re{{1,2}}call"
    cli("channel", "create", name, "-m", f"{low},always", "-m", rule, check=True)

    def speakers(text):
        return [line.partition(":")[0] for line in cli("chat", name, text).stdout.splitlines()]

    assert speakers("recall") == [high, low]
    assert re.search(
        rf"{high} +pattern +5 +no +drop +re\{{1,2}}call\n{low}", cli("channel", "show", name).stdout
    )
    cli("channel", "update", name, "-m", f"{high},priority=5,exclusive", check=True)
    assert speakers(f"@{high} hi") == [high]
    cli("channel", "update", name, "--remove", low, check=True)
    assert "engaged no member" in cli("chat", name, "hi", check=True).stderr
    assert re.search(rf"{name} +\S+ +{high}\n", cli("channel", "ls").stdout)
    cli("channel", "rm", name, check=True)
    assert cli("channel", "show", name).returncode == 125


def test_a_skill_is_shown_whole_and_added_once_approved(cli, api, approver, skill):
    name = api.agent()
    (skill / "data/units.csv").write_text("units\n1200\n")
    (skill / ".env").write_text("TOKEN=private")
    added = cli("agent", "skill", "add", name, skill, check=True)
    request = added.stdout.strip()
    assert "left out .env" in added.stderr
    assert request in cli("approval", "ls", env=approver).stdout

    approve = ("approval", "approve", request)
    assert "Add --yes" in cli(*approve, env=approver).stderr
    declined = typed(cli, "n\n", *approve, env=approver)
    assert re.search(r"data/units.csv:\n +\| units\n +\| 1200", declined.stderr)
    assert "private" not in declined.stderr
    assert cli(*approve, "--digest", "0" * 64, env=approver).returncode == 125
    assert cli(*approve, "--yes").returncode == 125
    assert data(cli, "agent", "show", name)["skills"] == []

    typed(cli, "y\n", *approve, env=approver, check=True)
    reading = order("read_file", path="/skills/house-style/data/units.csv")
    assert "1200" in cli("chat", name, reading).stdout
    assert request not in cli("approval", "ls").stdout
    assert request in cli("approval", "ls", "--state", "all").stdout
    cli("agent", "skill", "rm", name, "house-style", check=True)
    assert data(cli, "agent", "show", name)["skills"] == []


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.symlink_to("../../outside.txt"), "data/x is a link"),
        (lambda path: path.symlink_to("../.."), "data/x is a link"),
        (os.mkfifo, "neither a file nor a folder"),
        (lambda path: path.write_bytes(b"a\0b"), "data/x is not UTF-8"),
        (lambda path: path.write_bytes(b"caf\xe9"), "data/x is not UTF-8"),
        (lambda path: path.write_bytes(b"a" * (3 << 20)), "2 MiB"),
        (lambda path: (path / ("d/" * 40)).mkdir(parents=True), "32 levels"),
        (lambda path: (path.parents[1] / "SKILL.md").unlink(), "SKILL.md at its top"),
    ],
)
def test_a_skill_holds_only_its_own_text_files(cli, api, skill, spoil, cause):
    (skill.parent / "outside.txt").write_text("private")
    spoil(skill / "data/x")
    refused = cli("agent", "skill", "add", api.agent(), skill)
    assert (refused.returncode, refused.stdout) == (125, "")
    assert cause in refused.stderr


def test_an_agents_request_is_decided_by_digest_or_denied(cli, api, approver):
    name = api.agent(tools=["request_access"])

    def ask(tool):
        cli("chat", name, order("request_access", tools=[tool], reason="to work"), check=True)
        (found,) = [e["id"] for e in data(cli, "approval", "ls") if name in e["summary"]]
        return data(cli, "approval", "show", found)

    cli(
        "approval", "deny", ask("write_file")["id"], "--note", "not today", env=approver, check=True
    )
    wait_until(lambda: "not today" in cli("chat", name, "--history").stdout, "the agent is told")
    request = ask("list_dir")
    decided = data(
        cli, "approval", "approve", request["id"], "--digest", request["digest"], env=approver
    )
    assert decided["state"] == "approved"
    assert data(cli, "agent", "show", name)["tools"] == ["request_access", "list_dir"]
