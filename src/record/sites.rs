//! Finds where in the program a sample of the calls are made.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use crate::analysis::{Sample, SiteId};
use crate::gl::{Args, COMMAND_COUNT, Command, Effect, ObjectKind};
use crate::stats::SourceLine;

/// Room for an unoptimised build's own frames, and some of the program's.
const MAX_FRAMES: usize = 32;
const MAX_LINES: usize = 3;
const MAX_STACKS: usize = 1 << 14;
/// A function's first calls are all sampled. After that, the gap between samples is this share of its calls so far.
const EAGERNESS: u32 = 32;
/// Walking a stack takes as long as recording about 200 calls does.
const MAX_GAP: u32 = 2048;

/// Return addresses, from the innermost.
pub type Stack = Vec<usize>;

#[derive(Clone, Copy, Default)]
struct Schedule {
    calls: u32,
    /// The calls that were skipped before the next sample, and those still to skip.
    gap: u32,
    left: u32,
}

pub struct Sampler {
    by_command: Box<[Schedule; COMMAND_COUNT]>,
    /// A bit for each object, uniform or enum that has been sampled lately, so that rare ones have a site too.
    covered: [u64; 64],
    frames: u64,
    known: FxHashSet<SiteId>,
    random: u32,
}

impl Default for Sampler {
    fn default() -> Self {
        Self {
            by_command: Box::new([Schedule::default(); COMMAND_COUNT]),
            covered: [0; 64],
            frames: 0,
            known: FxHashSet::default(),
            random: 1,
        }
    }
}

impl Sampler {
    /// The word and the bit in `covered` for what a call is about.
    #[inline(always)]
    fn cover(command: Command, effect: Effect, args: Args) -> (usize, u64) {
        let subject = match effect {
            Effect::Set(setters) => match setters.all[0].common_object() {
                Some(ObjectKind::Program | ObjectKind::VertexArray) => args.uint(0),
                Some(_) if args.0.len() == 2 => args.uint(1),
                _ if setters.all[0].is_switch() => args.uint(0),
                _ => 0,
            },
            Effect::Uniform(_) | Effect::GetState => args.uint(0),
            _ => 0,
        };
        let bit = (subject ^ (command.index() as u32) << 16).wrapping_mul(0x9E37_79B9) >> 20;
        (bit as usize / 64, 1 << (bit % 64))
    }

    #[inline(always)]
    pub fn is_due(&self, command: Command, effect: Effect, args: Args) -> bool {
        let (word, bit) = Self::cover(command, effect, args);
        self.by_command[command.index()].left == 0 || self.covered[word] & bit == 0
    }

    /// Everything is sampled again, ever more rarely, as its first use may have been to load it.
    pub fn end_frame(&mut self) {
        self.frames += 1;
        if self.frames.is_power_of_two() {
            self.covered = [0; 64];
        }
    }

    /// The call must not be due.
    #[inline(always)]
    pub fn skip(&mut self, command: Command) {
        self.by_command[command.index()].left -= 1;
    }

    /// Samples the call in progress, if it is due. A stack that has not been seen before goes to `keep`.
    pub fn take(&mut self, command: Command, args: Args, keep: impl FnOnce(SiteId, Stack)) -> Option<Sample> {
        if !self.is_due(command, command.effect(), args) {
            self.skip(command);
            return None;
        }
        let ((word, bit), schedule) =
            (Self::cover(command, command.effect(), args), &mut self.by_command[command.index()]);
        self.covered[word] |= bit;
        let mut weight = 1;
        if schedule.left == 0 {
            weight += schedule.gap;
            schedule.calls = schedule.calls.saturating_add(weight);
            // At random, or it could fall into step with the program's loop.
            self.random = self.random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            schedule.gap = (self.random >> 8) % (2 * (schedule.calls / EAGERNESS).min(MAX_GAP) + 1);
            schedule.left = schedule.gap;
        }
        let mut stack = Stack::with_capacity(MAX_FRAMES);
        let push = |frame: &backtrace::Frame| {
            stack.push(frame.ip() as usize);
            stack.len() < MAX_FRAMES
        };
        cfg_select! {
            // SAFETY: this unwinder needs no lock. The crate's own is held for as long as debug info is being read.
            unix => { unsafe { backtrace::trace_unsynchronized(push) } }
            _ => { backtrace::trace(push) }
        }
        let site = FxBuildHasher.hash_one(&stack);
        if !self.known.contains(&site) {
            if self.known.len() >= MAX_STACKS {
                return None;
            }
            self.known.insert(site);
            keep(site, stack);
        }
        Some(Sample { site, weight })
    }
}

