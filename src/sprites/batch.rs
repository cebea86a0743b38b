//! Begin, draw, end.

use std::ops::{Bound, RangeBounds};

use glow::HasContext;

use super::binder::Binder;
use super::each::EachSprite;
use super::instanced::Instanced;
use super::order::Sorter;
use super::quads::{MAX_QUADS, Quad, QuadDrawer, Run, Stream, quad};
use super::{Matrix, Options, Sprite, SpriteError, StaticBatch, Submit, pixel_projection};

enum Submitter {
    Each(EachSprite),
    Batched(Stream<Quad>),
    Instanced(Instanced),
}

struct StaticRun {
    layer: i32,
    buffer: glow::Buffer,
    run: Run,
}

/// Collects a frame's sprites and draws them. It allocates nothing once it has seen its largest frame.
pub struct SpriteBatch {
    options: Options,
    /// `None` before OpenGL 3.0 and ES 3.0.
    vertex_array: Option<glow::VertexArray>,
    quads: QuadDrawer,
    submitter: Submitter,
    view: Matrix,
    sprites: Vec<Sprite>,
    /// By layer.
    static_runs: Vec<StaticRun>,
    order: Vec<u32>,
    sorter: Sorter,
}

impl SpriteBatch {
    /// Compiles the shaders and makes the buffers.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn new(gl: &glow::Context, options: Options) -> Result<Self, SpriteError> {
        let capacity = options.max_sprites_per_batch.clamp(1, MAX_QUADS);
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            let submitter = match options.submit {
                Submit::MatrixEach | Submit::OffsetEach => {
                    Submitter::Each(EachSprite::new(gl, options.submit == Submit::OffsetEach)?)
                }
                Submit::Batched => Submitter::Batched(Stream::new(capacity)),
                Submit::Instanced => Submitter::Instanced(Instanced::new(gl, capacity)?),
            };
            let mut vertex_array = None;
            if gl.version().major >= 3 {
                vertex_array = Some(gl.create_vertex_array()?);
                gl.bind_vertex_array(vertex_array);
            }
            let quads = QuadDrawer::new(gl);
            if vertex_array.is_some() {
                gl.bind_vertex_array(None);
            }
            Ok(Self {
                options,
                vertex_array,
                quads: quads?,
                submitter,
                view: pixel_projection([1.0, 1.0]),
                sprites: Vec::new(),
                static_runs: Vec::new(),
                order: Vec::new(),
                sorter: Sorter::default(),
            })
        }
    }

    /// Starts a new list of sprites, which `view` takes to clip space. See [`pixel_projection`].
    pub fn begin(&mut self, view: Matrix) {
        self.view = view;
        self.sprites.clear();
        self.static_runs.clear();
    }

    /// Adds a sprite. Nothing reaches GL until [`Self::end`].
    #[inline]
    pub fn draw(&mut self, sprite: &Sprite) {
        self.sprites.push(*sprite);
    }

    /// Adds a range of a static batch's sprites, under the other sprites of `layer`. The range is cut to the batch.
    pub fn draw_static(&mut self, batch: &StaticBatch, range: impl RangeBounds<usize>, layer: i32) {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => usize::MAX,
        };
        let runs = batch.runs[batch.runs.partition_point(|run| run.sprites.end <= start)..].iter();
        let cut =
            runs.map(|run| Run { sprites: run.sprites.start.max(start)..run.sprites.end.min(end), ..*run });
        let above = self.static_runs.partition_point(|earlier| earlier.layer <= layer);
        for (at, run) in (above..).zip(cut.take_while(|run| !run.sprites.is_empty())) {
            self.static_runs.insert(at, StaticRun { layer, buffer: batch.buffer, run });
        }
    }

    /// Draws everything since [`Self::begin`], under the viewport, scissor, depth and culling state that is set.
    ///
    /// It leaves its program, blend state, buffers and texture bound, with unit 0 active, and no vertex array or
    /// attribute of its own in use.
    ///
    /// # Safety
    /// See the [module](super). The textures and static batches that were drawn must still exist.
    pub unsafe fn end(&mut self, gl: &glow::Context) {
        self.sorter.by_layer(&self.sprites, &mut self.order);
        match &mut self.submitter {
            Submitter::Each(_) => {}
            Submitter::Batched(stream) => stream.next_frame(),
            Submitter::Instanced(instanced) => instanced.next_frame(),
        }
        // SAFETY: the caller vouches that the context is current. Each run is drawn from the buffer that it was made for.
        unsafe {
            match self.vertex_array {
                Some(_) => gl.bind_vertex_array(self.vertex_array),
                None => gl.bind_buffer(glow::ELEMENT_ARRAY_BUFFER, Some(self.quads.indices)),
            }
            gl.blend_equation(glow::FUNC_ADD);
            let binder = &mut Binder::new(gl, &self.view, self.options.cache_binds);
            let mut waiting = &mut self.order[..];
            for next_static in self.static_runs.iter().map(Some).chain([None]) {
                let is_under =
                    |&at: &u32| next_static.is_none_or(|next| self.sprites[at as usize].layer < next.layer);
                let (under, over) = waiting.split_at_mut(waiting.partition_point(is_under));
                waiting = over;
                if self.options.sort {
                    self.sorter.by_material(&self.sprites, under);
                }
                let sprites = under.iter().map(|&at| &self.sprites[at as usize]);
                match &mut self.submitter {
                    _ if under.is_empty() => {}
                    Submitter::Each(each) => each.draw(binder, sprites),
                    Submitter::Batched(stream) => {
                        stream.draw(binder, sprites, quad, |binder, buffer, run| {
                            self.quads.draw(binder, buffer, run)
                        })
                    }
                    Submitter::Instanced(instanced) => instanced.draw(binder, sprites),
                }
                if let Some(next) = next_static {
                    self.quads.draw(binder, next.buffer, &next.run);
                }
            }
            binder.disable_arrays();
            if self.vertex_array.is_some() {
                gl.bind_vertex_array(None);
            }
        }
        self.begin(self.view);
    }

    /// Deletes its GL objects.
    ///
    /// # Safety
    /// See the [module](super).
    pub unsafe fn destroy(self, gl: &glow::Context) {
        // SAFETY: the caller vouches that the context is current.
        unsafe {
            if let Some(array) = self.vertex_array {
                gl.delete_vertex_array(array);
            }
            self.quads.destroy(gl);
            match self.submitter {
                Submitter::Each(each) => each.destroy(gl),
                Submitter::Batched(stream) => stream.destroy(gl),
                Submitter::Instanced(instanced) => instanced.destroy(gl),
            }
        }
    }
}
