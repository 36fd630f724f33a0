//! The gate's names.

use crate::engine::{Bytes, name_type};

name_type!(
    /// The name of a chat room.
    Room,
    str::to_owned
);

name_type!(
    /// The agent's own name for one of its turns.
    TurnId,
    str::to_owned
);

/// The single-use secret that a person sends back to confirm a command.
pub(crate) type Nonce = Bytes<6>;
