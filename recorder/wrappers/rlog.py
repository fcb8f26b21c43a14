# SPDX-License-Identifier: Apache-2.0
"""Receipts for tool calls, from `rlog record`.

    @recorded()
    def book_flight(to: str) -> dict: ...
"""

from __future__ import annotations

import asyncio
import atexit
import dataclasses
import decimal
import enum
import functools
import inspect
import json
import logging
import math
import os
import re
import socket
import urllib.parse
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

__all__ = ["RecorderError", "Refused", "recorded"]

Tool = TypeVar("Tool", bound=Callable[..., Any])

# The recorder answers at once, or says every few seconds that a call still waits.
_SILENCE_SECONDS = 30
# Frameworks hand these to a tool beside the model's arguments, and they may hold secrets.
_CONTEXT_TYPES = {"Context", "RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"}
_logger = logging.getLogger("rlog")
_MAX_BYTES = 64 * 1024 * 1024
# The connections that no call is using, by process and address. A forked process must not use its parent's.
_idle: dict[tuple[int, str], list[_Connection]] = {}


class RecorderError(Exception):
    """The tool did not run, because the recorder could not be asked or could not store the call."""


class Refused(RecorderError):
    """The tool did not run, because of the policy or a person. The message is for the model to read."""

    def __init__(self, message: str, decision: str = "deny", hold: str | None = None, rejected: bool = False):
        super().__init__(message)
        self.decision = decision
        self.hold = hold
        self.rejected = rejected


