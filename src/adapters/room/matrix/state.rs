//! The account's standing in a Matrix room, and what in the room's state keeps it from being used.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Matrix, Place, Synced};
use crate::{
    adapters::room::{RoomResult, unreachable, web::encoded},
    system::cancel::Cancel,
};

pub(super) const ENCRYPTED: &str = "the Matrix room is encrypted, and weftlog reads only \
    unencrypted rooms directly; reach this one through safehoused, with `kind = \"safehoused\"` \
    under `[room]`";
const ROOM_ID_CHARS_MAX: usize = 255;

pub(super) enum Membership {
    Joined,
    Invited { is_encrypted: bool },
    Removed,
    Stranger,
}

impl Matrix {
    /// `was_here` is what the bookmark says, since a homeserver can forget a room that was left.
    pub(super) fn membership(
        &self,
        place: &Place,
        was_here: bool,
        cancel: &Cancel,
    ) -> RoomResult<Membership> {
        let answer: Value = self.client.get("/joined_rooms", cancel)?.parsed("list its rooms")?;
        if answer["joined_rooms"].as_array().is_some_and(|all| all.contains(&json!(place.room_id)))
        {
            return Ok(Membership::Joined);
        }
        let path = place.sync_path(None, Duration::ZERO)?;
        let Synced { rooms, .. } = self.client.get(&path, cancel)?.parsed("sync")?;
        Ok(match rooms["invite"].get(&place.room_id) {
            Some(invitation) => {
                let mut state =
                    invitation["invite_state"]["events"].as_array().into_iter().flatten();
                let is_encrypted = state.any(|event| event["type"] == "m.room.encryption");
                Membership::Invited { is_encrypted }
            }
            None if was_here || rooms["leave"].get(&place.room_id).is_some() => Membership::Removed,
            None => Membership::Stranger,
        })
    }

    pub(super) fn removed(&self, place: &Place) -> String {
        format!("{} was removed from {}; invite it again", place.user_id, self.room)
    }

    pub(super) fn join(&self, place: &Place, cancel: &Cancel) -> RoomResult<()> {
        let path = format!("/join/{}", encoded(&self.room));
        let action = format!("join {} (is {} invited?)", self.room, place.user_id);
        self.client.write("POST", &path, &json!({}), cancel)?.parsed::<Value>(&action).map(drop)
    }

    /// The content of a state event, or null if the room has none.
    fn state(&self, place: &Place, kind: &str, key: &str, cancel: &Cancel) -> RoomResult<Value> {
        let path = place.path(&format!("state/{kind}/{}", encoded(key)));
        let answer = self.client.get(&path, cancel)?;
        if answer.status == 404 { Ok(Value::Null) } else { answer.parsed("read the room's state") }
    }

    /// Why people's words no longer reach weftlog in this room.
    pub(super) fn obstacle(&self, place: &Place, cancel: &Cancel) -> RoomResult<Option<String>> {
        if !self.state(place, "m.room.encryption", "", cancel)?.is_null() {
            return Ok(Some(ENCRYPTED.into()));
        }
        let tombstone = self.state(place, "m.room.tombstone", "", cancel)?;
        let Some(successor) = tombstone["replacement_room"].as_str() else { return Ok(None) };
        // An upgrade moves a room's aliases to its successor.
        self.forget_place();
        let successor: String =
            successor.chars().filter(char::is_ascii_graphic).take(ROOM_ID_CHARS_MAX).collect();
        Ok(Some(format!(
            "{} was upgraded (m.room.tombstone), and is replaced by {successor}; invite {} there, \
             and name it as `room.room`",
            self.room, place.user_id
        )))
    }

    pub(super) fn display_name(
        &self,
        place: &Place,
        cancel: &Cancel,
    ) -> RoomResult<Option<String>> {
        let member = self.state(place, "m.room.member", &place.user_id, cancel)?;
        Ok(member["displayname"].as_str().map(Into::into))
    }

    pub(super) fn require_power_to_post(&self, place: &Place, cancel: &Cancel) -> RoomResult<()> {
        let levels = self.state(place, "m.room.power_levels", "", cancel)?;
        // Before room version 10, a level can be a string.
        let number = |level: &Value| level.as_i64().or_else(|| level.as_str()?.parse().ok());
        let level = |own: &Value, default: &str| number(own).or(number(&levels[default]));
        let held = level(&levels["users"][&place.user_id], "users_default").unwrap_or(0);
        let needed = level(&levels["events"]["m.room.message"], "events_default").unwrap_or(0);
        if held >= needed {
            return Ok(());
        }
        unreachable(format_args!(
            "{} may not post in {}; raise its power level from {held} to {needed}",
            place.user_id, self.room
        ))
    }
}
