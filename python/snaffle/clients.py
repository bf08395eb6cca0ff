"""A harness between an SDK's client and its server."""

import atexit
import json
from collections.abc import Iterable
from functools import cache
from os import PathLike, fspath
from typing import Any, TypeVar

from . import _native
from .session import HarnessLike, as_harness

Client = TypeVar("Client")

_harnesses: dict[str, _native.Harness] = {}


@cache
def _proxy(upstream: str, apis: tuple[str, ...], version: str, grants: str, observe: bool, store: Any) -> _native.Proxy:
    """Copies of a client outlive it, so a proxy lasts as long as the process, and like clients share one."""
    proxy = _native.Proxy(upstream, list(apis), _harnesses[version], grants, observe, store)
    atexit.register(proxy.close)
    return proxy


def wrap(
    client: Client,
    harness: HarnessLike = "general",
    *,
    grants: Iterable[str] = (),
    observe: bool = False,
    store: str | PathLike[str] | None = None,
    upstream_api: Iterable[str] | None = None,
) -> Client:
    """A copy of an `openai` or `anthropic` client, sync or async, whose requests pass through `harness`.

    With a `store`, episodes are recorded there. `upstream_api` says what the server speaks, if that is not the
    client's own protocols: `["chat"]` has the others translated.
    """
    sdk: Any = client
    if not hasattr(sdk, "with_options"):
        raise TypeError(f"expected an openai or anthropic client, not {type(client).__name__}")
    is_anthropic = not hasattr(sdk, "chat")
    upstream = str(sdk.base_url).rstrip("/") + ("/v1" if is_anthropic else "")
    apis = tuple(upstream_api or (["messages"] if is_anthropic else ["chat", "responses"]))
    loaded = as_harness(harness)
    _harnesses[loaded.version] = loaded
    folder = None if store is None else fspath(store)
    proxy = _proxy(upstream, apis, loaded.version, json.dumps(sorted(grants)), observe, folder)
    wrapped: Client = sdk.with_options(base_url=proxy.address + ("" if is_anthropic else "/v1"))
    return wrapped
