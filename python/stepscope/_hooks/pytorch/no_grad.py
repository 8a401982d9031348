"""Tells what the blocks of code that run with gradients off are for.

A block is known by the line that enters it. One that calls the model before anything was learnt,
and does so to act, is a rollout, and an instant marks each return to it. Any other gets a span if
the last step did not run it, as it may be an evaluation. So a block that runs in each step, such as
a teacher's or a target network's, records nothing. convert/analysis/steps judges the rest.
"""

import sys
import threading
from dataclasses import dataclass
from types import FrameType, ModuleType
from typing import Any

from stepscope import _native
from stepscope._hooks.pytorch import learning
from stepscope._hooks.spans import patch

_ROLLOUT = _native.intern("rollout", "Rollout begins")
_ENVIRONMENT = _native.intern("environment", "Environments loaded")
_ENVIRONMENT_LIBRARIES = frozenset(("dm_env", "envpool", "gym", "gymnasium", "pettingzoo"))
# Fewer calls may be a check of shapes, or a warm-up.
_FEWEST_ROLLOUT_CALLS = 16
_MAX_SITES = 1000


@dataclass(slots=True)
class _Site:
    function: str
    line: int
    came_first: bool  # It ran before anything was learnt.
    distributions_before: int
    last_round: int = 0
    is_rare: bool = False
    is_rollout: bool = False
    # These describe its calls of the model before anything was learnt.
    calls: int = 0
    in_eval_mode: bool = False


class _ThreadState(threading.local):
    depth = 0
    site: _Site | None = None  # That of the outermost block.
    span: int | None = None


_thread = _ThreadState()
_sites: dict[tuple[int, int], _Site] = {}
_distributions = 0
_last_rollout_round = -1
_withdrawn = False


def install(torch: ModuleType) -> None:
    """TorchScript compiles no_grad from its source, so the class that it calls is hooked."""
    enters, exits = torch.no_grad.__enter__.__code__, torch.no_grad.__exit__.__code__
    is_grad_enabled = torch.is_grad_enabled

    def on_enter(frame: FrameType) -> None:
        _enter(frame.f_back if is_grad_enabled() else None)

    def before_inference(_arguments: object) -> None:
        _enter(sys._getframe(1) if is_grad_enabled() else None)

    patch(torch.set_grad_enabled, "__init__", _native.by_caller(enters, on_enter, exits, _exit))
    patch(torch.inference_mode, "__enter__", before_inference)
    patch(torch.inference_mode, "__exit__", _exit)
    patch(torch.distributions.Distribution, "__init__", _count_distribution)


def withdraw() -> None:
    """For a loader's worker, and for a process whose first rollout may have been missed."""
    global _withdrawn
    _withdrawn = True


def stop_counting_distributions() -> None:
    """Dynamo traces their constructor, and so must find the original."""
    distribution = sys.modules["torch"].distributions.Distribution
    hook: Any = vars(distribution)["__init__"]
    if isinstance(hook, _native.Intercept):
        distribution.__init__ = vars(hook)["__wrapped__"]


def note_environment() -> None:
    if _has_environments():
        _native.instant(_ENVIRONMENT)


def note_model_call(in_training_mode: bool) -> None:
    site = _thread.site
    if site is None or site.is_rollout or learning.has_begun:
        return
    site.calls += 1
    site.in_eval_mode |= not in_training_mode
    # Judging only at powers of two keeps it cheap for a loop that never learns.
    if site.calls.bit_count() == 1 and learning.has_optimizer and _acts(site):
        site.is_rollout = True
        _note_rollout()


def _has_environments() -> bool:
    return any(library in sys.modules for library in _ENVIRONMENT_LIBRARIES)


def _acts(site: _Site) -> bool:
    """An evaluation before training is in eval mode, and neither draws actions nor generates."""
    if _has_environments():
        return True
    if site.calls < _FEWEST_ROLLOUT_CALLS:
        return False
    if not site.in_eval_mode or _distributions > site.distributions_before + 1:
        return True
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_name != "generate":
        frame = frame.f_back
    return frame is not None


def _count_distribution(_arguments: object) -> None:
    global _distributions
    _distributions += 1


def _note_rollout() -> None:
    global _last_rollout_round
    if _last_rollout_round != learning.rounds:
        _last_rollout_round = learning.rounds
        _native.instant(_ROLLOUT)


def _site_of(frame: FrameType) -> _Site | None:
    while frame.f_code.co_name == "decorate_context" and frame.f_back is not None:
        frame = frame.f_back
    key = id(frame.f_code), frame.f_lasti
    site = _sites.get(key)
    if site is None and len(_sites) < _MAX_SITES:
        site = _sites[key] = _Site(
            frame.f_code.co_name, frame.f_lineno, not learning.has_begun, _distributions
        )
    return site


def _enter(frame: FrameType | None) -> None:
    """`frame` is None if gradients were off already."""
    thread = _thread
    thread.depth += 1
    if thread.depth > 1 or frame is None or _withdrawn:
        return
    site = thread.site = _site_of(frame)
    if site is None:
        return
    if site.is_rollout:
        _note_rollout()
        return
    if site.last_round != learning.rounds:
        # If it came first and no call of a model was seen in it, it may be a rollout all the same.
        is_judged = site.calls > 0 or not site.came_first
        site.is_rare = is_judged and learning.rounds - site.last_round > 1
        site.last_round = learning.rounds
    if site.is_rare:
        thread.span = _native.intern("no_grad", f"no_grad in {site.function}")
        _native.begin(thread.span, object=site.line)


def _exit(_arguments: object) -> None:
    thread = _thread
    if thread.depth > 1:
        thread.depth -= 1
        return
    thread.depth, thread.site = 0, None
    if thread.span is not None:
        _native.end(thread.span)
        thread.span = None
