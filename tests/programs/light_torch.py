"""Imported before torch, it spares each process a third of the time that it takes to come and go.

Nothing here runs on a GPU, and the collector need not look at what an import has made.
"""

import gc
import sys

sys.modules["triton"] = None
gc.disable()
import torch  # noqa: E402, F401

gc.freeze()
gc.enable()
