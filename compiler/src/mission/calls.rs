//! Finds the missions that a mission uses, directly or not, and refuses cycles and too much of them.

use std::path::Path;

use indexmap::IndexMap;

use super::document::Document;
use super::resources::Resources;
use crate::graph::cycle_path;
use crate::policy::check::Found;
use crate::yaml::syntax::Text;
use crate::{Code, Diagnostic, Mention, limits};

/// The missions of one program, by their files. The first is the one that is being compiled.
pub struct Calls<'d> {
    missions: IndexMap<&'d Path, Caller<'d>>,
}

struct Caller<'d> {
    document: &'d Document,
    /// By the value of `uses`. A call that has been refused is not here.
    callees: IndexMap<&'d str, &'d Document>,
    /// Its steps, with those of each call. None while it is being visited.
    steps: Option<usize>,
}

impl<'d> Calls<'d> {
    pub fn gather(
        resources: &'d dyn Resources,
        root: &'d Document,
        found: &mut Found,
    ) -> Calls<'d> {
        let mut calls = Calls {
            missions: IndexMap::new(),
        };
        calls.visit(resources, root, &mut vec![], found);
        calls
    }

    pub fn documents(&self) -> impl Iterator<Item = &'d Document> {
        self.missions.values().map(|caller| caller.document)
    }

    pub fn has_calls(&self) -> bool {
        self.missions.len() > 1
    }

    pub fn callee(&self, caller: &Document, name: &str) -> Option<&'d Document> {
        self.missions
            .get(caller.source.path())?
            .callees
            .get(name)
            .copied()
    }

    /// Each caller, with the value of one of its `uses` and the mission that this names.
    pub fn edges(&self) -> impl Iterator<Item = (&'d Document, &'d str, &'d Document)> {
        self.missions.values().flat_map(|caller| {
            let callees = caller.callees.iter();
            callees.map(|(name, callee)| (caller.document, *name, *callee))
        })
    }

    /// `chain` holds the missions through which this one was reached.
    fn visit(
        &mut self,
        resources: &'d dyn Resources,
        document: &'d Document,
        chain: &mut Vec<&'d Document>,
        found: &mut Found,
    ) {
        let path = document.source.path();
        let caller = Caller {
            document,
            callees: IndexMap::new(),
            steps: None,
        };
        self.missions.insert(path, caller);
        chain.push(document);
        let own_steps = document.syntax().all_steps();
        let mut steps = own_steps.len();
        for name in own_steps
            .iter()
            .filter_map(|step| step.syntax.uses.non_blank())
        {
            let Some((callee, its_steps)) = self.follow(resources, name, chain, found) else {
                continue;
            };
            if steps + its_steps > limits::STEPS_WITH_CALLS {
                found.report(too_many_steps(document, name));
                self.missions[path].callees.clear();
                steps = own_steps.len();
                break;
            }
            steps += its_steps;
            self.missions[path].callees.insert(name.as_str(), callee);
        }
        chain.pop();
        self.missions[path].steps = Some(steps);
    }

    /// The mission that a `uses` of the chain's last mission names, with its number of steps.
    fn follow(
        &mut self,
        resources: &'d dyn Resources,
        name: Text,
        chain: &mut Vec<&'d Document>,
        found: &mut Found,
    ) -> Option<(&'d Document, usize)> {
        let caller = *chain.last()?;
        let at = caller.span(name.range());
        let callee = match resources.called_mission(&at, name.as_str()) {
            Ok(callee) => callee,
            Err(unknown) => {
                found.report(*unknown);
                return None;
            }
        };
        found.mentions.push(Mention {
            at: at.clone(),
            definition: callee.key_span.clone(),
        });
        let path = callee.source.path();
        if let Some(start) = chain
            .iter()
            .position(|earlier| earlier.source.path() == path)
        {
            let keys: Vec<&str> = chain[start..]
                .iter()
                .map(|mission| mission.key.as_str())
                .collect();
            let message = format!("`{}` uses itself: {}", keys[0], cycle_path(&keys));
            let cycle = Diagnostic::new(Code::CallCycle, message)
                .at(at, "this closes the circle")
                .help("to repeat something, put it in a group with `until` and `rounds`")
                .detail("cycle", keys);
            found.report(cycle);
            return None;
        }
        if !callee.has_steps {
            let older = Diagnostic::new(
                Code::NotRunnable,
                format!("`{}` has no `steps`", name.as_str()),
            );
            found.report(
                older
                    .at(at, "")
                    .help("only a mission with `steps` can be used"),
            );
            return None;
        }
        if chain.len() > limits::STEP_NESTING {
            found.report(too_deep().at(at, ""));
            return None;
        }
        if !self.missions.contains_key(path) {
            for mistake in &callee.diagnostics {
                found.report(mistake.clone());
            }
            self.visit(resources, callee, chain, found);
        }
        Some((callee, self.missions[path].steps?))
    }
}

pub fn too_deep() -> Diagnostic {
    let message = format!(
        "groups and calls are nested deeper than the limit of {}",
        limits::STEP_NESTING
    );
    limits::exceeded(message, "step_nesting", limits::STEP_NESTING)
        .help("move these steps up, and order them with `depends_on`")
}

fn too_many_steps(caller: &Document, name: Text) -> Diagnostic {
    let message = format!(
        "with this call the mission has more than {} steps",
        limits::STEPS_WITH_CALLS
    );
    limits::exceeded(message, "steps_with_calls", limits::STEPS_WITH_CALLS)
        .at(caller.span(name.range()), "")
        .help("each `uses` adds all steps of its mission; to call one many times, give one `uses` step a `for_each`")
}
