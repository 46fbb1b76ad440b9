// The toolbar popup: the connection, the running tests, and a way to stop each.
import { byId, element } from "./dom.js";

const REFRESH_MS = 500;
let shown = "";

/** @param {import("./loans.js").Loan} loan */
function row({ id, test, account, level, app }) {
  const stop = element("button", "", "Stop");
  stop.title = "End this test and roll its changes back";
  stop.onclick = () => {
    stop.textContent = "Stopping…";
    chrome.runtime.sendMessage({ type: "stop", id });
  };
  const who = element("div", "", element("span", "level", level), ` as ${account}`);
  return element("li", "", element("div", "", element("strong", "", test), who, element("div", "muted", app)), stop);
}

async function refresh() {
  const { name, origins, paired, bridges, loans } = await chrome.runtime.sendMessage({ type: "status" });
  const current = JSON.stringify([paired, bridges, loans]);
  if (current === shown) return;
  shown = current;
  const idle = paired ? "Paired, idle" : "Not paired";
  byId("state").textContent = paired && bridges > 0 ? "Connected" : idle;
  byId("state").classList.toggle("on", paired && bridges > 0);
  byId("loans").replaceChildren(...loans.map(row));
  byId("hint").textContent = paired
    ? `${loans.length > 0 ? "" : "No test is running. "}Paired as “${name}” for ${origins.join(", ")}.`
    : "Run “loaner pair” in your project to lend this profile to its tests.";
}

await refresh();
setInterval(refresh, REFRESH_MS);
