//! Trained models and their files. `docs/model-format.md` describes the format.

pub(crate) mod band_gru;
mod built_in;
mod container;
pub(crate) mod dual_path;
mod error;
mod gmm;
mod loader;
mod network_pair;
mod stored_layer;
mod validation;

use serde::{Deserialize, Serialize};

pub use self::band_gru::BandGruNetwork;
pub use self::built_in::built_in_gmm;
pub(crate) use self::built_in::{built_in_band_gru, built_in_dual_path};
pub use self::container::MAX_FILE_BYTES;
#[doc(hidden)]
pub use self::container::extract_payload;
pub use self::dual_path::DualPathNetwork;
pub use self::error::{ModelError, ModelFileError};
pub use self::gmm::Gmm;
pub use self::loader::load_model;
pub use self::network_pair::NetworkPair;

/// The contents of a model file.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Model {
    /// Gaussian mixture models of speech and noise.
    #[serde(rename = "gmm")]
    Gmm(Gmm),
    /// The small neural network.
    #[serde(rename = "neural", skip_serializing)]
    BandGru(NetworkPair<BandGruNetwork>),
    /// The large neural network.
    #[serde(rename = "dual_path", skip_serializing)]
    DualPath(NetworkPair<DualPathNetwork>),
}

impl Model {
    /// Parses and validates the bytes of a model file.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, ModelError> {
        Self::from_payload(extract_payload(bytes)?)
    }

    fn from_payload(payload: &[u8]) -> Result<Self, ModelError> {
        let model = rmp_serde::from_slice(payload)
            .map_err(|error| ModelError::InvalidContents(error.to_string()))?;
        let validation = match &model {
            Self::Gmm(gmm) => gmm.validate(),
            Self::BandGru(networks) => networks.validate(BandGruNetwork::validate),
            Self::DualPath(networks) => networks.validate(|network| network.first_stage.validate()),
        };
        validation.map_err(ModelError::InvalidContents)?;
        Ok(model)
    }

    /// The key that identifies the model's type in a file.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Gmm(_) => "gmm",
            Self::BandGru(_) => "neural",
            Self::DualPath(_) => "dual_path",
        }
    }

    /// The oldest format version that has this type of model.
    fn format_version(&self) -> u32 {
        match self {
            Self::Gmm(_) | Self::BandGru(_) => 1,
            Self::DualPath(_) => 2,
        }
    }
}

/// Returns the bytes of a model file that contains `gmm`.
pub fn serialize_gmm(gmm: Gmm) -> Vec<u8> {
    let model = Model::Gmm(gmm);
    let payload = rmp_serde::to_vec_named(&model).expect("a GMM contains only numbers");
    container::wrap_payload(&payload, model.format_version())
}

/// Validates the trainer's MessagePack `payload`, and returns the bytes of its model file.
#[doc(hidden)]
pub fn create_model_file(payload: &[u8]) -> Result<Vec<u8>, ModelError> {
    let version = Model::from_payload(payload)?.format_version();
    Ok(container::wrap_payload(payload, version))
}
