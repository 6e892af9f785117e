"""What the GPU checks share: encoders with random weights, generated inputs, and the shape of a result."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

WORDS = (  # noqa: SIM905
    "διαμέρισμα ανακαινισμένο φωτεινό όροφος τ.μ. υπνοδωμάτια μπάνιο ασανσέρ θέα μετρό 2 3ος 85 1978 "
    "flat renovated bright floor sqm bedrooms bathroom lift view near with and in , ."
).split()


@dataclass(frozen=True)
class Result:
    path: str  # what was run
    gpu_seconds: float
    cpu_seconds: float
    comparison: str  # how the two results were compared, with the figure
    passed: bool


class Skipped(Exception):
    """This machine can't run the path, for the reason given."""


@dataclass
class Kit:
    folder: Path  # scratch space
    device: str = "cuda"  # "cpu" rehearses the checks on a machine without a GPU
    small: bool = False  # tiny networks and few inputs

    def texts(self, count: int) -> list[str]:
        random = np.random.default_rng(0)
        return [" ".join(random.choice(WORDS, random.integers(20, 400))) for _ in range(count)]

    def photos(self, count: int) -> list[str]:
        paths = [self.folder / f"photo{number}.jpg" for number in range(count)]
        for number, path in enumerate(paths):
            if not path.exists():
                blots = np.random.default_rng(number).integers(256, size=(9, 12, 3), dtype=np.uint8)
                Image.fromarray(blots).resize((1024, 768), Image.Resampling.BICUBIC).save(path)
        return [str(path) for path in paths]

    @cached_property
    def text_encoder(self) -> str:
        """The folder of an XLM-R base with random weights and a vocabulary of `WORDS`."""
        import transformers
        from tokenizers import Tokenizer, models, pre_tokenizers, processors

        vocabulary = {word: number for number, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *WORDS])}
        tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
        tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
        tokenizer.post_processor = processors.TemplateProcessing(
            "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)]
        )
        folder = self.folder / "text-encoder"
        transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
        settings = transformers.XLMRobertaConfig(vocab_size=len(vocabulary), max_position_embeddings=514, **self._shape)
        transformers.XLMRobertaModel(settings).save_pretrained(folder)
        return str(folder)

    @cached_property
    def photo_encoder(self) -> str:
        """The folder of a SigLIP-B/16 with random weights."""
        import transformers

        folder = self.folder / "photo-encoder"
        transformers.SiglipVisionModel(transformers.SiglipVisionConfig(**self._shape)).save_pretrained(folder)
        return str(folder)

    @property
    def _shape(self) -> dict[str, int]:
        tiny = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
        return tiny if self.small else {}


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def least_cosine(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(((ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)).min())
