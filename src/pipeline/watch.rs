//! Feeds the analysis from a running program.

use std::sync::atomic::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use super::Pipeline;
use crate::analysis::{Analysis, Role, Roles, Seen};
use crate::gl::enums::*;
use crate::gl::{Args, Command, Effect, Entry, Length};
use crate::lock;
use crate::state::{Mailbox, Slot, TRACKED_ATTRIBUTES, TRACKED_UNITS};
use crate::stats::printable;

/// Longer than any label that a driver need accept. A call that claims more may have no such memory.
const MAX_TEXT_BYTES: i32 = 4096;

/// An analysis in progress.
pub struct Watch {
    analysis: Analysis,
    roles: Roles,
    frames_left: u32,
    #[cfg(feature = "trace")]
    sampler: Option<super::sites::Sampler>,
    #[cfg(feature = "trace")]
    stacks: rustc_hash::FxHashMap<crate::analysis::SiteId, super::sites::Stack>,
}

/// The clock of traces and analyses.
pub(super) fn nanoseconds() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64
}

/// The names or the text that a call's last pointer has, as the driver has just read them.
unsafe fn names_or_text(role: Role, command: Command, args: Args<'_>) -> &[u8] {
    let last = args.0.len().wrapping_sub(1);
    let length = match (role, command.parameters().last().and_then(|parameter| parameter.length)) {
        (Role::Deletes(_), Some(_)) => Some(args.int(0).max(0) as usize * 4),
        (Role::Label | Role::PushGroup, Some(Length::Marker(_))) if args.int(last - 1) == 0 => None,
        (Role::Label | Role::PushGroup, _) if args.int(last - 1) > MAX_TEXT_BYTES => return &[],
        (Role::Label | Role::PushGroup, _) => usize::try_from(args.int(last - 1)).ok(),
        (Role::Lookup, _) => None,
        _ => return &[],
    };
    // SAFETY: the caller vouches for the call.
    unsafe {
        match length {
            _ if args.pointer(last).is_null() => &[],
            Some(length) => args.bytes(last, length).unwrap_or_default(),
            None => std::ffi::CStr::from_ptr(args.pointer(last).cast()).to_bytes(),
        }
    }
}

impl Pipeline {
    /// Takes any call, for whichever of a recording and an analysis wants it.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[inline]
    pub unsafe fn take_call(&mut self, command: Command, entry: Entry, args: Args) -> u64 {
        // SAFETY: passed on to the caller.
        unsafe {
            if let Some(watch) = self.watch.take() {
                return self.call_watched(watch, command, entry, args);
            }
            #[cfg(feature = "trace")]
            if self.is_recording() {
                return self.call_recorded(command, entry, args);
            }
            self.call(command, entry, args)
        }
    }

    #[inline(never)]
    unsafe fn call_watched(
        &mut self,
        mut watch: Box<Watch>,
        command: Command,
        entry: Entry,
        args: Args,
    ) -> u64 {
        let (role, repeats, mut scratch) = (watch.roles.of(command), self.tally.redundant, [0; 16]);
        let started = role.may_stall().then(nanoseconds);
        // SAFETY: passed on to the caller.
        let result = unsafe { self.take_call(command, entry, args) };
        let taken = started.map(|started| nanoseconds() - started);
        // SAFETY: passed on to the caller. A uniform is read only if the call is certain to have read it.
        let data = unsafe {
            match command.effect() {
                Effect::Uniform(setter) if setter.by_pointer => {
                    self.state.decode_uniform(setter, args, &mut scratch).map_or(&[][..], |write| write.bytes)
                }
                _ => names_or_text(role, command, args),
            }
        };
        if let Role::PushGroup | Role::PopGroup = role {
            watch.analysis.set_time(nanoseconds());
        }
        watch.analysis.observe(&Seen {
            result,
            redundant: self.tally.redundant != repeats,
            nanoseconds: taken,
            #[cfg(feature = "trace")]
            sample: (watch.sampler.as_mut()).and_then(|sampler| {
                sampler.take(command, args, |site, stack| _ = watch.stacks.insert(site, stack))
            }),
            ..Seen::new(command, args, data)
        });
        self.watch = Some(watch);
        result
    }

    /// Whether a call may tell what an object is called or how large it is. An analysis that starts later needs that.
    pub(super) fn describes_objects(command: Command) -> bool {
        use Command as C;
        matches!(command.effect(), Effect::Delete(_) | Effect::DeleteProgram)
            || matches!(command.core(), C::ObjectLabel | C::LabelObjectEXT | C::DeleteShader)
            || matches!(
                command.core(),
                C::TexImage2D | C::CompressedTexImage2D | C::TexStorage2D | C::TextureStorage2D
            )
    }

    /// # Safety
    /// The call must just have been made.
    pub(super) unsafe fn add_to_catalog(&mut self, command: Command, args: Args) {
        let role = Role::of(command);
        // SAFETY: passed on to the caller.
        let call = Seen::new(command, args, unsafe { names_or_text(role, command, args) });
        lock(&self.state.share.group.catalog).follow(role, &call, |target| self.state.bound_texture(target));
    }

    /// Gives where to say that it has ended.
    pub fn begin_scope(&mut self, name: &str) -> Arc<Mailbox> {
        self.end_owed_scopes();
        self.open_scopes.extend([name.split('\0').next().unwrap_or_default(), "\0"]);
        self.mark_scope(Some(name));
        self.state.share.mailbox.clone()
    }

