"""`mavm predictions`"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from multimodal_avm.cli.options import OptionalModel, OutTable, Threads
from multimodal_avm.errors import InputError, MavmError
from multimodal_avm.files import check_distinct

# Another processor or BLAS may round a sum differently.
TOLERANCE = 1e-6

log = logging.getLogger(__name__)


def predictions(
    store: Annotated[Path, typer.Argument(metavar="STORE", help="A file from `score --store`.", show_default=False)],
    out: OutTable,
    ids: Annotated[list[str] | None, typer.Option("--id", help="Only this listing; may be repeated.")] = None,
    model: OptionalModel = None,
    threads: Threads = None,
) -> None:
    """List the values that a store has logged. With --model, list that model's, and make each again."""
    import numpy as np

    from multimodal_avm.config import load_config
    from multimodal_avm.ingest.write import table_writer
    from multimodal_avm.model.trained import Trained
    from multimodal_avm.ops.predictions import read_predictions, reproduce

    check_distinct(STORE=store, out=out)
    trained, config = Trained.load(model) if model else None, load_config(threads=threads)
    count = made = differing = 0
    with table_writer(out) as write:
        for table in read_predictions(store, ids or [], trained.version if trained else None):
            if trained:
                again = reproduce(table, trained, config)
                tried = (table["value"].notna() & table["inputs"].notna()).to_numpy()
                same = np.isclose(again, table[again.columns], rtol=TOLERANCE, atol=0).all(axis=1)
                made, differing = made + tried.sum(), differing + (tried & ~same).sum()
                table = table.join(again.add_prefix("reproduced_"))
            write(table.drop(columns="embeddings"))
            count += len(table)
        if not count and (ids or trained):
            whose = f" of {', '.join(map(repr, ids))}" if ids else ""
            raise InputError(f"{store}: no prediction{whose}" + (f" by the model {trained.version}" if trained else ""))
    log.info("wrote %s: %s predictions%s", out, f"{count:,}", f", {made - differing:,} reproduced" * bool(trained))
    if differing:
        raise MavmError(f"{differing:,} values came out otherwise; `code_version` names the code that gave them")
