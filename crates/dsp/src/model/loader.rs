//! Reads model files. This is the crate's only I/O.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use super::{MAX_FILE_BYTES, Model, ModelError, ModelFileError};

/// Reads a model file. If an equal model is already in use, its memory is shared.
pub fn load_model(path: &Path) -> Result<Arc<Model>, ModelFileError> {
    read_model(path)
        .map(deduplicate_model)
        .map_err(|cause| ModelFileError {
            path: path.into(),
            cause,
        })
}

fn read_model(path: &Path) -> Result<Model, ModelError> {
    // Opening a pipe or a device could block indefinitely.
    if !path.metadata()?.is_file() {
        return Err(ModelError::NotRegularFile);
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)?;
    Model::from_bytes(&bytes)
}

fn deduplicate_model(model: Model) -> Arc<Model> {
    static LOADED_MODELS: Mutex<Vec<Weak<Model>>> = Mutex::new(Vec::new());

    let mut loaded_models = LOADED_MODELS.lock().unwrap_or_else(PoisonError::into_inner);
    loaded_models.retain(|loaded| loaded.strong_count() > 0);
    let equal_model = loaded_models
        .iter()
        .filter_map(Weak::upgrade)
        .find(|loaded| **loaded == model);
    equal_model.unwrap_or_else(|| {
        let model = Arc::new(model);
        loaded_models.push(Arc::downgrade(&model));
        model
    })
}
