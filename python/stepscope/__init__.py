"""stepscope says where every training step went. Run `stepscope run -- python train.py`."""

from stepscope import _native

__all__ = ["step"]

_STEP = _native.intern("step_marker", "stepscope.step")


def step() -> None:
    """Ends a training step here. Only loops whose steps are not found by themselves need it.

    It does nothing when the process is not being recorded.
    """
    _native.instant(_STEP)
    _native.sync_detail()
