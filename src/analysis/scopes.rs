//! Counts and times for each debug group, and each scope that the program names.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Seen;
use crate::gl::Category;
use crate::stats::printable;

/// Names may hold a frame number, so those past this many are counted as one.
const MAX_SCOPES: usize = 4096;
/// GL's least limit. Deeper scopes count toward the one that they are in.
const MAX_DEPTH: usize = 64;

/// What happened in a scope.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScopeCounts {
    /// Every GL call.
    pub calls: u64,
    /// Draws.
    pub draws: u64,
    /// Texture binds.
    pub texture_binds: u64,
    /// Uniform uploads.
    pub uniform_uploads: u64,
    /// Other state changes.
    pub state_changes: u64,
    /// Calls that repeat the current value.
    pub redundant_calls: u64,
    /// The time on the CPU, with the profiler's own. A trace in format 1 has none.
    pub cpu_ms: Option<f64>,
}

/// A debug group or named scope, over all the times that it was entered from the same parent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ScopeStats {
    /// As the program gave it.
    pub name: String,
    /// How many scopes it is inside.
    pub depth: u32,
    /// Without the scopes inside it.
    pub own: ScopeCounts,
    /// With them.
    pub total: ScopeCounts,
}

/// One stay in a scope, in nanoseconds.
pub struct Span {
    node: usize,
    pub context: u32,
    pub start: u64,
    pub end: u64,
}

#[derive(Default)]
struct Node {
    stats: ScopeStats,
    children: FxHashMap<String, usize>,
}

/// The scopes that one context is in, with when each began.
#[derive(Default)]
pub struct Stack {
    open: Vec<(usize, Option<u64>)>,
    too_deep: usize,
    now: Option<u64>,
}

pub struct Scopes {
    /// The first stands for being in none.
    nodes: Vec<Node>,
    spans: Vec<Span>,
}

impl Default for Scopes {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], spans: Vec::new() }
    }
}

impl Scopes {
    #[inline]
    pub fn count(&mut self, stack: &Stack, call: &Seen, draws: u64) {
        let Some(&(node, _)) = stack.open.last() else { return };
        let (own, category) = (&mut self.nodes[node].stats.own, call.command.category());
        own.calls += 1;
        own.draws = own.draws.saturating_add(draws);
        own.texture_binds += u64::from(category == Category::TextureBind);
        own.uniform_uploads += u64::from(category == Category::Uniform);
        own.state_changes += u64::from(category == Category::State);
        own.redundant_calls += u64::from(call.redundant);
    }

    pub fn set_time(&mut self, stack: &mut Stack, now: u64) {
        if let Some((before, &(node, _))) = stack.now.replace(now).zip(stack.open.last()) {
            *self.nodes[node].stats.own.cpu_ms.get_or_insert(0.0) += now.saturating_sub(before) as f64 / 1e6;
        }
    }

    pub fn begin(&mut self, stack: &mut Stack, name: &str) {
        if stack.open.len() == MAX_DEPTH {
            return stack.too_deep += 1;
        }
        let (parent, new) = (stack.open.last().map_or(0, |&(node, _)| node), self.nodes.len());
        let children = &mut self.nodes[parent].children;
        let node = children.get(name).copied().unwrap_or_else(|| {
            *children.entry(if new < MAX_SCOPES { name } else { "(others)" }.to_owned()).or_insert(new)
        });
        if node == new {
            let name = if new < MAX_SCOPES { printable(name) } else { "(others)".into() };
            let stats = ScopeStats { name, depth: stack.open.len() as u32, ..Default::default() };
            self.nodes.push(Node { stats, ..Default::default() });
        }
        stack.open.push((node, stack.now));
    }

    pub fn end(&mut self, stack: &mut Stack, context: u32) {
        if stack.too_deep > 0 {
            stack.too_deep -= 1;
        } else if let Some(((node, Some(start)), end)) = stack.open.pop().zip(stack.now) {
            self.spans.push(Span { node, context, start, end });
        }
    }

    pub fn spans(&self) -> impl Iterator<Item = (&str, &Span)> {
        self.spans.iter().map(|span| (&*self.nodes[span.node].stats.name, span))
    }

    pub fn end_frame(&mut self) {
        self.spans.clear();
    }

    pub fn clear(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.stats.own = ScopeCounts::default());
    }

    /// Lists what is inside a node, in the order first seen, and gives the node's total.
    fn list(&self, node: usize, listed: &mut Vec<ScopeStats>) -> ScopeCounts {
        let mut children: Vec<_> = self.nodes[node].children.values().copied().collect();
        children.sort_unstable();
        let mut sum = self.nodes[node].stats.own;
        for child in children {
            let at = listed.len();
            listed.push(self.nodes[child].stats.clone());
            let total = self.list(child, listed);
            listed[at].total = total;
            listed.truncate(if total == ScopeCounts::default() { at } else { usize::MAX });
            sum = ScopeCounts {
                calls: sum.calls + total.calls,
                draws: sum.draws.saturating_add(total.draws),
                texture_binds: sum.texture_binds + total.texture_binds,
                uniform_uploads: sum.uniform_uploads + total.uniform_uploads,
                state_changes: sum.state_changes + total.state_changes,
                redundant_calls: sum.redundant_calls + total.redundant_calls,
                cpu_ms: [sum.cpu_ms, total.cpu_ms].into_iter().flatten().reduce(|a, b| a + b),
            };
        }
        sum
    }

    pub fn finish(&self) -> Vec<ScopeStats> {
        let mut listed = Vec::new();
        self.list(0, &mut listed);
        listed
    }
}
