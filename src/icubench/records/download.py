"""Getting one file over HTTP: it resumes, retries, and says why it failed."""

import base64
import http.client
import re
import shutil
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import write_text
from icubench.core.progress import note, progress

FIRST_WAIT = 0.5  # seconds; it doubles with each attempt that gains nothing
_ATTEMPTS = 6
_LONGEST_WAIT = 300
_TIMEOUT_SECONDS = 60
_BLOCK_BYTES = 1 << 16
_WGET_NETWORK_FAILURE = 4
_PASSING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
_REFUSED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class Account(NamedTuple):
    user: str
    password: str


class _Failure(NamedTuple):
    cause: str
    status: int | None = None
    retry_after: str = ""


def check_login(url: str) -> None:
    """Refuse early if a password cannot be sent to `url`, or not safely."""
    if not shutil.which("wget"):
        raise InputError("Logging in to PhysioNet needs wget, which is not on PATH. Install it.")
    if not re.match(r"https://|http://(127\.0\.0\.1|localhost)[:/]", url):
        raise InputError(f"{url} would receive the password unencrypted. Give an https address.")


def download(url: str, part: Path, account: Account | None = None) -> None:
    """Continue from whatever `part` holds. An attempt that gets further is not counted."""
    failures, furthest = 0, _size(part)
    while failure := _append_with_login(url, part, account) if account else _append(url, part):
        if failure.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            part.unlink(missing_ok=True)  # longer than the file, so not a part of it
        elif account and failure.status in _REFUSED:
            raise InputError(
                f"Cannot download {url}: {failure.cause}. Check the user name and password, and "
                "that this PhysioNet account is credentialed and has signed the dataset's data use "
                "agreement."
            )
        elif failure.status and failure.status < 500 and failure.status not in _PASSING:
            raise InputError(f"Cannot download {url}: {failure.cause}. Check the address.")
        failures = 1 if _size(part) > furthest else failures + 1
        furthest = max(furthest, _size(part))
        asked = float(failure.retry_after) if failure.retry_after.isdecimal() else 0
        wait = max(asked, FIRST_WAIT * 2 ** (failures - 1))
        if failures == _ATTEMPTS or wait > _LONGEST_WAIT:
            raise StoppedError(
                f"Cannot download {url}: {failure.cause}. Repeat the command later to resume."
            )
        note(f"Trying again in {wait:g} s: {failure.cause}.")
        time.sleep(wait)


def _append(url: str, part: Path) -> _Failure | None:
    headers = {"User-Agent": f"icubench/{version('icubench')}"}
    if part.exists():
        headers["Range"] = f"bytes={_size(part)}-"
    request = urllib.request.Request(url, headers=headers)
    try:
        reply = urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        mode = "ab" if reply.status == HTTPStatus.PARTIAL_CONTENT else "wb"
        with reply, part.open(mode) as file, progress("Downloading", reply.length) as advance:
            while block := reply.read1(_BLOCK_BYTES):
                advance(file.write(block))
    except urllib.error.HTTPError as error:
        return _answered(error.code, error.headers.get("Retry-After", ""))
    except (OSError, http.client.HTTPException) as error:
        return _Failure(str(getattr(error, "reason", error)))
    return _Failure("the connection was cut") if reply.length else None  # promised, and not come


def _append_with_login(url: str, part: Path, account: Account) -> _Failure | None:
    """One attempt by wget. PhysioNet takes passwords only from programs that it has approved."""
    with tempfile.TemporaryDirectory() as private:
        settings, log = Path(private, "wgetrc"), Path(private, "log")
        # In a file, since anyone can read a command line. As a header, since wget's own
        # `password` setting loses spaces at either end.
        login = base64.b64encode(":".join(account).encode()).decode()
        write_text(settings, f"header = Authorization: Basic {login}\n")
        flags = [f"--config={settings}", f"--output-file={log}", f"--output-document={part}"]
        flags += ["--continue", "--no-verbose", "--server-response", "--max-redirect=0"]
        flags += ["--tries=1", f"--timeout={_TIMEOUT_SECONDS}"]
        with subprocess.Popen(["wget", *flags, url]) as wget, progress("Downloading") as advance:
            try:
                _follow(wget, part, advance)
            finally:
                wget.kill()  # after an interrupt, it must not write on
        if wget.returncode == 0:
            return None
        said = log.read_text(encoding="utf-8", errors="replace") if log.exists() else ""
    statuses = [int(status) for status in re.findall(r"(?m)^ +HTTP/\S+ (\d{3})", said)]
    if statuses and statuses[-1] >= HTTPStatus.MULTIPLE_CHOICES:
        wait = re.search(r"(?im)^ +Retry-After: *(\S+)", said)
        return _answered(statuses[-1], wait[1] if wait else "")
    if wget.returncode == _WGET_NETWORK_FAILURE:
        return _Failure("the connection failed or was cut")
    return _Failure(f"wget stopped with the code {wget.returncode}")


def _follow(wget: "subprocess.Popen[bytes]", part: Path, advance: Callable[[float], None]) -> None:
    """Report the file's growth until wget ends."""
    while wget.returncode is None:
        before = _size(part)
        with suppress(subprocess.TimeoutExpired):
            wget.wait(timeout=1)
        advance(_size(part) - before)


def _answered(status: int, retry_after: str) -> _Failure:
    return _Failure(f"the server answered {status}", status, retry_after.strip())


def _size(part: Path) -> int:
    return part.stat().st_size if part.exists() else 0
