"""Runs scripts/check-imports on small crates."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts" / "check-imports"


def check(file, source):
    with tempfile.TemporaryDirectory() as folder:
        src = Path(folder)
        (src / "lib.rs").write_text("pub use cli::Anything;")
        (src / file).parent.mkdir(parents=True, exist_ok=True)
        (src / file).write_text(source)
        return subprocess.run([sys.executable, SCRIPT, src], capture_output=True, text=True, check=False)


class CheckImports(unittest.TestCase):
    def assert_refused(self, file, source, message):
        with self.subTest(source):
            ran = check(file, source)
            self.assertEqual(ran.returncode, 1, ran.stderr)
            self.assertEqual(ran.stdout.count(message), 1, ran.stdout)

    def test_every_way_to_name_a_later_module_is_refused(self):
        for file, source in [
            ("gl/a.rs", "use crate::cli::X;"),
            ("gl/a.rs", "use crate::{stats::{A, B}, cli::X,};"),
            ("gl/a.rs", "use {std::fmt, crate::cli};"),
            ("gl/a.rs", "fn f() -> impl X + use<> { crate :: cli::run() }"),
            ("gl/a.rs", "macro_rules! m { () => { $crate::cli::run() } }"),
            ("gl/a.rs", "use super::super::cli::X;"),
            ("gl/a.rs", "use super::{b, super::cli::X};"),
            ("gl/mod.rs", "use super::cli::X;"),
            ("gl.rs", "mod inner { use super::super::cli::X; } "),
            ("gl/a/b.rs", "mod inner {} fn f() { super::super::super::cli::run() }"),
            ("gl/a.rs", "fn f<'a>(_: &'a u8) { ('\"', '{', \"//\", crate::cli::X, '\\''); }"),
        ]:
            self.assert_refused(file, source, ":1: `gl` may not use `cli`")

    def test_going_through_lib_is_refused(self):
        for source in [
            "\nuse crate::Profiler;",
            "\nuse crate::{lock, Optimize};",
            "\nuse crate::*;",
            "\nuse crate as c;",
        ]:
            self.assert_refused("cli/a.rs", source, "is reached through lib.rs")
            self.assert_refused("cli/a.rs", source, "a.rs:2:")

    def test_a_folder_that_is_not_listed_is_refused(self):
        self.assert_refused("extra/mod.rs", "", "`extra` has no place in the order")

    def test_earlier_modules_comments_and_strings_are_allowed(self):
        source = """
            //! See [`Profiler`](crate::Profiler).
            use crate::{gl::Command, lock, stats::{self, cli}, warn};
            use super::cli;
            /* crate::cli /* nested */ crate::cli */
            pub(crate) const A: &str = "crate::cli \\" crate::cli";
            pub(super) const B: &str = r#"" crate::cli"#;
            pub(in crate::gl) fn f(self) { self.cli() }
            mod tests { use super::super::cli; use super::*; }
        """
        ran = check("gl/a.rs", source)
        self.assertEqual((ran.returncode, ran.stdout, ran.stderr), (0, "", ""))
