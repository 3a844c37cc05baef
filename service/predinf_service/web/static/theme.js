// Light or dark: as the system has it, until the reader chooses.
import { recall, remember } from "predinf/storage";

const THEME = "predinf-theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  document.documentElement.dataset.theme = recall(THEME) ?? (systemDark.matches ? "dark" : "light");
  dispatchEvent(new Event("theme"));
}

export function switchTheme() {
  remember(THEME, document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme();
}

systemDark.addEventListener("change", applyTheme);
applyTheme();
