//! Counts the pixels that each draw shades: those that pass the depth and stencil tests and are not discarded.
//!
//! Desktop GL has a query for that, but ES can only say whether there were any. So each target gets a stand-in, which
//! starts white and has a depth and stencil buffer of its own. Draws go there with their own shaders, and with a blend
//! that ignores the shader's colour and multiplies one channel by 254/255. That takes exactly 1 from any value above
//! half, so reading the stand-in back counts the layers at each pixel, for four draws at once.

use std::num::NonZeroU32;

use anyhow::Result;
use glow::HasContext;
use rustc_hash::FxHashMap;

use super::frame::{LoopedFrame, Rig};
use super::survey::{Attachment, Item, Pass, Target, Work};
use crate::gl::enums::*;
use crate::replay::screenshot::{self, Picture};

/// Well short of 127, where the rounding turns, as GPUs may blend with 16-bit floats.
const MAX_LAYERS: u8 = 112;
/// About what can be cleared, read back and summed in two seconds. Past it, small draws are counted together.
const MAX_READ_PIXELS: u64 = 1_500_000_000;
/// Where only the heat map needs the stand-ins, this many draws share a channel.
const DRAWS_IN_A_CHANNEL: usize = 64;

/// The layers at each pixel of a target, from the bottom row.
#[derive(Clone)]
pub struct Heat {
    pub size: [u32; 2],
    pub layers: Vec<u16>,
}

impl Heat {
    /// The colour of each number of layers. The last stands for that many or more.
    pub const SCALE: [(u16, [u8; 3]); 9] = [
        (0, [0, 0, 0]),
        (1, [30, 40, 120]),
        (2, [20, 120, 190]),
        (3, [30, 170, 120]),
        (4, [170, 200, 40]),
        (6, [250, 190, 30]),
        (8, [240, 110, 20]),
        (12, [210, 30, 30]),
        (20, [255, 170, 230]),
    ];

