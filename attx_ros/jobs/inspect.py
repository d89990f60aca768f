"""`attx inspect`: a bag, photos, a spool or a stored survey, through to the report."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from attx_ros.errors import AttxError
from attx_ros.frame import Frame, frame_key
from attx_ros.jobs.finish import digest_of, finish
from attx_ros.jobs.inputs import Input, open_input
from attx_ros.jobs.reproject import reproject
from attx_ros.jobs.workers import start_workers
from attx_ros.picture_search import find_images
from attx_ros.pipeline import Pipeline
from attx_ros.record import FrameRecord
from attx_ros.settings import FlightSettings, PhotoSettings, Settings
from attx_ros.spool import is_spool
from attx_ros.survey.admission import Admission, check_appendable
from attx_ros.survey.mapper import Mapper, load_mesh
from attx_ros.survey.store import Survey, is_survey

log = logging.getLogger(__name__)

_FRAMES_BEFORE_MESH_CHECK = 20


def _shares_a_photo(source: Path, survey: Survey) -> bool:
    for frame in survey.frames():
        if frame["status"] != "failed" and (path := source / frame["name"]).is_file():
            return bool(frame_key("photo", frame["stamp_ns"], path.read_bytes()) == frame["key"])
    return False


def _unfinished(given: Input, source: Path, survey: Survey, *, append: bool) -> Iterator[Frame]:
    """Skip finished frames, and refuse another flight than the one in the survey."""
    statuses, frames = (
        {frame["key"]: frame["status"] for frame in survey.frames()},
        iter(given.frames),
    )
    first = list(islice(frames, 1))
    has_work = survey.frame_count() > survey.statuses()["failed"]
    # Photos may be added to their folder.
    is_same = any(frame.info.key in statuses for frame in first)
    if has_work and not (is_same or _shares_a_photo(source, survey)):
        if not append:
            raise AttxError(
                f"{survey.folder}: holds another flight than {source}; choose another --out, or "
                "give --append to join the two"
            )
        check_appendable(survey)
    survey.add_input(source)
    return (f for f in chain(first, frames) if statuses.get(f.info.key, "failed") == "failed")


def _admitted(
    records: Iterable[FrameRecord], survey: Survey, *, append: bool
) -> Iterator[FrameRecord]:
    admission = Admission(survey, append=append)
    for record in records:
        admission.check(record.info)
        yield record


def _locating_settings(settings: Settings) -> dict[str, object]:
    names = {*FlightSettings.model_fields, *PhotoSettings.model_fields}
    files = {
        name: digest_of(path) or path.name
        for name in names
        if isinstance(path := getattr(settings, name), Path)
    }
    return settings.model_dump(mode="json", include=names, exclude_defaults=True) | dict(
        sorted(files.items())
    )


def _locate_again(given: Input, survey: Survey) -> None:
    """Give stored frames the poses that new settings give them; their scores stand."""
    log.info(
        "%s: the settings for poses have changed, so its frames are located again", survey.folder
    )
    found = {frame.info.key: frame.info for frame in given.frames}
    infos = {n: found.get(r.info.key, r.info) for n, r in survey.records() if not r.info.failed}
    survey.set_views({frame: info.view or info.unlocated for frame, info in infos.items()})


def _note_faults(given: Input, survey: Survey) -> None:
    """Keep an input's remarks and damage for the report, beside those of any other input."""
    shared = len(survey.inputs()) > 1
    remarks, damage = (shared and survey.note(name) for name in ("remarks", "damage"))
    survey.set_note("remarks", (remarks or {}) | given.remarks)
    survey.set_note("damage", list(dict.fromkeys((damage or []) + given.faults))[:100])


def inspect(source: Path, out: Path, settings: Settings, *, ray: str | None = None) -> list[str]:
    """Build, or carry on building, a survey in `out`. Returns a line for each bad input."""
    if not source.exists():
        raise AttxError(f"{source}: no such file or folder")
    if is_survey(source) and (source.resolve() != out.resolve() or not find_images(source)):
        return reproject(source, out, settings)
    with ExitStack() as stack:
        given = open_input(source, out, settings, stack)
        mesh = load_mesh(given.settings)
        detector, mapped = start_workers(settings, ray, stack)
        pipeline = Pipeline(detector, trace=settings.trace)
        survey = stack.enter_context(Survey(out, create=True, durable=False))
        records: Iterable[FrameRecord]
        if from_spool := is_spool(source):
            left = chain(given.records, mapped(pipeline.process, given.frames))
            records = _admitted(left, survey, append=settings.append)
        else:
            survey.claim_model(pipeline.model)
            unfinished = _unfinished(given, source, survey, append=settings.append)
            records = mapped(pipeline.process, unfinished)
        mapper = Mapper(survey, given.settings, mesh)
        # Each camera of a survey has settings of its own; a survey's first note names no camera.
        notes, locating = ("locating", f"locating {settings.source}"), _locating_settings(settings)
        if not from_spool and locating not in map(survey.note, notes):
            if survey.frame_count():
                _locate_again(open_input(source, out, settings, stack), survey)
                mapper.start_over()
            for name in notes:
                survey.set_note(name, locating)
        progress = tqdm(
            records, total=given.count, initial=survey.frame_count(), unit="frame", disable=None
        )
        for done, record in enumerate(progress, 1):
            survey.add(record)
            mapper.update()
            if done == _FRAMES_BEFORE_MESH_CHECK and (apart := mapper.mismatch(final=False)):
                raise AttxError(apart)
        survey.refine_anchors(given.anchors())
        if from_spool:
            survey.set_note("backlog", None)
        else:
            _note_faults(given, survey)
        return given.faults + finish(mapper)
