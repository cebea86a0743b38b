//! Tells a real change in one column from noise.

use crate::budget::percentile;

/// Neighbouring frames are alike, so each run is cut into this many stretches, and those are compared in pairs.
const PAIRED_STRETCHES: usize = 16;
/// With fewer, even a change in every one could well be chance.
const MIN_TIMED_FRAMES: usize = 8;
/// The least change in a count's mean that matters, in percent.
const COUNT_THRESHOLD: f64 = 1.0;

/// A slower part is looked for among up to this many stretches, of at least so many frames.
const FINE_STRETCHES: usize = 64;
const MIN_STRETCH_FRAMES: usize = 8;
/// A machine has slow spells of its own, so the shorter a part is, the slower it must be.
const PARTS: [Part; 3] = [
    Part { share: 0.33, stretches: 3, wobbles: 1.0, factor: 1.0 },
    Part { share: 0.2, stretches: 3, wobbles: 3.0, factor: 1.0 },
    Part { share: 0.06, stretches: 2, wobbles: 3.0, factor: 2.5 },
];

/// A hitch adds at least this share of a typical frame, and this many milliseconds.
const MIN_HITCH_SHARE: f64 = 0.5;
const MIN_HITCH_MS: f64 = 2.0;
/// Slow frames that are this close are one hitch.
const HITCH_FRAMES: usize = 3;
/// Hitches count only against those of the other run that are smaller by this factor.
const HITCH_MARGIN: f64 = 1.25;
/// How seldom chance may share out the hitches of two runs so unevenly.
const HITCH_CHANCE: f64 = 0.004;
/// This many at even intervals are no chance either.
const MIN_REGULAR_HITCHES: usize = 4;

/// More than `share` of the run, and at least so many stretches, are slower by the threshold, by so many of the
/// runs' wobbles, and by `factor`.
struct Part {
    share: f64,
    stretches: usize,
    wobbles: f64,
    factor: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Same,
    Noise,
    TooFewFrames,
    Lower,
    Higher,
}

#[derive(Debug)]
pub struct Judgement {
    pub verdict: Verdict,
    /// What it rests on, such as `p50 +12.0%`.
    pub evidence: String,
}

/// The values before, and after.
pub type Sides<'a> = [&'a [f64]; 2];

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn at(values: &[f64], percent: f64) -> f64 {
    percentile(&mut values.to_vec(), percent).unwrap_or(f64::NAN)
}

fn stretches(side: &[f64], count: usize) -> impl Iterator<Item = &[f64]> {
    (0..count).map(move |at| &side[at * side.len() / count..(at + 1) * side.len() / count])
}

/// A change is real if it is large enough, and at most an eighth of the stretches go the other way. `weigh` gives
/// a stretch's say in that, from its step.
fn compare_throughout(
    sides: Sides,
    name: &str,
    statistic: impl Fn(&[f64]) -> f64,
    threshold: f64,
    weigh: fn(f64) -> f64,
) -> Judgement {
    let count = PAIRED_STRETCHES.min(sides[0].len()).min(sides[1].len());
    let pairs = stretches(sides[0], count).zip(stretches(sides[1], count));
    let steps: Vec<f64> = pairs.map(|(before, after)| statistic(after) - statistic(before)).collect();
    let [rises, falls] = [1.0, -1.0]
        .map(|sign| steps.iter().filter(|&step| step * sign > 0.0).map(|&step| weigh(step)).sum::<f64>());
    let [before, after] = sides.map(&statistic);
    let change = if before == after { 0.0 } else { (after / before - 1.0) * 100.0 };
    let verdict = match change {
        0.0 if rises + falls == 0.0 => Verdict::Same,
        _ if change > threshold && falls * 8.0 <= rises + falls => Verdict::Higher,
        _ if change < -threshold && rises * 8.0 <= rises + falls => Verdict::Lower,
        _ => Verdict::Noise,
    };
    let evidence = if change.is_finite() { format!("{name} {change:+.1}%") } else { "from 0".into() };
    Judgement { verdict, evidence }
}

/// A run's times, parted into how they move and what stands out from that.
struct Profile {
    frames: usize,
    /// The median of each stretch, from the least.
    levels: Vec<f64>,
    /// How far a level typically is from the one before, as a factor.
    wobble: f64,
    /// Each frame that stands out, with how far it is above its stretch's level.
    spikes: Vec<(usize, f64)>,
}

impl Profile {
    fn of(times: &[f64]) -> Self {
        let count = (times.len() / MIN_STRETCH_FRAMES).clamp(1, FINE_STRETCHES);
        let mut levels: Vec<f64> = stretches(times, count).map(|stretch| at(stretch, 50.0)).collect();
        let excesses = stretches(times, count)
            .zip(&levels)
            .flat_map(|(stretch, level)| stretch.iter().map(move |time| time - level));
        let spikes = excesses.enumerate().filter(|&(_, excess)| excess > MIN_HITCH_MS).collect();
        let steps =
            levels.windows(2).map(|pair| (pair[1] / pair[0]).ln().abs()).filter(|step| step.is_finite());
        let wobble = percentile(&mut steps.collect::<Vec<_>>(), 50.0).unwrap_or(0.0).exp();
        levels.sort_by(f64::total_cmp);
        Self { frames: times.len(), levels, wobble, spikes }
    }

