"""The meter and the limits, with real sandboxes. tests/unit/test_meter.c has the exact sums."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandpen import SpendingError
from support import host
from support.account import query, refused, unique
from support.api import code_of
from support.server import ISOLATION, wait_until

BUSY_HOUR = 80000
HOUR_MS = 3600000
# Dear enough for a fraction of a second to show: 133 micro-dollars a second.
LARGE = {"image": "minimal", "memory_mib": 65536}
SPIN = "while :; do :; done"


def price(row, memory_gib):
    return (row.cpu_ms * 25000 + row.running_ms * memory_gib * 7500) / HOUR_MS


def cgroup_cpu_ms(sandbox_id):
    for group in host.cgroups(f"sandpen-*/{sandbox_id.removeprefix('sbx-')}"):
        if (group / "cpuacct.usage").exists():
            return int((group / "cpuacct.usage").read_text()) / 1e6
        if (group / "cgroup.controllers").exists() and (group / "cpu.max").exists():
            return int((group / "cpu.stat").read_text().split()[1]) / 1e3
    raise AssertionError("no cgroup counts its time")


def milliseconds(start, end):
    return (end - start).total_seconds() * 1000


def test_a_busy_loop_is_metered_as_its_cgroup_counts_it(new_client):
    crew = new_client()
    sbx = crew.sandboxes.create(image="minimal")
    loop = sbx.spawn(SPIN)
    wait_until(lambda: cgroup_cpu_ms(sbx.id) > 1500, "it has worked")
    loop.kill()
    loop.wait()
    counted = cgroup_cpu_ms(sbx.id)
    stopped = sbx.stop()
    total = crew.usage().total
    assert total.cpu_ms == pytest.approx(counted, rel=0.05)
    assert total.running_ms <= milliseconds(stopped.created_at, stopped.stopped_at)
    assert stopped.cost_micros == total.cost_micros == pytest.approx(price(total, 4), abs=1.01)
    key = crew.keys.me()
    assert (key.spent_today_micros, key.reserved_micros) == (total.cost_micros, 0)
    assert sbx.info().cost_micros == stopped.cost_micros


def test_a_lease_that_runs_out_is_charged_to_the_millisecond(new_client):
    crew = new_client()
    sbx = crew.sandboxes.create(**LARGE, timeout_seconds=1)
    wait_until(lambda: sbx.info().state == "stopped", "its lease ends")
    assert crew.usage().total.running_ms == 1000


def test_max_cost_caps_the_opening_lease_and_stops_renewal(new_client):
    crew = new_client()
    with pytest.raises(SpendingError, match=r"could cost \$0.08,.*max_cost_exceeded"):
        crew.sandboxes.create(image="minimal", timeout_seconds=3600, max_cost_micros=BUSY_HOUR - 1)
    assert crew.sandboxes.list(state="all") == []
    crew.sandboxes.create(image="minimal", timeout_seconds=3600, max_cost_micros=BUSY_HOUR)
    assert crew.sandboxes.create(image="minimal", max_cost_micros=BUSY_HOUR)._renewal is None


def test_fifty_creates_at_once_cannot_overshoot_a_limit(new_client):
    def create(crew):
        try:
            return crew.sandboxes.create(image="minimal", timeout_seconds=36000)
        except SpendingError:
            return None

    crew = new_client(daily_limit_micros=70 * BUSY_HOUR)
    with ThreadPoolExecutor(50) as pool:
        made = [each for each in pool.map(create, [crew] * 50) if each]
    assert len(made) == len(crew.sandboxes.list(state="all")) == 7
    key = crew.keys.me()
    assert key.spent_today_micros + key.reserved_micros <= key.daily_limit_micros
    assert create(new_client(project=key.project))
    made[0].stop()
    made[1].stop()
    assert create(crew)


def test_a_used_up_limit_refuses_more_time_and_nothing_else(client, new_client):
    crew = new_client(daily_limit_micros=BUSY_HOUR)
    sbx = crew.sandboxes.create(image="minimal", timeout_seconds=1800)
    expires_at = sbx.extend(900).expires_at
    with refused("spending_limit_reached"):
        sbx.extend(1800)
    client.keys.update(crew.keys.me().id, daily_limit_micros=0)
    with refused("spending_limit_reached"):
        sbx.extend(1)
    with refused("spending_limit_reached"):
        crew.sandboxes.create(image="minimal", timeout_seconds=1)
    assert sbx.info().expires_at == expires_at
    assert sbx.exec("true").exit_code == 0
    assert [row.sandbox for row in crew.usage(by="sandbox").rows] == [sbx.id]


def test_a_limit_cannot_be_dodged_by_extending_a_teammates_sandbox(new_client):
    rich = new_client()
    poor = new_client(project=rich.keys.me().project, daily_limit_micros=BUSY_HOUR)
    sbx = poor.sandboxes.connect(rich.sandboxes.create(image="minimal", timeout_seconds=60).id)
    with refused("spending_limit_reached"):
        sbx.extend(7200)
    sbx.extend(60)
    assert rich.keys.me().reserved_micros == 0 < poor.keys.me().reserved_micros


def test_free_hours_pay_until_they_are_gone(client, new_client):
    crew = new_client()
    client.projects.set(crew.keys.me().project, free_hours=500 / HOUR_MS)
    sbx = crew.sandboxes.create(**LARGE)
    wait_until(lambda: sbx.info().cost_micros > 0, "it costs something")
    sbx.stop()
    total = crew.usage().total
    assert (total.free_ms, crew.projects.list()[0].free_hours) == (500, 0)
    assert total.cost_micros < price(total, 64) - 60


def test_the_operator_sets_the_rates_of_new_sandboxes(start_server):
    server = start_server()
    with server.client() as client:
        old = client.sandboxes.create(**LARGE)
        server.stop()
        (server.home / "sandpen.conf").write_text("[cost]\nvcpu_hour_micros=7\ngib_hour_micros=0\n")
        server.start()
        new = client.sandboxes.create(**LARGE, timeout_seconds=3600, max_cost_micros=14)
        assert new.stop().cost_micros == 0 < old.stop().cost_micros
        assert client.usage().vcpu_hour_micros == 7


def own_cpu_ms(sbx):
    """Reads its cgroup's count, less the boot of a template, which a first microVM's cgroup has."""
    boot = cgroup_cpu_ms(sbx.id) - sbx.info().usage.cpu_ms if ISOLATION == "microvm" else 0
    return lambda: cgroup_cpu_ms(sbx.id) - boot


def test_the_ledger_neither_loses_nor_doubles_across_crashes(start_server):
    server = start_server()
    with server.client() as client:
        before = time.time()
        sbx = client.sandboxes.create(**LARGE)
        started, cpu_ms = time.time(), own_cpu_ms(sbx)
        loop, first = sbx.spawn(SPIN), cpu_ms()
        for worked in (first + 300, first + 600, first + 900):
            sbx.info()
            server.stop(signal.SIGKILL)
            wait_until(lambda least=worked: cpu_ms() > least, "it works unwatched")
            server.start()
        assert client.keys.me().reserved_micros > 0
        loop.kill()
        loop.wait()
        counted, stopping = cpu_ms(), time.time()
        cost = sbx.stop().cost_micros
        total = client.usage().total
    assert stopping - started - 0.002 <= total.running_ms / 1000 <= time.time() - before
    assert total.cpu_ms == pytest.approx(counted, rel=0.05)
    assert cost == total.cost_micros == pytest.approx(price(total, 64), abs=1.01)
    assert query(server, "SELECT SUM(cost_micros) FROM daily_costs") == [(cost,)]


def test_a_sandbox_that_ends_while_no_server_runs_is_charged_in_full(start_server):
    server = start_server()
    with server.client() as client:
        sbx = client.sandboxes.create(**LARGE)
        cpu_ms = own_cpu_ms(sbx)
        sbx.spawn(SPIN)
        server.stop(signal.SIGKILL)
        before = cpu_ms()
        wait_until(lambda: cpu_ms() > before + 1000, "it works unwatched")
        server.folder.end("launcher")
        ended = time.time()
        server.start()
        total = client.usage().total
        # A microVM pays for its start too, which comes before it is running.
        assert 900 + before <= total.cpu_ms <= before + total.running_ms * 1.1
        assert total.running_ms <= (ended - sbx.info().created_at.timestamp()) * 1000
        assert client.keys.me().reserved_micros == 0


def test_usage_is_grouped_by_day_key_and_label(server, client, new_client, cli):
    first = new_client()
    project = first.keys.me().project
    second = new_client(project=project)
    hostile = "<b>\x1b[2J=1+1"
    costs = []
    for crew, labels in [(first, {"t.x": hostile}), (first, {}), (second, {"t.x": hostile})]:
        sbx = crew.sandboxes.create(**LARGE, labels=labels)
        wait_until(lambda sbx=sbx: sbx.info().cost_micros > 0, "it costs something")
        costs.append(sbx.stop().cost_micros)

    def sums(field, **query):
        return {getattr(row, field): row.cost_micros for row in first.usage(**query).rows}

    today = time.strftime("%Y-%m-%d", time.gmtime())
    names = [crew.keys.me().name for crew in (first, second)]
    assert sums("day") == {today: sum(costs)}
    assert sums("key_name", by="key") == {names[0]: costs[0] + costs[1], names[1]: costs[2]}
    assert sums("label", by="label:t.x") == {hostile: costs[0] + costs[2], None: costs[1]}
    assert len(first.usage(by=["key", "label:t.x"]).rows) == 3
    assert sums("day", until="2020-01-01") == {}
    assert new_client().usage().rows == []
    assert project in [row.project for row in new_client(role="read-only").usage(by="project").rows]

    env = {**server.env, "SANDPEN_API_KEY": client.keys.create(unique("k"), project=project).secret}
    table = cli("usage", "--by", "day", "--by", "label:t.x", "--since", today, env=env).stdout
    assert table.split()[:2] == ["DAY", "LABEL"]
    assert r"<b>\x1b[2J=1+1" in table
    assert float(table.rpartition("$")[2]) == sum(costs) / 1e6
    assert json.loads(cli("usage", "--json", env=env).stdout)["total"]["cost_micros"] == sum(costs)
    assert "could cost $0.04" in cli("create", "--max-cost", "0.03", env=env).stderr


@pytest.mark.parametrize(
    "parameters",
    ["by=week", "by=label:", "by=label:a&by=label:b", "since=2030-02-30", "since=9999-01-01"],
)
def test_a_wrong_report_is_refused(api, parameters):
    assert code_of(api.get(f"/v1/usage?{parameters}")) == "invalid_request"


def test_a_running_sandbox_has_a_history_and_is_charged_unasked(api, new_client):
    crew = new_client()
    sbx = crew.sandboxes.create(**LARGE)
    wait_until(lambda: crew.keys.me().spent_today_micros > 0, "a round of readings")
    sbx.exec("head -c 50M /dev/zero >/dev/shm/ballast")
    *_, earlier, now = api.get(f"/v1/sandboxes/{sbx.id}/samples").json()["items"]
    assert all(earlier[name] < now[name] for name in now)
    assert now["memory_bytes"] > 50 << 20
    assert api.get("/v1/usage?by=sandbox&by=key&by=project").json()["rows"]
    sbx.stop()
    assert api.get(f"/v1/sandboxes/{sbx.id}/samples").json()["items"] == []
