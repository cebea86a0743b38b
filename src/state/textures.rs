//! The textures that are known to exist.

use rustc_hash::FxHashMap;

/// Drivers hand out small names, and textures are bound too often to hash each.
const DIRECT_NAMES: usize = 4096;

/// The position of each texture's target in [`TEXTURE_TARGETS`](super::TEXTURE_TARGETS).
pub struct TextureTargets {
    direct: [Option<u8>; DIRECT_NAMES],
    others: FxHashMap<u32, u8>,
}

impl Default for TextureTargets {
    fn default() -> Self {
        Self { direct: [None; DIRECT_NAMES], others: FxHashMap::default() }
    }
}

impl TextureTargets {
    /// Unless it `looks_up`, only small names are found.
    #[inline(always)]
    pub fn get(&self, name: u32, looks_up: bool) -> Option<u32> {
        let other = || looks_up.then(|| self.others.get(&name).copied())?;
        self.direct.get(name as usize).map_or_else(other, |&target| target).map(u32::from)
    }

    #[cfg(feature = "trace")]
    pub fn names(&self) -> impl Iterator<Item = u32> {
        (0..)
            .zip(&self.direct)
            .filter_map(|(name, target)| target.map(|_| name))
            .chain(self.others.keys().copied())
    }

    pub fn set(&mut self, name: u32, target: Option<u32>) {
        match (self.direct.get_mut(name as usize), target.map(|target| target as u8)) {
            (Some(direct), target) => *direct = target,
            (None, Some(target)) => _ = self.others.insert(name, target),
            (None, None) => _ = self.others.remove(&name),
        }
    }
}
