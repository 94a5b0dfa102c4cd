import { useEffect, useState } from "preact/hooks";
import { type Answers, act, exported, load, problemOf, type Subject } from "./source";
import type { Action, Problem } from "./types";

const POLL_MS = 400;
const HIDDEN_POLL_MS = 3000;

/** It tells every poller to look at once, as after an action. */
const changes = new EventTarget();
/** An action may change something that no revision covers, so after one everything is read again. */
let actionsSent = 0;

/** Calls `look` again and again, one call at a time. Returns the function that ends this. */
export function poll(look: (isWanted: () => boolean) => Promise<void>): () => void {
  let isWanted = true;
  let endWait = () => {};
  const wake = () => endWait();
  const repeat = async () => {
    while (isWanted) {
      await look(() => isWanted);
      if (exported) {
        return;
      }
      await new Promise<void>((resolve) => {
        endWait = resolve;
        setTimeout(resolve, document.hidden ? HIDDEN_POLL_MS : POLL_MS);
      });
    }
  };
  changes.addEventListener("change", wake);
  document.addEventListener("visibilitychange", wake);
  void repeat();
  return () => {
    isWanted = false;
    changes.removeEventListener("change", wake);
    document.removeEventListener("visibilitychange", wake);
  };
}

export interface Followed<T> {
  /** It stays while there is a problem, so that the reader keeps what they had. */
  data: T | null;
  problem: Problem | null;
}

/** The server's answer about a subject, kept up to date. */
export function useFollowed<K extends keyof Answers>(what: K, subject: Subject): Followed<Answers[K]> {
  const key = JSON.stringify(subject);
  const [latest, setLatest] = useState<Followed<Answers[K]> & { key: string }>({
    key,
    data: null,
    problem: null,
  });
  useEffect(() => {
    let seen = "";
    let actionsSeen = actionsSent;
    let data: Answers[K] | null = null;
    return poll(async (isWanted) => {
      let problem: Problem | null = null;
      if (actionsSeen !== actionsSent) {
        actionsSeen = actionsSent;
        seen = "";
      }
      try {
        const answer = await load(what, { ...JSON.parse(key), seen });
        if (!answer) {
          return;
        }
        data = answer.data;
        seen = answer.revision;
      } catch (error) {
        problem = problemOf(error);
        seen = "";
      }
      if (isWanted()) {
        setLatest({ key, data, problem });
      }
    });
  }, [what, key]);
  return latest.key === key ? latest : { data: null, problem: null };
}

export interface Acting {
  /** Carries the actions out in order, up to the first that is refused. Resolves to whether none was. */
  send: (...actions: Action[]) => Promise<boolean>;
  isBusy: boolean;
  problem: Problem | null;
}

export function useActing(mission: string): Acting {
  const [isBusy, setBusy] = useState(false);
  const [problem, setProblem] = useState<Problem | null>(null);
  const send = async (...actions: Action[]) => {
    setBusy(true);
    setProblem(null);
    try {
      for (const action of actions) {
        await act(mission, action);
      }
      // The button is about to go, and the keyboard should not fall back to the top of the page.
      if (!document.querySelector("dialog[open]")) {
        document.querySelector<HTMLElement>("main h1")?.focus({ preventScroll: true });
      }
      return true;
    } catch (error) {
      setProblem(problemOf(error));
      return false;
    } finally {
      setBusy(false);
      actionsSent += 1;
      changes.dispatchEvent(new Event("change"));
    }
  };
  return { send, isBusy, problem };
}

/** In milliseconds. It moves each second while `isTicking`, and an exported file stays at the time of its export. */
export function useNow(isTicking: boolean): number {
  const [, setTicks] = useState(0);
  useEffect(() => {
    if (!isTicking || exported) {
      return;
    }
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, [isTicking]);
  return exported ? Date.parse(exported.at) : Date.now();
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · kittyc`;
  }, [title]);
}
