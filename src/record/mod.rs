//! Records the program's calls, with all the memory that they read.

mod arrays;
mod ask;
mod buffer_uses;
mod call;
mod coverage;
mod extent;
mod keep;
mod mappings;
mod memory;
mod missing;
mod sites;
mod snapshot;
mod surface;

use std::collections::BTreeSet;
use std::sync::Arc;

#[cfg(feature = "cli")]
pub use arrays::{array_address, array_set_by, client_reads, learn_arrays_before_begin};
#[cfg(feature = "cli")]
pub use call::is_import;
#[cfg(feature = "cli")]
pub use extent::{Extent, extent};
#[cfg(can_preload)]
pub use keep::note_import;
pub use keep::{Keeper, Keeping};
#[cfg(feature = "cli")]
pub use mappings::mapping_of;
pub use sites::{Sampler, Stack, source_lines};
#[cfg(all(can_preload, feature = "cli"))]
pub use sites::{own_lines, without_type_arguments};
use snapshot::Snapshot;
#[cfg(can_preload)]
pub use snapshot::read_font;
pub use surface::{Surface, Surfaces};

use crate::analysis::Sample;
use crate::gl::{Api, Category, Command, Driver, Effect, LiveCall, Role};
use crate::state::State;
use crate::stats::{DeviceInfo, nanoseconds};
use crate::trace::encoder::Encoder;
use crate::trace::format::*;
use crate::trace::records::Records;
use crate::trace::{ContextInfo, Note, Session, SurfaceInfo};

/// What the recorder needs of a context.
pub trait Inspect {
    fn state(&self) -> &State;

    /// Only for asking which commands there are.
    fn driver(&self) -> &Driver;

    /// The driver, once it has all that the program has asked for. That ends any batch, so the shadow state is
    /// tried first. Gives `None` where nothing may be asked, as between Begin and End.
    fn settled(&mut self) -> Option<(&mut State, &mut Driver)>;
}

/// A driver that is up to date.
impl Inspect for (&mut State, &mut Driver) {
    fn state(&self) -> &State {
        self.0
    }

    fn driver(&self) -> &Driver {
        self.1
    }

    fn settled(&mut self) -> Option<(&mut State, &mut Driver)> {
        Some((self.0, self.1))
    }
}

/// How a context stands when it joins a recording.
pub struct Start<'a> {
    pub frame: u64,
    pub surface: &'a Surface,
    pub keeper: &'a Keeper,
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
    context: u32,
    encoder: Encoder,
    is_tracked: bool,
    /// Some buffer of the share group is mapped, so a draw may read what the program has written there.
    watches_mappings: bool,
    /// Draws and binds must be seen, as they may use what is missing or imported.
    watches_objects: bool,
    streams: mappings::Streams,
    missing: missing::Missing,
    has_imports: bool,
    /// Something may have written an imported image since they were last looked at.
    imports_are_stale: bool,
    /// As each was last noted. The current one comes last.
    surfaces: Vec<SurfaceInfo>,
    noted_size: [u32; 2],
    sampler: Option<Sampler>,
    /// An error of the program's that was read in order to look for the recorder's own.
    pub taken_error: u32,
    /// Set while another trace is played: the flags of its call. Its times and call sites are recorded too.
    pub relayed_flags: Option<u16>,
}

