"""Set up .venv in this checkout, then run a command in it. It needs nothing but Python.

python examples/start.py ARGUMENTS        runs evosoc with those arguments
python examples/start.py test [OPTIONS]   runs the quick tests, with pytest's options
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_package(extra: str) -> None:
    """Install evosoc with that extra, unless it is there and setup.cfg has not changed."""
    digest = hashlib.sha256((ROOT / "setup.cfg").read_bytes() + bytes(ROOT)).hexdigest()
    stamp = ENVIRONMENT / f"installed{extra}"
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Installing evosoc{extra} into {ENVIRONMENT}. This happens once.", file=sys.stderr)
    if not any(ENVIRONMENT.glob("installed*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--editable", f".{extra}"]
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_text(digest)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 15):  # noqa: UP036 - any Python can start this file
        sys.exit("evosoc needs Python 3.15 or later.")
    is_test_command = arguments[:1] == ["test"]
    install_package("[test]" if is_test_command else "")
    command = (
        ["pytest", "-n", "auto", "--dist", "worksteal", "-m", "not slow", *arguments[1:]]
        if is_test_command
        else ["evosoc", *arguments]
    )
    with subprocess.Popen(
        [PYTHON, "-m", *command], cwd=ROOT if is_test_command else None
    ) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            # The command got the Ctrl-C too, and needs a moment to save its work.
            return process.wait()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
