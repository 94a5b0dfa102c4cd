//! The real binary, driven as a user would. One test binary, so that it links once.

#![allow(clippy::unwrap_used)]

mod docs;
mod project;
