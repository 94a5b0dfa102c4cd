# Two scripts stand in for models, so that the example needs no account.
agents:
  default: {command: [sh, agent.sh]}
  finder: {command: [sh, finder.sh]}
  curator-carla: {command: [sh, -c, "cat > /dev/null; echo Tidied."]}
review:
  command: "echo 'FAIL old::test: broken'; exit 1"
