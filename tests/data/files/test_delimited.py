import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pyro_survlda import read_table
from pyro_survlda.data.files import limits

pytestmark = pytest.mark.filterwarnings("ignore:Left out line")

HEADER = "id,time,event,age,pain\n"
BODY = '007,1200,1,62.5,None\n012,35,0,,"léger, bref"\n013,400,1,-3.25,mild\n104,7,0,70.0,mild\n'
CLEAN = HEADER + BODY
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "012", "013", "104"],
        "time": [1200, 35, 400, 7],
        "event": [1, 0, 1, 0],
        "age": [62.5, np.nan, -3.25, 70.0],
        "pain": ["None", "léger, bref", "mild", "mild"],
    }
)


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return write_and_read


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


FORMS = {
    "clean": CLEAN,
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": EXPECTED.to_csv(index=False, sep="\t").encode("utf-16"),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "german": EXPECTED.to_csv(index=False, sep=";", decimal=",").replace("1200", "1.200"),
    "french": EXPECTED.to_csv(index=False, sep=";", decimal=",").replace("1200", "1\u202f200"),
    "quoted decimal commas": EXPECTED.to_csv(index=False, decimal=","),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "pipes": EXPECTED.to_csv(index=False, sep="|"),
    "spaces": EXPECTED.to_csv(index=False, sep=" ", na_rep="NA"),
    "all quoted": EXPECTED.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "padded": CLEAN.replace(",", ", ").replace(",  ", ", ").replace("mild", "mild "),
    "separator line": "sep=,\n" + CLEAN,
    "title": "Trial 12, final export\n\n" + CLEAN,
    "padded title": "Trial,,,,\n,,,,\nExported,2024,,,\n" + CLEAN,
    "comments": "#Id,Days,Died,Age,Pain\n#1,1,1,1,1\n" + CLEAN + "# the end\n",
    "commented header": "# " + CLEAN,
    "groups": "Who,Outcome,Outcome,Baseline,Baseline\n" + CLEAN,
    "units": HEADER + ",days,,years,\n" + BODY,
    "units in brackets": HEADER + ",[days],,[years],\n" + BODY,
    "dashes for units": HEADER + ",-,-,-,\n" + BODY,
    "repeated header": CLEAN.replace("013", HEADER + "013"),
    "empty rows": CLEAN.replace("013", "\n  \n,,,,\n013") + ",,,,\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "trailing separator": HEADER + BODY.replace("\n", ",\n"),
    "summaries": CLEAN + "Total,1642,2,,\nMean,410.5,0.5,43.1,\n",
    "unlabelled sums": CLEAN + ",1642,2,129.25,\n",
    "notes": CLEAN + "\nData from the registry, 2020\nSource: ward 3\n",
    "padded note": CLEAN + "* age at entry,,,,\n",
    "fence": f"```csv\n{CLEAN}```\n",
    "minus sign": CLEAN.replace("-3.25", "−3.25"),
    "accountant": CLEAN.replace("-3.25", "(3.25)"),
    "spreadsheet error": CLEAN.replace("0,,", "0,#DIV/0!,"),
}


