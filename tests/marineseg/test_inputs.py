"""Files as people bring them, through `inspect`, `train`, `evaluate` and `predict`."""

import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

import marineseg
from data_tools import open_dataset
from data_tools.formats.labelme.shapes import rasterise
from data_tools.sampling.cache import FrameCache
from marineseg.cli import main
from marineseg.evaluation.comparison import current_counts
from marineseg.runtime.startup import log
from tests.labelme_shapes import encoded
from tests.support import save, scene, shape, train_tiny, write_labelme

SIZE = (64, 96)
CLASSES = ("obstacle", "water", "sky")
COLOURS = np.array([(240, 200, 60), (20, 50, 110), (130, 160, 220)], np.uint8)
WATER = shape("water", [[0, 0], [95, 0], [95, 63], [0, 63]])
SKY = shape("sky", [[0, 0], [95, 20]], "rectangle")
CORNERS = [[20, 25], [50, 25], [50, 45], [20, 45]]
BOX = shape("obstacle", CORNERS)
MASK = rasterise([WATER, SKY, BOX], SIZE).class_ids({name: i for i, name in enumerate(CLASSES)})
IMAGE = COLOURS[MASK]


def labelled(*last, **fields):
    return lambda path: write_labelme(path, [WATER, SKY, *(last or [BOX])], IMAGE, **fields)


def pictured(suffix, mode="RGB", turned=False, **options):
    def write(path):
        labelled(imageHeight=64, imageWidth=96)(path).with_suffix(".png").unlink()
        picture, exif = Image.fromarray(np.rot90(IMAGE, turned)), Image.Exif()
        exif[0x0112] = 6 if turned else 1
        picture = picture.quantize() if mode == "P" else picture.convert(mode)
        save(path.with_suffix(suffix), picture, exif=exif, **options)

    return write


def with_crlf(path):
    path.write_bytes(labelled()(path).read_bytes().replace(b"\n", b"\r\n"))


