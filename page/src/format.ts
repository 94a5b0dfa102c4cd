import type { Time } from "./types";

export function duration(millis: number): string {
  const seconds = Math.floor(Math.max(millis, 0) / 1000);
  const padded = (number: number) => String(number % 60).padStart(2, "0");
  if (seconds < 10) {
    return `${(Math.max(millis, 0) / 1000).toFixed(1)}s`;
  }
  if (seconds < 60) {
    return `${seconds}s`;
  }
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes}m ${padded(seconds)}s`
    : `${Math.floor(minutes / 60)}h ${padded(minutes)}m`;
}

export function ago(time: Time, now: number): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < 1) {
    return "just now";
  }
  if (minutes < 60) {
    return `${minutes}m ago`;
  }
  return minutes < 48 * 60 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / 1440)}d ago`;
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export function moment(time: Time): string {
  return MOMENT.format(new Date(time));
}

export function clock(time: Time | number): string {
  return CLOCK.format(new Date(time));
}

/** Empty for nothing. A cent would hide the cost of a short call. */
export function dollars(usd: number | null | undefined): string {
  return usd ? `$${usd.toFixed(usd < 0.1 ? 4 : 2)}` : "";
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")}\u00a0${noun}${count === 1 ? "" : "s"}`;
}

/** Empty for none. */
export function tokens(usage: { input_tokens: number; output_tokens: number } | null): string {
  const count = usage ? usage.input_tokens + usage.output_tokens : 0;
  return count > 0 ? counted(count, "token") : "";
}

export function bytes(count: number): string {
  if (count < 1000) {
    return `${count} B`;
  }
  return count < 1e6 ? `${(count / 1e3).toFixed(0)} kB` : `${(count / 1e6).toFixed(1)} MB`;
}

/** "In progress" for `in_progress`. */
export function words(name: string): string {
  return capitalized(name.replaceAll("_", " "));
}

export function capitalized(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The parts that are not empty, with a dot between them. */
export function joined(...parts: (string | null | undefined | false)[]): string {
  return parts.filter(Boolean).join(" · ");
}
