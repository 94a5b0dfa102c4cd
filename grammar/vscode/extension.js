const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("kittyc").get("path");
  // The server leaves alone the YAML files that are not its own.
  const documentSelector = ["kitty", "yaml"].map((language) => ({ scheme: "file", language }));
  client = new LanguageClient("kittyc", { command, args: ["lsp"] }, { documentSelector });
  return client.start();
};

exports.deactivate = () => client?.stop();
