"""Every photo that is stored or shown goes through `safe_to_show`. It lives in `ingest`, which stores downloads."""

from multimodal_avm.ingest.blur import safe_to_show

__all__ = ["safe_to_show"]
