//! What a command is for, as the role column of the command table gives it.

use crate::stats::BreakReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Sets state, a binding or a uniform.
    Sets,
    /// Draws, or begins a draw in immediate mode.
    Draw,
    Vertex,
    /// Makes, runs or deletes display lists, or ends a draw in immediate mode.
    List,
    /// Clears the framebuffer, or changes what is attached to it.
    NewPass,
    WritesBuffer,
    /// Uploads to a texture, or gives it storage.
    Image,
    Wait,
    Flush,
    Readback,
    ErrorCheck,
    Lookup,
    Query,
    Compile,
    Link,
    Creates,
    Deletes,
    Label,
    PushGroup,
    PopGroup,
    /// Anything else that must come between the draws on either side of it.
    Interrupts,
    Other,
}

impl Role {
    /// Whether a call may take long enough to be worth reading the clock for.
    pub fn may_stall(self) -> bool {
        matches!(self, Self::Wait | Self::Flush | Self::Readback | Self::Compile | Self::Link)
    }

    /// Why the draws on either side of such a call cannot be one. For a setter, its row says.
    pub fn break_reason(self) -> Option<BreakReason> {
        match self {
            Self::NewPass => Some(BreakReason::Framebuffer),
            Self::WritesBuffer
            | Self::Image
            | Self::Wait
            | Self::Flush
            | Self::Readback
            | Self::Interrupts => Some(BreakReason::Call),
            _ => None,
        }
    }
}
