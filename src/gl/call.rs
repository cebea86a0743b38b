//! A call that the program is making, and the memory that a call's pointers lead to.

use super::{Args, Command, Length, ObjectKind};

/// What a call's pointers point to: the program's own memory, or what a trace kept of it.
pub trait Memory {
    /// The first `length` bytes behind argument `at`, unless it is null or they are not known.
    ///
    /// # Safety
    /// The command must read at least that many bytes there.
    unsafe fn bytes(&self, at: usize, length: usize) -> Option<&[u8]>;
}

/// What a trace kept for each argument.
#[cfg(feature = "cli")]
pub struct Recorded<'a>(pub &'a [Option<&'a [u8]>]);

#[cfg(feature = "cli")]
impl Memory for Recorded<'_> {
    unsafe fn bytes(&self, at: usize, length: usize) -> Option<&[u8]> {
        (*self.0.get(at)?)?.get(..length)
    }
}

/// Having one means that the program is inside this call on this thread, so the memory that it reads is there.
#[derive(Clone, Copy)]
pub struct LiveCall<'a> {
    command: Command,
    args: Args<'a>,
}

impl<'a> LiveCall<'a> {
    /// # Safety
    /// For as long as it lives, making this call on this thread must be sound in GL's terms.
    #[inline(always)]
    pub unsafe fn new(command: Command, words: &'a [u64]) -> Self {
        Self { command, args: Args(words) }
    }

    #[inline(always)]
    pub fn command(self) -> Command {
        self.command
    }

    #[inline(always)]
    pub fn args(self) -> Args<'a> {
        self.args
    }

    /// Visits each object that it names.
    pub fn for_each_object(self, mut visit: impl FnMut(ObjectKind, u32)) {
        for (at, parameter) in self.command.parameters().iter().enumerate() {
            match (parameter.object, parameter.length) {
                _ if parameter.written => {}
                (Some(kind), None) => visit(kind, self.args.uint(at)),
                (Some(kind), Some(Length::Times(count, 1))) => {
                    // SAFETY: the registry gives this array that length.
                    for name in unsafe { self.args.array(at, self.args.int(count.into())) } {
                        visit(kind, name);
                    }
                }
                _ => {}
            }
        }
    }
}

impl Memory for LiveCall<'_> {
    #[inline(always)]
    unsafe fn bytes(&self, at: usize, length: usize) -> Option<&[u8]> {
        // SAFETY: the call is live, and the caller vouches for the length.
        unsafe { self.args.bytes(at, length) }
    }
}
