review: {command: "true"}
