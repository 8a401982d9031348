"""stepscope says where every training step went.

Run `stepscope run -- python train.py`, or record a part of a program from its own code:

    with stepscope.profile("logs"):
        train()
"""

# Every Python of a recorded job imports these, so they import next to nothing themselves.
from stepscope._marks import span, step
from stepscope._profile import profile
from stepscope._recording import start, start_server, stop
from stepscope._report import Error, Report, load

__all__ = ["Error", "Report", "load", "profile", "span", "start", "start_server", "step", "stop"]
