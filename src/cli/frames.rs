//! Ranges of frames, as the command line spells them.

use std::ops::Range;

use anyhow::{Context, Result, ensure};

/// `A..B` leaves out B, and `A..=B` takes it in. Either end may be missing, and a lone number is that frame.
pub fn parse(text: &str) -> Result<Range<u64>> {
    let number = |text: &str| {
        text.trim()
            .parse::<u64>()
            .ok()
            .filter(|&number| number < u64::MAX)
            .context("expected frames as A..B, A.., ..B or A")
    };
    let or = |text: &str, missing| if text.trim().is_empty() { Ok(missing) } else { number(text) };
    let range = match text.split_once("..") {
        None => number(text)?..number(text)? + 1,
        Some((start, end)) => {
            or(start, 0)?
                ..end.strip_prefix('=').map_or_else(|| or(end, u64::MAX), |last| Ok(number(last)? + 1))?
        }
    };
    ensure!(!range.is_empty(), "that is no frames: A..B runs from A up to, but without, B");
    Ok(range)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_end_may_be_missing() {
        for (text, expected) in
            [("500..510", 500..510), ("5..=5", 5..6), ("7", 7..8), (" 3 ..", 3..u64::MAX), ("..4", 0..4)]
        {
            assert_eq!(parse(text).unwrap(), expected);
        }
        assert!(["5..5", "9..2", "a..b", "-1", ""].iter().all(|text| parse(text).is_err()));
    }
}
