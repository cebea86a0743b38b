//! What must be known of a trace before its first call is made.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::stats::{FrameStats, SourceLine};
use crate::surfaces::Format;
use crate::surfaces::GlApi;
use crate::trace::{ContextInfo, Gap, Note, Notes, SurfaceFormat, TraceError};

/// At one time, and in all.
pub const MAX_CONTEXTS: usize = 256;
const MAX_CONTEXTS_EVER: usize = 1 << 16;
const MAX_SURFACES: usize = 1 << 12;
const MAX_GAPS: usize = 64;
const MAX_SIDE: u32 = 16384;
/// An 8K screen, or a 4K one with four samples a pixel. A surface takes its memory before any call is checked.
pub const MAX_SURFACE_SAMPLES: u64 = 1 << 25;

#[derive(Clone, Default)]
pub struct SurfaceUse {
    pub format: SurfaceFormat,
    /// The largest that it was.
    pub size: [u32; 2],
    pub contexts: BTreeSet<u32>,
}

pub fn format_of(surface: SurfaceFormat) -> Format {
    let SurfaceFormat { color, alpha, depth, stencil, samples, srgb } = surface;
    Format { color: if color == [0; 3] { [8; 3] } else { color }, alpha, depth, stencil, samples, srgb }
}

fn larger(size: [u32; 2], other: [u32; 2]) -> [u32; 2] {
    [0, 1].map(|axis| size[axis].max(other[axis]).min(MAX_SIDE))
}

#[derive(Default)]
pub struct Outline {
    pub contexts: BTreeMap<u32, ContextInfo>,
    /// The largest that the default framebuffer was.
    pub size: [u32; 2],
    pub surfaces: BTreeMap<u32, SurfaceUse>,
    /// The one on which the last frame ends.
    pub main_surface: Option<u32>,
    /// Those that have not been destroyed, and the most that there were.
    live_contexts: BTreeSet<u32>,
    most_contexts: usize,
    pub frames: Option<RangeInclusive<u64>>,
    pub gaps: Vec<Gap>,
    pub has_end: bool,
    pub call_sites: BTreeMap<u64, Vec<SourceLine>>,
}

impl Outline {
    pub fn read(path: &Path) -> Result<Self> {
        Self::read_with_frames(path, |_| ())
    }

    pub fn read_with_frames(path: &Path, each_frame: impl FnMut(&FrameStats)) -> Result<Self> {
        let (outline, damage) = Self::read_part(path, each_frame)?;
        ensure!(
            outline.most_contexts <= MAX_CONTEXTS && outline.contexts.len() <= MAX_CONTEXTS_EVER,
            "{} has over {MAX_CONTEXTS} contexts at one time, or over {MAX_CONTEXTS_EVER} in all, which is the limit",
            path.display()
        );
        damage.map_or(Ok(outline), |damage| Err(damage.into()))
    }

    /// What comes before any damage, and the damage.
    pub fn read_part(
        path: &Path,
        mut each_frame: impl FnMut(&FrameStats),
    ) -> Result<(Self, Option<TraceError>)> {
        let (mut notes, mut outline) = (Notes::open(path)?, Self::default());
        loop {
            match notes.next_note() {
                Ok(Some(note)) => {
                    if let Note::Frame(frame) = &note {
                        each_frame(frame);
                    }
                    outline.add(note)
                }
                ended => return Ok((outline, ended.err())),
            }
        }
    }

    pub fn add(&mut self, note: Note) {
        match note {
            Note::Context(mut context)
                if self.most_contexts <= MAX_CONTEXTS && self.contexts.len() <= MAX_CONTEXTS_EVER =>
            {
                if self.contexts.len() >= MAX_CONTEXTS {
                    context.extensions = Vec::new();
                }
                self.live_contexts.insert(context.id);
                self.most_contexts = self.most_contexts.max(self.live_contexts.len());
                self.contexts.insert(context.id, *context);
            }
            Note::ContextEnd(id) => _ = self.live_contexts.remove(&id),
            Note::Surface(info)
                if self.surfaces.len() < MAX_SURFACES || self.surfaces.contains_key(&info.id) =>
            {
                let surface = self.surfaces.entry(info.id).or_default();
                (surface.format, surface.size) = (info.format, larger(surface.size, info.size));
                surface.contexts.extend(self.contexts.contains_key(&info.context).then_some(info.context));
                if info.presents || self.main_surface.is_none() {
                    self.main_surface = Some(info.id);
                }
                if self.main_surface == Some(info.id) && info.presents {
                    self.size = larger(self.size, surface.size);
                }
            }
            Note::Frame(stats) => {
                self.frames =
                    Some(self.frames.as_ref().map_or(stats.frame, |frames| *frames.start())..=stats.frame)
            }
            Note::SurfaceSize(size) => self.size = larger(self.size, size),
            Note::Gap(gap)
                if self.gaps.len() < MAX_GAPS || gap.prevents_replay && self.gaps.len() < 2 * MAX_GAPS =>
            {
                self.gaps.push(gap)
            }
            Note::CallSite { id, stack } => _ = self.call_sites.insert(id, stack),
            Note::End => self.has_end = true,
            _ => {}
        }
    }

