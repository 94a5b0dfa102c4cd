//! A program, and the text that a run keeps so that it can be compiled again anywhere.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::database::{Database, Db, Environment, StoredRun, children, normalize};
use super::queries::{self, POLICY_FOLDER};
use crate::mission::calls::Calls;
use crate::mission::lower::Used;
use crate::policy::check::Found;
use crate::{
    Checked, Code, Diagnostic, Files, Input, Mission, MissionInvariant, MissionOptions, Policy,
    StepTree, ValueType,
};

/// The name under which a run in format 2 keeps its `StoredRun` among its files.
const STORED_RUN_FILE: &str = ".kittify/run.json";

/// A mission and the policy that it runs under. Only the compiler builds one, and only without errors.
#[derive(Clone)]
#[non_exhaustive]
pub struct Program {
    pub mission: Arc<Mission>,
    pub policy: Arc<Policy>,
    pub path: PathBuf,
    pub frozen: Frozen,
    #[doc(hidden)]
    pub options: Arc<MissionOptions>,
    /// The steps as a tree.
    #[doc(hidden)]
    pub tree: Arc<StepTree>,
}

/// The files that a program was compiled from, laid out as a project of their own. Logs store this.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frozen {
    pub entry: String,
    pub files: BTreeMap<String, String>,
}

/// A mission from outside the project is kept as if it were inside, so that no path of one machine is stored.
pub fn frozen_entry(db: &dyn Db, path: &Path) -> String {
    let inside = path
        .strip_prefix(&db.environment().root)
        .map(Path::to_owned)
        .unwrap_or_else(|_| {
            let tail = path
                .iter()
                .skip(path.iter().count().saturating_sub(2))
                .filter(|part| *part != "/");
            Path::new(".kittify/missions").join(PathBuf::from_iter(tail))
        });
    inside.to_string_lossy().into_owned()
}

/// The files of the called missions, by the names that a run keeps them under.
pub fn name_called_files(db: &dyn Db, calls: &Calls, found: &mut Found) -> Used {
    let mut files = Used::new();
    for mission in calls.documents() {
        let name = frozen_entry(db, mission.source.path());
        if let Some(other) = files.insert(name.clone(), mission.source.clone()) {
            let message = format!(
                "a run would store this mission and `{}` both as `{name}`",
                other.path().display()
            );
            let clash =
                Diagnostic::new(Code::CallInvalid, message).at(mission.key_span.clone(), "");
            found.report(clash.help("rename the folder of one, or move it into the project"));
        }
    }
    files
}

/// `diagnostics` are those of the mission and of what was read to find it.
pub fn link(db: &dyn Db, path: &Path, mut diagnostics: Vec<Diagnostic>) -> Checked<Program> {
    let file = db.file(path);
    let document = queries::document(db, file);
    let compiled = queries::mission(db, file);
    let (policy, policy_diagnostics) = queries::policy(db);
    diagnostics.extend(policy_diagnostics.iter().cloned());
    let Some(mission) = compiled.mission.clone() else {
        let older = Diagnostic::new(
            Code::NotRunnable,
            "this mission is a state machine or a list of phases, and has no `steps`",
        );
        diagnostics.push(
            older
                .at(document.key_span.clone(), "")
                .help("write its steps in a `mission-runtime.yaml` beside it"),
        );
        return Checked::new(None, diagnostics);
    };
    let own_policies = policy.sources.iter().filter(|source| !source.is_builtin());
    let named = own_policies
        .chain([&document.source])
        .map(|source| (frozen_entry(db, source.path()), source));
    let files = named.chain(
        compiled
            .used
            .iter()
            .map(|(name, source)| (name.clone(), source)),
    );
    let mut frozen = Frozen {
        entry: frozen_entry(db, path),
        files: files.map(|(name, s)| (name, s.text().to_owned())).collect(),
    };
    if compiled.options.needs_format_2 {
        let stored = StoredRun {
            has_flow_keys: true,
            calls: compiled.calls.clone(),
        };
        frozen
            .files
            .insert(STORED_RUN_FILE.to_owned(), json!(stored).to_string());
    }
    Checked::new(
        Some(Program {
            tree: Arc::new(StepTree::of(&mission, &compiled.options)),
            mission,
            policy: compiled.policy.clone(),
            path: path.to_owned(),
            frozen,
            options: compiled.options.clone(),
        }),
        diagnostics,
    )
}

