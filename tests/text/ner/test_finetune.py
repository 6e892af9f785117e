import json
import random
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.finetuning import Schedule, checkpoint_path
from multimodal_avm.errors import InputError
from multimodal_avm.text import learn_prose, read_prose
from multimodal_avm.text.ner.examples import Targets, read_annotations
from multimodal_avm.text.ner.finetune import TaggingNetwork, Windows, check_target, finetune_text, weakly_labelled
from multimodal_avm.text.ner.head import word_features
from multimodal_avm.text.ner.learning import fit_head

WORDS = "the flat has a garden lift garage nice bright quiet stair mine theirs is .".split()  # noqa: SIM905


@pytest.fixture(scope="module")
def config_file(tmp_path_factory):
    """Names an XLM-R that is small enough to train in a test."""
    folder = tmp_path_factory.mktemp("tiny")
    vocabulary = {word: number for number, word in enumerate(["<s>", "<pad>", "</s>", "<unk>", *WORDS])}
    tokenizer = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 2)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>").save_pretrained(folder)
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    transformers.XLMRobertaModel(transformers.XLMRobertaConfig(vocab_size=len(vocabulary), **shape)).save_pretrained(
        folder
    )
    (folder / "config.toml").write_text(f'precision = "float32"\nthreads = 1\n[text]\nencoder = "{folder}"\n')
    return folder / "config.toml"


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Whether the garage comes with the flat is said too far off for a head on a frozen, random encoder."""
    rng, records = random.Random(0), []
    for _ in range(120):
        owner, filler = rng.choice(["mine", "theirs"]), " ".join(rng.choices(["nice", "bright", "quiet"], k=5))
        text = f"the flat has a garage . the {filler} stair is {owner}"
        records.append({"text": text, "spans": [[15, 21, f"parking={owner == 'mine'}"]]})
    path = tmp_path_factory.mktemp("labels") / "labels.jsonl"
    path.write_text("\n".join(map(json.dumps, records)))
    return path


def test_the_network_computes_what_the_numpy_head_does(config_file, labels):
    encoders, examples = Encoders(load_config(config_file)), read_annotations(labels)[:20]
    targets, encoded = Targets(examples), list(encoders.text.encode([example.ad.masked.text for example in examples]))
    head = fit_head(examples, encoded, targets, None, seed=0)
    batch = Windows(examples, targets, encoders.text.tokenizer, 256).batch(np.arange(2))
    del batch["targets"]
    logits = TaggingNetwork(encoders.text.spec.folder(), head).eval().logits(**batch).detach().numpy()
    assert logits[1] == pytest.approx(head.logits(word_features(examples[1].ad.tokens, encoded[1])), abs=0.1)


def test_a_killed_run_resumes_to_the_same_encoder_which_beats_the_frozen_one(config_file, labels, tmp_path, mavm):
    options = ["--labels", labels, "--config", config_file, "--epochs", 30, "--learning-rate", 0.003]
    arguments = ["finetune", "text", *map(str, options), "--checkpoint-steps", "10", "--out", str(tmp_path / "killed")]
    with subprocess.Popen([sys.executable, "-m", "multimodal_avm", *arguments]) as process:
        while not checkpoint_path(tmp_path / "killed").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    resumed = mavm(*arguments)
    assert "resuming from step" in resumed.stderr
    assert "precision" in resumed.stdout
    assert not checkpoint_path(tmp_path / "killed").exists()

    encoders, schedule = Encoders(load_config(config_file)), Schedule(30, 8, 0.003, 20 * 0.003)
    scores = finetune_text([], read_annotations(labels), encoders, schedule, tmp_path / "whole")
    assert scores.loc["all", "f1"] > scores.loc["all", "frozen_f1"]
    for name in ("model.safetensors", "head/arrays.safetensors"):
        assert (tmp_path / "killed" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_an_encoder_tuned_on_weak_labels_reads_and_trains(config_file, tmp_path):
    rng = random.Random(0)
    texts = [f"the {' '.join(rng.choices(WORDS[7:10], k=4))} flat has a {rng.choice(WORDS[4:7])}" for _ in range(40)]
    ads, encoders = pd.DataFrame({"description": texts}), Encoders(load_config(config_file))
    finetune_text(
        weakly_labelled(ads, ads[[]], encoders, 40), [], encoders, Schedule(1, 8, 1e-4, 2e-3), tmp_path / "out"
    )
    tuned = Encoders(load_config(config_file, text={"encoder": str(tmp_path / "out")}))
    for reader in (None, learn_prose(ads, tuned, ads[[]], seed=0)):
        evidence = read_prose(pd.DataFrame({"title": ["the flat has a lift"]}), tuned, reader).evidence
        assert set(evidence.query("origin == 'ner'")["field"]) >= {"lift"}


def test_a_folder_of_other_files_is_not_replaced(config_file, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not an encoder"):
        check_target(tmp_path, Encoders(load_config(config_file)))
