"""Runs one statement on a Trino coordinator, within its row, size and time limits."""

import contextlib
import json
import math
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from trino import constants
from trino.client import ClientSession, TrinoRequest
from urllib3 import BaseHTTPResponse

from tacit.config.toolkits import TrinoInstance
from tacit.connectors.engine import Progress, QueryError, QueryRequest, QueryResult, ResultColumn
from tacit.connectors.http import BUSY_STATUSES, retry_after
from tacit.connectors.trino_http import TrinoHttp
from tacit.errors import TacitError, Unavailable

_CLEANUP_SECONDS = 5
# How long to keep asking a busy or absent coordinator. A running query is worth more patience than one not yet begun.
_PATIENCE_SECONDS = {"POST": 10, "GET": 120}
_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 2
_TRANSACTIONS_TRIED = 3
_SENDS_PER_TRANSACTION = 6


class TrinoClient:
    """The `trino` package supplies the headers. Its cursor is not used: that can't bound a query's time,
    drops the id of a read-only transaction, and waits for pages beyond the row limit.
    """

    def __init__(self, config: TrinoInstance) -> None:
        self._config = config
        port = config.port or (443 if config.ssl else 8080)
        self.address = f"{'https' if config.ssl else 'http'}://{config.host}:{port}"
        self.http = TrinoHttp(config, self.address)
        self._cleanup = ThreadPoolExecutor(max_workers=16, thread_name_prefix="tacit-trino")
        self._headers = self._session_headers(port)

    def run(self, request: QueryRequest) -> QueryResult:
        headers, deadline = self._headers_for(request), time.monotonic() + request.timeout_seconds
        if request.enforce_read_only:
            return self._run_read_only(request, headers, deadline)
        return _Run(self, request, headers, deadline).result()

    def stream(self, request: QueryRequest) -> Generator[QueryResult, None, None]:
        return _Run(self, request, self._headers_for(request), time.monotonic() + request.timeout_seconds).batches()

    def close(self) -> None:
        self._cleanup.shutdown()
        self.http.close()

    def _headers_for(self, request: QueryRequest) -> dict[str, str]:
        headers = {**self._headers, constants.HEADER_USER: _header_value(request.user or self._config.user)}
        if request.trace_id:
            headers["X-Trino-Trace-Token"] = request.trace_id
            tags = [*self._config.client_tags, f"audit:{request.trace_id}"]
            headers[constants.HEADER_CLIENT_TAGS] = _header_value(",".join(tags))
        return headers

    def _run_read_only(self, request: QueryRequest, headers: dict[str, str], deadline: float) -> QueryResult:
        """A gateway routes each statement anew, whatever its transaction. A cluster that does not know the
        transaction runs nothing, so the statement is sent again, and in a new transaction if routing has moved on.
        """
        for _ in range(_TRANSACTIONS_TRIED):
            with self._read_only_transaction(request, headers, deadline) as in_transaction:
                for _ in range(_SENDS_PER_TRANSACTION):
                    try:
                        return _Run(self, request, in_transaction, deadline).result()
                    except QueryError as error:
                        if error.name != "UNKNOWN_TRANSACTION":
                            raise
        raise Unavailable(
            "This statement needs a read-only transaction, and the gateway kept sending it to another cluster.",
            hint="Write it in plainer SQL, or have static_headers name a routing group of one cluster.",
        )

    @contextlib.contextmanager
    def _read_only_transaction(
        self, request: QueryRequest, headers: dict[str, str], deadline: float
    ) -> Iterator[dict[str, str]]:
        opening = replace(request, sql="START TRANSACTION READ ONLY", on_progress=None)
        start = _Run(self, opening, {**headers, constants.HEADER_TRANSACTION: "NONE"}, deadline)
        start.result()
        if not start.transaction_id:
            raise QueryError(
                "This statement could not be checked as a read, and Trino opened no read-only transaction for it.",
                name="READ_ONLY_VIOLATION",
            )
        joined = {**headers, constants.HEADER_TRANSACTION: start.transaction_id}
        try:
            yield joined
        finally:
            self.later(partial(self._roll_back, joined))

    def _roll_back(self, headers: dict[str, str]) -> None:
        with contextlib.suppress(QueryError, Unavailable):
            _Run(self, QueryRequest("ROLLBACK"), headers, time.monotonic() + _CLEANUP_SECONDS).result()

    def abort(self, url: str, headers: dict[str, str]) -> None:
        with contextlib.suppress(OSError, Unavailable):
            self.http.send("DELETE", url, headers, None, _CLEANUP_SECONDS)

    def later(self, work: Callable[[], object]) -> None:
        try:
            self._cleanup.submit(work)
        except RuntimeError:
            # The connection was replaced or closed while this query ran.
            work()

    def _session_headers(self, port: int) -> dict[str, str]:
        config = self._config
        session = ClientSession(
            user=config.user,
            catalog=config.catalog,
            schema=config.schema_,
            source="tacit",
            timezone=config.time_zone,
            roles=config.roles,
            properties=config.session_properties,
            client_tags=config.client_tags,
        )
        headers = TrinoRequest(config.host, port, session).http_headers
        # Without this header the rows come inline, never as segments to fetch from elsewhere.
        headers.pop(constants.HEADER_ENCODING, None)
        headers[constants.HEADER_CONTENT_TYPE] = constants.CONTENT_TYPE_TEXT_UTF8
        for name in config.static_headers:
            headers.pop(name, None)
        return {name: _header_value(value) for name, value in headers.items() if value}


