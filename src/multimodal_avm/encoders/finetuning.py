"""The training loop of both fine-tuning commands: mixed precision, several devices, checkpoints and exact resume.

All that is random in a step comes from the seed and the step's number. So a checkpoint holds only weights and the
optimiser's state, and a run that was killed ends with the same weights as one that was not.
"""

import json
import logging
import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file

from multimodal_avm.encoders.runtime import Runtime, map_ahead
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.files import atomic
from multimodal_avm.progress import track

# The positions of some examples, and a generator for any augmentation, to the arguments of the network's `forward`.
MakeBatch = Callable[[np.ndarray, np.random.Generator], dict[str, torch.Tensor]]

WARM_UP_SHARE = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int  # on each device
    learning_rate: float
    head_learning_rate: float  # for the parameters whose names start with `head`
    seed: int = 0
    checkpoint_steps: int = 200


def checkpoint_path(out: Path) -> Path:
    """Where a run that will write the folder `out` keeps its checkpoint. Delete it once `out` is written."""
    return out.resolve().with_name(f"{out.resolve().name}.checkpoint")


def finetune(
    network: torch.nn.Module,
    examples: int,
    make_batch: MakeBatch,
    schedule: Schedule,
    runtime: Runtime,
    checkpoint: Path,
    inputs_digest: str,
) -> bool:
    """Train a network whose `forward` returns its loss, in place, resuming from `checkpoint` if that exists.

    `inputs_digest` names the starting encoder and the examples. Returns whether this is the process that should write
    the result; the network is left on its device, in evaluation mode.
    """
    with _accelerated(runtime) as accelerator:
        devices, rank = accelerator.num_processes, accelerator.process_index
        run = json.dumps([inputs_digest, examples, devices, asdict(replace(schedule, checkpoint_steps=0))])
        steps_an_epoch = math.ceil(examples / (schedule.batch_size * devices))
        steps = schedule.epochs * steps_an_epoch
        optimiser = _optimiser(network.to(accelerator.device), schedule)
        peaks = [group["lr"] for group in optimiser.param_groups]
        first = _resume(checkpoint, run, network, optimiser, accelerator) if checkpoint.exists() else 0
        model, stepper = accelerator.prepare(network.train(), optimiser)

        def batch_of(step: int) -> dict[str, torch.Tensor]:
            epoch, place = divmod(step, steps_an_epoch)
            order = np.random.default_rng([schedule.seed, epoch]).permutation(examples)
            # The last batch wraps round, so that every device has a full one.
            positions = (place * devices + rank) * schedule.batch_size + np.arange(min(schedule.batch_size, examples))
            return make_batch(order[positions % examples], np.random.default_rng([schedule.seed, step, rank, 1]))

        batches = map_ahead(batch_of, range(first, steps), runtime.threads, ahead=2 * runtime.threads)
        for step, batch in enumerate(track(batches, "Fine-tuning", steps - first), first):
            torch.manual_seed(int(np.random.default_rng([schedule.seed, step, rank, 2]).integers(2**62)))
            for group, peak in zip(optimiser.param_groups, peaks, strict=True):
                group["lr"] = peak * min((step + 1) / (WARM_UP_SHARE * steps + 1), (steps - step) / steps)
            loss = model(**{name: tensor.to(accelerator.device) for name, tensor in batch.items()})
            if not loss.isfinite():
                raise MavmError(f"fine-tuning diverged at step {step + 1}; lower the learning rate")
            accelerator.backward(loss)
            accelerator.clip_grad_norm_(network.parameters(), 1.0)
            stepper.step()
            stepper.zero_grad()
            if (step + 1) % schedule.checkpoint_steps == 0 and accelerator.is_main_process:
                _save(checkpoint, run, step + 1, network, optimiser, accelerator)
        accelerator.unwrap_model(model, keep_fp32_wrapper=False).eval()
        return bool(accelerator.is_main_process)


@contextmanager
def _accelerated(runtime: Runtime) -> Iterator[Accelerator]:
    precision = "no"
    if runtime.precision == "float16":
        precision = "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp16"
    torch.set_num_threads(runtime.threads)
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    was_deterministic = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True, warn_only=True)
    unused = DistributedDataParallelKwargs(find_unused_parameters=True)
    accelerator = Accelerator(cpu=runtime.device == "cpu", mixed_precision=precision, kwargs_handlers=[unused])
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*deterministic")
            yield accelerator
        accelerator.end_training()
    finally:
        torch.use_deterministic_algorithms(was_deterministic)
        # Accelerate keeps one state a process, and would hold the next run to this one's device.
        AcceleratorState._reset_state(reset_partial_state=True)


def _optimiser(network: torch.nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[torch.nn.Parameter]] = {}
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            rate = schedule.head_learning_rate if name.startswith("head") else schedule.learning_rate
            groups.setdefault((rate, 0.01 if parameter.dim() > 1 else 0.0), []).append(parameter)
    return torch.optim.AdamW(
        [{"params": parameters, "lr": rate, "weight_decay": decay} for (rate, decay), parameters in groups.items()]
    )


def _save(
    checkpoint: Path, run: str, step: int, network: torch.nn.Module, optimiser: torch.optim.AdamW, on: Accelerator
) -> None:
    frozen = {name for name, parameter in network.named_parameters() if not parameter.requires_grad}
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items() if name not in frozen}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": tensor for name, tensor in moments.items()}
    notes = {"run": run, "step": str(step), "scaler": json.dumps(on.scaler.state_dict() if on.scaler else None)}
    with atomic(checkpoint) as scratch:
        save_file({name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}, scratch, notes)


def _resume(checkpoint: Path, run: str, network: torch.nn.Module, optimiser: torch.optim.AdamW, on: Accelerator) -> int:
    try:
        with safe_open(checkpoint, "pt") as stored:
            notes = stored.metadata() or {}
    except (SafetensorError, OSError) as error:
        raise InputError(f"{checkpoint}: not a checkpoint ({error}); delete it to start again") from error
    if notes.get("run") != run:
        raise InputError(f"{checkpoint}: it is from a run with other data or settings; delete it to start again")
    weights: dict[str, torch.Tensor] = {}
    moments: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in load_file(checkpoint).items():
        kind, name = key.split("/", 1)
        if kind == "network":
            weights[name] = tensor
        else:
            index, moment = name.split("/")
            moments.setdefault(int(index), {})[moment] = tensor.clone()
    network.load_state_dict(weights, strict=False)
    optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
    if on.scaler and (scaler := json.loads(notes["scaler"])):
        on.scaler.load_state_dict(scaler)
    log.info("resuming from step %s", notes["step"])
    return int(notes["step"])
