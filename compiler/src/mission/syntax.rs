//! A mission as it is written: typed and spanned, with no name resolved yet.
//!
//! Each field is named after its key in the file. `shapes` says which values a key takes.

use std::time::Duration;

use crate::yaml::Node;
use crate::yaml::syntax::{Entries, Field, List, Text, Unchecked, syntax};

syntax! {
    /// The top level of a mission file.
    pub struct MissionSyntax<'d> {
        mission: HeaderSyntax<'d>,
        steps: List<'d, StepSyntax<'d>>,
        audit_steps: List<'d, StepSyntax<'d>>,
        inputs: List<'d, InputSyntax<'d>>,
        glossary: GlossarySyntax<'d>,
        policy: Text<'d>,
        output: &'d Node,
        returns: &'d Node,
        env: Entries<'d, Text<'d>>,
        shell: &'d Node,
        limits: &'d Node,
        tests: List<'d, TestSyntax<'d>>,
        invariants: List<'d, InvariantSyntax<'d>>,
    }

    pub struct InvariantSyntax<'d> {
        name: Text<'d>,
        before: Text<'d>,
        at: Text<'d>,
        holds: Text<'d>,
    }

    pub struct TestSyntax<'d> {
        name: Text<'d>,
        inputs: Entries<'d, &'d Node>,
        answers: Entries<'d, &'d Node>,
        changes: Entries<'d, &'d Node>,
        fails: List<'d, &'d Node>,
        order: List<'d, Text<'d>>,
        jobs: i64,
        isolate: bool,
        files: List<'d, Text<'d>>,
        work_packages: List<'d, &'d Node>,
        expect: List<'d, Text<'d>>,
        ends: Text<'d>,
    }

    /// The `mission` block. A file without one has these keys at its top level.
    pub struct HeaderSyntax<'d> {
        name: Text<'d>,
        version: Text<'d>,
        description: Text<'d>,
        max_parallel: i64,
        glossary: GlossarySyntax<'d>,
        based_on: Text<'d>,
    }

    pub struct GlossarySyntax<'d> {
        enabled: bool,
        strictness: Text<'d>,
    }

    pub struct InputSyntax<'d> {
        name: Text<'d>,
        kind as "type": &'d Node,
        required: bool,
        recommended: bool,
        description: Text<'d>,
        options: List<'d, Text<'d>>,
        default: &'d Node,
    }

    /// An entry of `steps` or of `audit_steps`.
    pub struct StepSyntax<'d> {
        id: Text<'d>,
        title: Text<'d>,
        description: Text<'d>,
        depends_on: List<'d, Text<'d>>,
        when: Text<'d>,
        attempts: i64,
        rework: Text<'d>,
        raci: RaciSyntax<'d>,
        raci_override_reason: Text<'d>,
        run: Text<'d>,
        agent_profile: Text<'d>,
        hyphenated_profile as "agent-profile": Text<'d>,
        contract_ref: Text<'d>,
        requires_inputs: List<'d, Text<'d>>,
        prompt: Text<'d>,
        prompt_template: Text<'d>,
        produces: List<'d, Text<'d>>,
        reads: List<'d, Text<'d>>,
        expected_output: Text<'d>,
        env: Entries<'d, Text<'d>>,
        ensures: List<'d, Text<'d>>,
        verify: Text<'d>,
        timeout: Duration,
        once: bool,
        for_each: &'d Node,
        lanes: LanesSyntax<'d>,
        glossary_check: Text<'d>,
        glossary_check_strictness: Text<'d>,
        critical_step: bool,
        glossary_watch_terms: List<'d, Text<'d>>,
        glossary_aliases: Entries<'d, Text<'d>>,
        glossary_exclude_terms: List<'d, Text<'d>>,
        glossary_fields: List<'d, Text<'d>>,
        access: Text<'d>,
        model: Text<'d>,
        audit: AuditSyntax<'d>,
        significance: SignificanceSyntax<'d>,
        steps: List<'d, StepSyntax<'d>>,
        audit_steps: List<'d, StepSyntax<'d>>,
        output: &'d Node,
        uses: Text<'d>,
        with: Entries<'d, &'d Node>,
        stop: Text<'d>,
        returns: &'d Node,
        max_items: i64,
        max_parallel: i64,
        until: Text<'d>,
        rounds: i64,
        on_failure: Text<'d>,
        always: bool,
        undoes: Text<'d>,
        backoff: Duration,
        stdin: Text<'d>,
        cwd: Text<'d>,
        workspace: Text<'d>,
        writes: List<'d, Text<'d>>,
        shell: &'d Node,
        limits: &'d Node,
    }

    pub struct LanesSyntax<'d> {
        start: List<'d, Text<'d>>,
        done: Text<'d>,
        failed: Text<'d>,
    }

    pub struct AuditSyntax<'d> {
        enforcement: Text<'d>,
    }

    pub struct SignificanceSyntax<'d> {
        dimensions: Entries<'d, i64>,
        hard_triggers: List<'d, Text<'d>>,
    }

    pub struct RaciSyntax<'d> {
        accountable: ActorSyntax<'d>,
    }

    pub struct ActorSyntax<'d> {
        actor_type: Text<'d>,
    }
}

