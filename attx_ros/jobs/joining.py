"""Telling whether an input is already in a survey, and keeping it apart from the others there."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from attx_ros.errors import AttxError
from attx_ros.frame import Frame, frame_key
from attx_ros.jobs.inputs import Input
from attx_ros.picture_search import is_unread, twin_key
from attx_ros.sources.photos import PHOTO, renamed
from attx_ros.survey.admission import check_appendable
from attx_ros.survey.store import Survey

_PREFIX = re.compile(r"(\(input \d+\)/)?")
_MOST_DAMAGE_LINES = 100


def _prefix_of(name: str) -> str:
    found = _PREFIX.match(name)
    assert found is not None
    return found[0]


def _shared_photo(source: Path, photos: list[sqlite3.Row]) -> str | None:
    """Return a stored photo that the folder has too, reading one namesake from each card."""
    tried = set()
    for frame in photos:
        prefix = _prefix_of(frame["name"])
        if prefix not in tried and (path := source / frame["name"].removeprefix(prefix)).is_file():
            if frame_key(PHOTO, frame["stamp_ns"], path.read_bytes()) == frame["key"]:
                return str(frame["name"])
            tried.add(prefix)
    return None


class Joining:
    """One input's part of a survey. Another flight than those stored is refused, unless appended.

    Cards repeat each other's file names, so photos of the second have names such as
    `(input 2)/a.jpg`. Inputs are known by their content, as cards share a mount point too.
    """

    def __init__(self, given: Input, source: Path, survey: Survey, *, append: bool) -> None:
        self._given, self._survey, self._frames = given, survey, iter(given.frames)
        self._first = list(islice(self._frames, 1))
        self._stored = {frame["key"]: frame for frame in survey.frames()}
        self._are_photos = any(frame.info.source == PHOTO for frame in self._first)
        finished = [frame for frame in self._stored.values() if frame["status"] != "failed"]
        photos = [frame for frame in finished if frame["source"] == PHOTO]
        # Photos may be added to their folder.
        shared = self._stored_first() or _shared_photo(source, photos)
        if finished and not shared:
            if not append:
                raise AttxError(
                    f"{survey.folder}: holds another flight than {source}; choose another --out, "
                    "or give --append to join the two"
                )
            check_appendable(survey)
        cards = len({_prefix_of(frame["name"]) for frame in photos})
        self._prefix = _prefix_of(shared) if shared else f"(input {cards + 1})/" * bool(cards)
        if not (finished or append):
            survey.set_note("damage", None)
        survey.add_input(source)

    def _stored_first(self) -> str | None:
        for info in (frame.info for frame in self._first):
            # The key of a photo that cannot be read comes from its name, which proves nothing.
            if info.key in self._stored and not (self._are_photos and info.failed):
                return str(self._stored[info.key]["name"])
        return None

    def unfinished(self) -> Iterator[Frame]:
        """Yield the frames that the survey lacks, or has as failed."""
        for given in chain(self._first, self._frames):
            frame = renamed(given, self._prefix + given.info.name) if self._are_photos else given
            stored = self._stored.get(frame.info.key)
            if not stored or stored["status"] == "failed":
                yield frame

    def conclude(self) -> None:
        """Replace what earlier runs found wrong with this input; that of other inputs stands."""
        if self._are_photos:
            self._forget_converted()
            self._note_remarks()
        else:
            self._note_damage()

    def _forget_converted(self) -> None:
        names = {f["id"]: Path(f["name"]) for f in self._survey.frames() if f["source"] == PHOTO}
        readable = {twin_key(name) for name in names.values() if not is_unread(name)}
        self._survey.remove_failed(
            frame for frame, name in names.items() if is_unread(name) and twin_key(name) in readable
        )

    def _note_remarks(self) -> None:
        earlier = (self._survey.note("remarks") or {}).items()
        others = {name: text for name, text in earlier if _prefix_of(name) != self._prefix}
        own = {self._prefix + name: text for name, text in self._given.remarks.items()}
        self._survey.set_note("remarks", dict(sorted((others | own).items())))

    def _note_damage(self) -> None:
        name = " ".join(["damage of", *(frame.info.key for frame in self._first)])
        others = Counter(self._survey.note("damage")) - Counter(self._survey.note(name))
        own = self._given.faults[:_MOST_DAMAGE_LINES]
        self._survey.set_note("damage", sorted([*others.elements(), *own]))
        self._survey.set_note(name, own or None)
