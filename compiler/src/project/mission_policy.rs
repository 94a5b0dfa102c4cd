//! Links the `policy` blocks of a program's missions with the project's policy.

use std::sync::Arc;

use kittyc_grammar::ast::{Item, ItemKind};

use super::database::Db;
use super::program::frozen_entry;
use super::queries;
use crate::mission::calls::Calls;
use crate::policy::check::{self, Found, Module};
use crate::policy::ir::MissionBlock;
use crate::{Code, Diagnostic, Policy};

/// The project's own policy if no mission has a block. Only the mistakes that the blocks add are reported.
pub fn link(db: &dyn Db, calls: &Calls, found: &mut Found) -> Arc<Policy> {
    let (of_project, known_mistakes) = queries::policy(db);
    let mut own_modules = Vec::new();
    for (at, document) in calls.documents().enumerate() {
        let Some(module) = document.policy_block().map(Module::parse) else {
            continue;
        };
        let is_called = at > 0;
        if is_called {
            found.diagnostics.extend(changes_to_the_project(&module));
        }
        own_modules.push(module);
    }
    if own_modules.is_empty() {
        return of_project.clone();
    }
    let block = |module: &Module| MissionBlock {
        path: module.source.path().to_owned(),
        logged_name: frozen_entry(db, module.source.path()),
        names: Default::default(),
    };
    let blocks = own_modules.iter().map(block).collect();
    let mut modules = queries::modules(db, &queries::policy_files(db));
    modules.extend(&own_modules);
    let (policy, mistakes) = check::check_with_blocks(&modules, blocks);
    let is_known = |mistake: &Diagnostic| {
        known_mistakes
            .iter()
            .any(|known| known.code == mistake.code && known.span() == mistake.span())
    };
    for mistake in mistakes.into_iter().filter(|mistake| !is_known(mistake)) {
        found.report(mistake);
    }
    let in_blocks = policy
        .mentions
        .iter()
        .filter(|mention| policy.block_of(mention.at.path()).is_some());
    found.mentions.extend(in_blocks.cloned());
    Arc::new(policy)
}

/// A run has one policy, so a called mission that changed a shared rule would change it for its caller too.
fn changes_to_the_project(module: &Module) -> Vec<Diagnostic> {
    let changes = |item: &Item| item.overrides || matches!(item.kind, ItemKind::Extension { .. });
    let is_own = |name: &str| {
        let mut declarations = module.items.iter().filter(|item| !changes(item));
        declarations.any(|item| item.name.text == name)
    };
    let refusal = |item: &Item| {
        let message = format!(
            "a mission that another uses cannot change `{}`",
            item.name.text
        );
        Diagnostic::new(Code::CallInvalid, message)
            .at(module.source.span(item.name.span.clone()), "")
            .help("move this to the `policy` of the calling mission, or to `.kittify/policy/`")
    };
    let items = module.items.iter();
    items
        .filter(|item| changes(item) && !is_own(&item.name.text))
        .map(refusal)
        .collect()
}