    pub fn end_owed_scopes(&mut self) {
        for _ in 0..self.state.share.mailbox.ended_scopes.swap(0, Ordering::Relaxed) {
            self.open_scopes.pop();
            self.open_scopes.truncate(self.open_scopes.rfind('\0').map_or(0, |at| at + 1));
            self.mark_scope(None);
        }
    }

    /// Something other than a GL call that the proxy knows may have used the state.
    pub(super) fn mark_unseen_use(&mut self) {
        #[cfg(feature = "trace")]
        self.recorder.iter_mut().for_each(|recorder| recorder.mark_unseen_use());
        self.watch.iter_mut().for_each(|watch| watch.analysis.tracker().use_all());
    }

    fn mark_scope(&mut self, begins: Option<&str>) {
        #[cfg(feature = "trace")]
        self.recorder.iter_mut().for_each(|recorder| recorder.mark_scope(begins));
        if let Some(watch) = &mut self.watch {
            watch.analysis.set_time(nanoseconds());
            match begins {
                Some(name) => watch.analysis.begin_scope(name),
                None => watch.analysis.end_scope(),
            }
        }
    }

    /// Gives whether the frame was analysed.
    pub(super) fn end_watched_frame(&mut self) -> bool {
        let Some(watch) = &mut self.watch else { return false };
        watch.analysis.set_time(nanoseconds());
        watch.analysis.end_frame();
        watch.frames_left -= 1;
        if let Some(watch) = self.watch.take_if(|watch| watch.frames_left == 0) {
            #[cfg(feature = "trace")]
            let stack_of =
                |site| watch.stacks.get(&site).map_or(Vec::new(), |stack| super::sites::source_lines(stack));
            #[cfg(not(feature = "trace"))]
            let stack_of = |_| Vec::new();
            let report = Arc::new(watch.analysis.finish(stack_of));
            lock(&self.exchange.history).report = Some(report);
        }
        true
    }

    /// Starts an analysis with the next frame, if one has been asked for.
    pub(super) fn start_wanted_watch(&mut self) {
        let wanted = || std::mem::take(&mut lock(&self.exchange.history).frames_to_analyze);
        let Some(frames_left) = self.watch.is_none().then(wanted).filter(|&frames| frames > 0) else {
            return;
        };
        self.watch = Some(Box::new(Watch {
            analysis: self.primed_analysis(),
            roles: Roles::default(),
            frames_left,
            #[cfg(feature = "trace")]
            sampler: lock(&self.exchange.controls).call_sites.then(Default::default),
            #[cfg(feature = "trace")]
            stacks: Default::default(),
        }));
    }

    /// An analysis that knows the names and the bindings that the model does.
    fn primed_analysis(&self) -> Analysis {
        let (mut analysis, state) = (Analysis::default(), &self.state);
        *analysis.catalog() = lock(&state.share.group.catalog).clone();
        for program in
            state.programs.names().filter_map(|name| state.programs.find(name)).map(|id| &state.programs[id])
        {
            let names =
                program.locations().map(|(location, name)| (location, printable(&name.to_string_lossy())));
            analysis.catalog().uniforms.insert(program.name, names.collect());
        }
        let known = |slot: Slot| state[slot].known().map(|value| u64::from(value.first()));
        let mut tell = |command, words: &[u64]| {
            analysis.observe(&Seen { synthetic: true, ..Seen::new(command, Args(words), &[]) })
        };
        let mut bind = |command, before: &[u64], name: Option<u64>| {
            name.inspect(|&name| tell(command, &[before, &[name]].concat()))
        };
        for (name, array) in state.vertex_array_blocks() {
            bind(Command::BindVertexArray, &[], Some(name.into()));
            bind(Command::BindBuffer, &[ELEMENT_ARRAY_BUFFER.into()], known(array.elements()));
            for index in (0..TRACKED_ATTRIBUTES).filter(|&index| known(array.enabled(index)) == Some(1)) {
                bind(Command::EnableVertexAttribArray, &[], Some(index.into()));
                let buffer = bind(Command::BindBuffer, &[ARRAY_BUFFER.into()], known(array.pointer(index)));
                bind(Command::VertexAttribPointer, &[index.into(), 0, 0, 0, 0], buffer);
            }
        }
        for unit in 0..TRACKED_UNITS {
            bind(Command::ActiveTexture, &[], Some((TEXTURE0 + unit).into()));
            bind(Command::BindTexture, &[TEXTURE_2D.into()], known(Slot::texture(unit, 0)));
        }
        bind(
            Command::ActiveTexture,
            &[],
            Some(u64::from(TEXTURE0) + known(Slot::ACTIVE_TEXTURE).unwrap_or(0)),
        );
        bind(Command::BindVertexArray, &[], known(Slot::VERTEX_ARRAY).or(Some(0)));
        bind(Command::BindBuffer, &[ARRAY_BUFFER.into()], known(Slot::ARRAY_BUFFER).or(Some(0)));
        bind(Command::UseProgram, &[], known(Slot::PROGRAM));
        analysis.lists().extend(self.legacy.draws_by_list());
        analysis.set_time(nanoseconds());
        self.open_scopes.split_terminator('\0').for_each(|name| analysis.begin_scope(name));
        analysis
    }
}
