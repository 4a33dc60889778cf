"""A whole review in Chromium, by several people."""

import shutil
from datetime import date

import pyarrow as pa
import pytest
from playwright.sync_api import expect, sync_playwright

from cohortml import open_project
from cohortml.pipeline.jobs.answers import import_answers, progress
from cohortml.review.folder import ReviewFolder
from tests.cohorts import CHD, counts, make_cohort
from tests.review.clinic import Clinic
from tests.review.desk import fill, rows_of
from tests.review.serving import FIELDS, served
from tests.review.test_packet import HOSTILE

pytestmark = pytest.mark.slow
expect.set_options(timeout=30_000)


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path / "page", 40, FIELDS)


@pytest.fixture
def join(clinic):
    """Gives a reviewer's page. At the end, none has had a fault or asked another site."""
    chromium, problems = shutil.which("chromium") or pytest.skip("chromium is not installed"), []
    with served(clinic.folder) as (_, origin), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)

        def join(name, role="reviewer"):
            page = browser.new_context(viewport={"width": 1280, "height": 720}).new_page()
            page.on("pageerror", lambda error: problems.append(error))
            page.on("dialog", lambda dialog: problems.append(dialog))
            page.on("console", lambda m: "Security Policy" in m.text and problems.append(m.text))
            page.on("request", lambda r: r.url.startswith(origin) or problems.append(r.url))
            page.goto(open_project(clinic.folder).invite_reviewer(name, role))
            return page

        yield join
        browser.close()
    assert problems == []


def patient_on(page):
    shown = page.locator(".index header bdi")
    return shown.inner_text() if shown.count() else None


def by_keyboard(page, label):
    # A page shows its text before its script listens for keys.
    page.wait_for_load_state()
    page.keyboard.press(str(CHD.classes.index(label) + 1))
    with page.expect_navigation():
        page.keyboard.press("s")


def by_mouse(page, label):
    page.wait_for_load_state()
    page.locator(f"label:has([value={label}])").click()
    with page.expect_navigation():
        page.locator("#save").dblclick()


def test_the_page_and_worksheets_give_the_same_corrected_count(clinic, join, tmp_path):
    cohort = pa.table(make_cohort(40).to_pydict() | {"patient_id": list(clinic.people)})
    truth = {patient: one["truth"] for patient, one in clinic.people.items()}
    paper = Clinic(tmp_path / "paper", 40, FIELDS)
    sample, same = clinic.draw(10), paper.draw(10)
    patients = list(sample.charts().values())

    def mistaken(patient):
        return {patient: CHD.classes[CHD.classes.index(truth[patient]) - 1]}

    first = truth | mistaken(patients[2]) | mistaken(patients[5])
    for each in (clinic, paper):
        each.predict(truth | mistaken(patients[7]))

    sheet = ReviewFolder(paper.folder, CHD).sample(same)[0]
    import_answers(paper.project, fill(sheet, map(first.get, patients)), "Ana")
    for name in ("Ben", "Cy"):
        waiting = progress(paper.project, CHD.name)
        sheet = waiting.disagreements or waiting.second_readings[0]
        import_answers(paper.project, fill(sheet, [truth[r[1]] for r in rows_of(sheet)[1:]]), name)

    pages, read = {join("Ana"): by_keyboard, join("Ben"): by_mouse}, set()
    while any(page.reload() and patient_on(page) for page in pages):
        for page, answer in pages.items():
            if patient := patient_on(page):
                answer(page, (truth if patient in read else first)[patient])
                read.add(patient)
    coordinator = join("Cy", "coordinator")
    expect(coordinator.get_by_text("2 to adjudicate")).to_be_visible()
    with coordinator.expect_navigation():
        coordinator.get_by_role("link", name="Next chart").click()
    for patient in (patients[2], patients[5]):
        expect(coordinator.locator(".disputed b")).to_have_text([first[patient], truth[patient]])
        by_keyboard(coordinator, truth[patient])
    expect(coordinator.get_by_text("No chart is waiting")).to_be_visible()

    assert clinic.run() == paper.run() == {patient: truth[patient] for patient in patients}
    in_page, on_paper = (counts(cohort, each.store.path.parent) for each in (clinic, paper))
    assert in_page == on_paper and in_page["asd", None, "all", "all"]["corrected"] is not None
    assert len({(a.key, a.reading) for a in clinic.ledger.answers}) == len(clinic.ledger.answers)


def test_a_chart_is_read_searched_answered_and_corrected_by_keyboard_alone(clinic, join):
    long_note = (
        "Routine words. " * 3000 + f"\n{HOSTILE} Secundum ASD <b>seen</b>.\n" + "More. " * 3000
    )
    for patient in clinic.people:
        clinic.add_note(patient, long_note, day=date(2010, 1, 1))
    first, _ = clinic.draw(2).charts()
    page = join("Ana")
    page.keyboard.press("j")
    expect(page.locator("mark.here")).to_have_text("Secundum ASD")
    expect(page.locator("mark.here")).to_be_in_viewport()
    assert page.locator("#reader pre").text_content() == long_note
    assert page.locator("main :is(script, img), pre b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 1280

    page.keyboard.type("/COUGH  since\n")
    expect(page.locator("mark.here")).to_have_text("Cough since")
    page.keyboard.press("a")
    expect(page.locator("#notes a")).to_have_count(3)
    for key in ("1", "Tab", "4", ".", "5", "Tab", "d", "Escape"):
        page.keyboard.press(key)
    page.keyboard.type("cSee the echo, <i>2010</i>")

    # The answer arrives and its acknowledgement does not.
    # Not `times=1`, which ends the interception while this request may still be paused.
    page.route("**/answer", lambda route: (route.fetch(), route.abort()))
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("Your answer is still here")
    page.unroute("**/answer")
    with page.expect_navigation():
        page.keyboard.press("Control+Enter")
    expect(page.get_by_text("1 answered by you, 1 waiting")).to_be_visible()

    with page.expect_navigation():
        page.keyboard.press("b")
    expect(page.get_by_role("heading", name=first)).to_be_visible()
    by_keyboard(page, "no_chd")
    said = "See the echo, <i>2010</i>", {"size_mm": "4.5", "closure": "device"}
    assert [(a.label, a.comment, a.fields) for a in clinic.ledger.answers] == [
        ("asd", *said),
        ("no_chd", *said),
    ]
