"""The `test` and `dev` splits. A patient's split is the same for any benchmark, size or seed."""

import hashlib
from typing import Literal

Split = Literal["test", "dev"]

_DEV_ONE_IN = 5


def split_of(subject_id: int) -> Split:
    scrambled = int.from_bytes(hashlib.sha256(str(subject_id).encode()).digest()[:8])
    return "dev" if scrambled % _DEV_ONE_IN == 0 else "test"
