//! The supervisor's retry policy.

use std::time::Duration;

/// The first start gets about 4 s, because at login PipeWire may start after the supervisor.
const MAX_START_FAILURE_COUNT: u32 = 5;
const BASE_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(16);
const DAEMON_POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SupervisorState {
    /// The device has not worked yet.
    Starting {
        failure_count: u32,
    },
    /// `failure_count` counts the failures since a filter last ran for a long time.
    Running {
        failure_count: u32,
    },
    /// The device has worked before. The virtual node stays, so that recorders get silence and do
    /// not move to a hardware microphone.
    Recovering {
        failure_count: u32,
    },
    WaitingForDaemon,
    /// The supervisor exits and removes the virtual node, so that the hardware devices are used.
    StartFailed,
}

/// The result of one attempt to bring the graph into the configured state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded,
    DaemonNotRunning,
    /// `was_stable` is true if the previous filter had run for a long time.
    Failed {
        was_stable: bool,
    },
}

impl SupervisorState {
    pub fn compute_next_state(self, outcome: Outcome) -> Self {
        let previous_count = match self {
            Self::Starting { failure_count }
            | Self::Running { failure_count }
            | Self::Recovering { failure_count } => failure_count,
            Self::WaitingForDaemon | Self::StartFailed => 0,
        };
        let failure_count = previous_count.saturating_add(1);
        match (self, outcome) {
            (_, Outcome::Succeeded) => Self::Running {
                failure_count: previous_count,
            },
            (Self::Starting { .. }, _) if failure_count > MAX_START_FAILURE_COUNT => {
                Self::StartFailed
            }
            (Self::Starting { .. }, _) => Self::Starting { failure_count },
            (_, Outcome::DaemonNotRunning) => Self::WaitingForDaemon,
            (_, Outcome::Failed { was_stable: true }) => Self::Recovering { failure_count: 1 },
            (_, Outcome::Failed { was_stable: false }) => Self::Recovering { failure_count },
        }
    }

    /// The time until the next attempt. `None` means that only an event starts one.
    pub fn get_retry_delay(self) -> Option<Duration> {
        match self {
            Self::Running { .. } | Self::StartFailed => None,
            Self::WaitingForDaemon => Some(DAEMON_POLL_INTERVAL),
            Self::Starting { failure_count } | Self::Recovering { failure_count } => {
                Some(match failure_count.checked_sub(2) {
                    None => Duration::ZERO,
                    Some(exponent) => {
                        MAX_RETRY_DELAY.min(BASE_RETRY_DELAY * 2u32.saturating_pow(exponent))
                    }
                })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLY_FAILURE: Outcome = Outcome::Failed { was_stable: false };

    #[test]
    fn a_start_that_keeps_failing_ends_the_supervisor() {
        let mut state = SupervisorState::Starting { failure_count: 0 };
        let mut elapsed = Duration::ZERO;
        while let Some(delay) = state.get_retry_delay() {
            elapsed += delay;
            state = state.compute_next_state(EARLY_FAILURE);
        }
        assert_eq!(state, SupervisorState::StartFailed);
        assert_eq!(elapsed, Duration::from_millis(3750));
    }

    #[test]
    fn a_crash_loop_backs_off_and_never_ends_the_supervisor() {
        let mut state = SupervisorState::Running { failure_count: 0 };
        let mut delays_ms = Vec::new();
        for _ in 0..100 {
            state = state.compute_next_state(EARLY_FAILURE);
            delays_ms.push(state.get_retry_delay().unwrap().as_millis());
            state = state.compute_next_state(Outcome::Succeeded);
        }
        assert_eq!(delays_ms[..4], [0, 250, 500, 1000]);
        assert_eq!(delays_ms[99], 16_000);
        let state = state.compute_next_state(Outcome::Failed { was_stable: true });
        assert_eq!(state.get_retry_delay(), Some(Duration::ZERO));
    }

    #[test]
    fn a_stopped_daemon_is_polled_at_a_constant_interval() {
        let mut state = SupervisorState::Running { failure_count: 3 };
        for _ in 0..100 {
            state = state.compute_next_state(Outcome::DaemonNotRunning);
            assert_eq!(state.get_retry_delay(), Some(DAEMON_POLL_INTERVAL));
        }
    }
}
