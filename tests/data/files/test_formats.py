import datetime
import struct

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


def test_a_stray_far_cell_is_refused_before_the_sheet_is_built(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ200000"] = "time", 1
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(ValueError, match="cells in one sheet"):
        read_table(tmp_path / "t.xlsx")


def test_parquet(tmp_path, monkeypatch):
    FRAME.rename(columns=str.upper).set_index("TIME").to_parquet(tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet", columns=list(FRAME))
    pd.testing.assert_frame_equal(frame.fillna("?"), FRAME.fillna("?"))
    monkeypatch.setitem(limits.LIMITS, "rows", 2)
    with pytest.raises(ValueError, match="limit of 2 rows"):
        read_table(tmp_path / "t.parquet")


def test_stata(tmp_path):
    FRAME.to_stata(tmp_path / "t.dta.gz", write_index=False)
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.dta.gz"), FRAME, check_dtype=False)


def test_sas_transport_zero_is_zero(tmp_path):
    def card(text):
        return text.ljust(80).encode()

    def header(name, tail="0" * 30):
        return card(f"HEADER RECORD*******{name:8}HEADER RECORD!!!!!!!{tail}")

    stamp = "01JAN20:00:00:00"
    variable = struct.pack(">hhhh8s", 1, 0, 8, 1, b"event   ").ljust(140, b"\0").ljust(160)
    one, zero = b"\x41\x10".ljust(8, b"\0"), bytes(8)
    parts = [
        header("LIBRARY"),
        card("SAS     SAS     SASLIB  9.4".ljust(64) + stamp),
        card(stamp),
        header("MEMBER", "000000000000000001600000000140"),
        header("DSCRPTR"),
        card("SAS     T       SASDATA 9.4".ljust(64) + stamp),
        card(stamp),
        header("NAMESTR", "0000000001" + "0" * 20),
        variable,
        header("OBS"),
        (one + zero + one).ljust(80),
    ]
    (tmp_path / "t.xpt").write_bytes(b"".join(parts))
    assert read_table(tmp_path / "t.xpt")["event"].tolist() == [1, 0, 1]


@pytest.mark.parametrize("suffix", ["xlsx", "xls", "parquet", "dta", "sas7bdat", "xpt"])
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
