//! Turns a recorded call's arguments into this process's.
//!
//! A trace is not trusted. Every pointer that reaches the driver is null where GL allows that, an offset into a
//! buffer that is bound now, or memory made here that is as large as the call's [`Extent`] in this context.

use super::names::INVALID_NAME;
use super::player::Player;
use crate::gl::LiveCall;
use crate::gl::{Args, Category, Command, Effect, Length, ObjectKind, Parameter, Type};
use crate::record::{Extent, array_set_by, client_reads, extent};
use crate::state::ARRAY_COUNT;
use crate::trace::format::{MAX_PARAMETERS, MAX_PAYLOAD_BYTES};
use crate::trace::{Argument, Call};

/// After every input, for a parameter that has more values on this driver than the table knows of.
pub const PADDING: usize = 256;
/// Far more than any query of state writes.
pub const ANSWER_BYTES: usize = 1 << 20;
/// Each client array's room. Only the pages that are written take memory.
pub const ARRAY_BYTES: usize = 64 << 20;

/// Why a call is not made.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refusal {
    UnknownFunction,
    UnknownSize,
    TooLarge,
    MissingMemory,
    NotLinked,
}

impl Refusal {
    pub fn reason(self) -> &'static str {
        match self {
            Self::UnknownFunction => "this glowscope or this driver does not have the function",
            Self::UnknownSize => "the size of their memory cannot be told",
            Self::TooLarge => "their memory is over the limit",
            Self::MissingMemory => "they would read memory that the trace does not have",
            Self::NotLinked => "this driver cannot link their programs",
        }
    }
}

/// The memory behind one call's pointers, aligned for any type.
#[derive(Default)]
pub struct Scratch {
    buffers: [Vec<u64>; MAX_PARAMETERS],
    /// How many bytes of each the latest call was given.
    lengths: [usize; MAX_PARAMETERS],
    pub texts: Vec<u8>,
    /// Client arrays by number, which must stay where they are between calls.
    pub arrays: Vec<Vec<u8>>,
    /// What GL writes while it selects or feeds back, which must stay too. All contexts have the same.
    retained: Vec<u32>,
}

impl Scratch {
    /// `data`, then zeros up to `length`.
    #[inline]
    fn fill(&mut self, at: usize, data: &[u8], length: usize) -> Result<u64, Refusal> {
        let length = Some(length.max(data.len()))
            .filter(|&length| length <= MAX_PAYLOAD_BYTES)
            .ok_or(Refusal::TooLarge)?;
        let buffer = &mut self.buffers[at];
        buffer.resize(buffer.len().max((length + PADDING) / 8), 0);
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(buffer);
        bytes[..data.len()].copy_from_slice(data);
        bytes[data.len()..length + 8].fill(0);
        self.lengths[at] = length;
        Ok(buffer.as_mut_ptr() as u64)
    }

    /// The memory that an argument points to, if it is one of these buffers.
    pub fn behind(&self, at: usize, address: u64) -> Option<&[u8]> {
        let bytes: &[u8] = bytemuck::cast_slice(&self.buffers[at]);
        bytes.get(..self.lengths[at]).filter(|_| !bytes.is_empty() && bytes.as_ptr() as u64 == address)
    }

    pub fn names(&mut self, at: usize, count: usize) -> &mut [u32] {
        let names: &mut [u32] = bytemuck::cast_slice_mut(&mut self.buffers[at]);
        let count = count.min(names.len());
        &mut names[..count]
    }

    /// The rest of the client array's room that an address is in.
    #[inline]
    pub fn room_from(&mut self, address: usize) -> Option<&mut [u8]> {
        self.arrays.iter_mut().find_map(|room| {
            let start = address.checked_sub(room.as_ptr() as usize).filter(|&start| start < room.len())?;
            Some(&mut room[start..])
        })
    }

    pub fn array(&mut self, number: u32) -> Option<&mut [u8]> {
        self.arrays.resize(ARRAY_COUNT as usize, Vec::new());
        let array = self.arrays.get_mut(number as usize)?;
        if array.is_empty() {
            *array = vec![0; ARRAY_BYTES];
        }
        Some(array)
    }
}

