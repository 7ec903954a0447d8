//! Builds a set-up in a sandbox, and reads what came of it.

mod causes;
mod diagnose;
mod exchange;
pub mod features;
mod hand_in;
mod locator;
mod missing;
mod resume;
mod shell;
mod site;
mod stage;
mod workshop;

#[cfg(test)]
pub use causes::failure_of;
pub use diagnose::{diagnose, stated};
pub use locator::{Layout, Locator};
pub use missing::needs_in;
pub use shell::{KIT, RUSTC_LOG, enter_dir, prelude};
pub use site::{Site, Terms};
pub use stage::plain_install;
#[cfg(test)]
pub use workshop::Sandboxes;
pub use workshop::Workshop;
