# Two scripts stand in for models, so that the example needs no account.
agents:
  default: {command: [sh, agent.sh]}
  finder: {command: [sh, finder.sh]}
