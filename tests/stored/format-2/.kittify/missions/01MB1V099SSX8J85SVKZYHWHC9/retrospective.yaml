schema_version: "1"
mission:
  mission_id: 01MB1V099SSX8J85SVKZYHWHC9
  mid8: 01MB1V09
  mission_slug: stopped
  mission_type: stopped
  mission_started_at: "2026-12-29T21:23:50.713710+00:00"
  mission_completed_at: "2026-12-29T21:23:50.750506+00:00"
mode:
  value: autonomous
  source_signal:
    kind: charter_override
    evidence: mode-policy:autonomous
status: completed
started_at: "2026-12-29T21:23:50.742616+00:00"
completed_at: "2026-12-29T21:23:50.750506+00:00"
actor:
  kind: runtime
  id: kittyc
provenance:
  authored_by:
    kind: runtime
    id: kittyc
  runtime_version: kittyc 0.1.0
  written_at: "2026-12-29T21:23:50.750506+00:00"
  schema_version: "1"
not_helpful:
- id: n-001
  target:
    kind: context_artifact
    urn: signal:tool_error-649b24ea69
  note: "Seen 3 times: command_execution: cat: missing.txt: No such file or directory"
  provenance:
    source_mission_id: 01MB1V099SSX8J85SVKZYHWHC9
    evidence_event_ids:
    - 01MB1V09AM7841QCFX1FXMFNRS
    actor:
      kind: runtime
      id: kittyc
    captured_at: "2026-12-29T21:23:50.750467+00:00"
- id: n-002
  target:
    kind: context_artifact
    urn: signal:failed_check-ab02d186a9
  note: "Seen 1 time: ask gave an answer that is no `Int`: the answer must be a whole number, as JSON, not \"All done.\" (expected value at line 1 column 1)"
  provenance:
    source_mission_id: 01MB1V099SSX8J85SVKZYHWHC9
    evidence_event_ids:
    - 01MB1V09AM7841QCFX1FXMFNRS
    actor:
      kind: runtime
      id: kittyc
    captured_at: "2026-12-29T21:23:50.750479+00:00"
- id: n-003
  target:
    kind: context_artifact
    urn: retry:stopped/ask
  note: "attempt 1 gave an answer that is no `Int`: the answer must be a whole number, as JSON, not \"All done.\" (expected value at line 1 column 1)"
  provenance:
    source_mission_id: 01MB1V099SSX8J85SVKZYHWHC9
    evidence_event_ids:
    - 01MB1V09AM7841QCFX1FXMFNRS
    actor:
      kind: runtime
      id: kittyc
    captured_at: "2026-12-29T21:23:50.750488+00:00"
proposals: []
