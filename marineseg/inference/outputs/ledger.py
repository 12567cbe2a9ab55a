"""Remembers which input each result under `--out` came from, so that no other replaces it."""

import hashlib
import json
import uuid
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from data_tools import InputError
from data_tools.errors import LISTED_PROBLEMS
from data_tools.storage import atomic, digest
from marineseg.inference.frames import Source
from marineseg.inference.outputs.folder import NUMBERED, TAG_LENGTH, OutputFolder, read_head
from marineseg.inference.outputs.unrecorded import UnrecordedResults
from marineseg.runtime.startup import log

# Enough to tell two recordings apart, while one that has only grown stays the same.
FINGERPRINT_BYTES = 2**18


@dataclass
class Entry:
    """One input. `stems` holds its stem for "image", "frames" or "video", once it has needed one.

    `label` is the `source` of its lines, and `run` is the last `predict` that took it.
    """

    path: str
    fingerprint: str
    label: str = ""
    stems: dict[str, str] = field(default_factory=dict)
    prelabelled: bool = False
    run: str = ""


@contextmanager
def reserved_names(
    folder: OutputFolder, wanted: Mapping[Source, Collection[str]]
) -> Iterator[dict[Source, Collection[str]]]:
    """`wanted`, with names for each source's results that no other input has or can take.

    The lines of inputs that are predicted again are dropped. If another process is at one of
    these very inputs, this waits for it.
    """
    run = uuid.uuid4().hex
    entries = {source: _identify(source, run) for source in wanted}
    folder.private.mkdir(parents=True, exist_ok=True)
    # Taken in the folder's turn, so that nobody clears it away as a dead run's meanwhile.
    with folder.locked():
        running = _run_lock(folder, run).acquire()
    with running:
        while True:
            with folder.locked():
                ledger = _Ledger(folder, run)
                if not (rival := ledger.rival(entries.values())):
                    named = ledger.reserve(entries, wanted)
                    break
            log.info("Waiting for another predict of the same input into %s", folder.path)
            with _run_lock(folder, rival):
                pass
        yield named


def _run_lock(folder: OutputFolder, run: str) -> FileLock:
    return FileLock(folder.private / f"{run}.run")


def _identify(source: Source, run: str) -> Entry:
    if not source.is_file:
        # Each visit to a stream or a camera is a recording of its own.
        return Entry(run, run)
    path = Path(source.location).resolve()
    if not path.is_file():
        return Entry(str(path), run)  # A pipe gives something new each time.
    return Entry(str(path), hashlib.sha256(read_head(path, FINGERPRINT_BYTES)).hexdigest()[:24])


def _roles(source: Source) -> dict[str, set[str]]:
    """Each stem that a source may need, and the kinds of output that need it."""
    pictures = {"image" if source.kind == "image" else "frames": {"masks", "overlays", "labelme"}}
    return pictures | ({"video": {"video"}} if source.is_timed else {})


