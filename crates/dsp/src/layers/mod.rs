//! The layers that both networks are built from. Activations are rows of whole chunks.

mod gru;
mod linear;
mod quantization;

pub(crate) use self::gru::{GateFunctions, update_gru_state};
pub(crate) use self::linear::Linear;
pub(crate) use self::quantization::QuantizedRows;
