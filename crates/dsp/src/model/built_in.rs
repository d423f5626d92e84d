//! The embedded models. Each is parsed on first use, once per process.
//!
//! The crate's `models` directory is a symbolic link, so that `cargo package` includes the files.

use std::sync::LazyLock;

use super::{BandGruNetwork, DualPathNetwork, Gmm, Model, NetworkPair};

/// The built-in model of the `gmm` method.
pub fn built_in_gmm() -> &'static Gmm {
    static MODEL: LazyLock<Gmm> =
        LazyLock::new(
            || match Model::from_bytes(include_bytes!("../../models/gmm.model")) {
                Ok(Model::Gmm(gmm)) => gmm,
                other => panic!("the built-in gmm.model is invalid: {:?}", other.err()),
            },
        );
    &MODEL
}

pub(crate) fn built_in_band_gru() -> &'static NetworkPair<BandGruNetwork> {
    static MODEL: LazyLock<NetworkPair<BandGruNetwork>> = LazyLock::new(
        || match Model::from_bytes(include_bytes!("../../models/neural.model")) {
            Ok(Model::BandGru(model)) => model,
            other => panic!("the built-in neural.model is invalid: {:?}", other.err()),
        },
    );
    &MODEL
}

pub(crate) fn built_in_dual_path() -> &'static NetworkPair<DualPathNetwork> {
    static MODEL: LazyLock<NetworkPair<DualPathNetwork>> = LazyLock::new(
        || match Model::from_bytes(include_bytes!("../../models/dual_path.model")) {
            Ok(Model::DualPath(model)) => model,
            other => panic!("the built-in dual_path.model is invalid: {:?}", other.err()),
        },
    );
    &MODEL
}
