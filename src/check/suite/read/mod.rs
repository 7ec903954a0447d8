//! Reads the result of each test: from the framework's own records if there are any, or else from the log.

mod cargo;
mod files;
mod go;
mod results;
#[cfg(test)]
mod tests;
mod text;

pub use results::outcomes;
