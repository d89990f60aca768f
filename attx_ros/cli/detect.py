"""`attx detect`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from attx_ros.cli.options import add_ray, add_settings, read_settings
from attx_ros.settings import ModelSettings


def configure(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a picture, or a folder to search"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="gets tiles.csv")
    parser.add_argument(
        "--masks", action="store_true", help="also trace the cracks, into masks/STEM.png"
    )
    add_ray(parser)
    add_settings(parser, ModelSettings)


def run(options: Namespace) -> list[str]:
    """Return the pictures that failed."""
    from attx_ros.jobs.detect import detect

    return detect(
        options.paths, options.out, read_settings(options), masks=options.masks, ray=options.ray
    )