@pytest.mark.parametrize("columns", [(), ("time", "event")])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_table(read, form, columns):
    frame = read(FORMS[form], columns=columns)
    pd.testing.assert_frame_equal(frame, EXPECTED, check_dtype=False, check_exact=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv.gz", gzip.compress(CLEAN.encode())),
        ("t.CSV.BZ2", bz2.compress(CLEAN.encode())),
        ("t.xz", lzma.compress(CLEAN.encode())),
        ("t.zip", zipped({"export/t.csv": CLEAN, "__MACOSX/._t.csv": "junk"})),
    ],
    ids=["gz", "bz2", "xz", "zip"],
)
def test_packed_files(read, name, content):
    pd.testing.assert_frame_equal(read(content, name), EXPECTED)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n\n", "is empty"),
        (HEADER, "no rows"),
        ("1,2.5\n3,4\n", "Line 1 holds numbers"),
        (CLEAN + "105,3", "Line 6 has 2 fields where the table has 5"),
        ("id,time,age\n1,5,62,5\n2,6,70,1\n", "Line 2 has 4 fields"),
        (CLEAN + "10", "Line 6 has 1 fields"),
        (CLEAN.replace("-3.25", "-3,25"), "Line 4 has 6 fields"),
        (CLEAN.replace("1200,", ""), "Line 2 has 4 fields"),
        (CLEAN + '105,3,1,50,"cut sho', "Line 6 opens a quote"),
        (CLEAN.replace("None", '"None'), "Line 2 opens a quote"),
        ("time;event\n35;0\n1.200;1\n", r"Line 3, column 'time': '1.200' is 1.2 .* 1200 .*decimal"),
        ('time,event\n"1,200",1\n35,0\n', "Line 2, column 'time': '1,200'"),
        (CLEAN.encode("utf-16-le"), "with encoding"),
        (b"a,b\n1,\x81\x8d\n", "with encoding"),
    ],
)
def test_refusals_name_the_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_bad_paths_archives_and_options(read, tmp_path):
    with pytest.raises(ValueError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="is not a file"):
        read_table(tmp_path)
    with pytest.raises(ValueError, match="Cannot read"):
        read(gzip.compress(CLEAN.encode())[:-12], "t.csv.gz")
    with pytest.raises(ValueError, match="holds 2 files"):
        read(zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "t.zip")
    for option in ({"sheet": "a"}, {"decimal": ";"}, {"separator": "::"}, {"encoding": "nope"}):
        with pytest.raises(ValueError, match=next(iter(option))):
            read(CLEAN, **option)


def test_options_settle_what_the_file_cannot(read):
    text = "time;event\n35;0\n1.200;1\n"
    assert read(text, decimal=",")["time"].tolist() == [35, 1200]
    assert read(text, decimal=".")["time"].tolist() == [35, 1.2]
    assert read("a,b\n1,да\n".encode("cp1251"), encoding="cp1251")["b"][0] == "да"
    assert read("a:b\n1:2\n", separator=":").to_dict("list") == {"a": [1], "b": [2]}


def test_wanted_names(read):
    frame = read(" TIME ,Event,x,x,x.1\n1,0,2,3,4\n", columns=["time", "event"])
    assert list(frame) == ["time", "event", "x", "x.2", "x.1"]
    assert list(read("T,t\n1,2\n", columns=["t"])) == ["T", "t"]
    labelled = "Subject,Days,Died,Age,Pain\n" + CLEAN
    pd.testing.assert_frame_equal(read(labelled, columns=["time", "event"]), EXPECTED)
    with pytest.raises(ValueError, match="both named 'time'"):
        read("time,time\n1,2\n", columns=["time"])
    with pytest.raises(ValueError, match="'tmie'.*'time'"):
        read("A title\n" + CLEAN, columns=["tmie", "event"])


def test_labels_and_identifiers_survive(read):
    frame = read(
        "id,region,sex,long,grade,flag\n1.10,NA,NA,12345678901234567,1-,TRUE\n"
        "1.1,EU,male,,2+,false\nNA,AS,female,12345678901234568,None,TRUE\n",
        text_columns=["id"],
    )
    assert frame.fillna("?").to_dict("list") == {
        "id": ["1.10", "1.1", "NA"],
        "region": ["NA", "EU", "AS"],
        "sex": ["?", "male", "female"],
        "long": ["12345678901234567", "?", "12345678901234568"],
        "grade": ["1-", "2+", "None"],
        "flag": [True, False, True],
    }


def test_numbers_among_words_get_a_decimal_point(read):
    frame = read("t;crp\n1;1.234,5\n2;<0,5\n3;[Not Available]\n4;2,250\n")
    assert frame["crp"].tolist() == ["1234.5", "<0.5", "[Not Available]", "2.250"]


