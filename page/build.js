// Bundles the page into cli/ui/assets/, which is committed so that `cargo install` needs no Node.
// With --check it writes nothing, and fails if those files are out of date.

import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const BUNDLED = ["preact", "@dagrejs/dagre", "@dagrejs/graphlib"];

const licences = BUNDLED.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`);
const built = await build({
  entryPoints: [
    { in: "src/main.tsx", out: "page" },
    { in: "src/style/page.css", out: "page" },
  ],
  banner: {
    js: `/*! Built from page/ by \`npm run build\`. It includes:\n\n${licences.join("\n").replaceAll("\r", "")}*/`,
    css: "/*! Built from page/ by `npm run build`. */",
  },
  bundle: true,
  minify: true,
  legalComments: "none",
  target: "es2022",
  outdir: "../cli/ui/assets",
  write: false,
});

for (const file of built.outputFiles) {
  if (!process.argv.includes("--check")) {
    writeFileSync(file.path, file.text);
  } else if (readFileSync(file.path, "utf8") !== file.text) {
    console.error(`${file.path} is out of date. Run \`npm run build\` in page/.`);
    process.exitCode = 1;
  }
}
