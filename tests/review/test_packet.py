from datetime import date

import pytest
from playwright.sync_api import expect

from cohortml.review import packet
from tests.browser import visit
from tests.cohorts import CHD

HOSTILE = '</pre><script>alert(1)</script><img src="x.png" onerror="alert(2)"> {{ 7*7 }} é 😀'


def chart(patient_id, *notes):
    fields = ("written_on", "specialty", "text")
    return {
        "patient_id": patient_id,
        "index_date": date(2020, 1, 1),
        "site": HOSTILE,
        "age_days": None,
        "codes": [{"system": "ICD10CM", "code": "Q2112", "coded_on": date(2020, 1, 1)}],
        "notes": [
            {"note_id": HOSTILE, "note_type": "progress"} | dict(zip(fields, note, strict=True))
            for note in notes
        ],
    }


@pytest.mark.slow
def test_notes_stay_text_with_specialists_first_and_terms_marked(tmp_path):
    texts = ["No atrial septal defect.", f"=1+1 {HOSTILE} Secundum ASD <b>seen</b>.", "Well child."]
    specialties = ["cardiology", "cardiology", "pediatrics"]
    notes = zip([None, date(2020, 2, 1), date(2020, 3, 1)], specialties, texts, strict=True)
    charts = {"s-001": chart(HOSTILE, *notes), "s-002": chart("2")}
    ((name, text),) = packet.packet_pages(CHD, "s", charts.items())
    (tmp_path / name).write_text(text, encoding="utf-8")
    with visit(tmp_path / name) as seen:
        assert seen.page.locator("pre").all_text_contents() == [texts[1], texts[0], texts[2]]
        marked = seen.page.locator("pre mark").all_text_contents()
        assert marked[0].endswith("ASD") and marked[-1] == "atrial septal defect"
        assert seen.page.locator("script, img, pre b").count() == 0
        assert "no notes" in seen.page.locator("#s-002").inner_text()
    assert (seen.requests, seen.problems) == ([], [])
    assert "Q2112" not in text


def test_long_packets_go_on_in_further_pages(monkeypatch):
    monkeypatch.setattr(packet, "PAGE_SIZE", 450)
    charts = [(f"s-00{n}", chart(str(n), (None, "unknown", "Ten chars."))) for n in range(3)]
    pages = dict(packet.packet_pages(CHD, "s", charts))
    assert {name: text.count("<article") for name, text in pages.items()} == {
        "packet.html": 2,
        "packet-2.html": 1,
    }
    assert 'href="packet-2.html"' in pages["packet.html"]


@pytest.mark.slow
def test_one_huge_chart_is_spread_over_pages_that_its_digest_links_to(monkeypatch, tmp_path):
    monkeypatch.setattr(packet, "PAGE_SIZE", 30_000)
    text = "Routine words. " * 600
    notes = [(date(2020, 1, day), "unknown", f"{text}VSD of {day} mm. {text}") for day in (1, 2, 3)]
    pages = dict(packet.packet_pages(CHD, "s", [("s-001", chart("1", *notes))]))
    assert len(pages) == 3 and max(map(len, pages.values())) < 30_000
    (tmp_path / "packet.html").write_text(pages["packet.html"], encoding="utf-8")
    with visit(tmp_path / "packet.html") as seen:
        links = seen.page.locator(".passages a")
        name, anchor = links.first.get_attribute("href").split("#")
        assert name == "packet-3.html" and f'id="{anchor}"' in pages[name]
        links.last.click()
        expect(seen.page.locator("mark:target")).to_be_in_viewport()
