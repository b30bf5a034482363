from fractions import Fraction
from math import ceil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubeplace.model.quantity import MAX_INT64, format_quantity, parse_quantity

SUFFIXES = {"n": Fraction(1, 10**9), "u": Fraction(1, 10**6), "m": Fraction(1, 1000), "": 1, "k": 10**3, "M": 10**6}
SUFFIXES |= {"G": 10**9, "Ki": 2**10, "Mi": 2**20, "Gi": 2**30, "e3": 1000, "E-2": Fraction(1, 100)}
quick = settings(max_examples=300, derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("250m", 250),
        ("0.0001", 1),
        ("100u", 1),
        ("1.5Gi", 3 * 2**29 * 1000),
        ("1e3", 10**6),
        ("1E", 10**21),
        ("+.5", 500),
        ("5.", 5000),
        ("-0", 0),
        ("1e-999999999", 1),
        ("0e999999999", 0),
        (2, 2000),
        (0.1, 100),
        (1e-7, 1),
    ],
)
def test_a_quantity_is_exact_and_rounds_up(text, thousandths):
    assert parse_quantity(text) == thousandths


@pytest.mark.parametrize(
    "text",
    ["1K", "1ki", "1MB", "", "Gi", ".", "1 Gi", "1e", "1e3Mi", "-1", "9Ei", "1e999999999", "9" * 5000, True, None, [1]],
)
def test_a_malformed_negative_or_overflowing_quantity_is_refused(text):
    with pytest.raises(ValueError, match="quantity"):
        parse_quantity(text)


@quick
@given(st.integers(0, 10**6), st.text("0123456789", min_size=1, max_size=12), st.sampled_from(sorted(SUFFIXES)))
def test_parsing_agrees_with_rational_arithmetic(whole, fraction, suffix):
    assert parse_quantity(f"{whole}.{fraction}{suffix}") == ceil(
        Fraction(f"{whole}.{fraction}") * SUFFIXES[suffix] * 1000
    )


@quick
@given(st.text("0123456789.+-eEKMGimnuk _\u0663", max_size=12) | st.floats() | st.integers())
def test_any_value_is_refused_or_survives_formatting(value):
    try:
        thousandths = parse_quantity(value)
    except ValueError:
        return
    assert 0 <= thousandths <= MAX_INT64 * 1000
    assert parse_quantity(format_quantity(thousandths)) == thousandths
