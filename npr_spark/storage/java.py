"""Checking for Java first, since Spark's own complaint is a stack trace."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from npr_spark.errors import SetupError

SUPPORTED = (17, 21)
ADVICE = "Install JDK 17 or 21 (such as `apt install openjdk-17-jre-headless`), or set JAVA_HOME."


def require_java() -> str:
    """Return which Java Spark will use, or raise if it will not do."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(Path(home, "bin", "java") if home else "java")
    if not java:
        raise SetupError(f"there is no Java {'in JAVA_HOME' if home else 'on the PATH'}. {ADVICE}")
    banner = subprocess.run([java, "-version"], capture_output=True, text=True, check=False).stderr
    version = re.search(r'version "(?:1\.)?(\d+)', banner)
    if not version:
        raise SetupError(f"{java} does not run. {ADVICE}")
    if not SUPPORTED[0] <= int(version[1]) <= SUPPORTED[-1]:
        raise SetupError(f"Spark does not run on Java {version[1]}. {ADVICE}")
    return f"version {version[1]}, at {java}"


if __name__ == "__main__":  # `make` runs this before anything is installed
    try:
        require_java()
    except SetupError as error:
        raise SystemExit(f"npr-spark: {error}") from None
