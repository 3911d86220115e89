"""The web application: its routes, its access check and its error pages."""

import mimetypes

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles

from labelstore.errors import InputError, LabelstoreError
from labelstore.store import Store
from labelstore.ui.review import calls, views
from labelstore.ui.review.access import Access
from labelstore.ui.review.site import Site, render

_STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def create_app(store: Store, access: Access) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = Site(store)
    app.middleware("http")(access.guard)
    app.include_router(views.router)
    app.include_router(calls.router)
    # Windows' registry often calls scripts plain text, and a browser would then refuse to run them.
    for suffix, media_type in _STATIC_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
    for error in (LabelstoreError, RequestValidationError):
        app.add_exception_handler(error, _explain)
    return app


def _explain(request: Request, error: Exception) -> Response:
    """400 says that sending it again cannot help, and 503 that it may."""
    status = 400 if isinstance(error, InputError | RequestValidationError) else 503
    message = str(error)
    if isinstance(error, RequestValidationError):
        message = "; ".join(f"{each['loc'][-1]}: {each['msg']}" for each in error.errors()[:3])
    if request.method == "GET":
        return Response(render("error.html", message=message), status, media_type="text/html")
    return PlainTextResponse(message, status)
