"""Downloading MIMIC-IV from PhysioNet. A file takes its name only once its checksum is right."""

import base64
import http.client
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import file_digest, private_folder, write_text
from icubench.core.progress import note, progress
from icubench.core.stage import only_writer

OPEN_DEMO_URL = "https://physionet.org/files/mimic-iv-demo/2.2/"
MIMIC_IV_URL = "https://physionet.org/files/mimiciv/3.1/"
CHECKSUMS = "SHA256SUMS.txt"

_ATTEMPTS = 3
_SECONDS_BETWEEN_ATTEMPTS = 0.5
_TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 16
_WGET_REFUSED = (6, 8)  # its exit codes for a wrong password, and for any other refusal
# A checksum and a relative path that cannot leave the folder.
_LISTED_FILE = re.compile(r"([0-9a-f]{64}) [ *]?((?:\w[\w.-]*/)*\w[\w.-]*)")

_Download = Callable[[str, Path], None]
"""Fetches the file of this name, continuing from whatever the path already holds."""


def fetch_open_demo(folder: Path, url: str = OPEN_DEMO_URL) -> list[Path]:
    """The files of the open 100-patient demo. A folder that has them all needs no network."""
    return _fetch(folder, url, lambda name, part: _download(_address(url, name), part))


def fetch_mimic_iv(
    folder: Path, user: str, password: str, tables: Collection[str], url: str = MIMIC_IV_URL
) -> list[Path]:
    """The named tables of the full release. PhysioNet takes passwords from wget only."""
    if not (wget := shutil.which("wget")):
        raise InputError("Downloading MIMIC-IV needs wget, which is not on PATH. Install it.")
    if not re.match(r"https://|http://(127\.0\.0\.1|localhost)[:/]", _address(url, "")):
        raise InputError(f"{url} would receive the password unencrypted. Give an https address.")
    with _wget_settings(user, password) as settings:
        return _fetch(
            folder,
            url,
            lambda name, part: _run_wget(wget, settings, _address(url, name), part),
            wanted=lambda name: "/" not in name or Path(name).name.partition(".")[0] in tables,
        )


def _fetch(
    folder: Path, url: str, download: _Download, wanted: Callable[[str], bool] = bool
) -> list[Path]:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder.")
    with only_writer(folder):
        listed = _checksums(private_folder(folder), url, download)
        checksums = {name: checksum for name, checksum in listed.items() if wanted(name)}
        missing = [name for name in checksums if not _is_there(folder / name, checksums[name])]
        for number, name in enumerate(missing, start=1):
            note(f"File {number} of {len(missing)}: {_address(url, name)}")
            part = private_folder((folder / name).parent) / f"{Path(name).name}.part"
            if not (part.exists() and file_digest(part) == checksums[name]):
                download(name, part)
            if file_digest(part) != checksums[name]:
                part.unlink()
                raise StoppedError(
                    f"{name} arrived damaged: it does not match {folder / CHECKSUMS}. "
                    "Repeat the command to fetch it again."
                )
            part.rename(folder / name)
    return [folder / name for name in checksums]


def _checksums(folder: Path, url: str, download: _Download) -> Mapping[str, str]:
    """The release's list of files. It is kept, with a record of where it came from."""
    path, origin = folder / CHECKSUMS, folder / ".origin"
    if origin.exists() and (earlier := origin.read_text(encoding="utf-8")) != _address(url, ""):
        raise InputError(f"{folder} holds a download from {earlier}. Give another folder.")
    if origin.exists() and path.exists():
        return _parse_checksums(path, url)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as scratch:
        download(CHECKSUMS, fresh := Path(scratch, CHECKSUMS))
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


def _download(url: str, part: Path) -> None:
    for attempt in range(_ATTEMPTS):
        time.sleep(attempt * _SECONDS_BETWEEN_ATTEMPTS)
        try:
            return _append_rest(url, part)
        except urllib.error.HTTPError as error:
            cause = f"the server answered {error.code}"
            if error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                part.unlink(missing_ok=True)  # longer than the file, so not a part of it
            elif error.code < 500 and error.code != http.HTTPStatus.TOO_MANY_REQUESTS:
                raise InputError(f"Cannot download {url}: {cause}. Check the address.") from error
        except (OSError, http.client.HTTPException) as error:
            cause = str(getattr(error, "reason", error))
    raise StoppedError(f"Cannot download {url}: {cause}. Repeat the command to resume.")


def _append_rest(url: str, part: Path) -> None:
    headers = {"User-Agent": f"icubench/{version('icubench')}"}
    if part.exists():
        headers["Range"] = f"bytes={part.stat().st_size}-"
    request = urllib.request.Request(url, headers=headers)
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
        mode = "ab" if reply.status == http.HTTPStatus.PARTIAL_CONTENT else "wb"
        with part.open(mode) as file, progress("Downloading", reply.length) as advance:
            while block := reply.read1(_BLOCK_BYTES):
                advance(file.write(block))
        if reply.length:  # what was promised and has not come
            raise ConnectionError("the connection was cut")


@contextmanager
def _wget_settings(user: str, password: str) -> Iterator[Path]:
    """A file that only this user can read, since anyone can read a command line."""
    with tempfile.TemporaryDirectory() as private:
        path = Path(private, "wgetrc")
        # As a header, since wget's own `password` setting loses spaces at either end.
        login = base64.b64encode(f"{user}:{password}".encode()).decode()
        write_text(path, f"header = Authorization: Basic {login}\n")
        yield path


def _run_wget(wget: str, settings: Path, url: str, part: Path) -> None:
    flags = [f"--config={settings}", "--continue", "--no-verbose", "--show-progress"]
    flags += ["--max-redirect=0", "--tries=5", f"--timeout={_TIMEOUT_SECONDS}"]
    if not sys.stderr.isatty():
        flags.append("--progress=dot:giga")
    code = subprocess.run([wget, *flags, f"--output-document={part}", url], check=False).returncode
    if code in _WGET_REFUSED:
        raise InputError(
            f"The server refused {url}. Check the user name and password, and that this "
            "PhysioNet account is credentialed and has signed MIMIC-IV's data use agreement."
        )
    if code:
        raise StoppedError(f"wget stopped at {url} (code {code}). Repeat the command to resume.")
