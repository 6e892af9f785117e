"""A model in one line. report/cards writes the whole card."""

from multimodal_avm.model.trained import Trained

BASES = {"asking": "asking prices", "sales": "sale prices", "rents": "rents"}


def summary(trained: Trained) -> str:
    record = trained.record
    return f"learned {BASES[record.basis]}; validation error {record.figures['error']:.2f} ({record.validation})"
