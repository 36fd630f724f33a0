//! The system's clock.

use super::Timestamp;
use crate::Result;

pub(crate) fn system_time() -> Result<Timestamp> {
    Timestamp::from_millis(chrono::Utc::now().timestamp_millis())
}
