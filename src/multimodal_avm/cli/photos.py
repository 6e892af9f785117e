def photos() -> None:
    raise NotImplementedError
