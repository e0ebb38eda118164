//! Real time and random ids.

use std::time::{SystemTime, UNIX_EPOCH};

use approval_core::{Ambient, RequestId, SessionId, Timestamp};
use uuid::Uuid;

/// The system's clock, and random UUIDs.
#[derive(Debug, Clone, Copy, Default)]
pub struct SystemAmbient;

impl SystemAmbient {
    /// An id that no other session has.
    pub fn fresh_session_id() -> SessionId {
        generate_uuid().into()
    }
}

impl Ambient for SystemAmbient {
    fn now(&self) -> Timestamp {
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Timestamp(elapsed.as_millis().try_into().unwrap_or(i64::MAX))
    }

    fn fresh_id(&self) -> RequestId {
        generate_uuid().into()
    }
}

fn generate_uuid() -> String {
    String::from(Uuid::new_v4())
}
