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

from multimodal_avm import AVM, read_listings
from multimodal_avm.explain.effects import effects
from multimodal_avm.model.ensemble import NEW
from multimodal_avm.model.treeshap import TreeShap
from multimodal_avm.model.valuation import Subjects


def main(folder: str, path: str, homes: str = "10000") -> None:
    model = AVM.load(folder, {"threads": 1})
    trained, ads = model.trained, read_listings(path, model.config, model.trained.conventions)
    subjects = Subjects.of(ads.iloc[np.arange(int(homes)) % len(ads)].reset_index(drop=True), trained, model.encoders)
    subjects, fit = replace(subjects, folds=np.full(int(homes), NEW)), trained.valuer.fits[NEW]
    matrix = fit.estimate(trained.valuer.market, subjects.features).matrix
    boosters = fit.fusion.afresh, fit.fusion.correcting

    times = [time.process_time()]
    effects(subjects, np.ones(len(matrix)), trained, model.config)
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
