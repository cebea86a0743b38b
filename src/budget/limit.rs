//! One limit, and how people spell it.

use std::fmt;

use super::BudgetError;

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    pub column: String,
    /// 100 for the maximum.
    pub percent: f64,
    pub most: f64,
}

/// `Frame ms`, `frame-ms` and `Frame (ms)` are all `frame_ms`.
pub fn column_name(text: &str) -> String {
    let words = text.split(|each: char| !each.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_").to_lowercase()
}

impl Limit {
    /// `name` is a column, with any `max` or `p95` before or after it, parted by a dot or a colon.
    #[cfg(feature = "toml")]
    pub fn parse(name: &str, most: &str) -> Result<Self, BudgetError> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (mut columns, mut percents) = (Vec::new(), Vec::<String>::new());
        for part in name.split(['.', ':']).map(column_name) {
            match (part.strip_prefix('p').filter(|rest| is_number(rest)), percents.last_mut()) {
                (Some(percent), _) => percents.push(percent.into()),
                (_, Some(whole)) if is_number(&part) => *whole += &format!(".{part}"),
                _ if part == "max" => {}
                _ => columns.push(part),
            }
        }
        let percent = percents.first().map_or(Ok(100.0), |percent| percent.parse());
        let ([column], Ok(percent), ..2) = (&columns[..], percent, percents.len()) else {
            return Err(BudgetError::invalid(format!(
                "{name} is not a column with max or a percentile, such as draws or frame_ms.p95"
            )));
        };
        let most = most.trim().parse().map_err(|_| {
            BudgetError::invalid(format!(
                "the limit on {name} is {most}, which is not a number such as 1000 or 16.7"
            ))
        })?;
        Ok(Self { column: column.clone(), percent, most })
    }

    pub(super) fn validate(&self) -> Result<(), BudgetError> {
        let is_valid =
            self.percent > 0.0 && self.percent <= 100.0 && (0.0..f64::INFINITY).contains(&self.most);
        if is_valid {
            return Ok(());
        }
        Err(BudgetError::invalid(format!(
            "{self}: a limit must be 0 or more, and a percentile above 0 and at most 100"
        )))
    }
}

/// Without its value.
impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.percent {
            100.0 => write!(formatter, "max of {}", self.column),
            percent => write!(formatter, "p{percent} of {}", self.column),
        }
    }
}
