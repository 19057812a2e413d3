"""A regression's table in the forms that people, Windows and spreadsheets produce."""

import datetime
import gzip
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evosoc.core import overrides
from evosoc.errors import DataError
from evosoc.io.tables import files
from evosoc.problems.regression.table import RegressionTable, TableProblem

CLEAN = "a,b,y\n1,2.5,3\n4,-5.25,6\n7,8,9e-3\n"
EXPECTED = {"a": [1, 4, 7], "b": [2.5, -5.25, 8], "y": [3, 6, 0.009]}


def load_table(
    content: str | bytes, directory: Path, name: str = "t.csv", **settings: Any
) -> RegressionTable:
    (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return TableProblem(data=directory / name, **settings).load_table()


def load_columns(content: str | bytes, directory: Path, **settings: Any) -> Any:
    return load_table(content, directory, **settings).values.to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "# " + CLEAN.replace(",", " "),
        "# made by a logger, at home, in 2024\n# " + CLEAN,
        "Results, 2024\n\n" + CLEAN,
        "Results, final, revised\n" + CLEAN,
        "Results of the second trial\n" + CLEAN.replace(",", " "),
        "A title,,\n,,\n" + CLEAN + ",,\n",
        '"Data Source","Bank",\n\n"Last Updated Date","2024-06-28",\n\n' + CLEAN,
        ",Measured,\n" + CLEAN,
        CLEAN.replace("y\n", "y\nkg,m/s,°C\n"),
        CLEAN.replace("y\n", "y\n,-,-\n"),
        CLEAN + "Total,5.25,9.009\n",
        CLEAN + "\nSource: a survey, 2024\nAll rights reserved\n",
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n4", "\n# recalibrated\n4"),
        CLEAN.replace("\n4", "\na,b,y\n4"),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("2.5", "$2.50").replace("-5.25", "($5.25)").replace("9e-3", "0.9%"),
        CLEAN + "NA,NA,NA\n5,?,1\n,1,1\n1,inf,1\n1,1,#N/A\n",
        'a,b,y\n1,"2,5",3\n4,"-5,25",6\n7,8,9e-3',
        ",a,b,y\n0,1,2.5,3\n1,4,-5.25,6\n2,7,8,9e-3\n",
        '"a" "b" "y"\n"1" 1 2.5 3\n"5" 4 -5.25 6\n"6" 7 8 9e-3\n',
        "PassengerId,a,day,b,y,note\n9,1,1/2/2024,2.5,3,\n5,4,2/2/2024,-5.25,6,\n7,7,3/2/2024,8,9e-3,x\n",
        'No,a,who,b,y\n1,1,"Ann,\nB",2.5,3\n2,4,O\'Hara,-5.25,6\n3,7,NA,8,9e-3\n',
    ],
)
def test_saved_forms_give_the_clean_table(text: str, tmp_path: Path) -> None:
    columns = load_columns(text, tmp_path)
    assert columns == {name: pytest.approx(values) for name, values in EXPECTED.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_and_gzip_are_detected(encoding: str, tmp_path: Path) -> None:
    content = CLEAN.replace("b", "Größe (€/m²)").encode(encoding)
    for name, stored in (("t.csv", content), ("t.csv.gz", gzip.compress(content))):
        assert list(load_table(stored, tmp_path, name).values) == ["a", "Größe (€/m²)", "y"]


def test_a_workbook_gives_the_clean_table(tmp_path: Path) -> None:
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Trial 2"], [], [None, "day", "a", "b", "y"]):
        sheet.append(row)
    for day, values in enumerate(zip(*EXPECTED.values(), strict=True), 1):
        sheet.append([None, datetime.date(1970, 1, day), *values])
    sheet.append([None, None, 1, "#DIV/0!", 1])
    book.save(tmp_path / "t.xlsx")
    table = TableProblem(data=tmp_path / "t.xlsx").load_table()
    assert table.values.to_dict("list") == EXPECTED
    assert "sheet 'Data'" in table.summary
    dated = TableProblem(data=tmp_path / "t.xlsx", sheet="data", columns=["day"]).load_table()
    assert dated.values["day"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x,y\n1,950\n2,"1,050"\n', [950, 1050]),
        ('x,y\n1.5,"1,051"\n2,"2,051"\n', [1051, 2051]),
        ('x,y\n1,"1,051"\n2,"1,200,300"\n', [1051, 1200300]),
        ('x,y\n1,"1,051"\n2,"12,00,300"\n', [1051, 1200300]),
        ("x;y\n1,5;1.051\n2;2.051\n", [1051, 2051]),
        ("x;y\n1,5;1,051\n2;2,051\n", [1.051, 2.051]),
        ("x;y\n1;1 051,5\n2;2\u202f051\n", [1051.5, 2051]),
        ("x;y\n1;1'051.5\n2;2'051\n", [1051.5, 2051]),
        ("x;y\n" + "1;1.000.000\n1;\n" * 400 + "1;1\xa0051\n2;2.000,5\n", [1051, 2000.5]),
        ("x,y\n1,1.051\n2,2.051\n", [1.051, 2.051]),
        ("x;y\n" + "1;1\n" * 400 + "1;1.051\n2;2,5\n", [1051, 2.5]),
    ],
)
def test_grouped_digits_are_parsed(text: str, expected: list[float], tmp_path: Path) -> None:
    assert load_columns(text, tmp_path)["y"][-2:] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("0,1\n3,4\n", {"x1": [0, 3], "x2": [1, 4]}),
        ("M,1,2\nF,3,4\n", {"x2": [1, 3], "x3": [2, 4]}),
        ("?,2\n1,2\n3,4\n", {"x1": [1, 3], "x2": [2, 4]}),
        ("1990,2001\n1991,2040\n", {"x1": [1990, 1991], "x2": [2001, 2040]}),
        ("0,1\n0.5,1.0\n3.0,4.5\n", {"0": [0.5, 3], "1": [1, 4.5]}),
        ("2019,2020\n1,2\n3,4\n", {"2019": [1, 3], "2020": [2, 4]}),
        ("id,2019,2020\n7,1,2\n8,3,4\n", {"2019": [1, 3], "2020": [2, 4]}),
        ("Sales, by year\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("t,d\ns,m\n1,2\n3,4\n", {"t": [1, 3], "d": [2, 4]}),
        ("n,x,y\nA,unknown,unknown\nB,1,2\nC,3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("a,a\n1,2\n3,4\n", {"a": [1, 3], "a_2": [2, 4]}),
        (
            '"Source","Bank",\n\n"Updated","2024-06-28",\n\n"Name","Code","1960","1961","1962",\n'
            '"Korea, Rep.","KOR","1","2","",\n"Chad","TCD","3","4","",\n"Peru","PER","","","",\n',
            {"1960": [1, 3], "1961": [2, 4]},
        ),
        (
            "unit,geo\\TIME\t2019 \t2020 \nPC,AT\t1 \t2 p\nPC,BE\t3 e\t4 \nPC,CY\t: c\t4 \n",
            {"2019": [1, 3], "2020": [2, 4]},
        ),
        (
            '1.0   2\t"a b"\n3.0   4\t"c d e"\n',
            {"x1": [1, 3], "x2": [2, 4]},
        ),
    ],
)
def test_header_is_detected(text: str, expected: dict[str, list[float]], tmp_path: Path) -> None:
    assert load_columns(text, tmp_path) == expected


