schema_version: "1"
mission:
  mission_id: 01MB1V091REX7TBDR9KGDF1H18
  mid8: 01MB1V09
  mission_slug: finished
  mission_type: fix-issue
  mission_started_at: "2026-12-29T21:23:50.456995+00:00"
  mission_completed_at: "2026-12-29T21:23:50.565207+00:00"
mode:
  value: autonomous
  source_signal:
    kind: charter_override
    evidence: mode-policy:autonomous
status: completed
started_at: "2026-12-29T21:23:50.562623+00:00"
completed_at: "2026-12-29T21:23:50.565207+00:00"
actor:
  kind: runtime
  id: kittyc
provenance:
  authored_by:
    kind: runtime
    id: kittyc
  runtime_version: kittyc 0.1.0
  written_at: "2026-12-29T21:23:50.565207+00:00"
  schema_version: "1"
not_helpful: []
proposals: []
