//! `glowscope check` and `diff`.

use std::path::Path;

use crate::cli::{assert_refused, glowscope, succeed};

const CLEAN: &str = "frame,frame_ms,gpu_ms,calls,draws,label\n0,1234.5000,,9000,500,\n1,1.2340,,6001,100,\n2,16.2500,,6001,101,\n";
const BUDGET: &str = "--max draws=100 --max calls=6001 --max frame_ms.p50=1.3 --skip 1";

/// What is printed, for a check that fails.
#[track_caller]
fn exceeded(folder: &Path, line: &str) -> String {
    let output = glowscope(folder, line, &[]);
    assert_eq!(output.status.code(), Some(1), "{}", crate::run::said(&output));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_trace_and_its_csv_are_held_against_flags_or_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeed(folder, "demo --headless --size 64x36 --frames 4 --csv a.csv --record a.gltrace", &[]);
    std::fs::write(folder.join("budget.toml"), "\u{feff}Skip = 1\r\n[MAX]\r\ndraws = 499 # few\r\n").unwrap();
    for file in ["a.csv", "a.gltrace"] {
        succeed(folder, &format!("check {file} --max draws=500 --max cpu_ms.p95=1e6"), &[]);
        let printed = exceeded(folder, &format!("check {file} --budget budget.toml"));
        assert!(printed.contains("3 over: frame 1 (500), 2 (500), 3 (500)"), "{printed}");
        assert_refused(
            glowscope(folder, &format!("check {file} --max drawz=1"), &[]),
            "no column named drawz",
        );
        assert_refused(
            glowscope(folder, &format!("check {file} --max draws=500 --skip 4"), &[]),
            "leaves none",
        );
    }
    assert_refused(glowscope(folder, "check a.csv", &[]), "--max");
}

#[test]
fn a_csv_that_was_saved_again_gives_the_same_result() {
    let folder = tempfile::tempdir().unwrap();
    let check = |bytes: &[u8]| {
        (
            std::fs::write(folder.path().join("a.csv"), bytes).unwrap(),
            exceeded(folder.path(), &format!("check a.csv {BUDGET}")),
        )
            .1
    };
    let expected = check(CLEAN.as_bytes());
    assert!(
        expected.contains("1 over: frame 2 (101)") && expected.contains("p50 of frame_ms is 1.234,"),
        "{expected}"
    );
    let german = "Mein Lauf\r\n;;\r\nFrame;Frame ms;GPU ms;Calls;Draws\r\n2;16,25;;6.001;101\r\n;;;;\r\n1;1,234;;6.001;100\r\n0;1.234,5;;9.000;500\r\n";
    let grouped = CLEAN.replace("6001", "\"6,001\"").replace("1234.5000", "\"1,234.5\"").replace(",\n", "\n");
    let utf16: Vec<u8> =
        format!("\u{feff}{}", CLEAN.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for variant in [german.as_bytes(), grouped.as_bytes(), &utf16, &[b"caf\xE9\n", CLEAN.as_bytes()].concat()]
    {
        assert_eq!(check(variant), expected, "{}", String::from_utf8_lossy(variant));
    }
}

#[test]
fn a_csv_that_is_doubtful_or_empty_never_passes() {
    let folder = tempfile::tempdir().unwrap();
    for (text, cause) in [
        (
            "frame,frame_ms,calls,draws\n0,1,1,1\n1,\"1,234\",1,1\n".into(),
            "line 3 has \"1,234\" for frame_ms",
        ),
        (format!("{CLEAN}Total,1,,1,701,\n"), "line 5 has \"Total\" for frame"),
        (format!("{CLEAN}####,1,,1,701,\n"), "line 5 has \"####\" for frame"),
        (format!("{CLEAN}3,1.0,,60"), "cut off"),
        (format!("{CLEAN}3,1,5,,6001,100,x\n"), "more cells than the header"),
        (CLEAN.replace("101", ""), "frame 2 has no value for draws"),
        (CLEAN.replace("gpu_ms", "draws"), "two columns are named draws"),
        ("frame,frame_ms,calls,draws\n".into(), "no frames"),
        (CLEAN.replace("6001,100", "0,0").replace("6001,101", "0,0"), "no GL calls"),
        ("name,age\n".into(), "no row names columns"),
        (String::new(), "empty"),
    ] {
        std::fs::write(folder.path().join("a.csv"), text).unwrap();
        assert_refused(glowscope(folder.path(), &format!("check a.csv {BUDGET}"), &[]), cause);
    }
}

#[test]
fn diff_fails_on_a_regression_but_not_on_a_trade_that_lowers_the_totals() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    for (name, calls, uploads) in [("naive", 6000, 0), ("tuned", 30, 2), ("leaky", 30, 3)] {
        let rows: String = (0..64)
            .map(|frame| format!("{frame},{}.0000,{calls},{uploads}\n", 10 + (frame * 7 + uploads) % 3))
            .collect();
        std::fs::write(folder.join(name), format!("frame,frame_ms,calls,uploads\n{rows}")).unwrap();
    }
    let printed = succeed(folder, "diff naive tuned --fail-on-regression", &[]);
    assert!(printed.contains("-99.5%") && printed.contains("noise"), "{printed}");
    assert!(exceeded(folder, "diff tuned naive --fail-on-regression").contains("Regressed: calls\n"));
    assert!(exceeded(folder, "diff tuned leaky --fail-on-regression").contains("Regressed: uploads\n"));
    succeed(folder, "diff tuned naive", &[]);
    assert_refused(glowscope(folder, "diff naive tuned --columns draws", &[]), "no column named draws");
}

#[test]
fn a_large_rise_in_bytes_uploaded_is_no_fair_price_for_fewer_calls() {
    let folder = tempfile::tempdir().unwrap();
    for (name, calls, bytes) in [("naive", 6000, 0), ("tuned", 30, 48_000), ("flooding", 30, 400_000_000)] {
        let rows: String = (0..20).map(|frame| format!("{frame},{calls},{bytes}\n")).collect();
        std::fs::write(folder.path().join(name), format!("frame,calls,upload_bytes\n{rows}")).unwrap();
    }
    succeed(folder.path(), "diff naive tuned --fail-on-regression", &[]);
    assert!(
        exceeded(folder.path(), "diff naive flooding --fail-on-regression")
            .contains("Regressed: upload_bytes")
    );
}