@pytest.mark.parametrize(
    ("text", "message", "settings", "expected"),
    [
        ("a;y\n1;1.234\n2;5.678\n", "row 2, column 'y'.*decimal=", {"decimal": "comma"}, 1234),
        ("a;y\n1;1.234\n2;5.678\n", "decimal=", {"decimal": "point"}, 1.234),
        ('a,y\n1,"1,234"\n2,"5,678"\n', "row 2, column 'y'", {"decimal": "point"}, 1234),
        ("a,y\n1,oops\n2,5\n3,6\n", "row 2, column 'y'.*missing='oops'", {"missing": "oops"}, 5),
        ("r,2019,2020\nA,2011,1950\nB,7,8\n", "row 1.*header_row=1", {"header_row": 1}, 1950),
        ("r,2019,2020\nA,2011,1950\nB,7,8\n", "header_row=0", {"header_row": 0}, 2020),
        ("d,y\n01/02/2024,1\n01/03/2024,2\n", "row 2.*date_order=", {"date_order": "dmy"}, 1),
    ],
)
def test_the_named_setting_resolves_an_ambiguity(
    text: str, message: str, settings: dict[str, Any], expected: float, tmp_path: Path
) -> None:
    with pytest.raises(DataError, match=message):
        load_table(text, tmp_path)
    assert load_table(text, tmp_path, **settings).values.iloc[0, -1] == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("6", "6,1"), "row 3: column 4"),
        ("x,y\n1,1,000\n2,2,000\n", "row 2: column 3"),
        ("x,y\n" + "1,2\n" * 400 + "1,2,3\n1,2\n", "line 402"),
        ("x,y\n" + '1,"1,000,000"\n' * 600 + '1,"2,5"\n', "row 602, column 'y' holds '2,5'"),
        ("x,y\n" + '1,"1,000,000"\n' * 600 + '1,"0,050"\n', "row 602, column 'y'"),
        ("", "no rows"),
        ("a,b\n", "no rows of data"),
        ("a,b\nx,y\n", "no numeric column"),
        (bytes(range(256)), "Cannot read"),
    ],
)
def test_invalid_files_are_rejected(content: str | bytes, message: str, tmp_path: Path) -> None:
    with pytest.raises(DataError, match=message):
        load_table(content, tmp_path)


