//! Paints smooth shapes into an image.

pub type Point = [f32; 2];

/// The distance from a point to a shape's edge, negative inside it.
pub trait Shape: Fn(Point) -> f32 + Copy {}
impl<T: Fn(Point) -> f32 + Copy> Shape for T {}

pub fn disc([x, y]: Point, radius: f32) -> impl Shape {
    move |point: Point| (point[0] - x).hypot(point[1] - y) - radius
}

/// Turned by `angle`. The distance is close enough near the edge, which is all that painting needs.
pub fn oval([x, y]: Point, [wide, high]: Point, angle: f32) -> impl Shape {
    let (sin, cos) = angle.sin_cos();
    move |point: Point| {
        let (dx, dy) = (point[0] - x, point[1] - y);
        let (u, v) = ((dx * cos + dy * sin) / wide, (dy * cos - dx * sin) / high);
        let length = u.hypot(v).max(1e-4);
        (length - 1.0) * length / (u / wide).hypot(v / high).max(1e-4 / wide.min(high))
    }
}

/// A line with round ends.
pub fn stroke(from: Point, to: Point, radius: f32) -> impl Shape {
    let along = [to[0] - from[0], to[1] - from[1]];
    move |point: Point| {
        let (dx, dy) = (point[0] - from[0], point[1] - from[1]);
        let share =
            ((dx * along[0] + dy * along[1]) / (along[0] * along[0] + along[1] * along[1])).clamp(0.0, 1.0);
        (dx - along[0] * share).hypot(dy - along[1] * share) - radius
    }
}

pub fn both(a: impl Shape, b: impl Shape) -> impl Shape {
    move |point: Point| a(point).max(b(point))
}

pub struct Canvas {
    pub size: [u32; 2],
    /// Straight alpha, from 0 to 1.
    pixels: Vec<[f32; 4]>,
}

impl Canvas {
    /// Transparent, but with a colour, which filtering mixes into the edges of what is painted.
    pub fn new(size: [u32; 2], edge_color: u32) -> Self {
        let [red, green, blue] = channels(edge_color);
        Self { size, pixels: vec![[red, green, blue, 0.0]; (size[0] * size[1]) as usize] }
    }

    /// Covers each pixel with `color`, by as much as `coverage` says.
    pub fn wash(&mut self, color: u32, coverage: impl Fn(Point) -> f32) {
        let color = channels(color);
        for (at, pixel) in (0..).zip(&mut self.pixels) {
            let cover =
                coverage([(at % self.size[0]) as f32 + 0.5, (at / self.size[0]) as f32 + 0.5]).min(1.0);
            if cover > 0.0 {
                let alpha = cover + pixel[3] * (1.0 - cover);
                for (channel, paint) in pixel.iter_mut().zip(color) {
                    *channel += (paint - *channel) * cover / alpha;
                }
                pixel[3] = alpha;
            }
        }
    }

    pub fn fill(&mut self, color: u32, shape: impl Shape) {
        self.glaze(color, 1.0, shape);
    }

    pub fn glaze(&mut self, color: u32, opacity: f32, shape: impl Shape) {
        self.wash(color, |point| (0.5 - shape(point)).min(1.0) * opacity);
    }

    /// A cartoon solid: outlined, and shaded on the side away from the sun.
    pub fn solid(&mut self, color: u32, shape: impl Shape) {
        self.fill(0x22301c, move |point: Point| shape(point) - 2.2);
        self.fill(color, shape);
        self.glaze(0x102008, 0.22, both(shape, move |[x, y]: Point| -shape([x + 3.0, y + 5.0])));
    }

    /// An eye that looks along `gaze`, which is -1 for left and 1 for right.
    pub fn eye(&mut self, [x, y]: Point, radius: f32, gaze: f32) {
        self.fill(0x22301c, disc([x, y], radius + 1.2));
        self.fill(0xffffff, disc([x, y], radius));
        self.fill(0x1b1b24, disc([x + gaze * radius * 0.35, y + 0.5], radius * 0.55));
        self.fill(0xffffff, disc([x + gaze * radius * 0.35 - radius * 0.2, y - radius * 0.2], radius * 0.18));
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.pixels.as_flattened().iter().map(|value| (value * 255.0).round() as u8).collect()
    }
}

fn channels(color: u32) -> [f32; 3] {
    [16, 8, 0].map(|shift| f32::from((color >> shift) as u8) / 255.0)
}