impl<'d> StepSyntax<'d> {
    /// The step's profile, under whichever spelling counts.
    pub fn profile(&self) -> Field<'d, Text<'d>> {
        if self.hyphenated_profile.is_set() {
            self.hyphenated_profile
        } else {
            self.agent_profile
        }
    }

    /// The keys that say who does the step, of which it may have only one.
    pub fn bindings(&self) -> [Field<'d, Unchecked>; 6] {
        [
            self.profile().untyped(),
            self.contract_ref.untyped(),
            self.run.untyped(),
            self.steps.untyped(),
            self.uses.untyped(),
            self.stop.untyped(),
        ]
    }

    /// Whether other steps do its work: it is a group, or uses a mission.
    pub fn has_body(&self) -> bool {
        self.steps.is_set() || self.uses.is_set()
    }

    pub fn is_for_each_package(&self) -> bool {
        self.for_each.value().and_then(Node::text).map(str::trim) == Some("work_packages")
    }

    /// The value of `for_each`, unless that is `work_packages`.
    pub fn list(&self) -> Option<&'d Node> {
        let list = self
            .for_each
            .value()
            .filter(|_| !self.is_for_each_package());
        list.filter(|list| list.is_set() || list.is_list())
    }

    pub fn has_items(&self) -> bool {
        self.is_for_each_package() || self.list().is_some()
    }

    pub fn is_loop(&self) -> bool {
        self.until.is_set()
    }

    pub fn is_always(&self) -> bool {
        self.always.value() == Some(true)
    }
}

impl<'d> MissionSyntax<'d> {
    /// Every step of the file: the top level's, and then those of each group.
    pub fn all_steps(&self) -> Vec<PlacedStep<'d>> {
        let mut all = Vec::from_iter(placed(self.steps, self.audit_steps, None));
        let mut next = 0;
        while let Some(group) = all.get(next).map(|step| step.syntax) {
            if group.steps.is_set() {
                all.extend(placed(group.steps, group.audit_steps, Some(next)));
            }
            next += 1;
        }
        all
    }
}

pub struct PlacedStep<'d> {
    pub syntax: StepSyntax<'d>,
    /// The position of the group that it is in.
    pub group: Option<usize>,
    pub is_audit: bool,
}

type Steps<'d> = Field<'d, List<'d, StepSyntax<'d>>>;

fn placed<'d>(
    steps: Steps<'d>,
    audits: Steps<'d>,
    group: Option<usize>,
) -> impl Iterator<Item = PlacedStep<'d>> {
    let place = move |is_audit| {
        move |syntax| PlacedStep {
            syntax,
            group,
            is_audit,
        }
    };
    steps
        .items()
        .map(place(false))
        .chain(audits.items().map(place(true)))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::StepSyntax;
    use crate::mission::shapes::{AUDIT_STEP, STEP};
    use crate::yaml::shape::Shape;

    #[test]
    fn a_step_has_a_field_for_each_key_that_its_shapes_allow() {
        let mut allowed = BTreeSet::new();
        for shape in [STEP, AUDIT_STEP] {
            let Shape::Block(block) = shape else {
                panic!("a step is a block");
            };
            allowed.extend(block.all_fields().map(|field| field.name));
        }

        assert_eq!(
            BTreeSet::from_iter(StepSyntax::KEYS.iter().copied()),
            allowed
        );
    }
}
