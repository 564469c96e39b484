"""Fetches a file that is pinned by its hash, once."""

import shutil
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

from editsuite.contracts import EditSuiteError, cache_dir, describe, file_sha256, replacing

TIMEOUT_SECONDS = 10


class Unavailable(EditSuiteError):
    """The source cannot be had, so a copy in `--data_dir` would help."""


def download(url: str, sha256: str) -> Path:
    path = cache_dir() / "downloads" / sha256
    if path.exists() and file_sha256(path) == sha256:
        return path
    shown = without_secrets(url)
    if urlsplit(url).username is not None:
        raise Unavailable(f"Cannot download {shown}: a URL with a user name is not supported.")
    with replacing(path) as scratch:
        try:
            with urlopen(url, timeout=TIMEOUT_SECONDS) as response, scratch.open("wb") as file:
                shutil.copyfileobj(response, file)
        except (OSError, HTTPException) as error:
            raise Unavailable(f"Cannot download {shown} ({describe(error)}).") from error
        if (received := file_sha256(scratch)) != sha256:
            raise Unavailable(f"The download of {shown} has the sha256 {received}, not the task's {sha256}.")
    return path


def without_secrets(url: str) -> str:
    """Tokens travel before the host or in the query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
