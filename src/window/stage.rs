//! Runs a frame loop in a window or without one.

use std::ffi::{CStr, c_void};
use std::ops::ControlFlow;

use anyhow::{Context, Result, bail};
use glow::HasContext;
use winit::event::WindowEvent;
use winit::window::Window;

use crate::overlay::Input;
use crate::surfaces::{Format, GlApi, Surfaces};

const MAX_SIDE: u32 = 8192;

pub type Loader<'a> = &'a dyn Fn(&CStr) -> *const c_void;

/// Where frames are drawn.
#[derive(clap::Args, Clone)]
pub struct Stage {
    /// Draw off screen, with no display
    #[arg(long)]
    pub headless: bool,
    /// The kind of context [default: gles, or else desktop GL]
    #[arg(long, ignore_case = true, value_parser = api_parser())]
    pub api: Option<GlApi>,
    /// The size of the window in points, or of the off-screen surface in pixels
    #[arg(long, value_name = "WxH", default_value = "1280x720", value_parser = parse_size)]
    pub size: [u32; 2],
    /// Wait for the display's refresh, which hides differences in frame time
    #[arg(long)]
    pub vsync: bool,
    /// For a replay, whose size is then in pixels in a window too.
    #[arg(skip)]
    pub exact_format: Option<Format>,
}

fn api_parser() -> impl clap::builder::TypedValueParser<Value = GlApi> {
    use clap::builder::{PossibleValuesParser, TypedValueParser};
    PossibleValuesParser::new(GlApi::ALL.iter().map(|api| api.name()))
        .try_map(|name| GlApi::from_name(&name).ok_or("there is no such API"))
}

fn parse_size(text: &str) -> Result<[u32; 2]> {
    let sides: Vec<_> = text.split(['x', 'X']).map(|side| side.trim().parse::<u32>()).collect();
    match sides[..] {
        [Ok(width @ 1..=MAX_SIDE), Ok(height @ 1..=MAX_SIDE)] => Ok([width, height]),
        _ => bail!("expected a width and height from 1 to {MAX_SIDE}, such as 1280x720"),
    }
}

#[derive(Clone, Copy)]
pub struct Surface {
    pub size: [u32; 2],
    pub pixels_per_point: f32,
}

/// Something that draws frames. Its context is current whenever one of these is called.
pub trait Show {
    /// Called for the first context, and for each that replaces a lost one.
    fn start(&mut self, loader: Loader) -> Result<()>;

    /// Draws a frame, which the stage then presents.
    fn frame(&mut self, surfaces: &mut Surfaces, surface: Surface) -> Result<ControlFlow<()>>;

    fn input(&mut self, _input: Input) {}

    /// Has each event of a window first, and gives `true` to keep it to itself.
    fn window_event(&mut self, _window: &Window, _event: &WindowEvent) -> bool {
        false
    }
    /// One that shows something still need not draw all the time.
    fn wants_frame(&self) -> bool {
        true
    }
    /// Asked even while a hidden window draws no frames.
    fn is_done(&mut self) -> bool {
        false
    }

    /// Called after the last frame has been presented.
    fn finish(&mut self) -> Result<()>;
}

impl Stage {
    pub fn exact(headless: bool, api: GlApi, size: [u32; 2], format: Format) -> Self {
        Self { headless, api: Some(api), size, vsync: false, exact_format: Some(format) }
    }

    /// The kinds of context to try, in order.
    pub fn apis(&self) -> Vec<GlApi> {
        self.api.map_or(vec![GlApi::Gles, GlApi::Core, GlApi::Compat], |api| vec![api])
    }

    pub fn run(&self, title: &str, show: &mut dyn Show) -> Result<()> {
        if !self.headless {
            let events = super::connect().context("a window is needed unless you add --headless")?;
            return super::run(events, self, title, show);
        }
        let format = self.exact_format.unwrap_or(Format::USUAL);
        let mut context = first_success(self.apis(), |api| Surfaces::headless(api, self.size, format))?;
        // SAFETY: the context was just made current.
        let gl = unsafe { glow::Context::from_loader_function_cstr(context.loader()) };
        show.start(&context.loader())?;
        loop {
            let flow = show.frame(&mut context, Surface { size: self.size, pixels_per_point: 1.0 })?;
            context.swap()?;
            // SAFETY: the context is current. Nothing else would make the frame's time include drawing it.
            unsafe { gl.finish() };
            if flow.is_break() {
                return show.finish();
            }
        }
    }
}

/// Gives the first result that is a success, or else the first error. There must be a choice.
pub fn first_success<C, T, E>(choices: Vec<C>, mut attempt: impl FnMut(C) -> Result<T, E>) -> Result<T, E> {
    let mut results = choices.into_iter().map(&mut attempt);
    results.next().expect("there is a choice").or_else(|error| results.find_map(Result::ok).ok_or(error))
}
