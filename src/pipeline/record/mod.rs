//! Records the program's calls, with all the memory that they read.

mod arrays;
mod encode;
mod extent;
mod mappings;
#[cfg(feature = "cli")]
mod playback;
mod snapshot;
mod surface;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub use arrays::{ARRAY_COUNT, array_set_by};
use encode::Encoder;
#[cfg(feature = "cli")]
pub use extent::Extent;
pub use surface::Surface;

use super::sites::Sampler;
use super::watch::nanoseconds;
use super::{Controls, Effort, Phase, Pipeline, Route};
use crate::analysis::{Role, Roles, Sample};
use crate::gl::{Api, Args, Category, Command, DrawForm, Effect, Entry, Parameter, Setter};
use crate::lock;
use crate::state::{Slot, Value};
use crate::trace::format::*;
use crate::trace::{ContextInfo, Note, Session};

/// Records gather here before they go to the writer, which takes a lock.
const COMMIT_BYTES: usize = 256 << 10;

/// One context's part in a recording.
pub struct Recorder {
    session: Arc<Session>,
    context: u32,
    encoder: Encoder,
    mappings: Vec<mappings::Mapping>,
    noted_size: [u32; 2],
    roles: Roles,
    sampler: Option<Sampler>,
}

impl Recorder {
    fn commit(&mut self) {
        if !self.encoder.bytes.is_empty() {
            self.session.writer.append(self.context, &mut self.encoder.bytes);
        }
    }

    fn mark_time(&mut self) {
        push_other(&mut self.encoder.bytes, TIME, &[&nanoseconds().to_le_bytes()]);
    }

    pub(super) fn mark_unseen_use(&mut self) {
        push_other(&mut self.encoder.bytes, UNSEEN_USE, &[]);
    }

    pub(super) fn mark_scope(&mut self, begins: Option<&str>) {
        self.mark_time();
        let tag = if begins.is_some() { SCOPE_BEGIN } else { SCOPE_END };
        push_other(&mut self.encoder.bytes, tag, &[begins.unwrap_or_default().as_bytes()]);
        self.commit_if_full();
    }

    /// Records where and when the call that is about to be recorded was made, as far as that is wanted.
    fn annotate(&mut self, command: Command, args: Args, duration: Option<u64>) {
        if let Role::PushGroup | Role::PopGroup = self.roles.of(command) {
            self.mark_time();
        }
        if let Some(duration) = duration {
            push_other(&mut self.encoder.bytes, DURATION, &[&duration.to_le_bytes()]);
        }
        let keep = |site, stack: super::sites::Stack| {
            self.session.writer.call_site(site, Box::new(move || super::sites::source_lines(&stack)))
        };
        if let Some(Sample { site, weight }) =
            self.sampler.as_mut().and_then(|sampler| sampler.take(command, args, keep))
        {
            push_other(&mut self.encoder.bytes, CALL_SITE, &[&site.to_le_bytes(), &weight.to_le_bytes()]);
        }
    }

    fn commit_if_full(&mut self) {
        if self.encoder.bytes.len() >= COMMIT_BYTES {
            self.commit();
        }
    }
}

impl Pipeline {
    #[inline(always)]
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    /// The quick route, for a call that returns nothing and whose memory its arguments alone give the size of.
    ///
    /// # Safety
    /// As for [`Self::quick`].
    #[inline(always)]
    pub unsafe fn quick_recorded(
        &mut self,
        command: Command,
        effect: Effect,
        parameters: &[Parameter],
        args: Args,
    ) -> Route {
        let Some(recorder) = &self.recorder else { return Route::Slow };
        let is_plain = match effect {
            Effect::Set(Setter::VertexAttribPointer) => {
                self.state[Slot::ARRAY_BUFFER].known().is_some_and(|buffer| buffer.first() != 0)
            }
            Effect::Set(_) | Effect::TexParameter => true,
            Effect::Uniform(setter) => setter.is_one_plain_value(args) && args.int(0) != -1,
            Effect::Draw(form) => {
                recorder.mappings.is_empty() && self.draws_from_buffers_alone(form != DrawForm::Arrays)
            }
            _ => false,
        };
        let is_sampled =
            recorder.sampler.as_ref().is_some_and(|sampler| sampler.is_due(command, effect, args));
        if !is_plain || is_sampled || recorder.encoder.bytes.len() >= COMMIT_BYTES {
            return Route::Slow;
        }
        let repeats = self.tally.redundant;
        // SAFETY: passed on to the caller. A uniform that the quick route has taken was read by it too.
        unsafe {
            let route = self.quick(command, effect, args, Effort::SingleValues);
            if let Some(recorder) = self.recorder.as_mut().filter(|_| !matches!(route, Route::Slow)) {
                if let Some(sampler) = &mut recorder.sampler {
                    sampler.skip(command);
                }
                recorder.encoder.plain_call(
                    command,
                    if self.tally.redundant == repeats { 0 } else { REDUNDANT },
                    parameters,
                    args,
                );
            }
            route
        }
    }

