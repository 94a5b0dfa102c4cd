vcs:
  type: git
