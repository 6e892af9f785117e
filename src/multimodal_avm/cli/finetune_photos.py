def finetune_photos() -> None:
    raise NotImplementedError
