"""Checks the proxy against programs that were not written for it. Run it through scripts/conformance."""

import argparse
import sys

import common
import piglit
import programs
import replays

SECTIONS = {
    "piglit": piglit.check,
    "glmark2": programs.check_glmark2,
    "counts": programs.check_counts,
    "optimize": programs.check_optimize,
    "replay": replays.check,
}

parser = argparse.ArgumentParser(prog="scripts/conformance", description=__doc__)
parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; all by default")
parser.add_argument("--piglit-every", type=int, default=20, metavar="N", help="run every Nth piglit case (20)")
parser.add_argument("--piglit-profile", action="append", metavar="NAME", help="quick_gl and quick_shader by default")
parser.add_argument(
    "--only", default="", metavar="TEXT", help="only the programs or piglit cases with this in their name"
)
options = parser.parse_args()
for section in options.sections or SECTIONS:
    if section not in SECTIONS:
        parser.error(f"there is no section {section!r}")
    print(f"== {section}", flush=True)
    SECTIONS[section](options)
print(f"{common.passed} passed, {common.failed} failed")
sys.exit(bool(common.failed or not common.passed))
