"""The explorer's HTTP side, under /explorer. A fault comes back as `{"error": one line}`."""

import asyncio
import json
import tempfile
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from captionlab.data.photos import MAX_BYTES, load_photo, require_light
from captionlab.data.textfile import json_values, read_text
from captionlab.errors import UserError
from captionlab.ui.assets import bundle
from captionlab.ui.explore.service import Answer, Explorer, NotFound
from captionlab.ui.gate import Superseded
from captionlab.ui.gif import render_gif
from captionlab.ui.inquiry import Ask
from captionlab.ui.lesson import lesson_html
from captionlab.ui.notebook import player_page
from captionlab.ui.photos import Expired
from captionlab.ui.recording import read_recording

ASK_BYTES, RECORDING_BYTES = 100_000, 20_000_000
MOST_WAITING = 100

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Response]]


class Busy(UserError):
    """The line at the gate is full."""


class Routes:
    def __init__(self, explorer: Explorer) -> None:
        self.explorer, self.shared = explorer, explorer.shared
        self._waiters = CapacityLimiter(2 * MOST_WAITING)
        # Every thread that calls torch keeps a thread pool and a heap of its own. Long requests
        # have one thread between them, since they keep it while they give way.
        self._workers = {long: ThreadPoolExecutor(1, "explorer") for long in (False, True)}

    def all(self) -> list[Route]:
        posts: dict[str, Handler] = {"upload": self.upload, "open": self.reopen}
        posts |= {"gif": self.gif, "html": self.html, "lesson": self.lesson}
        posts |= {name: partial(self.act, name) for name in self.explorer.actions}
        return [
            Route("/explorer/explorer.js", self.script),
            Route("/explorer/start", self.start),
            *(Route(f"/explorer/{k}", _answering(v), methods=["POST"]) for k, v in posts.items()),
        ]

    def warm_up(self) -> None:
        """Load the models and caption the first example, so that no visitor waits for either."""
        # Loading is done there too: with a second pool of threads, OpenMP's would sleep between
        # the denoiser's many small operations.
        first = Ask(scene=True)
        self._workers[False].submit(lambda: self.explorer.run(self.shared.inquiry(first))).result()

    def script(self, request: Request) -> Response:
        headers = {"Cache-Control": "no-cache"}
        return Response(bundle("explorer/main.js"), headers=headers, media_type="text/javascript")

    async def start(self, request: Request) -> Response:
        return JSONResponse(self.explorer.start())

    async def act(self, action: str, request: Request) -> Response:
        ask = Ask.parse(await _json(request, ASK_BYTES))
        inquiry = await to_thread.run_sync(self.shared.inquiry, ask, limiter=self._waiters)
        work = partial(self.explorer.actions[action], inquiry)
        answer = await self._in_turn(request, work, ask.channel, ask.number, inquiry.is_long)
        return JSONResponse(answer)

    async def upload(self, request: Request) -> Response:
        def add(path: Path, name: str, replaces: str) -> Answer:
            photo = self.shared.photos.add(load_photo(path), name, replaces)
            self.shared.model_for(photo)  # It is found now, on the thread that runs the networks.
            return {"photo": photo.id}

        return await self._take_file(request, MAX_BYTES, add, check=require_light)

    async def reopen(self, request: Request) -> Response:
        def read(path: Path, name: str, replaces: str) -> Answer:
            return self.explorer.reopen(read_recording(_read_json(path), path.name), replaces)

        return await self._take_file(request, RECORDING_BYTES, read)

    async def gif(self, request: Request) -> Response:
        stored = await _json(request, RECORDING_BYTES)
        made = await self._in_turn(request, lambda: render_gif(read_recording(stored, "The run")))
        return Response(made, media_type="image/gif")

    async def html(self, request: Request) -> Response:
        stored = await _json(request, RECORDING_BYTES)
        made = await self._in_turn(
            request, lambda: player_page(read_recording(stored, "The run").model_dump())
        )
        return HTMLResponse(made, headers={"Content-Disposition": "attachment"})

    async def lesson(self, request: Request) -> Response:
        return HTMLResponse(await self._in_turn(request, lesson_html))

    async def _take_file(
        self,
        request: Request,
        limit: int,
        use: Callable[[Path, str, str], Answer],
        check: Callable[[Path], object] = lambda path: None,
    ) -> Response:
        """The body is a file, on disk only until it is read. `check` does not wait in line."""
        name = " ".join(request.query_params.get("name", "").split())[:200] or "The file"
        replaces = request.headers.get("x-replaces", "")
        with tempfile.TemporaryDirectory(prefix="captionlab-") as folder:
            path = Path(folder) / "upload.bin"
            with path.open("wb") as file:
                async for chunk in _body(request, limit, name):
                    file.write(chunk)
            try:
                await to_thread.run_sync(check, path, limiter=self._waiters)
                return JSONResponse(
                    await self._in_turn(request, partial(use, path, name, replaces))
                )
            except UserError as error:
                message = str(error).replace(str(path), path.name).replace(path.name, name)
                raise type(error)(message) from None

    async def _in_turn(
        self,
        request: Request,
        work: Callable[[], T],
        channel: Any = None,
        number: int = 0,
        long: bool = False,
    ) -> T:
        """The request's body must have been read. If its client leaves, the work is dropped."""
        gate, left = self.shared.gate, threading.Event()
        if gate.waiting >= MOST_WAITING:
            raise Busy("The server is busy. Try again in a moment.")

        def wait_and_work() -> T:
            with gate.request(channel, number, long, left):
                return self._workers[long].submit(copy_context().run, work).result()

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            left.set()

        watching = asyncio.create_task(watch())
        try:
            return await to_thread.run_sync(wait_and_work, limiter=self._waiters)
        finally:
            watching.cancel()


def _answering(handler: Handler) -> Handler:
    async def answer(request: Request) -> Response:
        try:
            return await handler(request)
        except (Superseded, ClientDisconnect):
            return Response(status_code=204)
        except UserError as error:
            status = {Expired: 410, NotFound: 422, Busy: 503}.get(type(error), 400)
            # ASCII escapes let even half a surrogate pair in a typed word travel back.
            return Response(json.dumps({"error": str(error)}), status, None, "application/json")

    return answer


async def _body(request: Request, limit: int, name: str) -> AsyncIterator[bytes]:
    refusal = UserError(f"{name} is over the limit of {limit / 1e6:g} MB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > limit:
            raise refusal
        yield chunk


async def _json(request: Request, limit: int) -> dict[str, Any]:
    body = b"".join([chunk async for chunk in _body(request, limit, "The request")])
    try:
        if isinstance(value := json.loads(body), dict):
            return value
    except (ValueError, RecursionError):
        pass
    raise UserError("The request should be a JSON object.")


def _read_json(path: Path) -> Any:
    """The one value in a JSON file."""
    values = json_values(read_text(path), path)
    if len(values) != 1:
        raise UserError(f"{path} is not valid JSON: it holds {len(values):,} values, not one.")
    return values[0]
