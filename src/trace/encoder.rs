//! Turns calls and events into the records that [`format`](super::format) describes. It needs no driver.

use super::Signature;
use super::format::*;
use crate::gl::{COMMAND_COUNT, Command, Type};

pub struct Encoder {
    /// Whole records, which the writer takes from here.
    pub bytes: Vec<u8>,
    described: Vec<bool>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self { bytes: Vec::new(), described: vec![false; COMMAND_COUNT] }
    }
}

impl Encoder {
    /// Puts a function's signature in the trace, unless it is there.
    pub fn describe(&mut self, command: Command) {
        if !std::mem::replace(&mut self.described[command.index()], true) {
            let signature = serde_json::to_vec(&Signature::of(command)).expect("a signature is plain data");
            self.other(SIGNATURE, &[&(command.index() as u16).to_le_bytes(), &signature]);
        }
    }

    /// Starts a call to a function that has been described. Each argument must follow, and then any result.
    #[inline(always)]
    pub fn call(&mut self, command: Command, flags: u16) {
        self.value(Type::U16, command.index() as u64 | u64::from(flags));
    }

    #[inline(always)]
    pub fn value(&mut self, kind: Type, word: u64) {
        self.bytes.extend_from_slice(&word.to_le_bytes()[..kind.width()]);
    }

    /// A pointer whose memory is not recorded here.
    #[inline(always)]
    pub fn address(&mut self, word: u64) {
        self.bytes.push(if word == 0 { NULL } else { ADDRESS });
        if word != 0 {
            self.value(Type::Address, word);
        }
    }

    #[inline(always)]
    pub fn data(&mut self, bytes: &[u8]) {
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        self.bytes.extend_from_slice(&[DATA, a, b, c, d]);
        self.bytes.extend_from_slice(bytes);
    }

    pub fn omitted(&mut self, length: usize) {
        self.bytes.push(OMITTED);
        self.value(Type::U64, length as u64);
    }

    /// A whole record that is not a call.
    #[inline]
    pub fn other(&mut self, tag: u16, parts: &[&[u8]]) {
        push_other(&mut self.bytes, tag, parts);
    }
}
