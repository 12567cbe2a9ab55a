from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from marineseg.inference.outputs.video_writer import VideoWriter
from tests.predicting import FRAMES, lines, predict, times
from tests.support import write_video

TENTHS = [index / 10 for index in range(40)]
B_FRAMES = {"bf": "2", "g": "10", "b_strategy": "0"}


def first_picture(video):
    with av.open(video) as container:
        frame = next(container.decode(video=0))
        return frame.to_ndarray(format="rgb24"), container.streams.video[0].sample_aspect_ratio


def with_sound(seconds):
    def add(container, _):
        sound = container.add_stream("mp2", 48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48000 * seconds), np.int16), layout="mono")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*sound.encode(frame), *sound.encode()])

    return add


@pytest.mark.parametrize("damaged", [0, 12, 19])
def test_frames_after_a_damaged_packet_are_predicted(damaged):
    video = write_video(Path("a.mp4"), FRAMES)
    with av.open(video) as container:
        start = [packet.pos for packet in container.demux()][damaged]
    content = bytearray(video.read_bytes())
    content[start : start + 4] = b"\x7f\xff\xff\xff"
    video.write_bytes(content)
    (failure,) = predict(video).failures
    assert "a.mp4: is damaged" in failure
    # Frames between a lost key frame and the next may be lost too.
    lost = set(range(20)) - {round(10 * line["time"]) for line in lines()}
    assert {damaged} <= lost <= ({damaged} if damaged else set(range(5)))


@pytest.mark.parametrize("name", ["a.mkv", "a.ts"])
def test_damage_that_the_demuxer_steps_over_is_named(name, caplog):
    video = write_video(Path(name), FRAMES)
    with av.open(video) as container:
        start = [packet.pos for packet in container.demux()][9]
    content = bytearray(video.read_bytes())
    content[start : start + 4] = b"\xff" * 4
    video.write_bytes(content)
    predict(video)
    assert lines()[-1]["time"] == 1.9 and f"{name} lacks frames, first at 0.90 s" in caplog.text


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (f"late.{suffix}", {"times": [100 + time for time in TENTHS]})
            for suffix in ("mkv", "flv", "ts", "mp4")
        ),
        *((f"b.{suffix}", {"encoder": B_FRAMES}) for suffix in ("avi", "mp4", "mkv", "flv", "ts")),
        ("xvid.avi", {"encoder": B_FRAMES, "codec": "mpeg4"}),
        ("bare.h264", {"encoder": B_FRAMES}),
        ("long_sound.mkv", {"prepare": with_sound(4)}),
    ],
)
def test_a_whole_file_is_not_called_cut_off(name, options, caplog):
    assert not predict(write_video(Path(name), FRAMES, **options)).failures
    assert "lacks frames" not in caplog.text
    assert [line["time"] for line in lines()] == pytest.approx(TENTHS[:20], abs=1e-3)


@pytest.mark.parametrize(("start", "shown"), [(0.0, 8), (1.2, 8), (0.7, 5)])
def test_an_edit_list_trims_without_complaint(start, shown):
    video = write_video(Path("a.mp4"), FRAMES, TENTHS)
    content = bytearray(video.read_bytes())
    entry, scale = content.index(b"elst") + 12, content.index(b"mdhd") + 16
    first = round(start * int.from_bytes(content[scale : scale + 4]))
    content[entry : entry + 8] = (100 * shown).to_bytes(4) + first.to_bytes(4)
    video.write_bytes(content)
    outcome = predict(video)
    assert not outcome.failures and outcome.frames == shown


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.avi", {"encoder": B_FRAMES}),
        ("a.flv", {}),
        ("a.mp4", {"encoder": B_FRAMES, "options": {"movflags": "faststart"}}),
        ("sound.mkv", {"prepare": with_sound(2)}),
        ("late.mkv", {"times": [100 + time for time in TENTHS]}),
    ],
)
def test_a_cut_between_two_packets_is_reported(name, options):
    video = write_video(Path(name), FRAMES, **options)
    with av.open(video) as container:
        cut = [packet.pos for packet in container.demux(video=0)][10]
    video.write_bytes(video.read_bytes()[:cut])
    outcome = predict(video)
    assert "cut off" in outcome.failures[0] and outcome.frames == 10


@pytest.mark.parametrize("first_clock", [0, 5000])
def test_times_rise_through_a_clock_that_starts_again(first_clock):
    parts = [
        write_video(Path("a.ts"), FRAMES, [start + time for time in TENTHS]).read_bytes()
        for start in (first_clock, 0)
    ]
    Path("a.ts").write_bytes(b"".join(parts))
    assert not predict("a.ts").failures
    assert [line["time"] for line in lines()] == pytest.approx(TENTHS)
    assert times("out/videos/a-overlay.mp4") == pytest.approx(TENTHS)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_orientation_and_pixel_shape_are_kept(degrees, mirrored):
    def prepare(_, stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(degrees, hflip=mirrored)

    predict(write_video(Path("a.mp4"), FRAMES[:2], prepare=prepare))
    picture, aspect = first_picture("out/videos/a-overlay.mp4")
    shown = np.rot90(FRAMES[0], degrees // 90)[:, :: -1 if mirrored else 1]
    assert np.abs(picture - shown.astype(int)).mean() < 10
    assert aspect == (Fraction(1, 2) if degrees % 180 else 2)


def test_metadata_that_is_not_utf8():
    def prepare(container, stream):
        container.metadata["title"] = stream.metadata["title"] = "Kxbenhavn"

    video = write_video(Path("a.avi"), FRAMES, prepare=prepare)
    video.write_bytes(video.read_bytes().replace(b"Kxb", "Køb".encode("latin-1")))
    outcome = predict(video)
    assert not outcome.failures and outcome.frames == 20


def test_a_colon_in_relative_names():
    assert not predict(write_video(Path("T12:30:00.mp4"), FRAMES), "T12:30").failures
    assert len(times("T12:30/videos/T12:30:00-overlay.mp4")) == 20


@pytest.mark.parametrize("rate", [1, 5, 25])
def test_an_unfinished_overlay_video_plays_up_to_its_last_two_seconds(rate):
    writer = VideoWriter(Path("a.mp4"), FRAMES[0], Fraction(1, rate), Fraction(1))
    for index in range(7 * rate):
        writer.write(FRAMES[0], Fraction(index, rate))
    # This is what SIGKILL would leave.
    Path("killed.mp4").write_bytes(Path("a.mp4").read_bytes())
    writer.close()
    assert times("killed.mp4")[-1] + 1 / rate >= 6


def test_the_overlay_video_outlasts_a_night_with_no_frames():
    writer = VideoWriter(Path("a.mp4"), FRAMES[0], Fraction(1), Fraction(1))
    for time in (0, 1, 40_000, 40_001):
        writer.write(FRAMES[0], Fraction(time))
    writer.close()
    assert times("a.mp4") == [0, 1, 3601, 3602]
