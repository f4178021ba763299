"""The routes as the C tables declare them, and a client that holds answers to the document."""

import re
from typing import NamedTuple

import httpx
import jsonschema
import yaml

from support.server import REPOSITORY

DOCUMENT = yaml.safe_load((REPOSITORY / "docs/openapi.yaml").read_text())
ROW = re.compile(r'\{\s*"(GET|PUT|POST|PATCH|DELETE)",\s*"(/v1/[^"]*)",([^{}]*)\}')


class Route(NamedTuple):
    method: str
    path: str
    parameters: frozenset


def permissions():
    """Every row of every route table, with the permission that it needs, or None."""
    found = {}
    for source in sorted((REPOSITORY / "src/api").glob("*_routes.c")):
        for method, path, rest in ROW.findall(source.read_text()):
            parameters = " ".join(re.findall(r'"([^"]*)"', rest)).split()
            needs = re.search(r"PERMISSION_(\w+)", rest)
            found[Route(method, path, frozenset(parameters))] = needs and needs[1]
    return found


def routes():
    """Every row of every route table."""
    return list(permissions())


def resolve(node):
    """`node` with what its `$ref` names merged in."""
    if "$ref" not in node:
        return node
    target = DOCUMENT
    for part in node["$ref"].split("/")[1:]:
        target = target[part]
    target = resolve(target)
    merged = {**target, **{key: value for key, value in node.items() if key != "$ref"}}
    if "properties" in target:
        merged["properties"] = {**target["properties"], **node.get("properties", {})}
    return merged


def _check_described(value, schema, where):
    """Schemas leave room for later fields, so this finds those that the document has missed."""
    schema = resolve(schema)
    if isinstance(value, list) and "items" in schema:
        for item in value:
            _check_described(item, schema["items"], where)
    elif isinstance(value, dict) and "properties" in schema:
        for name, item in value.items():
            assert name in schema["properties"], f"{where}: {name} is not documented"
            _check_described(item, schema["properties"][name], f"{where}: {name}")


def _check(response):
    request = response.request
    path = request.url.raw_path.decode().partition("?")[0]
    for template, item in DOCUMENT["paths"].items():
        operation = item.get(request.method.lower())
        if not operation or not re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", template), path):
            continue
        status = str(response.status_code) if response.is_success else "default"
        content = resolve(operation["responses"][status]).get("content", {None: {}})
        schema = content[response.headers.get("Content-Type")].get("schema")
        if schema:
            response.read()
            whole = {**schema, "components": DOCUMENT["components"]}
            jsonschema.Draft202012Validator(whole).validate(response.json())
            _check_described(response.json(), schema, template)


def connect(server, key=None):
    """An httpx client for `server` that fails on any answer which the document does not allow."""
    key, local = key or server.api_key, server.url.startswith("unix:")
    return httpx.Client(
        base_url="http://localhost" if local else server.url,
        transport=httpx.HTTPTransport(uds=server.url.removeprefix("unix:") if local else None),
        headers={"Authorization": f"Bearer {key}"} if key else {},
        event_hooks={"response": [_check]},
        timeout=120,
        trust_env=False,
    )


def code_of(response):
    return response.json()["error"]["code"]
