//! The garden's pictures.

use std::f32::consts::TAU;

use super::canvas::{Canvas, Point, both, disc, oval, stroke};
use super::scene::noise;

const OUTLINE: u32 = 0x22301c;
const LEAF: u32 = 0x4fae3c;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Art {
    Fence,
    Turf,
    Shadow,
    Bloom,
    Spitter,
    Gourd,
    Snail,
    Beetle,
    Seed,
    Glow,
    Spark,
}

impl Art {
    pub const ALL: [Self; 11] = [
        Self::Fence,
        Self::Turf,
        Self::Shadow,
        Self::Bloom,
        Self::Spitter,
        Self::Gourd,
        Self::Snail,
        Self::Beetle,
        Self::Seed,
        Self::Glow,
        Self::Spark,
    ];

    pub fn paint(self) -> Canvas {
        match self {
            Self::Fence => fence(),
            Self::Turf => turf(),
            Self::Shadow => soft([64, 32], 0x0c1c08, |[x, y]| (1.0 - x.hypot(y)) * 2.5),
            Self::Bloom => bloom(),
            Self::Spitter => spitter(),
            Self::Gourd => gourd(),
            Self::Snail => snail(),
            Self::Beetle => beetle(),
            Self::Seed => seed(),
            Self::Glow => soft([64, 64], 0xffffff, |[x, y]| (1.0 - x.hypot(y)).max(0.0).powi(2)),
            Self::Spark => soft([32, 32], 0xffffff, |[x, y]| (1.0 - x.abs().sqrt() - y.abs().sqrt()) * 3.0),
        }
    }
}

/// One colour, with a coverage over the square from -1 to 1.
fn soft(size: [u32; 2], color: u32, coverage: impl Fn(Point) -> f32) -> Canvas {
    let mut canvas = Canvas::new(size, color);
    canvas.wash(color, |point| coverage([0, 1].map(|axis| point[axis] * 2.0 / size[axis] as f32 - 1.0)));
    canvas
}

/// A strip of sky, hedge and pickets that repeats from side to side.
fn fence() -> Canvas {
    let mut canvas = Canvas::new([256, 128], 0);
    canvas.wash(0x4a5fb0, |_| 1.0);
    canvas.wash(0xf7b57c, |[_, y]| y / 70.0);
    for bush in 0..=6 {
        let height = [50.0, 60.0, 46.0, 58.0, 52.0, 62.0][bush % 6];
        canvas.fill(0x2c6338, disc([bush as f32 * 256.0 / 6.0, height + 14.0], 32.0));
    }
    canvas.wash(0x1f4d2c, |[_, y]| (y - 64.0) / 30.0);
    for rail in [84.0, 110.0] {
        canvas.solid(0xb98a56, stroke([-20.0, rail], [276.0, rail], 4.0));
    }
    for picket in (0..8).map(|at| at as f32 * 32.0 + 16.0) {
        canvas.solid(0xf0e2c0, stroke([picket, 72.0], [picket, 140.0], 9.0));
    }
    canvas.wash(0x2f7a30, |[x, y]| y - 121.0 + 3.0 * (x * TAU / 8.0).sin());
    canvas
}

fn turf() -> Canvas {
    let mut canvas = Canvas::new([128, 120], 0);
    canvas.wash(0x6cbf4a, |_| 1.0);
    for blade in 0..40 {
        let [x, y] = [noise(blade, 1) * 116.0 + 6.0, noise(blade, 2) * 104.0 + 12.0];
        let color = if blade % 3 == 0 { 0x9be06c } else { 0x4a9c38 };
        canvas.glaze(color, 0.7, stroke([x, y], [x + noise(blade, 3) * 6.0 - 3.0, y - 7.0], 1.0));
    }
    canvas.wash(0x2f6b2a, |[_, y]| (y - 108.0) / 40.0);
    canvas
}

fn stem_and_leaves(canvas: &mut Canvas, top: Point) {
    canvas.solid(LEAF, stroke([47.0, 86.0], top, 3.0));
    canvas.solid(LEAF, oval([33.0, 84.0], [15.0, 6.0], 0.35));
    canvas.solid(LEAF, oval([62.0, 84.0], [15.0, 6.0], -0.35));
}

/// A flower whose face is a lantern.
fn bloom() -> Canvas {
    let mut canvas = Canvas::new([96, 96], OUTLINE);
    stem_and_leaves(&mut canvas, [48.0, 45.0]);
    for angle in (0..7).map(|petal| petal as f32 * TAU / 7.0 - TAU / 4.0) {
        canvas.solid(
            0xf58ad0,
            oval([48.0 + 20.0 * angle.cos(), 38.0 + 20.0 * angle.sin()], [13.0, 9.0], angle),
        );
    }
    canvas.solid(0xffe88a, disc([48.0, 38.0], 16.0));
    for x in [42.0, 54.0] {
        canvas.fill(OUTLINE, oval([x, 35.0], [2.0, 3.2], 0.0));
    }
    canvas.fill(0xb5502c, both(disc([48.0, 42.0], 6.0), |[_, y]: Point| 43.0 - y));
    canvas
}

