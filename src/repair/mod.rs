//! From a failure to candidate repairs. Every rule is a pure function of what it is shown.

mod build_files;
mod c;
mod cycles;
mod dependency;
mod edit;
mod facts;
mod forecast;
mod go;
pub mod guard;
mod layout;
mod linux;
mod parsed;
mod remedy;
mod rules;
mod rust;
mod scene;
mod table;
mod together;
mod toolchain;

#[cfg(test)]
mod properties;
#[cfg(test)]
mod scenario;
#[cfg(test)]
mod stand_in;
#[cfg(test)]
mod trial;

pub use c::hidden_jit;
pub use c::source::{Target, Unit, is_cpu_macro, is_source, lex};
pub use edit::Editor;
pub use forecast::{Forecast, forecast};
pub use go::constraint::{Constraint as GoConstraint, Target as GoTarget};
pub use parsed::{Parsed, descendants};
pub use remedy::{Remedy, Repair};
pub use rules::{remedies, with_precautions};
pub use scene::Scene;
pub use table::{Pattern, load as load_table};
pub use together::companions;