    /// Takes any call, and records it once it has its result.
    ///
    /// # Safety
    /// As for [`Self::call`].
    pub unsafe fn call_recorded(&mut self, command: Command, entry: Entry, args: Args) -> u64 {
        let Some(mut recorder) = self.recorder.take() else { unreachable!("only called while recording") };
        let (effect, repeats) = (command.effect(), self.tally.redundant);
        // SAFETY: passed on to the caller.
        unsafe {
            self.record_mapped_writes(&mut recorder, command, args);
            self.record_client_arrays(&mut recorder, command, args);
            let started = recorder.roles.of(command).may_stall().then(nanoseconds);
            let result = self.call(command, entry, args);
            let duration = started.map(|started| nanoseconds() - started);
            let linked =
                matches!(effect, Effect::LinkProgram).then(|| self.linked_program(args.uint(0))).flatten();
            linked.into_iter().for_each(|id| self.pin_attributes(&mut recorder, id));
            recorder.annotate(command, args, duration);
            self.encode(
                &mut recorder,
                command,
                if self.tally.redundant == repeats { 0 } else { REDUNDANT },
                args,
                result,
            );
            linked.into_iter().for_each(|id| self.list_locations(&mut recorder, id));
            self.follow_mappings(&mut recorder, command, args, result);
            match effect {
                Effect::ProgramBinary => recorder.session.writer.gap("the source of programs that were loaded as binaries, which only the same driver can replay"),
                Effect::SharedStorage if command.core() != Command::TextureView => recorder.session.writer.gap("the contents of imported images"),
                _ => {}
            }
            // Another context may use at once whatever this one has made.
            let makes_objects =
                !matches!(effect, Effect::Draw(_) | Effect::Set(_) | Effect::Uniform(_) | Effect::Vertex);
            if makes_objects && !self.state.share.is_alone() || command.category() == Category::Sync {
                recorder.commit();
            }
            recorder.commit_if_full();
            self.recorder = Some(recorder);
            result
        }
    }

    /// Notes something that the trace will lack, if one is being recorded.
    pub(super) fn note_gap(&self, what: &str) {
        self.recorder.iter().for_each(|recorder| recorder.session.writer.gap(what));
    }

    pub fn commit_recording(&mut self) {
        self.recorder.iter_mut().for_each(|recorder| recorder.commit());
    }

    /// Starts or stops recording, as the session asks for this frame.
    ///
    /// # Safety
    /// The context must be current.
    pub(super) unsafe fn follow_session(&mut self, controls: &Controls, frame: u64, starts_frame: bool) {
        self.commit_recording();
        if let Some(recorder) = &mut self.recorder {
            recorder.sampler = controls.call_sites.then(|| recorder.sampler.take().unwrap_or_default());
        }
        let wanted = controls.recording.as_ref().filter(|session| session.wants(frame));
        self.recorder
            .take_if(|recorder| wanted.is_none_or(|session| !Arc::ptr_eq(session, &recorder.session)));
        let Some(session) =
            wanted.filter(|_| !self.is_recording() && self.is_probed() && !self.is_suspended())
        else {
            return;
        };
        if !starts_frame && !session.has_started() && frame > 0 {
            return;
        }
        let (context, share_group, is_first_of_group) = session.join(self.state.share.group.id, frame);
        let device = &self.state.device;
        session.writer.note(Note::Context(Box::new(ContextInfo {
            id: context,
            share_group,
            api: match device.api {
                Api::Es => "gles",
                Api::Core => "core",
                Api::Compatibility => "compat",
            }
            .into(),
            version: device.version,
            device: lock(&self.exchange.history).device.clone().unwrap_or_default(),
            extensions: device.extensions(),
            surface: self.surface.format,
        })));
        let encoder = Encoder::new(session.options.payloads);
        let mut recorder = Box::new(Recorder {
            session: session.clone(),
            context,
            encoder,
            mappings: Vec::new(),
            noted_size: [0; 2],
            roles: Roles::default(),
            sampler: controls.call_sites.then(Sampler::default),
        });
        let is_new = self.ever_called.iter().all(|command| command.effect().only_reads())
            && (self.state.share.is_alone() || !is_first_of_group);
        if self.phase != Phase::Tracking {
            session
                .writer
                .gap("the state and the client memory of a context that is lost or older than version 2.0");
        } else if !is_new {
            // SAFETY: passed on to the caller.
            unsafe { self.snapshot(&mut recorder, is_first_of_group) };
        } else {
            // SAFETY: passed on to the caller.
            unsafe { self.record_first_viewport(&mut recorder) };
        }
        self.open_scopes.split_terminator('\0').for_each(|name| recorder.mark_scope(Some(name)));
        recorder.commit();
        // Each command's first call takes the general route, which describes it.
        self.quick_entries.fill(None);
        self.offered.fill(None);
        self.recorder = Some(recorder);
    }

    pub(super) fn record_frame_end(&mut self, frame: u64) {
        let (framebuffer, viewport) =
            (self.state[Slot::DRAW_FRAMEBUFFER].known(), self.state[Slot::VIEWPORT].known());
        if let Some([x, y, width, height]) =
            viewport.filter(|_| framebuffer.is_none_or(|bound| bound.first() == 0)).map(Value::fields)
        {
            self.surface.reach([x, y, width, height]);
        }
        let Some(recorder) = &mut self.recorder else { return };
        recorder.sampler.iter_mut().for_each(Sampler::end_frame);
        let size = self.surface.size;
        if std::mem::replace(&mut recorder.noted_size, size) != size {
            recorder.session.writer.note(Note::SurfaceSize(size));
        }
        recorder.mark_time();
        push_other(
            &mut recorder.encoder.bytes,
            FRAME,
            &[&frame.to_le_bytes(), &size[0].to_le_bytes(), &size[1].to_le_bytes()],
        );
        recorder.commit();
    }
}
