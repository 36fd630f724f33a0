"""The independent verifiers in tools/, for tests to call in their own process."""

import sys
from pathlib import Path

TOOLS = Path(__file__).resolve().parents[2] / "tools"
sys.path.append(str(TOOLS))

import verify_export
import verify_receipt

__all__ = ["TOOLS", "verify_export", "verify_receipt"]
