from dataclasses import replace

import pytest
import torch

from multimodal_avm.encoders.finetuning import Schedule, finetune
from multimodal_avm.encoders.runtime import Runtime
from multimodal_avm.errors import InputError

CPU = Runtime("cpu", "float32", 1)
SCHEDULE = Schedule(epochs=12, batch_size=8, learning_rate=0.02, head_learning_rate=0.05, checkpoint_steps=7)
INPUTS = torch.randn(30, 3, generator=torch.Generator().manual_seed(0))


class Network(torch.nn.Module):
    def __init__(self, fails_after=None):
        super().__init__()
        torch.manual_seed(0)
        self.body = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.BatchNorm1d(16), torch.nn.Dropout(0.1))
        self.head = torch.nn.Linear(16, 1)
        self.fails_after, self.calls = fails_after, 0

    def forward(self, inputs):
        self.calls += 1
        if self.calls == self.fails_after:
            raise KeyboardInterrupt
        return (self.head(self.body(inputs))[:, 0] - inputs.sum(1)).square().mean()


def noisy_batch(positions, rng):
    return {"inputs": INPUTS[positions] + torch.tensor(rng.normal(0, 0.01, (len(positions), 3))).float()}


def train(network, checkpoint, schedule=SCHEDULE):
    finetune(network, len(INPUTS), noisy_batch, schedule, CPU, checkpoint, "inputs")
    return network


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path):
    whole = train(Network(), tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(Network(fails_after=18), tmp_path / "cut")
    resumed = train(Network(), tmp_path / "cut")
    assert resumed.calls == whole.calls - 14
    assert all(torch.equal(tensor, resumed.state_dict()[name]) for name, tensor in whole.state_dict().items())
    assert whole(INPUTS) < 0.2 * Network().eval()(INPUTS)


def test_a_checkpoint_of_another_run_is_refused(tmp_path):
    train(Network(), tmp_path / "checkpoint")
    with pytest.raises(InputError, match="other data or settings"):
        train(Network(), tmp_path / "checkpoint", replace(SCHEDULE, seed=1))
