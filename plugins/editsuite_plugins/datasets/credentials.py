"""Keeps a task's tokens, passwords and signed queries out of records and messages."""

import re
from collections.abc import Iterator
from typing import Any

from editsuite.contracts import Task

_SECRET_KEYS = ("token", "use_auth_token", "storage_options")
_USER = re.compile(r"(?<=://)[^/\s]*@")
_URL = re.compile(r"""\w+://[^\s'")]*""")


def public_url(url: str) -> str:
    """Credentials travel before the host or in the query."""
    return _USER.sub("", re.split(r"[?#]", url)[0])


def without_secrets(message: str, task: Task) -> str:
    """A library may quote a secret apart from its URL, or a URL to which it was redirected."""
    secrets = _secrets([task.dataset_path, task.dataset_kwargs], is_secret=False)
    # Word by word, since messages reflow spaces and escape line breaks.
    for word in sorted({word for secret in secrets for word in secret.split()}, key=len, reverse=True):
        message = message.replace(word, "***")
    return _URL.sub(lambda url: public_url(url[0]), message)


def _secrets(value: Any, is_secret: bool) -> Iterator[str]:
    match value:
        case dict():
            for key, item in value.items():
                yield from _secrets(item, is_secret or key in _SECRET_KEYS)
        case list():
            for item in value:
                yield from _secrets(item, is_secret)
        case str() if is_secret:
            yield value
        case str():
            yield from re.findall(r"://[^/:]*:([^/]*)@", value)
            yield from re.findall(r"\?.*=.*", value, re.DOTALL)
