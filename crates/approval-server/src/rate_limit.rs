//! Limits each token's request rate in one instance.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::tokens::TokenHash;

/// The sustained rate is 200 requests a second.
const REQUEST_INTERVAL: Duration = Duration::from_millis(5);
const BURST_SIZE: u32 = 1000;

/// The generic cell rate algorithm. Tokens that are not known to be valid share one limit, which
/// bounds both the map and the database queries that a stranger can cause.
#[derive(Debug, Default)]
pub(crate) struct RateLimiter {
    /// The time at which each token's whole burst is available again.
    replenished_at: Mutex<HashMap<Option<TokenHash>, Instant>>,
}

impl RateLimiter {
    pub fn admit_request(&self, token: TokenHash, now: Instant) -> bool {
        let mut times = self.replenished_at.lock();
        let key = Some(token).filter(|token| times.contains_key(&Some(*token)));
        let replenished_at = times.entry(key).or_insert(now);
        let next = now.max(*replenished_at) + REQUEST_INTERVAL;
        let is_admitted = next - now <= REQUEST_INTERVAL * BURST_SIZE;
        if is_admitted {
            *replenished_at = next;
        }
        is_admitted
    }

    /// Gives `token` a limit of its own for as long as it `is_valid`.
    pub fn record_validity(&self, token: TokenHash, is_valid: bool, now: Instant) {
        let mut times = self.replenished_at.lock();
        if is_valid {
            times.entry(Some(token)).or_insert(now);
        } else {
            times.remove(&Some(token));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_valid_token_has_its_own_burst_and_rate_and_all_others_share_one() {
        let (limiter, start) = (RateLimiter::default(), Instant::now());
        let count_admitted =
            |number, now| (0..5000).filter(|_| limiter.admit_request([number; 32], now)).count();
        for number in [1, 2] {
            limiter.record_validity([number; 32], true, start);
        }
        assert_eq!([3, 4, 1, 2].map(|number| count_admitted(number, start)), [1000, 0, 1000, 1000]);
        assert_eq!(count_admitted(1, start + Duration::from_secs(1)), 200);
        let later = start + Duration::from_hours(1);
        limiter.record_validity([2; 32], false, later);
        assert_eq!([1, 2, 3].map(|number| count_admitted(number, later)), [1000, 1000, 0]);
    }
}
