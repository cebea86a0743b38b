//! A garden under attack, in five lanes. Each frame depends only on its number.

use std::f32::consts::TAU;

use super::art::Art;
use crate::sprites::{Blend, Region, Sprite};

/// Ten times what the ladder is measured at.
pub const MAX_SPRITES: usize = 1_000_000;

const LANES: u32 = 5;
const COLUMNS: u32 = 10;
const CELL: [f32; 2] = [128.0, 120.0];
const FENCE_PANELS: u32 = 5;
const BACKGROUND: usize = (FENCE_PANELS + LANES * COLUMNS) as usize;
/// The frames after which everything repeats, so that time stays exact in a float.
const PERIOD: u64 = 60 * 60 * 10;

/// A lane's sprites from back to front, each with its share of the lane.
const LANE: [(Art, usize); 7] = [
    (Art::Shadow, 16),
    (Art::Bloom, 2),
    (Art::Spitter, 3),
    (Art::Gourd, 1),
    (Art::Snail, 6),
    (Art::Beetle, 12),
    (Art::Seed, 21),
];
/// The light over all lanes, in the same shares.
const LIGHT: [(Art, usize); 2] = [(Art::Glow, 70), (Art::Spark, 70)];

/// A fixed number from 0 to 1 for each `id` and `salt`.
pub fn noise(id: u32, salt: u32) -> f32 {
    let mut bits = id.wrapping_mul(0x9E37_79B9) ^ salt.wrapping_mul(0x85EB_CA6B);
    for _ in 0..2 {
        bits = (bits ^ bits >> 15).wrapping_mul(0x2C1B_3C6D);
    }
    (bits >> 8) as f32 / (1 << 24) as f32
}

/// One sprite's identity.
#[derive(Clone, Copy)]
struct Actor {
    art: Art,
    lane: u32,
    /// Among those with the same art in its lane.
    number: u32,
}

/// Where an actor is at one moment.
#[derive(Clone, Copy)]
struct Pose {
    center: [f32; 2],
    size: [f32; 2],
    rotation: f32,
    tint: [u8; 4],
}

pub struct Scene {
    actors: Vec<Actor>,
    /// Replaces every sprite's width and height, to set how much is rasterised.
    sprite_size: Option<f32>,
}

impl Scene {
    /// The scene's own units, which fill the viewport.
    pub const SIZE: [f32; 2] = [1280.0, 720.0];

    pub fn new(sprites: usize, sprite_size: Option<f32>) -> Self {
        let group =
            |art, lane, count: usize| (0..count as u32).map(move |number| Actor { art, lane, number });
        let mut actors: Vec<_> = group(Art::Fence, 0, FENCE_PANELS as usize).collect();
        actors.extend((0..LANES).flat_map(|lane| group(Art::Turf, lane, COLUMNS as usize)));
        actors.truncate(sprites);
        let lanes = (0..LANES).flat_map(|lane| LANE.map(|(art, share)| (art, lane, share)));
        let groups: Vec<_> = lanes.chain(LIGHT.map(|(art, share)| (art, 0, share))).collect();
        let (background, all_shares) = (actors.len(), groups.iter().map(|group| group.2).sum::<usize>());
        let mut shares = 0;
        for (art, lane, share) in groups {
            shares += share;
            actors.extend(group(
                art,
                lane,
                background + (sprites - background) * shares / all_shares - actors.len(),
            ));
        }
        Self { actors, sprite_size }
    }

    pub fn len(&self) -> usize {
        self.actors.len()
    }

    /// How many of the first sprites never move.
    pub fn background_len(&self) -> usize {
        BACKGROUND.min(self.len())
    }

    /// Every sprite of a frame, from back to front. `regions` is in the order of [`Art::ALL`].
    pub fn sprites<'a>(&'a self, frame: u64, regions: &'a [Region]) -> impl Iterator<Item = Sprite> + 'a {
        let time = (frame % PERIOD) as f32 / 60.0;
        self.actors.iter().map(move |actor| {
            let Pose { center, size, rotation, tint } = actor.pose(time);
            let (layer, blend) = match actor.art {
                Art::Fence | Art::Turf => (0, Blend::Opaque),
                Art::Glow | Art::Spark => (2, Blend::Additive),
                _ => (1, Blend::Alpha),
            };
            let size = self.sprite_size.map_or(size, |side| [side; 2]);
            Sprite { region: regions[actor.art as usize], center, size, rotation, tint, layer, blend }
        })
    }
}

impl Actor {
    fn random(self, salt: u32) -> f32 {
        noise(self.number * LANES + self.lane, self.art as u32 * 16 + salt)
    }

    /// A wave from -1 to 1, out of step with other actors'.
    fn wave(self, time: f32, per_second: f32) -> f32 {
        ((time * per_second + self.random(0)) * TAU).sin()
    }

    fn ground(self) -> f32 {
        CELL[1] * (self.lane as f32 + 1.8)
    }

