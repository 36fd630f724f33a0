//! The inputs about access. None has an outcome.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    engine::{Role, Sender, Token},
    time::Timestamp,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct TokenCreated {
    pub name: String,
    pub role: Role,
    pub users: Vec<Sender>,
    pub person: Option<Sender>,
    pub owner: Option<Sender>,
    pub topics: Vec<String>,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    /// BLAKE3 of its 256 random bits, by which other hosts know it.
    pub digest: String,
    /// It was in use already with no event, so the actor need not be who made it.
    pub is_found: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct TokenRevoked {
    pub name: String,
    /// It was gone already with no event, so the actor need not be who removed it.
    pub is_found: bool,
}

/// A caller asked for what its role does not allow. Its text is what it was told.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Forbidden {
    pub name: String,
    pub role: Role,
    /// No more of this caller's are recorded within its hour.
    pub is_last: bool,
}

impl TokenCreated {
    pub(crate) fn new(token: Token, is_found: bool) -> Self {
        let Token { name, role, created_at, users, person, owner, topics, expires_at, blake3 } =
            token;
        Self {
            name,
            role,
            users,
            person,
            owner,
            topics,
            created_at,
            expires_at,
            digest: blake3,
            is_found,
        }
    }

    pub(crate) fn token(&self) -> Token {
        let Self {
            name, role, users, person, owner, topics, created_at, expires_at, digest, ..
        } = self.clone();
        Token { name, role, created_at, users, person, owner, topics, expires_at, blake3: digest }
    }

    /// Such as "`bo`, with the approver role, bound to bob".
    pub(crate) fn words(&self) -> String {
        let users: Vec<&str> = self.users.iter().map(Sender::as_str).collect();
        let parts = [
            Some(format!("`{}`, with the {} role", self.name, self.role)),
            self.person.as_ref().map(|it| format!("bound to {it}")),
            self.owner.as_ref().map(|it| format!("owned by {it}")),
            (!users.is_empty()).then(|| format!("for the users {}", users.join(" and "))),
            (!self.topics.is_empty())
                .then(|| format!("for the topics {}", self.topics.join(" and "))),
            self.expires_at.map(|it| format!("until {it}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
