//! Measures, on this device, where the time of one frame of a trace goes.
//!
//! The frame is put on a tape ([`frame`]) and played many times: whole, in pieces, and with work left out
//! ([`timing`], [`costs`]). Its pixels are counted ([`pixels`]), and [`findings`] says what follows.

mod costs;
mod findings;
mod frame;
mod html;
mod measure;
mod minified;
mod objects;
pub mod page;
mod pixels;
mod results;
mod sites;
mod survey;
mod text;
mod timing;

pub use costs::Method;
pub use frame::{FrameChoice, LoopedFrame};
pub use html::page_of;
pub use measure::{Depth, Options, measure};
pub use objects::Objects;
pub use pixels::{Heat, blank_texture, heat_of, texture_named};
pub use results::{Profile, Row};
pub use survey::Work;
