"""Numbering words, beside Python's own reading of digits."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ribolex.core.kmers import number_words


@given(st.text("01234", min_size=6, max_size=30), st.integers(1, 6))
def test_a_word_is_its_letters_read_as_digits(digits, length):
    letters = np.array([list(digits), list(digits[::-1])]).astype(np.uint8)
    expected = [
        [int(row[start : start + length], 5) for start in range(len(row) - length + 1)]
        for row in (digits, digits[::-1])
    ]
    assert number_words(letters, length, base=5, dtype=np.uint16).tolist() == expected
