//! How a time is spread over many frames, in fixed memory.

use hdrhistogram::Histogram;

use crate::stats::refresh_rate;

/// Times are kept in units of 10 ns, to 3 significant figures, up to a minute.
const UNITS_PER_MS: f64 = 100_000.0;
const LONGEST: u64 = 6_000_000_000;

/// Every time is in milliseconds.
pub struct Distribution(Histogram<u64>);

impl Default for Distribution {
    fn default() -> Self {
        Self(Histogram::new_with_max(LONGEST, 3).expect("the bounds are valid"))
    }
}

impl Distribution {
    pub fn record(&mut self, time: f64) {
        self.0.saturating_record((time * UNITS_PER_MS).round() as u64);
    }

    pub fn samples(&self) -> u64 {
        self.0.len()
    }

    pub fn percentile(&self, percent: f64) -> Option<f64> {
        (!self.0.is_empty())
            .then(|| self.0.median_equivalent(self.0.value_at_percentile(percent)) as f64 / UNITS_PER_MS)
    }

    /// Each distinct time, rising, with how often it was seen.
    pub fn counts(&self) -> impl Iterator<Item = (f64, u64)> {
        let time = |value| self.0.median_equivalent(value) as f64 / UNITS_PER_MS;
        self.0.iter_recorded().map(move |step| (time(step.value_iterated_to()), step.count_at_value()))
    }

    /// The mean of the samples that rank from `first` up to `end`.
    fn mean_of_ranks(&self, first: u64, end: u64) -> Option<f64> {
        let (_, total) = self.counts().fold((0, 0.0), |(rank, total), (time, count)| {
            let within = (rank + count).min(end).saturating_sub(rank.max(first));
            (rank + count, total + time * within as f64)
        });
        (end > first).then(|| total / (end - first) as f64)
    }

    /// The mean of the slowest 1% of frames, and of at least one.
    pub fn worst_percent(&self) -> Option<f64> {
        self.mean_of_ranks(self.samples() - self.samples().div_ceil(100), self.samples())
    }

    /// The refresh rate that these frame times sit on, if they hold to it while `work` leaves time to spare.
    pub fn vsync_cap(&self, work: f64) -> Option<u32> {
        let samples = Some(self.samples()).filter(|&samples| samples >= 30)?;
        let typical = self.mean_of_ranks(samples / 4, samples - samples / 4)?;
        refresh_rate(typical, self.percentile(75.0)? - self.percentile(25.0)?)
            .filter(|_| work < 0.85 * typical)
    }
}

/// From `before` to `after`, in percent.
pub fn change(before: Option<f64>, after: Option<f64>) -> Option<f64> {
    Some((after? / before.filter(|&before| before > 0.0)? - 1.0) * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(times: impl IntoIterator<Item = f64>) -> Distribution {
        let mut distribution = Distribution::default();
        times.into_iter().for_each(|time| distribution.record(time));
        distribution
    }

    #[test]
    fn percentiles_and_the_worst_percent_match_exact_ones() {
        let distribution = of((1..=1000).map(f64::from));
        for (figure, exact) in [
            (distribution.percentile(50.0), 500.0),
            (distribution.percentile(99.0), 990.0),
            (distribution.worst_percent(), 995.5),
        ] {
            assert!((figure.unwrap() / exact - 1.0).abs() < 0.001, "{figure:?} is not {exact}");
        }
        assert_eq!(of([]).worst_percent(), None);
    }

    #[test]
    fn vsync_is_steady_frames_at_a_refresh_rate_with_time_to_spare() {
        let around = |center: f64, jitter: f64| {
            of((0..200).map(|at| center + jitter * f64::from(at % 21 - 10) / 10.0))
        };
        assert_eq!(around(16.67, 0.8).vsync_cap(3.0), Some(60));
        assert_eq!(around(16.67, 0.8).vsync_cap(16.0), None);
        assert_eq!(around(16.67, 8.0).vsync_cap(3.0), None);
        assert_eq!(around(15.0, 0.1).vsync_cap(3.0), None);
    }
}
