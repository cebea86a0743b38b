//! The real entry points of one context.

use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicPtr, Ordering};

use super::{Api, Args, COMMAND_COUNT, CallCounts, Command, Device, Pointer};

/// The address of one of the driver's functions.
#[derive(Clone, Copy)]
pub struct Entry(NonNull<c_void>);

// SAFETY: it is the address of code, which belongs to no thread.
unsafe impl Send for Entry {}

impl Entry {
    /// # Safety
    /// `F` must be the function pointer type of the command that this entry was loaded for.
    #[inline(always)]
    pub unsafe fn cast<F: Copy>(self) -> F {
        // SAFETY: a function pointer is an address.
        unsafe { std::mem::transmute_copy(&self.0) }
    }

    /// # Safety
    /// This entry must have been loaded for `command`, and the call must be sound in GL's terms.
    #[inline]
    pub unsafe fn invoke(self, command: Command, args: Args) -> u64 {
        // SAFETY: the invoker has the command's signature.
        unsafe { generated::INVOKERS[command.index()](self, args) }
    }
}

impl Command {
    /// A function with this one's signature that does nothing.
    #[cfg(feature = "cli")]
    pub fn ignorer(self) -> Pointer {
        generated::IGNORERS[self.index()]
    }
}

/// What a loader answered for each command.
pub struct Entries([AtomicPtr<c_void>; COMMAND_COUNT]);

impl Entries {
    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; COMMAND_COUNT])
    }

    #[inline]
    pub fn get(&self, command: Command) -> Option<Entry> {
        NonNull::new(self.0[command.index()].load(Ordering::Relaxed)).map(Entry)
    }

    pub fn set(&self, command: Command, address: Pointer) {
        self.0[command.index()].store(address.cast_mut(), Ordering::Relaxed);
    }

    /// Loads what the proxy calls itself, which the program's own loading may not cover.
    pub fn load_own(&self, mut loader: impl FnMut(&CStr) -> Pointer) {
        for &command in generated::OWN_COMMANDS {
            self.set(command, loader(command.c_name()));
        }
    }
}

pub enum Fill {
    Replace { usage: u32 },
    At { offset: usize },
}

/// Makes the proxy's own calls, through methods named after the commands.
///
/// Having one means that its context is current on this thread: whoever owns it lends it out only then. So a call
/// that takes no pointer is safe. A name that the context lacks would raise an error that the program could see,
/// so callers check the [`Device`] first.
pub struct Driver {
    pub entries: Arc<Entries>,
    /// By core command: the entry of whichever of its names the context offers.
    own: Box<[Option<Entry>; COMMAND_COUNT]>,
    /// The calls made while `counting` was set.
    pub calls: CallCounts,
    /// How many of those calls handed over data, and its bytes.
    pub uploaded: (u64, u64),
    /// Set while optimising. What the proxy asks merely in order to measure is not counted.
    pub counting: bool,
}

impl Driver {
    /// # Safety
    /// It must be used only while a context that these entries serve is current.
    pub unsafe fn new(entries: Arc<Entries>) -> Self {
        Self {
            entries,
            own: Box::new([None; COMMAND_COUNT]),
            calls: CallCounts::default(),
            uploaded: (0, 0),
            counting: false,
        }
    }

    /// Picks the entries for the proxy's own calls. An address proves nothing, as loaders answer for any name,
    /// so only a context that has not been identified yet gets core names unchecked.
    pub fn resolve(&mut self, device: Option<&Device>) {
        self.own.fill(None);
        for &command in generated::OWN_COMMANDS {
            if device.map_or(command == command.core(), |device| device.offers(command)) {
                let own = &mut self.own[command.core().index()];
                let entry = self.entries.get(command);
                // Aliases come after their core name. On ES, an extension's enums may need its own entry points.
                *own = if device.is_some_and(|device| device.api == Api::Es) {
                    entry.or(*own)
                } else {
                    own.or(entry)
                };
            }
        }
    }

    /// The entry that does a core command's work in this context, under whichever name.
    #[cfg(feature = "overlay")]
    pub fn own_address(&self, command: Command) -> Option<Pointer> {
        self.own[command.index()].map(|entry| entry.0.as_ptr().cast_const())
    }

    pub fn can_call(&self, command: Command) -> bool {
        self.own[command.core().index()].is_some()
    }

    fn own_entry(&mut self, command: Command) -> Entry {
        if self.counting {
            self.calls.add(command);
        }
        self.own[command.core().index()]
            .unwrap_or_else(|| panic!("the loader gave no address for {command:?}"))
    }

    /// The first `N` values of a name that has at most 16.
    pub fn integers<const N: usize>(&mut self, name: u32) -> [u32; N] {
        // SAFETY: the only names with more values list formats, which the proxy never asks for.
        let values: [u32; 16] = self.read(|gl, to| unsafe { gl.GetIntegerv(name, to) });
        std::array::from_fn(|at| values[at])
    }

    pub fn integer(&mut self, name: u32) -> u32 {
        self.integers::<1>(name)[0]
    }

    pub fn string(&mut self, name: u32, index: Option<u32>) -> Option<String> {
        let text = match index {
            Some(index) => self.GetStringi(name, index),
            None => self.GetString(name),
        };
        if text.is_null() {
            return None;
        }
        // SAFETY: the driver's strings end in a NUL.
        Some(unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy().into_owned())
    }