struct FrozenFiles(BTreeMap<PathBuf, String>);

impl Files for FrozenFiles {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0
            .get(path)
            .map(|text| text.as_bytes().to_vec())
            .ok_or(io::ErrorKind::NotFound.into())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<(String, bool)>> {
        Ok(children(self.0.keys().map(PathBuf::as_path), folder))
    }
}

impl Frozen {
    /// Whether the first release would misread this mission, and so must refuse a log that holds it.
    #[doc(hidden)]
    pub fn needs_format_2(&self) -> bool {
        self.files.contains_key(STORED_RUN_FILE)
    }

    pub fn compile(&self, root: &Path) -> Checked<Program> {
        let db = self.database(root);
        let path = normalize(&root.join(&self.entry));
        let mistakes = queries::mission(&db, db.file(&path)).diagnostics.clone();
        link(&db, &path, mistakes)
    }

    /// The mission's own `policy` blocks, linked with another policy of the project than the stored one.
    /// None if there are none, or they do not fit it.
    #[doc(hidden)]
    pub fn policy_under(&self, root: &Path, of_project: &Policy) -> Option<Arc<Policy>> {
        let mut frozen = self.clone();
        frozen
            .files
            .retain(|name, _| !name.starts_with(POLICY_FOLDER));
        for (at, source) in of_project
            .sources
            .iter()
            .filter(|source| !source.is_builtin())
            .enumerate()
        {
            frozen.files.insert(
                format!("{POLICY_FOLDER}/{at:06}.kitty"),
                source.text().to_owned(),
            );
        }
        let db = frozen.database(root);
        let policy = &queries::mission(&db, db.file(&normalize(&root.join(&self.entry)))).policy;
        (policy.sound && !policy.blocks.is_empty()).then(|| policy.clone())
    }

    fn database(&self, root: &Path) -> Database {
        let files = self
            .files
            .iter()
            .map(|(name, text)| (normalize(&root.join(name)), text.clone()));
        let environment = Environment {
            root: root.to_owned(),
            ..Environment::default()
        };
        let mut db = Database::new(
            Arc::new(FrozenFiles(files.collect())),
            environment,
            Default::default(),
        );
        let stored = self
            .files
            .get(STORED_RUN_FILE)
            .and_then(|text| serde_json::from_str(text).ok());
        db.stored_run = Some(stored.unwrap_or_default());
        db
    }
}

impl Program {
    /// What differs in meaning from an earlier program. Comments, layout and tests do not count.
    pub fn changes_since(&self, earlier: &Program) -> Vec<String> {
        if self.frozen == earlier.frozen {
            return vec![];
        }
        let [mut now, mut before] = [self, earlier].map(Program::meaning);
        let changed = now
            .drain(..)
            .filter(|(what, meaning)| before.swap_remove(what).as_ref() != Some(meaning));
        let changed: Vec<String> = changed.map(|(what, _)| what).collect();
        changed.into_iter().chain(before.into_keys()).collect()
    }

    pub fn step_differs(&self, earlier: &Program, id: &str) -> bool {
        let [now, before] =
            [self, earlier].map(|program| program.meaning().swap_remove(&step_part(id)));
        now != before
    }

    /// A step as `kittyc compile` prints it.
    #[doc(hidden)]
    pub fn step_json(&self, at: usize) -> serde_json::Value {
        let options = &self.options.steps[at];
        let mut json = json!(self.mission.steps[at]);
        json["options"] = json!(options);
        if let Some(binding) = &options.flow.binding {
            json["action"] = json!(binding);
        }
        if let Some(undone) = options.flow.undoes {
            json["options"]["undoes"] = undone.into();
        }
        if let Some(parent) = options.parent {
            json["parent"] = parent.into();
        }
        json
    }

    /// The invariants as `kittyc compile` prints them.
    #[doc(hidden)]
    pub fn invariants_json(&self) -> serde_json::Value {
        let as_json = |invariant: &MissionInvariant| {
            let before = invariant
                .before
                .map(|step| &self.options.steps[step].full_id);
            json!({"name": invariant.name, "before": before, "holds": invariant.holds})
        };
        self.options.invariants.iter().map(as_json).collect()
    }

