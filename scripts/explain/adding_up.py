"""Checks that a model's effects add up to its values: python scripts/explain/adding_up.py MODEL ADS [MODEL ADS ...]

The base is what the effects leave of a value, so the sum holds by itself. The test is that they leave the same base
of every home: any part of a value that no effect explains would show there.
"""

import sys

from multimodal_avm import AVM
from multimodal_avm.model.ensemble import NEW

for folder, path in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
    model = AVM.load(folder, {"threads": 1})
    ads = model.read_ads(path)
    is_new = model.appraise(ads).routes.shares[:, NEW] == 1
    found = model.explain(ads).assign(is_new=is_new).dropna(subset="value")
    effects, new = found.filter(like="effect_").sum(axis=1), found["is_new"]
    own = ((found["base_value"] + effects) / found["value"] - 1).abs().max()
    common = (found["base_value"][new] / found["base_value"][new].median() - 1).abs().max()
    print(f"{path}: {len(found):,} homes; the sum is off by at most {100 * own:.0e}%, the base by {100 * common:.0e}%")