    /// Says on standard error what the trace lacks.
    pub fn warn(&self, path: &Path) {
        for gap in &self.gaps {
            crate::warn(format!("{} lacks {}", path.display(), gap.what.escape_debug()));
        }
        self.warn_if_cut_off(path);
    }

    pub fn warn_if_cut_off(&self, path: &Path) {
        if !self.has_end {
            crate::warn(format!(
                "{} was cut off, by a crash or a signal; it is read up to its last whole chunk",
                path.display()
            ));
        }
    }

    /// Fails if the trace was cut off before the end of these frames.
    pub fn require_whole(&self, path: &Path, wanted: &Range<u64>) -> Result<()> {
        match &self.frames {
            _ if self.has_end => Ok(()),
            Some(frames) if wanted.end <= frames.end().saturating_add(1) => Ok(()),
            Some(frames) => {
                bail!("{} is cut off; --frames ..={} takes its whole frames", path.display(), frames.end())
            }
            None => bail!("{} is cut off before its first frame ends", path.display()),
        }
    }

    pub fn first_frame(&self) -> u64 {
        self.frames.as_ref().map_or(0, |frames| *frames.start())
    }

    /// Refuses a range that has none of the trace's frames.
    pub fn check_frames(&self, path: &Path, wanted: &Range<u64>) -> Result<()> {
        let (first, last) = self.frames.clone().unwrap_or(0..=u64::MAX).into_inner();
        ensure!(
            wanted.start <= last && wanted.end > first,
            "{} has frames {first}..{} only",
            path.display(),
            last.saturating_add(1)
        );
        Ok(())
    }

    /// The kind of context that a replay starts with, unless the trace cannot be replayed.
    pub fn replay_api(&self, path: &Path) -> Result<GlApi> {
        if let Some(gap) = self.gaps.iter().find(|gap| gap.prevents_replay) {
            bail!("{} cannot be replayed: it lacks {}", path.display(), gap.what.escape_debug());
        }
        let ([width, height], samples) = (self.size, self.format().samples.max(1));
        ensure!(
            u64::from(width) * u64::from(height) * u64::from(samples.min(4)) <= MAX_SURFACE_SAMPLES,
            "{} has a surface of {width}x{height} or more, and the limit is 7680x4320, or 3840x2160 with multisampling",
            path.display()
        );
        Self::api_of(
            self.contexts.values().last().with_context(|| format!("{} has no calls", path.display()))?,
        )
    }

    /// The size of a replay's surface.
    pub fn surface_size(&self) -> [u32; 2] {
        self.size.map(|side| side.max(1))
    }

    /// The part of that surface which a frame of this size covers.
    pub fn clamp_to_surface(&self, size: [u32; 2]) -> [u32; 2] {
        [0, 1].map(|axis| size[axis].clamp(1, self.surface_size()[axis]))
    }

    pub fn api_of(context: &ContextInfo) -> Result<GlApi> {
        GlApi::from_name(&context.api)
            .ok_or_else(|| anyhow::anyhow!("the trace has a context for an unknown API, {:?}", context.api))
    }

    /// The main surface's.
    pub fn format(&self) -> Format {
        if let Some(main) = self.main_surface.and_then(|id| self.surfaces.get(&id)) {
            return format_of(main.format);
        }
        // Programs make throwaway contexts first, so the last that has a surface is likely to present.
        let formats = || self.contexts.values().map(|context| context.surface);
        let most = formats()
            .max_by_key(|surface| (surface.samples, surface.stencil, surface.depth))
            .unwrap_or_default();
        let last = formats().rfind(|&format| format != SurfaceFormat::default()).unwrap_or_default();
        format_of(SurfaceFormat { depth: most.depth, stencil: most.stencil, samples: most.samples, ..last })
    }
}
