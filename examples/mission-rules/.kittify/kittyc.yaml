# A script stands in for the model, so that the example needs no account. Try `--agent claude` for a real one.
agents:
  default: {command: [sh, agent.sh], price: {call: 0}}
