"""Reads an ad's prose: masks it, then finds its facts by rules and by a head on the text encoder."""

from multimodal_avm.text.masking import masked_texts
from multimodal_avm.text.ner.learning import learn_prose
from multimodal_avm.text.ner.reader import ProseReader
from multimodal_avm.text.prose import Prose, read_prose
from multimodal_avm.text.reading import read_wording

__all__ = ["Prose", "ProseReader", "learn_prose", "masked_texts", "read_prose", "read_wording"]
