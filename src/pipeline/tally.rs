//! The running counts of the frame in progress.

use super::Pipeline;
use crate::gl::enums::*;
use crate::gl::primitive_count;
use crate::gl::{Args, BufferOp, BufferRef, CallCounts, Category, Command, DrawForm, Effect, ImageArguments};
use crate::state::Modes;
use crate::stats::Counts;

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

/// What draws amount to.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub primitives: u64,
    pub unsized_draws: u64,
}

impl Work {
    /// # Safety
    /// `args` must be those of a draw of this form.
    #[inline(always)]
    pub unsafe fn add_draw(&mut self, form: DrawForm, args: Args, modes: &Modes) {
        let primitives = |vertices| primitive_count(args.uint(0), vertices, modes.patch_vertices);
        let (primitives, indexed) = match form {
            DrawForm::Arrays => (primitives(args.int(2)), false),
            DrawForm::Elements => (primitives(args.int(1)), true),
            DrawForm::RangeElements => (primitives(args.int(3)), true),
            DrawForm::Extended { count, instances, indexed } => {
                let instances = instances.map_or(1, |at| args.int(at.into()).max(0));
                (primitives(args.int(count.into())) * instances as u64, indexed)
            }
            DrawForm::Multi { counts, draws, indexed } => {
                // SAFETY: there is a count for each draw.
                (unsafe { args.array(counts.into(), args.int(draws.into())) }.map(primitives).sum(), indexed)
            }
            DrawForm::Rectangle => (1, false),
            DrawForm::Indirect => return self.unsized_draws += 1,
        };
        // How many strips there are depends on the restart markers among the indices.
        if indexed && modes.may_restart() && !matches!(args.uint(0), POINTS | LINES | TRIANGLES) {
            self.unsized_draws += 1;
        } else {
            self.primitives = self.primitives.saturating_add(primitives);
        }
    }

    pub fn add(&mut self, other: Self) {
        self.primitives = self.primitives.saturating_add(other.primitives);
        self.unsized_draws += other.unsized_draws;
    }
}

#[derive(Default)]
pub struct Tally {
    pub asked: CallCounts,
    /// Calls that did not reach the driver as they were made.
    pub withheld: CallCounts,
    /// Calls to functions that the command table does not have.
    pub unregistered_calls: u64,
    pub redundant: u64,
    pub redundant_withheld: u64,
    pub work: Work,
    /// Draws that display lists made, less those that were only compiled into one.
    pub listed_draws: i64,
    pub uploads: u64,
    pub upload_bytes: u64,
    /// How many, and their bytes.
    pub uploads_withheld: (u64, u64),
}

impl Tally {
    pub fn has_drawn(&self) -> bool {
        self.listed_draws > 0 || self.asked.iter().any(|(command, _)| command.category() == Category::Draw)
    }

    /// What the program asked for, and what the driver received given the proxy's `own` calls.
    pub fn counts(&self, own: &CallCounts, own_upload_bytes: u64) -> (Counts, Counts) {
        let mut asked = Counts {
            calls: self.unregistered_calls,
            primitives: self.work.primitives,
            unsized_draws: self.work.unsized_draws,
            uploads: self.uploads,
            upload_bytes: self.upload_bytes,
            redundant_calls: self.redundant,
            ..Counts::default()
        };
        let mut sent = Counts {
            uploads: self.uploads - self.uploads_withheld.0
                + own.get(Command::BufferData)
                + own.get(Command::BufferSubData),
            upload_bytes: (self.upload_bytes - self.uploads_withheld.1).saturating_add(own_upload_bytes),
            redundant_calls: self.redundant - self.redundant_withheld,
            ..asked
        };
        for (command, calls) in self.asked.iter() {
            asked.add(command.category(), calls);
            sent.add(command.category(), calls - self.withheld.get(command));
        }
        own.iter().for_each(|(command, calls)| sent.add(command.category(), calls));
        for counts in [&mut asked, &mut sent] {
            counts.draws = counts.draws.saturating_add_signed(self.listed_draws);
        }
        (asked, sent)
    }

