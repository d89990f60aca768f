"""`attx detect`: tile scores, and masks if asked for, for pictures that need no pose."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
from tqdm import tqdm

from attx_ros.arrays import Floats, Ints
from attx_ros.errors import ImageError
from attx_ros.files import replacing
from attx_ros.parallel import ordered_map
from attx_ros.picture_names import named_pictures, unique_stems
from attx_ros.settings import ModelSettings
from attx_ros.tables import write_table
from attx_ros.vision.detector import Detector
from attx_ros.vision.examine import draw_mask, examine
from attx_ros.vision.images import read_image
from attx_ros.vision.tiling import tile_boxes

log = logging.getLogger(__name__)

_HEADINGS = ("image", "x", "y", "width", "height", "score", "label")


def detect(
    paths: Sequence[Path], out: Path, settings: ModelSettings, *, masks: bool = False
) -> list[str]:
    """Write `tiles.csv`, and return one line for each picture that could not be read."""
    mask_folder = (out / "masks").absolute()
    names = named_pictures(paths, lambda path: mask_folder in path.absolute().parents)
    stems = unique_stems(names)
    detector = Detector(settings)
    failures: list[str] = []

    def scored(path: Path) -> tuple[Ints, Floats, list[str]] | ImageError:
        try:
            pixels = read_image(path, colour=detector.colour)
            detection, traces = examine(detector, pixels, trace=masks)
        except ImageError as error:
            return error
        height, width = pixels.shape[:2]
        if masks:
            with replacing(mask_folder / f"{stems[path]}.png") as scratch:
                scratch.write_bytes(cv2.imencode(".png", draw_mask(traces, width, height))[1].data)
        return tile_boxes(width, height), detection.scores, detector.labels(detection)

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
            boxes, scores, labels = result
            for box, score, label in zip(boxes.tolist(), scores.tolist(), labels, strict=True):
                yield name, *box, round(score, 4), label

    write_table(out / "tiles.csv", _HEADINGS, rows())
    log.info(
        "%d of %d pictures scored into %s",
        len(names) - len(failures),
        len(names),
        out / "tiles.csv",
    )
    return failures
