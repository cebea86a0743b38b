//! What must be known of a trace before its first call is made.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::GlApi;
use crate::surfaces::Format;
use crate::trace::{ContextInfo, Gap, Note, Notes, TraceError};

const MAX_CONTEXTS: usize = 256;
const MAX_GAPS: usize = 64;
const MAX_SIDE: u32 = 16384;

#[derive(Default)]
pub struct Outline {
    pub contexts: BTreeMap<u32, ContextInfo>,
    /// The largest that the default framebuffer was.
    pub size: [u32; 2],
    pub frames: Option<RangeInclusive<u64>>,
    pub gaps: Vec<Gap>,
    pub has_end: bool,
}

impl Outline {
    pub fn read(path: &Path) -> Result<Self> {
        let (outline, damage) = Self::read_part(path)?;
        ensure!(
            outline.contexts.len() <= MAX_CONTEXTS,
            "{} has over {MAX_CONTEXTS} contexts, which is the limit",
            path.display()
        );
        damage.map_or(Ok(outline), |damage| Err(damage.into()))
    }

    /// What comes before any damage, and the damage.
    pub fn read_part(path: &Path) -> Result<(Self, Option<TraceError>)> {
        let (mut notes, mut outline) = (Notes::open(path)?, Self::default());
        loop {
            match notes.next_note() {
                Ok(Some(note)) => outline.add(note),
                ended => return Ok((outline, ended.err())),
            }
        }
    }

    pub fn add(&mut self, note: Note) {
        match note {
            Note::Context(context) if self.contexts.len() <= MAX_CONTEXTS => {
                _ = self.contexts.insert(context.id, *context)
            }
            Note::Frame(stats) => {
                self.frames =
                    Some(self.frames.as_ref().map_or(stats.frame, |frames| *frames.start())..=stats.frame)
            }
            Note::SurfaceSize(size) => {
                self.size = [0, 1].map(|axis| self.size[axis].max(size[axis]).min(MAX_SIDE))
            }
            Note::Gap(gap)
                if self.gaps.len() < MAX_GAPS || gap.prevents_replay && self.gaps.len() < 2 * MAX_GAPS =>
            {
                self.gaps.push(gap)
            }
            Note::End => self.has_end = true,
            _ => {}
        }
    }

    /// Says on standard error what the trace lacks.
    pub fn warn(&self, path: &Path) {
        self.gaps
            .iter()
            .for_each(|gap| crate::warn(format!("{} lacks {}", path.display(), gap.what.escape_debug())));
        if !self.has_end {
            crate::warn(format!(
                "{} was cut off, by a crash or a signal; it is read up to its last whole chunk",
                path.display()
            ));
        }
    }

    pub fn api_of(context: &ContextInfo) -> Result<GlApi> {
        GlApi::from_str(&context.api, false)
            .map_err(|_| anyhow::anyhow!("the trace has a context for an unknown API, {:?}", context.api))
    }

    /// Programs make throwaway contexts first, so the last is the one that is likely to present.
    pub fn format(&self) -> Format {
        let surface = self
            .contexts
            .values()
            .map(|context| context.surface)
            .max_by_key(|surface| (surface.samples, surface.stencil, surface.depth));
        let last = self.contexts.values().last().map(|context| context.surface).unwrap_or_default();
        let most = surface.unwrap_or_default();
        Format {
            alpha: last.alpha,
            depth: most.depth,
            stencil: most.stencil,
            samples: most.samples,
            srgb: last.srgb,
        }
    }
}
