"""`attx inspect`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from attx_ros.cli.options import add_ray, add_settings, read_settings
from attx_ros.settings import (
    FlightSettings,
    FrameSettings,
    MapSettings,
    PhotoSettings,
    SurveySettings,
)


def configure(parser: ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "input", type=Path, help="a bag, a folder of photos, a survey, or a detector's spool"
    )
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the survey's folder"
    )
    add_ray(parser)
    add_settings(parser, MapSettings, SurveySettings, FrameSettings, PhotoSettings, FlightSettings)


def run(options: Namespace) -> list[str]:
    """Return the faults in the input."""
    from attx_ros.jobs.inspect import inspect

    return inspect(options.input, options.out, read_settings(options), ray=options.ray)
