//! Turns calls and events into the records that [`format`](super::format) describes. It needs no driver.

use super::Signature;
use super::format::*;
use super::records::{Output, Records};
use crate::gl::{COMMAND_COUNT, Command, Type};

pub struct Encoder<O = Records> {
    pub output: O,
    described: Vec<bool>,
}

impl<O: Output> Encoder<O> {
    pub fn new(output: O) -> Self {
        Self { output, described: vec![false; COMMAND_COUNT] }
    }

    /// Puts a function's signature in the trace, unless it is there.
    pub fn describe(&mut self, command: Command) {
        if !std::mem::replace(&mut self.described[command.index()], true) {
            let signature = serde_json::to_vec(&Signature::of(command)).expect("a signature is plain data");
            self.other(SIGNATURE, &[&(command.index() as u16).to_le_bytes(), &signature]);
        }
    }

    /// Starts a call to a function that has been described. Each argument must follow, then any result, and then
    /// [`Self::end_call`].
    #[inline(always)]
    pub fn call(&mut self, command: Command, flags: u16) {
        self.value(Type::U16, command.index() as u64 | u64::from(flags));
    }

    #[inline(always)]
    pub fn end_call(&mut self) {
        self.output.end_record();
    }

    #[inline(always)]
    pub fn value(&mut self, kind: Type, word: u64) {
        self.output.put(&word.to_le_bytes()[..kind.width()]);
    }

    /// A pointer whose memory is not recorded here.
    #[inline(always)]
    pub fn address(&mut self, word: u64) {
        self.output.put(&[if word == 0 { NULL } else { ADDRESS }]);
        if word != 0 {
            self.value(Type::Address, word);
        }
    }

    #[inline(always)]
    pub fn data(&mut self, bytes: &[u8]) {
        let [a, b, c, d] = (bytes.len() as u32).to_le_bytes();
        self.output.put(&[DATA, a, b, c, d]);
        self.output.put(bytes);
    }

    pub fn omitted(&mut self, length: usize) {
        self.output.put(&[OMITTED]);
        self.value(Type::U64, length as u64);
    }

    /// A whole record that is not a call.
    #[inline]
    pub fn other(&mut self, tag: u16, parts: &[&[u8]]) {
        push_other(&mut self.output, tag, parts);
    }
}
