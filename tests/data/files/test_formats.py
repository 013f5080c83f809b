import datetime
import gzip
import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from pyro_survlda import read_table
from pyro_survlda.data.files import limits
from pyro_survlda.reader import days_between

FRAME = pd.DataFrame({"time": [1.234, 0.0, 7.5], "event": [1, 0, 1], "sex": ["f", np.nan, "m"]})


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_an_untidy_sheet(tmp_path):
    day = datetime.datetime(2020, 1, 3)
    rows = [
        ["Trial"],
        [],
        [None, "id", " Time ", "crp", "seen"],
        [None, "007", 1.234, "2,5", day],
        [],
        [None, 12, 2.125, 4, None],
        [None, "Total", 3.359],
    ]
    with pytest.warns(UserWarning, match="line 7"):
        frame = read_table(workbook(tmp_path / "t.xlsx", data=rows), columns=["time"])
    assert frame.pop("seen").tolist() == [day, pd.NaT]
    assert frame.to_dict("list") == {"id": ["007", "12"], "time": [1.234, 2.125], "crp": [2.5, 4]}


def test_choosing_a_sheet(tmp_path):
    path = workbook(tmp_path / "t.xlsx", Notes=[["Read me"]], Data=[["time"], [5]], Blank=[])
    for sheet in ("data", 1, "1"):
        assert read_table(path, sheet=sheet)["time"].tolist() == [5]
    with pytest.raises(ValueError, match="sheet 'Notes'.*'Data'.*with sheet"):
        read_table(path)
    with pytest.raises(ValueError, match="no sheet 'Dta'.*'Data'"):
        read_table(path, sheet="Dta")
    with pytest.raises(ValueError, match="empty"):
        read_table(path, sheet="Blank")


def test_hidden_sheets_are_read_only_when_named(tmp_path):
    path = workbook(tmp_path / "t.xlsx", a=[["time"], [1]], b=[["time"], [2]], c=[["time"], [3]])
    book = openpyxl.load_workbook(path)
    book["a"].sheet_state, book["b"].sheet_state, book.active = "hidden", "veryHidden", 2
    book.save(path)
    assert [read_table(path, sheet=sheet)["time"][0] for sheet in (None, "a")] == [3, 1]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("sheet", ["data", "other"])
@pytest.mark.parametrize("place", ["A1048576", "XFD1048576", "XFD1", "XFD7", "ZZ200000", "B90"])
@pytest.mark.parametrize("value", ["x", 7, None])
def test_a_stray_or_coloured_cell_changes_nothing(tmp_path, sheet, place, value):
    seen = datetime.datetime(2020, 1, 3)
    rows = [["time", "ill", "seen", "crp"], *([i / 8, i > 4, seen, "#N/A"] for i in range(60))]
    path = workbook(tmp_path / "t.xlsx", data=rows, other=[["notes"]])
    expected, book = read_table(path), openpyxl.load_workbook(path)
    book[sheet][place] = value
    book[sheet][place].fill = openpyxl.styles.PatternFill("solid", fgColor="FFFF00")
    book.save(path)
    pd.testing.assert_frame_equal(read_table(path), expected)


def test_a_stray_cell_in_an_opendocument_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
    empty = '<table:table-cell table:number-columns-repeated="16000"/>'
    header, subject = cell.format("time") + cell.format("sex"), cell.format(5) + cell.format("f")
    rows = [(1, header), (150, subject), (1_000_000, empty), (1, empty + cell.format("x"))]
    content = "".join(row.format(*each) for each in rows)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{content}</table:table>')
    with pytest.warns(UserWarning, match="a lone cell"):
        assert read_table(tmp_path / "t.ods")["time"].tolist() == [5] * 150


def test_parquet(tmp_path, monkeypatch):
    FRAME.rename(columns=str.upper).set_index("TIME").to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet", columns=list(FRAME))
    pd.testing.assert_frame_equal(frame.fillna("?"), FRAME.fillna("?"))
    monkeypatch.setitem(limits.LIMITS, "rows", 2)
    with pytest.raises(ValueError, match="limit of 2 rows"):
        read_table(tmp_path / "t.parquet")


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("t.RData", gzip.compress(b"RDX3\n"), "R data"),
        ("t.rds.gz", gzip.compress(b"X\n"), "R data"),
        ("t.docx", b"PK", "Word"),
        ("t.tar.gz", gzip.compress(b"t.csv"), "tar"),
        ("t.txt", b'[\n {"time": 1, "event": 0}]', "JSON"),
        ("t.db", b"SQLite format 3\0", "SQLite"),
        ("t.dat", pickle.dumps({"time": [1]}), "pickle"),
        ("t.csv", b"%PDF-1.7", "PDF"),
        ("t.xls", b"<html><table>", "HTML"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"not read .*{kind}.*Save the table as CSV"):
        read_table(tmp_path / name)


@pytest.mark.parametrize("name", ["t.db", "t.dat", "t.data", "t.2024", "t.out", "t"])
def test_text_may_have_an_odd_extension(tmp_path, name):
    (tmp_path / name).write_text("X\n1\n2\n")
    assert read_table(tmp_path / name)["X"].tolist() == [1, 2]


@pytest.mark.parametrize(
    "suffix", ["xlsx", "xls", "parquet", "dta", "sas7bdat", "xpt", "sav", "por"]
)
def test_damaged_files_are_named(tmp_path, suffix):
    (tmp_path / f"t.{suffix}").write_text("time,event\n1,0\n")
    with pytest.raises(ValueError, match=f"Cannot read t.{suffix}"):
        read_table(tmp_path / f"t.{suffix}")


@pytest.mark.parametrize(
    ("file", "time", "event", "shape", "counts"),
    [
        ("raw_cbioportal/*.txt", "OS_MONTHS", "OS_STATUS", (2509, 21), (1981, 1144)),
        ("raw_dates/*.csv", "futime", "fustat", (103, 15), (103, 75)),
        ("raw_r_write_table/*.tsv", "os", "os_status", (2113, 205), (2113, 1408)),
        ("raw_xlsx/*.xlsx", "OS.time", "OS", (11160, 34), (11094, 3592)),
        ("support_raw/*.gz", "d.time", "death", (9105, 47), (9105, 6201)),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning")
def test_published_files(data_dir, file, time, event, shape, counts):
    frame = read_table(next(data_dir.glob(file)))
    known = frame.dropna(subset=[time, event])
    assert frame.shape == shape
    assert frame[time].dtype.kind in "if"
    assert (len(known), known[event].isin([1, "1:DECEASED"]).sum()) == counts


def test_published_dates_give_the_published_times(data_dir):
    frame = read_table(data_dir / "raw_dates" / "jasa.csv")
    assert days_between(frame, "accept.dt", "fu.date").tolist() == frame["futime"].tolist()
