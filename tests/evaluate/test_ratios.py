import pandas as pd
import pytest

from multimodal_avm import ratio_study
from multimodal_avm.errors import InputError


def test_a_small_study_worked_by_hand():
    study = ratio_study([90, 200, 440, None], [100, 200, 400, 50])
    assert study["cod"] == pytest.approx(100 * 0.2 / 3)
    assert study["prd"] == pytest.approx(700 / 730)
    assert study["prb"] > 0
    with pytest.raises(InputError, match="2 values and 1 prices"):
        ratio_study([1, 2], [1])


@pytest.mark.parametrize(
    ("table", "cod", "prd", "prb"), [("1_1", 29.8, 0.98, 0.232), ("1_4", 14.5, 0.98, 0.135), ("d_1", 7.5, 1.027, -0.12)]
)
def test_the_iaao_standards_own_tables(shared_data, table, cod, prd, prb):
    homes = pd.read_csv(shared_data / "reference" / f"iaao_table_{table}.csv")
    study = ratio_study(homes["estimate"], homes["sale_price"])
    assert (round(study["cod"], 1), round(study["prb"], 3)) == (cod, prb)
    assert study["prd"] == pytest.approx(prd, abs=0.005)
