import pytest

from support import messages
from support.strips import strip_messages, write_settings


@pytest.fixture
def settings(tmp_path):
    return write_settings(tmp_path)


@pytest.fixture
def strip(tmp_path, settings, attx):
    """A bag of 40 frames, and in `whole` the survey of an undisturbed run."""
    bag = messages.write_bag(tmp_path / "bag", strip_messages(40))
    attx("inspect", bag, "--out", tmp_path / "whole", "--params", settings)
    return bag
