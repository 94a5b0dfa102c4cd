//! The real binary, driven as a user would. One test binary, so that it links once.

#![allow(clippy::unwrap_used)]

mod check;
mod docs;
mod gate;
mod glossary;
mod lanes;
mod next;
mod policy;
mod project;
mod retrospective;
mod run;
mod survival;