    fn pose(self, time: f32) -> Pose {
        let plain = |center, size| Pose { center, size, rotation: 0.0, tint: [255; 4] };
        let number = self.number as f32;
        match self.art {
            Art::Fence => plain([(number + 0.5) * 256.0, 60.0], [256.0, 120.0]),
            Art::Turf => Pose {
                tint: if (self.number + self.lane).is_multiple_of(2) {
                    [225, 225, 235, 255]
                } else {
                    [195, 203, 215, 255]
                },
                ..plain([(number + 0.5) * CELL[0], (self.lane as f32 + 1.5) * CELL[1]], CELL)
            },
            Art::Shadow => {
                let Pose { center, size, .. } = self.shadow_caster().pose(time);
                Pose {
                    tint: [255, 255, 255, 90],
                    ..plain([center[0], center[1] + size[1] * 0.43], [size[0] * 0.85, size[0] * 0.26])
                }
            }
            Art::Bloom | Art::Spitter | Art::Gourd => self.plant(time),
            Art::Snail | Art::Beetle => self.pest(time),
            Art::Seed => {
                let from = Actor { art: Art::Spitter, number: self.number % 3, ..self }.plant(time).center;
                let flown = (time * 0.45 + self.random(1)).fract();
                let arc = flown * (1.0 - flown) * 120.0 * self.random(2);
                let center = [
                    from[0] + 40.0 + flown * (380.0 + 330.0 * self.random(3)),
                    from[1] - 10.0 - arc + flown * 30.0,
                ];
                Pose { rotation: flown * 9.0, ..plain(center, [19.0; 2]) }
            }
            Art::Glow | Art::Spark => self.light(time),
        }
    }

    fn shadow_caster(self) -> Self {
        let (art, first, count) = match self.number % 16 {
            0..2 => (Art::Bloom, 0, 2),
            2..5 => (Art::Spitter, 2, 3),
            5 => (Art::Gourd, 5, 1),
            6..10 => (Art::Snail, 6, 4),
            _ => (Art::Beetle, 10, 6),
        };
        Self { art, number: self.number / 16 * count + self.number % 16 - first, ..self }
    }

    fn plant(self, time: f32) -> Pose {
        let (first_column, columns) = match self.art {
            Art::Bloom => (0, 2),
            Art::Spitter => (2, 3),
            _ => (5, 1),
        };
        // In a crowded garden, latecomers squeeze in between the rows.
        let scatter = |salt| if self.number < columns { 0.0 } else { self.random(salt) - 0.5 };
        let x = ((first_column + self.number % columns) as f32 + 0.6 + scatter(1)) * 96.0;
        let height = 92.0 + 4.0 * self.wave(time, 0.9);
        let center = [x, self.ground() - height / 2.0 + scatter(2) * 36.0];
        let sway = if self.art == Art::Gourd { 0.0 } else { 0.07 * self.wave(time, 0.4) };
        let shade = 225 + (30.0 * self.random(3)) as u8;
        Pose { center, size: [184.0 - height, height], rotation: sway, tint: [255, shade, shade, 255] }
    }

    fn pest(self, time: f32) -> Pose {
        let (pace, [width, height]) =
            if self.art == Art::Snail { (0.022, [78.0, 58.0]) } else { (0.05, [56.0, 39.0]) };
        let walked = (time * pace * (0.7 + 0.6 * self.random(1)) + self.random(2)).fract();
        let (step, scale) = (self.wave(time, 45.0 * pace), 0.8 + 0.35 * self.random(3));
        let size = [width * scale * (1.0 + 0.05 * step), height * scale];
        let center = [1330.0 - walked * 730.0, self.ground() + 12.0 - 50.0 * self.random(4) - size[1] / 2.0];
        let is_hit = (time * 0.7 + self.random(5)).fract() < 0.06;
        let hue =
            [if is_hit { 255.0 } else { 170.0 + 85.0 * self.random(6) }, if is_hit { 110.0 } else { 255.0 }];
        let alpha = ((1.0 - walked) * 5000.0) as u8;
        let rotation = if self.art == Art::Beetle { 0.08 * step } else { 0.0 };
        Pose { center, size, rotation, tint: [hue[0] as u8, hue[1] as u8, hue[1] as u8, alpha] }
    }

    fn light(self, time: f32) -> Pose {
        if self.art == Art::Glow {
            let drift = [self.wave(time, 0.05) * 70.0, ((time * 0.08 + self.random(3)) * TAU).sin() * 30.0];
            let center = [self.random(1) * 1280.0 + drift[0], 30.0 + self.random(2) * 660.0 + drift[1]];
            let alpha = (150.0 + 90.0 * self.wave(time, 0.6)) as u8;
            return Pose {
                center,
                size: [26.0 + 22.0 * self.random(4); 2],
                rotation: 0.0,
                tint: [255, 235, 130, alpha],
            };
        }
        let age = (time * 1.3 + self.random(1)).fract();
        let hit = Actor { art: Art::Beetle, lane: self.number % LANES, number: self.number / LANES / 2 }
            .pest(time)
            .center;
        let center =
            [hit[0] - 18.0 - age * 40.0 * self.random(2), hit[1] - age * (70.0 * self.random(3) - 15.0)];
        Pose {
            center,
            size: [28.0 - 14.0 * age; 2],
            rotation: 0.0,
            tint: [255, 220, 150, (255.0 * (1.0 - age)) as u8],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scene_has_exactly_the_sprites_asked_for() {
        for sprites in [0, 1, 54, 55, 56, 499, 500, 100_000] {
            assert_eq!(Scene::new(sprites, None).len(), sprites);
        }
    }
}
