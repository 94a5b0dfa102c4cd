# A script stands in for a model, so that the example needs no account. There is no finder.
agents:
  default: {command: [sh, agent.sh], stream: claude}
review:
  command: sh tests.sh
