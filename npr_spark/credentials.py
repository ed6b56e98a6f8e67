"""Keeping passwords and tokens out of what is shown or stored."""

import re

SECRET = r"secret|password|passwd|pwd|token|credential|key|sig"
IN_A_URL = re.compile(
    rf"(?<=://)[^\s/]*:[^\s/]*(?=@)|(?<=[?&])[\w.-]*({SECRET})[\w.-]*=[^\s&'\"]+", re.I
)


def is_secret(name: str) -> bool:
    return bool(re.search(SECRET, name, re.IGNORECASE))


def redacted(text: str) -> str:
    return IN_A_URL.sub("***", text)
