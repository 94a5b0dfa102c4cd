//! The catalogue of codes. A published code keeps its meaning for good. Each has a page in `explain/`.

const WARNING: u8 = 0;
const INFRASTRUCTURE: u8 = 1;
const FIXABLE: u8 = 2;
const REFUSED: u8 = 4;
const INTERRUPTED: u8 = 130;

macro_rules! codes {
    ($($variant:ident = $name:literal, $status:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code { $($variant),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name),* }
            }

            /// 0 for a warning.
            pub fn exit_status(self) -> u8 {
                match self { $(Code::$variant => $status),* }
            }
        }
    };
}

codes! {
    YamlMalformed = "MISSION_YAML_MALFORMED", FIXABLE;
    RequiredFieldMissing = "MISSION_REQUIRED_FIELD_MISSING", FIXABLE;
    FieldInvalid = "MISSION_FIELD_INVALID", FIXABLE;
    FieldUnknown = "MISSION_FIELD_UNKNOWN", WARNING;
    ScalarUnquoted = "MISSION_SCALAR_UNQUOTED", WARNING;
    KeyUnknown = "MISSION_KEY_UNKNOWN", FIXABLE;
    KeyReserved = "MISSION_KEY_RESERVED", FIXABLE;
    KeyShadowed = "MISSION_KEY_SHADOWED", WARNING;
    PackLoadFailed = "MISSION_PACK_LOAD_FAILED", WARNING;
    RetrospectiveMissing = "MISSION_RETROSPECTIVE_MISSING", FIXABLE;
    NoProfileBinding = "MISSION_STEP_NO_PROFILE_BINDING", FIXABLE;
    AmbiguousBinding = "MISSION_STEP_AMBIGUOUS_BINDING", FIXABLE;
    DuplicateId = "MISSION_STEP_DUPLICATE_ID", FIXABLE;
    DependencyUnknown = "MISSION_DEPENDENCY_UNKNOWN", FIXABLE;
    DependencyCycle = "MISSION_DEPENDENCY_CYCLE", FIXABLE;
    ContractUnresolved = "MISSION_CONTRACT_REF_UNRESOLVED", FIXABLE;
    ProfileUnknown = "MISSION_PROFILE_UNKNOWN", WARNING;
    TemplateMissing = "MISSION_TEMPLATE_MISSING", WARNING;
    ReworkInvalid = "MISSION_REWORK_INVALID", FIXABLE;
    FieldNoEffect = "MISSION_FIELD_NO_EFFECT", WARNING;
    WhenNeverHolds = "MISSION_WHEN_NEVER_HOLDS", WARNING;
    GuardNeverHolds = "MISSION_GUARD_NEVER_HOLDS", WARNING;
    ShellInterpolation = "MISSION_SHELL_INTERPOLATION", FIXABLE;
    StateInvalid = "MISSION_STATE_INVALID", FIXABLE;
    NotRunnable = "MISSION_NOT_RUNNABLE", FIXABLE;
    ContractInvalid = "CONTRACT_INVALID", FIXABLE;
    ConfigInvalid = "CONFIG_INVALID", FIXABLE;
    WorkPackageInvalid = "WP_INVALID", FIXABLE;
    WorkPackageDependencyUnknown = "WP_DEPENDENCY_UNKNOWN", FIXABLE;
    WorkPackageDependencyCycle = "WP_DEPENDENCY_CYCLE", FIXABLE;
    FileUnreadable = "FILE_UNREADABLE", FIXABLE;
    LimitExceeded = "LIMIT_EXCEEDED", FIXABLE;

    PolicySyntax = "POLICY_SYNTAX", FIXABLE;
    PolicyNameUnknown = "POLICY_NAME_UNKNOWN", FIXABLE;
    PolicyNameDuplicate = "POLICY_NAME_DUPLICATE", FIXABLE;
    PolicyTypeMismatch = "POLICY_TYPE_MISMATCH", FIXABLE;
    PolicyRecursion = "POLICY_RECURSION", FIXABLE;
    PolicyNotExhaustive = "POLICY_NOT_EXHAUSTIVE", FIXABLE;
    PolicyInvariantBroken = "POLICY_INVARIANT_BROKEN", FIXABLE;
    PolicyRuleUnreachable = "POLICY_RULE_UNREACHABLE", WARNING;
    PolicyUnproven = "POLICY_UNPROVEN", WARNING;
    PolicyPatternInvalid = "POLICY_PATTERN_INVALID", FIXABLE;
    PolicyInputInvalid = "POLICY_INPUT_INVALID", FIXABLE;
    PolicyEvaluationFailed = "POLICY_EVALUATION_FAILED", REFUSED;
    PolicyTestFailed = "POLICY_TEST_FAILED", REFUSED;
    ReplayChanged = "REPLAY_CHANGED", REFUSED;
    PolicyUnformatted = "POLICY_UNFORMATTED", REFUSED;

    UsageInvalid = "USAGE_INVALID", FIXABLE;
    IoFailed = "IO_FAILED", INFRASTRUCTURE;
    Interrupted = "INTERRUPTED", INTERRUPTED;
    MissionNotFound = "MISSION_NOT_FOUND", FIXABLE;
    AmbiguousSelector = "MISSION_AMBIGUOUS_SELECTOR", FIXABLE;
    SlugTaken = "MISSION_SLUG_TAKEN", FIXABLE;
    InputInvalid = "MISSION_INPUT_INVALID", FIXABLE;
    AgentUnknown = "AGENT_UNKNOWN", FIXABLE;
    RunStartFailed = "RUN_START_FAILED", INFRASTRUCTURE;
    RunBusy = "RUN_BUSY", FIXABLE;
    RunForked = "RUN_FORKED", FIXABLE;
    RunLogMissing = "RUN_LOG_MISSING", INFRASTRUCTURE;
    RunChanged = "RUN_MISSION_CHANGED", FIXABLE;
    RunOutdated = "RUN_MISSION_OUTDATED", WARNING;
    LogDamaged = "LOG_DAMAGED", INFRASTRUCTURE;
    LogFormatUnknown = "LOG_FORMAT_UNKNOWN", INFRASTRUCTURE;
    LogTorn = "LOG_TORN", WARNING;
    StepFailed = "STEP_FAILED", REFUSED;
    StepNotHeld = "STEP_NOT_HELD", FIXABLE;
    AuditRejected = "AUDIT_REJECTED", REFUSED;
    AnswerInvalid = "ANSWER_INVALID", FIXABLE;

    WorkPackageNotFound = "WP_NOT_FOUND", FIXABLE;
    MoveRefused = "MOVE_REFUSED", REFUSED;
    MoveUncoordinated = "MOVE_UNCOORDINATED", WARNING;
    GateRefused = "GATE_REFUSED", REFUSED;
    GateWarning = "GATE_WARNING", WARNING;

    GlossaryInvalid = "GLOSSARY_INVALID", FIXABLE;
    GlossaryTermFaulty = "GLOSSARY_TERM_FAULTY", WARNING;
    GlossaryConflict = "GLOSSARY_CONFLICT", WARNING;
    GlossaryBlocked = "GLOSSARY_BLOCKED", REFUSED;
    CompletionBlocked = "RETROSPECTIVE_COMPLETION_BLOCKED", REFUSED;
    IdentityMissing = "MISSION_IDENTITY_MISSING", FIXABLE;
    RecordMissing = "RETROSPECTIVE_RECORD_MISSING", FIXABLE;
    RecordInvalid = "RETROSPECTIVE_RECORD_INVALID", FIXABLE;
    RecordNonstandard = "RETROSPECTIVE_RECORD_NONSTANDARD", WARNING;
    ProposalInvalid = "PROPOSAL_INVALID", FIXABLE;
    ProposalConflict = "PROPOSAL_CONFLICT", REFUSED;
    ProposalStale = "PROPOSAL_EVIDENCE_STALE", REFUSED;
    CalibrationFailed = "CALIBRATION_FAILED", REFUSED;

    // A new code goes at the end, so that the others keep their numbers in Rust.
    BuiltInCopy = "MISSION_BUILT_IN_COPY", WARNING;
    NotDiscovered = "MISSION_NOT_DISCOVERED", WARNING;
    TemplateVerbatim = "MISSION_TEMPLATE_VERBATIM", WARNING;
    SettingIgnored = "SETTING_IGNORED", WARNING;
    InputNotGiven = "MISSION_INPUT_NOT_GIVEN", WARNING;
    SimilarMission = "MISSION_SLUG_SIMILAR", WARNING;
    LogUncommitted = "LOG_UNCOMMITTED", WARNING;
    AccessExceeded = "MISSION_ACCESS_EXCEEDED", FIXABLE;
    AgentNotInstalled = "AGENT_NOT_INSTALLED", WARNING;
    AgentToolRefused = "AGENT_TOOL_REFUSED", WARNING;
    AgentSettingUnenforced = "AGENT_SETTING_UNENFORCED", WARNING;
    StepLeftNothing = "STEP_LEFT_NOTHING", WARNING;
    LogErased = "LOG_ROWS_ERASED", WARNING;
    LogDisplaced = "LOG_HOLDS_OTHER_RUN", WARNING;
    LanesDisagree = "LANES_DISAGREE", WARNING;
    RejectionOverruled = "RUN_REJECTION_OVERRULED", WARNING;
    DoneOnOtherSide = "STEP_DONE_IN_OTHER_CLONE", WARNING;
    StdlibChanged = "RUN_STDLIB_CHANGED", WARNING;
    CallCycle = "MISSION_CALL_CYCLE", FIXABLE;
    CallInvalid = "MISSION_CALL_INVALID", FIXABLE;
    LoopInvalid = "MISSION_LOOP_INVALID", FIXABLE;
    CleanupInvalid = "MISSION_CLEANUP_INVALID", FIXABLE;
    TestInvalid = "MISSION_TEST_INVALID", FIXABLE;
    TestFailed = "MISSION_TEST_FAILED", REFUSED;
    ProseCompared = "MISSION_PROSE_COMPARED", WARNING;
    OptionUnknown = "MISSION_OPTION_UNKNOWN", WARNING;
    StateImpossible = "MISSION_STATE_IMPOSSIBLE", WARNING;
    FailureLost = "MISSION_SCRIPT_HIDES_FAILURE", WARNING;
    MissionStopped = "MISSION_STOPPED", REFUSED;
    StepLimitExceeded = "STEP_LIMIT_EXCEEDED", REFUSED;
    PriceMissing = "AGENT_PRICE_MISSING", FIXABLE;
    WritersOverlap = "MISSION_WRITERS_OVERLAP", WARNING;
    GitRequired = "GIT_REQUIRED", FIXABLE;
    WorkspaceWarning = "WORKSPACE_WARNING", WARNING;
    HookMissing = "AGENT_HOOK_MISSING", FIXABLE;
    ToolCallRefused = "TOOL_CALL_REFUSED", FIXABLE;
    ApprovalRefused = "APPROVAL_REFUSED", REFUSED;
    SecretMasked = "SECRET_MASKED", WARNING;
    SettingsChanged = "RUN_SETTINGS_CHANGED", WARNING;
    ReadsNothing = "STEP_READS_NOTHING", WARNING;
    InvariantInvalid = "MISSION_INVARIANT_INVALID", FIXABLE;
    InvariantBroken = "MISSION_INVARIANT_BROKEN", FIXABLE;
    InvariantUnproven = "MISSION_INVARIANT_UNPROVEN", WARNING;
    RuleBroken = "MISSION_RULE_BROKEN", FIXABLE;
    RunCanceled = "RUN_CANCELED", REFUSED;
    NotifyFailed = "NOTIFY_FAILED", WARNING;
    StepUnreachable = "MISSION_STEP_UNREACHABLE", WARNING;
    AuditGuardsNothing = "MISSION_AUDIT_GUARDS_NOTHING", WARNING;
}

const PAGES: &[&str] = &[
    include_str!("../explain/missions.md"),
    include_str!("../explain/flow.md"),
    include_str!("../explain/proofs.md"),
    include_str!("../explain/policies.md"),
    include_str!("../explain/runs.md"),
    include_str!("../explain/agents.md"),
    include_str!("../explain/governing.md"),
    include_str!("../explain/learning.md"),
];

impl Code {
    /// What the code means, an example that causes it, and the way out, in Markdown.
    pub fn page(self) -> &'static str {
        let mut sections = PAGES.iter().flat_map(|file| file.split("\n## "));
        sections
            .find_map(|section| section.strip_prefix(self.name())?.strip_prefix('\n'))
            .unwrap_or("")
            .trim()
    }
}
