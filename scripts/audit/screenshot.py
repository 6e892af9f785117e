"""Rebuild docs/audit.png from the demo's generated town. It needs Chromium on PATH.

mavm demo --out demo && python scripts/audit/screenshot.py demo
"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from served import served

TARGET = Path(__file__).parents[2] / "docs" / "audit.png"


def main(demo: Path) -> None:
    with served(demo / "model", demo / "new_ads.csv") as (address, _), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(300_000)
        page.goto(f"{address}/next")
        page.locator("[data-field=floor]").get_by_role("button", name="Accept").click()
        page.wait_for_selector(".tag.accept")
        page.locator("[data-field=area_m2]").get_by_role("button", name="Correct").click()
        page.keyboard.type(f"{float(page.locator(':focus').input_value()) + 9:g}\nSite inspection\n")
        page.wait_for_selector("#change")
        page.locator("[data-field=bedrooms]").focus()
        page.evaluate("scrollTo(0, 0)")
        page.wait_for_selector(".frame.waiting, #live.shown", state="detached")
        picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=Image.Dither.NONE).save(TARGET, optimize=True)
    print(f"wrote {TARGET}: {TARGET.stat().st_size >> 10} KB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
