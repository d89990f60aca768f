import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from support.scenes import features


def test_the_wheel_inspects_a_flight_without_the_checkout(flight, finished_survey, tmp_path):
    unwanted = shutil.ignore_patterns(
        ".*", "*.egg-info", "__pycache__", "test", "demo", "build", "runs"
    )
    source = shutil.copytree(Path(__file__).parents[1], tmp_path / "source", ignore=unwanted)
    build = f"from setuptools import build_meta; build_meta.build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    shutil.rmtree(source)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "installed")
    assert (tmp_path / "installed/attx_training/recipes/adapt.yaml").exists()

    # Without `site`, the libraries are found but the editable installation is not.
    libraries = [path for path in sys.path if path.endswith(("site-packages", "dist-packages"))]
    job = "inspect", flight / "bag", "--out", "out", "--params", flight / "params.yaml"
    subprocess.run(
        [sys.executable, "-S", "-m", "attx_ros", *job],
        cwd=tmp_path,
        env={"PYTHONPATH": ":".join([str(tmp_path / "installed"), *libraries])},
        check=True,
    )
    assert features(tmp_path / "out/cracks.geojson") == features(finished_survey / "cracks.geojson")
