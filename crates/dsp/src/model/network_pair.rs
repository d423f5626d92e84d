//! The two networks of a neural model file.

use std::sync::Arc;

use serde::Deserialize;

/// A network for the 10 ms hop, and optionally one for the 4 ms hop.
#[derive(Debug, PartialEq, Deserialize)]
pub struct NetworkPair<N> {
    normal: Arc<N>,
    low_latency: Option<Arc<N>>,
}

impl<N> NetworkPair<N> {
    /// Returns the low-latency network if it is requested and present, and otherwise the normal one.
    pub(crate) fn select_network(&self, low_latency: bool) -> Arc<N> {
        match &self.low_latency {
            Some(network) if low_latency => network.clone(),
            _ => self.normal.clone(),
        }
    }

    pub(crate) fn has_low_latency_network(&self) -> bool {
        self.low_latency.is_some()
    }

    pub(super) fn validate(
        &self,
        validate_network: impl Fn(&N) -> Result<(), String>,
    ) -> Result<(), String> {
        validate_network(&self.normal)?;
        self.low_latency.as_deref().map_or(Ok(()), validate_network)
    }
}
