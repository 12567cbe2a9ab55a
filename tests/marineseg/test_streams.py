import base64
import http.client
import http.server
import io
import itertools
import signal
import socketserver
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import cv2
import pytest
from PIL import Image

from marineseg.inference.addresses import escaped, public_name
from marineseg.inference.frames import Source
from marineseg.inference.sources import live, video
from marineseg.inference.sources.reading import read_frames
from tests.predicting import FRAMES, lines, predict, times
from tests.support import read_until, start, write_video

PATIENCE = 60


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr(live, "RETRY_SECONDS", 0.01)


@contextmanager
def serving(*answers, base=http.server.BaseHTTPRequestHandler):
    """Answers each connection with the next function, and later ones with silence."""
    waiting, over = list(answers), threading.Event()

    class Handler(base):
        def do_GET(self):
            self.hang = lambda: over.wait(PATIENCE)
            waiting.pop(0)(self) if waiting else self.hang()

        if base is socketserver.StreamRequestHandler:
            handle = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            over.set()
            server.shutdown()


def send_jpeg(request, index):
    if not index:
        request.wfile.write(
            b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"
        )
    Image.fromarray(FRAMES[index]).save(jpeg := io.BytesIO(), "JPEG", quality=95)
    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {jpeg.tell()}\r\n\r\n"
    request.wfile.write(head.encode() + jpeg.getvalue() + b"\r\n")


def closes(request):
    for index in range(3):
        send_jpeg(request, index)


def stalls(request):
    closes(request)
    request.hang()


def refuses(request):
    request.send_error(503)


def sends(path, sized):
    def answer(request):
        length = f"Content-Length: {path.stat().st_size}\r\n" if sized else ""
        request.wfile.write(f"HTTP/1.0 200 OK\r\n{length}\r\n".encode() + path.read_bytes())

    return answer


def frames_of(location, kind="stream", size=(64, 96)):
    deadline = time.monotonic() + PATIENCE
    return read_frames(
        [Source(kind, location, "")], 1, size, [], lambda: time.monotonic() > deadline
    )


@pytest.mark.parametrize(("name", "sized"), [("a.ts", True), ("a.mkv", False), ("a.mp4", False)])
def test_a_recording_over_http_is_predicted_once_and_whole(name, sized):
    path = write_video(
        Path(name), FRAMES, options={"movflags": "faststart"} if "mp4" in name else {}
    )
    with serving(sends(path, sized)) as address:
        assert not predict(f"http://{address}/{name}").failures
    assert [line["frame"] for line in lines()] == list(range(20))
    assert "wall_time" not in lines()[0]


@pytest.mark.parametrize("breaks", [[closes], [stalls], [closes, refuses, refuses]])
def test_a_live_stream_is_followed_through_a_break(breaks, monkeypatch):
    if stalls in breaks:
        monkeypatch.setattr(video, "STALL_SECONDS", 2)
    with serving(*breaks, closes) as address:
        frames = list(itertools.islice(frames_of(f"http://{address}"), 6))
    assert [frame.index for frame in frames] == list(range(6))
    assert [frame.gap is not None for frame in frames] == [False] * 3 + [True] + [False] * 2
    assert frames[3].time - frames[2].time == frames[3].gap >= (2 if stalls in breaks else 0.01)


def test_a_live_transport_stream_keeps_its_own_times():
    answer = sends(write_video(Path("a.ts"), FRAMES), sized=False)
    with serving(answer, answer) as address:
        frames = list(itertools.islice(frames_of(f"http://{address}"), 40))
    assert frames[20].gap and frames[39].time - frames[20].time == frames[19].time
    assert float(frames[19].time) == 1.9


