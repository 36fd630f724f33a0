//! The system's user.

/// From the process's own user id, since a caller can set `$USER` to anything.
pub(crate) fn system_user() -> String {
    let uid = nix::unistd::getuid();
    let user = nix::unistd::User::from_uid(uid).ok().flatten();
    user.map_or_else(|| format!("uid {uid}"), |user| user.name)
}