/// A bluebell that has turned its trumpet on the pests.
fn spitter() -> Canvas {
    let mut canvas = Canvas::new([96, 96], OUTLINE);
    stem_and_leaves(&mut canvas, [38.0, 45.0]);
    canvas.solid(LEAF, oval([18.0, 22.0], [12.0, 5.0], 0.8));
    let flare =
        |[x, y]: Point| ((y - 38.0).abs() - 9.0 - ((x - 52.0) / 9.0).powi(2)).max((x - 64.0).abs() - 16.0);
    canvas.solid(0x6a8df0, move |point: Point| disc([40.0, 36.0], 20.0)(point).min(flare(point)));
    canvas.solid(0x9db6ff, oval([81.0, 38.0], [6.0, 18.0], 0.0));
    canvas.fill(0x252a66, oval([82.0, 38.0], [3.0, 11.0], 0.0));
    canvas.eye([44.0, 30.0], 6.5, 1.0);
    canvas.fill(OUTLINE, stroke([36.0, 20.0], [52.0, 25.0], 1.4));
    canvas
}

/// A pumpkin that stands in the way.
fn gourd() -> Canvas {
    let mut canvas = Canvas::new([96, 96], OUTLINE);
    canvas.solid(0x5d8a2f, stroke([48.0, 34.0], [54.0, 18.0], 4.0));
    for (x, wide, color) in [(28.0, 20.0, 0xe07a22), (68.0, 20.0, 0xe07a22), (48.0, 23.0, 0xf79a36)] {
        canvas.solid(color, oval([x, 60.0], [wide, 29.0], 0.0));
    }
    canvas.eye([43.0, 54.0], 6.0, 1.0);
    canvas.eye([60.0, 54.0], 6.0, 1.0);
    canvas.fill(OUTLINE, stroke([45.0, 71.0], [58.0, 70.0], 1.5));
    canvas
}

fn snail() -> Canvas {
    let mut canvas = Canvas::new([96, 72], OUTLINE);
    for x in [12.0, 26.0] {
        canvas.solid(0xe6d39a, stroke([20.0, 40.0], [x, 14.0], 1.6));
        canvas.eye([x, 12.0], 5.0, -1.0);
    }
    canvas.solid(0xe6d39a, |point: Point| {
        stroke([22.0, 60.0], [84.0, 62.0], 6.0)(point).min(stroke([21.0, 58.0], [19.0, 38.0], 9.0)(point))
    });
    let shell = disc([57.0, 37.0], 25.0);
    canvas.solid(0xa565c9, shell);
    let spiral = |[x, y]: Point| {
        (((x - 57.0).hypot(y - 37.0) - (y - 37.0).atan2(x - 57.0) * 10.0 / TAU).rem_euclid(10.0) - 5.0).abs()
            - 1.1
    };
    canvas.fill(0x5c2f7d, both(shell, spiral));
    canvas
}

fn beetle() -> Canvas {
    let mut canvas = Canvas::new([80, 56], OUTLINE);
    for x in [30.0, 45.0, 60.0] {
        canvas.fill(OUTLINE, stroke([x, 38.0], [x - 5.0, 51.0], 2.2));
    }
    canvas.fill(OUTLINE, stroke([16.0, 24.0], [7.0, 9.0], 1.4));
    canvas.solid(0x47424f, disc([18.0, 32.0], 11.0));
    let back = both(oval([48.0, 34.0], [26.0, 27.0], 0.0), |[_, y]: Point| y - 41.0);
    canvas.solid(0xe8483a, back);
    for (center, radius) in [([37.0, 27.0], 4.5), ([52.0, 17.0], 4.0), ([59.0, 31.0], 5.0)] {
        canvas.fill(0x3a1620, disc(center, radius));
    }
    canvas.glaze(0xffffff, 0.5, oval([38.0, 15.0], [7.0, 2.5], -0.6));
    canvas.eye([15.0, 30.0], 4.5, -1.0);
    canvas
}

fn seed() -> Canvas {
    let mut canvas = Canvas::new([24, 24], OUTLINE);
    canvas.solid(0xf6f0b0, oval([12.0, 12.0], [8.5, 6.0], 0.0));
    canvas.fill(0xb78a3a, stroke([8.0, 12.0], [16.0, 12.0], 0.8));
    canvas
}