def test_expansion_is_limited(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "sparse.xlsx")
    with pytest.raises(DataError, match="cells"):
        TableProblem(data=tmp_path / "sparse.xlsx").load_table()
    monkeypatch.setattr(files, "MAX_EXPANDED_BYTES", 2**20)
    with pytest.raises(DataError, match="expands"):
        load_table(gzip.compress(b"1,2\n" * 2**19), tmp_path, "t.csv.gz")
    with zipfile.ZipFile(tmp_path / "large.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", b" " * 2**21)
    with pytest.raises(DataError, match="expands"):
        TableProblem(data=tmp_path / "large.xlsx").load_table()


def test_the_summary_names_what_was_left_out(tmp_path: Path) -> None:
    text = "id,who,x,rare,y\n1,A,1,,2\n2,B,-999,,3\n3,C,3,,4\n4,D,4,1,5\n"
    assert load_table(text, tmp_path, missing=-999).summary == (
        "Used 3 of 4 rows to predict y from x. Skipped the rows with a missing or infinite value "
        "in x (1). Left out unless named in columns: id (index); who (text); rare (mostly missing)."
    )


@pytest.mark.parametrize(
    "dates",
    [
        ("1970-01-02", "1970-02-13"),
        ("02.01.1970", "13.02.1970"),
        ("1/2/1970 12:00 AM", "2/13/1970 12:00 AM"),
        ("02/01/1970", "13/02/1970"),
        ("2 Jan 1970", "13 February 1970"),
        ('"Jan 2, 1970"', '"Feb 13, 1970"'),
        ("1970-01-02T01:00:00+01:00", "1970-02-13T00:00:00Z"),
    ],
)
def test_dates_become_days(dates: tuple[str, str], tmp_path: Path) -> None:
    table = load_table(f"d,y\n{dates[0]},1\n{dates[1]},2\n", tmp_path)
    assert table.values["d"].tolist() == [1, 43]
    assert "d is in days since 1970-01-01" in table.summary


def test_new_data_gets_the_conversions_of_the_training_table(tmp_path: Path) -> None:
    (tmp_path / "t.csv").write_text("d,size,y\n13/01/1970,S,1\n14/01/1970,L,2\n15/01/1970,,3\n")
    problem = TableProblem(data=tmp_path / "t.csv", columns=["d", "size"])
    expected = {"d": [12, 13], "size=L": [0, 1], "size=S": [1, 0], "y": [1, 2]}
    assert problem.load_table().values.to_dict("list") == expected
    new = pd.DataFrame({"size": ["L", "M", None], "d": ["01/02/1970", None, "02/01/1970"]})
    (tmp_path / "new.csv").write_text(new.to_csv(index=False))
    for data in (new, tmp_path / "new.csv", new[["d", "size"]].to_numpy()):
        np.testing.assert_array_equal(
            problem.replace().load_predictors(data, ["d", "size=L", "size=S"]),
            [[31, 1, 0], [np.nan, 0, 0], [1, np.nan, np.nan]],
        )


def test_dataframes_and_arrays_follow_the_rules_of_files() -> None:
    frame = pd.DataFrame(EXPECTED, index=pd.date_range("1970-01-01", periods=3, name="day"))
    mixed = frame.astype({"a": "Int64", "b": str}).assign(who=pd.Categorical(list("xyz")))
    assert TableProblem(data=mixed).load_table().values.to_dict("list") == EXPECTED
    assert TableProblem(data=frame, columns="day").load_table().values["day"].tolist() == [0, 1, 2]
    problem = TableProblem(data=frame.to_numpy())
    assert problem.load_table().values["x3"].tolist() == EXPECTED["y"]
    assert problem.load_predictors([[5, 6]], ["x2"]).to_numpy().tolist() == [[6]]


@pytest.mark.parametrize("quote", ["", '"'])
def test_the_command_line_takes_commas_in_names(quote: str, tmp_path: Path) -> None:
    path = tmp_path / "sales, 2024.csv"
    path.write_text('"Price, 2020",b,"Mass,kg",c\n1,2,3,4\n5,6,7,8\n')
    assignments = [f"data={path}", f"target={quote}Mass,kg{quote}"]
    settings = overrides.parse_settings([*assignments, f"columns={quote}Price, 2020{quote},b"])
    assert list(TableProblem(**settings).load_table().values) == ["Price, 2020", "b", "Mass,kg"]


@given(text=st.text('01,;.\t "\n\rx#-/', max_size=40))
def test_arbitrary_text_is_read_or_rejected(text: str, tmp_path_factory: Any) -> None:
    try:
        values = load_table(text, tmp_path_factory.getbasetemp()).values
    except DataError:
        return
    assert np.isfinite(values.to_numpy()).all()
