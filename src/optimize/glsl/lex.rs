//! Splits GLSL into words, punctuation and preprocessor lines.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    pub text: &'a str,
    pub span: Range<usize>,
}

impl Token<'_> {
    pub fn is_name(&self) -> bool {
        self.text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
    }
}

#[derive(Debug)]
pub enum Item<'a> {
    Code(Token<'a>),
    /// The tokens after the `#`.
    Directive(Vec<Token<'a>>),
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Gives `None` for text that drivers may read in different ways, such as a line continuation inside a word.
pub fn lex(source: &str) -> Option<Vec<Item<'_>>> {
    let bytes = source.as_bytes();
    let mut items = Vec::new();
    let mut directive: Option<Vec<Token>> = None;
    let mut at = 0;
    while at < bytes.len() {
        let rest = &source[at..];
        let length = match bytes[at] {
            b'\n' | b'\r' => {
                if let Some(tokens) = directive.take() {
                    items.push(Item::Directive(tokens));
                }
                1
            }
            byte if byte.is_ascii_whitespace() => 1,
            b'/' if rest.starts_with("//") => {
                let comment = rest.split(['\n', '\r']).next()?;
                if comment.ends_with('\\') {
                    return None;
                }
                comment.len()
            }
            b'/' if rest.starts_with("/*") => rest[2..].find("*/")? + 4,
            b'\\' if directive.is_some() => {
                let length = ["\\\r\n", "\\\n"].iter().find(|ending| rest.starts_with(**ending))?.len();
                let splits_word =
                    is_word(bytes[at - 1]) && bytes.get(at + length).copied().is_some_and(is_word);
                if splits_word {
                    return None;
                }
                length
            }
            b'#' if directive.is_none() => {
                directive = Some(Vec::new());
                1
            }
            // A second `#` pastes tokens, which could spell any name.
            byte if byte == b'#' || byte == b'\\' || !byte.is_ascii() => return None,
            byte => {
                let length =
                    if is_word(byte) { rest.bytes().take_while(|&byte| is_word(byte)).count() } else { 1 };
                let token = Token { text: &rest[..length], span: at..at + length };
                match &mut directive {
                    Some(tokens) => tokens.push(token),
                    None => items.push(Item::Code(token)),
                }
                length
            }
        };
        at += length;
    }
    if let Some(tokens) = directive {
        items.push(Item::Directive(tokens));
    }
    Some(items)
}
