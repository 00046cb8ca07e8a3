import re
import zipfile

import openpyxl
import pytest

import askwise as aw

MDP = aw.MDP([[[1.0], [1.0]]], 0.9, states=["home"], actions=["walk", "ride"])
HEADER, WALK, RIDE = ["state", "action"], ["home", "walk"], ["home", "ride"]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "book.xlsx"


def save(path, hidden=(), **pages):
    book = openpyxl.Workbook()
    for name, rows in pages.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(re.search(old, part) for part in parts.values())
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(old, new, part))


def actions(path):
    return aw.read_choices(path, MDP)["action"].tolist()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([HEADER, WALK, ["#N/A", "#N/A"], RIDE], "row 3: 'state' holds the error #N/A"),
        ([HEADER, WALK, ["=A2", "=B2"], RIDE], "row 3: 'state' holds a formula that was never"),
        ([HEADER, WALK, [], ["=A2", "=B2"]], "row 4: 'state' holds a formula"),
        ([[*HEADER, "subject"], [*WALK, "#REF!"]], "row 2: 'subject' holds the error #REF!"),
    ],
)
def test_a_cell_with_no_value_is_not_passed_over(path, rows, message):
    with pytest.raises(ValueError, match=message):
        actions(save(path, data=rows))


def test_such_a_cell_does_no_harm_in_an_extra_column(path):
    rows = [[*HEADER, "check"], [*WALK, "#N/A"], [*RIDE, "=1+1", "=2"], [None, None, "#DIV/0!"]]
    assert actions(save(path, data=rows)) == ["walk", "ride"]


def test_a_formula_counts_only_with_a_real_result(path):
    for result in 0, 2:
        save(path, data=[["state", "reward"], ["home", "=1+1"]])
        rewrite(path, rb"<v ?/>|<v></v>", b"<v>%d</v>" % result)
        if result:
            assert aw.read_table(path)["reward"].tolist() == [2]
        else:  # What some programs write in place of calculating.
            with pytest.raises(ValueError, match="never calculated"):
                aw.read_table(path)


def test_formulas_that_came_to_nothing_make_an_empty_row(path):
    save(path, data=[HEADER, WALK, ['=""', '=""']])
    rewrite(path, b'"><f>', b'" t="str"><f>')
    assert actions(path) == ["walk"]


def test_an_open_document_is_checked_too(tmp_path):
    text = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = ["".join(map(text.format, row)) for row in (HEADER, WALK)]
    rows.append('<table:table-cell table:formula="of:=[.A2]"/>')
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {spaces}><table:table table:name="data">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    with pytest.raises(ValueError, match="row 3: 'state' holds a formula"):
        actions(tmp_path / "book.ods")


def test_a_hidden_sheet_gives_way_to_a_visible_one(path):
    save(path, ["choices"], choices=[HEADER, WALK], latest=[HEADER, RIDE])
    assert (actions(path), actions(f"{path}#choices")) == (["ride"], ["walk"])
    save(path, ["choices"], choices=[HEADER, WALK], latest=[["state", "atcion"], RIDE])
    with pytest.raises(ValueError, match="sheet 'latest': it has no column 'action'"):
        actions(path)


def test_a_hidden_sheet_is_read_if_no_other_can_be_meant(path):
    save(path, ["choices"], choices=[HEADER, WALK], transitions=[HEADER, RIDE])
    assert actions(path) == ["walk"]
