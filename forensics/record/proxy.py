"""The pass-through. It listens on this machine only, and talks to no host but the upstream."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from yarl import URL

from forensics.config.errors import ForensicsError
from forensics.record.log import Exchange, RequestLog, credentials_in, is_recorded

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 64 * 2**20
_CONNECT_TIMEOUT_S = 30
# These describe one connection. Bodies are unpacked on the way, to be read, so their packing and length go too.
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "proxy-authenticate", "proxy-authorization", "te", "trailer", "transfer-encoding"),
    *("upgrade", "expect", "host", "accept-encoding", "content-encoding", "content-length"),
}


def parse_upstream(text: str) -> URL:
    try:
        url = URL(text.strip())
    except ValueError:
        url = URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise ForensicsError("--upstream is the base URL that the app uses now, such as https://api.openai.com/v1.")
    if url.user or url.password or url.query_string:
        raise ForensicsError("Give --upstream without a key or parameters. Those that the app sends are passed on.")
    return url.with_path(url.raw_path.rstrip("/"), encoded=True)


@asynccontextmanager
async def recording(upstream: URL, log: RequestLog, port: int, warn: Callable[[str], None]) -> AsyncIterator[str]:
    """Serves while it is open, and gives the base URL for the app."""
    if upstream.host in (HOST, "localhost") and upstream.port == port:
        raise ForensicsError(f"The upstream is on port {port} too. Choose another with --port.")
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=_CONNECT_TIMEOUT_S),  # the app has its own patience
        skip_auto_headers=("User-Agent", "Content-Type", "Accept"),
    ) as session:
        app = web.Application(client_max_size=MAX_REQUEST_BYTES)
        app.router.add_route("*", "/{path:.*}", _Proxy(upstream, session, log, warn).handle)
        # A client that leaves cancels its request, so that the provider stops writing too.
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=2)
        await runner.setup()
        try:
            try:
                await web.TCPSite(runner, HOST, port).start()
            except OSError as error:
                raise ForensicsError(f"Cannot listen on port {port}: {error.strerror}. See --port.") from None
            yield f"http://{HOST}:{runner.addresses[0][1]}{upstream.raw_path.rstrip('/')}"
        finally:
            await runner.cleanup()


class _Proxy:
    def __init__(
        self, upstream: URL, session: aiohttp.ClientSession, log: RequestLog, warn: Callable[[str], None]
    ) -> None:
        self._upstream, self._session, self._log, self._warn = upstream, session, log, warn

    async def handle(self, request: web.Request) -> web.StreamResponse:
        # A web page could otherwise reach a local model through a name of its own that resolves to this machine.
        if request.url.host not in (HOST, "localhost"):
            return _error(403, f"forensics record answers only at {HOST} and localhost.")
        if request.headers.get("Upgrade", "").lower() == "websocket":
            return _error(501, "forensics record does not pass WebSockets on. Have the app use HTTP.")
        try:
            body = await request.read()
        except web.HTTPRequestEntityTooLarge:
            return _error(413, f"The request is over forensics record's limit of {MAX_REQUEST_BYTES // 2**20} MiB.")
        exchange = Exchange(request.path, body, credentials_in(request.headers, request.query))
        try:
            return await self._relay(request, exchange)
        except asyncio.CancelledError:
            if request.transport is None or request.transport.is_closing():
                exchange.client_left = True
            else:
                exchange.failure = "The recording was stopped before the reply was complete."
            raise
        finally:
            if is_recorded(request.method, request.path):
                self._write(exchange)

    async def _relay(self, request: web.Request, exchange: Exchange) -> web.StreamResponse:
        response = web.StreamResponse()
        try:
            async with self._session.request(
                request.method,
                self._target(request.rel_url),
                headers=[*_passed_on(request.headers), ("Accept-Encoding", "identity")],
                data=exchange.request or None,
                allow_redirects=False,
            ) as answer:
                exchange.status, exchange.is_stream = answer.status, answer.content_type == "text/event-stream"
                response = web.StreamResponse(status=answer.status, headers=_passed_on(answer.headers))
                await _copy(answer, request, response, exchange)
        except (aiohttp.ClientError, TimeoutError) as error:
            cause = getattr(error, "strerror", None) or type(error).__name__  # its text may hold the URL, and a key
            exchange.failure = f"The connection to {self._upstream.host} failed: {cause}."
            self._warn(exchange.failure)
            if not response.prepared:
                exchange.status = 502
                return _error(502, exchange.failure)
            if request.transport:
                request.transport.close()  # a clean end would pass half a reply off as whole
        return response

    def _target(self, url: URL) -> URL:
        """The app may be pointed at the base URL that was printed, or just at the port, with or without /v1."""
        base, path = self._upstream.raw_path.rstrip("/"), url.raw_path
        if not f"{path}/".startswith(f"{base}/"):
            path = base + (path.removeprefix("/v1") if base.endswith("/v1") and path.startswith("/v1/") else path)
        authority = self._upstream.raw_authority
        return URL.build(
            scheme=self._upstream.scheme,
            authority=authority,
            path=path,
            query_string=url.raw_query_string,
            encoded=True,
        )

    def _write(self, exchange: Exchange) -> None:
        try:
            self._log.write(exchange)
        except OSError as error:  # the app goes on working
            self._warn(f"A request was passed on but not recorded: {error.strerror}. Check the free disk space.")


async def _copy(
    answer: aiohttp.ClientResponse, request: web.Request, response: web.StreamResponse, exchange: Exchange
) -> None:
    is_kept = is_recorded(request.method, request.path)
    try:
        await response.prepare(request)
        async for chunk in answer.content.iter_any():
            if is_kept:
                exchange.response += chunk
            await response.write(chunk)
    except ConnectionResetError:
        if request.transport and not request.transport.is_closing():
            raise aiohttp.ServerDisconnectedError from None
        exchange.client_left = True


def _passed_on(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _NOT_PASSED_ON]


def _error(status: int, message: str) -> web.Response:
    """In the shape that both OpenAI's and Anthropic's clients show."""
    return web.json_response({"type": "error", "error": {"type": "proxy_error", "message": message}}, status=status)
