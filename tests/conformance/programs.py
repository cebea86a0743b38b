"""Real programs, with apitrace as the witness."""

import collections
import functools
import re
import statistics
import tempfile

from common import HERE, TARGET, WORK, report, rows, run, under

MODES = ["off", "cache", "batch", "cache,batch", "all"]


def stopped_after(seconds, *command):
    return ["timeout", "--signal=TERM", "--kill-after=3", seconds, *command]


@functools.cache
def sdl2():
    built = run(["cc", "-O2", HERE / "sdl2.c", "-o", "sdl2", "-lSDL2"])
    assert built.returncode == 0, built.stderr
    return [WORK / "sdl2"]


@functools.cache
def rust_app(name):
    built = run(["cargo", "build", "--release", "--locked", "--target-dir", TARGET], HERE / "apps", timeout=3000)
    assert built.returncode == 0, built.stderr
    return [TARGET / "release" / name]


GLMARK2_SCENES = (
    "build texture shading bump effect2d pulsar desktop buffer ideas jellyfish shadow conditionals function loop"
)
# The window-system API that apitrace must be told, and a command that ends by itself. None uses the network.
PROGRAMS = {
    "supertux": (
        "gl",
        lambda: stopped_after(8, "/usr/games/supertux2", "--geometry", "800x600", "--disable-sound", "--disable-music"),
    ),
    "love": ("gl", lambda: ["love", HERE / "love"]),
    "sdl2": ("gl", sdl2),
    "glxgears": ("gl", lambda: stopped_after(0.6, "glxgears")),
    "etr": ("gl", lambda: stopped_after(8, "/usr/games/etr")),
    "glmark2": (
        "egl",
        lambda: ["glmark2-es2", "-s", "320x240", *(f"-b{scene}:nframes=6" for scene in GLMARK2_SCENES.split())],
    ),
    "egui": ("gl", lambda: rust_app("eframe-app")),
    "femtovg": ("gl", lambda: rust_app("femtovg-app")),
}


def chosen(options):
    return [name for name in PROGRAMS if options.only in name]


def launch(name, *launcher):
    """Runs a program with a home of its own."""
    command = PROGRAMS[name][1]()
    with tempfile.TemporaryDirectory() as home:
        quiet = {
            "SDL_AUDIODRIVER": "dummy",
            "ALSOFT_DRIVERS": "null",
            "HOME": home,
            "XDG_DATA_HOME": home,
            "XDG_CONFIG_HOME": home,
        }
        return run([*launcher, *command], **quiet)


def trace(name, launcher=()):
    (WORK / f"{name}.trace").unlink(missing_ok=True)
    return launch(name, "apitrace", "trace", "--api", PROGRAMS[name][0], "--output", f"{name}.trace", *launcher)


def retrace(name):
    """A command that makes the same calls every time."""
    if not (WORK / f"{name}.trace").exists():
        trace(name)
    return ["eglretrace" if PROGRAMS[name][0] == "egl" else "glretrace", "--benchmark", f"{name}.trace"]


def validations(program, launcher=()):
    return collections.Counter(re.findall(r"Validation: (\w+)", run([*launcher, program, "--validate"]).stdout))


def check_glmark2(_):
    for program in ["glmark2", "glmark2-es2"]:
        native = validations(program)
        for mode in MODES:
            proxied = validations(program, under("--optimize", mode))
            report(
                proxied == native and native["Success"] and not native["Failure"], f"{program}, {mode}: {dict(proxied)}"
            )


def draws_per_frame(name):
    """As apitrace saw them, with display lists expanded."""
    calls = (
        "^(glDraw(Arrays|Elements|RangeElements).*|glMultiDraw.*|glBegin|glRect.*"
        "|gl(New|End|Call)List|(egl|glX)SwapBuffers.*)$"
    )
    dump = run(["apitrace", "dump", f"--grep={calls}", f"{name}.trace"]).stdout
    frames, lists, compiling = [0], {}, None
    for function, first in re.findall(r"^\d+ (?:@\d+ )?(\w+)\((?:\w+ = (\w+))?", dump, re.MULTILINE):
        if "Swap" in function:
            frames.append(0)
        elif function in ("glNewList", "glEndList"):
            compiling = first or None
            lists[compiling] = 0
        else:
            draws = lists.get(first, 0) if function == "glCallList" else 1
            if compiling:
                lists[compiling] += draws
            else:
                frames[-1] += draws
    return frames[:-1]


def check_counts(options):
    for name in chosen(options):
        (WORK / "counts.csv").unlink(missing_ok=True)
        ran = trace(name, under("--csv", "counts.csv"))
        if not (WORK / "counts.csv").exists():
            report(False, f"{name}: no CSV: {ran.stderr[-400:]}")
            continue
        ours, theirs = [int(row["draws"]) for row in rows("counts.csv")], draws_per_frame(name)
        # Either may lose the last frames of a program that is stopped by a signal.
        common = min(len(ours), len(theirs))
        agree = common >= 0.8 * max(len(ours), len(theirs), 10) and ours[:common] == theirs[:common] and sum(ours)
        report(agree, f"{name}: {sum(ours[:common])} draws in {common} frames; apitrace saw {sum(theirs[:common])}")
        # It has the proxy's own queries in it.
        (WORK / f"{name}.trace").unlink()


def check_optimize(options):
    heap = {"MALLOC_TRIM_THRESHOLD_": "1000000000", "MALLOC_TOP_PAD_": "100000000"}
    for name in chosen(options):
        command = retrace(name)
        snapshots = [*command, "--snapshot-prefix=-", "--snapshot-format=MD5"]
        native = run(snapshots).stdout.split()
        # A frame that shows undefined pixels differs between two runs with no proxy.
        undefined = {
            at
            for _ in range(2)
            for at, pair in enumerate(zip(native, run(snapshots).stdout.split(), strict=False))
            if pair[0] != pair[1]
        }
        for mode in ["cache,batch", "all"]:
            proxied = run(under("--optimize", mode) + snapshots).stdout.split()
            differing = [
                at
                for at, pair in enumerate(zip(native, proxied, strict=False))
                if pair[0] != pair[1] and at not in undefined
            ]
            same = len(native) == len(proxied) >= 10 and not differing
            report(
                same,
                f"{name}, {mode}: {len(native)} frames, {len(set(native))} distinct, "
                f"{len(undefined)} undefined, {len(differing)} differ {differing[:5]}",
            )
        for mode in ["off", "cache,batch", "all"]:
            summary = run(under("--optimize", mode, "--csv", "timed.csv") + command, **heap).stderr
            frames = rows("timed.csv")
            medians = [
                statistics.median(float(row[column]) for row in frames)
                for column in ["driver_calls", "driver_draws", "cpu_ms", "frame_ms"]
            ]
            reason = re.findall(r"\d because (.*)", summary)
            print(
                "       {:12} {:6.0f} calls {:5.0f} draws {:7.2f} ms submit {:7.2f} ms frame  {}".format(
                    mode, *medians, "".join(reason[:1])
                )
            )
