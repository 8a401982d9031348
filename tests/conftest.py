import pytest
from harness import Recorder


@pytest.fixture
def record(tmp_path):
    return Recorder(tmp_path)
