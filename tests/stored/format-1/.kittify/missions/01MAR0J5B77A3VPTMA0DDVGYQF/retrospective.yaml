schema_version: "1"
mission:
  mission_id: 01MAR0J5B77A3VPTMA0DDVGYQF
  mid8: 01MAR0J5
  mission_slug: finished
  mission_type: report
  mission_started_at: "2026-12-26T01:48:35.050714+00:00"
  mission_completed_at: "2026-12-26T01:48:35.189785+00:00"
mode:
  value: autonomous
  source_signal:
    kind: charter_override
    evidence: mode-policy:autonomous
status: completed
started_at: "2026-12-26T01:48:35.160994+00:00"
completed_at: "2026-12-26T01:48:35.189785+00:00"
actor:
  kind: runtime
  id: kittyc
provenance:
  authored_by:
    kind: runtime
    id: kittyc
  runtime_version: kittyc 0.1.0
  written_at: "2026-12-26T01:48:35.189785+00:00"
  schema_version: "1"
not_helpful:
- id: n-001
  target:
    kind: context_artifact
    urn: signal:crash-97f6b598ca
  note: "Seen 3 times: write: cannot create <PATH>: no such folder"
  provenance:
    source_mission_id: 01MAR0J5B77A3VPTMA0DDVGYQF
    evidence_event_ids:
    - 01MAR0J5C3K85B9KEB324Y1QNG
    - 01MAR0J5CVX0W4V1T6MZ0MZXG6
    - 01MAR0J5DS275TFA65N41G706X
    actor:
      kind: runtime
      id: kittyc
    captured_at: "2026-12-26T01:48:35.189714+00:00"
- id: n-002
  target:
    kind: context_artifact
    urn: retry:report/write
  note: >-
    attempt 1 exited with status 1; attempt 2 exited with status 1; attempt 3
    exited with status 1
  provenance:
    source_mission_id: 01MAR0J5B77A3VPTMA0DDVGYQF
    evidence_event_ids:
    - 01MAR0J5C3K85B9KEB324Y1QNG
    - 01MAR0J5CVX0W4V1T6MZ0MZXG6
    - 01MAR0J5DS275TFA65N41G706X
    actor:
      kind: runtime
      id: kittyc
    captured_at: "2026-12-26T01:48:35.189749+00:00"
proposals:
- id: 01MAR0J5FK5BWX2T9YBT4ZRMF7
  kind: synthesize_directive
  payload:
    kind: synthesize_directive
    artifact_id: make-folders-first
    body: |
      Create the folder before you write a file into it.
    body_hash: sha256:12a69b9fc594b38d8da42ac50b4274bcd3d04c65170caac52cc32196f2fa0113
    scope:
      actions:
      - write
      profiles: []
  rationale: "Make folders first. Seen 3 times: write: cannot create <PATH>: no such folder. It belongs with AGENTS.md."
  state:
    status: applied
    decided_at: "2026-12-26T01:48:35.210467+00:00"
    decided_by:
      kind: human
      id: tester
    apply_attempts:
    - attempt_id: 01MAR0J5HX1SN3X81ZS07JBY1B
      at: "2026-12-26T01:48:35.261469+00:00"
      outcome: applied
  provenance:
    source_mission_id: 01MAR0J5B77A3VPTMA0DDVGYQF
    source_evidence_event_ids:
    - 01MAR0J5C3K85B9KEB324Y1QNG
    - 01MAR0J5CVX0W4V1T6MZ0MZXG6
    - 01MAR0J5DS275TFA65N41G706X
    authored_by:
      kind: agent
      id: finder
    approved_by:
      kind: human
      id: tester
