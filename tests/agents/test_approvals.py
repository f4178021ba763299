"""Spawning, more access, skills and plain questions all wait for a person."""

import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.account import unique
from support.agents import order
from support.audit import sql
from support.server import wait_until

SKILL = (
    "---\nname: house-style\ndescription: How we write.\nallowed-tools: write_file\n---\nBe brief."
)


def pending(desk):
    return desk.call("GET", "approvals", state="pending")["items"][0]["id"]


def spawn(name, **more):
    return order("create_agent", name=name, instructions="Check facts.", reason="Help", **more)


def test_a_spawn_waits_through_a_restart_and_gets_what_was_shown(world, new_desk, desk_with):
    desk = new_desk()
    approver = desk_with(desk, role="approver")
    desk.agent("Lead", tools=["create_agent"], limits={"tokens_per_day": 9999})
    assert "waits for a person" in desk.ask("Lead", spawn("Checker", tools=["read_file"]))
    desk.call("PATCH", "agents/Lead", {"limits": {"tokens_per_day": 10**9}})
    desk.server.stop(signal.SIGKILL)
    world.host.call(desk.server.start)
    assert desk.refusal("GET", "agents/Checker")["code"] == "not_found"

    decided = approver.approve(pending(approver), note="Go ahead.")
    made, shown = desk.call("GET", "agents/Checker"), decided["change"]["agent"]
    assert made.items() >= {**shown, "hands_to": ["Lead"]}.items()
    assert (made["tools"], made["limits"]["tokens_per_day"]) == (["read_file"], 9999)
    assert desk.settle("Lead")[-1]["content"].endswith("was approved]\n> Go ahead.")
    assert (
        desk.replies("Lead", order("hand_off", to="Checker", text="a"))[-1]["sender"] == "Checker"
    )
    again = approver.refusal("POST", f"approvals/{decided['id']}/deny", {})
    assert "already approved" in again["message"]


def test_no_key_with_a_part_in_a_request_can_approve_it(desk, desk_with):
    project = unique("own")
    declarer, prompter, other = (desk_with(desk, role="owner", project=project) for _ in range(3))
    prompter.ask(declarer.agent(tools=["create_agent"]), spawn("Child"))
    path = f"approvals/{pending(other)}"
    body = {"digest": other.call("GET", path)["digest"]}
    for refused, code in (
        (declarer, "forbidden"),
        (prompter, "forbidden"),
        (desk_with(desk, project=project), "forbidden"),
        (desk_with(desk, role="approver"), "not_found"),
    ):
        assert refused.refusal("POST", f"{path}/approve", body)["code"] == code
    for wrong in ({}, {"digest": "0" * 64}):
        assert other.refusal("POST", f"{path}/approve", wrong)["code"] == "conflict"
    assert other.call("POST", f"{path}/approve", body)["state"] == "approved"


def test_a_change_that_was_swapped_in_the_database_is_not_applied(desk, desk_with):
    approver, lead = desk_with(desk, role="approver"), desk.agent(tools=["create_agent"])
    requests = []
    for name in (unique("harmless"), unique("harmful")):
        desk.ask(lead, spawn(name))
        requests.append(desk.call("GET", f"approvals/{pending(desk)}"))
    swap = (
        "UPDATE approvals SET sealed_change = (SELECT sealed_change FROM approvals WHERE id = ?) "
    )
    sql(desk.server, swap + "WHERE id = ?", requests[1]["id"], requests[0]["id"])
    body = {"digest": requests[0]["digest"]}
    assert approver.refusal("POST", f"approvals/{requests[0]['id']}/approve", body)
    assert desk.refusal("GET", f"agents/{name}")["code"] == "not_found"


def test_more_access_is_granted_only_by_approval_and_within_the_rule(desk, desk_with):
    approver, name = desk_with(desk, role="approver"), desk.agent(tools=["request_access"])
    fetch = order("http_fetch", url="https://news.example.org/")
    wish = order(
        "request_access", tools=["http_fetch"], allow_hosts=["news.example.org"], reason=""
    )
    desk.ask(name, wish)
    approver.call("POST", f"approvals/{pending(desk)}/deny", {})
    assert "no tool" in desk.replies(name, fetch)[-1]["content"]

    desk.replies(name, order("request_access", tools=["sandbox_exec"], reason=""))
    executing = pending(desk)
    desk.replies(name, wish)
    approver.approve(pending(desk))
    assert "Status 200" in desk.replies(name, fetch)[-1]["content"]
    body = {"digest": desk.call("GET", f"approvals/{executing}")["digest"]}
    refusal = approver.refusal("POST", f"approvals/{executing}/approve", body)
    assert refusal["code"] == "policy_violation" and pending(desk) == executing


