//! The plain data that a port carries from node to node.

mod agent;
mod analysis;
mod attempt;
mod cause;
mod change;
mod download;
mod failure;
mod input;
mod machine;
mod manifest;
mod model;
mod optimization;
mod origin;
mod plan;
mod product;
mod setup;
mod steering;
mod verdict;

pub use agent::*;
pub use analysis::*;
pub use attempt::*;
pub use cause::*;
pub use change::*;
pub use download::*;
pub use failure::*;
pub use input::*;
pub use machine::*;
pub use manifest::*;
pub use model::*;
pub use optimization::*;
pub use origin::*;
pub use plan::*;
pub use product::*;
pub use setup::*;
pub use steering::*;
pub use verdict::*;
