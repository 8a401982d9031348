import signal

import pytest
from harness import Recorder

# A shell starts background jobs with SIGINT ignored, and the jobs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def record(tmp_path):
    return Recorder(tmp_path)
