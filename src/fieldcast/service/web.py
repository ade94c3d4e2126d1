"""The HTTP interface. Whatever may take long is done in a thread, so that answers stay quick."""

import asyncio
import time
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from fieldcast.data.variables import is_wanted
from fieldcast.data.wording import counted
from fieldcast.io.live.output import ForecastTable
from fieldcast.options.declare import with_flags
from fieldcast.service import live_page
from fieldcast.service.database import Unavailable
from fieldcast.service.guard import Guard, refusal
from fieldcast.service.intake import MOST_WAITING_BYTES
from fieldcast.service.messages import MOST_BYTES, Message
from fieldcast.service.metrics import METRICS_TYPE, metrics_text
from fieldcast.service.parts import Parts

BODY_SECONDS = 120
LONGEST_WAIT = 60
LONGEST_KEY = 200
ROWS_WITHOUT_THREAD = 500
MOST_ALERTS = 100_000


def make_app(parts: Parts, token: str | None) -> ASGIApp:
    web = _Web(parts)
    routes = [
        Route("/readings", web.readings, methods=["POST"]),
        Route("/forecast", web.forecast),
        Route("/alerts", web.alerts),
        Route("/health", web.health),
        Route("/metrics", web.metrics),
        *live_page.routes(parts),
    ]
    handlers: Any = {HTTPException: _refuse, Unavailable: _refuse_for_now}
    return Guard(Starlette(routes=routes, exception_handlers=handlers), token)


class _Web:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._arriving = 0
        """The bytes of the bodies that are being received."""

    async def readings(self, request: Request) -> Response:
        _check_parameters(request, "station", "variable")
        key = request.headers.get("idempotency-key")
        if key and len(key) > LONGEST_KEY:
            raise HTTPException(400, f"An Idempotency-Key may have {LONGEST_KEY} characters.")
        self._check_load()
        message = Message(
            await self._body(request),
            request.query_params.get("station"),
            request.query_params.get("variable"),
            key=key and f"http {key}",
            may_be_repeat=True,
        )
        self._check_load()
        parsed = await asyncio.wrap_future(self._parts.intake.submit(message))
        if parsed.problems:
            raise HTTPException(400, " ".join([*parsed.problems, "Nothing was stored."]))
        repeats = len(parsed.readings) - parsed.stored
        unusable = [
            f"Forecasts leave out {counted(count - repeats, 'stored reading')} or more, as {why}."
            for why, count in parsed.unusable.items()
            if count > repeats  # a repeat of an old reading is late too
        ]
        notes = [*map(with_flags, parsed.notes + unusable), *self._parts.log.problems.values()]
        return JSONResponse({"stored": parsed.stored, "repeats": repeats, "notes": notes})

    async def forecast(self, request: Request) -> Response:
        _check_parameters(request, "station", "variable", "wait")
        learner = self._parts.learner
        seconds = _number(request, "wait", 0 if learner.view else LONGEST_WAIT, LONGEST_WAIT)
        stored, end = self._parts.intake.last_id, time.monotonic() + seconds
        while learner.published_id < stored and not learner.has_failed and time.monotonic() < end:
            await asyncio.sleep(0.01)
        problem = self._parts.log.problems.get("forecaster")
        if learner.has_failed or not (view := learner.view):
            if problem or learner.published_id < stored:
                raise Unavailable(problem or "The stored readings are still being learned.")
            return JSONResponse([])
        table = _chosen(view.table, *map(request.query_params.getlist, ("station", "variable")))
        if len(table) <= ROWS_WITHOUT_THREAD:
            return JSONResponse(table.records())
        return StreamingResponse(_json_array(table), media_type="application/json")

    def alerts(self, request: Request) -> Response:
        _check_parameters(request, "state", "limit")
        if (state := request.query_params.get("state", "open")) not in ("open", "cleared", "all"):
            raise HTTPException(400, "'state' must be open, cleared or all.")
        count = int(_number(request, "limit", MOST_ALERTS, MOST_ALERTS))
        return JSONResponse(self._parts.learner.alerts.listed(state, count))

    def health(self, _: Request) -> Response:
        health = self._parts.health()
        return JSONResponse(health, 503 if health["problems"] else 200)

    def metrics(self, _: Request) -> Response:
        return Response(metrics_text(self._parts), media_type=METRICS_TYPE)

    def _check_load(self) -> None:
        if self._parts.is_overloaded() or self._arriving > MOST_WAITING_BYTES:
            problem = "Readings are coming faster than they can be learned. Send these again soon."
            raise HTTPException(429, problem, {"Retry-After": "1"})

    async def _body(self, request: Request) -> bytes:
        too_large = HTTPException(
            413, f"A request may have {MOST_BYTES:,} bytes. Send it in parts."
        )
        if int(request.headers.get("content-length", 0)) > MOST_BYTES:
            raise too_large
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.stream():
                    body += chunk
                    self._arriving += len(chunk)
                    if len(body) > MOST_BYTES:
                        raise too_large
                    if self._arriving > MOST_WAITING_BYTES:
                        self._check_load()
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"The body did not come in {BODY_SECONDS} seconds.") from None
        finally:
            self._arriving -= len(body)
        content = _unpacked(bytes(body), request.headers.get("content-encoding", "identity"))
        if len(content) > MOST_BYTES:
            raise too_large
        return content


def _unpacked(body: bytes, encoding: str) -> bytes:
    """Return the content, or a little more than `MOST_BYTES` of it."""
    if encoding.lower() == "identity":
        return body
    if encoding.lower() != "gzip":
        raise HTTPException(415, "The Content-Encoding must be gzip, or none.")
    unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
    try:
        content = unpacker.decompress(body, MOST_BYTES + 1)
        if len(content) > MOST_BYTES or (unpacker.eof and not unpacker.unused_data):
            return content
    except zlib.error:
        pass
    raise HTTPException(400, "The body is not one whole gzip stream.")


def _chosen(table: ForecastTable, stations: list[str], variables: list[str]) -> ForecastTable:
    """Return the rows of some stations and variables. An empty list picks all."""
    if stations:
        names = table.stations.texts
        if unknown := [each for each in stations if each not in names]:
            raise HTTPException(404, f"There is no forecast for the station '{unknown[0]}'.")
        table = table[np.isin(table.stations.codes, list(map(names.index, stations)))]
    if variables:
        names = table.variables.texts
        for given in variables:
            if not any(is_wanted(name, [given]) for name in names):
                raise HTTPException(404, f"There is no forecast of the variable '{given}'.")
        table = table[
            np.array([is_wanted(name, variables) for name in names])[table.variables.codes]
        ]
    return table


def _json_array(table: ForecastTable) -> Iterator[bytes]:
    for at, lines in enumerate(table.json_lines(ending=",")):
        yield (b"," if at else b"[") + lines[:-1]
    yield b"]"


def _check_parameters(request: Request, *known: str) -> None:
    if unknown := set(request.query_params) - set(known):
        raise HTTPException(400, f"'{min(unknown)}' is not a parameter. Use: {', '.join(known)}.")


def _number(request: Request, name: str, default: float, most: float) -> float:
    try:
        if 0 <= (number := float(request.query_params.get(name, default))) <= most:
            return number
    except ValueError:
        pass
    raise HTTPException(400, f"'{name}' must be a number from 0 to {most:,}.")


async def _refuse(_: Request, error: HTTPException) -> Response:
    return refusal(error.status_code, with_flags(error.detail), **(error.headers or {}))


async def _refuse_for_now(_: Request, error: Unavailable) -> Response:
    return refusal(503, str(error), Retry_After="1")
