"""However a note was stored, it lands as the lines that its reader saw."""

import base64
import json
import random
import textwrap

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cohortml import open_project
from cohortml.records.note_faults import TOO_LONG, UNREADABLE
from cohortml.runtime.errors import DataError
from cohortml.sources import text_files
from cohortml.sources.plain_text import plain_notes, plain_text
from tests.extracts import make_project, write_extract
from tests.sources.note_forms import NOTE_FORMS
from tests.sources.saving import REQUIRED, TOP, as_csv, as_parquet

NOTE = "Family History:\nMother: ASD\n\nAssessment\nShe doesn’t have a shunt, EF <50% & stable\nPFO ~3 mm"


def plain(*notes):
    return plain_notes(pa.array(notes, pa.string()), 10_000).to_pylist()


@pytest.mark.parametrize("form", NOTE_FORMS)
def test_each_form_gives_the_note_back(form):
    assert plain(NOTE_FORMS[form](NOTE), None, "No ASD.") == [NOTE, None, "No ASD."]


@pytest.mark.parametrize(
    ("stored", "read"),
    [
        ("<span>No </span><b>A</b>SD&#160;seen<!-- x -->.", "No ASD seen."),
        ("<html><head><style>p {}</style></head><p>No\neffusion<p>ASD", "No effusion\n\nASD"),
        ("<p>Family history:</p><p>ASD</p><p>&nbsp;</p><p>Plan</p>", "Family history:\nASD\n\nPlan"),
        ("<div>No effusion</div><div><br></div><div>ASD</div>", "No effusion\n\nASD"),
        ("<table><tr><td>ASD</td><td>No</td></tr><tr><td>PFO</td></tr></table>", "ASD | No\nPFO"),
        ("<td><p>No effusion<br>seen</p></td><td><p>ASD</p></td>", "No effusion\nseen\n\nASD"),
        ("TEE  DX: ASD.  No effusion.", "TEE\nDX: ASD.\nNo effusion."),
        ("FH:    ASD  Sister  SH: none", "FH:\n ASD  Sister\nSH: none"),
        ("FH:  Mother  Asthma  Father has ASD", "FH:\nMother\nAsthma\nFather has ASD"),
        ("findings  no effusion  large asd", "findings\nno effusion\nlarge asd"),
        ("echo:  no effusion  large asd", "echo:\nno effusion\nlarge asd"),
        ("Echo  no effusion  large ASD", "Echo\nno effusion\nlarge ASD"),
        ("No effusion\xa0\xa0Large ASD", "No effusion\nLarge ASD"),
        ("No effusion<CR><LF>ASD\fPFO", "No effusion\nASD\nPFO"),
        (r"No effusion\x0d\x0aASD\015\012PFO", "No effusion\nASD\nPFO"),
        ("Doesnâ€™t, doesnâ\x80\x99t, doesn\x92t, cafÃ©", "Doesn’t, doesn’t, doesn’t, café"),
        ("Doesn''t, doesn?t, DOESN¿T, doesn\ufffdt", "Doesn't, doesn't, DOESN'T, doesn't"),
        ("Atrial sep\xadtal de\u200bfect", "Atrial septal defect"),
        ("<p><s>No</s> ASD<del>, PFO</del></p>", "ASD"),
        ('<span style="text-decoration: line-through">ASD</span> PFO', "PFO"),
        ('<style><!-- span.c1, .c2 {text-decoration:line-through} --></style><p class="c1">No <span class="a c1">ASD</span><span class="c12">PFO</span></p>', "No PFO"),
        ('<style>.a{color:red} .h{DISPLAY: none}</style><p class="h">ASD</p><p class="a">PFO</p>', "PFO"),
        ('<style>@media print {.a{color:red} .h{display:none}} .b .h{display:none}</style><p class="h">PFO</p>', "PFO"),
        ("<strike>ASD</strike> PFO", "PFO"),
        ('<input type="checkbox">ASD <input type="checkbox" checked> PFO', "☐ ASD ☒ PFO"),
        ('<label><input checked type=radio />ASD</label>', "☒ ASD"),
        (r"{\rtf1 {\strike No }ASD\strike , PFO\par\strike0 VSD {\v id}\deleted x\plain y}", "ASD\nVSD y"),
        (r"{\rtf1{\stylesheet{\strike Old;}}\viewkind4\strike0 ASD}", "ASD"),
        ("PMH HTN  FAM HX    ASD  Sister", "PMH HTN\nFAM HX\n ASD  Sister"),
        ("<pre>No effusion\nASD</pre>", "No effusion\nASD"),
        ("<b>Echo</b>\nRV <normal\nASD", "Echo\nRV <normal\nASD"),
        ("&lt;p&gt;No ASD&lt;/p&gt;", "No ASD"),
        ("Doesn&#39;t have ASD, H&P done", "Doesn't have ASD, H&P done"),
        ("<p>" + "<font size=2>x " * 400 + "ASD</p>", "x " * 400 + "ASD"),
        (r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}Echo:\par\b0No caf\'e9\~ASD\par}", "Echo:\nNo café ASD"),
        (r"{\rtf1 \u-10179?\u-8704? ok}", "😀 ok"),
        (r"{\\rtf1 No effusion\\par\nASD}", "No effusion\nASD"),
        (r"{\E\rtf1 No effusion\E\par ASD}", "No effusion\nASD"),
        (r"{\rtf1\uc x}", UNREADABLE),
        (r"{\rtf1\par}", None),
        (r"No effusion\X0D\\X0A\H\T\P", "No effusion\nH&P"),
        (r"No effusion\r\nASD", "No effusion\nASD"),
        ("Findings~1. No effusion~2 cm ASD~Normal LV", "Findings\n1. No effusion\n2 cm ASD\nNormal LV"),
        (r"No effusion\\nASD", "No effusion\nASD"),
        ("Echo:  No effusion  ASD seen", "Echo:\nNo effusion\nASD seen"),
        ("No effusion  Large ASD", "No effusion\nLarge ASD"),
        ("FINDINGS  NO EFFUSION  ASD", "FINDINGS\nNO EFFUSION\nASD"),
        ("Plan: PFO.   Ruled out:   ASD  Seen today", "Plan: PFO.\nRuled out:\n ASD\nSeen today"),
        ("<p>Family history: none<br>&nbsp;&nbsp;ASD</p>", "Family history: none\n  ASD"),
        ("Family history:    - ASD", "Family history:\n  - ASD"),
        ("<table><tr><td><b>ASD</b></td><td><i>Brother</i></td></tr></table>", "ASD | Brother"),
        ("<table><tr><td><p>ASD</p><td><p>&nbsp;</p><td><div>No</div></table>", "ASD | | No"),
        ("<html><body>Echo</body></html><html><p>ASD</p></html>Added", "Echo\n\nASD\n\nAdded"),
        ("<p>RV <normal. Large ASD.</p>", "RV <normal. Large ASD."),
        ("<b>RV</b> <normal size\nASD\nEF >55%", "RV <normal size\nASD\nEF >55%"),
        ("<b>Findings</b>  No effusion  Large ASD", "Findings\nNo effusion\nLarge ASD"),
        ("<![CDATA[No effusion<br>seen</br>ASD]]>", "No effusion\nseen\nASD"),
        ("Doesn&amp;#39;t &bull; 37&deg;C&#13;&#10;see &notes;", "Doesn't • 37°C\nsee &notes;"),
        ("Signed\n" + r"{\rtf1 Echo \}\par}{\rtf1\b0No PFO}ASD", "Signed\nEcho }\nNo PFO\nASD"),
        (r"{\rtf1 Echo}\par ASD}", UNREADABLE),
        (r"{\rtf1 No effusion\par\r\nLarge ASD}", "No effusion\nLarge ASD"),
        (r"{\rtf1 Family history\par  \par  Plan\par  }", "Family history\n\nPlan"),
        ("No effusion\vASD", "No effusion\nASD"),
        ("No effusion\u2028ASD", "No effusion\nASD"),
        ("No effusion¶ASD", "No effusion\nASD"),
        (r"No effusion\rASD", "No effusion\nASD"),
        (r"Doesn\'t, doesn\u2019t\u000aASD", "Doesn't, doesn’t\nASD"),
        (r"\H\Echo\N\\.sp\No effusion\X0d\\X0a\ASD", "Echo\nNo effusion\nASD"),
    ],
)  # fmt: skip
def test_markup_and_escapes(stored, read):
    assert plain(stored) == [read]


