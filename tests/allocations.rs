//! Once warm, neither the proxy nor the sprite batcher allocates.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "every block is a GL call on the current context, or forwards to the system allocator"
)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use glowscope::sprites::{Blend, Image, Options, Sprite, SpriteBatch, pixel_projection};
use glowscope::{GlApi, Headless, Optimize, Profiler};

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn warm_frames_allocate_nothing() {
    for (options, optimize) in
        [(Options::NAIVE, Optimize::OFF), (Options::NAIVE, Optimize::ALL), (Options::TUNED, Optimize::OFF)]
    {
        let (context, profiler) = (Headless::new(GlApi::Gles, [32, 32]).unwrap(), Profiler::new());
        let gl = unsafe { glow::Context::from_loader_function_cstr(profiler.wrap(context.loader())) };
        let regions =
            [(); 3].map(|()| unsafe { Image::new([1, 1], &[255; 4]).unwrap().upload(&gl) }.unwrap());
        let mut batch =
            unsafe { SpriteBatch::new(&gl, Options { max_sprites_per_batch: 64, ..options }) }.unwrap();
        profiler.set_optimize(optimize);
        // The history of frames grows until it is full.
        (0..8192).for_each(|_| profiler.end_frame());
        let mut frames = |count| {
            let before = ALLOCATIONS.get();
            for _ in 0..count {
                batch.begin(pixel_projection([32.0; 2]));
                for at in 0..200 {
                    let blend = if at % 50 < 10 { Blend::Additive } else { Blend::Alpha };
                    batch.draw(&Sprite {
                        layer: at as i32 / 70 % 2,
                        blend,
                        ..Sprite::new(regions[at % 3], [at as f32 % 31.0, at as f32 / 7.0])
                    });
                }
                unsafe { batch.end(&gl) };
                profiler.end_frame();
                unsafe { glow::HasContext::finish(&gl) };
            }
            ALLOCATIONS.get() - before
        };
        frames(60);
        assert_eq!(frames(20), 0, "{options:?} with {optimize}");
    }
}
