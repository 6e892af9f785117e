"""The two pages that a model's folder carries, written from the run."""

from multimodal_avm.report.cards.data_sheet import data_sheet
from multimodal_avm.report.cards.model_card import model_card

__all__ = ["data_sheet", "model_card"]