@pytest.mark.parametrize(
    "note",
    [
        "Family history:  none.  Echo shows an ASD.  No PFO.",
        "No significant  ASD",
        "No  atrial septal  defect",
        "There is no  evidence of  an  ASD",
        "Family history:  none.  Echo shows a large  secundum ASD.",
        "Is it open?the echo says no. SÃO PAULO, 5'10'' tall",
        "EF~55%, defect ~ 5 mm, RV ~normal",
        "Rapid strep pos\\neg\nC:\\notes  Two  Spaces~And a line",
        "r\\o ASD, L\\R shunt",
        "BP <120 and >80, <name removed>, a<b and c>d, H&P; ___x___",
    ],
)
def test_what_only_looks_like_markup_is_left(note):
    assert plain(note) == [note]


@given(
    st.lists(st.sampled_from([*"t<>&\\~ \nN.?\xa0\x92", "<br>", "&amp;", "_x000D_", "{\\rtf1 "]))
)
def test_the_quick_look_misses_nothing(pieces):
    note = "".join(pieces).strip()
    assert (plain(note)[0] or "") == plain_text(note)


@pytest.mark.slow
def test_a_note_that_cannot_be_used_is_quarantined_and_stops_nothing(spark, tmp_path):
    texts = ["No ASD."] * 50 + ["x" * 2_000_000, r"{\rtf1\uc x}"]
    source = write_extract(
        tmp_path / "source",
        patients="patient_id,zodiac\n7,ram",
        encounters="encounter_id,patient_id,started_at\n1,7,2020-03-25",
        codes="patient_id,encounter_id,code\n7,1,Q21.1",
        notes=TOP + "".join(f"{n},7,{text}\n" for n, text in enumerate(texts)),
    )
    make_project(tmp_path, source, "max_note_characters = 100")
    result = open_project(tmp_path).check()
    errors = {
        f.rule: f.rows_failed for f in result.findings if f.severity == "error" and not f.passed
    }
    assert result.passed
    assert errors == {"too_long": 1, "unreadable_text": 1}
    assert "patients: columns not read: zodiac" in result.read


