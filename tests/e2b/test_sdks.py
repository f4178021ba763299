"""E2B's own SDKs, unmodified. Each name is a function in programs/."""

import pytest


def cases(quick, slow):
    return [*quick.split(), *(pytest.param(name, marks=pytest.mark.slow) for name in slow.split())]


@pytest.mark.parametrize(
    "function",
    cases(
        "sandboxes.life commands.running files.contents access.tokens_hold_for_one_sandbox",
        """
        sandboxes.listing sandboxes.a_shortened_lease_ends sandboxes.pausing sandboxes.copies
        sandboxes.network_rules sandboxes.secrets sandboxes.volumes sandboxes.hosts
        sandboxes.what_is_unsupported_says_so
        commands.long_output_arrives_whole commands.input_and_terminals commands.asynchronously
        files.entries files.watching files.signed_urls files.broken_uploads_change_nothing
        cells.running cells.contexts cells.charts
        access.roles_and_projects access.limits access.revoking access.the_audit_trail
        """,
    ),
)
def test_the_python_sdk(python, function):
    python(function)


@pytest.mark.parametrize("name", cases("core", "cells storage"))
def test_the_javascript_sdk(node, name):
    node(name)


@pytest.mark.slow
def test_tokens_and_addresses_survive_a_restart(python, server, internet):
    held = python("access.before_a_restart")
    server.stop()
    internet.host.call(server.start)
    python("access.after_a_restart", held)


@pytest.mark.slow
def test_crewai_s_three_tools_work_in_a_crew(python):
    python("crew.kickoff", environment="crew")
