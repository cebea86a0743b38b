//! Why draws were not merged, summed over frames.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

const SHOWN: usize = 5;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Unmerged {
    frames: u64,
    /// The draws for each cause.
    causes: BTreeMap<String, u64>,
}

impl Unmerged {
    pub fn add_frame<'a>(&mut self, causes: impl IntoIterator<Item = (&'a str, u64)>) {
        self.frames += 1;
        for (cause, draws) in causes {
            match self.causes.get_mut(cause) {
                Some(sum) => *sum += draws,
                None => _ = self.causes.insert(cause.to_owned(), draws),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.causes.is_empty()
    }
}

/// A heading, then a line for each of the commonest causes.
impl fmt::Display for Unmerged {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut causes: Vec<_> = self.causes.iter().map(|(cause, &draws)| (cause.as_str(), draws)).collect();
        causes.sort_by_key(|&(_, draws)| std::cmp::Reverse(draws));
        let rest = causes.split_off(causes.len().min(SHOWN));
        if !rest.is_empty() {
            causes.push(("of other causes", rest.iter().map(|(_, draws)| draws).sum()));
        }
        formatter.write_str("draws a frame that were not merged:")?;
        for (cause, draws) in causes {
            write!(
                formatter,
                "\n  {:7.1} because {}",
                draws as f64 / self.frames as f64,
                super::printable(cause)
            )?;
        }
        Ok(())
    }
}
