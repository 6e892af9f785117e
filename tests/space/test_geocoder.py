import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from multimodal_avm.config import SpaceConfig
from multimodal_avm.errors import MavmError


@pytest.mark.parametrize(
    ("address", "level", "point"),
    [
        ("Calle de Pérez Galdós, 20", "house", (400, 10)),
        ("C/ PEREZ GALDOS nº20, 3ºB, 28000 Villa", "house", (400, 10)),
        ("20 perez gladós", "house", (400, 10)),
        ("galdos 20", "house", (400, 10)),
        ("Avda. Dr. Maranon 40", "house", (800, 210)),
        ("Avenida Dotcor Marañón 40 Las Huertas", "house", (800, 210)),
        ("Calle 29 de Abril 4", "house", (80, 410)),
        ("Ermou 20", "house", (400, 610)),
        ("Pérez Galdós 30", "block", (600, 10)),
    ],
)
def test_addresses_as_typed(town, address, level, point):
    table = town.city.describe(pd.DataFrame({"address": [address]}))
    assert table["geocode_level"][0] == level
    assert town.where(table)[0] == pytest.approx(point, abs=2)


def test_a_language_from_outside_adds_its_address_words(tmp_path):
    (tmp_path / "languages/pl").mkdir(parents=True)
    (tmp_path / "languages/pl/addresses.toml").write_text(
        '[reposts]\nunits = ["lokal"]\n[geocoding.street_types]\navenue = ["aleja", "rua"]\n'
    )
    code = (
        "import pandas; from multimodal_avm.link.records import read_addresses;"
        "from multimodal_avm.space.spelling import name_of;"
        "streets = read_addresses(pandas.Series(['Lokal 3, Polna 12', 'Polna 12']))[1]['street'];"
        "print(streets[0] == streets[1], name_of('Aleja Polna').kind, name_of('Rua Nova').kind)"
    )
    said = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"MAVM_EXTENSIONS": str(tmp_path)})
    assert said.split() == [b"True", b"avenue", b"street"]


def test_falling_back_widens_the_error(town):
    ads = [
        {"address": "Calle 29 de Abril 4"},
        {"address": "Calle 29 de Abril"},
        {"address": "Calle 29 de Abril 900"},
        {"address": "Calle 30 de Abril 4", "postcode": "28001"},
        {"address": "Calle Inventada 4", "district": "las huertaz"},
        {"address": "Calle Inventada 4"},
    ]
    table = town.city.describe(pd.DataFrame(ads))
    assert table["geocode_level"].tolist() == ["house", "street", "street", "postcode", "district", "none"]
    assert town.where(table)[1:5, 1] == pytest.approx([400, 400, 210, 300], abs=2)
    assert table["geocode_km"][0] < 0.05 < table["geocode_km"][1:5].min()
    assert np.isnan(table["geocode_km"][5])


def test_the_district_chooses_between_streets_of_one_name(town):
    table = town.city.describe(pd.DataFrame({"address": ["Calle Mayor", "Calle Mayor, Aldea"]}))
    assert town.where(table)[:, 0] == pytest.approx([0, 5100], abs=100)


@given(st.lists(st.text(max_size=8) | st.sampled_from(["calle", "Mayor", "4", ",", "bis", "0", "Aldea"]), max_size=8))
def test_any_text_is_placed_with_an_error_or_not_at_all(town, words):
    spot = town.city.geocoder.place(" ".join(words), *words[:2])
    assert (spot.level == "none") == np.isnan(spot.x) == (not spot.error > 0)


@pytest.fixture
def service(town):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(unquote(self.path))
            lon, lat = town.degrees(1000, 1000)
            self.send_response(500 if "broken" in self.path else 200)
            self.end_headers()
            self.wfile.write(json.dumps([{"lat": str(lat), "lon": str(lon)}] if "Ermou" in self.path else []).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield SpaceConfig(geocoder_url=f"http://127.0.0.1:{server.server_port}/?q={{query}}", geocoder_rate=1000), asked
        server.shutdown()


def test_a_service_goes_ahead_of_the_map(town, service):
    config, asked = service
    table = town.city.describe(pd.DataFrame({"address": ["Ermou 20", "galdos 20", "Ermou 20", "broken", None]}), config)
    assert table["geocode_level"].tolist() == ["service", "house", "service", "none", "none"]
    assert town.where(table)[0] == pytest.approx([1000, 1000])
    assert asked == ["/?q=Ermou 20", "/?q=galdos 20", "/?q=broken"]
    with pytest.raises(MavmError, match="failed 5 times"):
        town.city.describe(pd.DataFrame({"address": [f"broken {n}" for n in range(9)]}), config)
