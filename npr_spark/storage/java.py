"""Checking for Java first, since Spark's own complaint is a stack trace."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from npr_spark.errors import SetupError

SUPPORTED = (17, 21)
ADVICE = "Install JDK 17 or 21 (such as `apt install openjdk-17-jre-headless`), or set JAVA_HOME."


@dataclass(frozen=True)
class Java:
    """A Java that Spark runs on."""

    path: str
    version: int
    banner: str

    @property
    def shares_classes(self) -> bool:
        """Whether it has the base archive that a class-data archive builds on."""
        return "sharing" in self.banner

    def __str__(self) -> str:
        return f"version {self.version}, at {self.path}"


def find_java() -> Java:
    """Return the Java that Spark will use, or raise if it will not do."""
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
    return Java(java, int(version[1]), banner)


if __name__ == "__main__":  # `make` runs this before anything is installed
    try:
        find_java()
    except SetupError as error:
        raise SystemExit(f"npr-spark: {error}") from None