def recorded(
    name: str | None = None,
    *,
    address: str | None = None,
    token: str | None = None,
    server: str | None = None,
    conversation: str | Callable[[], str | None] | None = None,
    omit: Collection[str] = (),
    on_wait: Callable[[str], None] | None = None,
) -> Callable[[Tool], Tool]:
    """Decorates a tool, which then runs only once the recorder has allowed the call and stored its intent.

    name is the function's by default. address is http://HOST:PORT or unix:PATH, by default RLOG_RECORDER
    or else http://127.0.0.1:4318, and token is RLOG_RECORDER_TOKEN by default. omit names parameters that
    are not recorded. on_wait is told every few seconds while the recorder keeps a held call open.
    """
    if callable(name):
        raise TypeError("write @recorded(), with the parentheses")

    def decorate(tool: Tool) -> Tool:
        if inspect.isgeneratorfunction(tool) or inspect.isasyncgenfunction(tool):
            raise TypeError("a generator has no one result to record; wrap a function that returns it whole")
        signature = inspect.signature(tool)

        def prepare(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call:
            message = {
                "tool": name or tool.__name__,
                "args": _arguments(signature.bind(*args, **kwargs), omit),
                "server": server,
                "conversation": conversation() if callable(conversation) else conversation,
                "wait": True,
            }
            return _Call(message, address, token, on_wait)

        @functools.wraps(tool)
        def run(*args: Any, **kwargs: Any) -> Any:
            call = prepare(args, kwargs)
            call.start()
            try:
                result = tool(*args, **kwargs)
            except BaseException as error:
                call.fail(error)
                raise
            if inspect.iscoroutine(result):  # Its work has not begun.
                return call.finish(lambda: result)
            call.end("ok", result)
            return result

        @functools.wraps(tool)
        async def run_async(*args: Any, **kwargs: Any) -> Any:
            call = prepare(args, kwargs)
            try:
                await _in_thread(call.start)
            except asyncio.CancelledError:
                call.cancelled = True
                raise
            return await call.finish(lambda: tool(*args, **kwargs))

        return cast(Tool, run_async if inspect.iscoroutinefunction(tool) else run)

    return decorate


def _arguments(bound: inspect.BoundArguments, omit: Collection[str]) -> dict[str, Any]:
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for key, value in bound.arguments.items():
        if bound.signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
            named = {**value, **named}
        elif key not in ("self", "cls"):
            named[key] = value
    return {k: v for k, v in named.items() if k not in omit and type(v).__name__ not in _CONTEXT_TYPES}


def _plain(value: Any) -> Any:
    """Returns a value as JSON can hold it."""
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if value is None or isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if isinstance(value, (set, frozenset)):  # The same call must read the same, to find its approval.
        return sorted(map(_plain, value), key=repr)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump"):
        return _plain(value.model_dump())
    return str(value)


@functools.cache
def _threads(process: int) -> ThreadPoolExecutor:
    """A held call keeps its thread for minutes, so it must not take one of the event loop's few."""
    return ThreadPoolExecutor(max_workers=1024, thread_name_prefix="rlog")


def _in_thread(function: Callable[..., None], *args: Any) -> asyncio.Future[None]:
    return asyncio.get_running_loop().run_in_executor(_threads(os.getpid()), function, *args)


class _Call:
    def __init__(
        self, message: dict[str, Any], address: str | None, token: str | None, on_wait: Callable[[str], None] | None
    ):
        self.message = message
        self.address = address or os.environ.get("RLOG_RECORDER") or "http://127.0.0.1:4318"
        self.token = (token or os.environ.get("RLOG_RECORDER_TOKEN", "")).strip()
        self.on_wait = on_wait
        self.cancelled = False
        self.id = ""

    def start(self) -> None:
        try:
            answer = self.post("/v1/calls", self.message)
        except Exception as error:
            raise RecorderError(f"rlog: {self.message['tool']} did not run: {error}") from error
        decision = answer.get("decision")
        if decision in ("deny", "hold"):
            raise Refused(f"rlog: {answer['message']}", decision, answer.get("hold"), answer.get("rejected", False))
        if decision != "allow":
            raise RecorderError(f"rlog: {self.message['tool']} did not run: the answer is no recorder's")
        self.id = answer["call_id"]
        if self.cancelled:
            self.end("unknown", None)

    async def finish(self, tool: Callable[[], Any]) -> Any:
        try:
            result = await tool()
        except BaseException as error:
            await asyncio.shield(_in_thread(self.fail, error))
            raise
        await asyncio.shield(_in_thread(self.end, "ok", result))
        return result

    def fail(self, error: BaseException) -> None:
        cut_off = isinstance(error, (TimeoutError, asyncio.TimeoutError)) or not isinstance(error, Exception)
        self.end("unknown" if cut_off else "error", {"error": str(error) or type(error).__name__})

    def end(self, outcome: str, result: Any) -> None:
        # The tool has run, and an error about its receipt would invite the caller to run it again.
        for message in ({"outcome": outcome, "result": result}, {"outcome": outcome}):
            try:
                self.post(f"/v1/calls/{self.id}/result", message)
                return
            except Exception as error:
                if "result" in message:
                    _logger.warning("the result of %s has no receipt: %s", self.message["tool"], error)

    def post(self, path: str, message: dict[str, Any]) -> dict[str, Any]:
        if not re.fullmatch("[!-~]+", self.token):
            raise RecorderError("set RLOG_RECORDER_TOKEN to what .token in the recorder's state directory holds")
        body = json.dumps(_plain(message))
        if len(body) > _MAX_BYTES:
            raise RecorderError("it is larger than the limit of 64 MiB")
        request = (
            f"POST {path} HTTP/1.0\r\nHost: localhost\r\nConnection: keep-alive\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}"
        )
        status, answer = _exchange(self.address, request.encode(), self.waiting)
        if status >= 300 or "detail" in answer:
            raise RecorderError(answer.get("detail", f"the recorder answered {status}"))
        return answer

    def waiting(self, message: str) -> None:
        if self.cancelled:
            raise RecorderError("it was cancelled")
        if self.on_wait:
            self.on_wait(message)


def _exchange(address: str, request: bytes, waiting: Callable[[str], None]) -> tuple[int, dict[str, Any]]:
    kept = _idle.setdefault((os.getpid(), address), [])
    try:
        connection, status = _send(address, request, kept)
    except OSError as error:
        raise RecorderError(f"no recorder at {address} ({error}); start rlog record") from error
    try:
        answer, reusable = connection.read(status, waiting)
    except BaseException:
        connection.close()
        raise
    if reusable:
        kept.append(connection)
    else:
        connection.close()
    return status, answer


def _send(address: str, request: bytes, kept: list[_Connection]) -> tuple[_Connection, int]:
    while True:
        try:
            connection = kept.pop()
        except IndexError:
            connection = _Connection(address)
            return connection, connection.send(request)
        try:
            return connection, connection.send(request)
        except ConnectionError:  # The recorder has closed a connection that was kept.
            continue


class _Connection:
    """Speaks HTTP/1.0, whose answers end at a length or with the connection.

    http.client would cost a call more than its two signatures do.
    """

    def __init__(self, address: str):
        if address.startswith("unix:"):
            self.socket = socket.socket(socket.AF_UNIX)
            try:
                self.socket.connect(address.removeprefix("unix:"))
            except OSError:
                self.socket.close()
                raise
            self.socket.settimeout(_SILENCE_SECONDS)
        else:
            url = urllib.parse.urlsplit(address)
            if url.scheme != "http" or not url.hostname:
                raise RecorderError(f"the address {address} is neither http://HOST:PORT nor unix:PATH")
            self.socket = socket.create_connection((url.hostname, url.port or 80), _SILENCE_SECONDS)
        self.reader = self.socket.makefile("rb")

    def send(self, request: bytes) -> int:
        """Returns the answer's status."""
        try:
            self.socket.sendall(request)
            line = self.reader.readline()
            if not line:
                raise ConnectionResetError("it closed the connection")
            return int(line.split()[1])
        except BaseException:
            self.close()
            raise

    def read(self, status: int, waiting: Callable[[str], None]) -> tuple[dict[str, Any], bool]:
        """Returns the answer's last line, and whether the connection can serve again."""
        left = 0 if status == 204 else math.inf
        while header := self.reader.readline().strip():
            if header.startswith(b"Content-Length:"):
                left = int(header.split(b":")[1])
        answer: dict[str, Any] = {}
        while left > 0 and (line := self.reader.readline()):
            left -= len(line)
            answer = json.loads(line)
            if answer.get("waiting"):
                waiting(answer["message"])
        if left > 0 and (not answer or answer.get("waiting")):
            raise RecorderError("the recorder closed the connection")
        return answer, left == 0

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


@atexit.register
def _close_idle() -> None:
    for kept in _idle.values():
        while kept:
            kept.pop().close()