def test_one_unit_is_dropped_and_two_are_kept(read):
    frame = read("w,t\n70.5 kg,30 days\n81 kg,12 months\n")
    assert frame.to_dict("list") == {"w": [70.5, 81], "t": ["30 days", "12 months"]}


def test_subjects_that_look_like_other_rows_stay(read):
    text = "surgery,time,event\nPartial,5,1\nPartial,9,0\n#N/A,3,1\nPartial,2,1\nTotal,7,1\n"
    assert read(text)["time"].tolist() == [5, 9, 3, 2, 7]
    assert len(read("id,time,age\nP1,[Not Available],NA\nP2,5,60\nP3,6,61\nP4,,\n")) == 4


def test_a_first_subject_with_a_word_for_a_number_stays(read):
    assert len(read("id,time,sex\nP1,lost,male\nP2,5,female\nP3,6,male\n")) == 3


def test_lists_of_choices_are_not_decimals(read):
    frame = read('codes,w\n"1,2",1.234\n3,2.125\n"1,2,3",3.125\n')
    assert frame.to_dict("list") == {"codes": ["1,2", "3", "1,2,3"], "w": [1.234, 2.125, 3.125]}


def test_one_column_of_prose(read):
    notes = ["fell down", "very ill", "quite well", "ill, again"]
    assert read("\n".join(["note", *notes]))["note"].tolist() == notes


@pytest.mark.parametrize("note", ["a; b; c\nd; e; f\n# g, h", "# first, then\n#2|3|4\n\n## x"])
@pytest.mark.parametrize("columns", [["note", "time"], ["time", "note"]])
def test_a_hash_in_a_quoted_note_is_text(read, note, columns):
    frame = pd.DataFrame({"time": range(30), "note": note})[columns]
    pd.testing.assert_frame_equal(read("# Ward 3\n" + frame.to_csv(index=False)), frame)


def test_left_out_rows_are_reported(read):
    with pytest.warns(UserWarning, match="Left out line 6"):
        read(FORMS["unlabelled sums"])


def test_row_names_of_r_become_the_index(read):
    frame = read('"time" "sex"\n"p1" 1.5 "male"\n"p2" 2 NA\n')
    assert frame["time"].to_dict() == {"p1": 1.5, "p2": 2}


def test_a_cell_outside_the_sample_is_still_judged(read):
    rows = ["5;1"] * 60_000
    rows[40_001] = "1.200;1"
    with pytest.raises(ValueError, match="Line 40003"):
        read("time;event\n" + "\n".join(rows))
    rows[40_001] = "<3;1"
    assert set(read("time;event\n" + "\n".join(rows))["time"]) == {"5", "<3"}


@pytest.mark.parametrize(
    "unit", ["bytes", "bytes of text", "bytes in one line", "rows", "columns", "cells"]
)
def test_limits(read, monkeypatch, unit):
    monkeypatch.setitem(limits.LIMITS, unit, 3)
    with pytest.raises(ValueError, match=f"limit of 3 {unit}"):
        read(gzip.compress(CLEAN.encode()), "t.csv.gz")


def test_reading_imports_no_heavy_library(tmp_path):
    (tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    script = (
        "import sys, pyro_survlda; pyro_survlda.read_table(sys.argv[1], columns=['time']);"
        "sys.exit(bool({'torch', 'sklearn'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "t.csv"]).returncode == 0


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(10**9), 10**9),
            st.floats(-1e6, 1e6).map(lambda value: round(value, 2)),
            st.text('ab é,;|\t"\n#', max_size=8).map(lambda text: f"x{text}y"),
        ),
        min_size=1,
        max_size=12,
    ),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-16", "cp1252"]),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, separator, decimal, encoding):
    frame = pd.DataFrame(rows, columns=["count", "value", "note"])
    path = tmp_path_factory.getbasetemp() / "round_trip.csv"
    frame.to_csv(path, index=False, sep=separator, decimal=decimal, encoding=encoding)
    pd.testing.assert_frame_equal(read_table(path), frame)
