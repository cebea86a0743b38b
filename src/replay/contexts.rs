//! Makes a context and a surface for each of the trace's, and switches between them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result, ensure};

use super::names::Names;
use super::outline::{MAX_CONTEXTS, MAX_SURFACE_SAMPLES, SurfaceUse, format_of};
use super::{Outline, Player};
use crate::gl::COMMAND_COUNT;
use crate::intercept::Context;
use crate::pipeline::Pipeline;
use crate::state::ShareGroup;
use crate::surfaces::{GlApi, Surfaces};

/// A context may be made long before its first call, by when all the others of its group can be gone. So the last of
/// each of this many groups outlives its end.
const LINGERING_GROUPS: usize = 16;

pub struct LiveContext {
    /// Its number among the surfaces' contexts.
    number: usize,
    /// What the trace calls it.
    pub id: u32,
    proxy: Arc<Context>,
    pub api: GlApi,
    pub group: usize,
    pub names: Names,
    /// This driver's name for the program in use.
    pub program: u32,
    /// Whether it has each command, once that has been looked up.
    pub callable: Vec<Option<bool>>,
    /// The number of the surface that it draws to, unless that is the main one.
    surface: Option<usize>,
    pub has_ended: bool,
    /// The trace was recorded on another driver or version.
    pub is_foreign: bool,
}

pub struct Group {
    /// `None` once it has no context.
    recorded: Option<u32>,
    proxy: Arc<ShareGroup>,
    pub names: Names,
}

/// The trace's surfaces. The main one is what the replay was given, and the others are off screen.
pub struct Windows {
    described: BTreeMap<u32, SurfaceUse>,
    main: Option<u32>,
    /// The number of each of the others, or `None` where the main one must stand in.
    made: BTreeMap<u32, Option<usize>>,
    samples: u64,
}

impl Windows {
    pub fn new(outline: &Outline) -> Self {
        Self {
            described: outline.surfaces.clone(),
            main: outline.main_surface,
            made: BTreeMap::new(),
            samples: 0,
        }
    }

    fn uses_main(&self, context: u32) -> bool {
        self.main
            .and_then(|main| self.described.get(&main))
            .is_some_and(|main| main.contexts.contains(&context))
    }

    /// The surface whose format a context must be made for, unless that is the main one.
    fn home_of(&self, context: u32) -> Option<u32> {
        let first = self.described.iter().find(|(_, surface)| surface.contexts.contains(&context));
        first.map(|(&id, _)| id).filter(|_| !self.uses_main(context))
    }

    fn number_of(&mut self, id: u32, surfaces: &mut Surfaces) -> Option<usize> {
        let surface = self.described.get(&id).filter(|_| Some(id) != self.main)?;
        if let Some(&made) = self.made.get(&id) {
            return made;
        }
        let size = surface.size.map(|side| side.max(1));
        let samples = u64::from(size[0]) * u64::from(size[1]) * u64::from(surface.format.samples.max(1));
        let has_own_format = !surface.contexts.iter().any(|&context| self.uses_main(context));
        let mut made = None;
        if self.samples + samples <= MAX_SURFACE_SAMPLES {
            self.samples += samples;
            made = surfaces
                .add_surface(size, has_own_format.then_some(format_of(surface.format)), surface.format.srgb)
                .ok();
        }
        *self.made.entry(id).or_insert(made)
    }
}

impl Player {
    pub(super) fn switch_to(&mut self, id: u32, surfaces: &mut Surfaces) -> Result<()> {
        self.with_pipeline(Pipeline::leave_thread);
        let known = self.contexts.iter().position(|context| context.id == id);
        let at = match known {
            Some(at) => at,
            None => self.add_context(id, surfaces)?,
        };
        (self.current, self.contexts[at].has_ended) = (Some(at), false);
        self.resume(surfaces)?;
        if known.is_none() {
            let version = self.with_pipeline(|pipeline| {
                (pipeline.device().renderer.clone(), pipeline.device().version_text.clone())
            });
            let recorded = &self.described[&id].device;
            self.contexts[at].is_foreign =
                version != Some((recorded.renderer.clone(), recorded.version.clone()));
            self.remove_ended_contexts(id, surfaces);
        }
        Ok(())
    }

