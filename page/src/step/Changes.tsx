// The files that a step has changed, and their lines.

import { useFollowed } from "../hooks";
import { Empty, Loaded, Prose } from "../parts";
import type { ChangedFile, ChangesPage } from "../types";

export function Changes({ mission, step }: { mission: string; step: string }) {
  return <Loaded from={useFollowed("diff", { mission, step })}>{(page) => <Diffs page={page} />}</Loaded>;
}

function Diffs({ page }: { page: ChangesPage }) {
  const diffs = page.diffs.filter((diff) => diff.files.length > 0);
  if (page.why_none) {
    return (
      <Empty title="No changes are recorded">
        <Prose text={page.why_none} />
      </Empty>
    );
  }
  if (diffs.length === 0) {
    return <Empty title="It has changed no file" />;
  }
  return (
    <>
      {diffs.map((diff) => (
        <section key={diff.attempt}>
          <FileList files={diff.files} />
          {diff.patch === null ? (
            <p class="muted">
              The lines are not here: the step ran in another checkout, or its files have been pruned.
            </p>
          ) : (
            diff.patch.split(/^(?=diff --git )/m).map((patch, at) => <FilePatch key={at} patch={patch} />)
          )}
        </section>
      ))}
    </>
  );
}

export function FileList({ files }: { files: ChangedFile[] }) {
  return (
    <ul class="files">
      {files.map((file) => (
        <li key={file.path}>
          <span class="muted">{file.status}</span>
          <span class="path">{file.path}</span>
          <span class="added">+{file.added}</span>
          <span class="removed">−{file.removed}</span>
        </li>
      ))}
    </ul>
  );
}

const LINE_LOOKS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };

function FilePatch({ patch }: { patch: string }) {
  const lines = patch.trimEnd().split("\n");
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  // A change with no lines, such as a new mode or a binary file, is told only by its header.
  const shown = lines.slice(Math.max(firstHunk, 1));
  const path = lines[0]?.replace(/^diff --git .* "?b\//, "");
  return (
    <details class="card patch" open>
      <summary>{path}</summary>
      <pre>
        {shown.map((line, at) => (
          <span key={at} class={LINE_LOOKS[line.charAt(0)]}>
            {line}
            {"\n"}
          </span>
        ))}
      </pre>
    </details>
  );
}
