//! Reads the tables of an ELF object that the dynamic linker has loaded.
//!
//! `dlsym` and `dlopen` cannot stand in for this: inside a constructor they would run other constructors early.

use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use libc::{Elf64_Phdr, Elf64_Rela, Elf64_Sym};

const DT_NEEDED: u64 = 1;
const DT_PLTRELSZ: u64 = 2;
const DT_HASH: u64 = 4;
const DT_STRTAB: u64 = 5;
const DT_SYMTAB: u64 = 6;
const DT_RELA: u64 = 7;
const DT_RELASZ: u64 = 8;
const DT_SONAME: u64 = 14;
const DT_JMPREL: u64 = 23;
const DT_GNU_HASH: u64 = 0x6FFF_FEF5;
const STT_NOTYPE: u8 = 0;
const STT_FUNC: u8 = 2;

/// The relocations that store a symbol's address: in data, in the GOT, and in the PLT's part of the GOT.
const R_ABSOLUTE: u32 = if cfg!(target_arch = "x86_64") { 1 } else { 257 };
const R_GLOB_DAT: u32 = if cfg!(target_arch = "x86_64") { 6 } else { 1025 };
const R_JUMP_SLOT: u32 = if cfg!(target_arch = "x86_64") { 7 } else { 1026 };

/// Its references are good only while it stays loaded.
pub struct Object {
    /// Empty for the executable.
    pub path: &'static CStr,
    pub base: usize,
    segments: &'static [Elf64_Phdr],
    /// Tags and values.
    dynamic: &'static [[u64; 2]],
    strings: usize,
    symbols: usize,
    gnu_hash: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct Definition {
    pub address: usize,
    pub is_function: bool,
}

/// A word in which an object keeps the address of a symbol.
#[derive(Clone, Copy)]
pub struct Binding {
    pub name: &'static CStr,
    slot: &'static AtomicUsize,
    /// The dynamic linker may leave it until the first call.
    is_lazy: bool,
}

impl Binding {
    pub fn address(&self) -> usize {
        self.slot.load(Ordering::Relaxed)
    }
}

impl Object {
    /// # Safety
    /// `info` must come from `dl_iterate_phdr`, and the result must be used only while that object is loaded.
    pub unsafe fn new(info: &libc::dl_phdr_info) -> Self {
        let base = info.dlpi_addr as usize;
        // SAFETY: the dynamic linker has used these same headers, and the dynamic section ends in a tag of 0.
        let (path, segments, dynamic) = unsafe {
            let segments = std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            let dynamic = segments.iter().find(|segment| segment.p_type == libc::PT_DYNAMIC).map(|segment| {
                let start = base.wrapping_add(segment.p_vaddr as usize) as *const [u64; 2];
                std::slice::from_raw_parts(start, (0..).take_while(|&at| (*start.add(at))[0] != 0).count())
            });
            let path = if info.dlpi_name.is_null() { c"" } else { CStr::from_ptr(info.dlpi_name) };
            (path, segments, dynamic.unwrap_or_default())
        };
        let mut object = Self { path, base, segments, dynamic, strings: 0, symbols: 0, gnu_hash: None };
        object.strings = object.table(DT_STRTAB).unwrap_or(0);
        object.symbols = object.table(DT_SYMTAB).unwrap_or(0);
        object.gnu_hash = object.table(DT_GNU_HASH);
        object
    }

    fn values(&self, tag: u64) -> impl Iterator<Item = usize> {
        self.dynamic.iter().filter(move |entry| entry[0] == tag).map(|entry| entry[1] as usize)
    }

    /// glibc has made these absolute, unless the dynamic section is read-only.
    fn table(&self, tag: u64) -> Option<usize> {
        let address = self.values(tag).next()?;
        Some(if self.contains(address) { address } else { self.base.wrapping_add(address) })
    }

    fn range(&self, segment: &Elf64_Phdr) -> Range<usize> {
        let start = self.base.wrapping_add(segment.p_vaddr as usize);
        start..start + segment.p_memsz as usize
    }

    fn segment_at(&self, address: usize) -> Option<&Elf64_Phdr> {
        self.segments
            .iter()
            .find(|segment| segment.p_type == libc::PT_LOAD && self.range(segment).contains(&address))
    }

    pub fn contains(&self, address: usize) -> bool {
        self.segment_at(address).is_some()
    }

    fn string(&self, offset: usize) -> *const c_char {
        (self.strings + offset) as _
    }

    fn name(&self, offset: usize) -> &'static CStr {
        // SAFETY: the offset is one of the object's own, into its table of strings.
        unsafe { CStr::from_ptr(self.string(offset)) }
    }

    fn symbol(&self, index: usize) -> &Elf64_Sym {
        // SAFETY: the index is one of the object's own, into its table of symbols.
        unsafe { &*(self.symbols as *const Elf64_Sym).add(index) }
    }

