//! The running counts of the frame in progress.

use super::{Backend, Phase, Pipeline};
use crate::gl::enums::*;
use crate::gl::{BufferOp, CallCounts, Category, Command, Effect, ImageArguments, LiveCall, Row, Type};
use crate::state::Work;
use crate::stats::Counts;

/// An image for one of these only asks whether it would fit.
const PROXY_TARGETS: [u32; 8] = [
    PROXY_TEXTURE_1D,
    PROXY_TEXTURE_2D,
    PROXY_TEXTURE_3D,
    PROXY_TEXTURE_1D_ARRAY,
    PROXY_TEXTURE_2D_ARRAY,
    PROXY_TEXTURE_RECTANGLE,
    PROXY_TEXTURE_CUBE_MAP,
    PROXY_TEXTURE_CUBE_MAP_ARRAY,
];

impl Counts {
    fn add(&mut self, category: Category, calls: u64) {
        self.calls += calls;
        *match category {
            Category::Draw => &mut self.draws,
            Category::Clear => &mut self.clears,
            Category::TextureBind => &mut self.texture_binds,
            Category::BufferBind => &mut self.buffer_binds,
            Category::ProgramBind => &mut self.program_binds,
            Category::OtherBind => &mut self.other_binds,
            Category::Uniform => &mut self.uniform_uploads,
            Category::State => &mut self.state_changes,
            Category::Sync => &mut self.syncs,
            Category::Query => &mut self.queries,
            Category::Upload | Category::Other => return,
        } += calls;
    }
}

#[derive(Clone, Copy, Default)]
pub struct Uploads {
    pub calls: u64,
    pub bytes: u64,
}

impl Uploads {
    pub fn add(&mut self, bytes: u64) {
        (self.calls, self.bytes) = (self.calls + 1, self.bytes.saturating_add(bytes));
    }
}

#[derive(Default)]
pub struct Tally {
    pub asked: CallCounts,
    /// Calls that did not reach the driver as they were made.
    pub withheld: CallCounts,
    /// Calls to functions that the command table does not have.
    pub unregistered_calls: u64,
    /// Every repeat so far. It is never cleared, so a call is a repeat exactly if it moves this on.
    pub repeats: u64,
    cleared_repeats: u64,
    pub withheld_repeats: u64,
    pub work: Work,
    /// Draws that display lists made, less those that were only compiled into one.
    pub listed_draws: i64,
    pub uploads: Uploads,
    /// Its bytes include those of the client arrays of merged draws.
    pub withheld_uploads: Uploads,
    /// Mappings for reading, which wait for the GPU.
    pub readbacks: u64,
}

impl Tally {
    pub fn has_drawn(&self) -> bool {
        self.listed_draws > 0 || self.asked.iter().any(|(command, _)| command.category() == Category::Draw)
    }

    /// What the program asked for, and what the driver received given the proxy's `own` calls.
    pub fn counts(&self, own: &CallCounts, (own_uploads, own_upload_bytes): (u64, u64)) -> (Counts, Counts) {
        let mut asked = Counts {
            calls: self.unregistered_calls,
            primitives: self.work.primitives,
            unsized_draws: self.work.unsized_draws,
            uploads: self.uploads.calls,
            upload_bytes: self.uploads.bytes.saturating_add(self.work.bytes),
            syncs: self.readbacks,
            redundant_calls: self.repeats - self.cleared_repeats,
            ..Counts::default()
        };
        let mut sent = Counts {
            uploads: asked.uploads - self.withheld_uploads.calls + own_uploads,
            upload_bytes: (asked.upload_bytes - self.withheld_uploads.bytes).saturating_add(own_upload_bytes),
            redundant_calls: asked.redundant_calls - self.withheld_repeats,
            ..asked
        };
        for (command, calls) in self.asked.iter() {
            asked.add(command.category(), calls);
            sent.add(command.category(), calls - self.withheld.get(command));
        }
        for (command, calls) in own.iter() {
            sent.add(command.category(), calls);
        }
        for counts in [&mut asked, &mut sent] {
            counts.draws = counts.draws.saturating_add_signed(self.listed_draws);
        }
        (asked, sent)
    }

