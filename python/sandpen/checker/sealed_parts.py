"""A CrewAI agent's texts, model and tools, as a sealed agent's."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from sandpen.checker.describe_tools import Tools
from sandpen.checker.values import MAX_ITEMS, Object, Vague, leaves, truth
from sandpen.policy import Kind, Location

Note = Callable[[Location, str], None]

PLACEHOLDER = re.compile(r"\{([A-Za-z_][\w-]*)\}")
DEFAULT_MODEL = "gpt-6-luna"
"""CrewAI's."""

_GAP = re.compile(r"\{(\.\.\.|\d*)\}")
_PROVIDERS = {
    "openai": "openai",
    "anthropic": "anthropic",
    "claude": "anthropic",
    "openrouter": "openrouter",
    "ollama": "ollama",
    "ollama_chat": "ollama",
}
_MODEL_CLASSES = {
    "LLM": None,
    "ChatOpenAI": "openai",
    "OpenAI": "openai",
    "OpenAICompletion": "openai",
    "ChatAnthropic": "anthropic",
    "AnthropicCompletion": "anthropic",
    "ChatOllama": "ollama",
    "Ollama": "ollama",
    "OllamaLLM": "ollama",
}
_MODEL_NAMES = ("model", "model_name")
_ADDRESSES = ("base_url", "api_base", "openai_api_base")
_OLLAMA = re.compile(r"http://(localhost|127\.0\.0\.1):11434(/v1)?/?")

_TOOLS = {
    name: sealed
    for sealed, names in {
        "web_search": """BraveSearchTool BraveWebSearchTool BraveNewsSearchTool EXASearchTool
            ExaSearchTool LinkupSearchTool SerpApiGoogleSearchTool SerperDevTool
            SerplyNewsSearchTool SerplyWebSearchTool TavilySearchTool""",
        "http_fetch": """FetchTool FirecrawlScrapeWebsiteTool JinaScrapeWebsiteTool
            ScrapeElementFromWebsiteTool ScrapeWebsiteTool ScrapflyScrapeWebsiteTool
            SeleniumScrapingTool SerperScrapeWebsiteTool SerplyWebpageToMarkdownTool
            TavilyExtractorTool URLReadTool WebsiteSearchTool fetch_tool""",
        "read_file": "FileReadTool",
        "list_dir": "DirectoryReadTool",
        "write_file": "FileWriterTool",
        "sandbox_exec": """CodeInterpreterTool DaytonaExecTool DaytonaPythonTool E2BExecTool
            E2BPythonTool SandboxExecTool SandboxListFilesTool SandboxReadFileTool
            SandboxRunPythonTool SandboxWriteFileTool crew_tools sandbox_tools""",
    }.items()
    for name in names.split()
}


def text_of(part: Object, key: str, inputs: dict[str, str], note: Note) -> str:
    """The field, with those placeholders filled in that can be."""
    given = leaves(part.fields.get(key))
    text = next((each for each in given if isinstance(each, str)), "")
    if not given and key in ("role", "goal", "description"):
        note(part.location, f"the {part.part}'s {key}, which was not found")
    elif given and (len(given) > 1 or not isinstance(given[0], str)):
        outcome = "one of its values was taken" if text else "it was left out"
        note(part.location, f"the {part.part}'s {key} is not one known text, so {outcome}")
    elif isinstance(text, Vague) and (_GAP.search(text) or len(text) >= MAX_ITEMS):
        note(part.location, f"the part of the {part.part}'s {key} that only its code could give")
    first, _, rest = text.partition("\n")
    text = f"{first}\n{textwrap.dedent(rest)}".strip()
    for name in sorted(set(PLACEHOLDER.findall(text)) - set(inputs)):
        note(part.location, f"{{{name}}} has no value. Give one with --input {name}=VALUE")
    text = PLACEHOLDER.sub(lambda found: inputs.get(found[1], found[0]), text)
    return re.sub("[\0\ud800-\udfff]", "\ufffd", text)


