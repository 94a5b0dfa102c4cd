// Has `kittyc hook` judge each of opencode's tool calls. Throwing refuses the call.
import { spawnSync } from "node:child_process";

export const KittycHook = async ({ directory }) => ({
  "tool.execute.before": async (call, { args }) => {
    const input = JSON.stringify({ tool_name: call.tool, tool_input: args, cwd: directory });
    const answer = spawnSync(process.env.KITTYC_PROGRAM, ["hook"], { input, encoding: "utf8" });
    if (answer.status !== 0) {
      throw new Error(answer.stderr || "kittyc could not judge this call, so it was not made.");
    }
  },
});
