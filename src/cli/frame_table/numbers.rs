//! Numbers as spreadsheets write them, with either decimal mark and with thousands grouped.

use anyhow::{Result, bail};

use crate::budget::FrameTable;

/// A cell's meanings, if the decimal mark is a point and if it is a comma.
type Readings = [Option<f64>; 2];

/// A cell such as `1,234` has two meanings, so it waits until the rest of the file shows which mark is in use.
#[derive(Default)]
pub struct Numbers {
    /// Whether some cell can only be read with a decimal point, and with a decimal comma.
    proved: [bool; 2],
    /// The column and row of each such cell, with its value under a decimal comma.
    doubtful: Vec<((usize, usize), f64)>,
    first_with_comma: Option<String>,
}

fn read_with(text: &str, decimal: char) -> Option<f64> {
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, "0"));
    let groups: Vec<&str> =
        whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}', '\u{fffd}']).collect();
    let is_grouped = (1..=3).contains(&groups[0].len())
        && !groups[0].starts_with('0')
        && groups.last()?.len() == 3
        && groups[1..].iter().all(|group| matches!(group.len(), 2 | 3));
    (groups.len() == 1 || is_grouped)
        .then(|| format!("{}.{fraction}", groups.concat()))?
        .parse()
        .or_else(|_| text.parse())
        .ok()
}

fn readings(cell: &[u8]) -> Readings {
    let text = String::from_utf8_lossy(cell);
    let text = text
        .trim()
        .trim_start_matches(['\'', '=', '"'])
        .trim_end_matches('"')
        .trim_end_matches("ms")
        .trim_end();
    if ["", "-", "na", "n/a", "#n/a", "nan", "null"].iter().any(|blank| text.eq_ignore_ascii_case(blank)) {
        return [Some(f64::NAN); 2];
    }
    ['.', ','].map(|decimal| read_with(text, decimal).filter(|value| value.is_finite() && *value >= 0.0))
}

/// Most cells are as glowscope wrote them: digits, with no decimals or with four.
#[inline]
fn plain(cell: &[u8]) -> Option<f64> {
    let digits = |text: &[u8]| {
        text.iter()
            .try_fold(0_u64, |value, byte| byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0')))
    };
    match cell {
        _ if !(1..=15).contains(&cell.len()) => None,
        [whole @ .., b'.', _, _, _, _] => {
            Some((digits(whole)? * 10_000 + digits(&cell[whole.len() + 1..])?) as f64 / 1e4)
        }
        _ => digits(cell).map(|value| value as f64),
    }
}

impl Numbers {
    /// A count, in which a mark before three digits can only part the thousands. An empty cell gives NaN.
    #[inline]
    pub fn whole(cell: &[u8]) -> Option<f64> {
        let is_whole = |value: &f64| value.is_nan() || *value as u64 as f64 == *value;
        plain(cell)
            .filter(is_whole)
            .or_else(|| readings(cell).into_iter().flatten().filter(is_whole).reduce(f64::max))
    }

    /// Any other number. Until [`Self::settle`], a doubtful one is read with a decimal point.
    #[inline]
    pub fn any(
        &mut self,
        cell: &[u8],
        place: (usize, usize),
        describe: impl FnOnce() -> String,
    ) -> Option<f64> {
        if let Some(value) = plain(cell) {
            self.proved[0] |= cell.contains(&b'.');
            return Some(value);
        }
        self.learn_from(cell);
        match readings(cell) {
            [Some(point), Some(comma)] if point.total_cmp(&comma).is_ne() => {
                self.doubtful.push((place, comma));
                if cell.contains(&b',') {
                    self.first_with_comma.get_or_insert_with(describe);
                }
                Some(point)
            }
            [point, comma] => point.or(comma),
        }
    }

    pub fn is_undecided(&self) -> bool {
        !self.doubtful.is_empty() && self.proved == [false; 2]
    }

    pub fn learn_from(&mut self, cell: &[u8]) {
        let [point, comma] = readings(cell).map(|reading| reading.is_some());
        self.proved = [self.proved[0] || point && !comma, self.proved[1] || comma && !point];
    }

    pub fn settle(self, table: &mut FrameTable) -> Result<()> {
        match (self.proved, self.first_with_comma) {
            ([false, true], _) => self
                .doubtful
                .into_iter()
                .for_each(|((column, row), value)| table.columns[column].1[row] = value),
            ([true, true] | [false, false], Some(cell)) => {
                bail!(
                    "{cell}, and the file does not show whether that comma is a decimal mark; write it with a point and no grouping"
                )
            }
            _ => {}
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_may_be_grouped_or_have_empty_decimals() {
        for cell in ["6001", "6,001", "6.001", "6 001", "6'001", " 6001.00", "6.001,0", "6.001E+03", "'6001"]
        {
            assert_eq!(Numbers::whole(cell.as_bytes()), Some(6001.0), "{cell}");
        }
        assert!(
            ["1.5", "6,01", "-3", "many", "inf", "####"]
                .iter()
                .all(|cell| Numbers::whole(cell.as_bytes()).is_none())
        );
    }
}
