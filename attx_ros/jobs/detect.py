"""`attx detect`: tile scores, and masks if asked for, for pictures that need no pose."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
from tqdm import tqdm

from attx_ros.arrays import Floats, Ints
from attx_ros.errors import AttxError, ImageError
from attx_ros.files import replacing
from attx_ros.parallel import ordered_map
from attx_ros.settings import ModelSettings
from attx_ros.tables import write_table
from attx_ros.vision.detector import Detector
from attx_ros.vision.examine import draw_mask, examine
from attx_ros.vision.images import find_images, read_image
from attx_ros.vision.tiling import tile_boxes

log = logging.getLogger(__name__)

_HEADINGS = ("image", "x", "y", "width", "height", "score", "label")


def _named(paths: Sequence[Path], out: Path) -> dict[Path, str]:
    """Name each picture by its path under the folder given, or in full if that is not enough."""
    names, masks = {}, (out / "masks").absolute()
    for root in paths:
        found = (
            [path for path in find_images(root) if masks not in path.absolute().parents]
            if root.exists()
            else [root]
        )
        if not found:
            raise AttxError(f"{root}: holds no JPEG, PNG, TIFF, BMP or WebP pictures")
        names.update(
            {
                path: path.name if path == root else path.relative_to(root).as_posix()
                for path in found
            }
        )
    uses = Counter(names.values())
    return {path: name if uses[name] == 1 else path.as_posix() for path, name in names.items()}


def _mask_paths(names: dict[Path, str], out: Path) -> dict[Path, Path]:
    stems = Counter(path.stem for path in names)
    unique = {
        path: path.stem if stems[path.stem] == 1 else name.strip("/.").replace("/", "__")
        for path, name in names.items()
    }
    return {path: out / "masks" / f"{stem}.png" for path, stem in unique.items()}


def detect(
    paths: Sequence[Path], out: Path, settings: ModelSettings, *, masks: bool = False
) -> list[str]:
    """Write `tiles.csv`, and return one line for each picture that could not be read."""
    if not any(path.exists() for path in paths):
        raise AttxError(f"{paths[0]}: no such file or folder")
    names = _named(paths, out)
    mask_paths = _mask_paths(names, out)
    detector = Detector(settings)
    failures: list[str] = []

    def scored(path: Path) -> tuple[Ints, Floats] | ImageError:
        try:
            pixels = read_image(path, colour=detector.colour)
            scores, traces = examine(detector, pixels, trace=masks)
        except ImageError as error:
            return error
        height, width = pixels.shape[:2]
        if masks:
            with replacing(mask_paths[path]) as scratch:
                scratch.write_bytes(cv2.imencode(".png", draw_mask(traces, width, height))[1].data)
        return tile_boxes(width, height), scores

    def rows() -> Iterator[tuple[object, ...]]:
        results = tqdm(
            ordered_map(scored, names, detector.workers),
            total=len(names),
            unit="picture",
            disable=None,
        )
        for name, result in zip(names.values(), results, strict=True):
            if isinstance(result, ImageError):
                failures.append(str(result))
                continue
            boxes, scores = result
            for box, score, cracked in zip(
                boxes.tolist(), scores.tolist(), scores >= detector.threshold, strict=True
            ):
                yield name, *box, round(score, 4), "crack" if cracked else "clear"

    write_table(out / "tiles.csv", _HEADINGS, rows())
    log.info(
        "%d of %d pictures scored into %s",
        len(names) - len(failures),
        len(names),
        out / "tiles.csv",
    )
    return failures
