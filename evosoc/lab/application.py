"""The lab's web application: access control, and a page that loads only from its own server.

Bokeh and Panel take their origin check and the source of their scripts from process-wide settings
and environment variables. Those belong to the user's other apps, so the lab overrides the methods
that read them and changes none. All use of Panel's server internals is in this module.
"""

import contextlib
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

import panel as pn
from bokeh.server.tornado import BokehTornado
from bokeh.server.views.session_handler import SessionHandler
from bokeh.server.views.static_handler import StaticHandler
from bokeh.server.views.ws import WSHandler
from panel.io import resources as panel_resources
from panel.io.application import build_applications
from panel.io.server import server_html_page_for_session
from panel.io.state import set_curdoc
from tornado.httputil import HTTPServerRequest
from tornado.web import RequestHandler

LOOPBACK = "127.0.0.1"
_TEMPLATE = """{% extends base %}
{% block preamble %}<link rel="icon" href="data:,">{% endblock %}
{% block postamble %}<meta name="viewport" content="width=device-width">{% endblock %}
{% block contents %}{{ embed(roots.page) }}{% endblock %}"""
_PAGE_HEADERS = {
    # Bokeh needs inline scripts and styles, and compiles the scripts of components.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class _ForbiddenHandler(RequestHandler):
    def prepare(self) -> None:
        self.set_status(403)
        self.set_header("Content-Type", "text/plain")
        self.finish("Forbidden. Open the whole address that the lab printed, which is lab.url.\n")


class _PageHandler(SessionHandler):
    async def get(self) -> None:
        # Tornado's `authenticated` decorator hides the coroutine's type.
        session = await cast(Any, self).get_session()
        document = session.document
        with set_curdoc(document), _preserve_resource_mode():
            html = server_html_page_for_session(
                session,
                self.application.resources(),
                document.title,
                template=document.template,
                template_variables=document.template_variables,
            )
        for name, value in _PAGE_HEADERS.items():
            self.set_header(name, value)
        self.write(html)


class _WebSocketHandler(WSHandler):
    def check_origin(self, origin: str) -> bool:
        """Bokeh's check would let BOKEH_ALLOW_WS_ORIGIN replace the application's origins."""
        return urlsplit(origin).netloc.lower() in self.application.websocket_origins


@contextlib.contextmanager
def _preserve_resource_mode() -> Iterator[None]:
    """Rendering a page sets Panel's global mode, on which a notebook's own output depends."""
    mode, notebook = panel_resources.get_resource_mode(), panel_resources.get_notebook_resources()
    try:
        yield
    finally:
        panel_resources.set_default_resource_mode(mode, notebook=notebook)


def _configure_session() -> None:
    """Hide the user's `pn.config` and `pn.extension` from the current session, and only from it."""
    pn.config.raw_css = [Path(__file__).with_name("lab.css").read_text()]
    pn.config.css_files, pn.config.global_css = [], []
    pn.config.js_files, pn.config.js_modules = {}, {}
    pn.config.design, pn.config.theme, pn.config.notifications = None, "default", False
    pn.config.sizing_mode = None
    # `pn.extension()` would do this too, but it also writes to a notebook and to global settings.
    pn.state._extensions_[pn.state.curdoc] = []
    # Panel sets this only when it renders a page. If a slow browser's session has expired by the
    # time it connects, the websocket creates another, whose styles would come from Panel's CDN.
    pn.state.curdoc._template_variables["dist_url"] = panel_resources.LOCAL_DIST


class LabApplication(BokehTornado):
    """Serves the page, its websocket and its static files below a path that is a random token.

    Parameters
    ----------
    create_layout
        Returns the content of a new tab. It is called within that tab's session.
    port
        The loopback port on which the caller listens.

    Attributes
    ----------
    url : str
        The address of the page, including the token.
    """

    def __init__(self, create_layout: Callable[[], Any], port: int) -> None:
        def create_template() -> Any:
            _configure_session()
            template = pn.Template(_TEMPLATE)
            template.add_panel("page", create_layout())
            return template

        # In a path, the token reaches every relative request. A cookie would be sent to all ports
        # of this host, and browsers block it in a notebook's iframe.
        token = secrets.token_hex(24)
        super().__init__(
            build_applications(create_template, title="evosoc lab", location=False),
            prefix=token,
            extra_websocket_origins=[f"{LOOPBACK}:{port}", f"localhost:{port}"],
            check_unused_sessions_milliseconds=500,
            unused_session_lifetime_milliseconds=2000,
            # The defaults of these three come from the environment.
            sign_sessions=False,
            secret_key=None,
            ico_path="none",
        )
        self.url = f"http://{LOOPBACK}:{port}/{token}/"
        context = {
            "application_context": self.applications["/"],
            "bokeh_websocket_path": f"/{token}/ws",
        }
        routes = [
            (f"/{token}/", _PageHandler, context),
            (f"/{token}/ws", _WebSocketHandler, context),
        ]
        self.add_handlers(".*", routes)

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        """Route `request`, or answer 403 if its path does not start with the token."""
        expected_prefix = f"{self.prefix}/".encode()
        prefix = f"{request.path}/".encode()[: len(expected_prefix)]
        if secrets.compare_digest(prefix, expected_prefix):
            return super().find_handler(request, **options)
        return self.get_handler_delegate(request, _ForbiddenHandler)

    def resources(self, absolute_url: str | bool | None = None) -> Any:
        """Return the scripts and styles on this server, regardless of BOKEH_RESOURCES."""
        resources = panel_resources.Resources(
            mode="server",
            root_url=f"{self.prefix}/",
            path_versioner=StaticHandler.append_version,
            minified=True,
            dev=False,
        )
        # These come from BOKEH_CDN_VERSION and BOKEH_ROOTDIR, and are errors in this mode.
        resources.version = resources.root_dir = None
        return resources