/// Where in its room an array's pointer goes. Different pointers stay different, so that repeats are the same ones.
pub fn array_start(recorded: u64) -> usize {
    (recorded % (1 << 16)) as usize
}

impl Player {
    #[inline]
    pub(super) fn translate(
        &mut self,
        command: Command,
        call: &Call,
        words: &mut [u64],
    ) -> Result<(), Refusal> {
        let (parameters, mut has_pointers) = (command.parameters(), false);
        for ((word, parameter), argument) in words.iter_mut().zip(parameters).zip(call.arguments()) {
            *word = if let Argument::Value(value) = argument { value } else { 0 };
            has_pointers |= parameter.length.is_some();
            if let (Some(kind), None) = (parameter.object, parameter.length) {
                *word = self.name(kind, *word as u32, command.category()).into();
            }
        }
        self.translate_locations(command, words);
        if !has_pointers {
            return Ok(());
        }
        for (at, argument) in call.arguments().enumerate().filter(|&(at, _)| parameters[at].length.is_some())
        {
            words[at] = self.pointer(command, at, argument, Args(words))?;
        }
        if matches!(
            parameters,
            [_, _, Parameter { length: Some(Length::Texts { lengths: Some(_), .. }), .. }, _]
        ) {
            // The strings now end in NULs.
            words[3] = 0;
        }
        if command.core() == Command::UniformSubroutinesuiv {
            self.translate_subroutines(words);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn name(&mut self, kind: ObjectKind, recorded: u32, category: Category) -> u32 {
        if recorded == 0 {
            return 0;
        }
        self.names(kind)
            .get(kind, recorded)
            .or_else(|| (category != Category::Query).then(|| self.invent(kind, recorded))?)
            .unwrap_or(INVALID_NAME)
    }

    #[inline]
    fn pointer(
        &mut self,
        command: Command,
        at: usize,
        argument: Argument,
        args: Args,
    ) -> Result<u64, Refusal> {
        let parameter = command.parameters()[at];
        let data = if let Argument::Data(data) = argument { data } else { &[] };
        let extent = match (command.effect(), parameter.length) {
            // The commonest pointer by far, whose size no state can change.
            (Effect::Uniform(setter), _) if setter.is_one_plain_value(args) => {
                Extent::Bytes(setter.shape.words() * 4)
            }
            (_, Some(Length::Sync)) => {
                return Ok(self.shared().fences.get(&args.get(at)).copied().unwrap_or(0));
            }
            (_, Some(Length::Ignored)) => return Ok(0),
            // SAFETY: the player keeps the context current.
            _ => self
                .with_pipeline(|pipeline| extent(pipeline.inspect(), command, at, args))
                .unwrap_or(Extent::Unknown),
        };
        // These take null to mean that there is no data. Elsewhere a driver may well read through it.
        let may_be_null = || {
            let allocates = matches!(
                command.effect(),
                Effect::Buffer(crate::gl::BufferOp::Data | crate::gl::BufferOp::Storage, _)
            );
            let defines_image =
                matches!(command.effect(), Effect::Image(_)) && !command.name().contains("Sub");
            allocates
                || defines_image
                || parameter.object.is_some() && command.name().starts_with("glBind")
                || matches!(parameter.length, Some(Length::Texel(_)))
        };
        match extent {
            Extent::Offset if matches!(argument, Argument::Value(_)) => Ok(args.get(at)),
            Extent::Offset => Err(Refusal::MissingMemory),
            _ if argument == Argument::Value(0) && may_be_null() => Ok(0),
            Extent::Opaque => {
                // SAFETY: the player keeps the context current, and only a context with texture coordinates is asked.
                let texture_set =
                    || self.with_pipeline(|pipeline| pipeline.client_texture_set()).unwrap_or(0);
                let (number, start) = (array_set_by(command, args, texture_set), array_start(args.get(at)));
                Ok(self.scratch.array(number).ok_or(Refusal::TooLarge)?[start..].as_ptr() as u64)
            }
            Extent::Bytes(_) if parameter.length == Some(Length::Answer) => {
                let buffer = &mut self.scratch.buffers[at];
                // Some answers are as long as the count before them.
                let most = args.0[..at]
                    .iter()
                    .zip(command.parameters())
                    .filter(|(_, each)| each.kind == Type::I32)
                    .map(|(&word, _)| word as i32)
                    .max();
                if most > Some((ANSWER_BYTES / 64) as i32) {
                    return Err(Refusal::TooLarge);
                }
                buffer.resize(buffer.len().max(ANSWER_BYTES / 8), 0);
                Ok(buffer.as_mut_ptr() as u64)
            }
            Extent::Bytes(length)
                if !parameter.written
                    && data.len() < length
                    && !matches!(command.effect(), Effect::Uniform(_))
                    && parameter.name != "length" =>
            {
                Err(Refusal::MissingMemory)
            }
            Extent::Bytes(length) => {
                let address = self.scratch.fill(at, data, length)?;
                for index in 0..if parameter.object.is_some() && !parameter.written { length / 4 } else { 0 }
                {
                    let recorded = self.scratch.names(at, length / 4)[index];
                    let category = if command.name().starts_with("glDelete") {
                        Category::Query
                    } else {
                        command.category()
                    };
                    self.scratch.names(at, length / 4)[index] =
                        self.name(parameter.object.unwrap_or(ObjectKind::Buffer), recorded, category);
                }
                Ok(address)
            }
            Extent::Text(length) => self.scratch.fill(at, data, length.max(0) as usize),
            Extent::Texts { count, .. } => {
                self.scratch.texts = [data, &[0]].concat();
                let starts: Vec<usize> = self
                    .scratch
                    .texts
                    .split_inclusive(|&byte| byte == 0)
                    .take(count.max(0) as usize)
                    .map(|text| text.as_ptr() as usize)
                    .collect();
                if (starts.len() as i32) < count {
                    return Err(Refusal::MissingMemory);
                }
                self.scratch.fill(at, bytemuck::cast_slice(&starts), 0)
            }
            Extent::Offsets(count) => {
                let offsets: Vec<usize> =
                    data.as_chunks().0.iter().map(|&offset| u64::from_le_bytes(offset) as usize).collect();
                self.scratch.fill(
                    at,
                    bytemuck::cast_slice(&offsets),
                    (count.max(0) as usize).saturating_mul(size_of::<usize>()),
                )
            }
            Extent::IndexLists { counts, draws, size } => {
                // The counts come before the indices, so they have been made already.
                let counts = self.scratch.names(counts, draws.max(0) as usize).to_vec();
                // The padding is for the driver's alignment, and for its reading in words.
                self.scratch.texts = [data, &[0; 8]].concat();
                let (mut starts, mut length) = (Vec::new(), 0_usize);
                for count in counts {
                    starts.push((self.scratch.texts.as_ptr() as usize).wrapping_add(length));
                    length = length.saturating_add((count as i32).max(0) as usize * size);
                }
                if length > data.len() || (starts.len() as i32) < draws {
                    return Err(Refusal::MissingMemory);
                }
                self.scratch.fill(at, bytemuck::cast_slice(&starts), 0)
            }
            Extent::Retained(length) if length <= ARRAY_BYTES => {
                if self.scratch.retained.is_empty() {
                    self.scratch.retained = vec![0; ARRAY_BYTES / 4];
                }
                Ok(self.scratch.retained.as_mut_ptr() as u64)
            }
            Extent::Retained(_) => Err(Refusal::TooLarge),
            Extent::Unknown => Err(Refusal::UnknownSize),
        }
    }

    /// Checks that every client array which a call reads is one of the player's, and reaches far enough.
    #[inline]
    pub(super) fn check_client_arrays(&mut self, command: Command, args: Args) -> Result<(), Refusal> {
        // SAFETY: the player keeps the context current, and has just provided the call's memory.
        let call = unsafe { LiveCall::new(command, args.0) };
        let reads = self
            .with_pipeline(|pipeline| client_reads(pipeline.inspect(), call))
            .flatten()
            .ok_or(Refusal::UnknownSize)?;
        for (array, read) in reads {
            if self.scratch.room_from(array.pointer.offset).is_none_or(|room| room.len() < read.end) {
                return Err(Refusal::MissingMemory);
            }
        }
        Ok(())
    }
}
