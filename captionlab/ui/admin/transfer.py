"""Routes beside Gradio's, whose own uploads and downloads are open to every visitor."""

import shutil
import tempfile
import zipfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

import gradio as gr
from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from captionlab.data.scan import walk
from captionlab.data.store import try_writing
from captionlab.errors import UserError
from captionlab.ui.admin.access import Access
from captionlab.ui.admin.words import in_page_words
from captionlab.ui.admin.workspace import Workspace

MAX_UPLOAD_BYTES = 20_000_000_000

T = TypeVar("T")
Endpoint = Callable[[Workspace, Request], Awaitable[Response]]


def routes(workspace: Workspace, access: Access) -> list[Route]:
    """Each wants `Authorization: Bearer TICKET`, and reads nothing before it has that."""

    def guarded(endpoint: Endpoint) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            if not access.admits(request.headers.get("authorization", "").removeprefix("Bearer ")):
                return JSONResponse({"error": "Sign in to the Admin tab first."}, 401)
            try:
                return await endpoint(workspace, request)
            except (UserError, OSError, ClientDisconnect) as error:
                return JSONResponse({"error": in_page_words(str(error))}, 400)

        return respond

    return [
        Route("/admin/dataset", guarded(_upload), methods=["PUT"]),
        Route("/admin/model", guarded(_import), methods=["PUT"]),
        Route("/admin/model", guarded(_download)),
    ]


async def _upload(workspace: Workspace, request: Request) -> Response:
    return JSONResponse({"dataset": str(await _receive(workspace, request, workspace.add_upload))})


async def _import(workspace: Workspace, request: Request) -> Response:
    return JSONResponse({"model": (await _receive(workspace, request, workspace.add_model)).name})


async def _receive(workspace: Workspace, request: Request, take: Callable[[Path], T]) -> T:
    workspace.uploads.mkdir(parents=True, exist_ok=True)
    room = min(MAX_UPLOAD_BYTES, shutil.disk_usage(workspace.uploads).free // 2)
    size = request.headers.get("content-length", "")
    if not size.isdecimal() or int(size) > room:
        raise UserError(f"A zip must state its size, and be under {room / 1e9:.1f} GB here.")
    name = "".join(
        c if c.isalnum() else "-" for c in Path(request.query_params.get("name", "")).stem
    )
    try_writing(workspace.uploads)
    with tempfile.TemporaryDirectory(prefix=".upload-", dir=workspace.uploads) as folder:
        archive = Path(folder, f"{name[:50] or 'upload'}.zip")
        with archive.open("wb") as file:
            async for chunk in request.stream():
                file.write(chunk)
        return await run_in_threadpool(take, archive)


async def _download(workspace: Workspace, request: Request) -> Response:
    job = workspace.job(request.query_params.get("run"))
    checkpoint, step = job.checkpoint(request.query_params.get("shown"))
    scratch = tempfile.TemporaryDirectory()
    archive = Path(scratch.name, "model.zip")

    def pack() -> None:
        with zipfile.ZipFile(archive, "w") as zipped:
            for path in walk(checkpoint):
                if path.resolve().is_relative_to(job.folder.resolve()):
                    zipped.write(path, job.name / path.relative_to(checkpoint))

    await run_in_threadpool(pack)
    cleanup = BackgroundTask(scratch.cleanup)
    return FileResponse(
        archive, headers={"X-Step": str(step)}, filename=f"{job.name}.zip", background=cleanup
    )


def zip_picker(label: str, route: str, elem_id: str) -> gr.HTML:
    """A button that sends a zip to `/admin/ROUTE`. Its `submit` event brings what it became."""
    html = f'<label>{label}<input type="file" accept=".zip" data-route="{route}"></label>'
    return gr.HTML(
        "",
        html_template=f'{html}<output role="status"></output>',
        js_on_load=Path(__file__).with_name("upload.js").read_text("utf-8"),
        elem_id=elem_id,
        elem_classes="zip-picker",
    )