    /// The type that expressions see an input with.
    #[doc(hidden)]
    pub fn type_of_input(&self, input: &Input) -> ValueType {
        let declared = self.options.input_types.get(&input.name);
        let ty = declared.map_or_else(|| input.plain_type(), |declared| declared.ty.clone());
        ValueType::new(
            &self.policy,
            if input.may_be_none() {
                ty.optional()
            } else {
                ty
            },
        )
    }

    /// The value in its standard spelling, or what it should have been.
    #[doc(hidden)]
    pub fn accept_input(&self, input: &Input, text: &str) -> Result<String, String> {
        let Some(ty) = self.options.input_types.get(&input.name) else {
            return input.accept(text);
        };
        match ty.parse(&self.policy, text, "it") {
            Ok(value) => Ok(ty.json_text(&self.policy, &value)),
            Err(mismatch) => Err(format!("JSON of the type `{}` ({mismatch})", ty.name)),
        }
    }

    fn meaning(&self) -> indexmap::IndexMap<String, serde_json::Value> {
        let mission = &self.mission;
        let id = |step: &usize| &self.options.steps[*step].full_id;
        let mut parts = indexmap::IndexMap::new();
        for (at, (step, options)) in mission.steps.iter().zip(&self.options.steps).enumerate() {
            // By id, so that a new step does not make every later one look changed.
            let mut json = self.step_json(at);
            json["depends_on"] = step
                .depends_on
                .iter()
                .map(|needed| id(needed).as_str())
                .collect();
            json["rework"] = step.rework.as_ref().map(|back| id(back).as_str()).into();
            if options.flow.undoes.is_some() {
                json["options"]["undoes"] = json!(options.flow.undoes.as_ref().map(id));
            }
            if options.parent.is_some() {
                json["parent"] = json!(options.parent.as_ref().map(id));
            }
            parts.insert(step_part(id(&at)), json);
        }
        parts.insert(
            "the order of the steps".to_owned(),
            mission.order.iter().map(|step| id(step).as_str()).collect(),
        );
        parts.insert("the inputs".to_owned(), json!(mission.inputs));
        parts.insert(
            "the types of the inputs".to_owned(),
            json!(self.options.input_types),
        );
        parts.insert("`invariants`".to_owned(), self.invariants_json());
        parts.insert("`limits`".to_owned(), json!(self.options.limits));
        parts.insert("`output`".to_owned(), json!(self.options.output));
        parts.insert("`max_parallel`".to_owned(), mission.max_parallel.into());
        parts.insert("the policy".to_owned(), self.own_policy());
        parts
    }

    /// The project's policy files without their comments, layout and tests.
    fn own_policy(&self) -> serde_json::Value {
        let own = self
            .policy
            .sources
            .iter()
            .filter(|source| !source.is_builtin());
        own.flat_map(|source| kittyc_grammar::tokens(source.text()))
            .flatten()
            .collect()
    }

    /// Gives each step that declares no access the access of the same step in a later version.
    #[doc(hidden)]
    pub fn with_access_of(mut self, later: &Program) -> Program {
        let own_options = &mut Arc::make_mut(&mut self.options).steps;
        for (step, options) in self.mission.steps.iter().zip(own_options) {
            let same_step = later
                .mission
                .steps
                .iter()
                .position(|other| other.id == step.id);
            if options.access.is_none()
                && let Some(at) = same_step
            {
                options.take_access_from(&later.options.steps[at]);
            }
        }
        self
    }

    /// Whether a folder that was made for the mission with this key can serve this one.
    #[doc(hidden)]
    pub fn can_take_over(&self, key: &str) -> bool {
        self.mission.key == key || self.options.based_on.as_deref() == Some(key)
    }

    /// Whether the two differ only because another version of kittyc supplied the built-in mission.
    #[doc(hidden)]
    pub fn is_upgrade_of(&self, earlier: &Program) -> bool {
        let [now, before] =
            [self, earlier].map(|program| program.frozen.files.get(&program.frozen.entry));
        self.path.starts_with(crate::STDLIB_ROOT)
            && self.mission.key == earlier.mission.key
            && now != before
            && self.own_policy() == earlier.own_policy()
    }
}

fn step_part(id: &str) -> String {
    format!("the step `{id}`")
}
