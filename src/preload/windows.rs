//! Tells the main window, whose swaps end frames, from a program's other windows.

/// Those that have been used least lately are forgotten, as GLX windows can go without a word.
const MAX_WINDOWS: usize = 64;
/// A window's size is asked for again after this many of its swaps.
const ASK_EVERY: u64 = 32;
/// A window takes over from the main one when it weighs this many times as much.
const TAKEOVER: f64 = 1.5;
/// However patient a window has learnt to be, it takes over after about twice this many swaps in a row.
const MAX_STREAK: u64 = 30;

#[derive(Default)]
struct Window {
    id: usize,
    /// In pixels. It is asked for only once there are two windows.
    area: u64,
    /// Draws and clears since its last swap.
    draws: u64,
    /// Of its recent frames.
    weight: f64,
    swaps: u64,
    /// Its swaps since another window last ended a frame.
    streak: u64,
    /// The longest streak after which the main window has come back.
    longest_streak: u64,
    is_counted: bool,
}

impl Window {
    /// Neither a large panel of text nor a small, busy toolbar outweighs the scene.
    fn pending_weight(&self) -> f64 {
        self.area.max(1) as f64 * (1.0 + self.draws as f64).sqrt()
    }
}

#[derive(Default)]
pub struct Windows {
    /// The one that was used last comes last.
    all: Vec<Window>,
    main: Option<usize>,
    /// How many windows have had swaps that ended no frame, and how many such swaps there were.
    pub other_windows: u64,
    pub other_swaps: u64,
}

impl Windows {
    fn window(&mut self, id: usize) -> &mut Window {
        let window = match self.all.iter().position(|window| window.id == id) {
            Some(at) => self.all.remove(at),
            None => Window { id, ..Window::default() },
        };
        if self.all.len() == MAX_WINDOWS {
            self.all.remove(0);
        }
        self.all.push_mut(window)
    }

    /// Whether it is time to ask for a window's size. That matters only if some other has been drawn to, or is `next`.
    pub fn wants_area(&self, id: usize, next: usize) -> bool {
        let is_used = |window: &Window| window.swaps > 0 || window.draws > 0;
        let has_rival =
            next != 0 && next != id || self.all.iter().any(|other| other.id != id && is_used(other));
        let window = self.all.iter().find(|window| window.id == id);
        has_rival && window.is_none_or(|window| window.area == 0 || window.swaps % ASK_EVERY == 0)
    }

    pub fn add_draws(&mut self, id: usize, draws: u64) {
        self.window(id).draws += draws;
    }

    pub fn set_area(&mut self, id: usize, area: u64) {
        let window = self.window(id);
        if area > window.area {
            window.weight *= area as f64 / window.area.max(1) as f64;
            window.area = area;
        }
    }

    pub fn destroy(&mut self, id: usize) {
        self.all.retain(|window| window.id != id);
    }

    pub fn destroy_all(&mut self) {
        self.all.clear();
    }

    /// Whether this swap ends a frame.
    pub fn swap(&mut self, id: usize) -> bool {
        let window = self.window(id);
        window.swaps += 1;
        let is_first = window.swaps == 1;
        // Smoothed, so that one busy frame of a tool window changes nothing.
        window.weight += (window.pending_weight() - window.weight) * if is_first { 1.0 } else { 0.25 };
        window.draws = 0;
        window.streak += 1;
        let (weight, has_outlasted) = (window.weight, window.streak > 2 * window.longest_streak + 1);
        let is_main = match self.all.iter().find(|window| Some(window.id) == self.main) {
            Some(main) => main.id == id || has_outlasted || weight > TAKEOVER * main.weight,
            // A larger window may be half drawn.
            None => {
                !is_first
                    || self
                        .all
                        .iter()
                        .all(|other| other.draws == 0 || other.pending_weight() <= TAKEOVER * weight)
            }
        };
        if is_main {
            // The main window's own streak runs on, to show how long to wait if the one before it comes back.
            self.main = Some(id);
            for other in self.all.iter_mut().filter(|other| other.id != id) {
                other.longest_streak =
                    other.longest_streak.max(std::mem::take(&mut other.streak)).min(MAX_STREAK);
            }
        } else {
            let was_counted = std::mem::replace(&mut self.window(id).is_counted, true);
            self.other_windows += u64::from(!was_counted);
            self.other_swaps += 1;
        }
        is_main
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each letter is a swap of that window. Gives those that end frames.
    fn frames(windows: &[(char, u64, u64)], swaps: &str) -> String {
        let mut all = Windows::default();
        let ends_frame = |&letter: &char| {
            let &(_, area, draws) = windows.iter().find(|window| window.0 == letter).unwrap();
            all.set_area(letter as usize, area);
            all.add_draws(letter as usize, draws);
            all.swap(letter as usize)
        };
        swaps.chars().filter(ends_frame).collect()
    }

    #[test]
    fn the_larger_or_busier_window_is_the_main_one() {
        assert_eq!(frames(&[('a', 100, 100), ('b', 100, 1)], "abababab"), "aaaa");
        assert_eq!(frames(&[('a', 100, 100), ('b', 100, 1)], "babababa"), "baaaa");
        assert_eq!(frames(&[('a', 900, 1), ('b', 100, 9)], "abababab"), "aaaa");
        assert_eq!(frames(&[('a', 100, 5), ('b', 100, 5)], "abababab"), "aaaa");
    }

    #[test]
    fn a_window_that_goes_quiet_is_succeeded_but_a_faster_tool_window_soon_learns_to_wait() {
        let windows = [('a', 100, 100), ('b', 100, 1)];
        assert_eq!(frames(&windows, "aaabbbbb"), "aaabbbb");
        assert_eq!(frames(&windows, "abbbabbbabbbabbba"), "abbaaaa");
    }
}
