//! The exchange of JSON lines with the plugin.

use std::io::{BufRead, Read, Write};

use approval_core::json;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    error::{HookError, InputError},
    input::{MAX_INPUT_BYTES, decode_text},
};

/// The two directions are locked apart, since a review that timed out leaves a thread reading.
pub struct Channel {
    input: Mutex<Box<dyn BufRead + Send>>,
    output: Mutex<Box<dyn Write + Send>>,
}

impl Channel {
    pub fn new(input: impl BufRead + Send + 'static, output: impl Write + Send + 'static) -> Self {
        Self { input: Mutex::new(Box::new(input)), output: Mutex::new(Box::new(output)) }
    }

    pub fn send(&self, message: &Value) -> Result<(), HookError> {
        let mut output = self.output.lock();
        let written = output.write_all(format!("{message}\n").as_bytes());
        written.and_then(|()| output.flush()).map_err(HookError::Output)
    }

    /// Reads the next line. `expected` completes the error message "the input is not …".
    pub fn receive<T: DeserializeOwned>(&self, expected: &'static str) -> Result<T, InputError> {
        let mut line = Vec::new();
        let mut input = self.input.lock();
        input
            .by_ref()
            .take(MAX_INPUT_BYTES)
            .read_until(b'\n', &mut line)
            .map_err(InputError::Read)?;
        serde_json::from_str(&json::replace_lone_surrogates(decode_text(&line)?))
            .map_err(|source| InputError::Json { expected, source })
    }
}