    fn add_context(&mut self, id: u32, surfaces: &mut Surfaces) -> Result<usize> {
        let live = self.contexts.iter().filter(|context| !context.has_ended).count();
        ensure!(
            live < MAX_CONTEXTS,
            "the trace has over {MAX_CONTEXTS} contexts at one time, which is the limit"
        );
        let described =
            self.described.get(&id).context("the trace uses a context that it does not describe")?;
        let (api, recorded) = (Outline::api_of(described)?, Some(described.share_group));
        let sibling = self.contexts.iter().find(|context| self.groups[context.group].recorded == recorded);
        let (share, group) = sibling.map(|sibling| (sibling.number, sibling.group)).unzip();
        let surface = self.windows.home_of(id).and_then(|home| self.windows.number_of(home, surfaces));
        surfaces.draw_to(surface);
        let number = if api == GlApi::Gles && described.version < 20 {
            surfaces.add_gles1_context(share)
        } else {
            surfaces.add_context(api, share)
        };
        let number = number.with_context(|| {
            format!(
                "the trace needs a context like its own ({}), which this driver cannot make",
                described.device.version.escape_debug()
            )
        })?;
        self.entries.load_own(|name| self.load(name, surfaces));
        let group = group.unwrap_or_else(|| {
            self.groups.push(Group { recorded, proxy: Arc::default(), names: Names::default() });
            self.groups.len() - 1
        });
        self.contexts.push(LiveContext {
            number,
            id,
            proxy: Context::new(
                self.entries.clone(),
                self.groups[group].proxy.clone(),
                self.profiler.exchange(),
            ),
            api,
            group,
            names: Names::default(),
            program: 0,
            callable: vec![None; COMMAND_COUNT],
            surface,
            has_ended: false,
            is_foreign: false,
        });
        Ok(self.contexts.len() - 1)
    }

    fn remove_ended_contexts(&mut self, current: u32, surfaces: &mut Surfaces) {
        let mut lingering = 0;
        for at in (0..self.contexts.len()).rev() {
            let LiveContext { group, number, has_ended: true, .. } = self.contexts[at] else { continue };
            let is_last = self.contexts.iter().filter(|context| context.group == group).count() == 1;
            lingering += usize::from(is_last);
            if is_last && lingering <= LINGERING_GROUPS {
                continue;
            }
            self.contexts.remove(at);
            surfaces.remove_context(number);
            if is_last {
                self.groups[group] =
                    Group { recorded: None, proxy: self.groups[0].proxy.clone(), names: Names::default() };
            }
        }
        self.current = self.contexts.iter().position(|context| context.id == current);
    }

    pub(super) fn use_surface(&mut self, id: u32, surfaces: &mut Surfaces) -> Result<()> {
        let surface = self.windows.number_of(id, surfaces);
        if surface.is_none() && self.windows.made.contains_key(&id) {
            self.needs
                .insert("an off-screen surface for each of its windows, so they are drawn in one".into());
        }
        if std::mem::replace(&mut self.context().surface, surface) != surface {
            self.with_pipeline(Pipeline::leave_thread);
            if self.resume(surfaces).is_err() {
                self.needs.insert("one context to draw to surfaces of several formats".into());
                self.context().surface = self
                    .windows
                    .home_of(self.contexts[self.current.unwrap_or(0)].id)
                    .and_then(|home| self.windows.number_of(home, surfaces));
                self.resume(surfaces)?;
            }
        }
        let size = self.windows.described.get(&id).map(|surface| surface.size);
        self.with_pipeline(|pipeline| pipeline.use_surface(u64::from(id) + 1, || size));
        Ok(())
    }

    /// Makes the player's context current again, after another player's was.
    pub fn resume(&mut self, surfaces: &mut Surfaces) -> Result<()> {
        if let Some(context) = self.current.map(|at| &self.contexts[at]) {
            surfaces.draw_to(context.surface);
            surfaces.switch_to(context.number)?;
            // SAFETY: it was just made current.
            unsafe { context.proxy.enter(Pipeline::identify) };
        }
        Ok(())
    }
}