class _Ledger:
    """The folder as it stands. It is true only while the folder is locked."""

    def __init__(self, folder: OutputFolder, run: str) -> None:
        self._folder, self._run = folder, run
        self._file = folder.private / "inputs.jsonl"
        self._running = set(self._other_runs())
        self._contents, self._lines = folder.contents(), folder.labels()
        self._entries = {entry.path: entry for entry in self._read() if self._prune(entry)}
        self._labels = self._lines | {entry.label for entry in self._entries.values()}
        self._reserved: set[tuple[str, str]] = set()
        for entry in self._entries.values():
            for role, stem in entry.stems.items():
                self._reserve(role, stem)
        self._relabelled: dict[str, str | None] = {}
        self._renamed: list[str] = []

    def rival(self, entries: Collection[Entry]) -> str | None:
        known = (self._entries.get(entry.path) for entry in entries)
        return next((entry.run for entry in known if entry and entry.run in self._running), None)

    def reserve(
        self, entries: Mapping[Source, Entry], wanted: Mapping[Source, Collection[str]]
    ) -> dict[Source, Collection[str]]:
        self._follow_moves(entries.values())
        self._adopt(entries, wanted)
        named = {
            self._name(source, entries[source], kinds): kinds for source, kinds in wanted.items()
        }
        self._folder.relabel({k: v for k, v in self._relabelled.items() if k in self._lines})
        with atomic(self._file) as scratch:
            scratch.write_text("".join(f"{json.dumps(vars(e))}\n" for e in self._entries.values()))
        if self._renamed:
            log.warning(
                "%s holds other results under the names of %d inputs. Both are kept: %s",
                self._folder.path,
                len(self._renamed),
                "; ".join(self._renamed[:LISTED_PROBLEMS]),
            )
        return named

    def _other_runs(self) -> Iterator[str]:
        for file in self._folder.private.glob("*.run"):
            if file.stem != self._run:
                try:
                    _run_lock(self._folder, file.stem).acquire(blocking=False).lock.release()
                    file.unlink(missing_ok=True)
                except Timeout:
                    yield file.stem

    def _read(self) -> list[Entry]:
        lines = self._file.read_bytes().splitlines() if self._file.exists() else []
        try:
            return [Entry(**json.loads(line)) for line in lines]
        except (ValueError, TypeError) as error:
            raise InputError(f"{self._file} is damaged ({error}). Delete it.") from None

    def _prune(self, entry: Entry) -> bool:
        """Frees the names of results that were deleted. True if the entry has any left."""
        if entry.run not in self._running:
            entry.label = entry.label if entry.label in self._lines else ""
            entry.stems = {
                role: stem
                for role, stem in entry.stems.items()
                if entry.prelabelled or (role, stem.lower()) in self._contents
            }
        return bool(entry.label or entry.stems)

    def _follow_moves(self, entries: Collection[Entry]) -> None:
        """A file with the name and content of one that is gone is that one, moved."""
        new = defaultdict(list)
        for entry in entries:
            if entry.path not in self._entries:
                new[Path(entry.path).name.lower(), entry.fingerprint].append(entry.path)
        for old in list(self._entries.values()) if new else ():
            was = Path(old.path)
            paths = new.get((was.name.lower(), old.fingerprint))
            idle = old.run not in self._running
            if paths and idle and (not was.exists() or was.samefile(paths[0])):
                del self._entries[old.path]
                old.path = paths.pop(0)
                self._entries[old.path] = old

    def _adopt(
        self, entries: Mapping[Source, Entry], wanted: Mapping[Source, Collection[str]]
    ) -> None:
        """Enters the results of these inputs that were written before there was a ledger."""
        recorded = {entry.label for entry in self._entries.values()}
        unrecorded = UnrecordedResults(self._folder, self._lines - recorded)
        for source, entry in entries.items():
            path = Path(entry.path)
            if entry.path in self._entries or not (labels := unrecorded.labels_of(path)):
                continue
            old = self._entries[entry.path] = replace(entry, label=labels[0], stems={})
            if "objects" in wanted[source]:
                self._relabelled |= dict.fromkeys(labels[1:])
            files = [self._folder.objects]
            for role in _roles(source) if unrecorded.has_one_owner(source.stem, path) else ():
                slot = role, source.stem.lower()
                if slot in self._contents and self._is_free(role, source.stem, on_disk=False):
                    old.stems[role] = source.stem
                    self._reserve(role, source.stem)
                    files.append(self._folder.file(*self._contents[slot][0]))
            written = min(file.stat().st_mtime_ns for file in files)
            if path.stat().st_mtime_ns > written:
                old.fingerprint = digest(written)

    def _name(self, source: Source, found: Entry, kinds: Collection[str]) -> Source:
        entry = self._entries.setdefault(found.path, found)
        entry.run = self._run
        entry.prelabelled |= "labelme" in kinds
        if entry.fingerprint != found.fingerprint:
            self._set_aside(entry, found.fingerprint, "objects" in kinds)
        for role, needed_by in _roles(source).items():
            if role not in entry.stems and needed_by.intersection(kinds):
                stem = source.stem
                if not self._is_free(role, stem):
                    stem = f"{stem}-{digest(entry.path, entry.fingerprint)[:TAG_LENGTH]}"
                    self._renamed.append(f"{source.name} is now {stem}")
                entry.stems[role] = stem
                self._reserve(role, stem)
        if "objects" in kinds and source.is_file:
            self._relabelled.setdefault(entry.label, None)
            options = source.name, entry.path, f"{entry.path}#{digest(self._run)[:TAG_LENGTH]}"
            entry.label = next(
                label for label in options if label == entry.label or label not in self._labels
            )
            self._labels.add(entry.label)
        return replace(
            source,
            stem=entry.stems.get("image") or entry.stems.get("frames", source.stem),
            video_stem=entry.stems.get("video", ""),
            label=entry.label or source.name,
        )

    def _set_aside(self, entry: Entry, fingerprint: str, writes_lines: bool) -> None:
        """The path now holds another file, as a memory card does on another day.

        The new file gets the names, since programs look for its results there. The old results
        get a tag, and any that the new file has from an earlier turn lose theirs.
        """
        old, new = entry.fingerprint[:TAG_LENGTH], fingerprint[:TAG_LENGTH]
        for role, stem in entry.stems.items():
            self._move(role, stem, f"{stem}-{old}")
            self._move(role, f"{stem}-{new}", stem)
        if entry.label:
            self._relabelled[entry.label] = f"{entry.label}#{old}"
            self._relabelled[f"{entry.label}#{new}"] = None if writes_lines else entry.label
        self._renamed.append(f"{entry.path} has changed, and its earlier results end in {old}")
        entry.fingerprint = fingerprint

    def _move(self, role: str, stem: str, new_stem: str) -> None:
        for folder, name in self._contents.get((role, stem.lower()), ()):
            target = self._folder.file(folder, new_stem + name[len(stem) :])
            self._folder.file(folder, name).replace(target)

    def _is_free(self, role: str, stem: str, on_disk: bool = True) -> bool:
        slot = role, stem.lower()
        if slot in self._reserved or (on_disk and slot in self._contents):
            return False
        if role == "frames":
            return ("numbered images", slot[1]) not in self._reserved
        numbered = NUMBERED.fullmatch(slot[1])
        return not (role == "image" and numbered and ("frames", numbered[1]) in self._reserved)

    def _reserve(self, role: str, stem: str) -> None:
        self._reserved.add((role, stem.lower()))
        # An image called clip_000001 has the name of a frame of clip.mp4.
        if role == "image" and (numbered := NUMBERED.fullmatch(stem.lower())):
            self._reserved.add(("numbered images", numbered[1]))
