//! Decides the order in which sprites are drawn.
//!
//! Sorting a layer by texture would change which of two overlapping sprites is on top. So a sprite joins an earlier
//! run of its material only if nothing drawn in a later run touches it, which a coarse grid tells in constant time.

use rustc_hash::FxHashMap;

use super::Sprite;
use super::sprite::Material;

/// Cells along each side of the grid.
const GRID: usize = 48;

/// Owns its working memory, so that ordering allocates nothing once warm.
#[derive(Default)]
pub struct Sorter {
    /// A sort key in the high half, and a sprite's position in the low one.
    keys: Vec<u64>,
    spare: Vec<u64>,
    latest_runs: FxHashMap<Material, u32>,
    /// The latest run that has drawn in each cell.
    grid: Vec<u32>,
}

impl Sorter {
    /// Fills `order` with the sprites' positions, lowest layer first.
    pub fn by_layer(&mut self, sprites: &[Sprite], order: &mut Vec<u32>) {
        order.clear();
        order.extend(0..sprites.len() as u32);
        if !sprites.is_sorted_by_key(|sprite| sprite.layer) {
            let lowest = sprites.iter().map(|sprite| sprite.layer).min().unwrap_or(0);
            self.keys.clear();
            self.keys.extend(order.iter().map(|&at| key(sprites[at as usize].layer.abs_diff(lowest), at)));
            self.sort_into(order);
        }
    }

    /// Reorders `order` into fewer runs of one material, keeping the order of any two sprites that may overlap.
    pub fn by_material(&mut self, sprites: &[Sprite], order: &mut [u32]) {
        let listed = || order.iter().map(|&at| &sprites[at as usize]);
        if !self.revisits_a_material(listed()) {
            return;
        }
        let everything =
            listed().map(bounds).fold([[f32::MAX; 2], [f32::MIN; 2]], |[low, high], [from, to]| {
                [[0, 1].map(|axis| low[axis].min(from[axis])), [0, 1].map(|axis| high[axis].max(to[axis]))]
            });
        let scale = [0, 1].map(|axis| GRID as f32 / (everything[1][axis] - everything[0][axis]));
        let cell = |point: [f32; 2]| {
            [0, 1].map(|axis| (((point[axis] - everything[0][axis]) * scale[axis]) as usize).min(GRID - 1))
        };
        self.grid.clear();
        self.grid.resize(GRID * GRID, 0);
        self.latest_runs.clear();
        self.keys.clear();
        let mut runs = 0;
        for (&at, sprite) in order.iter().zip(listed()) {
            let [[left, top], [right, bottom]] = bounds(sprite).map(cell);
            let rows = (top..=bottom).map(|row| row * GRID + left..row * GRID + right.max(left) + 1);
            let covered_by = rows.clone().flat_map(|row| &self.grid[row]).copied().max().unwrap_or(0);
            let run = self.latest_runs.entry(sprite.material()).or_insert(0);
            if *run == 0 || *run < covered_by {
                runs += 1;
                *run = runs;
            }
            for row in rows {
                self.grid[row].fill(*run);
            }
            self.keys.push(key(*run, at));
        }
        self.sort_into(order);
    }

    /// Unless some material comes back after another, there is nothing to gain.
    fn revisits_a_material<'a>(&mut self, sprites: impl Iterator<Item = &'a Sprite>) -> bool {
        self.latest_runs.clear();
        let mut last = None;
        for material in sprites.map(Sprite::material) {
            if last != Some(material) && self.latest_runs.insert(material, 0).is_some() {
                return true;
            }
            last = Some(material);
        }
        false
    }

    /// A stable radix sort on the keys' high halves, over only the bytes that are in use.
    fn sort_into(&mut self, order: &mut [u32]) {
        let used_bits = self.keys.iter().fold(0, |bits, key| bits | key);
        self.spare.resize(self.keys.len(), 0);
        for shift in [32, 40, 48, 56].into_iter().filter(|shift| used_bits >> shift & 0xFF != 0) {
            let digit = |key: u64| (key >> shift & 0xFF) as usize;
            let mut starts = [0; 256];
            for &key in &self.keys {
                starts[digit(key)] += 1;
            }
            let mut total = 0;
            for start in &mut starts {
                let count = *start;
                *start = total;
                total += count;
            }
            for &key in &self.keys {
                self.spare[starts[digit(key)]] = key;
                starts[digit(key)] += 1;
            }
            std::mem::swap(&mut self.keys, &mut self.spare);
        }
        for (at, &key) in order.iter_mut().zip(&self.keys) {
            *at = key as u32;
        }
    }
}

