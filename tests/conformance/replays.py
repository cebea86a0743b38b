"""Traces of real programs. apitrace makes each program repeatable, and takes the pictures of the live run."""

import shutil

from common import GLOWSCOPE, WORK, report, rows, run, under
from programs import chosen, retrace

TIMES = ("frame_ms", "cpu_ms", "gpu_ms")


def counts(path):
    return [{column: value for column, value in row.items() if column not in TIMES} for row in rows(path)]


def differing_pixels(*pictures):
    compared = run(["compare", "-alpha", "off", "-metric", "AE", *pictures, "null:"])
    return compared.stderr.strip()


def check_program(name):
    command = retrace(name)
    run(under("--record", "whole.gltrace", "--csv", "live.csv") + command)
    run([GLOWSCOPE, "stats", "whole.gltrace", "--csv", "stats.csv"])
    frames = len(rows("live.csv"))
    report(
        frames >= 10 and counts("live.csv") == counts("stats.csv"),
        f"{name}: stats gives the counts of {frames} live frames",
    )

    shutil.rmtree(WORK / "live", ignore_errors=True)
    (WORK / "live").mkdir()
    run([*command, "--snapshot-prefix=live/"])
    pictures = sorted((WORK / "live").iterdir())
    # Each of glmark2's scenes lasts 6 frames.
    for frame in range(3, frames, 6) if name == "glmark2" else [frames // 4, frames // 2, frames - 3]:
        run(under("--record", "part.gltrace", "--record-frames", f"{max(frame - 2, 1)}..{frame + 1}") + command)
        for trace in ["whole", "part"]:
            (WORK / "replayed.png").unlink(missing_ok=True)
            ran = run(
                [
                    GLOWSCOPE,
                    "replay",
                    f"{trace}.gltrace",
                    "--headless",
                    "--frames",
                    frame,
                    "--screenshot",
                    "replayed.png",
                ]
            )
            differing = differing_pixels(pictures[frame], "replayed.png")
            report(
                differing == "0",
                f"{name}, {trace} trace, frame {frame}: {differing} pixels differ {ran.stderr.strip()[:300]}",
            )


def check(options):
    # A trace from mid-run lacks fixed-function state, and says so.
    for name in chosen(options):
        if name not in ("glxgears", "etr"):
            check_program(name)
