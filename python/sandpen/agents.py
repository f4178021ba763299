"""`client.agents`, `client.channels` and `client.approvals`."""

from __future__ import annotations

from sandpen._api import agents, approvals, chats
from sandpen._binding import AsyncHandle, Handle, async_streaming, awaitable, blocking, streaming


class Agents(Handle):
    """`client.agents`. Those that take a `group` serve channels too."""

    create = blocking(agents.create)
    list = blocking(agents.list_agents)
    get = blocking(agents.get)
    update = blocking(agents.update)
    delete = blocking(agents.delete)
    add_skill = blocking(agents.add_skill)
    remove_skill = blocking(agents.remove_skill)
    send = blocking(chats.send)
    ask = blocking(chats.ask)
    wait = blocking(chats.wait)
    messages = blocking(chats.messages)
    follow = streaming(chats.follow)
    handoffs = blocking(chats.handoffs)
    conversations = blocking(chats.conversations)
    delete_conversation = blocking(chats.delete_conversation)
    files = blocking(chats.files)
    read_file = blocking(chats.read_file)


class AsyncAgents(AsyncHandle):
    """`client.agents` of an `AsyncClient`."""

    create = awaitable(agents.create)
    list = awaitable(agents.list_agents)
    get = awaitable(agents.get)
    update = awaitable(agents.update)
    delete = awaitable(agents.delete)
    add_skill = awaitable(agents.add_skill)
    remove_skill = awaitable(agents.remove_skill)
    send = awaitable(chats.send)
    ask = awaitable(chats.ask)
    wait = awaitable(chats.wait)
    messages = awaitable(chats.messages)
    follow = async_streaming(chats.follow)
    handoffs = awaitable(chats.handoffs)
    conversations = awaitable(chats.conversations)
    delete_conversation = awaitable(chats.delete_conversation)
    files = awaitable(chats.files)
    read_file = awaitable(chats.read_file)


class Channels(Handle):
    """`client.channels`."""

    create = blocking(agents.create_channel)
    list = blocking(agents.list_channels)
    get = blocking(agents.get_channel)
    update = blocking(agents.update_channel)
    delete = blocking(agents.delete_channel)
    send = blocking(chats.send)
    ask = blocking(chats.ask)
    wait = blocking(chats.wait)
    messages = blocking(chats.messages)
    follow = streaming(chats.follow)


class AsyncChannels(AsyncHandle):
    """`client.channels` of an `AsyncClient`."""

    create = awaitable(agents.create_channel)
    list = awaitable(agents.list_channels)
    get = awaitable(agents.get_channel)
    update = awaitable(agents.update_channel)
    delete = awaitable(agents.delete_channel)
    send = awaitable(chats.send)
    ask = awaitable(chats.ask)
    wait = awaitable(chats.wait)
    messages = awaitable(chats.messages)
    follow = async_streaming(chats.follow)


class Approvals(Handle):
    """`client.approvals`. Deciding needs an approver's key, or an owner's."""

    request = blocking(approvals.request)
    get = blocking(approvals.get)
    list = blocking(approvals.list_approvals)
    wait = blocking(approvals.wait)
    approve = blocking(approvals.approve)
    deny = blocking(approvals.deny)
    withdraw = blocking(approvals.withdraw)


class AsyncApprovals(AsyncHandle):
    """`client.approvals` of an `AsyncClient`."""

    request = awaitable(approvals.request)
    get = awaitable(approvals.get)
    list = awaitable(approvals.list_approvals)
    wait = awaitable(approvals.wait)
    approve = awaitable(approvals.approve)
    deny = awaitable(approvals.deny)
    withdraw = awaitable(approvals.withdraw)
