import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { moment } from "./format";
import { MissionList } from "./MissionList";
import { usePlace } from "./place";
import { Mission } from "./run/Mission";
import { exported } from "./source";

const PREFERS_DARK = matchMedia("(prefers-color-scheme: dark)");

/** It follows the system's choice, and overrides that until the system next changes. */
function ThemeSwitch() {
  const [isDark, setDark] = useState(PREFERS_DARK.matches);
  useLayoutEffect(() => {
    PREFERS_DARK.onchange = (event) => setDark(event.matches);
    document.documentElement.style.colorScheme = isDark ? "dark" : "light";
  }, [isDark]);
  return (
    <button type="button" class="plain" onClick={() => setDark(!isDark)}>
      {isDark ? "Light" : "Dark"} theme
    </button>
  );
}

function Page() {
  const place = usePlace();
  const mission = exported?.run.row.slug ?? place.mission;
  return (
    <>
      <header class="top">
        <span class="brand">kittyc</span>
        <nav aria-label="Breadcrumb">
          {!exported && <a href="#missions">Missions</a>}
          {mission && <span class="crumb">{mission}</span>}
        </nav>
        <ThemeSwitch />
      </header>
      {exported && (
        <p class="export-note">
          <span class="strong">A read-only copy from {moment(exported.at)}.</span> {exported.description}
        </p>
      )}
      {mission ? <Mission key={mission} place={{ ...place, mission }} /> : <MissionList />}
    </>
  );
}

render(<Page />, document.getElementById("page") ?? document.body);
