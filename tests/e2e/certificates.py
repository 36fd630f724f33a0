"""Certificates for servers on loopback."""

import subprocess
from pathlib import Path


def certify(directory: Path, name: str, *flags: str) -> None:
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
    files = ("-keyout", f"{name}.key", "-out", f"{name}.crt")
    command = ["openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *flags]
    subprocess.run(command, cwd=directory, capture_output=True, check=True)
