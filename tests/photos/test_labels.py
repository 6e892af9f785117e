import pandas as pd
import pytest

from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.photos import read_photos
from multimodal_avm.photos.labels import match_labels, read_label_file


def read(folder, text):
    (folder / "labels.csv").write_text(text)
    return read_label_file(folder / "labels.csv", Config())


def test_a_spreadsheets_spellings_and_scales(tmp_path):
    labels = read(tmp_path, "Listing ID;Renovation;Damage;Lighting\n007;1;Yes;0,5\n008;5;no;\n009;2;;1\n")
    expected = {"renovation": [0, 1, 0.25], "lighting": [0.5, None, 1], "damage": [1, 0, None]}
    pd.testing.assert_frame_equal(labels, pd.DataFrame(expected, pd.Index(["007", "008", "009"], name="listing_id")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("listing_id,level\na,1\n", "one of: render, renovation"),
        ("path,room\na.jpg,kitchen\nb.jpg,attic\n", "label 2, `room`: 'attic'"),
        ("listing_id,damage\na,some\n", "label 1, `damage`: 'some'"),
        ("listing_id,damage\na,1\na,0\n", "labels that differ"),
        ("listing_id,damage\na,1\n,0\n", "label 2, `listing_id`: '' is empty"),
    ],
)
def test_wrong_labels_are_named(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


def test_labels_find_their_photos(tinted, backbone, tmp_path):
    listings = pd.DataFrame({"listing_id": ["a", "b"], "photos": [tinted[:1], tinted[1:2]]})
    photo_results = read_photos(listings, backbone())
    labels = match_labels(
        read(tmp_path, f"path,room\n{tinted[1]},Living room\nother.jpg,kitchen\n"), listings, photo_results
    )
    assert labels.photos["room"].fillna("").tolist() == ["", "living"]
    with pytest.raises(InputError, match="no label's `listing_id`"):
        match_labels(read(tmp_path, "listing_id,damage\nz,1\n"), listings, photo_results)