impl Recorder {
    /// Describes the context, and records what it has by now.
    pub fn start(session: Arc<Session>, gl: &mut impl Inspect, start: Start) -> Self {
        let (device, share) = (&gl.state().device, &gl.state().share);
        let group = share.group.clone();
        let _joining = keep::joining(&group);
        let (context, share_group, is_first_of_group) = session.join(group.id, start.frame);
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
            surface: start.surface.format,
        })));
        let only_reads =
            |called: &BTreeSet<Command>| called.iter().all(|command| command.effect().only_reads());
        let mut archive = keep::archive_of(&group);
        let is_new = only_reads(start.ever_called) && (!is_first_of_group || only_reads(&archive.called));
        if is_first_of_group {
            archive.forget_recording();
            for mapping in share.objects().buffers.mappings.values_mut() {
                mapping.recorded = Vec::new();
            }
        }
        let (is_gles1, missing, has_imports) =
            (device.is_gles1(), archive.missing.clone(), !archive.imports.is_empty());
        drop(archive);
        let mut recorder = Self {
            encoder: Encoder::new(Records::new(session.clone(), context)),
            session,
            context,
            is_tracked: start.is_tracked,
            watches_mappings: true,
            watches_objects: true,
            streams: Default::default(),
            missing,
            has_imports,
            imports_are_stale: true,
            surfaces: Vec::new(),
            noted_size: [0; 2],
            sampler: None,
            taken_error: 0,
            relayed_flags: None,
        };
        let is_new_surface = recorder.note_surface(start.surface, false) || start.surface.handle.is_none();
        let window = Some(start.surface).filter(|surface| is_new_surface && surface.exists());
        match gl.settled().filter(|_| start.is_tracked) {
            Some(gl) if is_new => Snapshot::new(&mut recorder, gl).viewport(),
            Some(gl) => Snapshot::new(&mut recorder, gl).take(start.keeper, is_first_of_group, window),
            None if is_new && is_gles1 => {}
            None if is_gles1 => recorder.gap("what a GLES 1 context had made before the recording began"),
            None => recorder
                .gap("the state and the client memory of a context that is lost or older than version 2.0"),
        }
        recorder.commit();
        recorder
    }

    pub fn gap(&self, what: impl Into<String>) {
        self.session.writer.gap(what);
    }

    /// Says which surface the context draws to, if that is news. Tells whether the whole recording is new to it.
    fn note_surface(&mut self, surface: &Surface, presents: bool) -> bool {
        let Some(handle) = surface.handle.filter(|&handle| handle != 0) else { return false };
        let (id, is_new) = self.session.surface_id(handle, surface.format);
        if self.surfaces.last().is_none_or(|last| last.id != id) {
            self.encoder.other(SURFACE, &[&id.to_le_bytes()]);
        }
        let noted = self.surfaces.iter().position(|noted| noted.id == id).map(|at| self.surfaces.remove(at));
        if presents {
            for other in &mut self.surfaces {
                other.presents = false;
            }
        }
        let presents = presents || noted.is_some_and(|noted| noted.presents);
        let info =
            SurfaceInfo { id, context: self.context, format: surface.format, size: surface.size, presents };
        if noted != Some(info) {
            self.session.writer.note(Note::Surface(info));
        }
        self.surfaces.push(info);
        is_new
    }

    /// Follows a change of surface, or of its size.
    #[cfg(any(can_preload, feature = "cli"))]
    pub fn follow_surface(&mut self, gl: &mut impl Inspect, surface: &Surface) {
        let known = self.surfaces.len();
        let is_new = self.note_surface(surface, false);
        let is_first_use = self.surfaces.len() > known;
        let has_history = is_new && self.session.starts_late() || surface.may_lose_pixels;
        if (is_first_use || has_history)
            && self.is_tracked
            && !gl.state().immediate.is_active()
            && let Some(gl) = gl.settled()
        {
            let mut snapshot = Snapshot::new(self, gl);
            if has_history && surface.exists() {
                snapshot.later_window(surface);
            }
            if is_first_use {
                snapshot.viewport();
            }
            self.watches_objects = true;
        }
    }

    /// For a context that has been destroyed.
    pub fn end(mut self) {
        self.encoder.other(CONTEXT_END, &[]);
        self.commit();
        self.session.writer.note(Note::ContextEnd(self.context));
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
        if self.watches_objects {
            self.name_missing_uses(gl, call);
        }
        if !self.session.options.payloads {
            return;
        }
        if self.is_tracked {
            self.record_imports(gl, call);
            self.record_mapped_writes(gl, call);
        }
        if self.is_tracked || gl.state().device.is_gles1() {
            self.record_client_arrays(gl, call);
        }
    }

    /// Whatever is not a draw or a setter may be how the program learns that an imported image has new pixels.
    fn record_imports(&mut self, gl: &mut impl Inspect, call: LiveCall) {
        let role = call.command().role();
        if role != Role::Draw {
            self.imports_are_stale |= role != Role::Sets || call.command().names_objects();
        }
        let reads_textures =
            role == Role::Draw || role == Role::Interrupts && call.command().effect() != Effect::End;
        if self.has_imports
            && self.imports_are_stale
            && reads_textures
            && !gl.state().immediate.is_active()
            && let Some(gl) = gl.settled()
        {
            self.imports_are_stale = false;
            Snapshot::new(self, gl).imported_textures(role == Role::Draw);
        }
    }

    /// After the window system has given a texture an image.
    pub fn expect_imports(&mut self) {
        (self.has_imports, self.imports_are_stale, self.watches_objects) = (true, true, true);
    }

    /// After the window system has made display lists of glyphs.
    #[cfg(can_preload)]
    pub fn record_font(&mut self, gl: (&mut State, &mut Driver), glyphs: &[(u32, keep::Kept)]) {
        Snapshot::new(self, gl).font(glyphs);
    }

    pub fn after_call(&mut self, gl: &mut impl Inspect, call: LiveCall, outcome: Outcome) {
        let (command, effect) = (call.command(), call.command().effect());
        let linked = if snapshot::links(command) && self.is_tracked { gl.settled() } else { None };
        match linked {
            Some(gl) => self.record_link(gl, call, &outcome),
            None => self.record_call(gl, call, &outcome),
        }
        self.follow_mappings(gl, call);
        if command == Command::EGLImageTargetRenderbufferStorageOES
            && let Some(gl) = gl.settled()
        {
            Snapshot::new(self, gl).imported_renderbuffer();
        } else if effect == Effect::SharedStorage && call::is_import(command) {
            self.expect_imports();
        } else if coverage::coverage(command) == coverage::Coverage::Foreign {
            self.gap(format!("what {} uses from outside GL, or from this driver alone", command.name()));
        }
        self.watches_objects = self.has_imports || !self.missing.is_empty();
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
        if let Some(duration) = outcome.duration.filter(|_| self.relayed_flags.is_none()) {
            self.encoder.other(DURATION, &[&duration.to_le_bytes()]);
        }
        let keep = |site, stack: Stack| self.session.writer.call_site(site, stack, source_lines);
        if let Some(Sample { site, weight }) =
            self.sampler.as_mut().and_then(|sampler| sampler.take(call.command(), call.args(), keep))
        {
            self.encoder.other(CALL_SITE, &[&site.to_le_bytes(), &weight.to_le_bytes()]);
        }
        let flags = self.relayed_flags.unwrap_or(if outcome.is_repeat { REDUNDANT } else { 0 });
        self.encode(gl, call, flags, outcome.result);
        self.encoder.output.end_call();
    }

    pub fn end_frame(&mut self, gl: &impl Inspect, frame: u64, surface: &Surface) {
        let size = surface.size;
        self.note_surface(surface, true);
        // Another context may have imported some.
        if !gl.state().share.is_alone() && !keep::archive(gl.state()).imports.is_empty() {
            self.expect_imports();
        }
        self.imports_are_stale = true;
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
        if self.relayed_flags.is_none() {
            self.encoder.other(TIME, &[&nanoseconds().to_le_bytes()]);
        }
    }

    /// Copies from another trace what only the live run could know.
    #[cfg(feature = "cli")]
    pub fn relay(&mut self, event: &crate::trace::Event) {
        use crate::trace::Event;
        let flag = |is_set: bool, flag: u16| if is_set { flag } else { 0 };
        self.relayed_flags = Some(0);
        match *event {
            Event::Call(call) => {
                self.relayed_flags = Some(flag(call.redundant, REDUNDANT) | flag(call.synthetic, SYNTHETIC))
            }
            Event::Time(time) => self.encoder.other(TIME, &[&time.to_le_bytes()]),
            Event::Duration(duration) => self.encoder.other(DURATION, &[&duration.to_le_bytes()]),
            Event::CallSite { id, weight } => {
                self.encoder.other(CALL_SITE, &[&id.to_le_bytes(), &weight.to_le_bytes()])
            }
            Event::ScopeBegin(name) => self.mark_scope(Some(name)),
            Event::ScopeEnd => self.mark_scope(None),
            Event::UnseenUse => self.mark_unseen_use(),
            _ => {}
        }
    }

    pub fn mark_unseen_use(&mut self) {
        self.imports_are_stale = true;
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
