//! The page of `kittyc ui`. Its front end is in `page/`, and is built into `assets/`.
//!
//! `server` and `guard` let requests in, `api` answers them with the data of `pages` and `step_pages`, and `actions`
//! carries out what a person asks for. `export` puts the same data into one file.

mod actions;
mod api;
mod document;
mod export;
mod guard;
mod pages;
mod server;
mod step_pages;

pub use self::export::{Contents, export};
pub use self::server::Server;
