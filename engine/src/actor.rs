//! Who did something. Logs store this.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Actor {
    pub actor_id: String,
    pub actor_type: ActorType,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActorType {
    Human,
    Llm,
    Service,
}

impl Actor {
    pub fn person(name: &str) -> Actor {
        Actor {
            actor_id: name.to_owned(),
            actor_type: ActorType::Human,
        }
    }

    pub fn agent(name: &str) -> Actor {
        Actor {
            actor_id: name.to_owned(),
            actor_type: ActorType::Llm,
        }
    }

    /// kittyc itself.
    pub fn runtime() -> Actor {
        Actor {
            actor_id: "kittyc".to_owned(),
            actor_type: ActorType::Service,
        }
    }

    pub fn is_person(&self) -> bool {
        self.actor_type == ActorType::Human
    }
}
