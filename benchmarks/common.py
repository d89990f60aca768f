"""What the benchmarks share: the data folder, test photos and a way to print tables."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from attx_ros.dataset import read_dataset
from attx_ros.labelled import by_photo, join_photo
from attx_ros.vision.images import encode_jpeg

# The benchmarks build their input with the tests' builders.
sys.path.append(str(Path(__file__).parents[1] / "test"))


def shared_folder():
    if "ATTX_SHARED" not in os.environ:
        sys.exit("Set ATTX_SHARED to the folder that holds data/ and geo/; see docs/training.md.")
    return Path(os.environ["ATTX_SHARED"])


def sdnet_jpegs(count):
    """Whole 16.5 MP SDNET2018 photos, from all three slabs."""
    photos = list(by_photo(read_dataset(shared_folder() / "data/sdnet2018").tiles).values())
    chosen = photos[:: len(photos) // count][:count]
    return [encode_jpeg(join_photo(tiles, colour=True)[0], 90) for tiles in chosen]


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def table(header, rows):
    def cell(value):
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()


def run_parts(description, *parts):
    """Run all the parts of a benchmark, or those named on the command line."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="|".join(by_name))
    for name in parser.parse_args().parts or by_name:
        with tempfile.TemporaryDirectory() as folder:
            by_name[name](Path(folder))
