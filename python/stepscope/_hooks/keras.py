"""Hooks for Keras 3, installed with the trainer of its TensorFlow or JAX back end."""

from types import ModuleType

from stepscope._hooks.compiled import calls
from stepscope._hooks.compiled.calls import Learning
from stepscope._hooks.compiled.windows import Tracer
from stepscope._hooks.imports import when_imported
from stepscope._hooks.jax import tracer as jax
from stepscope._hooks.spans import opener, patch
from stepscope._hooks.tensorflow import tracer as tensorflow


def install(trainer: ModuleType) -> None:
    tracer: Tracer
    if ".jax." in trainer.__name__:
        tracer, former_name, optimizer = jax.TRACER, "JAXTrainer", "JaxOptimizer"
    else:
        tracer, former_name, optimizer = tensorflow.TRACER, "TensorFlowTrainer", "TFOptimizer"
    model = getattr(trainer, former_name, None) or trainer.Trainer

    def hook_optimizer(module: ModuleType) -> None:
        owner = getattr(module, optimizer)
        calls.hook_learning(tracer, owner, "_backend_apply_gradients", Learning.OPTIMIZER_STEP)

    patch(model, "evaluate", opener("validation", "Model.evaluate"))
    when_imported(f"{trainer.__package__}.optimizer", hook_optimizer)
    when_imported("keras.src.saving.saving_lib", _hook_saving)


def _hook_saving(saving: ModuleType) -> None:
    for function in ("save_model", "save_weights_only"):
        patch(saving, function, opener("checkpoint", "saving a Keras model"))
