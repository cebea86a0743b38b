//! Paints the panel over a program that has no egui.

use std::ffi::{CStr, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use egui::{Align2, Event, Modifiers, Pos2, Rect, Ui, Vec2};

use super::Panel;
use super::error::{OverlayError, OverlayErrorKind};
use super::saved_state::SavedState;
use crate::gl::{Api, Command, Device, Driver, Entries};
use crate::intercept::Profiler;

/// Laying out the panel costs far more than painting it again, so between inputs it is done only this often.
const REFRESH_INTERVAL: Duration = Duration::from_millis(125);
/// And at most once in this many frames.
const REFRESH_FRAMES: u32 = 4;
/// egui needs a few passes after an input to settle its layout.
const PASSES_AFTER_INPUT: u32 = 3;
const WIDTH: f32 = 360.0;

/// What the user does, in the window's pixels from its top left.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Input {
    /// The mouse or a finger is here.
    PointerMoved([f32; 2]),
    /// The main button or the finger went down (`true`) or up.
    PointerButton(bool),
    /// The mouse left the window, or the finger is gone.
    PointerGone,
    /// Positive moves the contents down.
    Scroll(f32),
    /// A letter key was pressed. See [`Panel`] for the keys; H hides and shows the overlay.
    Key(char),
}

/// A [`Panel`] in a window of its own, painted over the program's frame.
///
/// Its GL calls bypass the proxy, so they are not counted, and it puts back all the state that it touches.
///
/// ```
/// # let context = glowscope::Headless::new(glowscope::GlApi::Gles, [640, 480])?;
/// # let loader = context.loader();
/// let profiler = glowscope::Profiler::new();
/// let gl = unsafe { glow::Context::from_loader_function_cstr(profiler.wrap(&loader)) };
/// let mut overlay = unsafe { glowscope::Overlay::new(&profiler, &loader) }?;
///
/// // For each event:
/// let taken = overlay.input(glowscope::Input::Key('b'));
/// // Every frame, after drawing and before the swap:
/// profiler.end_frame();
/// unsafe { overlay.paint([640, 480], 1.0) };
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Overlay {
    /// The panel that it shows.
    pub panel: Panel,
    /// While `false`, nothing is painted, but samples are still taken and keys still work.
    pub visible: bool,
    driver: Driver,
    device: Device,
    painter: egui_glow::Painter,
    egui: egui::Context,
    events: Vec<Event>,
    pointer: Pos2,
    /// The pointer is over the panel, or is dragging something in it.
    has_pointer: bool,
    surface: ([u32; 2], f32),
    started: Instant,
    /// When the panel was last laid out, and the frames since.
    laid_out: (Instant, u32),
    passes_owed: u32,
    /// Painting has panicked, so nothing more is painted.
    is_broken: bool,
    primitives: Vec<egui::ClippedPrimitive>,
}

/// egui's painter checks for errors, which would take the program's own away from it.
extern "system" fn no_error() -> u32 {
    glow::NO_ERROR
}

