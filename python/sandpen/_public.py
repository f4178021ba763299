"""The names that `sandpen` exports."""

from sandpen._api.network import Connection, NetworkInfo, Rules, Secret
from sandpen._async_transport import AsyncStream
from sandpen._transport import Stream
from sandpen.account import Key, Project, UsageReport, UsageRow
from sandpen.cells import CellError, CellResult, Context, Display
from sandpen.client import AsyncClient, Client
from sandpen.errors import (
    AuthenticationError,
    CapacityError,
    CommandError,
    ConflictError,
    ImageError,
    InvalidRequestError,
    NotFoundError,
    PermissionDeniedError,
    ResourceLimitError,
    SandboxFaultError,
    SandboxStoppedError,
    SandpenError,
    SpendingError,
    TimedOutError,
    UnreachableError,
)
from sandpen.files import AsyncFiles, Files
from sandpen.interpreter import AsyncInterpreter, Interpreter
from sandpen.network import AsyncNetwork, AsyncSecrets, Network, Secrets
from sandpen.previews import AsyncPreviews, Previews
from sandpen.process import AsyncProcess, Process
from sandpen.results import (
    Change,
    Command,
    Entry,
    ExecResult,
    Image,
    IsolationStatus,
    Output,
    Preview,
    SandboxInfo,
    ServerInfo,
    Transfer,
    Usage,
)
from sandpen.sandbox import AsyncSandbox, Sandbox

__all__ = [
    "AsyncClient",
    "AsyncFiles",
    "AsyncInterpreter",
    "AsyncNetwork",
    "AsyncPreviews",
    "AsyncProcess",
    "AsyncSandbox",
    "AsyncSecrets",
    "AsyncStream",
    "AuthenticationError",
    "CapacityError",
    "CellError",
    "CellResult",
    "Change",
    "Client",
    "Command",
    "CommandError",
    "ConflictError",
    "Connection",
    "Context",
    "Display",
    "Entry",
    "ExecResult",
    "Files",
    "Image",
    "ImageError",
    "Interpreter",
    "InvalidRequestError",
    "IsolationStatus",
    "Key",
    "Network",
    "NetworkInfo",
    "NotFoundError",
    "Output",
    "PermissionDeniedError",
    "Preview",
    "Previews",
    "Process",
    "Project",
    "ResourceLimitError",
    "Rules",
    "Sandbox",
    "SandboxFaultError",
    "SandboxInfo",
    "SandboxStoppedError",
    "SandpenError",
    "Secret",
    "Secrets",
    "ServerInfo",
    "SpendingError",
    "Stream",
    "TimedOutError",
    "Transfer",
    "UnreachableError",
    "Usage",
    "UsageReport",
    "UsageRow",
]
