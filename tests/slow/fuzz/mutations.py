"""Seeded damage to valid files: to their bytes, their words, their lines and their structure."""

import json
import re
from contextlib import suppress

WORDS = [
    *b"0 -1 1 2 3 -0 0.5 255 256 65536 2147483648 4294967296 9223372036854775808 1000000000 1e-320".split(),
    *b"1e38 1e39 1e154 1e308 -1e308 1e999 nan inf -inf .nan .inf 0x10 1_0 1,5 - . e + null true ~".split(),
    *b'[] {} [[]] [0] {1:2} "" " \' # : *a &a <<: !!set !!binary 2001-13-45 0o9 1:60 x ../x /x O V0'.split(),
    *(b"", b"9" * 30, b"9" * 5000, b"x" * 200_000, b"[" * 50_000, b"\0", b"\xff\xfe", b"\r", b"\n"),
    *("٣".encode(), "²".encode(), "\u2028".encode(), b'"\\ud800"', b'"\\u0000"'),
]
VALUES = [None, True, 0, -1, 1, 0.5, 1e308, float("nan"), 10**9, 10**30, 10**400]
VALUES += ["", "x", "../x", "\0", "\ud800", [], [[]], [None], [-1, 10**30], {}, {"x": {}}]
_WORD = re.compile(rb"[^\s,:\[\]{}]+")


def mutated(data, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 3, 6])):
        data = rng.choice([_bytes, _cut, _word, _word, _word, _lines, _value, _value])(data or b" ", rng)
    return data


def _place(count, rng):
    """Headers come first, and decide the most."""
    return int(count * rng.random() ** rng.choice([1, 3]))


def _bytes(data, rng):
    start = _place(len(data), rng)
    new = rng.choice([bytes([data[start] ^ 1 << rng.randrange(8)]), rng.randbytes(4), b"\xff" * 4, bytes(4)])
    return data[:start] + new + data[start + rng.choice([0, len(new), len(new)]) :]


def _cut(data, rng):
    start = _place(len(data), rng)
    return data[:start] + rng.choice([b"", data[start + rng.randrange(1, 40) :]])


def _word(data, rng):
    if not (words := list(_WORD.finditer(data))):
        return data
    word, new = words[_place(len(words), rng)], rng.choice([rng.choice(words)[0], *rng.sample(WORDS, 4)])
    return data[: word.start()] + new + data[word.end() :]


def _lines(data, rng):
    lines = data.splitlines(keepends=True)
    place = _place(len(lines), rng)
    lines[place : place + 1] = rng.choice([[], [lines[place]] * 2, [rng.choice(lines)]])
    return b"".join(lines)


def _value(data, rng):
    """In JSON, another value for any key or entry, or none."""
    with suppress(ValueError, RecursionError):
        return json.dumps(with_another_value(json.loads(data), rng)).encode()
    return _word(data, rng)


def with_another_value(tree, rng):
    if not (isinstance(tree, dict | list) and tree) or rng.random() < 0.1:
        return rng.choice(VALUES)
    copy, key = tree.copy(), rng.choice(list(tree) if isinstance(tree, dict) else range(len(tree)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = with_another_value(tree[key], rng)
    return copy