impl Overlay {
    /// `loader` is the driver's own, not the one that [`Profiler::wrap`] gives.
    ///
    /// # Safety
    /// The profiler's context must be current.
    pub unsafe fn new(
        profiler: &Profiler,
        mut loader: impl FnMut(&CStr) -> *const c_void,
    ) -> Result<Self, OverlayError> {
        profiler.flush();
        // SAFETY: every method that uses it has its caller vouch that the context is current.
        let mut driver = unsafe { Driver::new(Arc::new(Entries::new())) };
        driver.entries.load_own(&mut loader);
        // SAFETY: the caller vouches for the loader, and that the context is current.
        unsafe {
            let device = Device::probe(&mut driver).ok_or(OverlayError::new(OverlayErrorKind::NoContext))?;
            if device.version < 20
                || device.api == Api::Es && device.version < 30 && !device.has("OES_element_index_uint")
            {
                return Err(OverlayError::new(OverlayErrorKind::DriverTooOld));
            }
            let gl = Arc::new(glow::Context::from_loader_function_cstr(|name| {
                match Command::find(name.to_bytes()) {
                    Some(Command::GetError) => no_error as *const c_void,
                    // GLES 2 has vertex arrays under other names than the ones that glow asks for.
                    command => command
                        .and_then(|command| driver.own_address(command))
                        .unwrap_or_else(|| loader(name)),
                }
            }));
            let saved = SavedState::take(&mut driver, &device)
                .ok_or(OverlayError::new(OverlayErrorKind::StateCannotBeSaved))?;
            let painter = egui_glow::Painter::new(gl, "", None, false).map_err(OverlayError::of_painter)?;
            drop(saved);
            let egui = egui::Context::default();
            egui.set_theme(egui::Theme::Dark);
            egui.all_styles_mut(|style| {
                style.animation_time = 0.0;
                style.interaction.selectable_labels = false;
                style.visuals.window_shadow = egui::Shadow::NONE;
                style.visuals.widgets.noninteractive.fg_stroke.color = egui::Color32::from_gray(200);
            });
            Ok(Self {
                panel: Panel::new(profiler),
                visible: true,
                driver,
                device,
                painter,
                egui,
                events: Vec::new(),
                pointer: Pos2::ZERO,
                has_pointer: false,
                surface: ([0, 0], 1.0),
                started: Instant::now(),
                laid_out: (Instant::now(), 0),
                passes_owed: 0,
                is_broken: false,
                primitives: Vec::new(),
            })
        }
    }

    /// Takes an input. Gives `true` if it was meant for the overlay, so that the program can ignore it.
    pub fn input(&mut self, input: Input) -> bool {
        let (modifiers, had_pointer) = (Modifiers::NONE, self.has_pointer);
        let event = match input {
            Input::Key(letter) => return self.key(letter),
            Input::PointerMoved(position) => {
                self.pointer = Pos2::from(position) / self.surface.1;
                let over = self
                    .egui
                    .layer_id_at(self.pointer)
                    .is_some_and(|layer| layer.order != egui::Order::Background);
                self.has_pointer = self.visible
                    && (over || had_pointer && self.egui.input(|input| input.pointer.any_down()));
                Event::PointerMoved(self.pointer)
            }
            Input::PointerButton(pressed) => Event::PointerButton {
                pos: self.pointer,
                button: egui::PointerButton::Primary,
                pressed,
                modifiers,
            },
            Input::PointerGone => Event::PointerGone,
            Input::Scroll(pixels) => Event::MouseWheel {
                unit: egui::MouseWheelUnit::Point,
                delta: Vec2::new(0.0, pixels / self.surface.1),
                phase: egui::TouchPhase::Move,
                source: egui::MouseWheelSource::Unknown,
                modifiers,
            },
        };
        // A click anywhere closes a menu, and a release anywhere ends a drag.
        if had_pointer || self.has_pointer || self.visible && matches!(input, Input::PointerButton(_)) {
            self.events.push(event);
        }
        self.has_pointer
    }

    fn key(&mut self, letter: char) -> bool {
        let key = egui::Key::from_name(letter.encode_utf8(&mut [0; 4])).filter(|_| self.panel.keys);
        let Some(key) = key.filter(|key| *key == egui::Key::H || Panel::KEYS.contains(key)) else {
            return false;
        };
        self.visible ^= key == egui::Key::H;
        let event = |pressed| Event::Key {
            key,
            physical_key: None,
            pressed,
            repeat: false,
            modifiers: Modifiers::NONE,
        };
        self.events.extend([event(true), event(false)]);
        true
    }

    /// Paints on the default framebuffer, which is `size` pixels. Call it after [`Profiler::end_frame`].
    ///
    /// # Safety
    /// The profiler's context must be current.
    pub unsafe fn paint(&mut self, size: [u32; 2], pixels_per_point: f32) {
        // SAFETY: the caller vouches that the context is current.
        unsafe { self.paint_with(size, pixels_per_point, |_| {}) };
    }

