"""A coded column behaves as the list that it stands for."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from icubench.core.coded import Coded

TEXTS = st.sampled_from("abcde")


@given(st.lists(st.tuples(TEXTS, st.booleans())), st.sets(TEXTS))
def test_a_part_of_a_column_is_that_part_of_the_list(rows, wanted):
    whole = Coded.of(text for text, _ in rows)
    assert whole.is_in(wanted).tolist() == [text in wanted for text, _ in rows]
    part = whole.rows(np.array([is_kept for _, is_kept in rows], bool))
    kept = [text for text, is_kept in rows if is_kept]
    assert (list(part), part.distinct) == (kept, sorted(set(kept)))
    assert part.is_in(wanted).tolist() == [text in wanted for text in kept]
    assert part.places_in("edcba").tolist() == ["edcba".index(text) for text in kept]