LABELME = {
    "clean": labelled(),
    "version 3": labelled({"label": "obstacle", "points": CORNERS, "line_color": None}),
    "X-AnyLabeling": labelled(shape("obstacle", CORNERS, "rectangle", difficult=False), x=[1]),
    "rotation": labelled(shape("obstacle", CORNERS, "rotation", direction=0)),
    "corners swapped": labelled(shape("obstacle", [[50, 25], [20, 45]], "rectangle")),
    "mask": labelled(
        shape("obstacle", CORNERS[::2], "mask", mask=encoded(np.ones((21, 31), np.uint8)))
    ),
    "outside": labelled(BOX, shape("sky", [[-50, -50], [500, 20]], "rectangle")),
    "two points": labelled(BOX, shape("sky", [[1, 50], [90, 60]])),
    "spelling": labelled(shape(" Obstacle ", CORNERS)),
    "embedded": labelled(imageData=encoded(IMAGE // 2)),
    "backslashes": labelled(imagePath="..\\old\\BACKSLASHES.JPG"),
    "elsewhere": labelled(imagePath="/home/someone/frame.png", imageData=None),
    "BOM": labelled(encoding="utf-8-sig"),
    "UTF-16": labelled(encoding="utf-16"),
    "CRLF": with_crlf,
    "港口 é": labelled(),
    "<script>=1+1": labelled(),
    "upper": pictured(".PNG"),
    "RGBA": pictured(".png", "RGBA"),
    "palette": pictured(".png", "P"),
    "CMYK": pictured(".tif", "CMYK"),
    "BMP": pictured(".bmp"),
    "WebP": pictured(".webp", lossless=True),
    "turned PNG": pictured(".png", turned=True),
    "turned TIFF": pictured(".tiff", turned=True),
}


def write_labelme_forms(folder):
    for name, write in LABELME.items():
        write(folder / f"{name}.json")
    (folder / "__MACOSX").mkdir()
    for name in ("__MACOSX/clean.json", "._clean.json", "Thumbs.db", "settings.json"):
        (folder / name).write_text("{broken")
    return len(LABELME)


def write_mask_forms(folder):
    palette = Image.fromarray(MASK)
    palette.putpalette(COLOURS.tobytes())
    masks = {
        "0001m.png": MASK,
        "2_mask.png": palette,
        "10-annotation.png": np.dstack([MASK] * 3),
        "11.TIF": MASK.astype(np.uint16),
        os.fsdecode(b"\xb8\xdb.png"): MASK,
    }
    for stem, (name, mask) in zip(["0001", "2", "10", "11", None], masks.items(), strict=True):
        save(folder / "images" / (f"{stem}.png" if stem else name), IMAGE)
        save(folder / "masks" / name, mask)
    return len(masks)


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs the command line in this process. Returns its exit status and what it printed."""
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        return end.value.code, "".join(capsys.readouterr())

    return run


def masks_in(folder):
    return [np.asarray(Image.open(file)) for file in Path(folder).rglob("*.png")]


@pytest.mark.parametrize("write", [write_labelme_forms, write_mask_forms])
def test_every_form_gives_the_clean_files_result(write, exports, command):
    count, model = write(Path("data")), exports["onnx"].path
    Path("data/classes.txt").write_text("\n".join(CLASSES))
    assert command("inspect", "data", "--masks", "read")[0] == 0
    assert np.array_equal(masks_in("read"), [MASK] * count)
    assert "<script>" not in Path("inspect.html").read_text()

    expected = [marineseg.load(model).predict(IMAGE).mask] * count
    assert command("evaluate", model, "--data", "data", "--out", "scored")[0] == 0
    assert np.array_equal(masks_in("scored/masks"), expected)
    assert len(np.unique(current_counts(Path("scored")).counts, axis=0)) == 1
    frames = "data/images" if write is write_mask_forms else "data"
    assert command("predict", model, frames, "--out", "predicted")[0] == 0
    assert np.array_equal(masks_in("predicted/masks"), expected)

    dataset = open_dataset(
        shutil.make_archive("zipped", "zip", "data") if frames == "data" else "data"
    )
    images, masks = zip(
        *(FrameCache(dataset, dataset.frames, SIZE)[n][:2] for n in range(count)), strict=True
    )
    assert np.array_equal(images, [IMAGE] * count) and np.array_equal(masks, [MASK] * count)
    run = train_tiny("data", "run", "ca2hrnet-lite", epochs=1, holdout=False)
    assert np.sum(run.metrics["confusion"], 1).tolist() == list(count * np.bincount(MASK.ravel()))
    assert marineseg.evaluate(run)["confusion"] == run.metrics["confusion"]


def cut_off(path):
    path.write_bytes(labelled()(path).read_bytes()[:60])


def masked(mask, name="bad.png", also=()):
    def write(path):
        save(path.parent / "images/bad.png", IMAGE)
        for file in (name, *also):
            save(path.parent / "masks" / file, mask)

    return write


REFUSED = {
    "cut off": cut_off,
    "is missing": lambda path: labelled()(path).with_suffix(".png").unlink(),
    "48×32": labelled(imageHeight=32, imageWidth=48),
    "GBK": labelled(shape("渔船舶", CORNERS), encoding="gbk"),
    "JPEG": masked(MASK, "bad.jpg"),
    "stray values: 5": masked(MASK + 3 * (MASK == 2).astype(np.uint8)),
    "stray values: ": masked(cv2.blur(MASK * 100, (3, 3))),
    "96×32": masked(MASK[:32]),
    "#14326e": masked(IMAGE),
    "two masks": masked(MASK, also=["bad_mask.png"]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_every_command_refuses_a_bad_file_by_name_and_cause(cause, run, command):
    REFUSED[cause](Path("data/bad.json"))
    Path("data/classes.txt").write_text("\n".join(CLASSES))
    for words in (
        ["train", "--model=hrnet", "--data"],
        ["evaluate", run.path, "--data"],
        ["inspect"],
    ):
        status, printed = command(*words, "data")
        assert status == 2 and "bad." in printed and cause in printed, printed
    assert not Path("runs").exists()


def test_a_refusal_names_twenty_files_and_counts_the_rest(command):
    for index in range(25):
        cut_off(Path(f"data/{index}.json"))
    status, printed = command("train", "--model=hrnet", "--data=data")
    assert status == 2 and printed.count("cut off") == 20 and "and 5 more" in printed


def test_training_warns_of_skipped_shapes_unlabelled_images_and_absent_classes(command):
    for part in ("train", "val"):
        LABELME["two points"](Path(f"data/{part}/thin.json"))
    save(Path("data/train/unlabelled.png"), IMAGE)
    Path("data/classes.txt").write_text("\n".join([*CLASSES, "kayak"]))
    status, printed = command(
        "train", "--model=ca2hrnet-lite", "--data=data", "--epochs=1", "width=4"
    )
    assert status == 0 and "1 train, 1 val" in printed
    assert all(text in printed for text in ("thin.json: shape 4", "1 images have no", "'kayak'"))


def test_any_size_and_one_stem_in_two_folders(exports, command):
    sizes = {"a/1": (96, 64), "b/1": (33, 47), "b/2": (2160, 3840)}
    for name, size in sizes.items():
        for folder, pixels in zip(("images", "masks"), scene(0, size), strict=True):
            save(Path("data", folder, f"{name}.png"), pixels, compress_level=0)
    model = exports["onnx"].path
    assert command("inspect", "data", "--masks", "read/masks")[0] == 0
    assert command("evaluate", model, "--data", "data", "--out", "scored")[0] == 0
    assert command("predict", model, "data/images", "--out", "seen", "--write", "masks")[0] == 0
    for out in ("read", "scored", "seen"):
        assert sorted(mask.shape for mask in masks_in(f"{out}/masks")) == sorted(sizes.values())
    run = train_tiny("data", "run", "ca2hrnet-lite", epochs=1, holdout=False)
    assert np.sum(run.metrics["confusion"]) == sum(map(np.prod, sizes.values()))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_thermal_levels_are_kept_however_they_are_saved(suffix, channels):
    levels = 7000 + 9 * MASK.astype(np.uint16)
    save(Path("data/masks/1.png"), MASK).parent.with_name("images").mkdir()
    cv2.imwrite(f"data/images/1{suffix}", np.dstack([levels] * channels))
    dataset = open_dataset("data")
    assert (dataset.bits, dataset.channels) == (16, 1)
    assert np.array_equal(dataset[0][0][..., 0], levels)


def test_an_archive_unpacks_only_inside_its_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MARINESEG_CACHE", str(tmp_path / "deep/cache"))
    file = labelled()(Path("loose/a.json"))
    with zipfile.ZipFile("data.zip", "w") as archive:
        for name in (file, file.with_suffix(".png")):
            archive.writestr(f"../../../{name.name}", name.read_bytes())
    assert len(open_dataset("data.zip")) == 1
    (unpacked,) = Path("deep").rglob("a.json")
    assert unpacked.parents[1].name == "archives"


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_strangers_run_runs_no_code(run):
    import keras

    copy = Path(shutil.copytree(run, "theirs"))
    touch = keras.layers.Lambda(lambda x: (open("sprung", "w").close(), x)[1])  # noqa: PTH123, SIM115
    keras.Sequential([keras.Input((None, None, 3)), touch]).save("theirs/model.keras")
    Path("sprung").unlink()
    with pytest.raises(marineseg.InputError, match="Lambda"):
        marineseg.evaluate(copy)
    (copy / "checkpoint/state.safetensors").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(marineseg.InputError, match="damaged"):
        marineseg.train(out=copy, resume=True)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | {"model": "os:system"}))
    with pytest.raises(marineseg.InputError, match="no model 'os:system'"):
        marineseg.train(out=copy, resume=True)
    assert not Path("sprung").exists()
