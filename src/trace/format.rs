//! The bytes of a trace. `docs/trace-format.md` describes them for other programs. Numbers are little-endian.
//!
//! ```text
//! file     = MAGIC version:u32 chunk*
//! chunk    = kind:u32 stored:u32 raw:u32 crc:u32 head_crc:u32 zstd[stored]
//! NOTES    = lines of JSON, each a Note
//! CALLS    = record*            (a record never spans two chunks)
//! record   = tag:u16 ...
//!   call   : tag = signature's id | REDUNDANT | SYNTHETIC, then each argument, then any result
//!   others : tag >= FIRST_OTHER, then length:u32 and that many bytes
//! argument = a value of its type's width, or for a pointer:
//!            NULL | ADDRESS value:u64 | DATA length:u32 bytes | OMITTED length:u64
//! ```

pub const MAGIC: &[u8; 8] = b"GLTRACE\0";
pub const VERSION: u32 = 3;

pub const CALLS: u32 = 1;
pub const NOTES: u32 = 2;
pub const CHUNK_HEAD_BYTES: usize = 20;

/// The most that one pointer's data may be. More is left out.
pub const MAX_PAYLOAD_BYTES: usize = 512 << 20;
pub const MAX_CHUNK_BYTES: usize = 1 << 30;
pub const MAX_PARAMETERS: usize = 32;

pub const ID_BITS: u16 = 0x1FFF;
pub const REDUNDANT: u16 = 0x2000;
/// Made by the recorder, not by the program.
pub const SYNTHETIC: u16 = 0x4000;

pub const FIRST_OTHER: u16 = 0x8000;
/// `id:u16`, then a `Signature` as JSON.
pub const SIGNATURE: u16 = 0x8000;
/// `id:u32`. What follows happened in that context.
pub const CONTEXT: u16 = 0x8001;
/// `frame:u64 width:u32 height:u32`. That frame ends here.
pub const FRAME: u16 = 0x8002;
/// `array:u32 offset:u64 bytes`. What the next draw reads from a client array.
pub const CLIENT_ARRAY: u16 = 0x8003;
/// `buffer:u32 offset:u64 bytes`. What the program has written to a mapping.
pub const MAPPED_WRITE: u16 = 0x8004;
/// `nanoseconds:u64`. When the scope's edge, debug group's edge or frame's end that follows came.
pub const TIME: u16 = 0x8005;
/// A name in UTF-8.
pub const SCOPE_BEGIN: u16 = 0x8006;
pub const SCOPE_END: u16 = 0x8007;
/// `site:u64 weight:u32`. Where the next call was made.
pub const CALL_SITE: u16 = 0x8008;
/// `nanoseconds:u64`. How long the next call took.
pub const DURATION: u16 = 0x8009;
/// Something that is not in the trace may have used the state.
pub const UNSEEN_USE: u16 = 0x800A;
/// `id:u32`. The context draws to this surface from here on.
pub const SURFACE: u16 = 0x800B;
/// The context is destroyed.
pub const CONTEXT_END: u16 = 0x800C;

pub const NULL: u8 = 0;
/// An offset into a buffer, a fence, or an address whose memory is not recorded here.
pub const ADDRESS: u8 = 1;
pub const DATA: u8 = 2;
pub const OMITTED: u8 = 3;

/// Appends a record that is not a call.
#[inline]
pub fn push_other(output: &mut impl super::records::Output, tag: u16, parts: &[&[u8]]) {
    output.put(&tag.to_le_bytes());
    output.put(&(parts.iter().map(|part| part.len()).sum::<usize>() as u32).to_le_bytes());
    for part in parts {
        output.put(part);
    }
    output.end_record();
}