    pub fn clear(&mut self) {
        self.asked.clear();
        self.withheld.clear();
        (self.uploads_withheld, self.unregistered_calls) = ((0, 0), 0);
        (self.redundant, self.redundant_withheld, self.listed_draws) = (0, 0, 0);
        (self.work, self.uploads, self.upload_bytes) = (Work::default(), 0, 0);
    }
}

impl Pipeline {
    /// Counts a call that is about to be forwarded, with its primitives or its bytes.
    ///
    /// # Safety
    /// `args` must be those of a call to `command`, and the context must be current.
    #[inline]
    pub(super) unsafe fn count(&mut self, command: Command, args: Args) {
        self.tally.asked.add(command);
        // SAFETY: passed on to the caller.
        let uploaded = unsafe {
            match command.effect() {
                Effect::Draw(form) => return self.tally.work.add_draw(form, args, &self.state.modes),
                Effect::Buffer(op, which) => self.buffer_bytes(op, which, args),
                Effect::Image(image) => self.image_bytes(image, args),
                _ => None,
            }
        };
        if let Some(bytes) = uploaded {
            self.tally.uploads += 1;
            self.tally.upload_bytes = self.tally.upload_bytes.saturating_add(bytes);
        }
    }

    /// Counts an upload that only the buffer's copy has taken.
    ///
    /// # Safety
    /// As for [`Self::count`].
    #[inline]
    pub(super) unsafe fn count_withheld_upload(&mut self, command: Command, args: Args) {
        let before = (self.tally.uploads, self.tally.upload_bytes);
        // SAFETY: passed on to the caller.
        unsafe { self.count(command, args) };
        self.tally.withheld.add(command);
        self.tally.uploads_withheld.0 += self.tally.uploads - before.0;
        self.tally.uploads_withheld.1 += self.tally.upload_bytes - before.1;
    }

    /// Counts a call that a debug callback made from inside another.
    pub fn count_nested(&mut self, command: Command) {
        self.tally.asked.add(command);
    }

    /// Allocating without data is not an upload. A mapping for writing is one, of its whole range,
    /// unless the program flushes the parts that it wrote.
    #[inline]
    unsafe fn buffer_bytes(&mut self, op: BufferOp, which: BufferRef, args: Args) -> Option<u64> {
        let size = |at| args.get::<isize>(at).max(0) as u64;
        match op {
            BufferOp::Data | BufferOp::Storage => (!args.pointer(2).is_null()).then(|| size(1)),
            BufferOp::SubData | BufferOp::FlushRange => Some(size(2)),
            BufferOp::MapRange => {
                (args.uint(3) & (MAP_WRITE_BIT | MAP_FLUSH_EXPLICIT_BIT) == MAP_WRITE_BIT).then(|| size(2))
            }
            BufferOp::Map if args.uint(1) != READ_ONLY => {
                let target = args.uint(0);
                // SAFETY: the size is asked for only where a buffer is bound to a valid target.
                unsafe {
                    let is_bound = matches!(which, BufferRef::Bound(_))
                        && self.can_ask_driver()
                        && self
                            .state
                            .learn_bound_buffer(&mut self.driver, target)
                            .is_some_and(|name| name != 0);
                    let size = is_bound.then(|| {
                        self.driver.read::<u32>(|gl, to| gl.GetBufferParameteriv(target, BUFFER_SIZE, to))
                    });
                    Some(size.unwrap_or(0).into())
                }
            }
            _ => None,
        }
    }

    unsafe fn image_bytes(&mut self, image: ImageArguments, args: Args) -> Option<u64> {
        let data = match image {
            ImageArguments::Compressed { size } => size + 1,
            ImageArguments::Plain { pixels, .. } => pixels,
        };
        let has_data = !args.pointer(data.into()).is_null()
            || self.can_ask_driver()
                // SAFETY: passed on to the caller; nothing is held.
                && unsafe { self.state.learn_bound_buffer(&mut self.driver, PIXEL_UNPACK_BUFFER) }.is_some_and(|name| name != 0);
        has_data.then(|| image.bytes(args))
    }
}
