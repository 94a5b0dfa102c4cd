//! A mission as it is written: typed and spanned, with no name resolved yet.
//!
//! Each field is named after its key in the file. `shapes` says which values a key takes.

use std::time::Duration;

use crate::yaml::syntax::{Entries, Field, List, Text, Unchecked, syntax};

syntax! {
    /// The top level of a mission file.
    pub struct MissionSyntax<'d> {
        mission: HeaderSyntax<'d>,
        steps: List<'d, StepSyntax<'d>>,
        audit_steps: List<'d, StepSyntax<'d>>,
        inputs: List<'d, InputSyntax<'d>>,
        glossary: GlossarySyntax<'d>,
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
        kind as "type": Text<'d>,
        required: bool,
        recommended: bool,
        description: Text<'d>,
        options: List<'d, Text<'d>>,
        default: Text<'d>,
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
        expected_output: Text<'d>,
        env: Entries<'d, Text<'d>>,
        ensures: List<'d, Text<'d>>,
        verify: Text<'d>,
        timeout: Duration,
        once: bool,
        for_each: Text<'d>,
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
    pub fn bindings(&self) -> [Field<'d, Unchecked>; 3] {
        [self.profile(), self.contract_ref, self.run].map(Field::untyped)
    }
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