def test_mjpeg_is_timed_as_it_arrives():
    taken, sent = threading.Semaphore(0), []

    def slowly(request):
        for index in range(4):
            sent.append(datetime.now(UTC))
            send_jpeg(request, index)
            taken.acquire(timeout=PATIENCE)
            time.sleep(0.2)

    with serving(slowly) as address:
        frames = [
            frame
            for frame in itertools.islice(frames_of(f"http://{address}"), 4)
            if not taken.release()
        ]
    assert all(after.time - before.time >= 0.2 for before, after in itertools.pairwise(frames))
    assert all(at <= frame.received for at, frame in zip(sent, frames, strict=True))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_stalled_stream_whose_gap_is_recorded(number):
    logins = []

    def checks_login(request):
        if login := request.headers["Authorization"]:
            logins.append(base64.b64decode(login.split()[1]).decode())
            return stalls(request) if len(logins) > 1 else closes(request)
        request.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n')

    with serving(*[checks_login] * 4) as address:
        url = f"http://me:se[cr#et/@{address}/a?key=se[cr"
        with start("-m", "tests.predicting", "predict", "model", url, "--out", "out") as process:
            try:
                read_until(process, "is back")
                deadline = time.monotonic() + PATIENCE
                while not Path("out/objects.jsonl").exists() or lines()[-1]["frame"] < 5:
                    assert time.monotonic() < deadline
                    time.sleep(0.02)
                process.send_signal(number)
                said = process.communicate(timeout=video.STALL_SECONDS - 2)[0]
            finally:
                process.kill()
    assert process.returncode == 0 and logins == ["me:se[cr#et/"] * 2
    assert [line["frame"] for line in lines() if "gap" in line] == [3]
    assert datetime.fromisoformat(lines()[0]["wall_time"]) < datetime.now(UTC)
    assert len(times(next(Path("out/videos").iterdir()))) == len(lines())
    written = [file.read_bytes() for file in Path("out").rglob("*") if file.is_file()]
    assert "se[cr" not in said and not any(b"se[cr" in content for content in written)


def test_a_first_connection_that_fails_is_an_error():
    with serving(refuses) as address:
        (failure,) = predict(f"http://me:se[cret@{address}").failures
    assert failure.startswith(f"http://{address}: cannot be read") and "Check the" in failure


def test_rtsp_asks_for_tcp_first():
    transports = []

    def camera(request):
        sdp = "v=0\r\nm=video 0 RTP/AVP 26\r\na=control:video\r\n"
        while not transports and (method := request.rfile.readline()):
            headers = http.client.parse_headers(request.rfile)
            transports.extend(headers.get_all("Transport", []))
            body = sdp if method.startswith(b"DESCRIBE") else ""
            head = f"CSeq: {headers['CSeq']}\r\nContent-Length: {len(body)}"
            status = "403 Forbidden" if transports else "200 OK"
            request.wfile.write(f"RTSP/1.0 {status}\r\n{head}\r\n\r\n{body}".encode())

    with serving(camera, base=socketserver.StreamRequestHandler) as address:
        predict(f"rtsp://{address}/a")
    assert transports[0].startswith("RTP/AVP/TCP")


@pytest.mark.parametrize(
    ("login", "sent"),
    [
        ("me:a[b", "me:a%5Bb"),
        ("me:12#b", "me:12%23b"),
        ("me:12/b", "me:12%2Fb"),
        ("me:a@b/c?", "me:a%40b%2Fc%3F"),
        ("me@sea.org:a/b", "me%40sea.org:a%2Fb"),
        ("me:a%23b", "me:a%23b"),
    ],
)
@pytest.mark.parametrize("host", ["127.0.0.1:554", "[::1]", "localhost"])
def test_a_password_is_escaped_and_is_in_no_name(login, sent, host):
    url = f"rtsp://{login}@{host}/a?token=secret"
    assert escaped(url) == f"rtsp://{sent}@{host}/a?token=secret"
    assert public_name(url) == f"rtsp://{host}"


def test_an_at_sign_after_the_host_is_no_login():
    url = "http://127.0.0.1:80/clip@2x.mp4"
    assert escaped(url) == url and public_name(url) == "http://127.0.0.1"


@pytest.mark.parametrize(
    ("working", "opened"), [((360, 640), (480, 640)), ((576, 1024), (720, 1280))]
)
def test_a_camera_opens_large_enough_for_the_model_and_again_after_a_break(
    working, opened, monkeypatch
):
    class Camera(dict):
        set, release = dict.__setitem__, dict.clear

        def __init__(self, _):
            super().__init__({cv2.CAP_PROP_FPS: 30})
            self.left = [False, True, True]

        def read(self):
            size = self[cv2.CAP_PROP_FRAME_WIDTH], self[cv2.CAP_PROP_FRAME_HEIGHT]
            return self.left.pop(), cv2.resize(FRAMES[0], size)

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    frames = list(itertools.islice(frames_of("0", "camera", working), 4))
    assert [frame.pixels.shape[:2] for frame in frames] == [opened] * 4
    assert frames[2].gap and frames[2].live