def in_pieces(notes, heading="LINE"):
    rows = [
        [key, "7", number, piece, "Echo" * (number == 1)]
        for key, pieces in enumerate(notes)
        for number, piece in enumerate(pieces, 1)
    ]
    random.Random(0).shuffle(rows)
    top = ["note_id", "patient_id", heading, "text", "note_type"]
    half = len(rows) // 2
    return {
        "notes/a.csv": as_csv([top, *rows[:half], rows[-1]]) + "(9 rows affected)\n",
        "notes/b.parquet": as_parquet(
            **dict(zip(top, zip(*rows[half:], strict=True), strict=True))
        ),
    }


def cut(text, width):
    return [text[at : at + width] for at in range(0, len(text), width)]


PROSE = " ".join(["There is no atrial septal defect."] * 40)


@pytest.mark.parametrize(
    ("pieces", "note"),
    [
        (NOTE.split("\n") * 3, "\n".join([NOTE] * 3)),
        (cut(NOTE, 7), NOTE),
        (cut(NOTE_FORMS["rtf"](NOTE), 20), NOTE),
        (["No effusion", "ASD"], "No effusion\nASD"),
        (["No effusion", "No stenosis", "Large secundum ASD"], "No effusion\nNo stenosis\nLarge secundum ASD"),
        (textwrap.wrap(PROSE, 250), PROSE),
        (["Echo today. There is no", " septal defect.", "PFO"], "Echo today. There is no septal defect.\nPFO"),
    ],
)  # fmt: skip
def test_numbered_lines_are_joined(read, monkeypatch, pieces, note):
    monkeypatch.setattr(text_files, "BLOCK", 256)
    files = in_pieces([pieces, pieces, ["PFO."]], heading="Line Number")
    notes = read(files, columns=["note_id", "text", "note_type"], max_notes_per_patient=3)
    assert notes == [["0", note, "Echo"], ["1", note, "Echo"], ["2", "PFO.", "Echo"]]


def test_lines_of_like_length_are_not_taken_for_a_cut(read):
    notes = [["No pericardial effusion", "Large ASD"], ["No mitral valve disease", "PFO"]]
    assert read(in_pieces(notes), columns=["text"]) == [["\n".join(lines)] for lines in notes]


@pytest.mark.parametrize("line", ["Asthma, eczema, large ASD", "ASD,PFO,VSD"])
def test_an_unquoted_line_with_as_many_commas_as_the_header_is_no_record(read, line):
    rows = f"1,7,Findings\n{line}\n2,7,Well\n"
    with pytest.raises(DataError, match="line 3: is no record"):
        read({"notes.csv": "note_id,patient_id,text\n" + rows})


