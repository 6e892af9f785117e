"""Times effects against shap.TreeExplainer, in CPU seconds: python scripts/explain/speed.py MODEL ADS [HOMES]

ADS should be the file that the model was trained on, or a larger one; a smaller one is repeated. All homes go through
the fit of all the data, so that both sides split the same two boosters.
"""

import sys
import time
from dataclasses import replace

import numpy as np
import shap
from threadpoolctl import threadpool_limits

from multimodal_avm import AVM
from multimodal_avm.explain.effects import column_effects
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.routing import Routes
from multimodal_avm.model.treeshap import TreeShap


def main(folder: str, path: str, homes: str = "10000") -> None:
    model = AVM.load(folder, {"threads": 1})
    ads, ensemble = model.read_ads(path), model.pipeline.ensemble
    appraisal = model.appraise(ads.iloc[np.arange(int(homes)) % len(ads)])
    new, fit = np.full(int(homes), -1), ensemble.fold_models[NEW]
    appraisal = replace(appraisal, numbers=new, routes=Routes.sure(new, model.pipeline))
    matrix = fit.predict(ensemble.market, appraisal.features).table.to_numpy()
    boosters = [fit.members[name].trees for name in ("trees", "corrected comparables")]

    times = [time.process_time()]
    column_effects(appraisal)
    times.append(time.process_time())
    ours = [TreeShap(trees.text).values(matrix[:, trees.columns]) for trees in boosters]
    times.append(time.process_time())
    theirs = [shap.TreeExplainer(trees.booster).shap_values(matrix[:, trees.columns]) for trees in boosters]
    whole, alone, peer = np.diff([*times, time.process_time()])
    apart = np.abs(np.hstack(ours) - np.hstack(theirs)).max()
    print(f"{path}: {len(matrix):,} homes; shap {peer:.1f} s; the trees {alone:.1f} s ({alone / peer:.2f}),", end=" ")
    print(f"at most {apart:.0e} apart; the whole blend's effects {whole:.1f} s ({whole / peer:.2f})")


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
