"""`format_1` holds a survey of two frames, with a note, and a spool of a third, as 0.1.0 wrote them."""

import json
import shutil
from pathlib import Path

from support.scenes import features


def test_a_survey_and_a_spool_of_format_1_open_whole(attx, tmp_path):
    survey = shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "survey")
    stored = (survey / "survey.sqlite").read_bytes()
    attx("export", survey, "--format", "geojson", "html")
    (crack,) = (feature["properties"] for feature in features(survey / "export/cracks.geojson"))
    assert (crack["id"], crack["length_m"], crack["note"], crack["views"]) == (
        "C1-0",
        0.228,
        "leaking",
        2,
    )
    assert (survey / "survey.sqlite").read_bytes() == stored

    attx("inspect", survey / "spool", "--out", survey)
    (crack,) = (feature["properties"] for feature in features(survey / "cracks.geojson"))
    assert (crack["id"], crack["note"], crack["views"]) == ("C1-0", "leaking", 3)
    assert {f["properties"]["class"] for f in features(survey / "candidates.geojson")} == {"crack"}
    assert json.loads((survey / "summary.json").read_text())["frames"]["located"] == 3
