// Where the page gets its data.
import { daemon } from "predinf/daemon";
import { report } from "predinf/report";

const saved = document.getElementById("report");
export const source = saved ? report(JSON.parse(saved.textContent)) : daemon;
