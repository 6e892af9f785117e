"""A model in one line. report/cards writes the whole card."""

from multimodal_avm.model.pipeline import ValuationPipeline

BASES = {"asking": "asking prices", "sales": "sale prices", "rents": "rents"}


def summary(trained: ValuationPipeline) -> str:
    record = trained.record
    return f"learned {BASES[record.basis]}; validation error {record.figures['error']:.2f} ({record.validation})"
