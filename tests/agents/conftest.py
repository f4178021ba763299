"""`desk` is a server inside a private internet, with a scripted model and a search service."""

import json
from contextlib import ExitStack, closing

import pytest

from support.agents import KEYS, Desk
from support.internet import OTHER_PUBLIC, PRIVATE, PUBLIC, Internet
from support.providers import Model
from support.sites import Site

NAMES = {"models.example.org": PUBLIC, "news.example.org": PUBLIC}
NAMES |= {"other.example.net": OTHER_PUBLIC, "inside.example.org": PRIVATE}
ARTICLE = """<html><head><title>Recalls</title><script>var hidden = "<p>";</script></head>
<body><h1>Battery &amp; charger recalls</h1><p>Acme recalls <b>48,000</b>&nbsp;packs.
<a href="/more?a=1&amp;b=2">More</a></p></body></html>"""


class Web(Site):
    def serve_article(self):
        self.reply(ARTICLE.encode(), **{"Content-Type": "text/html; charset=utf-8"})

    def results(self, summary):
        found = {"title": f"On {self.query['q']}", "url": "https://news.example.org/article"}
        return {"results": [{**found, summary: "Acme <strong>recalls</strong> packs"}]}

    def serve_search(self):
        self.reply(json.dumps(self.results("content")).encode())

    def serve_res(self):
        known = self.headers["X-Subscription-Token"] == KEYS["BRAVE_API_KEY"]
        self.reply(json.dumps({"web": self.results("description")}).encode(), 200 if known else 422)


@pytest.fixture(scope="package")
def world(programs):
    with closing(Internet()) as internet:
        internet.names = {name: [address] for name, address in NAMES.items()}
        internet.model = Model()
        tls = internet.authority.context(*NAMES)
        internet.listen(80, Web)
        internet.listen(443, Web, tls=tls)
        internet.listen(8443, internet.model.handler, tls=tls)
        internet.listen(8080, internet.model.handler)
        yield internet


@pytest.fixture
def model(world):
    scripted = world.model
    for record in (scripted.script, scripted.requests, scripted.faults, Site.seen):
        record.clear()
    scripted.release.clear()
    yield scripted
    scripted.release.set()
    assert scripted.faults == []


def _open(stack, world, *, before=None, env=KEYS, **sections):
    base = "https://models.example.org:8443"
    models = {"openai": f"{base}/v1", "anthropic": base, "local": f"http://{PRIVATE}:8080/v1/"}
    sections = {"models": models, "search": {"searxng": f"http://{PRIVATE}"}, **sections}
    server = stack.enter_context(closing(world.server(env=env, **sections)))
    if before:
        before(server)
    return stack.enter_context(closing(Desk(world.host.call(server.start))))


@pytest.fixture(scope="package")
def _desks(world):
    with ExitStack() as stack:
        desks = {}

        def of_kind(kind):
            if kind not in desks:
                desks[kind] = _open(stack, world, agents={"isolation": kind})
            return desks[kind]

        yield of_kind


@pytest.fixture
def desk(_desks, isolation):
    return _desks(isolation)


@pytest.fixture
def new_desk(world, isolation):
    """One with a server of its own. Keywords are sections of its sandpen.conf."""
    with ExitStack() as stack:
        yield lambda agents=(), **more: _open(
            stack, world, agents={"isolation": isolation, **dict(agents)}, **more
        )


@pytest.fixture
def desk_with():
    """`desk_with(desk, **key_settings)` is the same server as a new key sees it."""
    with ExitStack() as stack:
        yield lambda desk, **key: stack.enter_context(closing(Desk(desk.server, desk.key(**key))))
