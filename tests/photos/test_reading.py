import shutil

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter

from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.photos import read_photos
from multimodal_avm.photos import reading as album_module
from multimodal_avm.photos.reading import judge_photos


def ads(*photos):
    return pd.DataFrame({"photos": list(photos)})


def test_ads_without_photos_load_no_encoder():
    encoders = Encoders(Config(photos={"encoder": "nobody/nothing"}))
    for listings in (ads([], []), pd.DataFrame({"area_m2": [50, 60]})):
        photo_results = read_photos(listings, encoders)
        assert photo_results.summary.shape == photo_results.ad_embeddings.shape == (2, 0)
        assert photo_results.photos.empty and photo_results.evidence.empty and photo_results.skipped.empty


def test_bad_photos_are_skipped_and_named(siglip, floor_plan, tmp_path, caplog):
    (tmp_path / "page.jpg").write_text("<html>")
    bad = [str(tmp_path / "gone.jpg"), str(tmp_path / "page.jpg")]
    photo_results = read_photos(ads([bad[0], floor_plan], [bad[1]]), siglip)
    skipped = photo_results.skipped.astype({"cause": "str"})
    assert skipped.to_numpy().tolist() == [[0, bad[0], "no such file"], [1, bad[1], "not an image"]]
    assert all(path in caplog.text for path in bad)
    assert np.isfinite(photo_results.ad_embeddings[0]).all() and np.isnan(photo_results.ad_embeddings[1]).all()
    assert photo_results.summary.loc[1].isna().all()


def test_photos_past_the_limit_are_skipped(siglip, tinted, monkeypatch):
    monkeypatch.setattr(album_module, "MAX_PHOTOS_AN_AD", 2)
    assert read_photos(ads(tinted[2::-1]), siglip).skipped["path"].tolist() == [tinted[2]]


def test_order_repeats_and_company_change_nothing(siglip, tinted, floor_plan, tmp_path):
    photos = [tinted[0], tinted[20], floor_plan]
    copy = str(shutil.copy(photos[0], tmp_path / "copy.png"))
    alone = read_photos(ads(photos), siglip)
    among = read_photos(ads(tinted[1:3], [], [*photos[::-1], photos[1], copy]), siglip)
    np.testing.assert_array_equal(alone.ad_embeddings[0], among.ad_embeddings[2])
    np.testing.assert_array_equal(alone.summary.loc[0], among.summary.loc[2])


def test_a_plan_and_a_logo_give_no_condition(siglip, floor_plan, tmp_path):
    logo = Image.new("RGB", (300, 200), "navy")
    ImageDraw.Draw(logo).text((150, 100), "HOMES\nestate agents", "gold", anchor="mm", font_size=36, align="center")
    logo.save(tmp_path / "logo.png")
    photo_results = read_photos(ads([floor_plan], [str(tmp_path / "logo.png")]), siglip)
    assert photo_results.photos["room"].tolist() == ["floor_plan", "other"]
    assert photo_results.photos[["renovation_score", "windows", "damage_score", "lighting_score"]].isna().all(axis=None)
    assert photo_results.evidence.empty


def test_real_rooms_and_window_frames(siglip, labelled):
    framed = labelled[labelled["window"].isin(["old", "modern"])].reset_index()
    found = judge_photos(framed["path"].tolist(), siglip)
    answered = found["frames"].notna()
    assert answered.mean() >= 0.5
    assert (found["frames"] == framed["window"])[answered].groupby(framed["window"]).mean().mean() >= 0.7
    assert (found["room"] == framed["room"]).mean() >= 0.7


def test_darkness_and_blur_lower_their_scores(siglip, labelled, tmp_path):
    path = labelled.query("room == 'kitchen' and lighting == 'bright'")["path"].iloc[0]
    ImageEnhance.Brightness(Image.open(path)).enhance(0.5).save(tmp_path / "dark.png")
    Image.open(path).filter(ImageFilter.GaussianBlur(4)).save(tmp_path / "blurred.png")
    found = judge_photos([path, str(tmp_path / "dark.png"), str(tmp_path / "blurred.png")], siglip)
    assert found["lighting_score"][1] < found["lighting_score"][0] / 4
    assert found["quality_score"][2] < 0.5 < found["quality_score"][0]
