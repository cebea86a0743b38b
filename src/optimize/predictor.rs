//! Remembers where merging has paid, so that elsewhere a draw is forwarded at the cost of one table lookup.
//!
//! A site is a kind of draw: its program, command, mode and size. Unlike a draw's position in the frame, that stays
//! the same when the scene moves. A site that has lost time is skipped until forwarding has made up for the loss.
//! All sites also draw on one allowance, which bounds what a program with ever new sites can lose.

use super::cause::CauseId;
use super::cost::Nanoseconds;

const SITES: usize = 1024;
/// What each forwarded draw adds to the time that may be lost in trying: about 1% of a cheap draw.
const INCOME: Nanoseconds = 2;
const MAX_ALLOWANCE: Nanoseconds = 100_000;
/// A run's first draws often fail to merge, as each frame's first binds must reach the driver.
const GRACE: Nanoseconds = 400;
const MAX_CREDIT: Nanoseconds = 200_000;
const MAX_DOUBLINGS: u8 = 3;
const MAX_SKIPPED: u32 = 30_000;

#[derive(Clone, Copy, Default)]
struct Site {
    key: u32,
    /// What batches that began here have gained since it was last skipped.
    credit: Nanoseconds,
    to_skip: u32,
    /// Draws that were forwarded since its last batch.
    skipped: u32,
    /// What parted the draws when it was last tried.
    cause: CauseId,
    doublings: u8,
}

#[derive(Clone, Copy, Default)]
pub struct SiteKey(u32);

impl SiteKey {
    #[inline(always)]
    pub fn new(program: u32, command: usize, mode: u32, count: u32) -> Self {
        let bits = u64::from(program) << 32 | (command as u64) << 20 | u64::from(mode << 12 ^ count);
        Self((bits.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32)
    }

    #[inline(always)]
    fn position(self) -> usize {
        (self.0 >> (32 - SITES.ilog2())) as usize
    }
}

pub struct Predictor {
    sites: Box<[Site; SITES]>,
    allowance: Nanoseconds,
}

impl Default for Predictor {
    fn default() -> Self {
        Self { sites: Box::new([Site::default(); SITES]), allowance: MAX_ALLOWANCE }
    }
}

impl Predictor {
    #[inline(always)]
    pub fn is_worth_trying(&self, key: SiteKey) -> bool {
        let site = &self.sites[key.position()];
        if site.key == key.0 {
            site.to_skip == 0 && (site.credit > 0 || self.allowance > 0)
        } else {
            // Two sites that share a place would otherwise take it in turns, and each forget its losses.
            site.to_skip == 0 && self.allowance > 0
        }
    }

    /// Accounts for a draw that is forwarded untried, and gives the likely cause.
    #[inline(always)]
    pub fn skip(&mut self, key: SiteKey) -> CauseId {
        self.allowance = (self.allowance + INCOME).min(MAX_ALLOWANCE);
        let site = &mut self.sites[key.position()];
        site.to_skip = site.to_skip.saturating_sub(1);
        if site.key != key.0 {
            return CauseId::default();
        }
        site.skipped = site.skipped.saturating_add(1);
        site.cause
    }

    /// Accounts for time that no one site is to blame for.
    pub fn spend(&mut self, time: Nanoseconds) {
        self.allowance = self.allowance.saturating_sub(time).min(MAX_ALLOWANCE);
    }

    /// How many draws have been forwarded here since it was last tried.
    pub fn skipped(&self, key: SiteKey) -> u32 {
        let site = &self.sites[key.position()];
        if site.key == key.0 { site.skipped } else { 0 }
    }

    /// Takes what an attempt has gained, which may be less than nothing, and what ended it.
    pub fn record(&mut self, key: SiteKey, gain: Nanoseconds, cause: Option<CauseId>) {
        let site = &mut self.sites[key.position()];
        if site.key != key.0 {
            if site.credit > gain.max(0) {
                site.credit /= 2;
                return;
            }
            *site = Site { key: key.0, ..Site::default() };
        }
        site.cause = cause.unwrap_or(site.cause);
        site.credit = site.credit.saturating_add(gain).min(MAX_CREDIT);
        site.skipped = 0;
        if site.credit < -GRACE {
            site.to_skip = ((site.credit / -INCOME) as u32).min(MAX_SKIPPED) << site.doublings;
            site.doublings = (site.doublings + 1).min(MAX_DOUBLINGS);
            site.credit = 0;
        } else if site.credit > 10 * GRACE {
            site.doublings = 0;
        }
    }

    /// Has every site tried again, as a new variant may have changed what pays.
    pub fn reopen(&mut self) {
        for site in self.sites.iter_mut() {
            site.to_skip = 0;
        }
        self.allowance = MAX_ALLOWANCE;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes draws at these sites, each of whose attempts gains this much. Gives the number of attempts.
    fn attempts(predictor: &mut Predictor, sites: impl Iterator<Item = u32>, gain: Nanoseconds) -> i32 {
        let mut attempts = 0;
        for key in sites.map(|program| SiteKey::new(program, 7, 4, 6)) {
            if predictor.is_worth_trying(key) {
                predictor.spend(-gain);
                predictor.record(key, gain, None);
                attempts += 1;
            } else {
                predictor.skip(key);
            }
        }
        attempts
    }

    #[test]
    fn losses_stay_within_the_income_whether_sites_repeat_or_not() {
        const DRAWS: i32 = 1_000_000;
        let limit = (DRAWS * INCOME + MAX_ALLOWANCE) / 800 + 1;
        assert!(attempts(&mut Predictor::default(), (0..DRAWS).map(|_| 1), -800) < limit / 4);
        assert!(attempts(&mut Predictor::default(), 0..DRAWS as u32, -800) <= limit);
    }

    #[test]
    fn a_site_that_pays_is_tried_however_much_others_lose() {
        let mut predictor = Predictor::default();
        attempts(&mut predictor, [1].into_iter(), 5000);
        predictor.spend(10 * MAX_ALLOWANCE);
        assert_eq!(attempts(&mut predictor, [2, 1, 3, 1].into_iter(), 10), 2);
    }

    #[test]
    fn a_site_that_begins_to_pay_is_found() {
        let mut predictor = Predictor::default();
        attempts(&mut predictor, (0..100_000).map(|_| 1), -150);
        assert!(attempts(&mut predictor, (0..10_000).map(|_| 1), 500) > 8000);
    }
}
