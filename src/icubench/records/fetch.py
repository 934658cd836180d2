"""Downloading a dataset from PhysioNet. A file takes its name only once its checksum is right."""

import re
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import file_digest, private_folder, write_text
from icubench.core.progress import note
from icubench.core.stage import only_writer
from icubench.records.download import Account, check_login, download
from icubench.records.ingest.eicu.tables import LAYOUTS as EICU_TABLES
from icubench.records.ingest.mimic.tables import LAYOUTS as MIMIC_TABLES

CHECKSUMS = "SHA256SUMS.txt"
# A checksum and a relative path that cannot leave the folder.
_LISTED_FILE = re.compile(r"([0-9a-f]{64}) [ *]?((?:\w[\w.-]*/)*\w[\w.-]*)")


class Release(NamedTuple):
    title: str
    url: str
    needs_account: bool
    terms: str
    wants: Callable[[str], bool]  # whether to take the file of this path


def _is_read_from_mimic(name: str) -> bool:
    return "/" not in name or PurePosixPath(name).name.partition(".")[0] in MIMIC_TABLES


def _is_read_from_eicu(name: str) -> bool:
    return name.endswith(".txt") or name.partition(".")[0].lower() in EICU_TABLES


def _is_no_database(name: str) -> bool:
    """eICU's demo also comes as one SQLite file, which repeats its tables."""
    return "sqlite" not in name.lower()


_OPEN = "The demo is under the Open Database License. Cite doi:{}."
_CREDENTIALED = "{}'s data use agreement covers these files and whatever is made from them."
RELEASES = {
    "open-demo": Release(
        title="The open demo",
        url="https://physionet.org/files/mimic-iv-demo/2.2/",
        needs_account=False,
        terms=_OPEN.format("10.13026/dp1f-ex47"),
        wants=lambda _: True,
    ),
    "mimic-iv": Release(
        title="MIMIC-IV",
        url="https://physionet.org/files/mimiciv/3.1/",
        needs_account=True,
        terms=_CREDENTIALED.format("MIMIC-IV"),
        wants=_is_read_from_mimic,
    ),
    "eicu-demo": Release(
        title="The eICU demo",
        url="https://physionet.org/files/eicu-crd-demo/2.0.1/",
        needs_account=False,
        terms=_OPEN.format("10.1038/sdata.2018.178"),
        wants=_is_no_database,
    ),
    "eicu": Release(
        title="eICU-CRD",
        url="https://physionet.org/files/eicu-crd/2.0/",
        needs_account=True,
        terms=_CREDENTIALED.format("eICU-CRD"),
        wants=_is_read_from_eicu,
    ),
}


def fetch_release(release: Release, folder: Path, account: Account | None) -> list[Path]:
    """The release's files. A folder that has them all needs no network."""
    url = release.url
    if account:
        check_login(_address(url, ""))
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder.")
    with only_writer(folder):
        listed = _checksums(private_folder(folder), url, account)
        checksums = {name: checksum for name, checksum in listed.items() if release.wants(name)}
        missing = [name for name in checksums if not _is_there(folder / name, checksums[name])]
        for number, name in enumerate(missing, start=1):
            note(f"File {number} of {len(missing)}: {_address(url, name)}")
            part = private_folder((folder / name).parent) / f"{Path(name).name}.part"
            if not (part.exists() and file_digest(part) == checksums[name]):
                download(_address(url, name), part, account)
            if file_digest(part) != checksums[name]:
                part.unlink()
                raise StoppedError(
                    f"{name} arrived damaged: it does not match {folder / CHECKSUMS}. "
                    "Repeat the command to fetch it again."
                )
            part.rename(folder / name)
    return [folder / name for name in checksums]


def _checksums(folder: Path, url: str, account: Account | None) -> Mapping[str, str]:
    """The release's list of files. It is kept, with a record of where it came from."""
    path, origin = folder / CHECKSUMS, folder / ".origin"
    if origin.exists() and (earlier := origin.read_text(encoding="utf-8")) != _address(url, ""):
        raise InputError(f"{folder} holds a download from {earlier}. Give another folder.")
    if origin.exists() and path.exists():
        return _parse_checksums(path, url)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        download(_address(url, CHECKSUMS), fresh := Path(scratch, CHECKSUMS), account)
        checksums = _parse_checksums(fresh, url)
        if path.exists() and path.read_bytes() != fresh.read_bytes():
            raise InputError(f"{folder} holds another dataset or version. Give another folder.")
        fresh.replace(path)
    write_text(origin, _address(url, ""))
    return checksums


def _parse_checksums(path: Path, url: str) -> dict[str, str]:
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    entries = [_LISTED_FILE.fullmatch(line.strip()) for line in lines if line.strip()]
    if not entries or not all(entries):
        raise InputError(
            f"The {CHECKSUMS} of {url} is not a list of checksums and plain file names. "
            "Check the address, and that no login page or proxy answers in its place."
        )
    return {entry[2]: entry[1] for entry in entries if entry}


def _is_there(path: Path, checksum: str) -> bool:
    if path.exists() and (path.is_dir() or file_digest(path) != checksum):
        raise InputError(f"{path} is not the published file. Move it away, or give another folder.")
    return path.exists()


def _address(url: str, name: str) -> str:
    if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[!-~]*)?", url):
        raise InputError("--url is not a plain web address. Give one such as https://host/folder/.")
    return f"{url.rstrip('/')}/{name}"
