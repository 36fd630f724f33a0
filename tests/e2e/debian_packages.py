"""Installing what a fresh machine lacks."""

import os
import subprocess

SUDO = [] if os.geteuid() == 0 else ["sudo"]


def apt_install(*args: str) -> None:
    apt = [*SUDO, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "-y", *args], check=True)
