"""`mavm serve`"""

import logging
import os
from typing import Annotated

import typer

from multimodal_avm.cli.options import ConfigFile, Host, ModelReference, Port, Threads, TokenFile

log = logging.getLogger(__name__)


def serve(
    model: ModelReference,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    token_file: TokenFile = None,
    max_body_mb: Annotated[float | None, typer.Option(help="The largest request; 100 by default.")] = None,
    max_batch: Annotated[int | None, typer.Option(help="The most ads in a request; 1,000 by default.")] = None,
    max_queue: Annotated[int | None, typer.Option(help="The most requests at once; 64 by default.")] = None,
    config: ConfigFile = None,
    threads: Threads = None,
) -> None:
    """Value, explain and extract over HTTP."""
    from multimodal_avm.config import load_config
    from multimodal_avm.web.guards import listen, server_of, token_for, url_of

    limits = {"max_body_mb": max_body_mb, "max_batch": max_batch, "max_queue": max_queue}
    settings, token = load_config(config, threads=threads, service=limits), token_for(host, token_file)
    os.environ["MAVM_CACHE_GB"] = "0"  # the cache would keep a thumbnail of every upload
    with listen(host, port) as listener:
        from multimodal_avm.model.valuer import one_blas_thread
        from multimodal_avm.web.service.app import service_app
        from multimodal_avm.web.service.keeper import Keeper

        app = service_app(Keeper.of(model, settings), token)
        log.info("listening on %s", url_of(listener))
        # The limit is the process's, and a model that loads in another thread would else lift it when done.
        with one_blas_thread():
            server_of(app).run([listener])
