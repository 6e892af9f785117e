"""The cross-modal attention network, on a CPU or a GPU. It reads the whole embeddings, and learns with the fields."""

import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from multimodal_avm.bench.rivals.attention_network import CrossModal
from multimodal_avm.bench.rivals.contract import Findings, Rival, Space
from multimodal_avm.bench.rivals.encoding import Encoding
from multimodal_avm.bench.rivals.networks import schedule, seeded
from multimodal_avm.bench.rivals.table import PLACE, places_of
from multimodal_avm.explain.groups import group_of

WAVES = 24  # of the place, so that a small network can tell neighbourhoods apart
HELD_OUT, MOST_HELD_OUT = 0.12, 1000
ROWS_AT_A_TIME = 4096


@dataclass(kw_only=True, eq=False, repr=False)
class Attention(Rival):
    width: int = 32
    dropout: float = 0.1
    learning_rate: float = 0.005
    weight_decay: float = 0.05
    steps: int = 2000

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        random, (places, placed) = np.random.default_rng(self.seed), places_of(X)
        self.encoding_, matrix = Encoding.learn(X, y, self.seed)
        reach = np.median(np.abs(places[placed] - np.median(places[placed], axis=0))) + 0.01 if placed.any() else np.nan
        self.waves_ = random.normal(size=(2, WAVES)) * np.geomspace(0.5, len(X) ** 0.25, WAVES) / reach
        self.centre_, self.unit_ = y.mean(), y.std() or 1
        tokens = self._tokens(X, matrix)
        self.names_, sizes = list(tokens), [part.shape[1] for part in tokens.values()]
        inputs, targets = self._tensor(np.hstack(list(tokens.values()))), self._tensor((y - self.centre_) / self.unit_)
        with seeded(self.seed, self.device):
            self.network_ = CrossModal(sizes, len(self.encoding_.components), self.width, self.dropout).to(self.device)
            self._train(inputs, targets, random)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        inputs = np.hstack(list(self._tokens(X, self.encoding_.apply(X)).values()))
        with seeded(self.seed, self.device), torch.no_grad():
            values = torch.cat([self.network_(part)[0] for part in self._tensor(inputs).split(ROWS_AT_A_TIME)])
        return self.centre_ + self.unit_ * values.cpu().numpy().astype(float)

    def space(self) -> Space:
        return {
            "width": [16, 32, 64],
            "dropout": (0.0, 0.4),
            "learning_rate": (0.001, 0.015),
            "weight_decay": (0.005, 2.0),
        }

    def findings(self) -> Findings:
        table = pd.DataFrame({"token": self.names_, "share_percent": 100 * self.attention_ / self.attention_.sum()})
        return Findings({"The attention that each token gets, on held-out homes": table})

    def _tokens(self, X: pd.DataFrame, matrix: np.ndarray) -> dict[str, np.ndarray]:
        """Fields by the groups that effects have, then the place, and the embeddings last."""
        components = self.encoding_.components
        groups = np.array(["location" if name in PLACE else group_of(name) for name in self.encoding_.sources])
        is_field = ~np.isin(self.encoding_.sources, list(components))
        tokens = {f"{group} fields": matrix[:, is_field & (groups == group)] for group in np.unique(groups[is_field])}
        if not np.isnan(self.waves_).any():
            angles = places_of(X)[0] @ self.waves_
            tokens["place"] = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
        return tokens | {block: X[columns].to_numpy(float) for block, (columns, _, _) in components.items()}

    def _tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(values, dtype=torch.float32, device=self.device)

    def _train(self, inputs: torch.Tensor, targets: torch.Tensor, random: np.random.Generator) -> None:
        """One cycle of the learning rate, keeping the epoch that did best on held-out homes."""
        network, least = self.network_, np.inf
        held, used = np.split(random.permutation(len(inputs)), [min(int(HELD_OUT * len(inputs)), MOST_HELD_OUT)])
        batch, epochs = schedule(len(used), self.steps)
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=self.weight_decay, fused=True)
        cycle = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.learning_rate, epochs * (len(used) // batch) + 1)
        for _ in range(epochs):
            network.train()
            for rows in np.array_split(random.permutation(used), len(used) // batch):
                optimiser.zero_grad()
                torch.nn.functional.huber_loss(network(inputs[rows])[0], targets[rows], delta=0.3).backward()
                optimiser.step()
                cycle.step()
            with torch.no_grad():
                values, attention = network.eval()(inputs[held])
            if (error := float((values - targets[held]).abs().mean())) < least:
                least, best = error, copy.deepcopy(network.state_dict())
                self.attention_ = attention.mean(dim=0).cpu().numpy()
        network.load_state_dict(best)
