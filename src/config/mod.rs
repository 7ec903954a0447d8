//! What the user asked for, resolved once. Nothing above this reads the environment.

mod folders;
mod isa;
pub mod pip;
mod settings;
pub mod variables;
mod wishes;

pub use folders::Folders;
pub use isa::Isa;
pub use settings::{CheckName, EngineChoice, Limits, Platform, Settings, Target, Tuning};
pub use wishes::{Wishes, assignment};
