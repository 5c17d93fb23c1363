"""The web server: the page, and an API through which a browser can only add to the record it holds the key of."""

import mimetypes
import socket
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from racefit.errors import InputError
from racefit.tracking.limits import RateLimit
from racefit.tracking.records import Enrolment, Record, TrialResult
from racefit.tracking.settings import LABEL_PATTERN, LABEL_RULE, Settings
from racefit.tracking.store import KEY_BYTES, OutOfStep, Store, StudyFull

PAGE = Path(__file__).parent / "page"
MAX_BODY_BYTES = 64 * 1024
# A burst lets a browser send a whole experiment that was done offline.
RECORD_BURST, RECORD_RATE = 200, 2
# All requests without a known key share this, so a flood of them cannot stop anyone who has begun.
NEWCOMER_BURST, NEWCOMER_RATE = 2000, 20

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def create_app(store: Store, settings: Settings) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.middleware("http")(_add_headers)
    app.exception_handler(RequestValidationError)(_explain_refusal)
    study = settings.study
    per_record = RateLimit(RECORD_BURST, RECORD_RATE)
    newcomers = RateLimit(NEWCOMER_BURST, NEWCOMER_RATE)

    def key(authorization: Annotated[str, Header(pattern=f"^Bearer [0-9a-f]{{{2 * KEY_BYTES}}}$")]) -> str:
        return authorization.removeprefix("Bearer ")

    def caller(key: Annotated[str, Depends(key)]) -> Record | None:
        record = store.find(key)
        if not (per_record.allows(record.id) if record else newcomers.allows(None)):
            raise HTTPException(429, "Too many requests.", headers={"Retry-After": "1"})
        return record

    def own_record(record: Annotated[Record | None, Depends(caller)]) -> Record:
        if record is None:
            raise HTTPException(403, "This key opens no record.")
        return record

    @app.get("/api/study")
    async def describe_study() -> dict[str, Any]:
        public = study.model_dump(include={"title", "welcome", "id_parameters"})
        return public | {"id_pattern": LABEL_PATTERN, "id_rule": LABEL_RULE}

    @app.put("/api/record", dependencies=[Depends(caller)])
    def enrol(who: Enrolment, key: Annotated[str, Depends(key)]) -> dict[str, Any]:
        if study.groups and who.group not in study.groups:
            raise HTTPException(422, "The link does not name one of this study's groups.")
        try:
            return _progress(store.enrol(key, who, settings))
        except StudyFull:
            raise HTTPException(403, "This study is full.") from None

    @app.get("/api/record")
    def resume(record: Annotated[Record, Depends(own_record)]) -> dict[str, Any]:
        return _progress(record)

    @app.put("/api/trials/{number}")
    def add_trial(number: int, result: TrialResult, record: Annotated[Record, Depends(own_record)]) -> dict[str, Any]:
        if objection := record.objection(number, result):
            raise HTTPException(422, objection)
        try:
            store.add_trial(record, number, result)
        except OutOfStep:
            raise HTTPException(409, "The record has gone on in another window.") from None
        return {"stored": number}

    # Windows can map .js to text/plain, and browsers refuse such modules.
    mimetypes.add_type("text/javascript", ".js")
    app.mount("/", StaticFiles(directory=PAGE, html=True))
    return app


def _progress(record: Record) -> dict[str, Any]:
    """What a browser needs to carry on. It holds no responses."""
    return {
        "participant": record.participant,
        "hand": record.hand,
        "procedure": record.procedure,
        "plan": record.plan,
        "done": record.done,
        "completion": {"code": record.completion_code, "url": record.completion_url} if record.finished else None,
    }


async def _add_headers(request: Request, respond: Callable[[Request], Awaitable[Response]]) -> Response:
    response = await respond(request)
    response.headers.update(HEADERS)
    return response


async def _explain_refusal(_: Request, error: RequestValidationError) -> Response:
    problem = error.errors()[0]
    where = problem["loc"]
    if where in (("body", "participant"), ("body", "group")):
        return JSONResponse({"detail": f"The {where[-1]} in the link must be {LABEL_RULE}"}, 422)
    return JSONResponse({"detail": f"{'.'.join(map(str, where))}: {problem['msg']}"}, 422)


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host} port {port}: {error}. Choose another --port or --host.") from None
    # asyncio leaves Nagle's algorithm on for such a socket, which would hold every reply back by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def web_server(app: FastAPI) -> uvicorn.Server:
    """A server that logs no requests, since their lines would hold addresses and participants' IDs."""
    return uvicorn.Server(
        uvicorn.Config(
            app,
            access_log=False,
            log_level="warning",
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
    )
