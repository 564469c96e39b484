"""Fetches a file that is pinned by its hash, once."""

from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from editsuite.contracts import EditSuiteError, cache_dir, describe, file_sha256, replacing
from editsuite_plugins.datasets.credentials import public_url
from editsuite_plugins.datasets.limits import FILE_BYTES, refuse_over

TIMEOUT_SECONDS = 10


class Unavailable(EditSuiteError):
    """The source cannot be had, so a copy in `--data_dir` would help."""


def download(url: str, sha256: str) -> Path:
    path = cache_dir() / "downloads" / sha256
    if path.exists() and file_sha256(path) == sha256:
        return path
    shown = public_url(url)
    if urlsplit(url).username is not None:
        raise Unavailable(f"Cannot download {shown}: a URL with a user name is not supported.")
    with replacing(path) as scratch:
        try:
            with urlopen(url, timeout=TIMEOUT_SECONDS) as response, scratch.open("wb") as file:
                while chunk := response.read(2**20):
                    file.write(chunk)
                    refuse_over(FILE_BYTES, file.tell(), "bytes", shown)
                if response.length:  # a read of a given size does not report this
                    raise ConnectionError(f"it broke off after {file.tell():,} bytes; try again")
        except (OSError, HTTPException, ValueError) as error:
            raise Unavailable(f"Cannot download {shown} ({describe(error)}).") from error
        if (received := file_sha256(scratch)) != sha256:
            raise Unavailable(f"The download of {shown} has the sha256 {received}, not the task's {sha256}.")
    return path
