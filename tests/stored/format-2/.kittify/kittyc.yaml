agents:
  default: {command: [sh, agent.sh], price: {call: 0.25}}
  codex: {preset: codex, price: {input: 1, output: 10}}
  gemini: {preset: gemini, price: {input: 1, output: 10}}
