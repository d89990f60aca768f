import os
from pathlib import Path

import pytest

# It sets up the environment that PyTorch reads on import.
import attx_ros  # noqa: F401

os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_PYTHON_CHECK_FIELDS="1")


@pytest.fixture(scope="session")
def shared():
    folder = Path(os.environ.get("ATTX_SHARED", "/nonexistent"))
    if not folder.is_dir():
        pytest.skip("ATTX_SHARED does not name the folder of public data")
    return folder


@pytest.fixture
def attx(capsys):
    """Run a command in this process; return its output, having checked its status."""
    from attx_ros.cli.main import main

    def run(*arguments, status=0):
        capsys.readouterr()
        found = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert found == status, output
        return output.out + output.err

    return run


@pytest.fixture(scope="session")
def flight(tmp_path_factory):
    """A small simulated flight with exact poses."""
    from attx_ros.simulation.scenario import Scenario
    from attx_ros.simulation.simulate import simulate

    folder = tmp_path_factory.mktemp("flight")
    simulate(folder, Scenario(length_m=0.7, lanes=2, frame_size=(1280, 1024)))
    return folder


@pytest.fixture(scope="session")
def finished_survey(flight, tmp_path_factory):
    from attx_ros.jobs.inspect import inspect
    from attx_ros.settings import load_settings

    folder = tmp_path_factory.mktemp("survey")
    assert inspect(flight / "bag", folder, load_settings(params=flight / "params.yaml")) == []
    return folder


@pytest.fixture
def survey(finished_survey, tmp_path):
    """A copy that a test may change."""
    from shutil import copytree

    return copytree(finished_survey, tmp_path / "survey")


_domains = iter(range(os.getpid() % 50 + 1, 101))


@pytest.fixture
def processes(tmp_path):
    from support.processes import Processes

    started = Processes(tmp_path, next(_domains))
    yield started
    started.close()


@pytest.fixture(scope="session")
def rust_model(tmp_path_factory):
    """The default model, briefly adapted to a site with scratches and rust."""
    pytest.importorskip("torch")
    from attx_training.adapt import Adaptation, adapt
    from attx_training.recipe import read_recipe, varied
    from support.sites import write_site

    folder = tmp_path_factory.mktemp("adapted")
    quick = varied(read_recipe("adapt"), schedule={"epochs": 2, "batch_size": 12})
    (folder / "quick.yaml").write_text(quick.model_dump_json())
    site = write_site(folder / "site", ("clear", "crack", "rust"), range(12))
    adapt(site, folder / "rusty", Adaptation(recipe=str(folder / "quick.yaml"), device="cpu"))
    return folder / "rusty"


@pytest.fixture
def peer(processes):
    pytest.importorskip("rclpy")
    from support.peer import Peer

    made = Peer(processes.domain)
    yield made
    made.node.destroy_node()
    made.context.shutdown()
