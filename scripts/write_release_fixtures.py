"""Write what this release stores, from generated ads, for every later release to open (tests/released/).

python scripts/write_release_fixtures.py tests/released/format-N
"""

import shutil
import sys
from pathlib import Path

from benchmarks.processes import mavm
from multimodal_avm.ops.town import generate_town

HOMES, NEW = 36, 6


def main(folder: Path) -> None:
    ads = generate_town(HOMES, seed=7, photo_folder=folder / "photos")
    ads["photos"] = ads["photos"].str.replace(f"{folder}/", "")
    is_new = ads["listing_id"].str.split("-").str[2].astype(int) >= HOMES - NEW
    ads[~is_new].to_csv(folder / "ads.csv", index=False)
    ads[is_new | (ads.index < 3)].to_csv(folder / "new_ads.csv", index=False)
    (folder / "mavm.toml").write_text('preset = "fast"\ndevice = "cpu"\n[model]\ntext = "on"\nphotos = "on"\n')
    model, store, config = folder / "model", folder / "store.sqlite", ("--config", folder / "mavm.toml")
    mavm("train", folder / "ads.csv", "--out", model, *config)
    mavm("score", model, folder / "new_ads.csv", "--out", folder / "values.csv", "--explain", *config)
    linking = "dedup", folder / "ads.csv", "--out", folder / "linked.csv", "--store", store, *config
    mavm(*linking, "--same", "home-7-1", "home-7-2")
    mavm("forget", "home-7-3", "--store", store)
    mavm(*linking)
    shutil.make_archive(str(model), "xztar", model)
    shutil.rmtree(model)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
