//! The sprite batcher, through its public interface.

use glow::HasContext;
use glowscope::sprites::*;
use glowscope::{GlApi, Headless, Profiler};

use crate::raw::Gl;
use crate::session::{SIZE, headless};

const SUBMITS: [Submit; 4] = [Submit::MatrixEach, Submit::OffsetEach, Submit::Batched, Submit::Instanced];

struct Canvas {
    gl: glow::Context,
    profiler: Profiler,
    context: Headless,
}

impl Canvas {
    fn new() -> Self {
        let (context, profiler) = (headless(GlApi::Gles, SIZE), Profiler::new());
        Self {
            gl: unsafe { glow::Context::from_loader_function_cstr(profiler.wrap(context.loader())) },
            profiler,
            context,
        }
    }

    /// An atlas of squares of one colour each.
    fn atlas(&self, squares: &[(u32, [u8; 4])], options: AtlasOptions) -> Result<Atlas, SpriteError> {
        let pixels: Vec<_> =
            squares.iter().map(|(side, color)| color.repeat((side * side) as usize)).collect();
        let images: Vec<_> = squares
            .iter()
            .zip(&pixels)
            .map(|((side, _), pixels)| Image::new([*side; 2], pixels).unwrap())
            .collect();
        unsafe { Atlas::new(&self.gl, &images, options) }
    }

    /// One frame's pixels, the top row first.
    fn draw(&self, options: Options, sprites: impl FnOnce(&mut SpriteBatch)) -> Vec<[u8; 4]> {
        unsafe {
            let mut batch = SpriteBatch::new(&self.gl, options).unwrap();
            self.profiler.end_frame();
            self.gl.clear(glow::COLOR_BUFFER_BIT);
            batch.begin(pixel_projection([64.0; 2]));
            sprites(&mut batch);
            batch.end(&self.gl);
            self.profiler.end_frame();
            batch.destroy(&self.gl);
            assert_eq!(self.gl.get_error(), glow::NO_ERROR);
        }
        Gl::load(self.context.loader())
            .pixels(SIZE)
            .as_chunks()
            .0
            .chunks(64)
            .rev()
            .flatten()
            .copied()
            .collect()
    }

    fn draws(&self) -> u64 {
        self.profiler.last_frame().unwrap().asked.draws
    }
}

const RED: [u8; 4] = [255, 0, 0, 255];
const GREEN: [u8; 4] = [0, 255, 0, 255];
const BLUE: [u8; 4] = [0, 0, 255, 255];

#[test]
fn atlas_edges_do_not_bleed_under_scaling_and_rotation() {
    let canvas = Canvas::new();
    let squares: Vec<_> = (0..40).map(|at| (5, if at == 17 { GREEN } else { RED })).collect();
    let stray_pixels = |padding| {
        let atlas = canvas.atlas(&squares, AtlasOptions { padding, page_size: 64 }).unwrap();
        let poses = [1.7, 4.3, 23.9, 47.0]
            .into_iter()
            .flat_map(|side| [0.0, 0.3, 2.2].map(|rotation| (side, rotation)));
        let pictures = poses.map(|(side, rotation)| {
            let sprite = Sprite { size: [side; 2], rotation, ..Sprite::new(atlas.region(17), [31.3, 32.6]) };
            canvas.draw(Options::TUNED, |batch| batch.draw(&sprite))
        });
        pictures
            .inspect(|picture| assert!(picture.iter().any(|pixel| pixel[1] > 0)))
            .flatten()
            .filter(|&pixel| pixel != GREEN && pixel != [0; 4])
            .count()
    };
    assert_eq!(stray_pixels(AtlasOptions::default().padding), 0);
    assert!(stray_pixels(0) > 0, "the test cannot see bleeding");
}

#[test]
fn a_source_rectangle_does_not_reach_its_neighbours() {
    let canvas = Canvas::new();
    let sheet: Vec<u8> = (0..12 * 4).flat_map(|at| [RED, GREEN, BLUE][at % 12 / 4]).collect();
    let sheet = unsafe { Image::new([12, 4], &sheet).unwrap().upload(&canvas.gl) }.unwrap();
    for submit in SUBMITS {
        let sprite = Sprite { size: [64.0; 2], ..Sprite::new(sheet.part([4, 0], [4, 4]), [32.0; 2]) };
        assert_eq!(
            canvas.draw(Options { submit, ..Options::TUNED }, |batch| batch.draw(&sprite)),
            [GREEN; 64 * 64],
            "{submit:?}"
        );
    }
}

