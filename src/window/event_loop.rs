//! A frame loop in a winit window with a glutin context.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use glutin::config::Config;
use glutin::display::GetGlDisplay;
use glutin::prelude::*;
use glutin::surface::{SurfaceAttributesBuilder, SwapInterval};
use glutin_winit::{ApiPreference, DisplayBuilder, GlWindow};
use winit::application::ApplicationHandler;
use winit::dpi::{LogicalSize, PhysicalSize, Size};
use winit::event::{MouseButton, MouseScrollDelta, TouchPhase, WindowEvent};
use winit::event_loop::{ActiveEventLoop, ControlFlow, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

use super::stage::{Show, Stage, Surface, first_success};
use crate::overlay::Input;
use crate::surfaces::{Format, Surfaces, Target};

const PIXELS_PER_WHEEL_LINE: f32 = 40.0;

/// In the order in which they must be dropped.
struct Open {
    surfaces: Surfaces,
    window: Window,
}

struct App<'a> {
    stage: &'a Stage,
    title: &'a str,
    show: &'a mut dyn Show,
    open: Option<Open>,
    outcome: Result<()>,
}

pub fn connect() -> Result<EventLoop<()>> {
    // winit's own message starts with a path in its source, which helps nobody.
    EventLoop::new().map_err(|_| anyhow!("cannot reach a display: check DISPLAY or WAYLAND_DISPLAY"))
}

pub fn run(events: EventLoop<()>, stage: &Stage, title: &str, show: &mut dyn Show) -> Result<()> {
    let mut app = App { stage, title, show, open: None, outcome: Ok(()) };
    events.run_app(&mut app)?;
    app.outcome
}

impl App<'_> {
    fn open(&mut self, events: &ActiveEventLoop) -> Result<()> {
        let [width, height] = self.stage.size;
        let size: Size = if self.stage.exact_format.is_some() {
            PhysicalSize::new(width, height).into()
        } else {
            LogicalSize::new(width, height).into()
        };
        let attributes = Window::default_attributes().with_title(self.title).with_inner_size(size);
        let format = self.stage.exact_format.unwrap_or(Format { alpha: 0, ..Format::USUAL });
        let pick = |configs: Box<dyn Iterator<Item = Config> + '_>| {
            format.closest(configs).expect("glutin fails first if there is no config")
        };
        let (window, config) = DisplayBuilder::new()
            .with_preference(ApiPreference::PreferEgl)
            .with_window_attributes(Some(attributes))
            .build(events, Format::template(), pick)
            .map_err(|error| anyhow!("cannot open a GL window: {error}"))?;
        let window = window.context("cannot open a window")?;
        let attributes = window.build_surface_attributes(
            SurfaceAttributesBuilder::default().with_srgb(format.srgb.then_some(true)),
        )?;
        // SAFETY: the window outlives the surface.
        let surface = unsafe { config.display().create_window_surface(&config, &attributes) }?;
        let mut surfaces = Surfaces::new(config, Target::Window(surface));
        first_success(self.stage.apis(), |api| surfaces.add_context(api, None))
            .context("cannot make a GL context")?;
        if let Target::Window(surface) = &surfaces.target {
            // A compositor may refuse, and the panel then says that vsync caps the frames.
            _ = surface.set_swap_interval(
                surfaces.context(),
                if self.stage.vsync { SwapInterval::Wait(NonZeroU32::MIN) } else { SwapInterval::DontWait },
            );
        }
        window.request_redraw();
        self.show.start(&self.open.insert(Open { surfaces, window }).surfaces.loader())
    }

    fn handle(&mut self, events: &ActiveEventLoop, event: WindowEvent) -> Result<()> {
        let Some(Open { surfaces, window }) = self.open.as_mut().filter(|_| !events.exiting()) else {
            return Ok(());
        };
        let mut ends = false;
        match event {
            _ if self.show.window_event(window, &event) => {}
            WindowEvent::CloseRequested => ends = true,
            WindowEvent::KeyboardInput { event, .. }
                if matches!(event.logical_key, Key::Named(NamedKey::Escape | NamedKey::BrowserBack))
                    && event.state.is_pressed() =>
            {
                ends = true
            }
            WindowEvent::Resized(_) => {
                if let Target::Window(surface) = &surfaces.target {
                    window.resize_surface(surface, surfaces.context());
                }
            }
            WindowEvent::RedrawRequested => {
                let size = <[u32; 2]>::from(window.inner_size()).map(|side| side.max(1));
                ends = self
                    .show
                    .frame(surfaces, Surface { size, pixels_per_point: window.scale_factor() as f32 })?
                    .is_break();
                match surfaces.swap() {
                    Err(error) if error.error_kind() == glutin::error::ErrorKind::ContextLost && !ends => {
                        self.open = None;
                        return self.open(events);
                    }
                    swapped => swapped?,
                }
            }
            event => inputs(event).into_iter().for_each(|input| self.show.input(input)),
        }
        if ends {
            events.exit();
            self.show.finish()?;
        }
        Ok(())
    }

    fn stop_on_error(&mut self, events: &ActiveEventLoop, outcome: Result<()>) {
        if outcome.is_err() {
            self.outcome = outcome;
            events.exit();
        }
    }
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, events: &ActiveEventLoop) {
        if self.open.is_none() {
            let outcome = self.open(events);
            self.stop_on_error(events, outcome);
        }
    }

    fn suspended(&mut self, _: &ActiveEventLoop) {
        self.open = None;
    }

    fn window_event(&mut self, events: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let outcome = self.handle(events, event);
        self.stop_on_error(events, outcome);
    }

    fn about_to_wait(&mut self, events: &ActiveEventLoop) {
        events.set_control_flow(ControlFlow::wait_duration(Duration::from_millis(50)));
        if let Some(open) = self.open.as_ref().filter(|_| self.show.wants_frame()) {
            open.window.request_redraw();
        }
        if self.show.is_done() {
            events.exit();
        }
    }

    /// The surface must go while its display connection is still open.
    fn exiting(&mut self, _: &ActiveEventLoop) {
        self.open = None;
    }
}

fn inputs(event: WindowEvent) -> Vec<Input> {
    match event {
        WindowEvent::CursorMoved { position, .. } => vec![Input::PointerMoved(position.into())],
        WindowEvent::CursorLeft { .. } => vec![Input::PointerGone],
        WindowEvent::MouseInput { state, button: MouseButton::Left, .. } => {
            vec![Input::PointerButton(state.is_pressed())]
        }
        WindowEvent::MouseWheel { delta: MouseScrollDelta::LineDelta(_, lines), .. } => {
            vec![Input::Scroll(lines * PIXELS_PER_WHEEL_LINE)]
        }
        WindowEvent::MouseWheel { delta: MouseScrollDelta::PixelDelta(pixels), .. } => {
            vec![Input::Scroll(pixels.y as f32)]
        }
        WindowEvent::Touch(touch) => {
            let moved = Input::PointerMoved(touch.location.into());
            match touch.phase {
                TouchPhase::Started => vec![moved, Input::PointerButton(true)],
                TouchPhase::Moved => vec![moved],
                TouchPhase::Ended | TouchPhase::Cancelled => {
                    vec![moved, Input::PointerButton(false), Input::PointerGone]
                }
            }
        }
        WindowEvent::KeyboardInput { event, is_synthetic: false, .. }
            if event.state.is_pressed() && !event.repeat =>
        {
            match event.logical_key {
                Key::Character(text) => text.chars().map(Input::Key).collect(),
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    }
}
