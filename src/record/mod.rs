//! Records the program's calls, with all the memory that they read.

mod arrays;
mod call;
mod extent;
mod mappings;
mod memory;
mod sites;
mod snapshot;
mod surface;

use std::collections::BTreeSet;
use std::sync::Arc;

#[cfg(feature = "cli")]
pub use arrays::{array_set_by, client_reads};
#[cfg(feature = "cli")]
pub use extent::{Extent, extent};
#[cfg(feature = "cli")]
pub use mappings::mapping_of;
pub use sites::{Sampler, Stack, source_lines};
#[cfg(all(can_preload, feature = "cli"))]
pub use sites::{own_lines, without_type_arguments};
pub use surface::Surface;

use crate::analysis::Sample;
use crate::gl::{Api, Category, Command, Driver, Effect, LiveCall, Role};
use crate::state::State;
use crate::stats::{DeviceInfo, nanoseconds};
use crate::trace::encoder::Encoder;
use crate::trace::format::*;
use crate::trace::records::Records;
use crate::trace::{ContextInfo, Note, Session, SurfaceFormat};

/// What the recorder needs of a context.
pub trait Inspect {
    fn state(&self) -> &State;

    /// The driver, once it has all that the program has asked for. That ends any batch, so the shadow state is
    /// tried first. Gives `None` where nothing may be asked, as between Begin and End.
    fn settled(&mut self) -> Option<(&mut State, &mut Driver)>;
}

/// A driver that is up to date.
impl Inspect for (&mut State, &mut Driver) {
    fn state(&self) -> &State {
        self.0
    }

    fn settled(&mut self) -> Option<(&mut State, &mut Driver)> {
        Some((self.0, self.1))
    }
}

/// How a context stands when it joins a recording.
pub struct Start<'a> {
    pub frame: u64,
    pub surface: SurfaceFormat,
    /// Whether the shadow state follows it.
    pub is_tracked: bool,
    pub ever_called: &'a BTreeSet<Command>,
}

/// What is known of a call once it has been made.
pub struct Outcome {
    pub result: u64,
    pub is_repeat: bool,
    /// In nanoseconds, if it was timed.
    pub duration: Option<u64>,
}

/// One context's part in a recording.
pub struct Recorder {
    session: Arc<Session>,
    encoder: Encoder,
    is_tracked: bool,
    /// Some buffer of the share group is mapped, so a draw may read what the program has written there.
    watches_mappings: bool,
    noted_size: [u32; 2],
    sampler: Option<Sampler>,
}

