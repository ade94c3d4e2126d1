"""Who may talk to the service: the token, and the defences against other sites' pages."""

import base64
import binascii
import ipaddress
import os
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fieldcast.data.errors import InputError
from fieldcast.options.live import ServeOptions

TOKEN_VARIABLE = "FIELDCAST_TOKEN"
SHORTEST_TOKEN = 16
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def read_token(options: ServeOptions) -> str | None:
    """Return the token. It is never an argument, which every user of the machine could see."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    if options.token_file:
        try:
            token = Path(options.token_file).read_text("utf-8-sig", errors="replace")
        except OSError as error:  # what was typed may be the token itself
            raise InputError(f"`token_file` cannot be read: {error.strerror}.") from None
    if token is None and not is_loopback(options.host):
        raise InputError(
            f"Others can reach {options.host}, so the service needs a token. Put one in "
            f"{TOKEN_VARIABLE}, or in a file that `token_file` names."
        )
    if token is not None and not (
        len(token := token.strip()) >= SHORTEST_TOKEN and token.isascii()
    ):
        raise InputError(
            f"The token needs {SHORTEST_TOKEN} ASCII characters or more. This makes one: "
            "openssl rand -hex 16"
        )
    return token


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refusal(status: int, problem: str, **headers: str) -> Response:
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return JSONResponse({"error": problem}, status, named)


class Guard:
    """Middleware that refuses a request before its body is read, and adds `HEADERS` to answers."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = self._refusal(scope["method"], Headers(scope=scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, method: str, headers: Headers) -> Response | None:
        if method not in ("GET", "HEAD") and _is_from_another_site(headers):
            return refusal(403, "Another site's page may not post to this service.")
        if self._token:
            if secrets.compare_digest(_offered_token(headers), self._token.encode()):
                return None
            problem = "Send the token as 'Authorization: Bearer TOKEN', or as a browser's password."
            return refusal(401, problem, WWW_Authenticate='Basic realm="fieldcast"')
        # Another site can point its own name at this machine, and would then count as the origin.
        if not is_loopback(_host_of(headers)):
            return refusal(403, "Without a token, the service answers only to localhost.")
        return None


def _is_from_another_site(headers: Headers) -> bool:
    """Go by the two headers that a browser adds to a page's request. Programs send neither."""
    own = [None, *(f"{scheme}://{headers.get('host')}" for scheme in ("http", "https"))]
    site = headers.get("sec-fetch-site", "none")
    return headers.get("origin") not in own or site not in ("none", "same-origin")


def _host_of(headers: Headers) -> str:
    try:
        return urlsplit(f"//{headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _offered_token(headers: Headers) -> bytes:
    """Return the token of any scheme, such as Bearer or Influx's Token, or Basic's password."""
    scheme, _, token = headers.get("authorization", "").encode("latin1").partition(b" ")
    try:
        return base64.b64decode(token).partition(b":")[2] if scheme.lower() == b"basic" else token
    except binascii.Error:
        return b""
