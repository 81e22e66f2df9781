"""Skip tests whose tools are absent, except in CI."""

import os
import platform
import shutil


def missing_tool() -> str | None:
    """Why the emulator cannot run here, or None if it can."""
    if platform.system() != "Linux" or platform.machine() not in ("x86_64", "aarch64"):
        return "the kernel emulator needs Linux on x86-64 or aarch64"
    for tool in ("g++", "addr2line"):
        if shutil.which(tool) is None:
            return f"the kernel emulator needs {tool}"
    return None


def require_tool(reason: str | None) -> None:
    """Skip the test if there is a reason to. Fail in CI, where a skip would go unnoticed."""
    import pytest  # Here, as the commands that tests start import this package too.

    if reason is None:
        return
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)