def _header_value(text: str) -> str:
    return text.encode().decode("latin-1")


class _Run:
    def __init__(self, client: TrinoClient, request: QueryRequest, headers: dict[str, str], deadline: float) -> None:
        self._client = client
        self._request = request
        self._headers = headers
        self._deadline = deadline
        self._next_url: str | None = None
        self._cancelled = threading.Event()
        self._bytes = 0
        self.transaction_id: str | None = None

    def result(self) -> QueryResult:
        with self._abortable():
            return self._collect()

    def batches(self) -> Generator[QueryResult, None, None]:
        with self._abortable():
            page, columns = self._first_page(), list[ResultColumn]()
            while True:
                columns = columns or _result_columns(page.get("columns") or [])
                if page.get("data") or not self._next_url:
                    yield QueryResult(columns, page.get("data") or [])
                if not self._next_url:
                    return
                page = self._page("GET", self._next_url)

    @contextlib.contextmanager
    def _abortable(self) -> Iterator[None]:
        cancellation = self._request.cancellation
        with cancellation.on_cancel(self._cancel) if cancellation else contextlib.nullcontext():
            try:
                yield
            except BaseException:
                if self._next_url:
                    self._client.abort(self._next_url, self._headers)
                raise

    def _cancel(self) -> None:
        self._cancelled.set()
        if url := self._next_url:
            self._client.later(partial(self._client.abort, url, self._headers))

    def _collect(self) -> QueryResult:
        request = self._request
        rows: list[list[Any]] = []
        columns: list[dict[str, Any]] = []
        page = self._first_page()
        finished = False
        while True:
            columns = page.get("columns") or columns
            more = page.get("data") or []
            too_large = bool(more and rows and request.max_bytes and self._bytes > request.max_bytes)
            rows += more
            truncated = too_large or len(rows) > request.max_rows
            # Once a query has finished, an empty page means that only its final statistics are still to come.
            is_whole = (finished and not more) or (bool(more) and len(rows) == request.own_limit)
            if truncated or is_whole or not self._next_url:
                break
            finished = page["stats"].get("state") == "FINISHED"
            page = self._page("GET", self._next_url)
        if truncated:
            self._cancel()
        elif self._next_url:
            self._client.later(self._drain)
        return QueryResult(
            _result_columns(columns),
            rows[: min(request.max_rows, len(rows) - too_large)],
            truncated,
            page.get("updateType"),
            page.get("updateCount"),
        )

    def _drain(self) -> None:
        """Takes the last, empty pages of a query whose rows have all come, so that Trino logs it as finished."""
        self._request = replace(self._request, on_progress=None)
        self._deadline = time.monotonic() + _CLEANUP_SECONDS
        with contextlib.suppress(QueryError, Unavailable):
            while self._next_url:
                self._page("GET", self._next_url)
        if self._next_url:
            self._client.abort(self._next_url, self._headers)

    def _first_page(self) -> dict[str, Any]:
        return self._page("POST", self._client.address + constants.URL_STATEMENT_PATH, self._request.sql.encode())

    def _page(self, method: str, url: str, body: bytes | None = None) -> dict[str, Any]:
        response = self._exchange(method, url, body)
        try:
            page: dict[str, Any] = json.loads(response.data)
            stats = page["stats"]
        except (ValueError, KeyError, TypeError):
            raise Unavailable(
                f"{self._client.address} did not answer as Trino does.", hint="Check host, port and ssl."
            ) from None
        self._bytes += len(response.data)
        self._next_url = page.get("nextUri")
        self.transaction_id = response.headers.get(constants.HEADER_STARTED_TRANSACTION, self.transaction_id)
        if error := page.get("error"):
            self._check_cancelled()
            raise QueryError(error.get("message") or error["errorName"], name=error["errorName"])
        if self._request.on_progress and self._next_url and stats.get("elapsedTimeMillis", 0) >= 500:
            self._request.on_progress(Progress(stats["completedSplits"], stats["totalSplits"], stats["state"]))
        return page

    def _exchange(self, method: str, url: str, body: bytes | None) -> BaseHTTPResponse:
        """Any request may be repeated: Trino resends a page, and starts a statement only once a page is asked for."""
        give_up, pause = math.inf, _FIRST_PAUSE_SECONDS
        while True:
            try:
                response = self._client.http.send(method, url, self._headers, body, self._time_left())
            except OSError as error:
                self._time_left()
                failure, wait = _unreachable(self._client.address, error), pause
                # A wrong address should be reported at once. One more try covers a connection that had gone stale.
                if method == "POST" and pause > _FIRST_PAUSE_SECONDS:
                    raise failure from None
            else:
                # A gateway under load may give an empty page.
                if response.status == 200 and (response.data or method == "POST"):
                    return response
                self._time_left()
                failure = _refused(self._client.address, response)
                if response.status not in (200, *BUSY_STATUSES):
                    raise failure
                wait = max(pause, retry_after(response.headers.get("Retry-After"), default=0))
            give_up = min(give_up, time.monotonic() + _PATIENCE_SECONDS[method])
            if time.monotonic() >= give_up or wait >= self._time_left():
                raise failure
            self._cancelled.wait(wait)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise QueryError("The query was cancelled by the client.", name="USER_CANCELED")

    def _time_left(self) -> float:
        self._check_cancelled()
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise QueryError(
                f"The query timed out after {self._request.timeout_seconds:g} s and was stopped.",
                name="EXCEEDED_TIME_LIMIT",
            )
        return left


def _result_columns(columns: list[dict[str, Any]]) -> list[ResultColumn]:
    return [ResultColumn(column["name"], column["type"]) for column in columns]


def _unreachable(address: str, error: OSError) -> TacitError:
    if isinstance(error, ssl.SSLError):
        return Unavailable(
            f"No TLS connection could be made to Trino at {address}.",
            hint="Check that the port speaks HTTPS, and set ca_file if its certificate is from a private authority.",
        )
    return Unavailable(f"Trino at {address} can't be reached.", hint="Check that it is running, and host and port.")


def _refused(address: str, response: BaseHTTPResponse) -> TacitError:
    status = response.status
    is_text = "text/plain" in response.headers.get("Content-Type", "")
    reason = " ".join(response.data.decode(errors="replace").split())[:200] if is_text else ""
    if status == 403:
        return QueryError(f"Trino denied access. {reason}".strip(), name="PERMISSION_DENIED")
    if status == 401:
        return Unavailable(
            f"Trino at {address} did not accept this connection's credentials. {reason}".strip(),
            hint="Check user and password, the token, or client_cert_file. Trino takes them only with ssl: true.",
        )
    return Unavailable(f"Trino at {address} answered HTTP {status}. {reason}".strip(), hint="Try again shortly.")