    fn share_above(&self, time: f64) -> f64 {
        1.0 - self.levels.partition_point(|&level| level <= time) as f64 / self.levels.len() as f64
    }

    /// The first frame of each hitch that adds more than this.
    fn hitches(&self, milliseconds: f64) -> Vec<usize> {
        let frames: Vec<usize> =
            self.spikes.iter().filter(|spike| spike.1 > milliseconds).map(|spike| spike.0).collect();
        frames.chunk_by(|a, b| b - a <= HITCH_FRAMES).map(|hitch| hitch[0]).collect()
    }
}

/// Finds a part of `slow` that nothing in `fast` accounts for, wherever in the run either has it.
fn slower_part(fast: &Profile, slow: &Profile, threshold: f64) -> Option<String> {
    let stretches = fast.levels.len().min(slow.levels.len()) as f64;
    PARTS.iter().find_map(|part| {
        let noise = fast.wobble.max(slow.wobble).powf(part.wobbles);
        let factor = (1.0 + threshold / 100.0).max(noise).max(part.factor);
        let shares =
            fast.levels.iter().map(|&level| slow.share_above(level * factor) - fast.share_above(level));
        let share = shares.fold(0.0, f64::max);
        (share > part.share.max((part.stretches as f64 - 0.5) / stretches))
            .then(|| format!("in {:.0}% of the run", share * 100.0))
    })
}

/// The chance that of `all` events, each with probability `share` of falling on one side, `least` or more do.
fn chance_of_at_least(least: usize, all: usize, share: f64) -> f64 {
    let (mut log_term, mut sum) = (all as f64 * share.ln(), 0.0);
    for count in (least..=all).rev() {
        sum += log_term.exp();
        log_term += (count as f64 / (all - count + 1) as f64 * (1.0 - share) / share).ln();
    }
    sum
}

fn is_regular(hitches: &[usize], frames: usize) -> bool {
    let gaps = || hitches.windows(2).map(|pair| pair[1] - pair[0]);
    let (Some(shortest), Some(longest)) = (gaps().min(), gaps().max()) else { return false };
    hitches.len() >= MIN_REGULAR_HITCHES
        && longest - shortest <= longest / 10
        && gaps().sum::<usize>() * 2 >= frames
}

/// Finds a size of hitch that `rough` has more than twice as often as `smooth`, and not by chance.
fn more_hitches(smooth: &Profile, rough: &Profile, threshold: f64) -> Option<String> {
    let typical = smooth.levels[smooth.levels.len() / 2];
    let smallest = MIN_HITCH_MS.max(typical * MIN_HITCH_SHARE.max(threshold / 100.0));
    let largest = rough.spikes.iter().map(|spike| spike.1).fold(0.0, f64::max);
    let share = rough.frames as f64 / (smooth.frames + rough.frames) as f64;
    let sizes =
        std::iter::successors(Some(smallest), |size| Some(size * 1.5)).take_while(|&size| size < largest);
    sizes.take(64).find_map(|size| {
        let (few, many) = (smooth.hitches(size).len(), rough.hitches(size * HITCH_MARGIN));
        let has_doubled = many.len() * smooth.frames > 2 * few * rough.frames;
        let is_real = has_doubled
            && (chance_of_at_least(many.len(), few + many.len(), share) < HITCH_CHANCE
                || is_regular(&many, rough.frames));
        is_real.then(|| format!("{} hitches against {few}", many.len()))
    })
}

/// A count is exact, so each stretch weighs as much as it has moved.
pub fn count(sides: Sides) -> Judgement {
    compare_throughout(sides, "mean", mean, COUNT_THRESHOLD, f64::abs)
}

/// Any way of being slower counts before any way of being faster. `threshold` is in percent.
pub fn time(sides: Sides, threshold: f64) -> Judgement {
    // One slow spell must not outweigh the rest of a run.
    let throughout =
        |name, percent| compare_throughout(sides, name, |times| at(times, percent), threshold, |_| 1.0);
    let (typical, tail) = (throughout("p50", 50.0), throughout("p95", 95.0));
    if typical.verdict == Verdict::Same && sides[0] == sides[1] {
        return typical;
    }
    let frames = sides[0].len().min(sides[1].len());
    if frames < MIN_TIMED_FRAMES {
        let has_doubled = frames > 2 && at(sides[1], 1e-9) > 2.0 * at(sides[0], 100.0);
        let is_clear = typical.verdict == Verdict::Higher && has_doubled || typical.verdict == Verdict::Same;
        return if is_clear { typical } else { Judgement { verdict: Verdict::TooFewFrames, ..typical } };
    }
    let [before, after] = sides.map(Profile::of);
    for (verdict, fast, slow) in [(Verdict::Higher, &before, &after), (Verdict::Lower, &after, &before)] {
        let everywhere = [&typical, &tail].into_iter().find(|judgement| judgement.verdict == verdict);
        let evidence = everywhere
            .map(|judgement| judgement.evidence.clone())
            .or_else(|| slower_part(fast, slow, threshold))
            .or_else(|| more_hitches(fast, slow, threshold));
        if let Some(evidence) = evidence {
            return Judgement { verdict, evidence };
        }
    }
    typical
}