def test_lines_that_contradict_each_other_are_left_for_validation(read):
    rows = "a,7,1,One\na,7,1,Other\nb,7,1,Mine\nb,8,2,Yours\nc,7,1,123456\nc,7,2,789012\n"
    files = {"notes.csv": "note_id,patient_id,line,text\n" + rows}
    notes = read(files, columns=["text"], max_note_characters=10)
    assert notes == [["One"], ["Other"], ["Mine"], ["Yours"], [TOO_LONG]]


def test_a_line_without_its_patient_is_not_filtered_away(read):
    files = {
        "notes.csv": "note_id,patient_id,line,text\na,7,1,One\na,,2,Two\nb,8,1,Other\n",
        "codes.csv": "patient_id,code\n7,Q21.1\n",
    }
    assert read(files, columns=["text"], options={"note_codes": ["Q21"]}) == [["One"], ["Two"]]


def test_a_layout_without_a_manifest_has_its_notes_converted(read, tmp_path):
    (tmp_path / "own").mkdir()
    (tmp_path / "own/notes.sql").write_text(
        "SELECT id AS note_id, d.body AS text, ward FROM docs d"
    )
    files = {"docs.csv": "id,body,ward\n1,No effusion  Large ASD,North  Wing\n"}
    rows = read(files, "docs", ["body", "ward"], layout="own")
    assert rows == [["No effusion\nLarge ASD", "North  Wing"]]


def attached(text, kind, encoding="utf-8"):
    return {"contentType": kind, "data": base64.b64encode(text.encode(encoding)).decode()}


def test_a_reports_conclusion_is_plain_text_too(read):
    kinds = [{"resourceType": kind} for kind in ("Patient", "Encounter")]
    report = {"resourceType": "DiagnosticReport", "conclusion": "No effusion<br>ASD"}
    files = {"a.ndjson": "\n".join(map(json.dumps, [*kinds, report]))}
    [[line]] = read(
        dict.fromkeys(REQUIRED) | files, "diagnosticreport", ["resource"], layout="fhir"
    )
    assert json.loads(line)["conclusion"] == "No effusion\nASD"


def test_attachments(read, tmp_path):
    page = '<meta charset="windows-1252">' + NOTE_FORMS["html"](NOTE)
    documents = [
        ([attached(NOTE, None)], NOTE),
        ([attached(NOTE, "text/plain; charset=UTF-16LE", "utf-16le")], NOTE),
        ([attached(NOTE, "text/plain", "utf-16")], NOTE),
        ([attached(NOTE, 'text/plain;charset="ISO-8859-1"', "cp1252")], NOTE),
        ([attached(page, "text/html", "cp1252")], NOTE),
        (
            [attached("%PDF", "application/pdf"), attached(NOTE_FORMS["rtf"](NOTE), "text/rtf")],
            NOTE,
        ),
        ([attached("<p>Other</p>", "text/html"), attached(NOTE, "text/plain")], NOTE),
        ([attached("%PDF-1.7", None)], None),
        ([{"url": "Binary/1"}], None),
        ([attached(NOTE, "text/plain", "cp1252")], UNREADABLE),
        ([attached(NOTE, "text/plain; charset=klingon")], UNREADABLE),
        ([attached("x" * 1000, "text/plain")], TOO_LONG),
    ]
    resources = [{"content": [{"attachment": a} for a in each]} for each, _ in documents]
    binary = {"resourceType": "Binary", **attached(NOTE, "text/plain")}
    resources += [{"content": [{"attachment": {"url": "#1"}}], "contained": [binary]}]
    resources += [{"presentedForm": [attached(NOTE, "text/plain")]}, attached(NOTE, "text/plain")]
    (tmp_path / "own").mkdir()
    (tmp_path / "own/notes.sql").write_text("SELECT text FROM docs")
    manifest = '[tables.docs]\ncolumns = { resource = "json", text = "note?" }'
    (tmp_path / "own/layout.toml").write_text(manifest)
    files = {"docs.ndjson": "\n".join([*map(json.dumps, resources), "{broken", "[]"])}
    rows = read(files, "docs", ["text", "resource"], layout="own", max_note_characters=999)
    assert [text for text, _ in rows] == [text for _, text in documents] + [NOTE] * 3 + [None] * 2
    assert json.loads(rows[-3][1]) == {"contentType": "text/plain", "data": ""}
