"""`attx inspect`: a bag, photos, a spool or a stored survey, through to the report."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from attx_ros.errors import AttxError, ImageError, UnlocatedError
from attx_ros.frame import Frame, frame_key
from attx_ros.geometry.view import Anchor, View
from attx_ros.pipeline import Pipeline
from attx_ros.record import FrameRecord
from attx_ros.report.deliver import deliver
from attx_ros.settings import MeshSettings, Settings
from attx_ros.sources.bag import Bag, is_bag
from attx_ros.sources.bag_flight import BagFlight
from attx_ros.sources.photos import PhotoLocator
from attx_ros.spool import Spool, is_spool
from attx_ros.survey.mapper import Mapper, load_mesh, stored_settings
from attx_ros.survey.store import Survey, is_survey
from attx_ros.vision.images import find_images

log = logging.getLogger(__name__)

_FRAMES_BEFORE_MESH_CHECK = 20


@dataclass
class _Input:
    frames: Iterable[Frame]
    count: int
    settings: Settings
    faults: list[str] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)
    records: Iterable[FrameRecord] = ()
    anchors: Callable[[], list[Anchor]] = list


def _over_stored(settings: Settings, survey: Survey) -> Settings:
    """Fill in what was not given from the survey; a new mesh takes nothing from the old."""
    kept = stored_settings(survey).model_dump(
        exclude=set(MeshSettings.model_fields) if settings.mesh else set()
    )
    return Settings.model_validate(kept | settings.model_dump(exclude_unset=True))


def _open(source: Path, out: Path, settings: Settings, stack: ExitStack) -> _Input:
    if is_bag(source):
        if settings.poses:
            raise AttxError(
                f"poses: inspect the bag first, then attx inspect {out} --out {out} --poses FILE"
            )
        bag = stack.enter_context(Bag(source))
        flight = BagFlight(bag, settings)
        anchors = flight.intake.tracker.georeference.anchors
        return _Input(flight.frames(), flight.count, settings, bag.damage, anchors=anchors)
    if is_spool(source):
        if is_survey(out):
            with Survey(out) as survey:
                settings = _over_stored(settings, survey)
        spool = stack.enter_context(closing(Spool(source)))
        records = (FrameRecord.unpack(spool.record(key), source) for key in list(spool.unsent))
        return _Input(spool.unprocessed(), len(spool), settings, records=records)
    if source.suffix == ".bag":
        raise AttxError(f"{source}: a ROS 1 bag; convert it with rosbags-convert")
    paths = [
        path
        for path in find_images(source)
        if out.absolute() not in path.absolute().parents or out == source
    ]
    if not paths:
        raise AttxError(f"{source}: neither a ROS 2 bag nor a folder of photos")
    locator = PhotoLocator(settings, paths)
    frames = (locator.frame(path, source) for path in paths)
    return _Input(frames, len(paths), locator.placing_mesh(settings), remarks=locator.disagreements)


def _shares_a_photo(source: Path, survey: Survey) -> bool:
    for frame in survey.frames():
        if frame["status"] != "failed" and (path := source / frame["name"]).is_file():
            return bool(frame_key("photo", frame["stamp_ns"], path.read_bytes()) == frame["key"])
    return False


def _unfinished(frames: Iterable[Frame], source: Path, survey: Survey) -> Iterator[Frame]:
    """Skip stored frames, and refuse another flight than the one in the survey."""
    stored, frames = {frame["key"] for frame in survey.frames()}, iter(frames)
    first = list(islice(frames, 1))
    has_work = survey.frame_count() > survey.statuses()["failed"]
    # Photos may be added to their folder, and a spool is the rest of its own flight.
    is_same = is_spool(source) or any(frame.info.key in stored for frame in first)
    if has_work and not (is_same or _shares_a_photo(source, survey)):
        raise AttxError(
            f"{survey.folder}: holds another flight than {source}; choose another --out"
        )
    if not is_spool(source):
        survey.set_note("input", str(source.resolve()))
    return (frame for frame in chain(first, frames) if frame.info.key not in stored)


def _finish(mapper: Mapper, *, force: bool = False) -> list[str]:
    survey = mapper.survey
    state = [
        survey.frame_count(),
        max((f["id"] for f in survey.frames()), default=0),
        len(survey.decisions()),
    ]
    state += [survey.note(name) for name in ("settings", "mesh", "alignment")]
    if (
        force
        or mapper.settings.elements
        or survey.note("finished") != state
        or not (survey.folder / "report.html").exists()
    ):
        survey.set_results(mapper.results())
        deliver(survey)
        if apart := mapper.mismatch(final=True):
            raise AttxError(apart)
        survey.set_note("finished", state)
    frames = survey.frames()
    faults = [
        f"{frame['name']}: {frame['reason']}" for frame in frames if frame["status"] == "failed"
    ]
    if unlocated := [frame for frame in frames if frame["status"] == "unlocated"]:
        first = f"{unlocated[0]['name']}: {unlocated[0]['reason']}"
        if len(unlocated) + len(faults) == len(frames):
            faults.append(f"no frame could be located, though all are classified and kept. {first}")
        else:
            log.warning(
                "%d frames are unlocated and listed in frames.csv. %s", len(unlocated), first
            )
    return faults


def _better_view(record: FrameRecord, locator: PhotoLocator) -> View | str:
    info = record.info
    assert locator.solution is not None
    try:
        if info.original and Path(info.original).is_file():
            return locator.view(Path(info.original))
        shot = locator.solution.find(info.name)
        stored = info.view and info.view.camera
        if not (camera := shot.camera or stored):
            raise UnlocatedError("neither the poses nor the frame give its lens")
        if stored:
            turns = {"quarter_turns": stored.quarter_turns}
            return locator.solved_view(
                shot, camera.resized(stored.width, stored.height).model_copy(update=turns)
            )
        return locator.solved_view(shot, camera.resized(record.width, record.height))
    except (ImageError, UnlocatedError) as error:
        return str(error)


def reproject(source: Path, out: Path, settings: Settings) -> list[str]:
    """Project a stored survey again with the settings given, without running the model."""
    if is_survey(out) and out.resolve() != source.resolve():
        raise AttxError(f"{out}: already holds a survey; choose another --out, or {source} itself")
    with Survey(source) as old:
        settings = _over_stored(settings, old)
        views = None
        if settings.poses:
            photos = [
                Path(record.info.original) for _, record in old.records() if record.info.original
            ]
            locator = PhotoLocator(settings, photos)
            settings = locator.placing_mesh(settings)
            views = {
                frame: _better_view(r, locator) for frame, r in old.records() if not r.info.failed
            }
            if not any(isinstance(view, View) for view in views.values()):
                raise AttxError(
                    f"{settings.poses}: locates none of the survey's frames; see "
                    "frames.csv for their names"
                )
        mesh = load_mesh(settings)
        with Survey(out, create=True, durable=False) as survey:
            if out.resolve() != source.resolve():
                old.copy_to(survey)
            if views:
                survey.set_views(views)
                survey.set_note("remarks", locator.disagreements)
            return _finish(Mapper(survey, settings, mesh, new_mesh=True), force=True)


def inspect(source: Path, out: Path, settings: Settings) -> list[str]:
    """Build, or carry on building, a survey in `out`. Returns a line for each bad input."""
    if not source.exists():
        raise AttxError(f"{source}: no such file or folder")
    if is_survey(source) and (source.resolve() != out.resolve() or not find_images(source)):
        return reproject(source, out, settings)
    with ExitStack() as stack:
        given = _open(source, out, settings, stack)
        mesh, pipeline = load_mesh(given.settings), Pipeline(settings)
        survey = stack.enter_context(Survey(out, create=True, durable=False))
        survey.claim_model(pipeline.model)
        unfinished = _unfinished(given.frames, source, survey)
        poses = settings.poses and str(settings.poses.resolve())
        if survey.frame_count() and survey.note("poses") != poses:
            raise AttxError(
                f"{out}: was made with other poses; to change them, run attx inspect "
                f"{out} --out {out} --poses FILE"
            )
        survey.set_note("poses", poses)
        mapper = Mapper(survey, given.settings, mesh)
        records = chain(given.records, pipeline.run(unfinished))
        progress = tqdm(
            records, total=given.count, initial=survey.frame_count(), unit="frame", disable=None
        )
        for done, record in enumerate(progress, 1):
            survey.add(record)
            mapper.update()
            if done == _FRAMES_BEFORE_MESH_CHECK and (apart := mapper.mismatch(final=False)):
                raise AttxError(apart)
        survey.refine_anchors(given.anchors())
        survey.set_note("remarks", given.remarks)
        if is_spool(source):
            survey.set_note("backlog", None)
        survey.set_note("damage", given.faults[:100])
        return given.faults + _finish(mapper)