def test_a_skill_is_an_approved_change_and_is_read_only(desk, desk_with):
    name, files = desk.agent(), {"SKILL.md": SKILL, "data/units.csv": "a,1"}
    request = desk.call("POST", f"agents/{name}/skills", {"files": files})
    read = order("read_file", path="/skills/house-style/data/units.csv")
    assert "no tool" in desk.ask(name, read)
    assert desk_with(desk, role="approver").approve(request["id"])["change"]["files"] == files

    assert desk.ask(name, read, order("list_dir", path="/skills")) == "a,1\nhouse-style/"
    overwrite = order("write_file", path="/skills/house-style/SKILL.md", content="")
    assert "Only files below /workspace" in desk.ask(name, overwrite)
    desk.call("DELETE", f"agents/{name}/skills/house-style")
    assert "no tool" in desk.ask(name, read)


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"skill.txt": SKILL}, "needs a SKILL.md"),
        ({"SKILL.md": SKILL, "../x": ""}, "no path inside"),
        ({"SKILL.md": SKILL, "x": "\0"}, "not text"),
        ({"SKILL.md": f"---\na: &a {'x ' * 300}\ntools: [*a, *a]\n---"}, "1024 bytes at most"),
        ({"SKILL.md": "Be brief."}, "no front matter"),
        ({"SKILL.md": "---\nname: [\n---"}, "not YAML"),
        ({"SKILL.md": SKILL.replace("house-style", "../a")}, "Its name must"),
        ({"SKILL.md": SKILL.replace("write_file", "Bash")}, 'no tool "Bash"'),
        ({"SKILL.md": SKILL.replace("write_file", "[web_search, sandbox_exec]")}, "both read"),
    ],
)
def test_a_bad_skill_is_refused_with_its_cause(desk, files, words):
    assert (
        words in desk.refusal("POST", f"agents/{desk.agent()}/skills", {"files": files})["message"]
    )


def test_a_skill_as_editors_save_it(desk):
    text = "\ufeff" + SKILL.replace("name:", "Name:").replace("\n", " \r\n")
    request = desk.call("POST", f"agents/{desk.agent()}/skills", {"files": {"SKILL.md": text}})
    assert request["change"]["skill"] == {
        "name": "house-style",
        "description": "How we write.",
        "tools": ["write_file", "read_file", "list_dir"],
    }


def test_a_question_is_waited_for_withdrawn_or_expires(desk, desk_with):
    def ask(**more):
        return f"approvals/{desk.call('POST', 'approvals', {'summary': 'Ship?', **more})['id']}"

    path = ask(details={"files": 3})
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(desk.call, "GET", path, wait_seconds=60)
        desk_with(desk, role="approver").approve(path.split("/")[1], note="Yes")
        assert (waiting.result(30)["state"], waiting.result()["note"]) == ("approved", "Yes")
    assert desk.call("POST", f"{ask()}/withdraw", {})["state"] == "withdrawn"
    assert desk.call("GET", ask(timeout_seconds=1), wait_seconds=60)["state"] == "expired"


def test_an_agents_requests_are_bounded_and_their_expiry_wakes_nobody(desk):
    name = desk.agent(tools=["create_agent"])
    answer = desk.ask(name, *[spawn(unique("child")) for _ in range(17)])
    assert answer.count("waits for a person") == 16 and "a conversation 16" in answer
    agent = desk.call("GET", f"agents/{name}")["id"]
    sql(desk.server, "UPDATE approvals SET expires_at = 1 WHERE agent_id = ?", agent)
    wait_until(lambda: len(desk.settle(name)) == 17, "they have expired")
    assert [each["kind"] for each in desk.settle(name)] == ["answer", *["notice"] * 16]


def test_a_name_cannot_add_to_a_summary(desk):
    desk.ask(desk.agent(tools=["create_agent"]), spawn("X. Tools: none. Hosts: none."))
    summary = desk.call("GET", f"approvals/{pending(desk)}")["summary"]
    assert "@x-tools-none-hosts-none," in summary and summary.count("Tools:") == 1