    pub fn picture(&self) -> Picture {
        let color = |&layers: &u16| {
            let [red, green, blue] = Self::SCALE[Self::SCALE.partition_point(|step| step.0 <= layers) - 1].1;
            [red, green, blue, 255]
        };
        Picture { size: self.size, pixels: self.layers.iter().map(color).collect() }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Count {
    pub pixels: u64,
    /// It was counted with other draws of its pass, program and group, and the first of them has their sum.
    pub is_shared: bool,
    /// It has more layers than can be counted.
    pub is_short: bool,
}

pub struct Pixels {
    /// By item.
    pub counts: Vec<Count>,
    pub heat: FxHashMap<Target, Heat>,
}

/// The draws with equal keys may be counted together.
#[derive(Clone, Copy, PartialEq)]
enum Key {
    Alone(usize),
    Alike(Option<usize>, u32, Option<usize>),
    Run(usize),
    /// One part of a draw that has too many layers to count at once.
    Part(usize, u64),
}

struct StandIn {
    framebuffer: glow::Framebuffer,
    color: glow::Texture,
    picture: Picture,
}

/// What counting changes, as the program had it.
struct Saved {
    framebuffer: Option<glow::Framebuffer>,
    capabilities: [(u32, bool); 3],
    blend: [u32; 6],
    colors: [[f32; 4]; 2],
    mask: [bool; 4],
}

fn draw_target(gl: &glow::Context) -> u32 {
    if gl.version().major >= 3 { DRAW_FRAMEBUFFER } else { FRAMEBUFFER }
}

impl Saved {
    /// The context must be current, here and in every method of this file that takes `gl`.
    unsafe fn take(gl: &glow::Context) -> Self {
        let blend = [
            BLEND_SRC_RGB,
            BLEND_DST_RGB,
            BLEND_SRC_ALPHA,
            BLEND_DST_ALPHA,
            BLEND_EQUATION_RGB,
            BLEND_EQUATION_ALPHA,
        ];
        // SAFETY: each name has as many values as it is given room for.
        unsafe {
            Self {
                framebuffer: gl.get_parameter_framebuffer(DRAW_FRAMEBUFFER_BINDING),
                capabilities: [BLEND, DITHER, SCISSOR_TEST]
                    .map(|capability| (capability, gl.is_enabled(capability))),
                blend: blend.map(|name| gl.get_parameter_i32(name) as u32),
                colors: [BLEND_COLOR, COLOR_CLEAR_VALUE].map(|name| {
                    let mut color = [0.0; 4];
                    gl.get_parameter_f32_slice(name, &mut color);
                    color
                }),
                mask: gl.get_parameter_bool_array(COLOR_WRITEMASK),
            }
        }
    }

    unsafe fn restore(&self, gl: &glow::Context) {
        let Self { blend, colors: [constant, clear], mask, .. } = *self;
        // SAFETY: no pointer is passed.
        unsafe {
            gl.bind_framebuffer(draw_target(gl), self.framebuffer);
            for (capability, is_on) in self.capabilities {
                if is_on { gl.enable(capability) } else { gl.disable(capability) }
            }
            gl.blend_func_separate(blend[0], blend[1], blend[2], blend[3]);
            // An advanced equation can only be set for both at once.
            if blend[4] == blend[5] {
                gl.blend_equation(blend[4])
            } else {
                gl.blend_equation_separate(blend[4], blend[5])
            }
            gl.blend_color(constant[0], constant[1], constant[2], constant[3]);
            gl.clear_color(clear[0], clear[1], clear[2], clear[3]);
            gl.color_mask(mask[0], mask[1], mask[2], mask[3]);
        }
    }
}

/// One pass over the frame, with its draws sent to the stand-ins.
#[derive(Default)]
struct Counter {
    stand_ins: FxHashMap<Target, StandIn>,
    /// By context, and the image that each stands in for.
    depth_buffers: FxHashMap<(u32, Attachment), glow::Renderbuffer>,
    /// The target whose channels are in use, with the draws that each has counted.
    target: Option<Target>,
    channels: Vec<(Key, Vec<usize>)>,
    counts: Vec<Count>,
    heat: FxHashMap<Target, Heat>,
}

impl Counter {
    /// Binds the stand-in, which is made if need be.
    unsafe fn bind(&mut self, gl: &glow::Context, pass: &Pass) -> Result<()> {
        let (target, [width, height]) = (pass.target, pass.size.map(|side| side as i32));
        // SAFETY: the only pointer is null, with no buffer bound that it could be an offset into.
        unsafe {
            if let Some(stand_in) = self.stand_ins.get(&target) {
                gl.bind_framebuffer(draw_target(gl), Some(stand_in.framebuffer));
                return Ok(());
            }
            let framebuffer = gl.create_framebuffer().map_err(anyhow::Error::msg)?;
            let color = blank_texture(gl, pass.size)?;
            gl.bind_framebuffer(draw_target(gl), Some(framebuffer));
            gl.framebuffer_texture_2d(draw_target(gl), COLOR_ATTACHMENT0, TEXTURE_2D, Some(color), 0);
            let mut cleared = COLOR_BUFFER_BIT;
            if let Some(image) = target.depth.or(target.stencil) {
                let buffer = match self.depth_buffers.get(&(target.context, image)) {
                    Some(&buffer) => buffer,
                    None => {
                        let bound = gl.get_parameter_renderbuffer(RENDERBUFFER_BINDING);
                        let buffer = gl.create_renderbuffer().map_err(anyhow::Error::msg)?;
                        gl.bind_renderbuffer(RENDERBUFFER, Some(buffer));
                        gl.renderbuffer_storage(RENDERBUFFER, DEPTH24_STENCIL8, width, height);
                        gl.bind_renderbuffer(RENDERBUFFER, bound);
                        cleared |= DEPTH_BUFFER_BIT | STENCIL_BUFFER_BIT;
                        *self.depth_buffers.entry((target.context, image)).or_insert(buffer)
                    }
                };
                for (point, image) in [(DEPTH_ATTACHMENT, target.depth), (STENCIL_ATTACHMENT, target.stencil)]
                {
                    gl.framebuffer_renderbuffer(
                        draw_target(gl),
                        point,
                        RENDERBUFFER,
                        image.and(Some(buffer)),
                    );
                }
            }
            let writes_depth = gl.get_parameter_bool(DEPTH_WRITEMASK);
            gl.depth_mask(true);
            whiten(gl, cleared);
            gl.depth_mask(writes_depth);
            let picture = Picture { size: pass.size, pixels: vec![[0; 4]; pass.area() as usize] };
            self.stand_ins.insert(target, StandIn { framebuffer, color, picture });
        }
        Ok(())
    }

    /// Adds up the channels that are in use, and frees them.
    unsafe fn read(&mut self, gl: &glow::Context) {
        let Some(target) = self.target.take() else { return };
        let Some(StandIn { framebuffer, picture, .. }) = self.stand_ins.get_mut(&target) else { return };
        // SAFETY: passed on to the caller.
        unsafe {
            let bound = gl.get_parameter_framebuffer(DRAW_FRAMEBUFFER_BINDING);
            screenshot::read_into(gl, Some(*framebuffer), picture);
            gl.bind_framebuffer(draw_target(gl), Some(*framebuffer));
            whiten(gl, COLOR_BUFFER_BIT);
            gl.bind_framebuffer(draw_target(gl), bound);
        }
        let blank = || Heat { size: picture.size, layers: vec![0; picture.pixels.len()] };
        let heat = self.heat.entry(target).or_insert_with(blank);
        let (mut sums, mut most) = ([0_u64; 4], [0_u8; 4]);
        for (pixels, heat) in picture.pixels.chunks(64).zip(heat.layers.chunks_mut(64)) {
            if pixels.as_flattened() == &[255; 256][..pixels.len() * 4] {
                continue;
            }
            for (pixel, heat) in pixels.iter().zip(heat) {
                for channel in 0..4 {
                    let layers = 255 - pixel[channel];
                    sums[channel] += u64::from(layers);
                    most[channel] = most[channel].max(layers);
                    *heat = heat.saturating_add(layers.into());
                }
            }
        }
        for (channel, (_, draws)) in self.channels.drain(..).enumerate() {
            self.counts[draws[0]].pixels += sums[channel];
            for &draw in &draws {
                self.counts[draw].is_shared = draws.len() > 1;
                self.counts[draw].is_short |= most[channel] > MAX_LAYERS;
            }
        }
    }

    /// Gives the channel that is to count a draw.
    unsafe fn channel_for(&mut self, gl: &glow::Context, target: Target, key: Key, index: usize) -> usize {
        let mut channel = self.channels.iter().position(|(known, _)| *known == key);
        if self.target != Some(target) || channel.is_none() && self.channels.len() == 4 {
            // SAFETY: passed on to the caller.
            unsafe { self.read(gl) };
            channel = None;
        }
        self.target = Some(target);
        let channel = channel.unwrap_or_else(|| {
            self.channels.push((key, Vec::new()));
            self.channels.len() - 1
        });
        self.channels[channel].1.push(index);
        channel
    }

    /// Plays a clear or a draw into its target's stand-in. One with no key only leaves its depth and stencil there.
    fn redirect(
        &mut self,
        rig: &mut Rig,
        pass: &Pass,
        counted: Option<(Key, usize)>,
        play: impl FnOnce(&mut Rig) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the player keeps its context current.
        unsafe {
            let (gl, mut factors) = (&rig.gl, [1.0; 4]);
            let saved = Saved::take(gl);
            self.bind(gl, pass)?;
            if let Some((key, index)) = counted {
                factors[self.channel_for(gl, pass.target, key, index)] = 254.0 / 255.0;
            }
            gl.enable(BLEND);
            gl.disable(DITHER);
            gl.blend_equation(FUNC_ADD);
            gl.blend_func(ZERO, CONSTANT_COLOR);
            gl.blend_color(factors[0], factors[1], factors[2], factors[3]);
            gl.color_mask(true, true, true, true);
            play(rig)?;
            saved.restore(&rig.gl);
        }
        Ok(())
    }

    /// Adds up what is left, in the context that drew it.
    fn settle(&mut self, rig: &Rig) {
        // SAFETY: the player keeps its context current.
        unsafe {
            let saved = Saved::take(&rig.gl);
            self.read(&rig.gl);
            saved.restore(&rig.gl);
        }
    }

    fn delete(&mut self, rig: &Rig) {
        let context = rig.player.context_id().unwrap_or(0);
        // SAFETY: the player keeps its context current, and these are its objects.
        unsafe {
            for (_, stand_in) in self.stand_ins.drain().filter(|(target, _)| target.context == context) {
                rig.gl.delete_framebuffer(stand_in.framebuffer);
                rig.gl.delete_texture(stand_in.color);
            }
            for (_, buffer) in self.depth_buffers.drain().filter(|((owner, _), _)| *owner == context) {
                rig.gl.delete_renderbuffer(buffer);
            }
        }
    }

    /// `key_of` says which draws are counted, and with which others. Those that `splits` are counted in parts.
    fn run(
        frame: &mut LoopedFrame,
        key_of: impl Fn(usize, &Item) -> Option<Key>,
        splits: bool,
    ) -> Result<Self> {
        let mut counter =
            Self { counts: vec![Count::default(); frame.survey.items.len()], ..Self::default() };
        let passes = std::mem::take(&mut frame.survey.passes);
        let played = frame.play_with(|rig, index, item| {
            let whole = |rig: &mut Rig| rig.play(item.ops.clone());
            let Some(pass) = item.pass.map(|pass| &passes[pass]) else { return whole(rig) };
            let key = if item.work == Work::Draw { key_of(index, item) } else { None };
            let is_split = splits && key.is_some() && item.primitives > MAX_LAYERS.into();
            match (item.work, part_size(item).filter(|_| is_split)) {
                (Work::Draw, Some((size, count))) => {
                    for start in (0..count).step_by(size as usize) {
                        counter.redirect(rig, pass, Some((Key::Part(index, start), index)), |rig| {
                            rig.draw_part(item, start..start + size, u64::MAX);
                            Ok(())
                        })?;
                    }
                }
                (Work::Draw, None) => counter.redirect(rig, pass, key.map(|key| (key, index)), whole)?,
                (Work::Clear { .. }, _) if !item.command.name().contains("Named") => {
                    counter.redirect(rig, pass, None, |rig| {
                        // SAFETY: the player keeps its context current.
                        unsafe { rig.gl.color_mask(false, false, false, false) };
                        whole(rig)
                    })?
                }
                _ => {}
            }
            if pass.items.last() == Some(&index) {
                counter.settle(rig);
            }
            Ok(())
        });
        frame.survey.passes = passes;
        counter.delete(&frame.rig);
        played.map(|()| counter)
    }
}

/// The vertices in a part that cannot have too many layers, and in the whole draw.
fn part_size(item: &Item) -> Option<(u64, u64)> {
    let (mode, count) = item.vertices?;
    let each = [(POINTS, 1), (LINES, 2), (TRIANGLES, 3)].into_iter().find(|known| known.0 == mode)?.1;
    let instances = item.primitives.div_ceil((count / each).max(1)).max(1);
    // The order of an instanced draw's primitives would change, and with it what the depth test lets through.
    (instances == 1).then_some((each * u64::from(MAX_LAYERS), count))
}

/// Clears the bound framebuffer, and leaves the clear colour and the colour mask changed.
unsafe fn whiten(gl: &glow::Context, buffers: u32) {
    // SAFETY: no pointer is passed.
    unsafe {
        let is_clipped = gl.is_enabled(SCISSOR_TEST);
        gl.disable(SCISSOR_TEST);
        gl.color_mask(true, true, true, true);
        gl.clear_color(1.0, 1.0, 1.0, 1.0);
        gl.clear(buffers);
        if is_clipped {
            gl.enable(SCISSOR_TEST);
        }
    }
}

/// Runs `work` with a new texture bound, and with the plain unpack state. The program's is put back.
///
/// # Safety
/// The context must be current.
pub unsafe fn new_texture(gl: &glow::Context, work: impl FnOnce()) -> Result<glow::Texture> {
    let has_unpack_state = gl.version().major >= 3 || !gl.version().is_embedded;
    let plain =
        [(UNPACK_ALIGNMENT, 1), (UNPACK_ROW_LENGTH, 0), (UNPACK_SKIP_ROWS, 0), (UNPACK_SKIP_PIXELS, 0)];
    let has_rows = has_unpack_state || gl.supported_extensions().contains("GL_EXT_unpack_subimage");
    let plain = &plain[..if has_rows { 4 } else { 1 }];
    // SAFETY: passed on to the caller.
    unsafe {
        let (bound, texture) =
            (gl.get_parameter_texture(TEXTURE_BINDING_2D), gl.create_texture().map_err(anyhow::Error::msg)?);
        let buffer =
            if has_unpack_state { gl.get_parameter_buffer(PIXEL_UNPACK_BUFFER_BINDING) } else { None };
        let unpacking: Vec<_> = plain.iter().map(|&(name, _)| (name, gl.get_parameter_i32(name))).collect();
        let set = |texture, unpack_buffer, unpacking: &[(u32, i32)]| {
            gl.bind_texture(TEXTURE_2D, texture);
            if buffer.is_some() {
                gl.bind_buffer(PIXEL_UNPACK_BUFFER, unpack_buffer);
            }
            for &(name, value) in unpacking {
                gl.pixel_store_i32(name, value);
            }
        };
        set(Some(texture), None, plain);
        work();
        set(bound, buffer, &unpacking);
        Ok(texture)
    }
}

/// # Safety
/// The context must be current.
pub unsafe fn blank_texture(gl: &glow::Context, size: [u32; 2]) -> Result<glow::Texture> {
    let ([width, height], nothing) = (size.map(|side| side as i32), glow::PixelUnpackData::Slice(None));
    // SAFETY: passed on to the caller.
    unsafe {
        new_texture(gl, || {
            gl.tex_image_2d(TEXTURE_2D, 0, RGBA as i32, width, height, 0, RGBA, UNSIGNED_BYTE, nothing)
        })
    }
}

pub fn texture_named(name: u32) -> Option<glow::Texture> {
    NonZeroU32::new(name).map(glow::NativeTexture)
}

fn count_by_queries(frame: &mut LoopedFrame) -> Result<Vec<Count>> {
    let mut counts = vec![Count::default(); frame.survey.items.len()];
    let samples: Vec<_> =
        frame.survey.passes.iter().map(|pass| (pass.samples, pass.items.last().copied())).collect();
    let mut running = Vec::new();
    frame.play_with(|rig, index, item| {
        // SAFETY: the player keeps its context current, and a pass's queries are read before it ends.
        unsafe {
            if item.work == Work::Draw {
                let query = rig.gl.create_query().map_err(anyhow::Error::msg)?;
                rig.gl.begin_query(SAMPLES_PASSED, query);
                rig.play(item.ops.clone())?;
                rig.gl.end_query(SAMPLES_PASSED);
                running.push((index, query));
            } else {
                rig.play(item.ops.clone())?;
            }
            if let Some(&(samples, _)) =
                item.pass.map(|pass| &samples[pass]).filter(|pass| pass.1 == Some(index))
            {
                for (index, query) in running.drain(..) {
                    counts[index].pixels =
                        (rig.gl.get_query_parameter_u32(query, QUERY_RESULT) / samples).into();
                    rig.gl.delete_query(query);
                }
            }
        }
        Ok(())
    })?;
    Ok(counts)
}

impl Pixels {
    /// Gives none on a driver that draws nothing. Each draw that `matters` is counted alone, however many there are.
    pub fn count(
        frame: &mut LoopedFrame,
        matters: impl Fn(usize) -> bool,
        needs_heat: bool,
    ) -> Result<Option<Self>> {
        if !frame.draws_pixels {
            return Ok(None);
        }
        if !frame.rig.gl.version().is_embedded {
            let counts = count_by_queries(frame)?;
            let heat = if needs_heat { heat_of(frame, |_| true)? } else { FxHashMap::default() };
            return Ok(Some(Self { counts, heat }));
        }
        let survey = &frame.survey;
        let read_pixels: u64 =
            survey.passes.iter().map(|pass| pass.area() * pass.items.len() as u64 / 4).sum();
        let key_of = |index, item: &Item| match read_pixels <= MAX_READ_PIXELS || matters(index) {
            true => Some(Key::Alone(index)),
            false => Some(Key::Alike(item.pass, item.program, item.group)),
        };
        let Counter { mut counts, heat, .. } = Counter::run(frame, key_of, false)?;
        if counts.iter().any(|count| count.is_short) {
            // A draw has no more layers than primitives, so those in one channel are limited by theirs.
            let (mut runs, mut run, mut primitives) = (Vec::new(), 0, 0);
            let mut last = None;
            for (index, item) in frame.survey.items.iter().enumerate() {
                let key = key_of(index, item);
                primitives += item.primitives;
                if std::mem::replace(&mut last, key) != key || primitives > MAX_LAYERS.into() {
                    (run, primitives) = (index, item.primitives);
                }
                runs.push(run);
            }
            let again = Counter::run(
                frame,
                |index, _| counts[index].is_short.then_some(Key::Run(runs[index])),
                true,
            )?;
            for (count, again) in counts.iter_mut().zip(again.counts).filter(|(count, _)| count.is_short) {
                *count = again;
            }
        }
        Ok(Some(Self { counts, heat }))
    }
}

/// The layers that some of the draws put on each target.
pub fn heat_of(
    frame: &mut LoopedFrame,
    is_wanted: impl Fn(usize) -> bool,
) -> Result<FxHashMap<Target, Heat>> {
    let key_of = |index, _: &Item| is_wanted(index).then_some(Key::Run(index / DRAWS_IN_A_CHANNEL));
    Ok(Counter::run(frame, key_of, false)?.heat)
}