fn key(rank: u32, at: u32) -> u64 {
    u64::from(rank) << 32 | u64::from(at)
}

/// The corners of a box around a sprite. It needs no sine or cosine: a turn by `a` adds at most `a` times the other side.
#[inline]
fn bounds(sprite: &Sprite) -> [[f32; 2]; 2] {
    let [width, height] = sprite.size.map(|side| side.abs() / 2.0);
    let (turn, radius) = (sprite.rotation.abs(), (width * width + height * height).sqrt());
    let reach = [(width + turn * height).min(radius), (height + turn * width).min(radius)];
    [-1.0, 1.0].map(|sign| [0, 1].map(|axis| sprite.center[axis] + sign * reach[axis]))
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU32;

    use super::*;
    use crate::sprites::Region;

    fn sprite(texture: u32, center: [f32; 2]) -> Sprite {
        Sprite::new(Region::whole(glow::NativeTexture(NonZeroU32::new(texture).unwrap()), [10, 10]), center)
    }

    fn ordered(sprites: &[Sprite]) -> Vec<u32> {
        let (mut sorter, mut order) = (Sorter::default(), Vec::new());
        sorter.by_layer(sprites, &mut order);
        sorter.by_material(sprites, &mut order);
        order
    }

    #[test]
    fn a_sprite_joins_its_texture_unless_something_in_between_overlaps_it() {
        let scene =
            |last| [sprite(1, [0.0, 0.0]), sprite(2, [50.0, 0.0]), sprite(3, [55.0, 0.0]), sprite(1, last)];
        assert_eq!(ordered(&scene([100.0, 0.0])), [0, 3, 1, 2]);
        assert_eq!(ordered(&scene([60.0, 0.0])), [0, 1, 2, 3]);
    }

    #[test]
    fn layers_sort_stably_over_their_whole_range() {
        let sprites = [7, i32::MAX, -300, 7, i32::MIN].map(|layer| Sprite { layer, ..sprite(1, [0.0; 2]) });
        assert_eq!(ordered(&sprites), [4, 2, 0, 3, 1]);
    }

    #[test]
    fn no_point_is_ever_covered_in_another_order() {
        let covers = |sprite: &Sprite, point: [f32; 2]| {
            let ([cos, sin], [x, y]) = (sprite.turn(), [0, 1].map(|axis| point[axis] - sprite.center[axis]));
            (x * cos + y * sin).abs() <= sprite.size[0].abs() / 2.0
                && (y * cos - x * sin).abs() <= sprite.size[1].abs() / 2.0
        };
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut up_to = |limit: f32| random.f32() * limit;
            let sprites: Vec<_> = (0..200)
                .map(|_| Sprite {
                    size: [up_to(80.0) - 40.0, up_to(40.0)],
                    rotation: up_to(2.0).powi(3) - 1.0,
                    layer: up_to(3.0) as i32,
                    ..sprite(1 + up_to(4.0) as u32, [up_to(400.0), up_to(400.0)])
                })
                .collect();
            let order = ordered(&sprites);
            assert!(
                !order.is_sorted_by_key(|&at| (sprites[at as usize].layer, at)),
                "seed {seed} was not reordered"
            );
            for point in (0..500).map(|_| [up_to(400.0), up_to(400.0)]) {
                let over = order.iter().filter(|&&at| covers(&sprites[at as usize], point));
                assert!(
                    over.is_sorted_by_key(|&at| (sprites[at as usize].layer, at)),
                    "seed {seed}, at {point:?}"
                );
            }
        }
    }
}
