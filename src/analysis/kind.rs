//! The kinds of finding, with what each costs and what to do about it.

use serde::{Deserialize, Serialize};

use crate::stats::BreakReason;

macro_rules! kinds {
    ($($name:ident, $weight:literal, $title:literal, $advice:literal;)*) => {
        /// What is wasteful. The kinds up to `Target` say why one draw could not be part of the draw before it,
        /// from the easiest to remove to the hardest.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        #[non_exhaustive]
        pub enum FindingKind {
            $(#[doc = concat!($title, ".")] $name,)*
        }

        impl FindingKind {
            pub(super) const ALL: &[Self] = &[$(Self::$name),*];

            /// The title, the advice, and the cost of one, in simple calls, beside any draw that it would save.
            pub(super) fn describe(self) -> (&'static str, &'static str, f64) {
                match self {
                    $(Self::$name => ($title, $advice, $weight as f64),)*
                }
            }
        }
    };
}

kinds! {
    SameState, 0, "Draws follow one another with the same state",
        "Put their vertices in one list and draw it once.";
    Buffer, 1, "Vertex buffers change between draws",
        "Fill one buffer with all their vertices, in one layout, and draw it once.";
    Uniform, 1, "Uniforms change between draws",
        "Put these values in the vertices or in instance data, so that one draw covers them all.";
    Atlas, 1, "Small textures change between draws",
        "Pack these textures into one atlas.";
    Texture, 1, "Textures change between draws",
        "Sort the draws by texture where their order allows, or use an array texture.";
    Blend, 1, "Blending changes between draws",
        "Group the draws by blend mode, or premultiply alpha so that one mode serves normal and additive sprites.";
    Viewport, 1, "The viewport or scissor box changes between draws",
        "Group the draws by clip rectangle, and give none to those that lie wholly inside theirs.";
    State, 1, "Other drawing state changes between draws",
        "Group the draws that share this state.";
    Program, 1, "The program changes between draws",
        "Sort the draws by program where their order allows, or let one program do both jobs.";
    Interruption, 0, "Other work comes between draws",
        "Do this work before the frame's first draw or after its last.";
    Target, 0, "The framebuffer changes or is cleared between draws",
        "Finish all the drawing into one framebuffer before going on to the next.";
    Repeat, 1, "Calls repeat the current value",
        "Set these once, or skip the call when the value is unchanged.";
    Overwritten, 1, "Values are overwritten before anything uses them",
        "Leave out these calls, such as an unbind just before the next bind.";
    Wait, 1000, "The program waits for the GPU",
        "Remove the wait, or wait on a fence from two frames earlier, so that the CPU and the GPU work at once.";
    Flush, 50, "The program flushes inside a frame",
        "Remove glFlush, and let the end of the frame flush.";
    Readback, 1000, "Pixels or buffers are read back",
        "Read into a pixel buffer and map it two frames later, or keep a copy on the CPU.";
    ErrorCheck, 2, "Errors are checked inside a frame",
        "Check once a frame, or only in debug builds, as each check can wait for the driver's thread.";
    Lookup, 4, "Locations are looked up inside a frame",
        "Look each location up once, after linking, and keep it.";
    Query, 3, "State is queried inside a frame",
        "Remember what was set instead of asking the driver.";
    Compile, 10000, "Shaders are compiled or linked inside a frame",
        "Compile and link every program while loading.";
    Rewrite, 10, "A buffer is rewritten after it was drawn from",
        "Upload a frame's data once and draw from offsets, as a rewrite makes the driver wait or allocate.";
    TinyUploads, 3, "Many uploads are under 1 KiB",
        "Gather them on the CPU and upload once.";
    TinyDraws, 1, "Many draws have under 100 vertices",
        "Remove what changes between them, as the other findings say, and draw them together.";
    Churn, 100, "Objects are made and deleted inside frames",
        "Keep them and refill them.";
    Leak, 200, "Objects pile up frame after frame",
        "Delete them once they are no longer needed, or reuse them.";
    Upload, 0, "Large uploads are made inside a frame",
        "Upload while loading, send only the part that has changed, or spread it over several frames.";
    Shader, 0, "Fragment shaders are costly",
        "Do less for each pixel: sample fewer textures, move work to the vertex shader, or draw at a lower resolution.";
    Layers, 0, "Blended layers cover the screen",
        "Combine them in one shader, leave out their transparent parts, or draw them into a smaller target.";
    Overdraw, 0, "Pixels are drawn many times over",
        "Draw opaque surfaces from the front with the depth test on, and make blended ones fewer or smaller.";
    Mipmaps, 0, "Large textures are drawn small with no mipmaps",
        "Give them mipmaps and a filter that uses them, or make them smaller.";
    Vertices, 0, "Vertices are costly",
        "Cull what is out of sight, use simpler meshes at a distance, or do less in the vertex shader.";
    LoadStore, 0, "A tiled GPU loads or stores targets for nothing",
        "Draw each target once, start it with glClear or glInvalidateFramebuffer, and invalidate its depth at the end.";
}

impl FindingKind {
    /// Whether it is found by replaying one frame, and not from the calls.
    pub(super) fn is_of_drawing(self) -> bool {
        self >= Self::Shader
    }

    /// The finding for a cause of a batch break. The tables of state and of commands give those causes, to the
    /// optimiser too.
    pub(super) fn of(reason: BreakReason) -> Self {
        match reason {
            BreakReason::Layout => Self::Buffer,
            BreakReason::Uniform => Self::Uniform,
            BreakReason::Texture => Self::Texture,
            BreakReason::Blend => Self::Blend,
            BreakReason::Viewport => Self::Viewport,
            BreakReason::Program => Self::Program,
            BreakReason::Framebuffer => Self::Target,
            BreakReason::Call => Self::Interruption,
            _ => Self::State,
        }
    }
}
