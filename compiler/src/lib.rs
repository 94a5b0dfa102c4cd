//! From the text of missions and policies to a checked [`Program`], with every mistake on the way.
//! It has no clock, process, log or terminal, and sees files through [`Files`] alone.
//!
//! This crate is a part of the `kittyc` command and is released in step with it. What it exports is for the
//! crates above it.

mod codes;
mod diagnostic;
mod editor;
mod files;
mod graph;
pub mod limits;
mod mission;
mod policy;
mod project;
mod record;
mod source;
mod spelling;
mod yaml;

pub use codes::Code;
#[doc(hidden)]
pub use diagnostic::quoted;
pub use diagnostic::{Checked, Diagnostic, Fix, Label, counted, listed};
pub use editor::{Completion, Symbol, mission_schema};
pub use files::Files;
pub use kittyc_grammar::duration_millis;
pub use mission::expression::{Evaluation, Expression, Fact};
pub use mission::ir::{
    Action, Brief, Contract, ForEach, Input, InputKind, Mission, Profile, Significance, Step,
    StepGlossary,
};
pub use policy::RuleTrace;
pub use policy::value::show_millis;
pub use policy::{
    Call, Choice, NoTree, Origin, Outcome, Policy, TestResult, Tree, Verdict, Violation,
};
pub use project::agents::{Agent, Stream};
pub use project::doctrine_graph::{Doctrine, Edge, Expectation};
pub use project::glossaries::{Glossary, Sense, Status};
pub use project::settings::{Charter, Review, Settings};
pub use project::work_packages::WorkPackage;
pub use project::{
    Compiler, Environment, Frozen, Program, Target, format_policy, normalize, stdlib_files,
};
pub use record::{Record, RecordedFinding};
pub(crate) use source::Mention;
pub use source::{STDLIB_ROOT, Source, Span};

// These serve the crates above, and are not for other programs.
#[doc(hidden)]
pub use {
    mission::answer::ValueType,
    mission::document::BUILT_IN_KEYS,
    mission::expression::Reading,
    mission::flow::{Argument, Binding, Computed, Flow, Items, Repeat},
    mission::invariant::MissionInvariant,
    mission::limits::{Limits, Measure},
    mission::options::{Access, MissionOptions, Product, StepOptions, Unit},
    mission::solver::{Origins, Solver},
    mission::test_case::{
        FailureCause, MissionTest, ScriptedAnswers, ScriptedFailure, TaskPattern, TestPackage,
        TurnPattern,
    },
    mission::tree::{Pipeline, StepTree},
    mission::workspace::{Glob, WorkspaceMode},
    mission::writers::overlapping_writers,
    policy::DecisionRecord,
    policy::parse_json,
    policy::pattern::Pattern,
    policy::prove::diagram::{Set, TooHard},
    policy::prove::witness::Example,
    policy::value::Value as PolicyValue,
    project::agents::{AgentSetup, Grant, Preset, Price, StreamFormat},
    project::package_paths::find as find_package_paths,
    project::settings::CharterText,
    project::work_packages::PackageFile,
    project::{Prover, format_mission, locked},
};
