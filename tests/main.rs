//! The real binary, driven as a user would. One test binary, so that it links once.

#![allow(clippy::unwrap_used)]

mod advice;
mod agents;
mod built_in;
mod cancel;
mod changes;
mod check;
mod check_adoption;
mod check_flow;
mod clones;
mod docs;
mod flow;
mod gate;
mod gate_scope;
mod git_erasure;
mod glossary;
mod glossary_sources;
mod hooks;
mod imports;
mod judging;
mod lanes;
mod lessons;
mod limits;
mod merged_work;
mod mission_rules;
mod mission_tests;
mod mode;
mod next;
mod notify;
mod page_server;
mod policy;
mod policy_paths;
mod project;
mod proofs;
mod prune;
mod real_projects;
mod recording;
mod retrospective;
mod retrospective_on_demand;
mod run;
mod survival;
mod test_reports;
mod typed_answers;
mod watching;
mod workspaces;
