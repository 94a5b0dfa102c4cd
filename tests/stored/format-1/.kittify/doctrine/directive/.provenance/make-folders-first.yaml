artifact_id: make-folders-first
source: retrospective
source_mission_id: 01MAR0J5B77A3VPTMA0DDVGYQF
source_proposal_id: 01MAR0J5FK5BWX2T9YBT4ZRMF7
source_evidence_event_ids:
- 01MAR0J5C3K85B9KEB324Y1QNG
- 01MAR0J5CVX0W4V1T6MZ0MZXG6
- 01MAR0J5DS275TFA65N41G706X
applied_by:
  kind: human
  id: tester
applied_at: "2026-12-26T01:48:35.261469+00:00"
re_applied: false
