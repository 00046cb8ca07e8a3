import csv
import io
import unicodedata

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import askwise as aw
from askwise.files import sheets
from askwise.models.inputs import limits
from fixtures import errands

HEADER = ["state", "next_state", "reward"]
ROWS = [["NA", "007", 0.25], ["café", "a, b; c", -3.0], ["7", "null", 1250.5]]


@pytest.fixture(autouse=True, scope="module", params=[0, 10**6], ids=["long", "short"])
def length(request):
    """Long files are read by pandas and short ones are not. Every rule holds for both."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sheets, "_SHORT", request.param)
        yield


def text(separator=",", header=HEADER, number=str, ending="\n", rows=ROWS, **style):
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, lineterminator=ending, **style)
    writer.writerows([header, *([a, b, number(x), *rest] for a, b, x, *rest in rows)])
    return file.getvalue()


def read(folder, contents, columns=HEADER):
    (path := folder / "table.csv").write_bytes(contents.encode())
    return aw.read_table(path, columns)


def workbook(path, **pages):
    book = openpyxl.Workbook()
    for name, rows in pages.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


SAVED = {
    "clean": text(),
    "byte-order mark": "\ufeff" + text(),
    "CRLF": text(ending="\r\n"),
    "CR": text(ending="\r"),
    "no last line break": text().rstrip(),
    "decimal commas": text(";", number=lambda x: str(x).replace(".", ",")),
    "tabs": text("\t"),
    "all quoted": text(quoting=csv.QUOTE_ALL),
    "header case": text(header=[" State", "Next State ", "REWARD"]),
    "extra columns": text(header=[*HEADER, "notes", ""], rows=[[*x, "why?", ""] for x in ROWS]),
    "column order": 'reward,next_state,state\n.25,007,NA\n-3,"a, b; c",café\n1250.5,null,7\n',
    "title": "Rewards by state, draft 2\n,,\n\n" + text(),
    "empty rows": text().replace("\n", "\n\n,,\n"),
    "spaces": text("\t").replace("\t", " \t "),
    "separators past the header": text().replace("5\n", "5,,\n"),
    "a header cell of two lines": text(header=[*HEADER, "notes\n(if any)"]),
    "blank notes in empty rows": text(header=[*HEADER, "notes"]) + ",,,\u00a0\n",
    "decomposed accents": unicodedata.normalize("NFD", text()),
    "thousands": text(number="{:,.2f}".format),
    "thousands with points": text(
        ";", number=lambda x: f"{x:_.2f}".replace(".", ",").replace("_", ".")
    ),
    "percentages": text(number=lambda x: f"{x:.0%}".replace("-", "−")),
}


@pytest.mark.parametrize("contents", SAVED.values(), ids=SAVED)
def test_every_way_to_save_a_table_gives_the_same_rows(tmp_path, contents):
    assert read(tmp_path, contents).to_numpy().tolist() == ROWS


def test_the_index_is_the_line_in_the_file(tmp_path):
    table = read(tmp_path, 'Title\n\nstate,action\n"two\nlines",a\n\nb,c\n', ())
    assert table.index.tolist() == [4, 7]


def test_a_workbook_gives_the_same_rows(tmp_path):
    rows = [["A title"], [], ["State", "Next state", "Reward"], *ROWS[:2], [], [7, "null", 1250.5]]
    table = aw.read_table(workbook(tmp_path / "book.xlsx", notes=[["hello"]], data=rows), HEADER)
    assert table.to_numpy().tolist() == ROWS
    assert table.index.tolist() == [4, 5, 7]


def test_two_fitting_sheets_need_one_to_be_named(tmp_path):
    path = workbook(tmp_path / "book.xlsx", old=[HEADER, ROWS[0]], new=[HEADER, ROWS[1]])
    with pytest.raises(ValueError, match=r"name one, as in book\.xlsx#old"):
        aw.read_table(path, HEADER)
    assert aw.read_table(f"{path}#new", HEADER).to_numpy().tolist() == [ROWS[1]]


def test_one_workbook_can_hold_a_whole_problem(study):
    pages = {
        name: list(csv.reader((study / f"{name}.csv").read_text("utf-8").splitlines()))
        for name in ("transitions", "rewards", "choices")
    }
    path = workbook(study / "book.xlsx", **pages)
    for name in "transitions", "rewards":
        errands.edit(study / "problem.toml", f"{name}.csv", "book.xlsx")
    problem = aw.load_problem(study)
    choices = aw.read_choices(path, problem.mdp)
    belief = problem.belief().observe_actions(choices["state"], choices["action"])
    expected = errands.after(errands.chances(errands.CHOICES)).weights
    np.testing.assert_allclose(belief.probabilities, expected)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "it is empty"),
        ("state,rewad\na,1\n", "no column 'reward'.*'rewad'"),
        ("state,reward,Reward\na,1,2\n", "the column 'reward' twice"),
        ("state,reward\na,1\nb,\n", "line 3: 'reward' is empty"),
        ("state,reward\na,1\n,2\n", "line 3: 'state' is empty"),
        ("state,reward\na,NaN\n", "line 2: 'reward' must be a finite number, but is 'NaN'"),
        ("state,reward\na,1e999\n", "finite number"),
        ("state,reward\na,1/0\n", "finite number"),
        ("state,reward\na,0,5\n", "line 2: it has 3 cells but the header has 2"),
        ('state,reward,\n"a\nb",1,\nc,0,5,\n', "line 4: it has 4 cells but the header has 3"),
        ("state,reward,note\na,1,\n\n,,why?\n", "line 4: 'state' is empty"),
        ('state,reward\n"a,1\nb,2\n', "line 2 does not end"),
        ('state,reward\na,"1,250"\n', "line 2: '1,250' could be a decimal or a number of thous"),
        ("state;reward\na;1.250\nb;500\n", "'1.250' could be"),
        ("state;reward\na;1.250\nb;0,5\n", "'1.250' could be"),
        ("state,reward\na,1.250\nb,1.250.000\n", "'1.250' could be"),
        ("state;reward\na;1,250\nb;1,250,000\n", "'1,250' could be"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, contents, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read(tmp_path, contents, ["state", "reward"])


@pytest.mark.parametrize(
    ("contents", "value"),
    [
        ("state,reward\na,1.250\n", 1.25),
        ("state;reward\na;1,250\n", 1.25),
        ("state;reward\na;1.250\nb;0.5\n", 1.25),
        ("state\treward\na\t1,250\nb\t0,5\n", 1.25),
        ("state;probability\na;1.000\n", 1),
        ("state;reward\na;1\u00a0250,5\n", 1250.5),
        ("state,reward\na,1/4\n", 0.25),
    ],
)
def test_a_number_with_one_likely_reading_is_read(tmp_path, contents, value):
    assert read(tmp_path, contents, ()).iloc[0, 1] == value


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_remedy(tmp_path, encoding):
    (path := tmp_path / "table.csv").write_text(text(), encoding)
    with pytest.raises(ValueError, match="not UTF-8 text; save it again"):
        aw.read_table(path, HEADER)


def test_too_many_rows_are_refused_before_any_is_read(tmp_path):
    path = tmp_path / "table.csv"
    path.write_bytes(b"not a header\n" + b"\n" * (limits.MAX_ROWS + 1))
    with pytest.raises(ValueError, match=r"20,000,001 rows so far is more than the limit"):
        aw.read_table(path)
    path.unlink()


labels = st.text(st.characters(exclude_categories=["Cs"]), min_size=1, max_size=8).filter(
    lambda label: label == unicodedata.normalize("NFC", label.strip())
)
finite = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.tuples(labels, labels, finite), min_size=1), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, rows, separator):
    contents = text(separator, number="{:.17e}".format, ending="\r\n", rows=rows)
    table = read(tmp_path_factory.getbasetemp(), contents)
    assert list(table.itertuples(index=False, name=None)) == rows


def test_a_damaged_workbook_is_named(tmp_path):
    path = workbook(tmp_path / "book.xlsx", data=[HEADER, *ROWS])
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match=r"book\.xlsx: it cannot be read as a workbook"):
        aw.read_table(path)
