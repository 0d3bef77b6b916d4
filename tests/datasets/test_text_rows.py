import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fullpoint_core.errors import InputError
from fullpoint_datasets.generated.stand_ins import format_rows
from fullpoint_datasets.text_rows import _parse_clean, parse_table, read_rows

CLEAN = b"-0.870 -0.039 2.674 221 211 175\n10.500 0.000 3.048 0 255 7\n"
S3DIS_ROWS = 6, 2**62, ord("\t"), 3
ROWS = [[-0.87, -0.039, 2.674, 221, 211, 175], [10.5, 0, 3.048, 0, 255, 7]]


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "wall_1.txt").write_bytes(data)
        rows, notes = read_rows(tmp_path / "wall_1.txt")
        return rows.tolist(), notes

    return read


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b"\n", b" \n\n \t\n"),
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"   "),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b"221", b"221.000000"),
        CLEAN.replace(b"10.500", b"+1.05E1"),
        CLEAN.replace(b"-0.870", b"-.87000000000000000000"),
    ],
)
def test_saved_again_in_other_ways(read, data):
    assert read(data) == (ROWS, [])


def test_a_control_byte_between_numbers_is_a_space(read):
    rows, [note] = read(b"1 2 3 185\x00187 182\n")
    assert rows == [[1, 2, 3, 185, 187, 182]]
    assert note.startswith("line 1: read a control byte")


@pytest.mark.parametrize(
    "row",
    [
        b"1 2 3 90 95 103.0\x100000",
        b"1 2 3 90 95",
        b"1 2 nan 90 95 100",
        b"1 2 1e999 90 95 100",
        b"1 2 3 90 256 100",
        b"1 2 3 90 -1 100",
        b"1 2 3.1.4 90 95 100",
        b"1 2-3 90 95 100",
        b"1 2 - 3 90 95 100",
        b"1 2 3 9\xe90 95 100",
        b"X Y Z R G B",
    ],
)
def test_a_bad_row_is_dropped_with_its_line(read, row):
    rows, [note] = read(CLEAN + b"\n" + row + b"\n" + CLEAN)
    assert rows == ROWS * 2
    assert note.startswith("line 4: dropped")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"\n \n", "is empty"),
        (CLEAN.decode().encode("utf-16"), "UTF-16"),
        (CLEAN.replace(b".", b","), "line 1 is '-0,870.*decimal points"),
        (CLEAN.replace(b" ", b","), "2 of 2 rows.*separated by spaces"),
        (CLEAN.replace(b"\n", b" 4\n"), "2 of 2 rows.*x y z r g b"),
        (b"1 2 3 0.5 0.25 1\n", "colours from 0 to 1"),
        (b"1 2 3 65535 300 9\n" * 4 + b"1 2 3 0 0 0\n", "4 of 5 rows.*0 to 255"),
    ],
)
def test_another_format_is_refused_with_the_cause(read, data, cause):
    with pytest.raises(InputError, match=f"wall_1.txt.*{cause}"):
        read(data)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.from_regex(r"-?[0-9]{1,8}(\.[0-9]{0,7})?", fullmatch=True))
def test_the_compiled_parser_rounds_as_float_does(number):
    text = np.frombuffer(f"{number} 0 0 0 0 0\n".encode(), np.uint8)
    assert _parse_clean(text, *S3DIS_ROWS).tolist() == [[float(number), 0, 0, 0, 0, 0]]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text("0129.- \n\x00e", max_size=6))
def test_the_compiled_parser_accepts_nothing_that_float_reads_otherwise(middle):
    text = f"1 2 {middle} 4 5 6\n"
    rows = _parse_clean(np.frombuffer(text.encode(), np.uint8), *S3DIS_ROWS).tolist()
    assert rows == [] or rows == [[float(word) for word in line.split()] for line in text.splitlines()]


def test_rows_are_written_as_s3dis_writes_them():
    rows = np.array(ROWS)
    assert format_rows(rows[:, :3], rows[:, 3:].astype(np.uint8)) == CLEAN


@pytest.mark.parametrize(
    "data",
    [
        b"1,-2.5,3\n4,5,0.001\n",
        b"1 -2.5\t3 \r\n\r\n4 5 0.001",
        b"\xef\xbb\xbf1, -2.5, 3\n4, 5, 1e-3\n",
        b"+1;-2.5;3\r;;\r4;5;.001\r",
    ],
)
def test_tables_in_any_spelling(data):
    assert parse_table(data, "a.txt", "x y z").tolist() == [[1, -2.5, 3], [4, 5, 0.001]]
    assert parse_table(data + b"\nnot read", "a.txt", "x y z", most_rows=1).tolist() == [[1, -2.5, 3]]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\n", "has no rows of x y z"),
        (b"1 2 3\n\n1 2\n", "line 3, is '1 2'"),
        (b"1 2 3\n1 nan 3\n", "line 2, is '1 nan 3'"),
        (b"1,5;2,5;3,5\n", "line 1, .* with decimal points"),
        (b"1 2 \xff\n", "line 1"),
        ("1 2 3".encode("utf-16"), "UTF-16"),
    ],
)
def test_one_bad_row_refuses_a_table(data, message):
    with pytest.raises(InputError, match=message):
        parse_table(data, "a.txt", "x y z")
