import json
import os
import shutil
import subprocess
from urllib.parse import unquote

import pytest

from pyro_survlda import SurvLDA
from pyro_survlda.datasets import load_demo

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

COLUMNS = {
    "age": "<script>document.title='ran'</script>",
    "tumor_size_mm": '"><img src=x onerror="document.title=\'ran\'">',
    "tumor_grade": "{{ 7*7 }} &amp; $\\frac{$ <!--",
    "positive_nodes": "リンパ節 \x00\x0b\u202e</td></table>",
    "estrogen_receptor": "W" * 3000,
}
TOPICS = ["</title><marquee>frail", "]]></text></svg><script>x</script>"]
UNIT = "<marquee>$\\days"
# The report allows no script, so a page around it reads what the browser made of it.
PROBE = """<!DOCTYPE html><meta charset="utf-8">
<iframe src="report.html" width="375" height="600" onload="
  const page = this.contentDocument, all = [...page.querySelectorAll('*')];
  page.querySelectorAll('details').forEach(part => part.open = true);
  document.body.textContent = encodeURIComponent(JSON.stringify({
    title: page.title,
    text: page.body.innerText,
    tags: all.map(element => element.localName),
    handlers: all.flatMap(element => element.getAttributeNames()).filter(n => n.startsWith('on')),
    images: [...page.images].map(image => image.naturalWidth),
    width: page.documentElement.scrollWidth,
  }))"></iframe>"""


def look_at(folder):
    (folder / "probe.html").write_text(PROBE)
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")  # Chromium will not start as root otherwise
    profile, address = f"--user-data-dir={folder / 'profile'}", (folder / "probe.html").as_uri()
    done = subprocess.run(
        [CHROMIUM, *flags, profile, address], capture_output=True, timeout=120, check=True
    )
    return json.loads(unquote(done.stdout.partition(b"<body>")[2].partition(b"</body>")[0]))


@pytest.fixture(scope="module")
def fitted():
    data = load_demo().rename(columns=COLUMNS).assign(**{"<style>*{display:none}": 1})
    model = SurvLDA(2, eta=30, penalty=1, n_steps=20, adjust_for=[COLUMNS["age"]], time_unit=UNIT)
    model.fit(data, duration_col="time", event_col="event").rename_topics(TOPICS)
    return model, data


def test_the_validation_page_shows_names_as_text_and_fits_a_phone(fitted, tmp_path):
    model, data = fitted
    model.validate(data.assign(time=data["time"] + 1)).report(tmp_path / "report.html")
    seen = look_at(tmp_path)
    assert all(name in seen["text"] for name in [*TOPICS, COLUMNS["age"], UNIT])
    assert not {"script", "marquee", "svg"} & set(seen["tags"]) and not seen["handlers"]
    assert len(seen["images"]) == 4 and min(seen["images"]) > 300 and seen["width"] <= 375


def test_hostile_names_are_shown_as_text(fitted, tmp_path):
    model, _ = fitted
    model.report(tmp_path / "report.html")
    seen = look_at(tmp_path)

    assert seen["text"].splitlines()[0] == seen["title"]
    assert f"concordance {model.cv_concordance_:.3f}" in seen["title"]
    for name in [*list(COLUMNS.values())[:3], *TOPICS, "<style>*{display:none}", "リンパ節"]:
        assert name in seen["text"]
    assert not {"script", "marquee", "svg"} & set(seen["tags"]) and not seen["handlers"]
    assert seen["tags"].count("style") == 1
    assert len(seen["images"]) == 4 and min(seen["images"]) > 300  # a broken SVG has no width
    assert seen["width"] <= 375  # a phone