    pub fn clear(&mut self) {
        self.asked.clear();
        self.withheld.clear();
        self.cleared_repeats = self.repeats;
        (self.unregistered_calls, self.withheld_repeats, self.listed_draws, self.readbacks) = (0, 0, 0, 0);
        (self.work, self.uploads, self.withheld_uploads) = Default::default();
    }

    /// A mapping for writing is an upload of its whole range, unless the program flushes the parts that it wrote, or
    /// keeps it, in which case what is read from it counts.
    pub fn add_mapping(&mut self, length: usize, access: u32) {
        if access & (MAP_WRITE_BIT | MAP_FLUSH_EXPLICIT_BIT | MAP_PERSISTENT_BIT) == MAP_WRITE_BIT {
            self.uploads.add(length as u64);
        }
        self.readbacks += u64::from(access & MAP_READ_BIT != 0);
    }
}

/// The bytes that a call hands to a buffer, if it hands any. Allocating without data is not an upload.
#[inline]
pub fn buffer_bytes(op: BufferOp, call: LiveCall) -> Option<u64> {
    let size = |at| call.args().get::<isize>(at).max(0) as u64;
    match op {
        BufferOp::Data | BufferOp::Storage if !call.args().pointer(2).is_null() => Some(size(1)),
        BufferOp::SubData | BufferOp::FlushRange => Some(size(2)),
        _ => None,
    }
}

impl Pipeline {
    /// Counts a call other than a draw that is about to be forwarded, with its bytes. Nothing may be pending.
    #[inline]
    pub(super) fn count(&mut self, call: LiveCall) {
        self.tally.asked.add(call.command());
        let uploaded = match call.command().effect() {
            Effect::Buffer(op, _) => buffer_bytes(op, call),
            Effect::Image(image) => self.image_bytes(image, call),
            _ => None,
        };
        if let Some(bytes) = uploaded {
            self.tally.uploads.add(bytes);
        }
        self.count_streamed_range(call);
    }

    /// Counts a call that a debug callback made from inside another. It makes no GL call.
    pub fn count_nested(&mut self, command: Command) {
        self.tally.asked.add(command);
    }

    fn is_streamed(&self, buffer: u32) -> bool {
        self.gl.state.reads_program_memory() && self.gl.state.share.objects().buffers.is_streamed(buffer)
    }

    /// Counts the part of a persistent mapping that a call hands to shaders, or copies.
    pub(super) fn count_streamed_range(&mut self, call: LiveCall) {
        let (args, state) = (call.args(), &self.gl.state);
        let source = match call.command().core() {
            Command::BindBufferRange => Some(args.uint(2)),
            Command::CopyNamedBufferSubData => Some(args.uint(0)),
            Command::CopyBufferSubData => {
                state.buffer_slot(args.uint(0)).map(|slot| state[slot].value.first())
            }
            _ => None,
        };
        if source.is_some_and(|buffer| self.is_streamed(buffer)) {
            self.tally.work += Work { bytes: args.get::<isize>(4).max(0) as u64, ..Work::default() };
        }
    }

    /// Pixels that come from a buffer were counted when that was filled, unless it is mapped persistently.
    fn image_bytes(&mut self, image: ImageArguments, call: LiveCall) -> Option<u64> {
        let takes_target = call.command().parameters()[0].kind == Type::Enum;
        if takes_target && PROXY_TARGETS.contains(&call.args().uint(0)) {
            return None;
        }
        let Backend { state, driver, .. } = &mut self.gl;
        let can_ask = self.phase == Phase::Tracking && !state.immediate.is_inside_primitive();
        let buffer = if can_ask { state.learn(driver, Row::UNPACK_BUFFER.slot()) } else { None };
        match buffer.map_or(0, |buffer| buffer.first()) {
            0 if call.args().pointer(image.data()).is_null() => None,
            buffer if buffer == 0 || self.is_streamed(buffer) => Some(image.bytes(call.args())),
            _ => Some(0),
        }
    }
}
