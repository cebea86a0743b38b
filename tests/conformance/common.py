"""Running things, and keeping the score."""

import csv
import os
import pathlib
import subprocess

HERE = pathlib.Path(__file__).resolve().parent
TARGET = pathlib.Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent.parent / "target")).resolve()
GLOWSCOPE = os.environ.get("GLOWSCOPE", str(TARGET / "release" / "glowscope"))
# Recordings of the games are kept here, so that later runs compare the same frames.
WORK = TARGET / "conformance"
WORK.mkdir(parents=True, exist_ok=True)

passed = failed = 0


def report(ok, text, quiet=False):
    global passed, failed
    passed, failed = passed + bool(ok), failed + (not ok)
    if not (ok and quiet):
        print("ok  " if ok else "FAIL", text, flush=True)


def run(command, cwd=WORK, timeout=600, **environment):
    environment = {**os.environ, "LIBGL_ALWAYS_SOFTWARE": "1", **environment}
    command = [str(word) for word in command]
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
    return subprocess.run(command, cwd=cwd, env=environment, timeout=timeout, check=False, **options)


def under(*options):
    return [GLOWSCOPE, "run", *options, "--"]


def rows(path):
    with open(WORK / path, newline="") as file:
        return list(csv.DictReader(file))