impl Recorder {
    /// Describes the context, and records what it has by now.
    pub fn start(session: Arc<Session>, gl: &mut impl Inspect, start: Start) -> Self {
        let (device, share) = (&gl.state().device, &gl.state().share);
        let (context, share_group, is_first_of_group) = session.join(share.group.id, start.frame);
        let api = match device.api {
            Api::Es => "gles",
            Api::Core => "core",
            Api::Compatibility => "compat",
        };
        session.writer.note(Note::Context(Box::new(ContextInfo {
            id: context,
            share_group,
            api: api.into(),
            version: device.version,
            device: DeviceInfo { renderer: device.renderer.clone(), version: device.version_text.clone() },
            extensions: device.extensions(),
            surface: start.surface,
        })));
        let is_new = start.ever_called.iter().all(|command| command.effect().only_reads())
            && (share.is_alone() || !is_first_of_group);
        let is_gles1 = device.is_gles1();
        let mut recorder = Self {
            encoder: Encoder::new(Records::new(session.clone(), context)),
            session,
            is_tracked: start.is_tracked,
            watches_mappings: true,
            noted_size: [0; 2],
            sampler: None,
        };
        match gl.settled().filter(|_| start.is_tracked) {
            Some(gl) if is_new => recorder.record_first_viewport(gl),
            Some(gl) => recorder.snapshot(gl, is_first_of_group, start.ever_called),
            None if is_new && is_gles1 => {}
            None if is_gles1 => {
                recorder.session.writer.gap("what a GLES 1 context had made before the recording began")
            }
            None => recorder
                .session
                .writer
                .gap("the state and the client memory of a context that is lost or older than version 2.0"),
        }
        recorder
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub fn sample_call_sites(&mut self, on: bool) {
        self.sampler = on.then(|| self.sampler.take().unwrap_or_default());
    }

    /// Records the memory that a call is about to read without naming it.
    pub fn before_call(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        self.encoder.output.begin_call(call.command(), call.args().0);
        if !self.session.options.payloads {
            return;
        }
        if self.is_tracked {
            self.record_mapped_writes(gl, call);
        }
        if self.is_tracked || gl.state().device.is_gles1() {
            self.record_client_arrays(gl, call);
        }
    }

    pub fn after_call(&mut self, gl: &mut impl Inspect, call: LiveCall, outcome: Outcome) {
        let (command, effect) = (call.command(), call.command().effect());
        let linked = if effect == Effect::LinkProgram && self.is_tracked { gl.settled() } else { None };
        match linked {
            Some(gl) => self.record_link(gl, call, &outcome),
            None => self.record_call(gl, call, &outcome),
        }
        self.follow_mappings(gl, call, outcome.result);
        match effect {
            Effect::ProgramBinary => self.session.writer.gap(
                "the source of programs that were loaded as binaries, which only the same driver can replay",
            ),
            Effect::SharedStorage if command.core() != Command::TextureView => {
                self.session.writer.gap("the contents of imported images")
            }
            _ => {}
        }
        // Another context may use at once whatever this one has made.
        let makes_objects = !matches!(command.role(), Role::Draw | Role::Sets | Role::Vertex)
            && !effect.is_per_vertex()
            && effect != Effect::End;
        if makes_objects && !gl.state().share.is_alone() || command.category() == Category::Sync {
            self.commit();
        }
        self.commit_if_full();
    }

    /// Records a call of the program's, after where and when it was made, as far as that is wanted.
    fn record_call(&mut self, gl: &mut impl Inspect, call: LiveCall, outcome: &Outcome) {
        if let Role::PushGroup | Role::PopGroup = call.command().role() {
            self.mark_time();
        }
        if let Some(duration) = outcome.duration {
            self.encoder.other(DURATION, &[&duration.to_le_bytes()]);
        }
        let keep = |site, stack: Stack| self.session.writer.call_site(site, stack, source_lines);
        if let Some(Sample { site, weight }) =
            self.sampler.as_mut().and_then(|sampler| sampler.take(call.command(), call.args(), keep))
        {
            self.encoder.other(CALL_SITE, &[&site.to_le_bytes(), &weight.to_le_bytes()]);
        }
        self.encode(gl, call, if outcome.is_repeat { REDUNDANT } else { 0 }, outcome.result);
        self.encoder.output.end_call();
    }

    pub fn end_frame(&mut self, frame: u64, size: [u32; 2]) {
        if let Some(sampler) = &mut self.sampler {
            sampler.end_frame();
        }
        if std::mem::replace(&mut self.noted_size, size) != size {
            self.session.writer.note(Note::SurfaceSize(size));
        }
        self.mark_time();
        self.encoder.other(FRAME, &[&frame.to_le_bytes(), &size[0].to_le_bytes(), &size[1].to_le_bytes()]);
        self.commit();
    }

    fn mark_time(&mut self) {
        self.encoder.other(TIME, &[&nanoseconds().to_le_bytes()]);
    }

    pub fn mark_unseen_use(&mut self) {
        self.encoder.other(UNSEEN_USE, &[]);
    }

    pub fn mark_scope(&mut self, begins: Option<&str>) {
        self.mark_time();
        let tag = if begins.is_some() { SCOPE_BEGIN } else { SCOPE_END };
        self.encoder.other(tag, &[begins.unwrap_or_default().as_bytes()]);
        self.commit_if_full();
    }

    pub fn commit(&mut self) {
        self.encoder.output.commit();
    }

    fn commit_if_full(&mut self) {
        self.encoder.output.commit_if_full();
    }
}