/// The file name of the executable or library that an address is in.
#[cfg(unix)]
fn module_of(address: usize) -> Option<String> {
    // SAFETY: any address may be asked about, and a name that is given ends in a NUL.
    unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        if libc::dladdr(address as _, &mut found) == 0 || found.dli_fname.is_null() {
            return None;
        }
        std::ffi::CStr::from_ptr(found.dli_fname).to_string_lossy().rsplit('/').next().map(str::to_owned)
    }
}

#[cfg(not(unix))]
fn module_of(_: usize) -> Option<String> {
    None
}

/// They can be many times as long as the name.
pub fn without_type_arguments(mut name: String) -> String {
    name.truncate(name.find('<').filter(|&at| at > 0 && name.ends_with('>')).unwrap_or(name.len()));
    name
}

/// The functions at an address, the inlined ones first.
fn functions_at(address: usize, module: &Option<String>) -> Vec<SourceLine> {
    let mut functions = Vec::new();
    backtrace::resolve(address as _, |symbol| {
        functions.push(SourceLine {
            file: symbol.filename().map(|path| path.display().to_string()),
            line: symbol.lineno(),
            function: symbol.name().map(|name| without_type_arguments(format!("{name:#}"))),
            module: module.clone(),
            address: None,
        })
    });
    if functions.is_empty() {
        functions.push(SourceLine { module: module.clone(), ..Default::default() });
    }
    functions
}

/// By its file if it has one, as inlined functions may have lost their paths.
fn is_from(function: &SourceLine, files: &[&str], paths: &[&str]) -> bool {
    let name = function.function.as_deref().unwrap_or_default().trim_start_matches('<');
    match &function.file {
        Some(file) => files.iter().any(|part| file.replace('\\', "/").contains(part)),
        None => paths.iter().any(|path| name.starts_with(path)),
    }
}

/// The program's own part of a stack. The first use reads the debug info, which can take seconds.
pub fn source_lines(stack: &[usize]) -> Vec<SourceLine> {
    let own_library = cfg!(glowscope_preload).then(|| module_of(source_lines as *const () as usize));
    let frames = stack.iter().map(|&address| (address, module_of(address)));
    // What calls `main` is of no interest, and its debug info is large.
    let frames = frames
        .filter(|(_, module)| own_library.as_ref() != Some(module))
        .take_while(|(_, module)| !module.as_ref().is_some_and(|name| name.starts_with("libc.so")));
    let functions: Vec<_> = frames.flat_map(|(address, module)| functions_at(address, &module)).collect();
    own_lines(&functions)
}

/// Picks the program's own from the functions of a stack, which are given from the innermost.
pub fn own_lines(functions: &[SourceLine]) -> Vec<SourceLine> {
    let is_entry_point =
        |function: &_| is_from(function, &["/out/thunks.rs"], &["glowscope::intercept::generated"]);
    let outside = &functions[functions.iter().rposition(is_entry_point).map_or(0, |at| at + 1)..];
    let bindings =
        (["/glow-0.", "/out/bindings.rs", "/rustc/", "/rustlib/"], ["glow::", "gl::", "core::", "std::"]);
    let mut own = outside.iter().filter(|function| !is_from(function, &bindings.0, &bindings.1)).cloned();
    // A library with no debug info is named once, and then whatever called it.
    let (first, mut callers) =
        (own.next(), own.filter(|function| function.line.is_some()).collect::<Vec<_>>());
    // So is a dependency, if the stack reaches the program's own source.
    if callers.iter().any(|function| function.dependency().is_none()) {
        callers.retain(|function| function.dependency().is_none());
    }
    first.into_iter().chain(callers).take(MAX_LINES).collect()
}
