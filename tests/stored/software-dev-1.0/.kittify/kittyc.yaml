agents:
  default: {command: [sh, agent.sh]}
review:
  command: "echo FAIL old; exit 1"