    /// The names that other objects and the user may know it by: its file's, and its `SONAME`.
    pub fn names(&self) -> impl Iterator<Item = &'static [u8]> {
        let sonames = self.values(DT_SONAME).map(|offset| self.name(offset).to_bytes());
        [file_name(self.path.to_bytes())].into_iter().chain(sonames)
    }

    /// The file names of the libraries that it depends on, in order.
    pub fn needed(&self) -> impl Iterator<Item = &'static [u8]> {
        self.values(DT_NEEDED).map(|offset| file_name(self.name(offset).to_bytes()))
    }

    /// What it exports under this name.
    pub fn find(&self, name: &CStr) -> Option<Definition> {
        let definition = |index: u32| {
            let symbol = self.symbol(index as usize);
            if symbol.st_shndx == 0 || self.name(symbol.st_name as usize) != name {
                return None;
            }
            Some(Definition {
                address: self.base.wrapping_add(symbol.st_value as usize),
                is_function: matches!(symbol.st_info & 0xF, STT_FUNC | STT_NOTYPE),
            })
        };
        match self.gnu_hash {
            Some(table) => search_gnu_hash(table, name, definition),
            None => search_sysv_hash(self.table(DT_HASH)?, name, definition),
        }
    }

    /// Its bindings of the names that `wanted` picks. It gets a pointer, so that most names need not be measured.
    pub fn bindings(&self, wanted: unsafe fn(*const c_char) -> bool) -> impl Iterator<Item = Binding> {
        let relocations = |(table, size)| -> &[Elf64_Rela] {
            let (Some(start), Some(bytes)) = (self.table(table), self.values(size).next()) else {
                return &[];
            };
            // SAFETY: the dynamic linker has read this same table.
            unsafe { std::slice::from_raw_parts(start as _, bytes / size_of::<Elf64_Rela>()) }
        };
        [(DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)].into_iter().flat_map(relocations).filter_map(
            move |relocation| {
                let kind = relocation.r_info as u32;
                if !matches!(kind, R_ABSOLUTE | R_GLOB_DAT | R_JUMP_SLOT) || relocation.r_addend != 0 {
                    return None;
                }
                let name = self.symbol((relocation.r_info >> 32) as usize).st_name as usize;
                let slot = self.base.wrapping_add(relocation.r_offset as usize);
                // SAFETY: the name ends in a NUL, and the slot is an aligned word of the object's.
                unsafe {
                    (wanted(self.string(name)) && slot.is_multiple_of(size_of::<usize>())).then(|| Binding {
                        name: self.name(name),
                        slot: AtomicUsize::from_ptr(slot as _),
                        is_lazy: kind == R_JUMP_SLOT,
                    })
                }
            },
        )
    }

    /// Whether a binding still leads to the object's own stub, which asks the dynamic linker.
    pub fn is_unbound(&self, binding: &Binding) -> bool {
        binding.is_lazy
            && self.contains(binding.address())
            && self.find(binding.name).is_none_or(|own| own.address != binding.address())
    }

    /// Gives `false` if the page cannot be made writable.
    pub fn rebind(&self, binding: &Binding, address: usize) -> bool {
        let slot = binding.slot.as_ptr() as usize;
        let Some(segment) = self.segment_at(slot) else { return false };
        // SAFETY: it takes a plain value.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let page_of = |address: usize| address / page_bytes * page_bytes;
        // glibc protects only the pages that end inside this segment.
        let is_relro =
            self.segments.iter().filter(|segment| segment.p_type == libc::PT_GNU_RELRO).any(|relro| {
                let Range { start, end } = self.range(relro);
                (page_of(start)..page_of(end)).contains(&slot)
            });
        if segment.p_flags & libc::PF_W != 0 && !is_relro {
            binding.slot.store(address, Ordering::Relaxed);
            return true;
        }
        let is_code = segment.p_flags & libc::PF_X != 0 && !is_relro;
        let protection = libc::PROT_READ | if is_code { libc::PROT_EXEC } else { 0 };
        // SAFETY: the page is the object's, and keeps all the access that it had.
        let protect = |protection| unsafe { libc::mprotect(page_of(slot) as _, page_bytes, protection) == 0 };
        if !protect(protection | libc::PROT_WRITE) {
            return false;
        }
        binding.slot.store(address, Ordering::Relaxed);
        protect(protection);
        true
    }
}

pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn word(table: usize, index: u32) -> u32 {
    // SAFETY: the callers follow a hash table's own layout.
    unsafe { *(table as *const u32).add(index as usize) }
}

fn search_gnu_hash<T>(table: usize, name: &CStr, check: impl Fn(u32) -> Option<T>) -> Option<T> {
    let hash =
        name.to_bytes().iter().fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
    let [buckets, first_symbol, bloom_words] = [0, 1, 2].map(|index| word(table, index));
    let first_bucket = 4 + 2 * bloom_words;
    let mut index = word(table, first_bucket + hash.checked_rem(buckets)?);
    if index == 0 {
        return None;
    }
    loop {
        // The lowest bit ends a chain.
        let stored = word(table, first_bucket + buckets + index - first_symbol);
        if stored | 1 == hash | 1
            && let Some(found) = check(index)
        {
            return Some(found);
        }
        if stored & 1 != 0 {
            return None;
        }
        index += 1;
    }
}

fn search_sysv_hash<T>(table: usize, name: &CStr, check: impl Fn(u32) -> Option<T>) -> Option<T> {
    let hash = name.to_bytes().iter().fold(0_u32, |hash, &byte| {
        let shifted = (hash << 4).wrapping_add(byte.into());
        (shifted ^ (shifted & 0xF000_0000) >> 24) & 0x0FFF_FFFF
    });
    let buckets = word(table, 0);
    let first = word(table, 2 + hash.checked_rem(buckets)?);
    let chain = std::iter::successors(Some(first), |&index| Some(word(table, 2 + buckets + index)));
    chain.take_while(|&index| index != 0).find_map(check)
}
