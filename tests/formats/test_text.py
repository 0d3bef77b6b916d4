import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fullpoint_core.errors import InputError
from fullpoint_datasets.formats import files

HEADER = "x,y,z,red,green,blue,label\n"
ROWS = """600000.25,4485513.72,-1.5,255,128,0,2
600001.5,4485513.73,0.125,10,200,90,6
600002,4485514,3,0,0,255,2
"""
CLEAN = HEADER + ROWS
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SPACED = ROWS.replace(",", " ")

AS_SAVED = {
    "clean": CLEAN,
    "no header": ROWS,
    "spaces": SPACED,
    "aligned": "  " + CLEAN.replace(",", "  \t ").replace("\n", " \n  "),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "bars": CLEAN.replace(",", "|"),
    "comma and space": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and spaces": SPACED.replace(".", ","),
    "decimal commas and empty rows": EUROPEAN.replace("2\n", "2\n;;;;;;\n"),
    "quoted decimal commas": '"' + EUROPEAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "byte order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n \n"),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "title": "Survey of 12 May 2024, north wing\n\n" + CLEAN,
    "title alone": "Survey\n" + SPACED,
    "title in Latin-1": "Relevé\n".encode("latin-1") + CLEAN.encode(),
    "title with an open quote": 'Pipe 12", north\n"draft\n' + CLEAN,
    "blank lines above, CRLF": ("\n\nSurvey\n\n" + CLEAN).replace("\n", "\r\n"),
    "aligned under a title in Latin-1": "Relevé\n\n".encode("latin-1") + SPACED.replace(" ", "  ").encode(),
    "aligned with a byte order mark": "\ufeff" + SPACED.replace(" ", "  "),
    "aligned with old Mac line ends": SPACED.replace(" ", "  ").replace("\n", "\r"),
    "aligned with an exponent": SPACED.replace(" ", "  ").replace("600002 ", "6.00002e5 "),
    "aligned further down": SPACED.replace("600002 ", "600002   "),
    "unit suffixes": CLEAN.replace("x,y,z", "x_m,y_m,z_m"),
    "ArcGIS": CLEAN.replace("x,y,z", "POINT_X,POINT_Y,POINT_Z"),
    "ParaView": CLEAN.replace("x,y,z", '"Points:0","Points:1","Points:2"'),
    "Excel's hint": "sep=;\n" + EUROPEAN,
    "count": "3\n" + SPACED,
    "a count for each scan": "1\n" + SPACED.replace("\n", "\n2\n", 1),
    "minus sign": CLEAN.replace("-", "−"),
    "capitals": CLEAN.upper(),
    "units": CLEAN.replace("x,y,z", "X [m],Y [m],Z (m)"),
    "CloudCompare": "//X,Y,Z,R,G,B,Label\n3\n" + ROWS,
    "savetxt": "# " + HEADER + SPACED,
    "comments": "# 1 2 3\n" + CLEAN.replace("6\n", "6\n# second setup\n"),
    "repeated header": CLEAN.replace("6\n", "6\n" + HEADER),
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_text_as_people_save_it(save, content):
    path = save("Scan.TXT", content)
    cloud = files.read(path)
    expected = [[600000.25, 4485513.72, -1.5], [600001.5, 4485513.73, 0.125], [600002, 4485514, 3]]
    assert_array_equal(cloud.xyz, expected)
    assert_allclose(cloud.rgb * 255, [[255, 128, 0], [10, 200, 90], [0, 0, 255]], atol=1e-4)
    assert {name.lower(): values.tolist() for name, values in cloud.fields.items()} == {"label": [2, 6, 2]}
    assert files.find_scans(path.parent) == [path]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows of x, y and z"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        ("4\n" + SPACED, "promises 4 points but holds at most 3"),
        ("2\n" + SPACED, "counts 2 points but has 3"),
        (CLEAN + "1,2\n", "line 5: '1,2'. It has 2 values and the others 7"),
        (CLEAN.replace("600001.5", "6OOOO1.5"), "line 3: .*'6OOOO1.5' is not a number"),
        (CLEAN.replace("600001.5", "#DIV/0!"), "line 3: .* is not a number"),
        (SPACED.replace("-1.5", "?"), "line 1: .* is not a number"),
        ("x;y;z\n1.234;2,5;3\n", "line 2: .*either could mark thousands"),
        ("1,5,2,25,3,75\n1,6,2,35,3,85\n", "commas could be decimal marks"),
        ("x,y,z\n1,5,2,25,3,75\n", "names 3 columns .* rows have 6"),
        ("lat,lon,h\n1.5,2.5,3.5\n", "'lat lon h', which could be a title or the names"),
        ("0,1,2\n1.5,2.5,3.5\n", "'0 1 2', which could be a point or the numbers"),
        ("x,y,z,a,a\n1,2,3,4,5\n", "two columns called 'a'"),
        ("1.5 2 3 200 100 90 250\n", "or x y z intensity red green blue"),
        ("1,600000.25,4485513.72,12.5,GND\n", "the first could be x, or a number for each point"),
        ("0 1 1.5 2.5 3.5 200 100 90\n", "the first could be x, or a number for each point"),
        ("ncols 3\nnrows 1\ncellsize 1\n1.5 2.5 3.5\n", "a grid of heights"),
        ("x y z r g b\n1 2 3 -4 5 6\n", "colours from -4 to 6"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(save, content, message):
    with pytest.raises(InputError, match=f"scan.csv.*{message}"):
        files.read(save("scan.csv", content))


@pytest.mark.parametrize(
    ("name", "rest", "red", "fields"),
    [
        ("a.xyz", "7", None, ["column_4"]),
        ("a.pts", "7", None, ["intensity"]),
        ("a.pts", "200 51 90 250", 0.2, ["intensity"]),
        ("a.txt", "-1035 51 90 250", 0.2, ["intensity"]),
        ("a.txt", "0.2 0.5 0.1 3", 0.2, ["label"]),
        ("a.txt", "13107 9000 700", 0.2, []),
        ("a.xyz", "0.6 0 0.8", None, ["nx", "ny", "nz"]),
        ("a.xyz", "0.6 0 0.8 51 90 250", 0.2, ["nx", "ny", "nz"]),
        ("a.xyzrgb", "0.2 0.5 0.1", 0.2, []),
        ("a.txt", "51 200 0", 0.2, []),
        ("a.pts", "51 90 250 2", 0.2, ["label"]),
        ("a.txt", "200 1 6", None, ["column_4", "column_5", "column_6"]),  # intensity, return, class
        ("a.pts", "200 1 2 5", None, ["column_4", "column_5", "column_6", "column_7"]),  # ISPRS Vaihingen
        ("a.xyz", "1 2 6", None, ["column_4", "column_5", "column_6"]),
    ],
)
def test_columns_without_names(save, name, rest, red, fields):
    cloud = files.read(save(name, f"1.5 2.5 3.5 {rest}\n"))
    assert (None if cloud.rgb is None else cloud.rgb[0, 0]) == (red and pytest.approx(red))
    assert list(cloud.fields) == fields


def test_a_surveyors_columns_are_found_by_name(save):
    cloud = files.read(save("a.csv", "Point,Northing,Easting,Elev\n1,4485513.72,600000.25,12.5\n"))
    assert cloud.xyz.tolist() == [[600000.25, 4485513.72, 12.5]]


def test_a_grid_with_normals_is_not_taken_for_numbered_points(save):
    assert files.read(save("a.xyzn", "1 2 3.5 0.36 0.48 0.8\n")).xyz.tolist() == [[1, 2, 3.5]]


@pytest.mark.parametrize("gap", [" ", "   "])
def test_nanoseconds_keep_their_last_digit(save, gap):
    cloud = files.read(save("a.xyz", gap.join(["1.5", "2.5", "3.5", "1700000000000000001\n"])))
    assert cloud.fields["column_4"].tolist() == [1700000000000000001]


def test_gaps_and_text_are_kept(save):
    cloud = files.read(save("a.csv", 'name,z,y,x\n"oak, old",3,2,1\npine,nan,nan,nan\nash,6,,4\nelm,9,8,7\n'))
    assert_array_equal(cloud.xyz, [[1, 2, 3], [np.nan] * 3, [4, np.nan, 6], [7, 8, 9]])
    assert cloud.fields["name"].tolist() == ["oak, old", "pine", "ash", "elm"]


def test_a_decimal_that_first_appears_far_down_is_read(save):
    cloud = files.read(save("a.csv", "x;y;z\n" + "1;2;3\n" * 200_000 + "1,5;2;3\n"))
    assert cloud.xyz[-2:, 0].tolist() == [1, 1.5]


PTX_HEAD = "1\n2\n10 20 30\n0 1 0\n-1 0 0\n0 0 1\n0 1 0 0\n-1 0 0 0\n0 0 1 0\n10 20 30 1\n"
PTX = PTX_HEAD + "1 2 3 0.25 255 0 51\n0 0 0 0.5 0 0 0\n"


def test_ptx_scans_are_placed_and_missing_points_kept(save):
    cloud = files.read(save("a.ptx", PTX + "\n" + PTX.replace("10 20 30", "0 0 0")))
    assert_array_equal(cloud.xyz, [[8, 21, 33], [np.nan] * 3, [-2, 1, 3], [np.nan] * 3])
    assert_allclose(cloud.rgb[0], [1, 0, 0.2])
    assert cloud.fields["intensity"].tolist() == [0.25, 0.5] * 2


@pytest.mark.parametrize("content", [PTX_HEAD, PTX.replace("1\n2\n", "90000\n90000\n", 1)])
def test_a_short_ptx_is_refused(save, content):
    with pytest.raises(InputError, match="promises"):
        files.read(save("a.ptx", content))
