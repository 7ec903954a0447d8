//! How long a package's tests may take.

use std::time::Duration;

/// What a run with a deadline keeps for the steps after the tests.
const RESERVED_SECONDS: i64 = 420;
const SHORTEST_LIMIT: Duration = Duration::from_secs(60);

/// How long the tests may take at the time `now`, in epoch seconds, or why they must not run.
pub fn time_limit(configured: Duration, deadline: Option<i64>, now: i64) -> Result<Duration, &'static str> {
    if configured.is_zero() {
        return Err("turned off by ATESOR_PACKAGE_TEST_TIMEOUT=0");
    }
    if configured < SHORTEST_LIMIT {
        return Err("ATESOR_PACKAGE_TEST_TIMEOUT is under 60 seconds");
    }
    let left = deadline.map_or(configured, |deadline| {
        Duration::from_secs(deadline.saturating_sub(now).saturating_sub(RESERVED_SECONDS).try_into().unwrap_or(0))
    });
    if left < SHORTEST_LIMIT { Err("no time is left before the run's deadline") } else { Ok(configured.min(left)) }
}

pub fn limit_now(settings: &crate::config::Settings) -> Result<Duration, &'static str> {
    if !settings.wants(crate::config::CheckName::Tests) {
        return Err("turned off by --skip");
    }
    time_limit(settings.test_timeout, settings.deadline, jiff::Timestamp::now().as_second())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_leaves_time_before_the_deadline() {
        let limit = |seconds, deadline| {
            time_limit(Duration::from_secs(seconds), deadline, 1000).ok().map(|limit| limit.as_secs())
        };
        assert_eq!(limit(600, None), Some(600));
        assert_eq!(limit(600, Some(9000)), Some(600));
        assert_eq!(limit(600, Some(1480)), Some(60));
        for (seconds, deadline) in [(0, None), (59, None), (600, Some(1479)), (600, Some(i64::MIN))] {
            assert_eq!(limit(seconds, deadline), None);
        }
    }
}