#[cfg(test)]
mod tests {
    use super::*;

    const TRIALS: u64 = 200;

    #[derive(Clone, Copy, Debug)]
    enum Noise {
        Jitter,
        /// And a spell at half speed somewhere.
        Spell,
        /// And a frame in a hundred that takes several times as long.
        Spikes,
        /// A long tail, on a level that wanders.
        Rough,
    }

    fn run(seed: u64, frames: usize, noise: Noise, level: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut random = fastrand::Rng::with_seed(seed);
        let start = random.usize(..frames * 3 / 4);
        let (spell, mut drift) = (start..start + frames * 15 / 100, 0.0);
        let time = |frame| {
            let jitter = 0.8 + random.f64() * 0.4;
            drift = drift * 0.9 + (random.f64() - 0.5) * 0.04;
            level(frame)
                * match noise {
                    Noise::Spell if spell.contains(&frame) => jitter * 2.0,
                    Noise::Spikes if random.u8(..100) == 0 => jitter * (2.0 + random.f64() * 3.0),
                    Noise::Rough => (1.0 + drift) * (0.9 - 0.15 * (1.0 - random.f64()).ln()),
                    _ => jitter,
                }
        };
        (0..frames).map(time).collect()
    }

    /// Asserts that at least 99 in 100 trials give the verdict, at each length and under each kind of noise.
    #[track_caller]
    fn assert_reliable(wanted: Verdict, before: fn(usize, usize) -> f64, after: fn(usize, usize) -> f64) {
        for noise in [Noise::Jitter, Noise::Spell, Noise::Spikes, Noise::Rough] {
            for frames in [300, 900] {
                let verdict = |seed| {
                    let before = run(seed, frames, noise, |frame| before(frame, frames));
                    time([&before, &run(seed + TRIALS, frames, noise, |frame| after(frame, frames))], 10.0)
                        .verdict
                };
                let wrong = (0..TRIALS).filter(|&seed| verdict(seed) != wanted).count() as u64;
                assert!(
                    wrong * 100 <= TRIALS,
                    "{wrong} of {TRIALS} are wrong, with {frames} frames and {noise:?}"
                );
            }
        }
    }

    #[test]
    fn equal_runs_are_equal() {
        assert_reliable(Verdict::Noise, |_, _| 8.0, |_, _| 8.0);
        let hitching = |frame, _| if frame % 30 == 0 { 50.0 } else { 8.0 };
        assert_reliable(Verdict::Noise, hitching, hitching);
    }

    #[test]
    fn a_slower_level_is_caught_in_the_whole_run_or_in_a_part() {
        assert_reliable(Verdict::Higher, |_, _| 8.0, |_, _| 10.4);
        assert_reliable(Verdict::Lower, |_, _| 8.0, |_, _| 4.0);
        assert_reliable(
            Verdict::Higher,
            |_, _| 8.0,
            |frame, frames| if frame * 8 / frames == 3 { 64.0 } else { 8.0 },
        );
    }

    #[test]
    fn a_slower_half_is_caught() {
        assert_reliable(
            Verdict::Higher,
            |_, _| 8.0,
            |frame, frames| if frame * 2 > frames { 40.0 } else { 8.0 },
        );
        assert_reliable(
            Verdict::Higher,
            |_, _| 8.0,
            |frame, frames| if frame * 2 < frames { 12.0 } else { 8.0 },
        );
        assert_reliable(Verdict::Higher, |_, _| 8.0, |frame, _| if frame % 2 == 0 { 40.0 } else { 8.0 });
    }

    #[test]
    fn regular_hitches_are_caught() {
        assert_reliable(Verdict::Higher, |_, _| 8.0, |frame, _| if frame % 30 == 7 { 200.0 } else { 8.0 });
        assert_reliable(Verdict::Higher, |_, _| 8.0, |frame, _| if frame % 60 == 7 { 100.0 } else { 8.0 });
    }

    #[test]
    fn a_count_that_rises_in_one_scene_is_real_and_a_few_frames_say_little() {
        let one_scene = [[50.0; 100], [50.0; 100], [80.0; 100]].concat();
        assert_eq!(count([&[50.0; 300], &one_scene]).verdict, Verdict::Higher);
        let mostly = [&[1000.0; 13][..], &[98.0; 3]].concat();
        assert_eq!(count([&[100.0; 16], &mostly]).verdict, Verdict::Higher);
        assert_eq!(time([&[1.0; 3], &[1.9; 3]], 10.0).verdict, Verdict::TooFewFrames);
        assert_eq!(time([&[1.0; 3], &[9.0; 3]], 10.0).verdict, Verdict::Higher);
    }
}
