"""Who answers in a channel, in what order, and what the others keep."""

import pytest

from support.account import unique


@pytest.fixture
def room(desk, desk_with):
    """`room(NAME=rule, …)` makes those agents and their channel, in a project of their own."""
    own = desk_with(desk, project=unique("room"))

    def make(definition=(), **members):
        listed = [
            {"agent": own.agent(n, **dict(definition)), **rule} for n, rule in members.items()
        ]
        own.call("POST", "channels", {"name": "room", "members": listed})
        return own

    return make


def speakers(desk, text):
    return [each["sender"] for each in desk.replies("room", text)]


def test_mentions_patterns_and_priority(room):
    desk = room(
        Low={"engage": "always"},
        Fact_Checker={"priority": 5},
        Billing={"pattern": r"\b(invoice|refund)\b", "priority": 9},
    )
    assert speakers(desk, "hello") == ["Low"]
    assert speakers(desk, "@Fact-Checker, is this REFUND due?") == [
        "Billing",
        "Fact_Checker",
        "Low",
    ]
    assert speakers(desk, "mail me@fact-checker or @fact-checkers about invoices") == ["Low"]
    assert desk.send("room", "an invoice")["engaged"] == ["Billing", "Low"]


def test_an_exclusive_rule_stops_only_the_lower_ones(room):
    desk = room(
        Top={"engage": "always", "priority": 3},
        Alarm={"pattern": "fire", "priority": 2, "exclusive": True},
        Peer={"engage": "always", "priority": 2},
        Low={"engage": "always", "priority": 1},
    )
    assert speakers(desk, "calm") == ["Top", "Peer", "Low"]
    assert speakers(desk, "fire, @low") == ["Top", "Alarm", "Peer"]


def test_a_sticky_mention_lasts_until_another_is_mentioned(room):
    desk = room(A={"engage": "sticky", "otherwise": "drop"}, B={})
    said = ["before", "@a", "go on", "@b and @a", "still", "@b", "after"]
    assert [speakers(desk, each) for each in said] == [
        [],
        ["A"],
        ["A"],
        ["A", "B"],
        ["A"],
        ["B"],
        [],
    ]


def test_a_member_remembers_or_drops_what_does_not_engage_it(room, model):
    desk = room(
        {"provider": "openai", "model": "m"}, Keeps={}, Drops={"otherwise": "drop"}, Talks={}
    )
    model.script += ["an answer", "-", "-"]
    for text in ("@talks a question", "@keeps", "@drops"):
        desk.replies("room", text)
    keeps, drops = ([m["content"] for m in r.body["messages"][1:]] for r in model.requests[1:])
    overheard = "[The agent @talks said this in the channel]\n> an answer"
    assert (keeps, drops) == (["@talks a question", overheard, "@keeps"], ["@drops"])


def test_a_channel_is_changed_and_outlives_a_member(room):
    desk = room(A={"engage": "always"}, B={"engage": "always"})
    desk.call("DELETE", "agents/A")
    assert speakers(desk, "hello") == ["B"]
    members = desk.call("GET", "channels")["items"][0]["members"]
    desk.call("PATCH", "channels/room", {"members": [{**members[0], "engage": "mention"}]})
    assert speakers(desk, "hello") == []
    for member, words in (
        ({"agent": "B", "pattern": "("}, "no regular expression"),
        ({"agent": "B", "engage": "pattern"}, "with a pattern"),
        ({"agent": "room"}, "no agent room"),
    ):
        assert words in desk.refusal("PATCH", "channels/room", {"members": [member]})["message"]
    desk.call("DELETE", "channels/room")
    assert desk.call("GET", "conversations")["items"] == []


def test_a_pattern_that_runs_away_is_refused(room):
    desk = room(Slow={"pattern": r"(\w+\s?)+$"})
    body = {"agentGroupID": "room", "text": ("a" * 40 + "!") * 5000}
    assert "takes too long" in desk.refusal("POST", "ui/chat/send", body)["message"]
