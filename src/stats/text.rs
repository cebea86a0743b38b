//! Text that comes from the program or from a trace.

const MAX_NAME_CHARACTERS: usize = 200;

/// Short, on one line, and unable to steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARACTERS).map(|each| if each.is_control() { ' ' } else { each }).collect()
}
