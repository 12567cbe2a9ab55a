"""`--show`: the newest overlay in a browser on this machine."""

import contextlib
import secrets
import threading
from collections.abc import Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from marineseg.display.pictures import jpeg
from marineseg.engines.prediction import Prediction
from marineseg.runtime.startup import log

# A picture that stays on the screen after its source has gone would pass for a clear sea.
PAGE = b"""<!doctype html><meta charset="utf-8"><title>marineseg</title>
<body style="margin:0;background:#111;font:2em sans-serif;color:#fff">
<img alt="" style="width:100vw;height:100vh;object-fit:contain;display:block">
<p style="position:fixed;top:40%;width:100%;text-align:center;background:#c00">No new frames</p>
<script>
const [view, warning] = document.querySelectorAll("img, p");
let shown = 0;
setInterval(() => warning.hidden = Date.now() - shown < 2000, 100);
(async () => {
  for (let last = 0; ;) {
    const answer = await fetch(`frame/${last}`);
    if (answer.status == 204) continue;
    last = answer.headers.get("X-Frame");
    const before = view.src;
    view.src = URL.createObjectURL(await answer.blob());
    await view.decode();
    URL.revokeObjectURL(before);
    shown = Date.now();
  }
})();
</script>"""
WAIT_SECONDS = 5


class LiveView(ThreadingHTTPServer):
    """A browser asks for each next frame, so one that is slow skips frames and delays nothing.

    The address has a secret, which keeps out other users of the machine and other sites' pages.
    """

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"/{secrets.token_urlsafe(12)}/"
        self.address = f"http://127.0.0.1:{self.server_port}{self.root}"
        self._changed = threading.Condition()
        self._newest: Prediction | None = None
        self._count = 0

    def show(self, prediction: Prediction) -> None:
        with self._changed:
            self._newest, self._count = prediction, self._count + 1
            self._changed.notify_all()

    def after(self, count: int) -> tuple[int, Prediction | None]:
        with self._changed:
            is_new = self._changed.wait_for(lambda: self._count > count, WAIT_SECONDS)
            return self._count, self._newest if is_new else None


@contextlib.contextmanager
def live_view() -> Iterator[LiveView]:
    with LiveView() as view:
        threading.Thread(target=view.serve_forever, daemon=True).start()
        log.warning("Watch at %s", view.address)
        try:
            yield view
        finally:
            view.shutdown()


class _Handler(BaseHTTPRequestHandler):
    server: LiveView

    def do_GET(self) -> None:
        root, _, last = self.path.partition("frame/")
        if root != self.server.root or (last and not last.isdecimal()):
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not last:
            self._send(HTTPStatus.OK, PAGE, {"Content-Type": "text/html"})
        elif (found := self.server.after(int(last)))[1]:
            headers = {"Content-Type": "image/jpeg", "X-Frame": str(found[0])}
            self._send(HTTPStatus.OK, jpeg(found[1].overlay), headers)
        else:
            self._send(HTTPStatus.NO_CONTENT, b"", {})

    def _send(self, status: HTTPStatus, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in (headers | {"Cache-Control": "no-store"}).items():
            self.send_header(name, value)
        # The browser's tab may have been closed.
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object, **__: object) -> None:
        """Requests are not logged: there is one for each frame."""
