import http.server
import io
import threading
import zipfile

import numpy as np
import pytest

from data_tools import InputError, massmind

CONTENT = io.BytesIO()
with zipfile.ZipFile(CONTENT, "w") as archive:
    archive.writestr("Images/a.png", np.random.default_rng(0).bytes(2_000_000))
CONTENT = CONTENT.getvalue()


@pytest.fixture
def server():
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            served.starts.append(start)
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", len(CONTENT) - start)
            if start:
                self.send_header(
                    "Content-Range", f"bytes {start}-{len(CONTENT) - 1}/{len(CONTENT)}"
                )
            self.end_headers()
            self.wfile.write(CONTENT[start : served.stops_at])

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as served:
        served.starts, served.stops_at = [], 1_200_000
        served.handle_error = lambda *_: None
        threading.Thread(target=served.serve_forever, daemon=True).start()
        yield served
        served.shutdown()


def test_a_broken_download_explains_itself_and_resumes(server, tmp_path):
    archives = {"Images.zip": f"http://127.0.0.1:{server.server_port}/images"}
    with pytest.raises(InputError, match="(?s)from a browser.*/images .*Images.zip"):
        massmind.download(tmp_path, archives)
    server.stops_at = None
    massmind.download(tmp_path, archives)
    assert (tmp_path / "Images.zip").read_bytes() == CONTENT and max(server.starts) > 0
