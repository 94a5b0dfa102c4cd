- from_node: action:report/write
  to_node: directive:make-folders-first
  kind: scope
