"""The neural rivals, on a CPU or a GPU: TabNet, and a cross-modal attention network."""

import copy
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import nn

from multimodal_avm.bench.rivals.base import Findings, Rival, Space
from multimodal_avm.bench.rivals.table import PLACE, MatrixEncoder, places_of
from multimodal_avm.explain.groups import group_of

MOST_EPOCHS, LEAST_EPOCHS = 100, 5
HEADS = 4
WAVES = 24  # of the place, so that a small network can tell neighbourhoods apart
HELD_OUT, MOST_HELD_OUT = 0.12, 1000  # to choose the attention network's epoch
ROWS_AT_A_TIME = 4096

# Torch's seed and thread count belong to the process, so two networks can't train at once.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def seeded(seed: int, device: str) -> Iterator[None]:
    """One thread, too: these networks are too small to gain from more, and their sums would change order."""
    with _ONE_AT_A_TIME, torch.random.fork_rng([torch.cuda.current_device()] if device == "cuda" else []):
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def schedule(homes: int, steps: int) -> tuple[int, int]:
    """The size of a batch, and the number of epochs that comes to about this many steps."""
    batch = min(int(np.clip(homes // 16, 32, 256)), homes)
    return batch, int(np.clip(steps * batch / homes, LEAST_EPOCHS, MOST_EPOCHS))


@dataclass(kw_only=True, eq=False, repr=False)
class TabNet(Rival):
    """It follows one cycle of the learning rate to its end."""

    width: int = 16
    decisions: int = 2
    learning_rate: float = 0.03
    steps: int = 1500
    requires = ("pytorch_tabnet",)

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        from pytorch_tabnet.tab_model import TabNetRegressor

        self.encoder_ = MatrixEncoder(self.seed)
        matrix = self.encoder_.fit_transform(X, y)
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
            found = self.network_.predict(self.encoder_.transform(X).astype(np.float32))
        return self.centre_ + self.unit_ * found[:, 0].astype(float)

    def space(self) -> Space:
        return {"width": (8, 48), "decisions": (1, 5), "learning_rate": (0.005, 0.06), "steps": (300, 4000)}


class CrossModal(nn.Module):
    """Early fusion: each group of fields and each embedding becomes a token, and the tokens attend to each other."""

    def __init__(self, sizes: list[int], embeddings: int, width: int, dropout: float) -> None:
        """`sizes` are the inputs of each token. The last `embeddings` of them are embeddings, which ads can lack."""
        super().__init__()
        self.sizes, self.fields = sizes, len(sizes) - embeddings
        self.readers = nn.ModuleList(
            nn.Sequential(nn.Linear(size, 2 * width), nn.GELU(), nn.Linear(2 * width, width))
            if token < self.fields
            # Thousands of inputs would learn a few hundred homes by heart.
            else nn.Sequential(nn.Dropout(0.5), nn.Linear(size, width))
            for token, size in enumerate(sizes)
        )
        self.query = nn.Parameter(torch.zeros(1, 1, width))
        self.norm, self.dropout = nn.LayerNorm(width), nn.Dropout(dropout)
        self.attention = nn.MultiheadAttention(width, HEADS, batch_first=True)
        self.head = nn.Sequential(nn.Linear(2 * width, 4 * width), nn.GELU(), self.dropout, nn.Linear(4 * width, 1))
        self.straight = nn.Linear(width, 1)

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Each home's value, and the attention that each of its tokens gets."""
        parts = inputs.split(self.sizes, dim=1)
        absent = torch.stack([(part == 0).all(dim=1) for part in parts], dim=1)
        absent[:, : self.fields] = False
        tokens = torch.stack([reader(part) for reader, part in zip(self.readers, parts, strict=True)], dim=1)
        # The query is a token that every home has, so that one with nothing else still attends to something.
        tokens = torch.cat([self.query.expand(len(inputs), -1, -1), tokens], dim=1)
        absent = nn.functional.pad(absent, (1, 0))
        normed = self.norm(tokens)
        mixed, weights = self.attention(normed, normed, normed, key_padding_mask=absent)
        present = (~absent)[..., None] / (len(self.sizes) + 1) ** 0.5
        own, attended = (tokens * present).sum(dim=1), (mixed * present).sum(dim=1)
        values = self.straight(own) + self.head(torch.cat([own, attended], dim=1))
        return values[:, 0], weights.mean(dim=1)[:, 1:]


@dataclass(kw_only=True, eq=False, repr=False)
class Attention(Rival):
    """The cross-modal network. It reads the whole embeddings, and learns from them with the fields."""

    width: int = 32
    dropout: float = 0.1
    learning_rate: float = 0.005
    weight_decay: float = 0.05
    steps: int = 2000

    def learn(self, X: pd.DataFrame, y: np.ndarray) -> None:
        random, (places, placed) = np.random.default_rng(self.seed), places_of(X)
        self.encoder_ = MatrixEncoder(self.seed)
        matrix = self.encoder_.fit_transform(X, y)
        reach = np.median(np.abs(places[placed] - np.median(places[placed], axis=0))) + 0.01 if placed.any() else np.nan
        self.waves_ = random.normal(size=(2, WAVES)) * np.geomspace(0.5, len(X) ** 0.25, WAVES) / reach
        self.centre_, self.unit_ = y.mean(), y.std() or 1
        tokens = self._tokens(X, matrix)
        self.names_, sizes = list(tokens), [part.shape[1] for part in tokens.values()]
        inputs, targets = self._tensor(np.hstack(list(tokens.values()))), self._tensor((y - self.centre_) / self.unit_)
        with seeded(self.seed, self.device):
            self.network_ = CrossModal(sizes, len(self.encoder_.embeddings_), self.width, self.dropout).to(self.device)
            self._train(inputs, targets, random)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        inputs = np.hstack(list(self._tokens(X, self.encoder_.transform(X)).values()))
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
        components = self.encoder_.embeddings_
        groups = np.array(["location" if name in PLACE else group_of(name) for name in self.encoder_.sources_])
        is_field = ~np.isin(self.encoder_.sources_, list(components))
        tokens = {f"{group} fields": matrix[:, is_field & (groups == group)] for group in np.unique(groups[is_field])}
        if not np.isnan(self.waves_).any():
            angles = places_of(X)[0] @ self.waves_
            tokens["place"] = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))
        return tokens | {block: X[columns].to_numpy(float) for block, (columns, _) in components.items()}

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
