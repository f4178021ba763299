"""`client.keys` and `client.projects`."""

from __future__ import annotations

from sandpen._api import account
from sandpen._binding import AsyncHandle, Handle, awaitable, blocking


class Keys(Handle):
    """`client.keys`. All but `me` need an owner's key."""

    create = blocking(account.create_key)
    list = blocking(account.list_keys)
    get = blocking(account.get_key)
    me = blocking(account.own_key)
    update = blocking(account.update_key)
    revoke = blocking(account.revoke_key)
    approve = blocking(account.approve_login)
    deny = blocking(account.deny_login)


class AsyncKeys(AsyncHandle):
    """`client.keys` of an `AsyncClient`."""

    create = awaitable(account.create_key)
    list = awaitable(account.list_keys)
    get = awaitable(account.get_key)
    me = awaitable(account.own_key)
    update = awaitable(account.update_key)
    revoke = awaitable(account.revoke_key)
    approve = awaitable(account.approve_login)
    deny = awaitable(account.deny_login)


class Projects(Handle):
    """`client.projects`."""

    list = blocking(account.list_projects)
    set = blocking(account.set_project)


class AsyncProjects(AsyncHandle):
    """`client.projects` of an `AsyncClient`."""

    list = awaitable(account.list_projects)
    set = awaitable(account.set_project)
