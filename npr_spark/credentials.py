"""Keeping passwords and tokens out of what is shown or stored."""

import re

SECRET = r"secret|password|passwd|pwd|token|credential|key|sig"
IN_A_URL = [
    r"(?<=://)[^\s/:@]*:(?!\d+/)\S*(?=@)",  # a password, which may hold slashes
    r"(?:(?<=http://)|(?<=https://))[^\s/]+(?=@)",  # a token alone
    r"(?<=;token=)[^\s;'\"]+",  # Spark Connect's
    rf"(?<=[?&])[\w.-]*({SECRET}|odbc_connect)[\w.-]*=[^\s&'\"]+",
]


def is_secret(name: str) -> bool:
    """Return whether a setting's name suggests a secret."""
    return bool(re.search(SECRET, name, re.IGNORECASE))


def redacted(text: str) -> str:
    """Return the text with the passwords and tokens in its URLs hidden."""
    return re.sub("|".join(IN_A_URL), "***", text, flags=re.IGNORECASE)