    /// A parameter of the buffer that is bound to a target.
    pub fn buffer_value(&mut self, target: u32, name: u32) -> u32 {
        // SAFETY: each of a buffer's parameters has one value.
        self.read(|gl, to| unsafe { gl.GetBufferParameteriv(target, name, to) })
    }

    /// A parameter of one of the draw framebuffer's attachments.
    pub fn attachment_value(&mut self, attachment: u32, name: u32) -> u32 {
        let target = super::enums::FRAMEBUFFER;
        // SAFETY: each of an attachment's parameters has one value.
        self.read(|gl, to| unsafe { gl.GetFramebufferAttachmentParameteriv(target, attachment, name, to) })
    }

    /// A parameter of a program that has one value.
    pub fn program_value(&mut self, program: u32, name: u32) -> u32 {
        // SAFETY: no parameter has more than three values.
        self.read::<[u32; 4]>(|gl, to| unsafe { gl.GetProgramiv(program, name, to) })[0]
    }

    /// Makes one of the proxy's own calls from its words, if the context has the command.
    ///
    /// # Safety
    /// Each pointer must have as much behind it as the call reads or writes.
    #[inline]
    pub unsafe fn call(&mut self, command: Command, args: Args) {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.call_for_result(command, args) };
    }

    /// The same, giving the call's result, or 0.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[inline]
    pub unsafe fn call_for_result(&mut self, command: Command, args: Args) -> u64 {
        if !self.can_call(command) {
            return 0;
        }
        // SAFETY: the entry is the command's, and the caller vouches for the memory.
        unsafe { self.own_entry(command).invoke(command, args) }
    }

    /// Fills `bytes` from the bound buffer, and tells whether it could. The range must be readable.
    pub fn read_buffer(&mut self, target: u32, offset: usize, bytes: &mut [u8]) -> bool {
        let (offset, length) = (offset as isize, bytes.len() as isize);
        // Without the wait, what NVIDIA gives can lack the latest `glBufferSubData`.
        self.Finish();
        if self.can_call(Command::GetBufferSubData) {
            // SAFETY: exactly `bytes` is written.
            unsafe { self.GetBufferSubData(target, offset, length, bytes.as_mut_ptr()) };
            return true;
        }
        let mapping = self.MapBufferRange(target, offset, length, super::enums::MAP_READ_BIT);
        if mapping.is_null() {
            return false;
        }
        // SAFETY: the driver has just mapped this many bytes there.
        bytes.copy_from_slice(unsafe { std::slice::from_raw_parts(mapping.cast(), bytes.len()) });
        self.UnmapBuffer(target) != 0
    }

    /// Fills the bound buffer.
    pub fn upload(&mut self, target: u32, how: Fill, bytes: &[u8]) {
        self.count_upload(bytes);
        let (length, start) = (bytes.len() as isize, bytes.as_ptr());
        // SAFETY: the length is the slice's.
        unsafe {
            match how {
                Fill::Replace { usage } => self.BufferData(target, length, start, usage),
                Fill::At { offset } => self.BufferSubData(target, offset as isize, length, start),
            }
        }
    }

    /// Gives the bound buffer new storage with undefined contents.
    pub fn allocate(&mut self, target: u32, size: usize, usage: u32) {
        // SAFETY: no data is read.
        unsafe { self.BufferData(target, size as isize, ptr::null::<u8>(), usage) };
    }

    /// Fills a range of the bound buffer that no draw reads yet, through a mapping. Tells whether it could.
    pub fn upload_unsynchronized(&mut self, target: u32, offset: usize, bytes: &[u8]) -> bool {
        use super::enums::{MAP_INVALIDATE_RANGE_BIT, MAP_UNSYNCHRONIZED_BIT, MAP_WRITE_BIT};
        let access = MAP_WRITE_BIT | MAP_INVALIDATE_RANGE_BIT | MAP_UNSYNCHRONIZED_BIT;
        let mapping = self.MapBufferRange(target, offset as isize, bytes.len() as isize, access);
        if mapping.is_null() {
            return false;
        }
        self.count_upload(bytes);
        // SAFETY: the driver has just mapped this many bytes there.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), mapping.cast_mut().cast(), bytes.len()) };
        self.UnmapBuffer(target) != 0
    }

    fn count_upload(&mut self, bytes: &[u8]) {
        self.uploaded = (self.uploaded.0 + 1, self.uploaded.1 + bytes.len() as u64);
    }

    /// Reads one value through a getter whose last argument is where to put it.
    pub fn read<T: Default>(&mut self, get: impl FnOnce(&mut Self, *mut T)) -> T {
        let mut value = T::default();
        get(self, &raw mut value);
        value
    }

    /// Reads text through a getter that takes a capacity, where to put the length, and where to put the text.
    pub fn read_text(
        &mut self,
        capacity: u32,
        get: impl FnOnce(&mut Self, i32, *mut i32, *mut u8),
    ) -> Vec<u8> {
        let mut text = vec![0_u8; capacity as usize + 1];
        let mut length = 0;
        get(self, text.len() as i32, &raw mut length, text.as_mut_ptr());
        text.truncate(length.max(0) as usize);
        text
    }
}

#[allow(dead_code, non_snake_case, clippy::all, clippy::undocumented_unsafe_blocks)]
mod generated {
    use super::{Driver, Entry};
    use crate::gl::{Args, AsPointer, COMMAND_COUNT, Command, Handle, Pointer, Word};

    include!(concat!(env!("OUT_DIR"), "/driver.rs"));
}