def model_of(llm: Any, who: str, where: Location, note: Note) -> dict[str, str]:
    """A model that cannot be carried over becomes the mock, and never another company's."""
    fix = "Choose with --provider and --model"
    given = leaves(llm)
    if not given:
        note(where, f"{who} names no model, so it has openai's {DEFAULT_MODEL}. {fix}")
        return {"provider": "openai", "model": DEFAULT_MODEL, "base_url": ""}
    settings = _settings_of(given[0]) if len(given) == 1 else {}
    names = [settings.pop(each) for each in _MODEL_NAMES if each in settings]
    addresses = leaves([settings.pop(each, None) for each in _ADDRESSES])
    name, address = _constant(names[:1]), _constant(addresses) if addresses else ""
    provider, model = _split(name or "", settings.pop("provider", None), bool(address))
    if not provider or not model or address is None:
        why = f'"{name}"' if name and not provider else "which only its code could give"
        note(where, f"the model of {who}, {why}: it has the mock. {fix}")
        return {"provider": "mock", "model": "", "base_url": ""}
    if any("key" in each for each in settings):
        note(where, f"the model key of {who}. The server's is used, or give --key-secret")
    if left := sorted(each for each in settings if "key" not in each):
        note(where, f"the model settings of {who}: {', '.join(left)}")
    if provider == "ollama" and _OLLAMA.fullmatch(address):
        address = ""
    return {"provider": provider, "model": model, "base_url": address}


def _constant(values: list[Any]) -> str | None:
    return values[0] if len(values) == 1 and type(values[0]) is str else None


def _settings_of(llm: Any) -> dict[str, Any]:
    if isinstance(llm, dict):
        return {str(key): value for key, value in llm.items()}
    if not isinstance(llm, Object):
        return {"model": llm}
    if (kind := llm.origin.rpartition(".")[2]) not in _MODEL_CLASSES:
        return {}
    first = {"model": llm.arguments[0]} if llm.arguments else {}
    return {"provider": _MODEL_CLASSES[kind]} | first | llm.fields


def _split(name: str, provider: Any, has_address: bool) -> tuple[str | None, str]:
    prefix, slash, rest = name.partition("/")
    if provider is not None:
        known = _PROVIDERS.get(provider) if isinstance(provider, str) else None
        return known, rest if slash and prefix == provider else name
    if slash:
        return _PROVIDERS.get(prefix.lower()), rest
    if name.startswith("claude"):
        return "anthropic", name
    return "openai" if has_address or re.match(r"(ft:)?(chat)?gpt|o\d", name) else None, name


def tools_of(holder: Object, who: str, note: Note) -> tuple[list[str], list[str]]:
    """The sealed tools for an agent's or a task's own, and the hosts that those name."""
    tools: list[str] = []
    hosts: list[str] = []
    for value in leaves(holder.fields.get("tools")):
        tool = Tools(lambda *_: None).all(value, holder.location)[0]
        sealed = _TOOLS.get(tool.class_name or "") if tool.kind is not None else None
        where = tool.location or holder.location
        if not sealed:
            note(
                where,
                f"the tool {tool.name} of {who}. Grant a sealed tool or an MCP server instead",
            )
            continue
        tools.append(sealed)
        fields = value.fields if isinstance(value, Object) else {}
        if sealed == "http_fetch":
            hosts += filter(
                None, map(_host, leaves([fields.get(e) for e in ("website_url", "website")]))
            )
        if tool.class_name in ("WebsiteSearchTool", "SeleniumScrapingTool"):
            note(where, f"all that {tool.class_name} of {who} does besides fetching a page's text")
        elif sealed in ("read_file", "list_dir"):
            note(where, f"the files for {tool.class_name} of {who}. Add them as a skill")
        elif (
            tool.kind == Kind.EXECUTES and isinstance(value, Object) and (fields or value.arguments)
        ):
            note(where, f"the sandbox of {who}, with its settings and files. It gets a new one")
    if runs := truth(holder.fields.get("allow_code_execution")):
        tools.append("sandbox_exec")
    elif runs is None:
        note(holder.location, f"allow_code_execution of {who}, which is not known")
    return tools, hosts


def _host(url: Any) -> str | None:
    try:
        parts = urlsplit(url if type(url) is str else "")
        if not re.fullmatch(r"[a-z0-9-]+(\.[a-z0-9-]+)+", parts.hostname or ""):
            return None
        return f"{parts.hostname}:{parts.port}" if parts.port else parts.hostname
    except ValueError:
        return None
