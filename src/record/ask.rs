//! Questions to the driver that take a few numbers and write a few.

use crate::gl::enums::*;
use crate::gl::{Args, Command, Driver};

/// Room for a matrix of doubles, which is the most that any of the names asked for here has.
type Room = [u64; 16];

/// Makes a query whose only pointer comes last. The answer is zeros if the context lacks the command.
pub fn ask_for_room(driver: &mut Driver, command: Command, arguments: &[u32]) -> Room {
    let (last, others) = command.parameters().split_last().expect("a query has somewhere to write");
    assert!(
        last.written && others.len() == arguments.len() && others.iter().all(|each| each.length.is_none())
    );
    let (mut room, mut words) = (Room::default(), [0; 8]);
    for (word, &argument) in words.iter_mut().zip(arguments) {
        *word = argument.into();
    }
    words[arguments.len()] = room.as_mut_ptr() as u64;
    // SAFETY: the only pointer has been checked to be this one, and the recorder asks for no list of values.
    unsafe { driver.call(command, Args(&words[..=arguments.len()])) };
    room
}

/// The first values of 32 bits.
pub fn ask<const N: usize>(driver: &mut Driver, command: Command, arguments: &[u32]) -> [u32; N] {
    let room = ask_for_room(driver, command, arguments);
    std::array::from_fn(|at| bytemuck::cast_slice(&room)[at])
}

/// Makes a query that ends with a capacity, where to put the length, and where to put a name.
pub fn ask_for_name(driver: &mut Driver, command: Command, arguments: &[u32]) -> Vec<u8> {
    assert!(command.parameters().len() == arguments.len() + 3);
    driver.read_text(1024, |driver, room, length, text| {
        let leading = arguments.iter().map(|&argument| argument.into());
        let words: Vec<u64> = leading.chain([room as u64, length as u64, text as u64]).collect();
        // SAFETY: the name has as much room as is claimed.
        unsafe { driver.call(command, Args(&words)) }
    })
}

pub fn shader_source(driver: &mut Driver, shader: u32) -> Vec<u8> {
    let [length] = ask(driver, Command::GetShaderiv, &[shader, SHADER_SOURCE_LENGTH]);
    // SAFETY: the text has as much room as is claimed.
    driver.read_text(length, |gl, room, written, to| unsafe { gl.GetShaderSource(shader, room, written, to) })
}

/// Makes a call that takes only integers, if the context has it.
pub fn make(driver: &mut Driver, command: Command, arguments: &[u32]) {
    assert!(command.parameters().iter().all(|each| each.length.is_none()));
    let words: Vec<u64> = arguments.iter().map(|&argument| argument.into()).collect();
    // SAFETY: it has no pointer, and the recorder makes no draw.
    unsafe { driver.call(command, Args(&words)) };
}

/// Works with a new object, made by `glGen*` and deleted by `glDelete*`.
pub fn with_object<R>(
    driver: &mut Driver,
    [generator, deleter]: [Command; 2],
    work: impl FnOnce(&mut Driver, u32) -> R,
) -> R {
    let [name] = ask(driver, generator, &[1]);
    let result = work(driver, name);
    // SAFETY: there is one name.
    unsafe { driver.call(deleter, Args(&[1, &raw const name as u64])) };
    result
}

pub const A_BUFFER: [Command; 2] = [Command::GenBuffers, Command::DeleteBuffers];
pub const A_FRAMEBUFFER: [Command; 2] = [Command::GenFramebuffers, Command::DeleteFramebuffers];
pub const A_RENDERBUFFER: [Command; 2] = [Command::GenRenderbuffers, Command::DeleteRenderbuffers];
