//! Text that comes from the program or from a trace, and figures with their units.

use std::fmt;

const MAX_NAME_CHARACTERS: usize = 200;

/// Whether a character can steer a terminal, break a line or reorder the text around it.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Short, on one line, and unable to steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARACTERS).map(|each| if is_unprintable(each) { ' ' } else { each }).collect()
}

/// Displays to about three significant figures.
#[derive(Clone, Copy)]
pub struct Milliseconds(pub f64);

impl Milliseconds {
    pub fn decimals(self) -> usize {
        match self.0.abs() {
            100.0.. => 0,
            10.0.. => 1,
            0.1.. | 0.0 => 2,
            _ => 3,
        }
    }
}

impl fmt::Display for Milliseconds {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{:.*} ms", self.decimals(), self.0)
    }
}

/// An error's message with its sources', leaving out those that it has spelt out itself.
#[cfg(feature = "cli")]
pub fn with_causes(error: &anyhow::Error) -> String {
    let mut text = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// Displays with a unit that suits its size.
#[cfg(feature = "cli")]
#[derive(Clone, Copy)]
pub struct Bytes(pub u64);

#[cfg(feature = "cli")]
impl fmt::Display for Bytes {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0..0x400 => write!(formatter, "{} bytes", self.0),
            0x400..0x10_0000 => write!(formatter, "{} KiB", (self.0 + 512) >> 10),
            _ => write!(formatter, "{:.1} MiB", self.0 as f64 / f64::from(1 << 20)),
        }
    }
}

/// Displays with a comma between each three digits.
#[derive(Clone, Copy)]
pub struct Grouped(pub u64);

impl fmt::Display for Grouped {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0..1000 => write!(formatter, "{}", self.0),
            _ => write!(formatter, "{},{:03}", Self(self.0 / 1000), self.0 % 1000),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_changes_of_direction_become_spaces() {
        assert_eq!(printable("a\x1b\u{9b}\u{202e}\u{2066}\né"), "a     é");
    }
}
