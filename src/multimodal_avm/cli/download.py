"""`mavm download`"""

import logging

from multimodal_avm.cli.options import ConfigFile, OptionalModel, Preset

log = logging.getLogger(__name__)


def download(model: OptionalModel = None, config: ConfigFile = None, preset: Preset = None) -> None:
    """Fetch and prepare the encoders, for offline use."""
    from multimodal_avm.avm import AVM
    from multimodal_avm.config import load_config
    from multimodal_avm.encoders.spec import model_folder
    from multimodal_avm.photos.album import prompted_model
    from multimodal_avm.photos.heads import heads_of

    settings = load_config(config, preset=preset)
    encoders = (AVM.load(model, settings) if model else AVM(settings)).encoders
    needs_teacher = not model and settings.photos.teacher and not heads_of(encoders.photo.spec)
    teachers = [prompted_model(encoders).photo] if needs_teacher else []
    for encoder in (encoders.text, encoders.photo, *teachers):
        encoder.load()
        log.info("ready: %s, %s on %s", encoder.spec.name, encoder.runtime.precision, encoder.runtime.device)
    model_folder(settings.read.detector)
    log.info("ready: %s, which finds what to blur in photos that are shown", settings.read.detector)
