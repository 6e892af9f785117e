"""TabNet, on a CPU or a GPU. It follows one cycle of the learning rate to its end."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from pytorch_tabnet.tab_model import TabNetRegressor

from multimodal_avm.bench.rivals.contract import Rival, Space
from multimodal_avm.bench.rivals.encoding import Encoding
from multimodal_avm.bench.rivals.networks import schedule, seeded


@dataclass(kw_only=True, eq=False, repr=False)
class TabNet(Rival):
    width: int = 16
    decisions: int = 2
    learning_rate: float = 0.03
    steps: int = 1500

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        self.encoding_, matrix = Encoding.learn(X, y, self.seed)
        self.centre_, self.unit_ = y.mean(), y.std() or 1
        batch, epochs = schedule(len(X), self.steps)
        with seeded(self.seed, self.device), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No early stopping")
            self.network_ = TabNetRegressor(
                n_d=self.width,
                n_a=self.width,
                n_steps=self.decisions,
                n_independent=1,
                n_shared=1,
                mask_type="entmax",
                lambda_sparse=1e-4,
                momentum=0.1,
                scheduler_fn=torch.optim.lr_scheduler.OneCycleLR,
                scheduler_params={
                    "max_lr": self.learning_rate,
                    "total_steps": epochs * (len(X) // batch) + 1,
                    "is_batch_level": True,
                },
                seed=self.seed,
                device_name=self.device,
                verbose=0,
            )
            self.network_.fit(
                matrix.astype(np.float32),
                ((y - self.centre_) / self.unit_)[:, None].astype(np.float32),
                loss_fn=torch.nn.HuberLoss(delta=0.5),
                max_epochs=epochs,
                batch_size=batch,
                virtual_batch_size=batch,
                compute_importance=False,
            )

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        with seeded(self.seed, self.device):
            found = self.network_.predict(self.encoding_.apply(X).astype(np.float32))
        return self.centre_ + self.unit_ * found[:, 0].astype(float)

    def space(self) -> Space:
        return {"width": (8, 48), "decisions": (1, 5), "learning_rate": (0.005, 0.06), "steps": (300, 4000)}
