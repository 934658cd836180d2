"""What a problem on the staff's list may mean, where the list gives it no ICD code."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Mapping
from importlib.resources import files

from icubench.records.store import Store

_LISTED = """
    SELECT description, list(DISTINCT stay_id)
    FROM events JOIN (FROM codes WHERE kind = 'listed_problem') USING (code)
    GROUP BY description
"""


def suggested_codes(store: Store) -> Mapping[int, Collection[str]]:
    """By stay, the ICD-9 categories that the words of its listed problems suggest."""
    table = files(__package__) / "uncoded_problems.toml"
    patterns = tomllib.loads(table.read_text(encoding="utf-8"))
    suggested = defaultdict[int, set[str]](set)
    with store.connect() as db:
        for path, stay_ids in db.sql(_LISTED).fetchall():
            problem = path.split("|", 2)[-1]
            codes = [code for code, words in patterns.items() if re.search(words, problem)]
            for stay_id in stay_ids:
                suggested[stay_id].update(codes)
    return suggested
