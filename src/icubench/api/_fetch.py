"""`icubench fetch`."""

import getpass
import os
import sys
from typing import Literal

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.errors import InputError
from icubench.core.result import Result

_PASSWORD_VARIABLE = "PHYSIONET_PASSWORD"
_TERMS = {
    "open-demo": "The demo is under the Open Database License. Cite doi:10.13026/dp1f-ex47.",
    "mimic-iv": "MIMIC-IV's data use agreement covers these files and whatever is made from them.",
}


@command
def fetch(
    dataset: Literal["open-demo", "mimic-iv"],
    folder: StrPath,
    /,
    *,
    user: str | None = None,
    url: str | None = None,
) -> Result:
    """Download MIMIC-IV from PhysioNet and verify its checksums.

    Args:
        dataset: open-demo (100 patients, no account) or mimic-iv (the tables of version 3.1 that
            ingest reads; needs wget and a credentialed account).
        folder: Where to put it. Repeating an interrupted command resumes it.
        user: For mimic-iv, your PhysioNet user name. The password is asked for, or read from
            PHYSIONET_PASSWORD.
        url: The address of another version, or of a mirror.
    """
    from icubench.records import fetch as physionet

    target = as_path(folder)
    if dataset == "open-demo":
        if user:
            raise InputError("The open demo needs no account. Leave out --user.")
        files = physionet.fetch_open_demo(target, url or physionet.OPEN_DEMO_URL)
    else:
        from icubench.records.ingest.mimic.tables import LAYOUTS

        if not user:
            raise InputError("MIMIC-IV needs a PhysioNet account. Give its name with --user.")
        address = url or physionet.MIMIC_IV_URL
        files = physionet.fetch_mimic_iv(target, user, _password(user), LAYOUTS, address)
    size = sum(file.stat().st_size for file in files)
    return Result(
        data={"dataset": dataset, "folder": str(target), "file_count": len(files), "bytes": size},
        text=(
            f"{target} holds {len(files)} verified files ({size / 1e6:,.1f} MB). "
            f"Next: icubench ingest {target} --out store"
        ),
        notes=[_TERMS[dataset]],
    )


def _password(user: str) -> str:
    if password := os.environ.get(_PASSWORD_VARIABLE):
        return password
    if not (sys.stdin.isatty() or "ipykernel" in sys.modules):
        raise InputError(f"There is no terminal to ask for the password. Set {_PASSWORD_VARIABLE}.")
    return getpass.getpass(f"PhysioNet password for {user}: ")