#[test]
fn images_spill_onto_more_pages_and_one_that_is_too_large_is_named() {
    let canvas = Canvas::new();
    let options = AtlasOptions { page_size: 64, padding: 2 };
    let atlas = canvas.atlas(&[(60, RED), (28, GREEN), (28, BLUE), (60, GREEN)], options).unwrap();
    assert_eq!(atlas.pages().len(), 3);
    assert_eq!(
        canvas.draw(Options::TUNED, |batch| batch.draw(&Sprite::new(atlas.region(2), [0.0; 2])))[0],
        BLUE
    );
    let error = canvas.atlas(&[(4, RED), (61, RED)], options).unwrap_err();
    assert!(error.to_string().starts_with("image 1 is 61x61, but at most 60x60 fits"), "{error}");
    let limit = unsafe { canvas.gl.get_parameter_i32(glow::MAX_TEXTURE_SIZE) } as u32;
    let pixels = vec![0; limit as usize * 4];
    let too_wide = unsafe {
        Atlas::new(
            &canvas.gl,
            &[Image::new([limit, 1], &pixels).unwrap()],
            AtlasOptions { page_size: u32::MAX, padding: 1 },
        )
    };
    assert!(matches!(too_wide, Err(SpriteError::ImageTooLarge { .. })));
    assert_eq!(
        Image::new([2, 2], &[0; 12]).unwrap_err().kind(),
        glowscope::sprites::SpriteErrorKind::ImageLength
    );
}

#[test]
fn overlapping_sprites_keep_their_order_and_layers_come_first() {
    let canvas = Canvas::new();
    let pages = canvas
        .atlas(&[(12, RED), (12, GREEN), (12, BLUE)], AtlasOptions { page_size: 16, padding: 2 })
        .unwrap();
    for submit in SUBMITS {
        let picture = canvas.draw(Options { submit, ..Options::TUNED }, |batch| {
            batch.draw(&Sprite { layer: 1, ..Sprite::new(pages.region(1), [6.0, 40.0]) });
            for (image, center) in
                [(0, [6.0, 40.0]), (1, [30.0, 6.0]), (2, [36.0, 6.0]), (0, [44.0, 6.0]), (1, [58.0, 58.0])]
            {
                batch.draw(&Sprite::new(pages.region(image), center));
            }
        });
        assert_eq!(
            [40 * 64 + 6, 6 * 64 + 33, 6 * 64 + 40].map(|at| picture[at]),
            [GREEN, BLUE, RED],
            "{submit:?}"
        );
    }
}

#[test]
fn more_sprites_than_a_buffer_holds_start_a_new_batch() {
    let canvas = Canvas::new();
    let dot = canvas.atlas(&[(1, [255; 4])], Default::default()).unwrap().region(0);
    let dots = |batch: &mut SpriteBatch| {
        (0..40_000).for_each(|at| {
            batch.draw(&Sprite {
                tint: [(at % 251) as u8, 9, 9, 255],
                ..Sprite::new(dot, [(at % 64) as f32 + 0.5, (at / 625) as f32 + 0.5])
            })
        });
    };
    let expected = canvas.draw(Options { max_sprites_per_batch: 1000, ..Options::TUNED }, dots);
    assert_eq!((canvas.draws(), expected[64 * 64 - 1][0]), (40, (39_999 % 251) as u8));
    assert_eq!(canvas.draw(Options { max_sprites_per_batch: usize::MAX, ..Options::TUNED }, dots), expected);
    assert_eq!(canvas.draws(), 3);
}

#[test]
fn a_static_batch_is_drawn_by_range_in_its_layer_however_large() {
    let canvas = Canvas::new();
    let dot = canvas.atlas(&[(1, [255; 4])], Default::default()).unwrap().region(0);
    let at_pixel =
        |at: usize, tint, layer| Sprite { tint, layer, ..Sprite::new(dot, [(at % 64) as f32 + 0.5, 0.5]) };
    let fixed = unsafe {
        StaticBatch::new(&canvas.gl, &(0..20_000).map(|at| at_pixel(at, RED, 0)).collect::<Vec<_>>())
    }
    .unwrap();
    for submit in SUBMITS {
        let picture = canvas.draw(Options { submit, ..Options::TUNED }, |batch| {
            batch.draw(&at_pixel(0, GREEN, 5));
            batch.draw(&at_pixel(1, BLUE, 4));
            batch.draw_static(&fixed, 16_383..=16_386, 5);
            batch.draw_static(&fixed, 30_000.., 0);
        });
        assert_eq!([63, 0, 1, 2, 3].map(|at| picture[at]), [RED, GREEN, RED, RED, [0; 4]], "{submit:?}");
    }
}

#[test]
fn blend_modes_combine_as_named() {
    let canvas = Canvas::new();
    let white = canvas.atlas(&[(2, [255; 4])], Default::default()).unwrap().region(0);
    for (blend, expected) in [
        (Blend::Alpha, [100, 50]),
        (Blend::Premultiplied, [100, 100]),
        (Blend::Additive, [200, 50]),
        (Blend::Opaque, [0, 100]),
    ] {
        let picture = canvas.draw(Options::TUNED, |batch| {
            batch.draw(&Sprite { tint: [200, 0, 0, 255], ..Sprite::new(white, [1.0; 2]) });
            batch.draw(&Sprite { tint: [0, 100, 0, 128], blend, ..Sprite::new(white, [1.0; 2]) });
        });
        assert!(
            picture[0].iter().zip(expected).all(|(got, expected)| got.abs_diff(expected) <= 1),
            "{blend:?}: {:?}",
            picture[0]
        );
    }
}