    /// [`Self::paint`], with the program's own `controls` under the panel's. They are not run in every frame.
    ///
    /// # Safety
    /// The profiler's context must be current.
    pub unsafe fn paint_with(
        &mut self,
        size: [u32; 2],
        pixels_per_point: f32,
        mut controls: impl FnMut(&mut Ui),
    ) {
        let started = Instant::now();
        if !self.is_broken
            && catch_unwind(AssertUnwindSafe(|| self.paint_frame(size, pixels_per_point, &mut controls)))
                .is_err()
        {
            self.is_broken = true;
            crate::warn("a panic while painting has stopped the overlay");
        }
        self.panel.comparison.profiler().history().add_profiler_time(started.elapsed());
    }

    fn paint_frame(&mut self, size: [u32; 2], pixels_per_point: f32, mut controls: &mut dyn FnMut(&mut Ui)) {
        self.panel.comparison.profiler().flush();
        if self.surface != (size, pixels_per_point) {
            if self.surface.0 != [0, 0] {
                self.panel.reset();
            }
            (self.surface, self.passes_owed) = ((size, pixels_per_point), PASSES_AFTER_INPUT);
        }
        self.panel.comparison.update();
        if size.contains(&0) || pixels_per_point.is_nan() || pixels_per_point <= 0.0 {
            return self.events.clear();
        }
        if !self.events.is_empty() {
            self.passes_owed = PASSES_AFTER_INPUT;
        }
        self.laid_out.1 = self.laid_out.1.saturating_add(1);
        let is_due = self.passes_owed > 0
            || self.visible
                && self.laid_out.1 >= REFRESH_FRAMES
                && self.laid_out.0.elapsed() >= REFRESH_INTERVAL;
        if !is_due && !self.visible {
            return;
        }
        let Some(_saved) = SavedState::take(&mut self.driver, &self.device) else {
            return self.events.clear();
        };
        let mut textures = egui::TexturesDelta::default();
        if is_due {
            self.panel.comparison.leave_out_this_frame();
            (self.laid_out, self.passes_owed) = ((Instant::now(), 0), self.passes_owed.saturating_sub(1));
            let mut input = egui::RawInput {
                screen_rect: Some(Rect::from_min_size(
                    Pos2::ZERO,
                    Vec2::from(size.map(|side| side as f32)) / pixels_per_point,
                )),
                max_texture_side: Some(self.painter.max_texture_side()),
                time: Some(self.started.elapsed().as_secs_f64()),
                events: std::mem::take(&mut self.events),
                ..Default::default()
            };
            input.viewports.entry(input.viewport_id).or_default().native_pixels_per_point =
                Some(pixels_per_point);
            let output =
                self.egui.run_ui(input, |ui| show(ui.ctx(), &mut self.panel, self.visible, &mut controls));
            // Scrolling is smoothed over several passes.
            self.passes_owed = self.passes_owed.max(self.egui.input(|input| input.is_scrolling()).into());
            self.primitives = self.egui.tessellate(output.shapes, output.pixels_per_point);
            textures = output.textures_delta;
        }
        self.painter.paint_and_update_textures(size, pixels_per_point, &self.primitives, &mut textures);
    }

    /// Deletes its GL objects. Without this, they last as long as the context.
    ///
    /// # Safety
    /// The profiler's context must be current.
    pub unsafe fn destroy(mut self) {
        self.panel.comparison.profiler().flush();
        self.painter.destroy();
    }
}

fn show(context: &egui::Context, panel: &mut Panel, visible: bool, controls: &mut dyn FnMut(&mut Ui)) {
    if context.current_pass_index() == 0 {
        panel.read_keys(context);
    }
    if !visible {
        return;
    }
    let screen = context.content_rect();
    let (align, margin) = if screen.height() > screen.width() {
        (Align2::CENTER_BOTTOM, Vec2::ZERO)
    } else {
        (Align2::RIGHT_TOP, Vec2::new(-4.0, 4.0))
    };
    let room = screen.size() - Vec2::new(22.0, 52.0);
    egui::Window::new("glowscope")
        .anchor(align, margin)
        .resizable(false)
        .default_height(screen.height())
        .show(context, |ui| {
            ui.set_width(room.x.clamp(100.0, WIDTH));
            egui::ScrollArea::vertical().max_height(room.y).show(ui, |ui| {
                panel.controls(ui);
                controls(ui);
                panel.results(ui);
            });
        });
}
