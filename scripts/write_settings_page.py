"""Write docs/settings.md from the config's own classes."""

import json
from pathlib import Path

from pydantic import BaseModel

from multimodal_avm.config import Config

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
OPENING = """# Settings

`--config FILE` reads these from TOML, and a command's own options override them. Unknown keys are errors.
`scripts/write_settings_page.py` writes this page.
"""


def page() -> str:
    sections = {name: value for name, value in Config() if isinstance(value, BaseModel)}
    parts = [OPENING, table(Config())] + [f"## [{name}]\n\n{table(section)}" for name, section in sections.items()]
    return "\n".join(parts)


def table(section: BaseModel) -> str:
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name, field in type(section).model_fields.items():
        if not isinstance(value := getattr(section, name), BaseModel):
            default = "" if value is None else f"`{json.dumps(value)}`"
            meaning = " ".join((field.description or "").split()).replace("|", "\\|")
            lines.append(f"| `{name}` | {default} | {meaning} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
