//! Finds the source lines of another process's stacks, on a thread of its own, as reading debug info can take seconds.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use addr2line::Loader;
use object::Object;

use crate::preload::protocol::CallSite;
use crate::record::{own_lines, without_type_arguments};
use crate::stats::SourceLine;
use crate::trace::Note;

const DEBUG_FOLDER: &str = "/usr/lib/debug";

pub struct Symbols {
    sites: mpsc::Sender<CallSite>,
    notes: mpsc::Receiver<Note>,
}

impl Symbols {
    pub fn start() -> Self {
        let ((sites, wanted), (found, notes)) = (mpsc::channel::<CallSite>(), mpsc::channel());
        std::thread::spawn(move || {
            let mut modules = HashMap::new();
            for site in wanted {
                let mut functions = Vec::new();
                for (path, address) in site.frames {
                    let module = modules.entry(path).or_insert_with_key(|path| Module::open(path.as_ref()));
                    functions.extend(module.functions_at(address));
                }
                _ = found.send(Note::CallSite { id: site.id, stack: own_lines(&functions) });
            }
        });
        Self { sites, notes }
    }

    pub fn look_up(&self, site: CallSite) {
        _ = self.sites.send(site);
    }

    /// The notes that are ready.
    pub fn ready(&self) -> impl Iterator<Item = Note> {
        self.notes.try_iter()
    }

    /// Waits for the rest.
    pub fn finish(self) -> impl Iterator<Item = Note> {
        drop(self.sites);
        self.notes.into_iter()
    }
}

struct Module {
    name: Option<String>,
    loader: Option<Loader>,
}

/// Where a stripped file's debug info has been put, in the places that gdb looks in.
fn separate_debug_file(path: &Path) -> Option<PathBuf> {
    let data = object::ReadCache::new(std::fs::File::open(path).ok()?);
    let (file, folder) = (object::File::parse(&data).ok()?, path.parent()?);
    if file.has_debug_symbols() {
        return None;
    }
    let mut places = Vec::new();
    if let Ok(Some([first, rest @ ..])) = file.build_id() {
        let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
        places.push(format!("{DEBUG_FOLDER}/.build-id/{first:02x}/{rest}.debug").into());
    }
    if let Ok(Some((name, _))) = file.gnu_debuglink() {
        let installed = Path::new(DEBUG_FOLDER).join(folder.strip_prefix("/").unwrap_or(folder));
        places.extend(
            [folder, &folder.join(".debug"), &installed].map(|place| place.join(OsStr::from_bytes(name))),
        );
    }
    places.into_iter().find(|place: &PathBuf| place.is_file() && place != path)
}

impl Module {
    fn open(path: &Path) -> Self {
        let loader = Loader::new(separate_debug_file(path).as_deref().unwrap_or(path)).ok();
        Self { name: path.file_name().map(|name| name.to_string_lossy().into_owned()), loader }
    }

    /// The functions that a return address is in, the inlined ones first.
    fn functions_at(&self, address: u64) -> Vec<SourceLine> {
        let call = address.saturating_sub(1);
        let unknown = SourceLine { module: self.name.clone(), address: Some(call), ..Default::default() };
        let Some(loader) = &self.loader else { return vec![unknown] };
        let readable =
            |name: &str| without_type_arguments(addr2line::demangle_auto(name.into(), None).into_owned());
        let mut functions = Vec::new();
        if let Ok(mut frames) = loader.find_frames(call) {
            while let Ok(Some(frame)) = frames.next() {
                let name = frame.function.as_ref().and_then(|function| function.raw_name().ok());
                functions.push(SourceLine {
                    file: frame.location.as_ref().and_then(|location| Some(location.file?.to_owned())),
                    line: frame.location.as_ref().and_then(|location| location.line),
                    function: name.as_deref().or_else(|| loader.find_symbol(call)).map(readable),
                    address: unknown.address.filter(|_| frame.location.is_none()),
                    ..unknown.clone()
                });
            }
        }
        if functions.is_empty() {
            functions.push(SourceLine { function: loader.find_symbol(call).map(readable), ..unknown });
        }
        functions
    }
}
