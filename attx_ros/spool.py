"""Frames and records on disk, from their arrival until the mapper has them."""

import fcntl
import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock
from typing import Literal

from attx_ros.errors import AttxError
from attx_ros.frame import Frame, FrameInfo, RawLayout
from attx_ros.record import FrameRecord, Packed

_PICTURE, _FRAME, _RECORD = ".picture", ".frame", ".record"
_NO_POSE_YET = "the detector stopped before its pose arrived"


class _Header(Packed):
    format_version: Literal[1] = 1
    info: FrameInfo
    layout: RawLayout | None


def is_spool(path: Path) -> bool:
    """Tell whether a folder holds a detector's leftovers."""
    return path.is_dir() and any(entry.suffix in {_FRAME, _RECORD} for entry in path.iterdir())


class Spool:
    """Files named by order of arrival. Each is whole or absent, however the process ends.

    If the disk is full, what could not be written stays in memory, up to `MEMORY_BYTES`.
    """

    MEMORY_BYTES = 500_000_000

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.disk_error = ""
        folder.mkdir(parents=True, exist_ok=True)
        self._lock_file = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(self._lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            os.close(self._lock_file)
            raise AttxError(
                f"{folder}: another detector uses this spool; give each its own source"
            ) from error
        self._lock = Lock()
        self._stems: dict[str, str] = {}
        self._in_memory: dict[str, bytes] = {}
        self._held_bytes: dict[str, int] = {}
        for path in sorted(folder.iterdir()):
            if path.suffix in {_FRAME, _RECORD} and not path.name.startswith("."):
                self._stems[path.stem.partition("_")[2]] = path.stem
        self._last_ns = max(
            (int(stem.partition("_")[0]) for stem in self._stems.values()), default=0
        )
        self.unsent = deque(key for key in self._stems if self._path(key, _RECORD).exists())

    def __len__(self) -> int:
        """Return how many frames the mapper does not have yet."""
        return len(self._stems)

    def keys(self) -> list[str]:
        """Return the keys of those frames."""
        return list(self._stems)

    def _path(self, key: str, suffix: str) -> Path:
        return self.folder / f"{self._stems[key]}{suffix}"

    def _write(self, key: str, suffix: str, data: bytes | memoryview) -> bool:
        # No fsync: the kernel keeps the file through any crash of this process.
        scratch = self.folder / f".partial{suffix}"
        try:
            scratch.write_bytes(data)
            scratch.replace(self._path(key, suffix))
        except OSError as error:
            self.disk_error = f"{self.folder}: {error.strerror}"
            scratch.unlink(missing_ok=True)
            return False
        return True

    def keep(self, frame: Frame) -> Frame:
        """Put an image on disk; the frame returned holds no pixels in memory."""
        key, data = frame.info.key, frame.data
        assert not isinstance(data, Path)
        self._last_ns = max(self._last_ns + 1, time.time_ns())
        self._stems.setdefault(key, f"{self._last_ns}_{key}")
        if self._write(key, _PICTURE, data):
            self.disk_error = ""
            frame = Frame(frame.info, self._path(key, _PICTURE), frame.layout)
            self.note(frame.with_info(unlocated=_NO_POSE_YET))
        elif sum(self._held_bytes.values()) < self.MEMORY_BYTES:
            self._held_bytes[key] = len(data)
        else:
            frame = Frame(frame.with_info(failed=f"dropped: {self.disk_error}").info, b"")
        return frame

    def note(self, frame: Frame) -> None:
        """Record what is now known of a kept frame."""
        if isinstance(frame.data, Path):
            self._write(
                frame.info.key, _FRAME, _Header(info=frame.info, layout=frame.layout).pack()
            )

    def unprocessed(self) -> Iterator[Frame]:
        """Yield the frames that an earlier run kept but did not finish."""
        for key in [key for key in self._stems if not self._path(key, _RECORD).exists()]:
            path = self._path(key, _FRAME)
            header = _Header.unpack(path.read_bytes(), path)
            yield Frame(header.info, self._path(key, _PICTURE), header.layout)

    def finish(self, record: FrameRecord) -> None:
        """Exchange a frame for its record, and queue that for the mapper."""
        key, packed = record.info.key, record.pack()
        with self._lock:
            if key not in self._stems or key in self.unsent:
                return
            if self._write(key, _RECORD, packed):
                self._remove(key, _FRAME, _PICTURE)
            else:
                self._in_memory[key] = packed
            self._held_bytes.pop(key, None)
            self.unsent.append(key)

    def record(self, key: str) -> bytes:
        """Return a finished frame's packed record."""
        return self._in_memory.get(key) or self._path(key, _RECORD).read_bytes()

    def _remove(self, key: str, *suffixes: str) -> None:
        for suffix in suffixes:
            self._path(key, suffix).unlink(missing_ok=True)

    def acknowledge(self, key: str) -> None:
        """Forget a frame that the mapper has stored."""
        with self._lock:
            if key in self.unsent:
                self._remove(key, _FRAME, _PICTURE, _RECORD)
                self.unsent.remove(key)
                self._in_memory.pop(key, None)
                del self._stems[key]

    def close(self) -> None:
        """Release the folder, and remove it if nothing is left."""
        os.close(self._lock_file)
        with suppress(OSError):
            self.folder.rmdir()
