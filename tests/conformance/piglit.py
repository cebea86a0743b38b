"""Each piglit case must end under `glowscope run` as it does natively."""

import ast
import concurrent.futures
import glob
import gzip
import os
import re
import subprocess
import xml.etree.ElementTree as ET

from common import report, run, under

# A case that is this slow natively is left out, and counted as such.
SECONDS = 5


def cases(folder, options):
    for profile in options.piglit_profile or ["quick_gl", "quick_shader"]:
        with gzip.open(f"{folder}/tests/{profile}.xml.gz") as listing:
            tests = ET.parse(listing).getroot()
        for test in [test for test in tests if options.only in test.get("name")][:: options.piglit_every]:
            program, *arguments = ast.literal_eval(test.find("option[@name='command']").get("value"))
            yield [f"bin/{program}", *arguments, "-auto", "-fbo"]


def check(options):
    (folder,) = glob.glob("/usr/lib/*/piglit")

    def result(command, seconds):
        try:
            ran = run(command, folder, seconds, PIGLIT_PLATFORM="surfaceless_egl", PIGLIT_SOURCE_DIR=folder)
        except (subprocess.TimeoutExpired, FileNotFoundError):
            return "not run"
        if "glowscope: an internal error" in ran.stderr:
            return "internal error"
        return (re.findall(r'"result": "(\w+)"', ran.stdout) or ["crash"])[-1]

    def compare(case):
        native = result(case, SECONDS)
        modes = ["off", "all"] if native == "pass" else []
        return case, native, {mode: result(under("--optimize", mode) + case, 20 * SECONDS) for mode in modes}

    natively = {}
    with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
        for case, native, proxied in pool.map(compare, cases(folder, options)):
            natively[native] = natively.get(native, 0) + 1
            if proxied:
                report(set(proxied.values()) == {"pass"}, f"{' '.join(case)}: {proxied}", quiet=True)
    print(f"     natively: {natively}; those that pass were run again with the optimiser off and on")
