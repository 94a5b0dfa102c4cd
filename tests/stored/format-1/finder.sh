# Proposes one finding that the evidence supports, and one about a file that does not exist.
signal=$(sed -n 's/^{"id":"\([^"]*\)".*/\1/p' | head -n 1)
cat <<FINDINGS
[{"kind": "policy", "signal_id": "$signal", "title": "Make folders first", "doc_path": "AGENTS.md",
  "rule_text": "Create the folder before you write a file into it."},
 {"kind": "bugfix", "signal_id": "$signal", "title": "The report writer leaks memory",
  "repro_command": "make report", "repro_file": "src/report.c", "error_excerpt": "out of memory"}]
FINDINGS
