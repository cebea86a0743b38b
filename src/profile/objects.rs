//! What the replay's objects were called in the recorded program, and what they hold.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::survey::{Pass, Target};
use crate::gl::{ObjectKind, enums};
use crate::replay::Player;
use crate::state::{Inventory, Storage};
use crate::stats::MemoryUse;

const LISTED_OBJECTS: usize = 20;

/// Each method takes this driver's name for an object.
pub struct Objects {
    labels: FxHashMap<(ObjectKind, u32), String>,
    inventory: Inventory,
    recorded: FxHashMap<(ObjectKind, u32), u32>,
}

#[derive(Serialize)]
pub struct StoredObject {
    pub kind: String,
    pub name: u32,
    pub label: String,
    pub bytes: u64,
    pub is_target: bool,
    /// Its size and format, or its usage.
    pub about: String,
    pub title: String,
}

#[derive(Serialize)]
pub struct MemoryReport {
    #[serde(flatten)]
    pub total: MemoryUse,
    pub largest: Vec<StoredObject>,
}

fn short_name(value: u32) -> String {
    enums::name(value)
        .filter(|_| value > 4)
        .map_or(String::new(), |name| name.trim_start_matches("GL_").into())
}

impl Objects {
    /// Of the context that is current.
    pub fn of(player: &mut Player) -> Self {
        let (labels, inventory) =
            player.with_objects(|all| (all.labels.clone(), all.inventory.clone())).unwrap_or_default();
        Self { labels, inventory, recorded: player.recorded_names() }
    }

    pub fn name(&self, kind: ObjectKind, live: u32) -> u32 {
        self.recorded.get(&(kind.namespace(), live)).copied().unwrap_or(live)
    }

    pub fn label(&self, kind: ObjectKind, live: u32) -> String {
        self.labels.get(&(kind, live)).map_or(String::new(), |label| label.trim_end().into())
    }

    pub fn storage(&self, kind: ObjectKind, live: u32) -> Option<&Storage> {
        self.inventory.get(kind, live)
    }

    /// Such as `texture 3 "sky"`.
    pub fn title(&self, kind: ObjectKind, live: u32) -> String {
        match (kind, live, self.label(kind, live)) {
            (ObjectKind::Program, 0, _) => "fixed function".into(),
            (ObjectKind::Framebuffer, 0, _) => "the window".into(),
            (_, _, label) if label.is_empty() => format!("{kind} {}", self.name(kind, live)),
            (_, _, label) => format!("{kind} {} \"{label}\"", self.name(kind, live)),
        }
    }

    /// An image's size and format, or a buffer's usage.
    pub fn about(&self, kind: ObjectKind, live: u32) -> String {
        let Some(storage) = self.storage(kind, live) else { return String::new() };
        let format = short_name(storage.format);
        let size = match storage.size {
            _ if kind == ObjectKind::Buffer => return format,
            [width, height, 1] => format!("{width}x{height}"),
            [width, height, depth] => format!("{width}x{height}x{depth}"),
        };
        format!(
            "{}{}",
            format!("{size} {format}").trim_end(),
            if storage.has_mipmaps { ", mipmaps" } else { "" }
        )
    }

    /// A framebuffer with no label is best known by the image that it draws into.
    pub fn target_title(&self, pass: &Pass) -> String {
        let Target { framebuffer, color, depth, .. } = pass.target;
        let mut title = self.title(ObjectKind::Framebuffer, framebuffer);
        if let Some(image) = color.or(depth).filter(|_| framebuffer != 0 && !title.ends_with('"')) {
            let role = if color.is_some() { "" } else { "depth " };
            title += &format!(" into {role}{}", self.title(image.kind, image.name));
        }
        format!("{title} ({}x{})", pass.size[0], pass.size[1])
    }

    pub fn memory(&self) -> MemoryReport {
        let mut all: Vec<_> = self.inventory.objects().filter(|(.., storage)| storage.bytes() > 0).collect();
        all.sort_by_key(|&(kind, live, storage)| (std::cmp::Reverse(storage.bytes()), kind, live));
        let describe = |(kind, live, storage): (ObjectKind, u32, &Storage)| StoredObject {
            kind: kind.to_string(),
            name: self.name(kind, live),
            label: self.label(kind, live),
            bytes: storage.bytes(),
            is_target: storage.is_target,
            about: self.about(kind, live),
            title: self.title(kind, live),
        };
        MemoryReport {
            total: self.inventory.total,
            largest: all.into_iter().take(LISTED_OBJECTS).map(describe).collect(),
        }
    }
}
